"""Dependence between rows, and the hold-out splits and folds that respect it."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from sklearn.model_selection import KFold, StratifiedKFold

from wixlib.errors import InputError
from wixlib.tables.messages import format_option, quote

NO_COLUMN = "none"  # the value of `group_column` or `time_column` that disables detection
TIME_BLOCK_COUNT = 20
NO_TIME = -1

type IndexPair = tuple[np.ndarray, np.ndarray]


class AmbiguityError(InputError):
    """The data has two plausible readings. `field` is the option that selects one, for one of `columns`."""

    def __init__(self, message: str, *, field: str, columns: list[str] | None = None) -> None:
        super().__init__(message, field=field)
        self.columns = columns or []


@dataclass(frozen=True)
class RowStructure:
    """Which rows depend on each other.

    Attributes
    ----------
    row_count : int
    groups : ndarray or None
        One integer per row, shared by copies of a row and by the rows of a subject.
    times : ndarray or None
        The rank of each row's time, or NO_TIME.
    group_column, time_column : str
        The source columns, or "".
    """

    row_count: int
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    group_column: str = ""
    time_column: str = ""

    @property
    def is_independent(self) -> bool:
        return self.groups is None and self.times is None

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.group_column, self.time_column) if name]

    @property
    def group_codes(self) -> np.ndarray:
        """Group numbers from 0 without gaps. An independent row is a group of one."""
        return np.arange(self.row_count) if self.groups is None else pd.factorize(self.groups)[0]

    @property
    def clusters(self) -> np.ndarray | None:
        """Units that are close to independent: groups, or blocks of time. None if the rows are."""
        if self.times is None or self.group_column or not self.row_count:
            return self.groups
        positions = self._compute_positions(np.zeros(self.row_count, int), np.random.default_rng(0))
        return (positions * TIME_BLOCK_COUNT).astype(np.int64)

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.group_column:
            notes.append(
                f"Rows with the same {quote(self.group_column)} stay on one side of every split and fold; "
                f"{format_option('group_column')} changes that."
            )
        elif self.groups is not None:
            count = self.row_count - len(np.unique(self.groups))
            notes.append(f"Copies of a row ({count:,}) stay on one side of every split and fold.")
        if self.time_column:
            notes.append(
                f"Rows are split by time, in the order of {quote(self.time_column)}; "
                f"{format_option('time_column')} changes that."
            )
        return notes

    def take(self, indices: np.ndarray) -> RowStructure:
        groups = None if self.groups is None else self.groups[indices]
        return replace(
            self,
            row_count=len(indices),
            groups=groups,
            times=None if self.times is None else self.times[indices],
        )

    def hold_out(self, labels: np.ndarray | None, seed: int, fraction: float = 0.25) -> IndexPair:
        """Return training and test indices, with about `fraction` of each class among the latter.

        No group is on both sides, and every test row is later than every training row. A row that cannot
        satisfy both rules is on neither side. Raise InputError if a side would lack a class.
        """
        strata, rng = self._get_strata(labels), np.random.default_rng(seed)
        if self.times is not None:
            sides = [self._cut_by_time(self.times, strata, fraction, rng)]
        else:
            masks = (
                self._compute_positions(candidate, rng) >= 1 - fraction
                for candidate in (strata, np.zeros_like(strata))
            )
            sides = [(~mask, mask) for mask in masks]
        for is_train, is_test in sides:
            if _has_all_classes(strata, is_train) and _has_all_classes(strata, is_test):
                return np.flatnonzero(is_train), np.flatnonzero(is_test)
        raise self.build_error("both the training and the held-out rows")

    def create_folds(self, labels: np.ndarray | None, fold_count: int, seed: int) -> list[IndexPair]:
        """Return up to `fold_count` pairs of training and validation indices. Each row is validated once.

        A group is in one fold. With `times`, a fold is a contiguous period.
        """
        strata, seed = self._get_strata(labels), seed % 2**32  # scikit-learn's range
        fold_count = min(fold_count, int(np.unique_counts(strata).counts.min()))
        if fold_count < 2:
            raise InputError("Cross-validation needs two training rows of each class. Add rows.")
        if self.times is None and self.group_codes.max() == self.row_count - 1:
            splitter = KFold if labels is None else StratifiedKFold
            return list(splitter(fold_count, shuffle=True, random_state=seed).split(strata, strata))
        # Stratifying by class would interleave the periods, so for times it is the second choice.
        for candidate in [strata, np.zeros_like(strata)][:: 1 if self.times is None else -1]:
            numbers = (self._compute_positions(candidate, np.random.default_rng(seed)) * fold_count).astype(
                int
            )
            masks = [numbers == number for number in np.unique(numbers)]
            if all(_has_all_classes(strata, ~mask) for mask in masks):
                return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
        raise self.build_error("every fold's training rows")

    def build_error(self, parts: str) -> InputError:
        """Return the error for a structure that leaves `parts` without enough rows of some class."""
        if not self.columns:
            return InputError(f"Apart from copies, there are too few rows to put each class in {parts}.")
        field = "time_column" if self.time_column else "group_column"
        return InputError(
            f"A split by {quote(self.columns[-1])} cannot put enough rows of each class in {parts}. "
            f"Add rows, or set {format_option(field)} to “{NO_COLUMN}” if the rows are independent.",
            field=field,
        )

    def to_dict(self) -> dict[str, Any]:
        arrays = {key: getattr(self, key) for key in ("groups", "times")}
        encoded = {
            k: b64encode(v.astype("<i4").tobytes()).decode() for k, v in arrays.items() if v is not None
        }
        return {"group_column": self.group_column, "time_column": self.time_column, **encoded}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], row_count: int) -> RowStructure:
        """Raise ValueError if an array does not have `row_count` items."""
        groups, times = (
            np.frombuffer(b64decode(stored[key]), "<i4").reshape(row_count).astype(np.int64)
            if key in stored
            else None
            for key in ("groups", "times")
        )
        return cls(row_count, groups, times, stored.get("group_column", ""), stored.get("time_column", ""))

    def _get_strata(self, labels: np.ndarray | None) -> np.ndarray:
        return np.zeros(self.row_count, np.int64) if labels is None else np.asarray(labels, np.int64)

    def _compute_positions(self, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Order each stratum's groups by time or at random. Return each row's group's position in (0, 1)."""
        codes = self.group_codes
        sizes = np.bincount(codes)
        counts = np.zeros((len(sizes), strata.max() + 1))
        np.add.at(counts, (codes, strata), 1)
        # A mixed group belongs to the stratum of which it holds the largest fraction.
        group_strata = (counts / np.maximum(counts.sum(axis=0), 1)).argmax(axis=1)
        order = rng.permutation(len(sizes))
        if self.times is not None:
            order = order[np.argsort((np.bincount(codes, self.times) / sizes)[order], kind="stable")]
        positions = np.empty(len(sizes))
        for stratum in np.unique(group_strata):
            members = order[group_strata[order] == stratum]
            positions[members] = (np.cumsum(sizes[members]) - sizes[members] / 2) / sizes[members].sum()
        return positions[codes]

    def _cut_by_time(
        self, times: np.ndarray, strata: np.ndarray, fraction: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        has_time = times != NO_TIME
        if not _has_all_classes(strata, has_time):
            return has_time, has_time
        class_times = [times[has_time & (strata == label)] for label in np.unique(strata)]
        # Move the cut, if necessary, to keep a quarter of each class before it and a tenth after it.
        earliest = max(np.quantile(values, 0.25, method="lower") + 1 for values in class_times)
        latest = min(np.quantile(values, 0.9, method="higher") for values in class_times)
        cut = min(max(np.quantile(times[has_time], 1 - fraction), earliest), latest)
        is_early, is_late, codes = has_time & (times < cut), times >= cut, self.group_codes
        has_early, has_late = np.bincount(codes, is_early) > 0, np.bincount(codes, is_late) > 0
        # A group that spans the cut goes to one side, and loses its rows on the other.
        is_test_group = np.where(has_early & has_late, rng.random(len(has_late)) < 0.5, has_late)[codes]
        return is_early & ~is_test_group, is_late & is_test_group


def _has_all_classes(labels: np.ndarray, mask: np.ndarray) -> bool:
    return len(np.unique(labels[mask])) == len(np.unique(labels))
