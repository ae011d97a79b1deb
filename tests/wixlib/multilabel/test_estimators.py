"""Properties that all estimators share."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from tests.wixlib.multilabel.factories import LABELS
from wixlib.errors import InputError
from wixlib.multilabel import (
    AutoBlend,
    BinaryRelevance,
    Blend,
    C45Classifier,
    ClassifierChain,
    LabelPowerset,
    MLkNN,
    MultiLabelSVM,
    RAkEL,
    RandomForest,
    hamming_loss,
)

pytestmark = pytest.mark.usefixtures("small_forests")

MODELS = [
    MLkNN(),
    BinaryRelevance(),
    BinaryRelevance(LogisticRegression()),
    ClassifierChain(),
    ClassifierChain(LogisticRegression()),
    LabelPowerset(),
    RAkEL(RandomForest(5), k=2),
    MultiLabelSVM(C=[1, 8], sharpness=1, cv=2, n_jobs=1),
    MultiLabelSVM("powerset", C=8, sharpness=1),
    Blend([MLkNN(), BinaryRelevance(), LabelPowerset()], "linear", cv=2),
    AutoBlend(n_jobs=1),
]
parametrize_models = pytest.mark.parametrize(
    "model", MODELS, ids=lambda model: " ".join(repr(model).split())[:40]
)


@pytest.mark.parametrize(
    "model", [*MODELS, C45Classifier(), RandomForest(5)], ids=lambda model: type(model).__name__
)
@pytest.mark.slow
def test_estimator_passes_sklearn_checks(model):
    results = check_estimator(model, on_skip=None, on_fail=None)
    assert {
        result["check_name"]: result["exception"] for result in results if result["status"] == "failed"
    } == {}


@parametrize_models
def test_estimator_learns_from_categorical_and_missing_values(model, songs):
    X, Y = songs.drop(columns=LABELS), songs[LABELS]
    predicted = clone(model).fit(X[:120], Y[:120]).predict(X[120:])
    assert hamming_loss(Y[120:], predicted) < 0.15
    assert (predicted[:, 2] == Y.loud[120:]).mean() > 0.9


@parametrize_models
def test_estimator_learns_when_no_row_has_every_label(model, songs):
    X, Y = songs.drop(columns=LABELS), songs[LABELS]
    partial = Y[:120].astype("Int64").mask(np.tile(np.eye(3, dtype=bool), (40, 1)))
    predicted = clone(model).fit(X[:120], partial).predict(X[120:])
    assert hamming_loss(Y[120:], predicted) < 0.15


@parametrize_models
def test_estimator_ignores_unlabelled_rows(model, songs):
    X, Y = songs.drop(columns=LABELS), songs[LABELS].astype(float)
    expected = clone(model).fit(X[:100], Y[:100]).predict(X)
    Y[100:] = np.nan
    fitted = clone(model).fit(X, Y)
    assert np.array_equal(fitted.predict(X), expected)


@parametrize_models
def test_estimator_predicts_equally_on_sparse_and_dense_input(model):
    rng = np.random.default_rng(0)
    X = rng.random((90, 60)) * (rng.random((90, 60)) < 0.04)
    Y = X.reshape(90, 3, 20).any(axis=2)
    dense = clone(model).fit(X[:70], Y[:70]).predict(X[70:])
    fitted = clone(model).fit(sparse.csr_matrix(X[:70]), sparse.csr_matrix(Y[:70]))
    assert np.array_equal(fitted.predict(sparse.coo_array(X[70:])), dense)
    assert np.array_equal(fitted.predict(X[70:]), dense)


@parametrize_models
def test_estimator_handles_constant_labels_and_columns(model, songs):
    X = songs.drop(columns=LABELS).assign(blank=np.nan, same=3, words=None)
    Y = songs[["happy"]].assign(never=0, always=1)
    predicted = clone(model).fit(X[:120], Y[:120]).predict(X[120:].assign(blank=1.0, same=4, genre="new"))
    assert predicted[:, 1:].tolist() == [[0, 1]] * 40
    assert (predicted[:, 0] == Y.happy[120:]).mean() > 0.7


@parametrize_models
def test_estimator_outlier_does_not_affect_other_rows(model, songs):
    X = songs.drop(columns=LABELS)
    fitted = clone(model).fit(X[:60], songs[LABELS][:60])
    with_outlier = X.assign(noise=X.noise.mask(X.index == 0, 1e300))
    assert np.array_equal(fitted.predict(with_outlier)[1:], fitted.predict(X)[1:])


@parametrize_models
def test_estimator_fits_one_label_and_three_rows(model):
    assert clone(model).fit([[0], [1], [2]], [[1], [1], [1]]).predict([[5], [0]]).tolist() == [[1], [1]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [([[0, 2], [1, 0]], "y contains 2"), ([[np.nan] * 2] * 2, "Every label in y is unknown")],
)
def test_fit_rejects_invalid_labels(labels, message):
    with pytest.raises(InputError, match=message):
        MLkNN().fit([[0], [1]], labels)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MLkNN(k=0), "k must be an integer of at least 1, not 0"),
        (MLkNN(s=-1), "s must be a number above 0"),
        (RAkEL(k=1, n_models=1), "at least 2 to cover every label"),
        (MultiLabelSVM(C=[]), "C must be a number above 0"),
        (MultiLabelSVM(gamma=1, sharpness=1), "None if gamma is set"),
        (ClassifierChain(order=[0, 0]), "a permutation of 0 to 1"),
        (Blend([], "vote"), "members must be a list"),
        (Blend(method="mean"), "one of vote, linear, pla"),
        (AutoBlend("accuracy"), "one of hamming, f1"),
        (AutoBlend(memory_mb=0), "memory_mb must be a number above 0"),
    ],
)
def test_fit_rejects_invalid_parameters(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(np.eye(4), np.eye(4)[:, :2])


def test_fit_accepts_categorical_string_labels(songs):
    X, Y = songs.drop(columns=LABELS), songs[LABELS]
    as_text = Y.astype(str).astype("category")
    predicted = MLkNN().fit(X, as_text).predict(X)
    assert np.array_equal(predicted, MLkNN().fit(X, Y).predict(X))
    assert hamming_loss(as_text, predicted) == hamming_loss(Y, predicted)


def test_predict_matches_categories_by_value():
    model = BinaryRelevance().fit(
        pd.DataFrame({"code": pd.Categorical([1, 2, 3] * 4)}), np.tile(np.eye(3), (4, 1))
    )
    for column in [3.0, 1.0], ["3", "1"], pd.Categorical([3, 1], [3, 1]):
        assert model.predict(pd.DataFrame({"code": column})).tolist() == [[0, 0, 1], [1, 0, 0]]
