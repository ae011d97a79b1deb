"""EM for a multivariate normal. Input columns are standardized, with missing values set to 0."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from wixlib.impute.block_solver import solve_blocks

_MIN_RIDGE = 1e-8  # keeps the covariance invertible with duplicate columns
_MAX_BATCHES = 6


class Normal(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray
    precision: np.ndarray

    def complete(
        self, values: np.ndarray, missing: np.ndarray, *, with_uncertainty: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return deviations from the mean, with conditional means where `missing`, and the summed
        conditional covariance. Each row solves for its missing or its observed cells, whichever are fewer.
        """
        deviations = (values - self.mean) * ~missing
        sparse = 2 * missing.sum(axis=1) > missing.shape[1]
        mask = missing & ~sparse[:, None]
        shifts, uncertainty = solve_blocks(
            self.precision, mask, deviations @ self.precision, invert=with_uncertainty
        )
        deviations -= shifts
        if sparse.any():
            weights, inverses = solve_blocks(
                self.covariance, ~missing[sparse], deviations[sparse], invert=with_uncertainty
            )
            deviations[sparse] = weights @ self.covariance
            if with_uncertainty:
                uncertainty += sparse.sum() * self.covariance - self.covariance @ inverses @ self.covariance
        return deviations, uncertainty


def fit_normal(
    values: np.ndarray, missing: np.ndarray, max_iter: int, tol: float
) -> tuple[Normal, np.ndarray, int]:
    """Return the shrunk normal, the unshrunk covariance and the number of iterations.

    The model is updated after each batch of rows (incremental EM), which about halves the iterations.
    """
    row_count, width = values.shape
    observed = row_count - missing.sum(axis=0)
    # A column's ridge is this fraction of its residual variance. It grows as rows become scarce.
    # Its sum with the missing fraction must stay below 1, or the ridge would diverge.
    shrinkage = observed / row_count * width / (width + 2 * observed)
    scatter = _estimate_pairwise_covariance(values, missing)
    model = _build_normal(np.zeros(width), scatter, np.full(width, 0.01))

    batch_count = int(np.clip(row_count // (2 * width), 1, _MAX_BATCHES))
    batches = np.array_split(np.argsort(missing.sum(axis=1), kind="stable"), batch_count)
    data = [(values[batch], missing[batch]) for batch in batches]
    sums = np.zeros((batch_count, width))
    products = np.array([scatter * len(batch) for batch in batches])
    iteration, change = 0, np.inf
    while iteration < max_iter and change > tol:
        previous = model.precision.diagonal()
        for batch, (batch_values, batch_mask) in enumerate(data):
            completed, uncertainty = model.complete(batch_values, batch_mask, with_uncertainty=True)
            completed += model.mean
            sums[batch], products[batch] = completed.sum(axis=0), completed.T @ completed + uncertainty
            mean = sums.sum(axis=0) / row_count
            scatter = products.sum(axis=0) / row_count - np.outer(mean, mean)
            model = _build_normal(mean, scatter, shrinkage / model.precision.diagonal())
        iteration, change = iteration + 1, np.abs(np.log(model.precision.diagonal() / previous)).mean()
    return model, scatter, iteration


def _estimate_pairwise_covariance(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Pairs use different rows, so the most negative eigenvalue estimates the noise floor."""
    is_observed = (~missing).astype(np.float32)
    spectrum, vectors = np.linalg.eigh(values.T @ values / np.maximum(is_observed.T @ is_observed, 1))
    covariance = (vectors * np.maximum(spectrum, max(-spectrum[0], 0))) @ vectors.T
    deviations = np.sqrt(covariance.diagonal())
    return covariance / np.outer(deviations, deviations)


def _build_normal(mean: np.ndarray, scatter: np.ndarray, ridge: np.ndarray) -> Normal:
    covariance = scatter + np.diag(np.maximum(ridge, _MIN_RIDGE))
    root, _ = lapack.dtrtri(np.linalg.cholesky(covariance), lower=True)
    return Normal(mean, covariance, root.T @ root)
