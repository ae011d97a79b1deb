"""Margins as labels and probabilities, their Platt scaling, and blends of several models.

Margins have shape (rows,) for two classes, where they favour class 1, and (rows, classes) otherwise.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

BLEND_FRACTIONS = tuple(step / 10 for step in range(11))
STACK_PENALTY = 25.0  # shrinks the weights of collinear members towards their average
MIN_STACK_WEIGHT = 0.05
_MARGIN_THRESHOLD = 9e-8  # above it the float32 probability exceeds 0.5, which is XGBoost's decision rule


def predict_labels(margins: np.ndarray) -> np.ndarray:
    return (margins > _MARGIN_THRESHOLD).astype(int) if margins.ndim == 1 else margins.argmax(axis=1)


def to_logits(margins: np.ndarray) -> np.ndarray:
    """Return an array of shape (classes, rows), relative to class 0."""
    logits = np.array([np.zeros(len(margins)), margins] if margins.ndim == 1 else margins.T, float, order="C")
    return logits - logits[0]


def compute_probabilities(margins: np.ndarray, intercepts: np.ndarray | float = 0.0) -> np.ndarray:
    """Return an array of shape (rows, classes). `intercepts` has one logit per class."""
    return softmax(to_logits(margins).T + intercepts, axis=1)


def _smooth_labels(labels: np.ndarray, class_count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Return Platt's targets as (classes, rows). They keep the slope finite for separable classes."""
    sizes = np.bincount(labels, weights).take(labels)
    return ((np.arange(class_count)[:, None] == labels) * sizes + 1) / (sizes + class_count)


def fit_slope(margins: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the maximum-likelihood factor from margins to logits. It is positive, so no label changes."""
    logits = to_logits(margins)
    rms = float(np.sqrt(np.average(np.square(logits).sum(axis=0), weights=weights)))
    if rms < 1e-6:
        return 1.0
    scaled = (logits - logits.max(axis=0)) / rms
    observed = (_smooth_labels(labels, len(logits), weights) * scaled).sum(axis=0)
    slope = 0.0
    for _ in range(50):  # Newton's method. Above two classes it can overshoot, so a step back is limited.
        probabilities = np.exp(slope * scaled)
        probabilities /= probabilities.sum(axis=0)
        expected = (probabilities * scaled).sum(axis=0)
        hessian = np.average((probabilities * (scaled - expected) ** 2).sum(axis=0), weights=weights)
        step = max(float(np.average(observed - expected, weights=weights) / hessian), -slope / 2)
        slope += step
        if abs(step) < 1e-3:
            break
    return max(slope, 1e-3) / rms


def compute_losses(margins: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return each row's calibrated log loss, which is scale-invariant like accuracy but less noisy."""
    logits = fit_slope(margins, labels, weights) * to_logits(margins)
    return -(_smooth_labels(labels, len(logits), weights) * log_softmax(logits, axis=0)).sum(axis=0)


def is_within_standard_error(
    losses: np.ndarray, best_losses: np.ndarray, weights: np.ndarray | None = None
) -> bool:
    differences = losses - best_losses
    mean = np.average(differences, weights=weights)
    variance = np.average((differences - mean) ** 2, weights=weights)
    return bool(mean <= np.sqrt(variance / (len(losses) if weights is None else weights.sum())))


def fit_blend(member_margins: list[np.ndarray], labels: np.ndarray) -> tuple[list[float], float]:
    """Return weights that combine one or two models' margins into logits, and the first model's fraction.

    The first of two gets the smallest fraction within one standard error of the best. It is the drawn model,
    whose margins are optimistic because the drawings were made on the same rows.
    """
    slopes = [fit_slope(margins, labels) for margins in member_margins]
    if len(slopes) == 1:
        return slopes, 1.0
    first, second = (slope * margins for slope, margins in zip(slopes, member_margins, strict=True))
    losses = {f: compute_losses(f * first + (1 - f) * second, labels) for f in BLEND_FRACTIONS}
    best_losses = min(losses.values(), key=np.mean)
    fraction = next(f for f in BLEND_FRACTIONS if is_within_standard_error(losses[f], best_losses))
    scale = fit_slope(fraction * first + (1 - fraction) * second, labels)
    return [scale * fraction * slopes[0], scale * (1 - fraction) * slopes[1]], fraction


def fit_logistic_stack(
    member_margins: list[np.ndarray], labels: np.ndarray, penalty: float = 0.0
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return a non-negative weight per member, an intercept per class, and the penalised log loss."""
    logits = np.array([to_logits(margins) for margins in member_margins])
    member_count, class_count, row_count = logits.shape
    means = logits.mean(axis=2, keepdims=True)
    logits -= means  # decorrelates the weights from the intercepts
    targets = _smooth_labels(labels, class_count)

    def compute_objective(params: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercepts = np.split(params, [member_count])
        log_probabilities = log_softmax(np.tensordot(weights, logits, 1) + intercepts[:, None], axis=0)
        residuals, deviations = np.exp(log_probabilities) - targets, weights - weights.mean()
        loss = penalty / 2 * deviations @ deviations - np.vdot(targets, log_probabilities)
        gradients = [np.tensordot(logits, residuals) + penalty * deviations, residuals.sum(axis=1)]
        return loss / row_count, np.concatenate(gradients) / row_count

    start = np.append(np.full(member_count, 1 / member_count), np.log(targets.mean(axis=1)))
    bounds = [(0, None)] * member_count + [(None, None)] * class_count
    result = minimize(compute_objective, start, jac=True, method="L-BFGS-B", bounds=bounds)
    weights, intercepts = np.split(result.x, [member_count])
    return weights, intercepts - weights @ means[:, :, 0], float(result.fun)


def fit_stack(member_margins: list[np.ndarray], labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Calibrate each member, then stack them. A member with a negligible weight gets exactly 0."""
    slopes = np.array([fit_logistic_stack([margins], labels)[0][0] for margins in member_margins])
    calibrated = [slope * margins for slope, margins in zip(slopes, member_margins, strict=True)]
    weights, *_ = fit_logistic_stack(calibrated, labels, STACK_PENALTY)
    indices = np.flatnonzero(weights >= MIN_STACK_WEIGHT * weights.sum())
    weights = np.zeros(len(slopes))
    weights[indices], intercepts, _ = fit_logistic_stack(
        [calibrated[i] for i in indices], labels, STACK_PENALTY
    )
    return weights * slopes, intercepts


def apply_thresholds(probabilities: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the class whose probability is largest relative to its threshold. The thresholds sum to 1."""
    if len(thresholds) == 2:
        return (probabilities[:, 1] > thresholds[1]).astype(int)
    return (probabilities / thresholds).argmax(axis=1)


def fit_thresholds(probabilities: np.ndarray, priors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the thresholds that maximise the expected Cohen's kappa of calibrated `probabilities`.

    For two classes the optimum is prior + kappa × (1/2 − prior): 1/2 if they are balanced, and near the
    optimum of F1 if one is rare.
    """
    thresholds = priors
    for _ in range(10):  # Dinkelbach's iteration
        labels = apply_thresholds(probabilities, thresholds)
        chance = np.average(np.average(probabilities, 0, weights)[labels], weights=weights)
        accuracy = np.average(probabilities[np.arange(len(labels)), labels], weights=weights)
        kappa = (accuracy - chance) / (1 - chance)
        thresholds = priors + max(kappa, 0) * (1 / len(priors) - priors)
    return thresholds
