"""Kernel machines, and kernel ridge regression with closed-form leave-one-out predictions."""

from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cholesky, lapack

from wixlib.multilabel.distances import Distance, compute_distances
from wixlib.multilabel.utils import check_positive, make_batches

MAX_KERNEL_MB = 1024
MAX_LANDMARKS = 4000
SKETCH_SIZE = 256  # a random projection of this size estimates a leverage to about 9%
MAX_SKETCHED_LEVERAGE = 0.25  # above this, that error would change a leave-one-out residual by over 3%


@dataclass(frozen=True)
class Kernel:
    gamma: float
    distance: Distance = "squared"

    def __call__(self, points: Any, others: Any) -> NDArray:
        values = compute_distances(points, others, self.distance)
        values *= -self.gamma
        return np.exp(values, out=values)


@dataclass(frozen=True)
class KernelMachine:
    kernel: Kernel
    support_vectors: Any
    weights: NDArray  # shape (n_support_vectors, n_labels)
    bias: NDArray

    def compute_scores(self, points: Any) -> NDArray:
        batches = make_batches(points.shape[0], len(self.weights))
        scores = [self.kernel(points[batch], self.support_vectors) @ self.weights for batch in batches]
        return np.vstack(scores) + self.bias


def count_landmarks(row_count: int, memory_mb: float) -> int | None:
    """Return the number of Nyström landmarks, or None if the full kernel matrix fits in `memory_mb`."""
    check_positive("memory_mb", memory_mb)
    max_cells = int(memory_mb * 2**20 / 8)
    return None if row_count**2 <= max_cells else max(1, min(MAX_LANDMARKS, isqrt(max_cells // 2)))


def fit_kernel_ridge(
    points: Any, targets: NDArray, kernel: Kernel, alpha: float, landmark_indices: NDArray | None = None
) -> tuple[KernelMachine, NDArray]:
    """Return the fitted machine and the leave-one-out (LOO) score of each training row."""
    basis = points if landmark_indices is None else points[landmark_indices]
    if landmark_indices is None:
        weights, loo_scores = solve_ridge(kernel(points, points), targets, alpha)
    else:
        weights, loo_scores = _solve_nystroem_ridge(points, targets, kernel, alpha, basis)
    return KernelMachine(kernel, basis, weights, targets.mean(axis=0) + weights.sum(axis=0)), loo_scores


def solve_ridge(gram: NDArray, targets: NDArray, alpha: float) -> tuple[NDArray, NDArray]:
    """Return the weights and leave-one-out scores. Overwrites the kernel matrix `gram`."""
    gram += 1  # the intercept
    gram.flat[:: len(gram) + 1] += alpha
    root = _compute_inverse_cholesky(gram.T)
    weights = root.T @ (root @ (targets - targets.mean(axis=0)).astype(gram.dtype))
    return weights, targets - weights / np.einsum("ij,ij->j", root, root)[:, None]


def _solve_nystroem_ridge(
    points: Any, targets: NDArray, kernel: Kernel, alpha: float, landmarks: Any
) -> tuple[NDArray, NDArray]:
    """Make two batched passes over the rows, so that memory is quadratic only in the landmark count."""
    mean, batches = targets.mean(axis=0), make_batches(len(targets), landmarks.shape[0])
    moments = (kernel(landmarks, landmarks).T + 1) * alpha
    products = np.zeros((len(moments), targets.shape[1]))
    for batch in batches:
        features = kernel(points[batch], landmarks) + 1
        moments = blas.dsyrk(1.0, features.T, beta=1.0, c=moments, lower=True, overwrite_c=True)
        products += features.T @ (targets[batch] - mean)
    moments[np.diag_indices_from(moments)] += 1e-13 * moments.trace()  # landmarks may be duplicates
    root = _compute_inverse_cholesky(moments)
    weights = root.T @ (root @ products)
    loo_scores, sketch = np.empty(targets.shape, np.float32), None
    if len(root) > 4 * SKETCH_SIZE:
        sketch = root.T @ np.random.default_rng(0).normal(0, SKETCH_SIZE**-0.5, (len(root), SKETCH_SIZE))
    for batch in batches:
        features = kernel(points[batch], landmarks) + 1
        residuals = targets[batch] - mean - features @ weights
        leverage = np.ones(len(features)) if sketch is None else np.square(features @ sketch).sum(axis=1)
        if (needs_exact := leverage > MAX_SKETCHED_LEVERAGE).any():
            whitened = blas.dtrmm(1.0, root, features[needs_exact].T, lower=True, overwrite_b=True)
            leverage[needs_exact] = np.einsum("ij,ij->j", whitened, whitened)
        loo_scores[batch] = targets[batch] - residuals / np.maximum(1 - leverage, 1e-6)[:, None]
    return weights, loo_scores


def _compute_inverse_cholesky(matrix: NDArray) -> NDArray:
    """Return the lower triangular R for which RᵀR is the inverse of `matrix`, computed in place."""
    lower = cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)
    return lapack.get_lapack_funcs("trtri", [lower])(lower, lower=True, overwrite_c=True)[0]
