"""Yu and Huang's third imputer: a quadratic surface in two other columns."""

import numpy as np

from wixlib.impute.base import FillSource, NumericImputer
from wixlib.impute.curve import has_enough_rows, rank_curves
from wixlib.impute.polynomials import TERMS, Moments, Ranking, solve_least_squares, sum_powers

MIN_ROWS = 12
MAX_EXHAUSTIVE_COLUMNS = 128
CANDIDATE_COUNT = 32
_TERMS = [*((0, i, j) for i, j in TERMS[2]), (1, 0, 0)]  # exponents of the target, a and b
Triples = dict[tuple[int, int, int], np.ndarray]
"""Maps (k, i, j) to the sum of tᵏ·aⁱ·bʲ over the rows that have the target t and both predictors a and b."""
_TRIPLE_EXPONENTS = [(k, i, j) for k in range(3) for i in range(5) for j in range(5) if 2 * k + i + j <= 4]


class SurfaceImputer(NumericImputer):
    """Impute from the lowest-RMSE surface (1, a, b, a², ab, b²) whose two columns are observed in the row.

    Falls back to a curve, then to the column mean. Up to 128 numeric columns, every pair is tried; above
    that, the pairs among the 32 columns with the best curves.

    Attributes
    ----------
    surfaces_, curves_ : Ranking
        The fitted surfaces and curves of each numeric column, best first.

    Examples
    --------
    >>> X = [[a, b, a * b] for a in range(5) for b in range(5)]
    >>> SurfaceImputer().fit(X).transform([[2, 3, np.nan]]).round(3).tolist()
    [[2.0, 3.0, 6.0]]
    """

    def _fit_scaled(self, scaled: np.ndarray) -> None:
        self.curves_ = rank_curves(scaled)
        self.surfaces_ = rank_surfaces(scaled, self.curves_)

    def _predict_scaled(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        estimates, sources = np.zeros(scaled.shape), np.full(scaled.shape, FillSource.MEAN, np.int8)
        self.surfaces_.fill(scaled, estimates, sources, FillSource.FIRST_CHOICE, FillSource.NEXT_BEST)
        self.curves_.fill(scaled, estimates, sources, FillSource.CURVE, FillSource.CURVE)
        return estimates, sources


def rank_surfaces(scaled: np.ndarray, curves: Ranking) -> Ranking:
    width = scaled.shape[1]
    cache = TripleSumCache(scaled) if width <= MAX_EXHAUSTIVE_COLUMNS else None
    max_candidates = max(width - 1, 0) if cache else CANDIDATE_COUNT
    ranking = Ranking.allocate(width, max_candidates * (max_candidates - 1) // 2, arity=2)
    for column in range(width):
        candidates = np.sort(curves.predictors[column, : min(curves.count_fits(column), max_candidates), 0])
        if len(candidates) < 2:
            continue
        pairs = candidates[np.column_stack(np.triu_indices(len(candidates), 1))]
        sums = cache.sum_triples(column, pairs) if cache else _sum_triples(scaled, column, candidates)
        coefficients, errors = solve_least_squares(
            [
                [sums[k + t, i + a, j + b] for t, a, b in _TERMS[: row + 1]]
                for row, (k, i, j) in enumerate(_TERMS)
            ]
        )
        shared, observed = sums[0, 0, 0], np.sum(~np.isnan(scaled[:, column]))
        rmse = np.sqrt(errors / np.maximum(shared, 1))
        cost = np.where(has_enough_rows(shared, observed, MIN_ROWS), rmse, np.inf)
        ranking.record(column, cost, pairs, coefficients, rmse)
    return ranking


class TripleSumCache:
    """Pair sums over each column's observed rows.

    In every triple sum except t·a·b, one column only selects rows, so these serve all targets.
    """

    def __init__(self, scaled: np.ndarray) -> None:
        self._zeroed = np.nan_to_num(scaled)
        width, all_rows = scaled.shape[1], _sum_pairs(scaled, 4)
        self._cubes = {exponents: np.empty((width, width, width)) for exponents in all_rows}
        for column in range(width):
            for exponents, sums in _sum_pairs_where(scaled, ~np.isnan(scaled[:, column]), all_rows).items():
                self._cubes[exponents][column] = sums

    def sum_triples(self, target: int, pairs: np.ndarray) -> Triples:
        a, b = pairs.T.astype(np.intp)
        products = (self._zeroed * self._zeroed[:, target, None]).T @ self._zeroed
        triples = {(1, 1, 1): products[a, b]}
        for k, i, j in _TRIPLE_EXPONENTS:
            if k == 0:
                triples[k, i, j] = self._get_pair_sums(target, a, i, b, j)
            elif i == 0:
                triples[k, i, j] = self._get_pair_sums(a, target, k, b, j)
            elif j == 0:
                triples[k, i, j] = self._get_pair_sums(b, target, k, a, i)
        return triples

    def _get_pair_sums(
        self, selector: np.ndarray | int, a: np.ndarray | int, i: int, b: np.ndarray, j: int
    ) -> np.ndarray:
        return self._cubes[i, j][selector, a, b] if i <= j else self._cubes[j, i][selector, b, a]


def _sum_triples(scaled: np.ndarray, target: int, candidates: np.ndarray) -> Triples:
    """Sum directly, for the pairs among `candidates` in the order of `np.triu_indices`."""
    is_observed = ~np.isnan(scaled[:, target])
    inputs, a, b = scaled[np.ix_(is_observed, candidates)], *np.triu_indices(len(candidates), 1)
    sums = [_sum_pairs(inputs, 4 - 2 * k, scaled[is_observed, target] ** k) for k in range(3)]
    return {
        (k, i, j): sums[k][i, j][a, b] if i <= j else sums[k][j, i][b, a] for k, i, j in _TRIPLE_EXPONENTS
    }


def _sum_pairs(inputs: np.ndarray, degree: int, weights: np.ndarray | None = None) -> Moments:
    """Return the moments with i ≤ j; the others are their transposes."""
    exponents = [(i, j) for i in range(degree + 1) for j in range(i, degree + 1 - i)]
    return sum_powers(inputs, inputs, exponents, weights)


def _sum_pairs_where(scaled: np.ndarray, mask: np.ndarray, all_rows: Moments) -> Moments:
    """If `mask` selects most rows, subtracting the others from `all_rows` is faster than summing."""
    if mask.mean() > 0.5:
        excluded = _sum_pairs(scaled[~mask], 4)
        remainder = {exponents: sums - excluded[exponents] for exponents, sums in all_rows.items()}
        # An outlier in the excluded rows causes catastrophic cancellation.
        if np.all(remainder[0, 4] >= 1e-3 * all_rows[0, 4]):
            return remainder
    return _sum_pairs(scaled[mask], 4)
