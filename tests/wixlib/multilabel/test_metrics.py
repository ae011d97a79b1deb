import numpy as np
import pytest
from sklearn import metrics

from wixlib.multilabel import example_f1, hamming_loss
from wixlib.multilabel.metrics import compute_further_metrics, score_rows


@pytest.fixture
def matrices():
    rng = np.random.default_rng(0)
    y_true = (rng.random((80, 5)) < 0.4).astype(float)
    scores = (0.3 * y_true + 0.7 * rng.random(y_true.shape)).round(1)  # with ties
    return y_true, scores > 0.5, scores


def test_further_metrics_match_scikit_learn(matrices):
    y_true, y_pred, scores = matrices
    assert compute_further_metrics(*matrices) == pytest.approx(
        {
            "micro_f1": metrics.f1_score(y_true, y_pred, average="micro"),
            "macro_f1": metrics.f1_score(y_true, y_pred, average="macro"),
            "subset_accuracy": metrics.accuracy_score(y_true, y_pred),
            "ranking_loss": metrics.label_ranking_loss(y_true, scores),
            "average_precision": metrics.label_ranking_average_precision_score(y_true, scores),
        }
    )


def test_metrics_score_known_cells_only(matrices):
    y_true, y_pred, scores = matrices
    # Each row has 3 known cells, so that they form a smaller complete matrix.
    is_known = np.random.default_rng(1).permuted(np.tile(np.arange(5) < 3, (80, 1)), axis=1)
    partial, known = np.where(is_known, y_true, np.nan), [m[is_known].reshape(80, 3) for m in matrices]
    actual, expected = compute_further_metrics(partial, y_pred, scores), compute_further_metrics(*known)
    columns = zip(y_true.T, y_pred.T, is_known.T, strict=True)
    expected["macro_f1"] = np.mean([metrics.f1_score(y[mask], pred[mask]) for y, pred, mask in columns])
    assert actual == pytest.approx(expected)
    for name, metric in ("hamming", hamming_loss), ("f1", example_f1):
        assert metric(partial, y_pred) == pytest.approx(metric(*known[:2]))
        assert score_rows(name, partial, y_pred).mean() == pytest.approx(metric(*known[:2]))
