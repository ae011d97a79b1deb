import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import cohen_kappa_score

from wixlib.boosting.calibration import apply_thresholds, fit_blend, fit_slope, fit_stack, fit_thresholds


def test_fit_slope_recovers_planted_slope_and_stays_finite_and_positive():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=20_000) / 100
    assert fit_slope(margins, rng.random(20_000) < expit(250 * margins)) == pytest.approx(250, rel=0.04)
    assert 1000 < fit_slope(margins, margins > 0) < np.inf
    assert 0 < fit_slope(margins, margins < 0) < 1


def test_blend_weights_drawn_member_only_if_it_reduces_loss():
    rng = np.random.default_rng(0)
    first, second, noise = rng.normal(size=(3, 5000))
    labels = rng.random(5000) < expit(2 * first + 2 * second)
    assert fit_blend([first, second], labels) == (
        pytest.approx([2, 2], rel=0.15),
        pytest.approx(0.5, abs=0.11),
    )
    for drawn in (noise, second):
        (weight, _), fraction = fit_blend([drawn, second], labels)
        assert weight == fraction == 0


@pytest.mark.parametrize("class_count", [3, 8])
def test_fit_slope_recovers_planted_slope_for_several_classes(class_count):
    rng = np.random.default_rng(0)
    margins = np.eye(class_count)[rng.integers(class_count, size=20_000)]
    labels = rng.multinomial(1, softmax(2.4 * margins, axis=1)).argmax(axis=1)
    assert fit_slope(margins, labels) == pytest.approx(2.4, rel=0.04)


def test_fit_stack_recovers_weights_and_intercept_and_drops_noise():
    rng = np.random.default_rng(0)
    first, second, noise = rng.normal(size=(3, 20_000))
    labels = (rng.random(20_000) < expit(2 * first + second - 3)).astype(int)
    weights, intercepts = fit_stack([first, second, -first + noise], labels)
    assert weights.tolist() == [pytest.approx(2, rel=0.1), pytest.approx(1, rel=0.1), 0]
    assert np.diff(intercepts) == pytest.approx([-3], rel=0.1)


@pytest.mark.parametrize("intercept", [0, -3, -7])
def test_fit_thresholds_maximises_kappa(intercept):
    rng = np.random.default_rng(0)
    positive = expit(intercept + 2 * rng.normal(size=50_000))
    labels, probabilities = rng.random(50_000) < positive, np.column_stack([1 - positive, positive])
    thresholds = fit_thresholds(probabilities, probabilities.mean(axis=0), np.ones(50_000))
    best = max(cohen_kappa_score(labels, positive > value) for value in np.arange(0.05, 0.7, 0.05))
    assert cohen_kappa_score(labels, apply_thresholds(probabilities, thresholds)) > best - 0.02
