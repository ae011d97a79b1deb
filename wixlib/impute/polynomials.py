"""Polynomial least squares for all column pairs at once, from power sums, and ranking of the fits."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from wixlib.impute.base import FillSource

Moments = dict[tuple[int, int], np.ndarray]
"""`moments[i, j][a, b]` sums aⁱ·bʲ over the rows that have both column a and column b."""

Gram = Sequence[Sequence[np.ndarray]]
"""The lower triangle of [terms, target]ᵀ[terms, target]. Each entry is an array, with one value per fit."""

_ROW_BATCH_SIZE = 512  # keeps the powers in the CPU cache
_COLLINEARITY_TOLERANCE = 1e-12  # a smaller residual fraction of a term is rounding error
TERMS: dict[int, list[tuple[int, ...]]] = {
    1: [(0,), (1,), (2,)],  # 1, a, a²
    2: [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)],  # 1, a, b, a², ab, b²
}
_MAX_BATCH_CHECKS = 2**21


def sum_powers(
    left: np.ndarray,
    right: np.ndarray,
    exponents: Iterable[tuple[int, int]],
    weights: np.ndarray | None = None,
) -> Moments:
    """Compute `Moments` for `exponents`, skipping NaN. `weights` has one value per row."""
    moments = {pair: np.zeros((left.shape[1], right.shape[1])) for pair in exponents}
    left_degree, right_degree = np.max(list(moments), axis=0)
    for start in range(0, len(left), _ROW_BATCH_SIZE):
        rows = slice(start, start + _ROW_BATCH_SIZE)
        rights = _compute_powers(right[rows], max(left_degree, right_degree))
        lefts = rights if left is right else _compute_powers(left[rows], left_degree)
        if weights is not None:
            lefts = [power * weights[rows, None] for power in lefts[: left_degree + 1]]
        for (i, j), total in moments.items():
            total += lefts[i].T @ rights[j]
    return moments


def _compute_powers(values: np.ndarray, degree: int) -> list[np.ndarray]:
    missing = np.isnan(values)
    powers = [(~missing).astype(float), np.where(missing, 0.0, values)]
    while len(powers) <= degree:
        powers.append(powers[-1] * powers[1])
    return powers


def solve_least_squares(gram: Gram) -> tuple[np.ndarray, np.ndarray]:
    """Return coefficients (terms on the last axis) and squared errors, by vectorized Gaussian elimination.

    A term that is collinear with earlier ones, such as the square of a 0/1 column, gets the coefficient 0.
    """
    term_count = len(gram) - 1
    reduced = [list(row) for row in gram]
    for k in range(term_count):
        pivot = reduced[k][k]
        inverse = 1 / np.where(pivot > _COLLINEARITY_TOLERANCE * gram[k][k] + 1e-300, pivot, np.inf)
        for i in range(term_count, k, -1):
            factor = reduced[i][k] * inverse
            for j in range(k + 1, i + 1):
                reduced[i][j] = reduced[i][j] - factor * reduced[j][k]
            reduced[i][k] = factor
    coefficients = reduced[term_count][:term_count]
    for k in reversed(range(term_count)):
        coefficients[k] = coefficients[k] - sum(
            reduced[i][k] * coefficients[i] for i in range(k + 1, term_count)
        )
    return np.stack(coefficients, axis=-1), np.maximum(reduced[term_count][term_count], 0)


def compute_squared_error(gram: Gram, coefficients: np.ndarray) -> np.ndarray:
    """Return the squared error of `coefficients` on the rows that `gram` summarizes."""
    weights = [*np.moveaxis(coefficients, -1, 0), -1.0]
    total = np.zeros(coefficients.shape[:-1])
    for i, row in enumerate(gram):
        for j, entry in enumerate(row):
            total += (1 if i == j else 2) * weights[i] * weights[j] * entry
    return np.maximum(total, 0)


def compute_correlations(moments: Moments) -> np.ndarray:
    """Return Pearson's r over each pair's shared rows, or NaN if either column is constant on them."""
    row_count = np.maximum(moments[0, 0], 1)
    left = moments[2, 0] - moments[1, 0] ** 2 / row_count
    right = moments[0, 2] - moments[0, 1] ** 2 / row_count
    varies = (left > _COLLINEARITY_TOLERANCE * moments[2, 0]) & (
        right > _COLLINEARITY_TOLERANCE * moments[0, 2]
    )
    cross_product = moments[1, 1] - moments[1, 0] * moments[0, 1] / row_count
    norms = np.sqrt(np.where(varies, left, np.nan)) * np.sqrt(np.abs(right))
    return (cross_product / norms).clip(-1, 1)


def compute_correlation_matrix(scaled: np.ndarray) -> np.ndarray:
    return compute_correlations(sum_powers(scaled, scaled, [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]))


class Ranking(NamedTuple):
    """Each column's fits, best first. The arrays are indexed by column and rank, in scaled units."""

    predictors: np.ndarray  # one column for a curve, two for a surface
    coefficients: np.ndarray  # in the order of TERMS
    rmse: np.ndarray  # infinite for the ranks past a column's last usable fit

    @classmethod
    def allocate(cls, column_count: int, rank_count: int, arity: int) -> Self:
        return cls(
            np.zeros((column_count, rank_count, arity), np.int16),
            np.zeros((column_count, rank_count, len(TERMS[arity]))),
            np.full((column_count, rank_count), np.inf),
        )

    def record(
        self,
        column: int,
        cost: np.ndarray,
        predictors: np.ndarray,
        coefficients: np.ndarray,
        rmse: np.ndarray,
    ) -> None:
        """Store the lowest-cost fits of `column`. Fits with a non-finite cost are discarded."""
        best = np.argsort(cost, kind="stable")[: self.rmse.shape[1]]
        best = best[np.isfinite(cost[best])]
        for stored, candidates in zip(self, (predictors, coefficients, rmse), strict=True):
            stored[column, : len(best)] = candidates[best]

    def count_fits(self, column: int) -> int:
        return int(np.isfinite(self.rmse[column]).sum())

    def predict(self, column: int, rank: int | np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """`inputs` has a row for each prediction and a column for each predictor."""
        coefficients = self.coefficients[column, rank]
        total = np.zeros(len(inputs))
        for term, exponents in enumerate(TERMS[inputs.shape[1]]):
            value = coefficients[..., term]
            for predictor, exponent in enumerate(exponents):
                value = value * inputs[:, predictor] ** exponent
            total += value
        return total

    def fill(
        self,
        scaled: np.ndarray,
        estimates: np.ndarray,
        sources: np.ndarray,
        first_source: FillSource,
        later_source: FillSource,
    ) -> None:
        """Write estimates into the missing cells whose source is still MEAN."""
        is_observed = ~np.isnan(scaled)
        has_enough = is_observed.sum(axis=1) >= self.predictors.shape[2]
        is_pending = ~is_observed & (sources == FillSource.MEAN) & has_enough[:, None]
        for column in np.flatnonzero(is_pending.any(axis=0)).tolist():
            rows = np.flatnonzero(is_pending[:, column])
            ranks = self._find_best_ranks(column, is_observed, rows)
            rows, ranks = rows[ranks >= 0], ranks[ranks >= 0]
            inputs = scaled[rows[:, None], self.predictors[column, ranks]]
            estimates[rows, column] = self.predict(column, ranks, inputs)
            sources[rows, column] = np.where(ranks == 0, first_source, later_source)

    def _find_best_ranks(self, column: int, is_observed: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return each row's best rank whose predictors are observed, or -1, searching in growing batches."""
        predictors = self.predictors[column, : self.count_fits(column)]
        ranks = np.full(len(rows), -1)
        pending = np.arange(len(rows))
        start = 0
        while len(pending) and start < len(predictors):
            stop = start + min(4 + 2 * start, _MAX_BATCH_CHECKS // len(pending))
            observed = is_observed[rows[pending]]
            available = observed[:, predictors[start:stop, 0]] & observed[:, predictors[start:stop, -1]]
            is_found = available.any(axis=1)
            ranks[pending[is_found]] = start + available[is_found].argmax(axis=1)
            pending, start = pending[~is_found], stop
        return ranks
