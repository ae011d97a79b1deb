"""The learners, imputers, split and folds of an experiment, determined by its inputs and seed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wixlib.multilabel.dataset import Dataset
from wixlib.multilabel.experiment.choices import BLEND_METHODS, LEARNERS, get_family
from wixlib.multilabel.experiment.families import FAMILIES, Params
from wixlib.multilabel.metrics import Metric
from wixlib.multilabel.utils import assign_folds

TEST_FRACTION = 0.25
MAX_FOLDS = 5


@dataclass(frozen=True)
class Design:
    data: Dataset
    requested_learners: list[str]
    members: list[str]
    imputers: list[str]
    optimize: Metric
    tune: bool
    seed: int

    @property
    def has_test_file(self) -> bool:
        return len(self.data.labels) > self.data.table_row_count

    @cached_property
    def _split(self) -> tuple[NDArray, NDArray]:
        count, structure = self.data.table_row_count, self.data.structure
        if self.has_test_file:
            overlap = self.data.test_overlap
            return np.arange(count) if overlap is None else np.flatnonzero(~overlap), np.arange(
                count, len(self.data.labels)
            )
        if not structure.is_independent:
            return structure.hold_out(None, self.seed, TEST_FRACTION)
        test, train = np.split(
            np.random.default_rng(self.seed).permutation(count), [round(TEST_FRACTION * count)]
        )
        if (copies := self.data.incidental_copies) is not None:
            is_copy = np.isin(copies[test], copies[train])
            train, test = np.append(train, test[is_copy]), test[~is_copy]
        return np.sort(train), np.sort(test)

    @property
    def train_rows(self) -> NDArray:
        return self._split[0]

    @property
    def test_rows(self) -> NDArray:
        return self._split[1]

    @property
    def test_clusters(self) -> NDArray | None:
        """The subject or period of each test row, or None if the rows are independent."""
        return None if self.has_test_file else self.data.get_groups(self.test_rows)

    @cached_property
    def folds(self) -> NDArray:
        """The fold index of each training row."""
        structure = self.data.structure.take(self.train_rows)
        folds = assign_folds(structure.row_count, MAX_FOLDS, self.seed)
        if not structure.is_independent:
            for fold, (_, rows) in enumerate(structure.create_folds(None, MAX_FOLDS, self.seed)):
                folds[rows] = fold
        elif (copies := self.data.incidental_copies) is not None:
            _, originals, groups = np.unique(copies[self.train_rows], return_index=True, return_inverse=True)
            folds = folds[originals[groups]]
        return folds

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    @cached_property
    def missing_mask(self) -> NDArray:
        """The cells of the numeric columns that are imputed."""
        columns = self.data.numeric_columns if self.data.is_imputable else []
        return self.data.features[columns].isna().to_numpy(bool)

    @cached_property
    def learners(self) -> list[str]:
        """The requested learners and the members of the requested blends."""
        names = set(self.requested_learners).union(*map(self.get_members, self.requested_learners))
        return [name for name in LEARNERS if name in names]

    @cached_property
    def runs(self) -> list[tuple[str, str]]:
        """All (family, imputer) pairs. Only the SVMs compare imputers."""
        families = dict.fromkeys(get_family(name) for name in self.learners if name not in BLEND_METHODS)
        imputers = {family: self.imputers for family in ("svm", "svm-powerset") if self.missing_mask.any()}
        return [(family, name) for family in families for name in imputers.get(family, self.imputers[:1])]

    @property
    def needs_cross_validation(self) -> bool:
        """False if there is nothing to select. AutoBlend tunes itself."""
        families = {get_family(name) for name in self.learners}
        return len(families) > 1 or (self.tune and families != {"auto"})

    def get_grid(self, family: str) -> list[Params]:
        return FAMILIES[family].grid if self.tune or family == "auto" else [FAMILIES[family].default_params]

    def get_learners(self, family: str) -> list[str]:
        return [name for name in self.learners if get_family(name) == family]

    def get_members(self, learner: str) -> list[str]:
        extra_members = ["mlknn", "c45-rakel"] if learner == "vote-wide" else []
        return list(dict.fromkeys(self.members + extra_members)) if learner in BLEND_METHODS else []
