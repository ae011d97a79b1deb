"""Correlations between the outcomes, and similarities between the features, of paired rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy import pandas as pd

from wixlib.tables.fingerprints import hash_rows
from wixlib.tables.schema import DataFrame
from wixlib.tables.structure import IndexPair

MIN_Z_SCORE = 4.0  # a one-sided p of 3e-5 for each column
MAX_SAMPLE_ROWS = 20_000
MAX_SIMILARITY_COLUMNS = 50
MIN_SIMILARITY_PAIRS = 20
MIN_SERIES_ROWS = 10
MAX_PANEL_ROWS = 100_000


def encode_outcomes(outcomes: np.ndarray | None, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a centred matrix, with 0 for missing values, and a code for each distinct row of it."""
    outcomes = np.zeros(row_count, np.int64) if outcomes is None else np.asarray(outcomes)
    if outcomes.ndim == 1:
        codes = pd.factorize(outcomes)[0]
        matrix = pd.DataFrame(codes[:, None] == np.arange(codes.max() + 1), dtype=np.float32)
        return (matrix - matrix.mean()).to_numpy(), codes
    matrix = pd.DataFrame(outcomes, dtype=np.float64)
    codes = pd.factorize(hash_rows(matrix, list(matrix.columns)))[0]
    if not (matrix.isin([0, 1]) | matrix.isna()).all(axis=None):
        matrix = matrix.rank(pct=True)  # removes units and outliers
    return (matrix - matrix.mean()).fillna(0).to_numpy(np.float32), codes


@dataclass(frozen=True)
class PairStatistics:
    """A table's rows, with the matrix and the codes of `encode_outcomes`."""

    frame: DataFrame
    feature_names: Sequence[str]
    outcomes: np.ndarray
    outcome_codes: np.ndarray

    @cached_property
    def shuffled_indices(self) -> np.ndarray:
        """A fixed order, so that neither the split's seed nor a sorted file affects a verdict."""
        return np.random.default_rng(0).permutation(len(self.frame))

    def pair_equal_values(self, column: pd.Series, max_rows: int | None = None) -> IndexPair:
        indices = self.shuffled_indices[:max_rows]
        codes = pd.factorize(column.array[indices])[0]
        order = np.argsort(codes, kind="stable")
        indices, codes = indices[order], codes[order]
        is_pair = (codes[1:] == codes[:-1]) & (codes[1:] >= 0)
        return indices[:-1][is_pair], indices[1:][is_pair]

    def pair_successive_values(self, values: np.ndarray) -> IndexPair:
        """Pair rows of each distinct value with rows of the next. Ties are not pairs."""
        indices = self.shuffled_indices[~np.isnan(values[self.shuffled_indices])]
        indices = indices[np.argsort(values[indices], kind="stable")]
        _, ranks, counts = np.unique(values[indices], return_inverse=True, return_counts=True)
        partners = np.arange(len(indices)) + counts[ranks]
        is_pair = np.append(ranks, -1)[np.minimum(partners, len(indices))] == ranks + 1
        return indices[is_pair], indices[partners[is_pair]]

    def correlate_outcomes(self, first: np.ndarray, second: np.ndarray) -> float:
        """Return the correlation between the paired rows' outcomes, or 0 unless it is significant."""
        return _correlate(self.outcomes[first], self.outcomes[second])

    def correlate_within_series(
        self, times: np.ndarray, series_names: Sequence[str], subjects: np.ndarray
    ) -> float:
        """Return the largest serial correlation within the series that one of `series_names` identifies."""
        indices = self.shuffled_indices[~np.isnan(times[self.shuffled_indices])]
        indices = indices[np.argsort(times[indices], kind="stable")][-MAX_PANEL_ROWS:]
        times, subjects, correlations = times[indices], subjects[indices], [0.0]
        outcomes = pd.DataFrame(self.outcomes[indices])
        for name in series_names:
            codes, values = pd.factorize(self.frame[name].array[indices], use_na_sentinel=False)
            if not 1 < len(values) <= len(indices) / MIN_SERIES_ROWS:
                continue
            order = np.argsort(codes, kind="stable")
            first, second = order[:-1], order[1:]
            is_same_series = codes[first] == codes[second]
            if (times[first] == times[second])[is_same_series].mean() > 0.1:  # a series has one row per time
                continue
            is_pair = is_same_series & (subjects[first] != subjects[second])
            # Without its own mean, a category that merely predicts the outcome has no correlation.
            residuals = (outcomes - outcomes.groupby(codes).transform("mean")).to_numpy().round(5)
            correlations.append(_correlate(residuals[first[is_pair]], residuals[second[is_pair]]))
        return max(correlations)

    def measure_similarity(self, name: str, pairs: IndexPair | None = None) -> float:
        """Return the fraction by which paired rows are closer than rows that share an outcome.

        Column `name` is not compared. By default, the pairs are rows that share its value.
        """
        pairs = pairs or self.pair_equal_values(self.frame[name], MAX_SAMPLE_ROWS)
        pairs = pairs[0][:MAX_SAMPLE_ROWS], pairs[1][:MAX_SAMPLE_ROWS]
        baseline = self.pair_equal_values(pd.Series(self.outcome_codes), MAX_SAMPLE_ROWS)
        if len(baseline[0]) < len(pairs[0]) / 2:  # continuous outcomes
            baseline = self.shuffled_indices[1:], self.shuffled_indices[:-1]
        similarities = []
        for feature in [other for other in self.feature_names if other != name][:MAX_SIMILARITY_COLUMNS]:
            column = self.frame[feature]
            is_ordered = column.dtype.kind in "iufM"
            values = column.rank().fillna(0).to_numpy() if is_ordered else pd.factorize(column)[0]
            within, between = (
                np.abs(values[i] - values[j]).clip(max=None if is_ordered else 1).sum() / max(len(i), 1)
                for i, j in (pairs, baseline)
            )
            if between:
                similarities.append(1 - within / between)
        return float(np.mean(similarities or [0])) if len(pairs[0]) >= MIN_SIMILARITY_PAIRS else 0.0


def _correlate(left: np.ndarray, right: np.ndarray) -> float:
    products = (left * right).sum(axis=1, dtype=np.float64)
    # The observed second moment accounts for a rare class, whose products are heavy-tailed.
    if products.sum() <= MIN_Z_SCORE * np.sqrt(np.square(products).sum()):
        return 0.0
    return float(2 * products.sum() / (np.square(left).sum() + np.square(right).sum()))
