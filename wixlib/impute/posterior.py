"""Multiple imputation: draws from the posterior predictive distribution, and Rubin's rules."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from wixlib.errors import InputError
from wixlib.impute.normal import Normal

NO_COLUMNS = np.zeros(0, int)
THINNING = 10  # steps of the chain between two draws


class Block(NamedTuple):
    """The indicator columns of one categorical column."""

    columns: np.ndarray
    levels: np.ndarray  # row k holds the indicators of category k, in the normal's units
    frequencies: np.ndarray


class PooledEstimate(NamedTuple):
    estimate: np.ndarray
    standard_error: np.ndarray
    low: np.ndarray
    high: np.ndarray


def sample_chain(
    normal: Normal, values: np.ndarray, missing: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[Normal, np.ndarray]]:
    """Yield parameters and completed rows by data augmentation, starting from the estimate `normal`.

    The chain alternates between drawing the missing cells and drawing the mean and covariance.
    """
    row_count, width = values.shape
    ridge = np.diag(np.maximum(width / 2 / normal.precision.diagonal(), 1e-8 * row_count))
    # The chain mixes more slowly as the fraction of missing information grows.
    step_count = int(THINNING / max(1 - missing.mean(axis=0).max(), 0.2))
    while True:
        for _ in range(step_count):
            # Noise plus the conditional mean given (observed cells - noise) has the conditional distribution.
            noise = rng.standard_normal(values.shape) @ np.linalg.cholesky(normal.covariance).T
            completed = normal.complete(values - noise, missing)[0] + normal.mean + noise
            centred = completed - completed.mean(axis=0)
            scatter = centred.T @ centred + ridge
            covariance = np.atleast_2d(
                stats.invwishart.rvs(max(row_count - 1, width + 2), scatter, random_state=rng)
            )
            shift = np.linalg.cholesky(covariance / row_count) @ rng.standard_normal(width)
            normal = Normal(completed.mean(axis=0) + shift, covariance, np.linalg.inv(covariance))
        yield normal, completed


def compute_logits(
    normal: Normal, block: Block, expected: np.ndarray, unknown: np.ndarray = NO_COLUMNS
) -> np.ndarray:
    """Return each category's log-probability, up to a constant, from the `expected` indicators of each row.

    This is the linear discriminant that `normal` implies. The largest indicator would never select the
    middle one of three ordered categories. All other columns count as observed, except those in `unknown`.
    """
    square, mean = np.ix_(block.columns, block.columns), normal.mean[block.columns]
    levels, coupling = block.levels - mean, normal.precision[np.ix_(unknown, block.columns)]
    precision = normal.precision[square] - coupling.T @ np.linalg.solve(
        normal.precision[np.ix_(unknown, unknown)], coupling
    )
    curvature = precision - np.linalg.inv(normal.covariance[square])
    intercepts = np.log(block.frequencies) - ((levels @ curvature) * levels).sum(axis=1) / 2
    return intercepts + (expected - mean) @ precision @ levels.T


def draw_categories(normal: Normal, rows: np.ndarray, block: Block, rng: np.random.Generator) -> np.ndarray:
    """Draw each row's category given its other cells. Rounding drawn indicators would bias rare ones."""
    missing = np.zeros(rows.shape, bool)
    missing[:, block.columns] = True
    logits = compute_logits(
        normal, block, (normal.complete(rows, missing)[0] + normal.mean)[:, block.columns]
    )
    return np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)


def pool_estimates(estimates: ArrayLike, variances: ArrayLike, confidence: float = 0.95) -> PooledEstimate:
    """Combine the results of one analysis on several imputed tables by Rubin's rules.

    Parameters
    ----------
    estimates, variances : array-like of shape (imputations,) or (imputations, parameters)
        The estimate from each table, and its squared standard error.
    confidence : float, default=0.95
        The level of the interval, which assumes a large sample.

    Examples
    --------
    >>> float(pool_estimates([1.0, 2.0, 3.0], [1.0, 1.0, 1.0]).standard_error.round(3))
    1.528
    """
    estimates, variances = np.asarray(estimates, float), np.asarray(variances, float)
    if estimates.shape != variances.shape or not estimates.ndim or len(estimates) < 2:
        raise InputError("estimates and variances must have the same shape, with at least 2 imputations.")
    count, estimate = len(estimates), estimates.mean(axis=0)
    between = (1 + 1 / count) * estimates.var(axis=0, ddof=1)
    total = variances.mean(axis=0) + between
    missing_information = np.maximum(between / np.maximum(total, 1e-300), 1e-6)
    margin = np.sqrt(total) * stats.t.ppf((1 + confidence) / 2, (count - 1) / missing_information**2)
    return PooledEstimate(estimate, np.sqrt(total), estimate - margin, estimate + margin)
