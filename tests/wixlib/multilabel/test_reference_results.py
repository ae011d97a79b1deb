"""Mulan's results on the official splits, and AutoBlend's targets there."""

import numpy as np
import pytest

from wixlib.multilabel import (
    AutoBlend,
    BinaryRelevance,
    LabelPowerset,
    MLkNN,
    RAkEL,
    RandomForest,
    example_f1,
    hamming_loss,
)


def count_errors_and_f1(model, X, Y, X_test, Y_true):
    predicted = model.fit(X, Y).predict(X_test)
    return (predicted != Y_true).sum(), example_f1(Y_true, predicted)


@pytest.mark.parametrize(("name", "error_count", "f1"), [("emotions", 253, 0.5866), ("yeast", 2542, 0.6114)])
def test_mlknn_matches_mulan(load_official_split, name, error_count, f1):
    assert count_errors_and_f1(MLkNN(k=10, s=1), *load_official_split(name)) == (
        error_count,
        pytest.approx(f1, abs=5e-5),
    )


@pytest.mark.parametrize(("name", "mulan"), [("emotions", (315, 0.5403)), ("yeast", (3322, 0.5469))])
@pytest.mark.slow
def test_binary_relevance_is_within_one_percent_of_mulan(load_official_split, name, mulan):
    assert count_errors_and_f1(BinaryRelevance(), *load_official_split(name)) == pytest.approx(
        mulan, rel=0.01
    )


@pytest.mark.parametrize(
    ("model", "name", "mulan", "tolerance"),
    [
        # Mulan breaks a powerset's ties at random, and its RAkEL figures are of one seed.
        (LabelPowerset(), "emotions", (363, 0.4983), 0.03),
        (LabelPowerset(), "yeast", (3727, 0.4936), 0.03),
        (RAkEL(), "emotions", (271, 0.5936), 0.06),
        (RAkEL(), "yeast", (2993, 0.5933), 0.03),
        (RAkEL(RandomForest(20)), "emotions", (224, 0.6583), 0.1),
        (RAkEL(RandomForest(20)), "yeast", (2564, 0.6206), 0.04),
    ],
    ids=str,
)
@pytest.mark.slow
def test_randomized_learners_are_close_to_mulan(load_official_split, model, name, mulan, tolerance):
    assert count_errors_and_f1(model, *load_official_split(name)) == pytest.approx(mulan, rel=tolerance)


@pytest.mark.parametrize(
    ("name", "loss", "f1"), [("emotions", 0.184, 0.70), ("yeast", 0.187, 0.675), ("mediamill", 0.029, 0.56)]
)
@pytest.mark.slow
def test_autoblend_meets_quality_targets(load_official_split, name, loss, f1):
    X, Y, X_test, Y_true = load_official_split(name)
    model = AutoBlend().fit(X, Y)
    assert hamming_loss(Y_true, model.predict(X_test)) <= loss
    assert example_f1(Y_true, model.set_params(optimize="f1").predict(X_test)) >= f1


@pytest.mark.parametrize(("name", "loss"), [("emotions", 0.1799), ("yeast", 0.1841)])
@pytest.mark.slow
def test_autoblend_loses_little_to_unknown_labels(load_official_split, name, loss):
    X, Y, X_test, Y_true = load_official_split(name)
    partial = np.where(np.random.default_rng(0).random(Y.shape) < 0.15, np.nan, Y)
    assert hamming_loss(Y_true, AutoBlend().fit(X, partial).predict(X_test)) <= loss + 0.01
