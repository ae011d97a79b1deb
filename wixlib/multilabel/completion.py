"""Estimates of unknown training labels, for learners that need a value in every cell."""

import numpy as np
from numpy.typing import NDArray

from wixlib.multilabel.distances import compute_distances
from wixlib.multilabel.embedding import Embedding
from wixlib.multilabel.features import FeatureMatrix
from wixlib.multilabel.kernels import Kernel, fit_kernel_ridge

LANDMARK_COUNT = 1000
RESIDUAL_PENALTY = 3.0


def complete_labels(features: FeatureMatrix, labels: NDArray) -> NDArray:
    """Return `labels` as booleans, with each NaN estimated from the row's features and known labels."""
    is_known = ~np.isnan(labels)
    if is_known.all():
        return labels == 1
    base_rates = np.nansum(labels, axis=0, dtype=float) / np.maximum(is_known.sum(axis=0), 1)
    centred = np.where(is_known, labels - base_rates, 0)
    points = Embedding.fit(features).transform(features)
    landmarks = np.random.default_rng(0).permutation(len(labels))[:LANDMARK_COUNT]
    mean_distance = float(compute_distances(points[landmarks], points[landmarks]).mean()) or 1.0
    _, scores = fit_kernel_ridge(points, centred, Kernel(2 / mean_distance), 1.0, landmarks)
    # The zeros in `centred` shrink the scores, so each label is rescaled on its known cells.
    scores = scores * ((scores * centred).sum(axis=0) / ((scores**2 * is_known).sum(axis=0) + 0.1)).clip(0)
    # The precision matrix regresses each label's residual on those of the row's other labels.
    residuals = (centred - scores) * is_known
    precision = np.linalg.inv(residuals.T @ residuals + RESIDUAL_PENALTY * np.eye(labels.shape[1]))
    probabilities = (base_rates + scores - residuals @ precision / precision.diagonal()).clip(0, 1)
    # A threshold of 0.5 would make a rare label rarer, so the expected number of cells is set instead.
    ranks = np.argsort(np.argsort(np.where(is_known, 1, -probabilities), axis=0, kind="stable"), axis=0)
    return np.where(is_known, labels == 1, ranks < (probabilities * ~is_known).sum(axis=0).round())
