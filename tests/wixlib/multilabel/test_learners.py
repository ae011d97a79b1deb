from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tests.wixlib.multilabel.factories import make_dataset
from wixlib.errors import InputError
from wixlib.multilabel import (
    BinaryRelevance,
    LabelPowerset,
    MLkNN,
    MultiLabelSVM,
    RAkEL,
    example_f1,
    hamming_loss,
)
from wixlib.multilabel.distances import compute_distances, find_neighbours
from wixlib.multilabel.embedding import Embedding
from wixlib.multilabel.experiment.families import FAMILIES
from wixlib.multilabel.features import encode_features
from wixlib.multilabel.metrics import score_rows


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_metrics_match_sklearn_and_row_scores(seed, label_count):
    Y_true, predicted = np.random.default_rng(seed).random((2, 12, label_count)) < 0.3
    assert hamming_loss(Y_true, predicted) == pytest.approx(score_rows("hamming", Y_true, predicted).mean())
    assert example_f1(Y_true, predicted) == pytest.approx(score_rows("f1", Y_true, predicted).mean())
    assert hamming_loss(Y_true, predicted) == pytest.approx(metrics.hamming_loss(Y_true, predicted))
    if label_count > 1:
        f1 = metrics.f1_score(Y_true, predicted, average="samples", zero_division=1)
        assert example_f1(Y_true, predicted) == pytest.approx(f1)


def test_metrics_reject_probabilities_and_shape_mismatch():
    with pytest.raises(InputError, match="not probabilities"):
        hamming_loss([[1, 0]], [[0.9, 0.2]])
    with pytest.raises(InputError, match="same shape"):
        example_f1([[1, 0]], [[1]])


def test_mlknn_posterior_matches_manual_calculation():
    # The prior is 4/7. The neighbour has the label for 2 of 3 positive rows and 0 of 2 negative rows.
    model = MLkNN(k=1).fit([[0], [1], [10], [11], [15]], [[1], [1], [0], [0], [1]])
    on, off = 4 / 7 * 3 / 5, 3 / 7 * 1 / 4
    assert model.predict_proba([[0.2]])[0, 0] == pytest.approx(on / (on + off))


def test_find_neighbours_excludes_self_and_breaks_ties_by_index():
    assert find_neighbours(np.array([[0.1], [0.1], [0.1], [0.7]]), 2).tolist() == [
        [1, 2],
        [0, 2],
        [0, 1],
        [0, 1],
    ]


def test_embedding_scales_categories_and_ranges_to_unit_distance():
    (rows,) = encode_features(pd.DataFrame({"three": list("abc"), "two": list("xxy"), "size": [10, 15, 30]}))
    points = Embedding.fit(rows).transform(rows)
    assert compute_distances(points, points)[0] == pytest.approx([0, 1 + 0.25**2, 3])


def test_embedding_ignores_constant_column_with_missing_values():
    rows, X_test = encode_features([[0.1], [0.1], [0.1], [np.nan]], [[0.2]])
    embedding = Embedding.fit(rows)
    assert not compute_distances(embedding.transform(rows), embedding.transform(X_test)).any()


@given(st.integers(1, 30), st.integers(1, 4), st.integers(0, 100))
def test_rakel_subsets_are_distinct_and_cover_every_label(label_count, k, seed):
    subsets = RAkEL(k=k, random_state=seed).make_subsets(label_count)
    k = min(k, label_count)
    assert (
        len({frozenset(subset) for subset in subsets})
        == len(subsets)
        == min(2 * label_count, comb(label_count, k))
    )
    assert {len(set(subset)) for subset in subsets} == {k}
    assert set().union(*subsets) == set(range(label_count))


def test_rakel_predicts_label_on_tied_vote():
    X, Y = make_dataset()
    model = RAkEL(k=2).fit(X[:100], Y[:100])
    tied = np.isclose(model.predict_proba(X[100:]), 0.5)
    assert tied.any() and model.predict(X[100:])[tied].all()


def test_label_powerset_predicts_only_training_sets():
    X, Y = make_dataset()
    Y[:, 1] &= 1 - Y[:, 0]
    predicted = LabelPowerset(DecisionTreeClassifier()).fit(X, Y).predict(make_dataset(seed=1)[0])
    assert set(map(tuple, predicted)) == set(map(tuple, Y))


def test_binary_relevance_passes_frame_to_pipeline(songs):
    genre = make_pipeline(make_column_transformer((OneHotEncoder(), ["genre"])), DecisionTreeClassifier())
    songs = songs.dropna()
    assert BinaryRelevance(genre).fit(songs, songs[["loud"]]).score(songs, songs[["loud"]]) == 1


def test_svm_matches_sklearn():
    (X, Y), (X_test, _) = make_dataset(), make_dataset(seed=1)
    reference = MultiOutputClassifier(SVC(C=3, gamma=0.4)).fit(X, Y)
    margins = MultiLabelSVM(C=3, gamma=0.4, scale=False).fit(X, Y).decision_function(X_test)
    assert (
        pytest.approx(np.array([svc.decision_function(X_test) for svc in reference.estimators_]), abs=2e-3)
        == margins.T
    )
    powerset_predictions = MultiLabelSVM("powerset", C=3, gamma=0.4, scale=False).fit(X, Y).predict(X_test)
    assert np.array_equal(powerset_predictions, LabelPowerset(SVC(C=3, gamma=0.4)).fit(X, Y).predict(X_test))


@pytest.mark.parametrize("set_count", [2, 32])
def test_powerset_svm_learns_few_or_many_label_sets(set_count):
    # SVC negates its coefficients for two classes, and warns if most rows have a class of their own.
    Y = np.arange(40)[:, None] % set_count >> np.arange(5) & 1
    assert np.array_equal(MultiLabelSVM("powerset", C=100, sharpness=2).fit(Y, Y).predict(Y), Y)


def test_svm_search_optimizes_requested_metric():
    # On random labels, predicting none minimizes Hamming loss but has an F1 of 0.
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(150, 4)), np.eye(4, dtype=int)[rng.integers(4, size=150)]
    searches = [MultiLabelSVM(optimize=metric, C=[0.01, 100], sharpness=2) for metric in ("hamming", "f1")]
    assert [search.fit(X, Y).best_params_["C"] for search in searches] == [0.01, 100]


@pytest.mark.parametrize("strategy", ["binary", "powerset"])
def test_svm_uses_landmarks_above_memory_limit(strategy):
    (X, Y), (X_test, Y_true) = make_dataset(400), make_dataset(seed=1)
    exact, capped = (MultiLabelSVM(strategy, C=2, sharpness=0.5, memory_mb=cap).fit(X, Y) for cap in (2, 0.1))
    assert (exact.landmarks_, capped.landmarks_) == (None, 80)
    assert hamming_loss(Y_true, capped.predict(X_test)) < hamming_loss(Y_true, exact.predict(X_test)) + 0.02


@pytest.mark.parametrize("name", FAMILIES)
def test_predict_grid_matches_separate_fits(name):
    (X, Y), family = make_dataset(120), FAMILIES[name]
    grid_predictions = family.predict_grid(X[:80], Y[:80] == 1, X[80:], family.grid, 7)
    fitted = [family.build(setting, 7).fit(X[:80], Y[:80]).predict(X[80:]) for setting in family.grid]
    assert np.array_equal(grid_predictions, fitted)
