"""Multi-label metrics. A NaN in `y_true` is an unknown label, and its cell is not scored."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd
lazy from sklearn import metrics as sklearn_metrics

from wixlib.errors import InputError

Metric = Literal["hamming", "f1"]
METRICS: dict[Metric, str] = {"hamming": "Hamming loss", "f1": "F1"}
FURTHER_METRICS = {
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
    "subset_accuracy": "Subset accuracy",
    "ranking_loss": "Ranking loss",
    "average_precision": "Average precision",
}


def hamming_loss(y_true: Any, y_pred: Any) -> float:
    """Return the fraction of cells that differ between two 0/1 matrices of shape (n_samples, n_labels).

    Examples
    --------
    >>> hamming_loss([[1, 0], [0, 0]], [[1, 1], [0, 0]])
    0.25
    """
    y_true, y_pred = check_matrices(y_true, y_pred)
    is_known = ~np.isnan(y_true)
    return float(sklearn_metrics.hamming_loss(y_true[is_known] == 1, y_pred[is_known]))


def example_f1(y_true: Any, y_pred: Any) -> float:
    """Return the mean row-wise F1 of two 0/1 matrices. A row with no true or predicted label scores 1.

    Examples
    --------
    >>> example_f1([[1, 0], [0, 0]], [[0, 1], [0, 0]])
    0.5
    """
    y_true, y_pred = check_matrices(y_true, y_pred)
    matrices, is_labelled = mask_unknown_labels(y_true, y_pred), ~np.isnan(y_true).all(axis=1)
    return float(
        sklearn_metrics.f1_score(*matrices, average="samples", sample_weight=is_labelled, zero_division=1)
    )


def compute_further_metrics(y_true: NDArray, y_pred: NDArray, scores: NDArray | None) -> dict[str, Any]:
    """Return the values of FURTHER_METRICS. The two ranking metrics are None if `scores` is."""
    (labels, predictions), label_indices = mask_unknown_labels(y_true, y_pred), np.arange(y_true.shape[1])
    values: dict[str, Any] = dict.fromkeys(FURTHER_METRICS)
    for average in "micro", "macro":
        f1 = sklearn_metrics.f1_score(
            labels, predictions, labels=label_indices, average=average, zero_division=0
        )
        values[f"{average}_f1"] = float(f1)
    values["subset_accuracy"] = float(sklearn_metrics.accuracy_score(labels, predictions))
    if scores is not None:
        # An unknown label becomes a negative that is ranked last, so it is in no misordered pair.
        is_known, lowest = ~np.isnan(y_true), scores.min() - 1
        scores = np.pad(np.where(is_known, scores, lowest), ((0, 0), (0, 1)), constant_values=lowest)
        # The weights remove those negatives from each row's denominator.
        weights = (~labels).sum(axis=1) / np.maximum((y_true == 0).sum(axis=1), 1)
        loss = sklearn_metrics.label_ranking_loss(labels, scores, sample_weight=weights) * weights.mean()
        values["ranking_loss"] = float(loss)
        precision = sklearn_metrics.label_ranking_average_precision_score(labels, scores)
        values["average_precision"] = float(precision)
    return values


def score_labels(y_true: NDArray, y_pred: NDArray) -> list[NDArray]:
    """Return the precision, recall and support of each label. An undefined score is NaN."""
    precision, recall, _, support = sklearn_metrics.precision_recall_fscore_support(
        *mask_unknown_labels(y_true, y_pred), average=None, zero_division=np.nan
    )
    return [precision[:-1], recall[:-1], support[:-1]]


def score_rows(metric: Metric, y_true: NDArray, y_pred: NDArray) -> NDArray:
    """Return one term per row, whose mean is the metric. scikit-learn's metrics do not expose them."""
    is_known = ~np.isnan(y_true)
    y_true, y_pred = y_true == 1, y_pred & is_known
    if metric == "hamming":
        return (y_true != y_pred).sum(axis=-1) / is_known.sum(axis=-1).mean()
    sizes = y_true.sum(axis=-1) + y_pred.sum(axis=-1)
    return np.where(sizes == 0, 1.0, 2 * (y_true & y_pred).sum(axis=-1) / np.maximum(sizes, 1))


def compute_loss(metric: Metric, y_true: NDArray, y_pred: NDArray) -> float:
    """Return the metric with the sign that makes lower values better."""
    return float(score_rows(metric, y_true, y_pred).mean()) * (1 if metric == "hamming" else -1)


def select_best(metric: Metric, y_true: NDArray, candidates: NDArray) -> int:
    """Return the index of the best prediction in `candidates`. Ties go to the lowest index."""
    return int(np.argmin([compute_loss(metric, y_true, y_pred) for y_pred in candidates]))


def to_label_matrix(y: Any) -> NDArray | None:
    """Convert 0, 1 and missing values, as numbers or strings, to floats. Return None for other values."""
    y = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    is_missing = pd.isna(y)
    y = np.where(is_missing, 0, y) if is_missing.any() else y
    is_one, is_zero = ((y == value) | (y == str(value)) for value in (1, 0))
    return np.where(is_missing, np.nan, is_one).astype(np.float32, "C") if (is_one | is_zero).all() else None


def mask_unknown_labels(y_true: NDArray, y_pred: NDArray) -> list[NDArray]:
    """Return boolean matrices in which an unknown cell is a true negative.

    An all-zero label is appended, because scikit-learn treats a single column as a binary target.
    """
    return [np.pad(y, ((0, 0), (0, 1))) for y in (y_true == 1, y_pred & ~np.isnan(y_true))]


def check_matrices(y_true: Any, y_pred: Any) -> tuple[NDArray, NDArray]:
    """Return `y_true` as floats and `y_pred` as booleans."""
    y_true, y_pred = to_label_matrix(y_true), to_label_matrix(y_pred)
    if y_true is None or y_pred is None or np.isnan(y_pred).any():
        raise InputError("y_true and y_pred must contain only 0 and 1. Pass predictions, not probabilities.")
    if y_true.ndim != 2 or y_true.shape != y_pred.shape:
        raise InputError(f"Expected two matrices of the same shape, not {y_true.shape} and {y_pred.shape}.")
    return y_true, y_pred == 1
