"""What the experiment measures the imputers with: scikit-learn's baselines and a downstream learner."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn import config_context
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.model_selection import train_test_split

from wixlib.tables import Table, detect_leaks, detect_structure
from wixlib.tables.inference import MAX_CODED_CATEGORIES

BASELINE_NAMES = {"mean": "column mean", "knn": "KNNImputer", "iterative": "IterativeImputer"}
MIN_CLASS_ROWS = 4
TEST_FRACTION = 0.3
_METRICS = {"ROC AUC": roc_auc_score, "Accuracy": accuracy_score, "R²": r2_score}


def impute_with_baseline(baseline: str, train: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """Fit on `train` and impute `rows` (default: `train`). Columns are standardized, as KNN requires."""
    counts = np.maximum(np.count_nonzero(~np.isnan(train), axis=0), 1)
    mean = np.nansum(train, axis=0) / counts
    scale = np.sqrt(np.nansum((train - mean) ** 2, axis=0) / counts)
    scale[scale == 0] = 1
    imputer_class = {"mean": SimpleImputer, "knn": KNNImputer, "iterative": IterativeImputer}[baseline]
    imputer = imputer_class(keep_empty_features=True)
    if baseline == "iterative":
        # The baseline is the default 10 iterations, converged or not. catch_warnings is not thread-safe.
        warnings.filterwarnings("ignore", r"\[IterativeImputer\]", ConvergenceWarning)
    with config_context(working_memory=128):
        if rows is None:
            return imputer.fit_transform((train - mean) / scale) * scale + mean
        return imputer.fit((train - mean) / scale).transform((rows - mean) / scale) * scale + mean


@dataclass(frozen=True)
class DownstreamTask:
    """Extra trees, fitted on 70% of the labelled rows and scored on the rest, split as in `split_table`."""

    metric: str
    y: np.ndarray
    train: np.ndarray
    test: np.ndarray
    seed: int
    excluded: list[str]  # the columns that define the split or leak the target
    notes: list[str]

    @classmethod
    def from_table(
        cls,
        table: Table,
        target: str,
        feature_names: Sequence[str],
        seed: int,
        *,
        group_column: str | None,
        time_column: str | None,
        include: Collection[str],
    ) -> Self | None:
        """Return None if a class of a binary target is too small to score."""
        column = table.frame[target]
        labeled = np.flatnonzero(column.notna())
        y, classes = column.factorize(sort=True)
        metric = "ROC AUC" if len(classes) == 2 else "Accuracy"
        if table.kinds[target].is_numeric and len(classes) > 2:
            metric, y = "R²", column.to_numpy(float)
        strata = y[labeled] if metric == "ROC AUC" else None
        if strata is not None and np.bincount(strata).min() < MIN_CLASS_ROWS:
            return None
        rows = replace(table, frame=table.frame.iloc[labeled])
        structure = detect_structure(
            rows,
            feature_names,
            y[labeled, None] if metric == "R²" else y[labeled],
            group_column=group_column,
            time_column=time_column,
            target_names=[target],
        )
        if structure.is_independent:
            train, test = train_test_split(
                labeled, test_size=TEST_FRACTION, stratify=strata, random_state=seed
            )
        else:
            train, test = (labeled[part] for part in structure.hold_out(strata, seed, TEST_FRACTION))
        excluded = [name for name in structure.columns if name not in include]
        kinds = {name: table.kinds[name] for name in feature_names if name not in excluded}
        labels, names = column.factorize(sort=True)[0][labeled], list(map(str, classes))
        if len(classes) > MAX_CODED_CATEGORIES and metric == "R²":  # a copy also gives away the upper half
            labels, names = (y[labeled] > np.nanmedian(y)).astype(int), ["low", "high"]
        leaks = detect_leaks(rows.frame, kinds, labels, names, include=include, groups=structure.groups)
        excluded += [leak.column for leak in leaks if leak.left_out]
        return cls(metric, y, train, test, seed, excluded, [*structure.notes, *(leak.note for leak in leaks)])

    def score(self, filled: np.ndarray) -> float:
        learner_class = ExtraTreesRegressor if self.metric == "R²" else ExtraTreesClassifier
        learner = learner_class(100, min_samples_leaf=3, max_features="sqrt", random_state=self.seed)
        inputs = filled - np.median(filled[self.train], axis=0)  # trees work in float32
        learner.fit(inputs[self.train], self.y[self.train])
        if self.metric == "ROC AUC":
            predicted = learner.predict_proba(inputs[self.test])[:, 1]
        else:
            predicted = learner.predict(inputs[self.test])
        return float(_METRICS[self.metric](self.y[self.test], predicted))
