"""Yu and Huang's first two imputers: a quadratic in one other column."""

from numbers import Integral
from typing import Literal

import numpy as np

from wixlib.errors import InputError
from wixlib.impute.base import FillSource, NumericImputer
from wixlib.impute.polynomials import (
    Gram,
    Moments,
    Ranking,
    compute_correlations,
    compute_squared_error,
    solve_least_squares,
    sum_powers,
)

MIN_ROWS = 3
MAX_CURVES = 512
_TARGET_BATCH_SIZE = 128
_EXPONENTS = [(0, 0), (0, 1), (0, 2), (0, 3), (0, 4), (1, 0), (1, 1), (1, 2), (2, 0)]  # target, predictor


class CurveImputer(NumericImputer):
    """Impute from a quadratic in the best observed column of the row, or else with the column mean.

    Parameters
    ----------
    rank_by : {"correlation", "error"}, default="error"
        Rank the other columns by absolute correlation, or by the RMSE of their curve.
    cv : int, optional
        With "error", the number of folds for a cross-validated RMSE. Row i is in fold ``i % cv``.

    Attributes
    ----------
    curves_ : Ranking
        The fitted curves of each numeric column, best first.

    Examples
    --------
    >>> CurveImputer().fit([[x, x**2] for x in range(9)]).transform([[3, np.nan]]).round(3).tolist()
    [[3.0, 9.0]]
    """

    def __init__(self, rank_by: Literal["correlation", "error"] = "error", cv: int | None = None) -> None:
        self.rank_by = rank_by
        self.cv = cv

    def _fit_scaled(self, scaled: np.ndarray) -> None:
        if self.rank_by not in ("correlation", "error"):
            raise InputError(
                f"rank_by must be 'correlation' or 'error', not {self.rank_by!r}.", field="rank_by"
            )
        if self.cv is not None and not (isinstance(self.cv, Integral) and self.cv >= 2):
            raise InputError(f"cv must be None or an integer >= 2, not {self.cv!r}.", field="cv")
        if self.cv and self.rank_by != "error":
            raise InputError("cv requires rank_by='error'.", field="cv")
        self.curves_ = rank_curves(scaled, self.rank_by, self.cv)

    def _predict_scaled(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        estimates, sources = np.zeros(scaled.shape), np.full(scaled.shape, FillSource.MEAN, np.int8)
        self.curves_.fill(scaled, estimates, sources, FillSource.FIRST_CHOICE, FillSource.NEXT_BEST)
        return estimates, sources


def has_enough_rows(shared_count: np.ndarray, observed_count: np.ndarray, min_rows: int) -> np.ndarray:
    """A fit on very few rows has a small error by chance, and would outrank the reliable fits."""
    return shared_count >= np.maximum(min_rows, np.minimum(10 * min_rows, observed_count / 10))


def rank_curves(scaled: np.ndarray, rank_by: str = "error", folds: int | None = None) -> Ranking:
    width = scaled.shape[1]
    ranking = Ranking.allocate(width, min(width, MAX_CURVES), arity=1)
    for start in range(0, width, _TARGET_BATCH_SIZE):
        targets = scaled[:, start : start + _TARGET_BATCH_SIZE]
        moments = sum_powers(targets, scaled, _EXPONENTS)
        coefficients, errors = solve_least_squares(_build_gram(moments))
        if folds:
            errors = _compute_cv_errors(targets, scaled, moments, folds)
        shared = moments[0, 0]
        rmse = np.sqrt(errors / np.maximum(shared, 1))
        strength = np.abs(compute_correlations(moments))
        observed = np.count_nonzero(~np.isnan(targets), axis=0)[:, None]
        is_usable = has_enough_rows(shared, observed, MIN_ROWS) & ~np.isnan(strength)
        cost = np.where(is_usable, -strength if rank_by == "correlation" else rmse, np.inf)
        for row, column in enumerate(range(start, start + len(cost))):
            cost[row, column] = np.inf
            ranking.record(column, cost[row], np.arange(width)[:, None], coefficients[row], rmse[row])
    return ranking


def _build_gram(moments: Moments) -> Gram:
    terms = [[moments[0, i + j] for j in range(i + 1)] for i in range(3)]
    return [*terms, [moments[1, 0], moments[1, 1], moments[1, 2], moments[2, 0]]]


def _compute_cv_errors(targets: np.ndarray, scaled: np.ndarray, total: Moments, folds: int) -> np.ndarray:
    errors = np.zeros_like(total[0, 0])
    for fold in range(min(folds, len(scaled))):
        test = sum_powers(targets[fold::folds], scaled[fold::folds], _EXPONENTS)
        coefficients, _ = solve_least_squares(_build_gram({pair: total[pair] - test[pair] for pair in total}))
        errors += compute_squared_error(_build_gram(test), coefficients)
    return errors
