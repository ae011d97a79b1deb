"""The input check that every public estimator shares."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import Parallel, cpu_count, delayed
from sklearn.base import BaseEstimator, clone

from wixlib import boosting, boxes, impute, multilabel
from wixlib.errors import InputError
from wixlib.estimators import convert_input, resolve_n_jobs

ROW_COUNT = 60
CODES = ["007", "012", "345"]
BOXES = {"amount": {"x": [30, None], "y": [None, 90]}, "code": {"x": {"values": ["007"]}, "y": [None, None]}}
DRAWINGS = {
    "format": 1,
    "classes": ["0", "1"],
    "models": [
        {"x": name, "y": "seconds", "accuracy": 0.8, "boxes": [{"label": "1", **box}]}
        for name, box in BOXES.items()
    ],
}

ESTIMATORS = [
    boosting.BoostSearch(
        "grid", 2, grid={"learning_rate": [0.3], "max_depth": [2], "n_estimators": [10]}, n_jobs=1
    ),
    boxes.BoxFeatures(DRAWINGS, "soft"),
    boxes.BoxScorecard(DRAWINGS),
    impute.CurveImputer(),
    impute.GaussianImputer(),
    impute.MixedImputer(),
    impute.SurfaceImputer(),
    multilabel.AutoBlend(n_jobs=1),
    multilabel.BinaryRelevance(),
    multilabel.Blend([multilabel.MLkNN(), multilabel.BinaryRelevance()]),
    multilabel.C45Classifier(),
    multilabel.ClassifierChain(),
    multilabel.LabelPowerset(),
    multilabel.MLkNN(),
    multilabel.MultiLabelSVM(C=2, sharpness=1),
    multilabel.RAkEL(),
    multilabel.RandomForest(5),
]
parametrize_estimators = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)

# Each returns the same data in other types.
CONVERSIONS = {
    "polars": pl.from_pandas,
    "decimal": lambda X: X.assign(amount=[None if np.isnan(x) else Decimal(str(x)) for x in X.amount]),
    "timedelta": lambda X: X.assign(seconds=pd.to_timedelta(X.seconds, unit="s")),
    "objects": lambda X: X.astype(object),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "polars-types": lambda X: pl.from_pandas(X).with_columns(
        pl.col("amount").cast(pl.Decimal(10, 2)),
        pl.duration(seconds=pl.col("seconds").cast(pl.Int64)).alias("seconds"),
        pl.col("code").cast(pl.Categorical),
    ),
}


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr("wixlib.multilabel.autoblend.MAX_TREES", 16)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"amount": rng.integers(400, size=ROW_COUNT) / 4, "code": rng.choice(CODES, ROW_COUNT)})
    X["seconds"] = X.amount.round() + 30 * (X.code == "007") + rng.integers(20, size=ROW_COUNT)
    y = ((X.amount > 60) | (X.code == "007")).to_numpy(int)
    X.loc[::7, "amount"] = X.loc[1::9, "seconds"] = np.nan
    return X, y


def compute_output(fitted, X):
    """Return the numeric output of any estimator."""
    method = next(name for name in ("predict_proba", "transform", "predict") if hasattr(fitted, name))
    return pd.DataFrame(getattr(fitted, method)(X)).drop(columns="code", errors="ignore").to_numpy(float)


def test_estimator_list_is_complete():
    exports = [
        getattr(module, name) for module in (boosting, boxes, impute, multilabel) for name in module.__all__
    ]
    expected = {each for each in exports if isinstance(each, type) and issubclass(each, BaseEstimator)}
    assert set(map(type, ESTIMATORS)) == expected


@parametrize_estimators
def test_estimator_output_does_not_depend_on_column_types(estimator, data):
    X, y = data
    fitted = clone(estimator).fit(X, y)
    expected = compute_output(fitted, X)
    assert len(np.unique(expected, axis=0)) > 1
    for name, convert in CONVERSIONS.items():
        np.testing.assert_allclose(compute_output(fitted, convert(X)), expected, 1e-6, err_msg=name)
        refitted = clone(estimator).fit(convert(X), y)
        if name != "polars-types":  # a categorical column keeps its own order of categories
            np.testing.assert_allclose(compute_output(refitted, X), expected, 1e-6, err_msg=name)


@parametrize_estimators
def test_estimator_matches_categories_without_leading_zeros(estimator, data):
    X, y = data
    fitted = clone(estimator).fit(X, y)
    for codes in X.code.astype(int), X.code.astype(float), X.code.str.lstrip("0"):
        np.testing.assert_array_equal(compute_output(fitted, X.assign(code=codes)), compute_output(fitted, X))


@parametrize_estimators
def test_estimator_rejects_absent_column(estimator, data):
    X, y = data
    with pytest.raises(ValueError, match="amount"):
        compute_output(clone(estimator).fit(X, y), pl.from_pandas(X).drop("amount"))


def test_convert_input_converts_objects_and_keeps_its_argument():
    frame = pd.DataFrame(
        {
            "mixed": [Decimal("1.5"), 2, None],
            "duration": pd.Series([timedelta(minutes=1), None, timedelta(0)], dtype=object),
            "day": [date(2020, 1, 2), None, date(2020, 1, 3)],
            "month": pd.period_range("2020-01", periods=3, freq="M"),
            "long": pd.Series([2**60 + 1, None, 3], dtype=object),
            "text": pd.Series(["a", 1, None], dtype=object),
        }
    )
    original, converted = frame.copy(), convert_input(frame)
    assert [dtype.kind for dtype in converted.dtypes] == list("ffMMiO")
    assert converted.iloc[0].tolist() == [
        1.5,
        60,
        *pd.to_datetime(["2020-01-02", "2020-01-01"]),
        2**60 + 1,
        "a",
    ]
    pd.testing.assert_frame_equal(frame, original)


def test_encode_input_parses_date_text_and_rejects_numbers():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=8)})
    model = multilabel.C45Classifier().fit(X, np.arange(8) > 3)
    assert model.predict(pd.DataFrame({"day": ["2020-01-02", "2020-01-07"]})).tolist() == [False, True]
    with pytest.raises(InputError, match="was dates during fit"):
        model.predict(pd.DataFrame({"day": [3]}))


@pytest.mark.parametrize(
    ("n_jobs", "expected"), [(None, 1), (1, 1), (3, 3), (64, 4), (-1, 4), (-2, 3), (-9, 1)]
)
def test_resolve_n_jobs_stays_within_available_cores(monkeypatch, n_jobs, expected):
    monkeypatch.setattr("wixlib.estimators.cpu_count", lambda: 4)
    assert resolve_n_jobs(n_jobs) == expected


@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_resolve_n_jobs_does_not_oversubscribe_parallel_search(backend):
    counts = Parallel(2, backend=backend)(delayed(resolve_n_jobs)(-1) for _ in range(2))
    assert max(counts) <= max(1, cpu_count() // 2)
    assert Parallel(1)([delayed(resolve_n_jobs)(-1)]) == [cpu_count()]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_resolve_n_jobs_rejects_invalid_value(n_jobs):
    with pytest.raises(InputError, match="n_jobs must be"):
        resolve_n_jobs(n_jobs)
