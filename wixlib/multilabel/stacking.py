"""AutoBlend's meta-learner and F1 decision rule. Scores have shape (n_members, n_samples, n_labels)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.special import expit, logit

from wixlib.multilabel.metrics import score_rows

# Ridge penalties. They are absolute, so their effect decreases with the row count.
MEMBER_PENALTY = 3.0  # shrinks the shared weights towards uniform weights
LABEL_PENALTY = 15.0  # shrinks each label's weights towards the shared weights
COUPLING_PENALTY = 30.0  # shrinks the coupling matrix towards the identity


def fit_member_weights(scores: NDArray, labels: NDArray, is_known: NDArray) -> NDArray:
    """Fit weights shared by all labels, by non-negative least squares. A useless member gets exactly 0."""
    base_rates, member_count = labels.mean(axis=0), len(scores)
    centred = ((scores - base_rates) * is_known).reshape(member_count, -1)
    root = np.linalg.cholesky(centred @ centred.T + MEMBER_PENALTY * np.eye(member_count))
    products = centred @ (labels - base_rates).ravel() + MEMBER_PENALTY / member_count
    return nnls(root.T, np.linalg.solve(root, products))[0]


@dataclass(frozen=True)
class Stacker:
    base_rates: NDArray
    weights: NDArray  # shape (n_members, n_labels)
    coupling: NDArray  # the contribution of each label's score to every label
    calibration: NDArray

    @classmethod
    def fit(cls, scores: NDArray, labels: NDArray, is_known: NDArray, shared_weights: NDArray) -> Self:
        base_rates, identity = labels.mean(axis=0), np.eye(labels.shape[1])
        centred, targets = scores - base_rates, labels - base_rates
        blended = np.tensordot(shared_weights, centred, 1)
        # Each label may shift the shared weights towards any member, or rescale them.
        directions = np.concatenate([centred - blended, blended[None]]) * is_known
        moments = np.einsum("anl,bnl->lab", directions, directions) + LABEL_PENALTY * np.eye(len(directions))
        products = np.einsum("anl,nl->la", directions, targets - blended)
        steps = np.linalg.solve(moments, products[..., None])[..., 0].T
        weights = steps[:-1] + shared_weights[:, None] * (1 + steps[-1] - steps[:-1].sum(axis=0))
        blended = np.einsum("anl,al->nl", centred, weights)
        moments = blended.T @ blended + COUPLING_PENALTY * identity
        coupling = identity + np.linalg.solve(moments, blended.T @ ((targets - blended) * is_known))
        calibration = _fit_calibration((base_rates + blended @ coupling)[is_known], labels[is_known])
        return cls(base_rates, weights, coupling, calibration)

    def predict_proba(self, scores: NDArray) -> NDArray:
        rates = self.base_rates
        blended = rates + np.einsum("anl,al->nl", scores - rates, self.weights) @ self.coupling
        return np.where((rates == 0) | (rates == 1), rates, expit(_expand_basis(blended) @ self.calibration))


def _expand_basis(scores: NDArray) -> NDArray:
    basis = [np.ones_like(scores), logit(scores.clip(0.005, 0.995)), 4 * scores.clip(0, 1) - 2]
    return np.stack(basis, axis=-1)


def _fit_calibration(scores: NDArray, labels: NDArray) -> NDArray:
    """Fit a logistic regression on binned scores, regularized towards the identity mapping."""
    bins = np.rint(scores.clip(0, 1).ravel() * 1000).astype(np.int64)
    counts, positives = np.bincount(bins, minlength=1001), np.bincount(bins, labels.ravel(), minlength=1001)
    basis = _expand_basis(np.linspace(0, 1, 1001))
    coefficients = identity = np.array([0.0, 1.0, 0.0])
    for _ in range(30):
        fitted = expit(basis @ coefficients)
        gradient = basis.T @ (positives - counts * fitted) - (coefficients - identity)
        step = np.linalg.solve((basis.T * (counts * fitted * (1 - fitted))) @ basis + np.eye(3), gradient)
        coefficients = coefficients + step / max(1, np.abs(step).max())  # a full Newton step can overshoot
    return coefficients


def select_f1_sets(probabilities: NDArray, empty_probabilities: NDArray, size_factor: float) -> NDArray:
    """Select the top-k labels of each row, with the k (possibly 0) that maximizes the expected F1.

    `size_factor` multiplies the expected size of the true label set.
    """
    descending, k = -np.sort(-probabilities, axis=1), np.arange(1, probabilities.shape[1] + 1)
    true_sizes = probabilities.sum(axis=1) / np.maximum(1 - empty_probabilities, 1e-6)
    expected_f1 = 2 * descending.cumsum(axis=1) / (k + size_factor * true_sizes[:, None])
    thresholds = np.take_along_axis(descending, expected_f1.argmax(axis=1)[:, None], axis=1)
    return (probabilities >= thresholds) & (expected_f1.max(axis=1) > empty_probabilities)[:, None]


def tune_size_factor(probabilities: NDArray, empty_probabilities: NDArray, labels: NDArray) -> float:
    """Maximize a quadratic fit of F1 over the log factor, because the raw maximum is noisy."""
    log_factors = np.linspace(-0.9, 0.9, 19)
    candidates = (select_f1_sets(probabilities, empty_probabilities, np.exp(value)) for value in log_factors)
    scores = [score_rows("f1", labels, candidate).mean() for candidate in candidates]
    smoothed = np.polyval(np.polyfit(log_factors, scores, 2), log_factors) - 1e-6 * log_factors**2
    return float(np.exp(log_factors[smoothed.argmax()]))
