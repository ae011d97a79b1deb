"""Detection of target leakage: columns that copy the target, or whose presence gives it away."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Protocol

import numpy as np
lazy import pandas as pd

from wixlib.tables.columns import as_categories, as_numbers
from wixlib.tables.messages import format_option, quote
from wixlib.tables.schema import Kind
from wixlib.tables.structure import AmbiguityError

STRONG_ACCURACY = 0.95
MIN_ROWS = 20  # 20 balanced labels are all equal with probability 2e-6
MIN_RARE_LABEL_ARRANGEMENTS = 10**8  # 4 positive rows among 230, or 3 among 850
MIN_ROW_FRACTION = 0.03
MAX_ROWS_PER_CLASS = 2500
# A relative error is a column's error count over that of always predicting the majority class.
MAX_COPY_ERROR = 0.02
MAX_AMBIGUOUS_ERROR = 0.06
MIN_EXPLAINED_VARIANCE = 0.98  # the classes are 14 standard deviations apart; iris's petal length has 0.85
MIN_PRESENCE_PURITY = 0.97


@dataclass(frozen=True)
class Leak:
    column: str
    reason: str
    left_out: bool = True  # False if `include` names the column

    @property
    def note(self) -> str:
        if not self.left_out:
            return f"Column {quote(self.column)} is included as requested, although {self.reason}."
        return (
            f"Left out {quote(self.column)}, which gives the target away: {self.reason}. "
            f"If it is known before the outcome, restore it with {format_option('include')}."
        )


def detect_leaks(
    frame: pd.DataFrame,
    kinds: Mapping[str, Kind],
    labels: np.ndarray,
    class_names: Sequence[str],
    *,
    include: Collection[str] = (),
    groups: np.ndarray | None = None,
) -> list[Leak]:
    """Return the columns of `kinds` that copy a class or whose presence gives one away.

    `labels` index `class_names`, and are negative if missing. The result does not depend on any split.
    Raise AmbiguityError for a column that is close to a copy, unless it is in `include`.
    """
    labels = np.asarray(labels)
    classes = [1] if len(class_names) == 2 else range(len(class_names))
    other_names = class_names[:1] if len(class_names) == 2 else [f"not {name}" for name in class_names]
    targets = [
        _Target.from_labels(np.where(labels < 0, -1, labels == label), (other, class_names[label]), groups)
        for label, other in zip(classes, other_names, strict=True)
    ]
    return _detect_leaks(frame, kinds, targets, include)


def detect_label_leaks(
    frame: pd.DataFrame,
    kinds: Mapping[str, Kind],
    label_matrix: np.ndarray,
    label_names: Sequence[str],
    *,
    include: Collection[str] = (),
    groups: np.ndarray | None = None,
) -> list[Leak]:
    """Apply `detect_leaks` to each column of a 0/1 matrix, in which any other value is missing."""
    targets = [
        _Target.from_labels(np.where(np.isin(column, (0, 1)), column, -1), (f"not {name}", name), groups)
        for name, column in zip(label_names, np.asarray(label_matrix).T, strict=True)
    ]
    return _detect_leaks(frame, kinds, targets, include)


@dataclass(frozen=True)
class _Target:
    """A sample of one binary target, with at most MAX_ROWS_PER_CLASS rows of each class."""

    indices: np.ndarray
    labels: np.ndarray
    weights: np.ndarray  # table rows per sampled row, for each class
    units: np.ndarray  # shared by the rows of a group that has one label, which count as one observation
    names: tuple[str, str]

    @classmethod
    def from_labels(cls, labels: np.ndarray, names: tuple[str, str], groups: np.ndarray | None) -> _Target:
        order = np.random.default_rng(0).permutation(len(labels))
        members = [order[labels[order] == label] for label in (0, 1)]
        indices = np.concatenate([rows[:MAX_ROWS_PER_CLASS] for rows in members])
        weights = np.array([max(1, len(rows) / MAX_ROWS_PER_CLASS) for rows in members])
        sampled, units = labels[indices].astype(np.int64), np.arange(len(indices))
        if groups is not None:
            is_pure = pd.Series(sampled).groupby(groups[indices]).transform("nunique").to_numpy() == 1
            units = np.where(is_pure, len(units) + groups[indices], units)
        return cls(indices, sampled, weights, units, names)

    @cached_property
    def minority_count(self) -> int:
        return int(np.bincount(self.labels, minlength=2).min())

    @property
    def is_testable(self) -> bool:
        """Whether a column of a wide table is unlikely to match the labels by chance."""
        if self.minority_count >= MIN_ROWS / 2:
            return True
        unit_counts = [self.count_units(self.labels == label) for label in (0, 1)]
        return comb(sum(unit_counts), min(unit_counts)) >= MIN_RARE_LABEL_ARRANGEMENTS

    def count_units(self, mask: np.ndarray) -> int:
        return len(np.unique(self.units[mask]))

    def compute_relative_error(self, codes: np.ndarray, *, leave_one_out: bool = False) -> float:
        """Score a majority vote for each code, on the rows whose code is not -1."""
        counts = np.bincount(2 * codes + 2 + self.labels, minlength=2 * codes.max() + 4)[2:].reshape(-1, 2)
        weighted = counts * self.weights
        if counts.sum(axis=0).min(initial=MIN_ROWS) < MIN_ROWS / 2:
            return 1.0
        errors = weighted.min(axis=1).sum()
        if leave_one_out:  # a category with one row predicts nothing
            errors += weighted[counts.sum(axis=1) == 1, weighted.sum(axis=0).argmin()].sum()
        return float(errors / weighted.sum(axis=0).min())


def _detect_leaks(
    frame: pd.DataFrame, kinds: Mapping[str, Kind], targets: list[_Target], include: Collection[str]
) -> list[Leak]:
    targets = [target for target in targets if target.is_testable]
    leaks, ambiguous = [], []
    for name, kind in kinds.items():
        values = _encode_column(frame[name], kind)
        is_ambiguous = False
        for target in targets:
            reason, is_close = _test_column(values[target.indices], kind, target)
            is_ambiguous |= is_close
            if reason:
                leaks.append(Leak(name, reason, name not in include))
                break
        else:
            if is_ambiguous and name not in include:
                ambiguous.append(name)
    if ambiguous:
        raise AmbiguityError(
            f"Column {quote(ambiguous[0])} matches the target in nearly every row, so it may be a copy. "
            f"If it is known before the outcome, add it to {format_option('include')}; otherwise to "
            f"{format_option('ignore')}.",
            field="include",
            columns=ambiguous,
        )
    return leaks


def _encode_column(column: pd.Series, kind: Kind) -> np.ndarray:
    """Return numbers or category codes, with NaN if missing."""
    if kind != Kind.NOMINAL:
        return as_numbers(column, kind)
    codes = as_categories(column).cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes)


def _test_column(values: np.ndarray, kind: Kind, target: _Target) -> tuple[str, bool]:
    """Return the reason if the column is a leak, and whether it is close to a copy."""
    copy_reason = f"it determines whether a row is {quote(target.names[1])}"
    if target.minority_count < MIN_ROWS / 2:  # too few rows for any test but that of an exact copy
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        return copy_reason if np.array_equal(codes, target.labels ^ target.labels[0]) else "", False
    is_observed = ~np.isnan(values)
    if not is_observed.all() and (reason := _test_presence(is_observed, target)):
        return reason, False
    codes, distinct = pd.factorize(values)
    if len(distinct) < 2:
        return "", False
    if kind == Kind.NOMINAL or len(distinct) == 2:
        error = target.compute_relative_error(codes, leave_one_out=True)
        is_close = error <= MAX_AMBIGUOUS_ERROR and target.count_units(is_observed) >= MIN_ROWS / 2
        return copy_reason if is_close and error <= MAX_COPY_ERROR else "", is_close and len(distinct) == 2
    # One class is a single value, such as an amount of 0 or the number of the class.
    modes = [np.bincount(codes[target.labels == label] + 1).argmax() - 1 for label in (0, 1)]
    for mode in modes:
        if target.compute_relative_error(np.where(is_observed, codes == mode, -1)) <= MAX_COPY_ERROR:
            return copy_reason, False
    classes = [values[is_observed & (target.labels == label)] for label in (0, 1)]
    if min(map(len, classes)) >= MIN_ROWS / 2:
        with np.errstate(all="ignore"):  # squares of extreme values overflow
            between = (classes[0].mean() - classes[1].mean()) ** 2 / 4
            if between / (between + (classes[0].var() + classes[1].var()) / 2) >= MIN_EXPLAINED_VARIANCE:
                return copy_reason, False
    return "", False


def _test_presence(is_observed: np.ndarray, target: _Target) -> str:
    class_sizes = np.bincount(target.labels)
    for mask, state in ((is_observed, "has a value"), (~is_observed, "is missing")):
        counts = np.bincount(target.labels[mask], minlength=2)
        rates = counts / class_sizes
        label = int(rates.argmax())
        if rates.mean() < MIN_ROW_FRACTION or rates[label] < MIN_PRESENCE_PURITY * rates.sum():
            continue
        # The probability that so many rows share a class by chance; many more are needed for a common class.
        prior = class_sizes[label] / class_sizes.sum()
        if prior ** (target.count_units(mask) - 3 * counts[1 - label]) <= 0.5**MIN_ROWS:
            fraction = counts[label] * target.weights[label] / (counts @ target.weights)
            return f"{fraction:.0%} of the rows where it {state} are {quote(target.names[label])}"
    return ""


class TrainingData(Protocol):
    """The part of a `Split` that `find_leaks` may read."""

    @property
    def train(self) -> pd.DataFrame: ...
    @property
    def train_labels(self) -> np.ndarray: ...
    @property
    def kinds(self) -> dict[str, Kind]: ...
    @property
    def leaks(self) -> list[Leak]: ...


def find_leaks(split: TrainingData) -> dict[str, str]:
    """Map each suspect feature to the reason: an included leak, or a column that nearly suffices alone."""
    labels = np.asarray(split.train_labels, np.int64)
    reasons = {leak.column: leak.reason for leak in split.leaks if not leak.left_out}
    for name, kind in split.kinds.items() if len(labels) >= MIN_ROWS else ():
        score = _score_majority_vote if kind == Kind.NOMINAL else _score_best_threshold
        if (accuracy := score(_encode_column(split.train[name], kind), labels)) >= STRONG_ACCURACY:
            reasons.setdefault(name, f"it alone predicts {accuracy:.0%} of the training rows")
    return reasons


def _score_majority_vote(codes: np.ndarray, labels: np.ndarray) -> float:
    """Return the accuracy of a per-category vote. Leave-one-out, so rare categories cannot inflate it."""
    categories, indicators = pd.factorize(codes)[0] + 1, np.eye(labels.max() + 1)[labels]
    votes = np.zeros((categories.max() + 1, indicators.shape[1]))
    np.add.at(votes, categories, indicators)
    votes = votes[categories] - indicators
    is_winner = votes == votes.max(axis=1, keepdims=True)
    return float(((is_winner * indicators).sum(axis=1) / is_winner.sum(axis=1)).mean())


def _score_best_threshold(numbers: np.ndarray, labels: np.ndarray) -> float:
    """Return the accuracy of the best decision stump, with missing values as a separate leaf."""
    is_missing = np.isnan(numbers)
    correct_count = np.bincount(labels[is_missing], minlength=2).max()
    order = np.argsort(numbers[~is_missing])
    values, sorted_labels = numbers[~is_missing][order], labels[~is_missing][order]
    if len(values):
        is_boundary = np.append(values[1:] != values[:-1], True)
        below = np.cumsum(sorted_labels == np.arange(labels.max() + 1)[:, None], axis=1)[:, is_boundary]
        correct_count += (below.max(axis=0) + (below[:, -1:] - below).max(axis=0)).max()
    return float(correct_count / len(labels))
