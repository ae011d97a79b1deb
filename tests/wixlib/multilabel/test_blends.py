import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from tests.wixlib.multilabel.factories import make_dataset
from wixlib.multilabel import AutoBlend, BinaryRelevance, Blend, MLkNN, RAkEL, example_f1, hamming_loss
from wixlib.multilabel.blend import compute_blend_margins, fit_blend_weights
from wixlib.multilabel.kernels import Kernel, fit_kernel_ridge
from wixlib.multilabel.stacking import fit_member_weights, select_f1_sets
from wixlib.multilabel.trees.extra_trees import ExtraTrees


@pytest.mark.parametrize("count", [2, 3])
def test_blend_vote_predicts_label_at_half_or_more(count):
    (X, Y), (X_test, _) = make_dataset(), make_dataset(seed=1)
    members = [MLkNN(3), BinaryRelevance(), RAkEL()][:count]
    votes = sum(member.fit(X, Y).predict(X_test) for member in members)
    assert np.array_equal(Blend(members).fit(X, Y).predict(X_test), votes >= count / 2)


@pytest.mark.parametrize("method", ["linear", "pla"])
def test_blend_weights_select_only_accurate_member(method):
    rng = np.random.default_rng(0)
    Y_true = rng.random((500, 4)) < 0.4
    votes = Y_true ^ (rng.random((3, 500, 4)) < np.array([0.45, 0.05, 0.45])[:, None, None])
    assert np.array_equal(
        compute_blend_margins(votes, *fit_blend_weights(method, votes, Y_true, 0)) > 0, votes[1]
    )


def test_blend_weights_use_out_of_fold_predictions():
    # 1-NN has no training error, so in-sample weights would favour it.
    members = [("nearest_neighbour", KNeighborsClassifier(1)), ("learner", MLkNN(25))]
    nearest_neighbour, learner = Blend(members, "linear").fit(*make_dataset(300)).weights_
    assert learner > nearest_neighbour


def test_blend_defaults_to_two_svms_and_forest():
    X, Y = make_dataset(120)
    blend = Blend().fit(X[:80], Y[:80])
    hamming, f1, forest = blend.members_
    assert (hamming.optimize, f1.optimize, type(forest.estimator).__name__) == (
        "hamming",
        "f1",
        "RandomForest",
    )
    assert hamming_loss(Y[80:], blend.predict(X[80:])) < 0.25


@pytest.mark.parametrize("landmarks", [None, np.arange(15)])
def test_kernel_ridge_loo_scores_match_refit(landmarks):
    X, Y = make_dataset(60)
    _, loo_scores = fit_kernel_ridge(X, Y * 1.0, Kernel(0.2), 0.5, landmarks)
    machine, _ = fit_kernel_ridge(X[:-1], Y[:-1] * 1.0, Kernel(0.2), 0.5, landmarks)
    assert loo_scores[-1] == pytest.approx(machine.compute_scores(X[-1:])[0], abs=2e-3)


def test_extra_trees_out_of_bag_scores_do_not_leak_labels():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(400, 5)), rng.random((400, 3)) < 0.5
    forest, loo_scores = ExtraTrees.fit(X, Y, 100, 1, 0, 1)
    assert ((forest.compute_scores(X) > 0.5) == Y).mean() > 0.99
    assert ((loo_scores > 0.5) == Y).mean() == pytest.approx(0.5, abs=0.05)


def test_kernel_ridge_sketched_loo_scores_are_close_to_exact(monkeypatch):
    X, Y = make_dataset(1500)
    arguments = X, Y * 1.0, Kernel(0.5), 0.1, np.arange(1100)
    _, sketched = fit_kernel_ridge(*arguments)
    monkeypatch.setattr("wixlib.multilabel.kernels.SKETCH_SIZE", 1100)
    assert 0 < np.abs(sketched - fit_kernel_ridge(*arguments)[1]).mean() < 0.005


def test_member_weights_are_zero_for_misleading_member():
    Y_true = np.random.default_rng(0).random((2000, 3)) < 0.5
    noise = np.random.default_rng(1).normal(0, 0.2, (2, 2000, 3))
    scores = np.array([Y_true, Y_true * 0.2 + 0.4]) + noise[[0, 0]]
    good, misleading = fit_member_weights(scores, Y_true, np.ones_like(Y_true))
    assert good > 0.8 and misleading == 0


def test_select_f1_sets_maximizes_expected_f1():
    probabilities = np.array([[0.9, 0.8, 0.1], [0.3, 0.05, 0.02], [0.1, 0.05, 0.02]])
    assert select_f1_sets(probabilities, np.array([0, 0, 0.85]), 1).tolist() == [
        [1, 1, 0],
        [1, 0, 0],
        [0, 0, 0],
    ]


@pytest.mark.slow
def test_autoblend_optimize_improves_its_metric():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1300, 6))
    Y = X + 1.5 * rng.normal(size=X.shape) > 0.8
    model = AutoBlend().fit(X[:300], Y[:300])
    hamming_predictions, f1_predictions = (
        model.predict(X[300:]),
        model.set_params(optimize="f1").predict(X[300:]),
    )
    assert hamming_loss(Y[300:], hamming_predictions) < hamming_loss(Y[300:], f1_predictions)
    assert example_f1(Y[300:], f1_predictions) > example_f1(Y[300:], hamming_predictions) + 0.05
    assert model.predict_proba(X[300:]).mean() == pytest.approx(Y[300:].mean(), abs=0.03)


def test_autoblend_predicts_no_labels_on_null_data():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(700, 8)), rng.random((700, 4)) < 0.2
    assert AutoBlend().fit(X[:200], Y[:200]).predict(X[200:]).mean() < 0.01


@pytest.mark.slow
def test_autoblend_is_independent_of_n_jobs():
    X, Y = make_dataset(100)
    one, two, other = (
        AutoBlend(n_jobs=jobs, random_state=seed).fit(X, Y).predict_proba(X)
        for jobs, seed in ((1, 0), (2, 0), (1, 1))
    )
    assert np.array_equal(one, two) and not np.array_equal(one, other)


@pytest.mark.slow
def test_autoblend_uses_landmarks_above_memory_limit():
    (X, Y), (X_test, Y_true) = make_dataset(400), make_dataset(seed=1)
    exact, capped = (AutoBlend(memory_mb=cap).fit(X, Y) for cap in (2, 0.1))
    assert (exact.landmarks_, capped.landmarks_) == (None, 80)
    assert hamming_loss(Y_true, capped.predict(X_test)) < hamming_loss(Y_true, exact.predict(X_test)) + 0.02
