"""Detection of copied rows, as opposed to rows of a discrete table that coincide by chance."""

from collections.abc import Sequence

import numpy as np
lazy import pandas as pd

MAX_CHANCE_MATCHES = 0.1  # a row is distinctive if it is expected to coincide with fewer rows than this
MIN_EXCESS_RATIO = 5  # of observed to expected matches
MIN_OUTCOME_AGREEMENT = 0.9
MIN_REPEATED_ROWS = 20  # distinct rows, for the test of a table that is repeated as a whole
MAX_COPY_FRACTION = 0.05  # a more frequent row is a mode of the distribution
MAX_INCIDENTAL_FRACTION = 0.05


def find_copies(
    frame: pd.DataFrame, feature_names: Sequence[str], outcome_codes: np.ndarray
) -> np.ndarray | None:
    """Return a group number per row that only copies share, or None if there are no copies.

    Rows are compared on all columns, and on `feature_names`, because a copy may have its own identifier. Rows
    that another column distinguishes count as copies only if they are too many to be incidental.
    """
    groups = _group_copies(frame, feature_names, outcome_codes)
    if groups is not None and not are_incidental(groups, outcome_codes):
        return groups
    return _group_copies(frame, list(frame.columns), outcome_codes)


def are_incidental(groups: np.ndarray, labels: np.ndarray) -> bool:
    """Whether few rows repeat a group, in the table and in each class of at least 20 rows."""
    is_repeat = pd.Series(groups).duplicated().to_numpy()
    sizes, repeats = np.bincount(labels), np.bincount(labels, is_repeat)
    is_low = (repeats <= MAX_INCIDENTAL_FRACTION * sizes) | (sizes < MIN_REPEATED_ROWS)
    return bool(is_low.all() and is_repeat.mean() <= MAX_INCIDENTAL_FRACTION)


def _group_copies(frame: pd.DataFrame, names: Sequence[str], outcome_codes: np.ndarray) -> np.ndarray | None:
    row_count = len(frame)
    patterns, column_codes = np.zeros(row_count, np.int64), []
    for name in names:
        codes = pd.factorize(frame[name], use_na_sentinel=False)[0]
        patterns = _combine_codes(patterns, codes)
        if patterns.max() == row_count - 1:
            return None
        column_codes.append(codes.astype(np.min_scalar_type(codes.max())))
    groups = _combine_codes(patterns, outcome_codes)
    sizes = np.bincount(groups)
    if len(sizes) >= MIN_REPEATED_ROWS and np.gcd.reduce(sizes) > 1:
        return groups
    # The expected number of matches if variables were independent, counting each row's own copies once.
    copy_counts, expected = sizes[groups] - 1, np.full(row_count, float(row_count))
    for codes in (*_merge_redundant_columns(column_codes), outcome_codes):
        expected *= (np.bincount(codes)[codes] - copy_counts) / row_count
    is_rare = copy_counts < max(2, MAX_COPY_FRACTION * row_count)
    is_distinctive = is_rare & (expected < MAX_CHANCE_MATCHES)
    is_copy = is_distinctive & (copy_counts > 0)
    margin = 8 * np.sqrt(expected[is_distinctive].sum())  # matches come in pairs, which widens their spread
    if is_copy.sum() <= MIN_EXCESS_RATIO * expected[is_distinctive].sum() + margin:
        return None
    # Correlated columns also produce many matches, but those rows' outcomes differ.
    match_count = (np.bincount(patterns)[patterns] - 1)[is_distinctive].sum()
    if copy_counts[is_copy].sum() < MIN_OUTCOME_AGREEMENT * match_count:
        return None
    return pd.factorize(np.where(is_rare & (expected < 1), groups, row_count + np.arange(row_count)))[0]


def _merge_redundant_columns(column_codes: list[np.ndarray]) -> list[np.ndarray]:
    """Merge adjacent columns that encode one variable, such as one-hot columns, or a name and its code."""
    variables: list[np.ndarray] = []
    for codes in column_codes:
        if variables and variables[-1].max() < len(codes) / 10:
            merged = _combine_codes(variables[-1].astype(np.int64), codes)
            if merged.max() <= int(variables[-1].max()) + 1:
                variables[-1] = merged
                continue
        variables.append(codes)
    return variables


def _combine_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.factorize(first * (int(second.max()) + 1) + second)[0]
