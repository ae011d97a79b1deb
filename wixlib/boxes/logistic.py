"""Multinomial ridge logistic regression on 0/1 box columns, and forward selection among them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize, minimize_scalar

MAX_PRECONDITIONED_COLUMNS = 4000  # the preconditioner's memory is quadratic in the column count
TYPICAL_CURVATURE = 0.3
MIN_SCORE_STATISTIC = 1e-3  # below this, a column repeats those already selected
PENALTIES = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3)
FOLD_COUNT = 3
MAX_TUNING_ROWS = 6000
OPTIMISM_FACTOR = 2.5
MAX_LOGIT_SCALE = 10.0
SELECTION_PENALTY = 2.0  # small, because the targets of the selection have no label noise


@dataclass(frozen=True, eq=False)
class LogisticModel:
    weights: np.ndarray  # (columns, classes); each row sums to 0
    intercepts: np.ndarray

    def predict_log_proba(self, matrix: np.ndarray) -> np.ndarray:
        return log_softmax(matrix @ self.weights + self.intercepts)

    def score(self, matrix: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
        """Return the log loss and the accuracy, with every class weighted equally."""
        log_proba, row_weights = self.predict_log_proba(matrix), get_balanced_weights(labels)
        loss = -np.average(log_proba[np.arange(len(labels)), labels], weights=row_weights)
        return float(loss), float(np.average(log_proba.argmax(axis=1) == labels, weights=row_weights))


def compute_calibrated_loss(log_proba: np.ndarray, labels: np.ndarray) -> float:
    """Return the class-balanced log loss at the best scale of the logits, which cancels shrinkage."""
    row_indices, row_weights = np.arange(len(labels)), get_balanced_weights(labels)

    def compute_loss(scale: float) -> float:
        return -float(np.average(log_softmax(scale * log_proba)[row_indices, labels], weights=row_weights))

    return float(minimize_scalar(compute_loss, bounds=(0, MAX_LOGIT_SCALE)).fun)


def get_balanced_weights(labels: np.ndarray) -> np.ndarray:
    return 1 / np.bincount(labels)[labels]


def get_default_penalty(column_count: int) -> float:
    """Grow with the column count, so that redundant boxes are averaged instead of fitted separately."""
    return max(column_count, 1) ** 0.5


def fit_logistic(
    matrix: np.ndarray, labels: np.ndarray, class_count: int, penalty: float | None = None
) -> LogisticModel:
    """Minimise the summed log loss plus `penalty` / 2 × the squared weights.

    `labels` has class indices, or class probabilities of shape (rows, classes).
    Boxes overlap heavily, so L-BFGS runs on whitened columns, where it needs several times fewer passes.
    """
    row_count, column_count = matrix.shape
    penalty = get_default_penalty(column_count) if penalty is None else penalty
    means = matrix.mean(axis=0, dtype=np.float32)
    centred, targets = matrix - means, np.eye(class_count)[labels] if labels.ndim == 1 else labels
    curvature = TYPICAL_CURVATURE * 2 / class_count
    intercept_scale = (curvature * row_count) ** -0.5
    factor = None
    if 0 < column_count <= MAX_PRECONDITIONED_COLUMNS:
        gram = (centred.T @ centred).astype(float)
        gram[np.diag_indices(column_count)] *= 1.001  # keeps it positive definite despite float32 rounding
        factor = cholesky(curvature * gram + penalty * np.eye(column_count), check_finite=False)

    def precondition(values: np.ndarray, trans: str) -> np.ndarray:
        if factor is None:
            return values * intercept_scale
        return solve_triangular(factor, values, trans, check_finite=False)

    def unpack(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = parameters.reshape(-1, class_count)
        return precondition(rows[1:], "N"), rows[0] * intercept_scale

    def compute_objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercepts = unpack(parameters)
        log_proba = log_softmax(centred @ weights.astype(np.float32) + intercepts)
        residuals = np.exp(log_proba) - targets
        gradient = precondition(centred.T @ residuals.astype(np.float32) + penalty * weights, "T")
        loss = penalty / 2 * (weights**2).sum() - (log_proba * targets).sum()
        return loss, np.vstack([residuals.sum(axis=0) * intercept_scale, gradient]).ravel()

    start = np.zeros((column_count + 1) * class_count)
    result = minimize(compute_objective, start, jac=True, method="L-BFGS-B", tol=1e-7)
    weights, intercepts = unpack(result.x)
    return LogisticModel(weights, intercepts - means @ weights)


def tune_penalty(matrix: np.ndarray, labels: np.ndarray, class_count: int) -> float:
    """Cross-validate the penalty, then raise it, because the boxes were drawn on the same rows."""
    stride = -(-len(labels) // MAX_TUNING_ROWS)
    order = np.argsort(labels, kind="stable")[::stride]  # stratifies the folds
    matrix, labels, folds = matrix[order], labels[order], np.arange(len(order)) % FOLD_COUNT
    best_loss, best_penalty = np.inf, PENALTIES[0]
    for penalty in PENALTIES:
        loss = 0.0
        for fold in range(FOLD_COUNT):
            model = fit_logistic(matrix[folds != fold], labels[folds != fold], class_count, penalty)
            log_proba = model.predict_log_proba(matrix[folds == fold])
            loss -= np.take_along_axis(log_proba, labels[folds == fold, None], axis=1).sum()
        if loss >= best_loss:
            break
        best_loss, best_penalty = loss, penalty
    return OPTIMISM_FACTOR * best_penalty


def select_columns(matrix: np.ndarray, labels: np.ndarray, class_count: int, max_count: int) -> list[int]:
    """Add the column with the largest score statistic, given those already selected, up to `max_count`.

    The targets are the probabilities of the model with all columns. Selecting on `labels` directly would
    prefer the boxes that fit the label noise of the rows they were drawn on.
    """
    full_model = fit_logistic(matrix, labels, class_count, tune_penalty(matrix, labels, class_count))
    targets = np.exp(full_model.predict_log_proba(matrix)).astype(np.float32)
    columns, penalty = matrix.astype(np.float32), SELECTION_PENALTY / 2
    selected: list[int] = []
    while len(selected) < min(max_count, matrix.shape[1]):
        chosen = columns[:, selected]
        model = fit_logistic(chosen, targets, class_count, SELECTION_PENALTY)
        proba = np.exp(model.predict_log_proba(chosen)).astype(np.float32)
        design = np.column_stack([chosen, np.ones(len(labels), np.float32)])
        statistics = np.zeros(matrix.shape[1])
        for label in range(class_count == 2, class_count):
            curvatures = proba[:, label] * (1 - proba[:, label])
            weighted = design.T * curvatures
            overlap, gram = weighted @ columns, weighted @ design + 0.1 * np.eye(design.shape[1])
            projection = np.linalg.solve(gram, overlap)
            residuals = targets[:, label] - proba[:, label]
            scores = residuals @ columns - (residuals @ design) @ projection
            statistics += scores**2 / (curvatures @ columns - (overlap * projection).sum(axis=0) + penalty)
        statistics[selected] = 0
        if statistics.max() < MIN_SCORE_STATISTIC:
            break
        selected.append(int(statistics.argmax()))
    return selected


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = np.asfortranarray(logits)  # reductions over a few classes are much faster column by column
    shifted = shifted - shifted.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
