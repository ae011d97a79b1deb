"""A regularized multivariate normal, with per-column ridge regressions."""

from numbers import Integral

import numpy as np
from scipy.stats import chi2

from wixlib.errors import InputError
from wixlib.impute.base import FillSource, NumericImputer
from wixlib.impute.normal import Normal, fit_normal

_MAX_KURTOSIS = 50
_FENCE_MULTIPLE = 10  # of the median absolute deviation
_PENALTIES = np.logspace(-8, 6, 57)
_DEVIANCE_TOLERANCE = chi2.ppf(0.95, df=1)  # the largest penalty this close to the minimum is selected
_MAX_REFIT_ROWS_PER_COLUMN = 10  # with more rows, the refit changes little
_MAX_REFIT_COLUMNS = 128  # the refit's cost is quartic in the number of columns
_ADAPTIVE_FRACTION = 0.7


class GaussianImputer(NumericImputer):
    """Impute the conditional mean under a shrunk multivariate normal, given the observed cells of the row.

    Parameters
    ----------
    max_iter : int, default=50
        Maximum number of expectation-maximization iterations.
    tol : float, optional
        Stop when the mean relative change of the columns' residual variances is below this. The default
        rises from 0.0001 on narrow tables, where iterations are cheap, to 0.15 at 100 columns.

    Attributes
    ----------
    modelled_ : ndarray
        Indices of the non-constant numeric columns, to which the other attributes refer.
    normal_ : Normal
        The fitted distribution, in standardized units.
    regressions_ : ndarray
        Row j holds the weights that predict column j from the other columns.
    n_iter_ : int

    Examples
    --------
    >>> GaussianImputer().fit([[x, 2 * x] for x in range(50)]).transform([[10, np.nan]]).round().tolist()
    [[10.0, 20.0]]
    """

    modelled_: np.ndarray
    fences_: np.ndarray
    shift_: np.ndarray
    spread_: np.ndarray
    normal_: Normal
    regressions_: np.ndarray
    _batch_size = 512  # keeps a batch in the CPU cache

    def __init__(self, max_iter: int = 50, tol: float | None = None) -> None:
        self.max_iter = max_iter
        self.tol = tol

    def _fit_scaled(self, scaled: np.ndarray) -> None:
        if not (isinstance(self.max_iter, Integral) and self.max_iter >= 1):
            raise InputError(f"max_iter must be an integer >= 1, not {self.max_iter!r}.", field="max_iter")
        self.modelled_ = np.flatnonzero(self.high_ > self.low_)
        self.n_iter_ = 0
        if not len(self.modelled_):
            return
        observed = self.observed_[self.modelled_]
        values = scaled.take(self.modelled_, axis=1)
        self.fences_ = find_fences(values)
        values, missing = self._compress(values)
        self.shift_ = values.sum(axis=0) / observed
        values -= self.shift_
        values *= ~missing
        self.spread_ = np.sqrt(np.einsum("ij,ij->j", values, values) / observed)
        values /= self.spread_
        tol = np.clip(0.15 * (len(observed) / 100) ** 3, 1e-4, 0.15) if self.tol is None else self.tol
        self.normal_, scatter, self.n_iter_ = fit_normal(values, missing, self.max_iter, tol)
        self.regressions_ = fit_ridge_regressions(scatter, 1 / self.normal_.precision.diagonal(), observed)

    def _predict_scaled(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        estimates, sources = np.zeros(scaled.shape), np.full(scaled.shape, FillSource.MEAN, np.int8)
        if not len(self.modelled_):
            return estimates, sources
        values, missing = self.standardize(scaled)
        deviations, _ = self.normal_.complete(values, missing)
        estimates[:, self.modelled_] = self.unstandardize(
            self.normal_.mean + deviations @ self.regressions_.T
        )
        sources[:, self.modelled_] = np.where(missing.all(axis=1), FillSource.MEAN, FillSource.FIRST_CHOICE)[
            :, None
        ]
        return estimates, sources

    def standardize(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the modelled columns of `scale_values` in the units of `normal_`, and their missing mask."""
        values, missing = self._compress(scaled.take(self.modelled_, axis=1))
        return (values - self.shift_) / self.spread_, missing

    def unstandardize(self, values: np.ndarray) -> np.ndarray:
        return expand_tails(values * self.spread_ + self.shift_, self.fences_)

    def _compress(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        missing = np.isnan(values)
        return compress_tails(np.where(missing, 0, values), self.fences_), missing


def find_fences(centred: np.ndarray) -> np.ndarray:
    """Return each column's distance from the median at which its tail starts; infinite if light-tailed."""
    squares = np.square(centred)
    observed = np.count_nonzero(squares >= 0, axis=0)
    squares = np.fmax(squares, 0, out=squares)
    is_heavy_tailed = (
        observed * np.einsum("ij,ij->j", squares, squares) > _MAX_KURTOSIS * squares.sum(axis=0) ** 2
    )
    fences = np.full(centred.shape[1], np.inf)
    for column in np.flatnonzero(is_heavy_tailed):
        # Exclude zero distances, so that sparse columns and counts get a positive fence.
        distances = np.sqrt(squares[squares[:, column] > 0, column])
        fence = _FENCE_MULTIPLE * np.median(distances)
        compressed = compress_tails(distances[:, None].copy(), np.array([fence]))
        if np.sum(compressed**2) < np.sum(distances**2) / 2:
            fences[column] = fence
    return fences


def compress_tails(values: np.ndarray, fences: np.ndarray) -> np.ndarray:
    """Log-transform the values beyond the fences in place, so that outliers cannot dominate the fit."""
    heavy = np.isfinite(fences)
    ratios = values[:, heavy] / fences[heavy]
    values[:, heavy] = fences[heavy] * ratios.clip(-1, 1) * (1 + np.log(np.maximum(np.abs(ratios), 1)))
    return values


def expand_tails(values: np.ndarray, fences: np.ndarray) -> np.ndarray:
    """Invert `compress_tails` in place."""
    heavy = np.isfinite(fences)
    ratios = values[:, heavy] / fences[heavy]
    values[:, heavy] = fences[heavy] * ratios.clip(-1, 1) * np.exp(np.abs(ratios).clip(1, 600) - 1)
    return values


def fit_ridge_regressions(
    scatter: np.ndarray, residual_variances: np.ndarray, observed: np.ndarray
) -> np.ndarray:
    """Regress each column on the others from their covariance, selecting a penalty per column.

    One penalty cannot suit both a near-exact sum of other columns and near-pure noise. One eigendecomposition
    gives the marginal likelihood of every column under every penalty.
    """
    scale = residual_variances**0.25  # penalizes noisy predictors more
    scatter = scatter / np.outer(scale, scale)
    spectrum, vectors = np.linalg.eigh(scatter)
    spectrum = np.maximum(spectrum, 0)[:, None]
    ridges = np.maximum(_PENALTIES, 1e-13 * spectrum[-1])
    precisions = vectors**2 @ (1 / (spectrum + ridges))
    residuals = vectors**2 @ (spectrum / (spectrum + ridges)) / precisions
    complexity = np.log1p(spectrum / ridges).sum(axis=0) + np.log(ridges * precisions)
    deviance = observed[:, None] * np.log(residuals + 1e-300) + complexity
    is_plausible = deviance <= deviance.min(axis=1, keepdims=True) + _DEVIANCE_TOLERANCE
    best = np.where(is_plausible, ridges, 0).max(axis=1)
    inverse_rows = (vectors / (spectrum.T + best[:, None])) @ vectors.T
    if len(scatter) <= _MAX_REFIT_COLUMNS and observed.max() < _MAX_REFIT_ROWS_PER_COLUMN * len(scatter):
        inverse_rows = _refit(scatter, inverse_rows, best)
    inverse_rows /= scale
    return np.eye(len(scatter)) - inverse_rows / inverse_rows.diagonal()[:, None]


def _refit(scatter: np.ndarray, inverse_rows: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    """Refit as an adaptive ridge, with smaller penalties on predictors that had large weights."""
    identity = np.eye(len(scatter))
    strength = (inverse_rows / inverse_rows.diagonal()[:, None] - identity) ** 2
    strength /= strength.mean(axis=1, keepdims=True) + 1e-300
    penalties = ridges[:, None] / (1 - _ADAPTIVE_FRACTION + _ADAPTIVE_FRACTION * strength)
    return np.array(
        [np.linalg.solve(scatter + np.diag(row), unit) for row, unit in zip(penalties, identity, strict=True)]
    )
