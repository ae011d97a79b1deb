from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, cpu_count, delayed
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit, ShuffleSplit
from sklearn.utils.estimator_checks import check_estimator
from xgboost import XGBClassifier

from wixlib.boosting import BoostSearch
from wixlib.boosting import search as search_module
from wixlib.boosting.choices import validate_grid_size
from wixlib.boosting.cross_validation import Examples
from wixlib.boosting.screening import select_columns
from wixlib.boosting.trees import BoosterFactory, IncrementalBooster
from wixlib.errors import InputError

GRID = {"learning_rate": [0.3, 0.05], "max_depth": [2, 15, 10], "n_estimators": [12, 3]}
TINY_GRID = {"learning_rate": [0.3], "max_depth": [2], "n_estimators": [10]}


def create_noisy_data(row_count, column_count=6):
    return make_classification(
        row_count, column_count, n_informative=3, flip_y=0.2, weights=[0.6], random_state=0
    )


@pytest.mark.parametrize(
    ("row_count", "has_missing", "cv", "params"),
    [
        (14, False, 2, {}),  # too few rows to split a node, so every setting ties
        (120, False, 3, {}),  # trees stop short of both deep limits
        (700, True, ShuffleSplit(2, test_size=0.3, random_state=0), {}),
        (200, False, 2, {"colsample_bynode": 0.5, "subsample": 0.8, "max_bin": 16}),
    ],
)
def test_grid_search_matches_grid_search_cv(row_count, has_missing, cv, params):
    X, y = create_noisy_data(row_count)
    if has_missing:
        X[np.random.default_rng(0).random(X.shape) < 0.15] = np.nan
    expected = GridSearchCV(XGBClassifier(n_jobs=1, **params), GRID, cv=cv).fit(X, y)
    actual = BoostSearch("grid", cv, grid=GRID, params=params).fit(X, y)
    assert (actual.best_params_, actual.best_score_) == (expected.best_params_, expected.best_score_)
    assert actual.cv_results_["params"] == expected.cv_results_["params"]
    for column in ("split0_test_score", "mean_test_score", "rank_test_score"):
        np.testing.assert_array_equal(actual.cv_results_[column], expected.cv_results_[column])
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-6)


def test_lossguide_growth_matches_depthwise_predictions():
    X, y = create_noisy_data(400, 100)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    factory = BoosterFactory(Examples(X.astype(np.float32), y, np.zeros(100, bool)), {})
    assert factory.uses_lossguide
    expected = XGBClassifier(learning_rate=0.3, max_depth=10, n_estimators=30, n_jobs=1).fit(X, y)
    new_rows = np.random.default_rng(1).normal(size=(300, 100))
    actual = factory.create_booster(0.3, 10).train_until(30).predict_margins(new_rows)
    np.testing.assert_array_equal(actual, expected.predict(new_rows, output_margin=True))


@pytest.mark.parametrize("search", ["pilot", "race", "grid"])
def test_result_is_independent_of_n_jobs(search):
    X, y = create_noisy_data(200)
    one, many = (
        BoostSearch(search, 3, grid=GRID, params={"colsample_bynode": 0.5, "subsample": 0.7}, n_jobs=n).fit(
            X, y
        )
        for n in (1, 3)
    )
    assert (one.best_params_, one.best_score_) == (many.best_params_, many.best_score_)
    np.testing.assert_array_equal(one.predict_proba(X), many.predict_proba(X))


def test_race_finds_parity_depth_with_few_trees(monkeypatch):
    tree_counts, train_until = [], IncrementalBooster.train_until
    monkeypatch.setattr(
        IncrementalBooster,
        "train_until",
        lambda fit, n: tree_counts.append(n - fit.round_count) or train_until(fit, n),
    )
    X = np.random.default_rng(0).choice([-1.0, 1.0], size=(900, 5))
    y = X[:, :4].prod(axis=1) > 0
    race = BoostSearch().fit(X[:600], y[:600])
    assert race.best_params_["max_depth"] >= 5
    assert race.score(X[600:], y[600:]) > 0.97
    assert sum(tree_counts) < 5 * 16 * 1550 / 20


def create_wide_data():
    """Return 60 columns, and labels that depend on an interaction of the last two."""
    X = np.random.default_rng(0).normal(size=(1200, 60))
    return X, (X[:, -1] > 0.3) ^ (X[:, -2] > 0.3)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_race_removes_noise_columns(convert, monkeypatch):
    monkeypatch.setattr(search_module, "MAX_DENSE_CELLS", 0)
    X, y = create_wide_data()
    fit = BoostSearch(cv=2, grid=TINY_GRID | {"max_depth": [6], "n_estimators": [60]})
    fit.fit(convert(X[:600]), y[:600])
    assert len(fit.column_indices_) == 20
    assert fit.feature_importances_.shape == (60,)
    assert set(np.argsort(fit.feature_importances_)[-2:]) == {58, 59}
    assert fit.score(convert(X[600:]), y[600:]) > 0.9


@pytest.mark.parametrize("options", [{"search": "grid"}, {"params": {"monotone_constraints": "(0)"}}])
def test_grid_search_and_column_params_keep_all_columns(options, monkeypatch):
    monkeypatch.delattr(search_module, "select_columns")
    X, y = create_wide_data()
    assert len(BoostSearch(cv=2, grid=TINY_GRID, **options).fit(X, y).column_indices_) == 60


@pytest.mark.parametrize("signal_scale", [0, 10])
def test_select_columns_keeps_all_columns_if_equally_informative(signal_scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 60)).astype(np.float32)
    y = (signal_scale * X.sum(axis=1) + rng.normal(size=1000) > 0).astype(int)
    assert len(select_columns(Examples(X, y, np.zeros(60, bool)))) == 60


def test_fit_accepts_strings_dates_and_unseen_categories():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=200),
            "city": rng.choice(["Oslo", "Lima", "Pune"], 200),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, 200), unit="D"),
        }
    )
    search = BoostSearch(grid=TINY_GRID).fit(frame, np.where(frame.city == "Lima", "yes", "no"))
    new = frame.head(4).assign(city=["Lima", "Oslo", "Kyiv", None])
    assert search.predict(new)[:2].tolist() == ["yes", "no"]
    assert search.feature_importances_.argmax() == 1
    assert new.city[0] == "Lima"
    with pytest.raises(ValueError, match="feature names"):
        search.predict(new[["noise"]])


@pytest.mark.parametrize(
    "convert",
    [
        lambda n: Decimal(n) / 8,
        lambda n: n / 8 if n else pd.NA,
        lambda n: date(2020, 1, 1) + timedelta(n),
        timedelta,
    ],
    ids=["decimals", "numbers beside pd.NA", "dates", "durations"],
)
def test_fit_keeps_order_of_object_numbers_and_dates(convert):
    steps = np.random.default_rng(0).permutation(100)
    frame = pd.DataFrame({"a": [convert(int(n)) for n in steps]})
    assert BoostSearch(grid=TINY_GRID).fit(frame, steps > 49).score(frame, steps > 49) > 0.97


def test_grid_search_matches_grid_search_cv_for_four_classes():
    X, y = make_classification(200, 6, n_informative=4, n_classes=4, random_state=0)
    expected = GridSearchCV(XGBClassifier(n_jobs=1), GRID, cv=2).fit(X, y)
    actual = BoostSearch("grid", 2, grid=GRID).fit(X, y)
    assert (actual.best_params_, actual.best_score_) == (expected.best_params_, expected.best_score_)
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("search", ["race", "grid"])
def test_sample_weight_applies_to_fits_and_scores(search):
    X = np.random.default_rng(0).normal(size=(300, 1))
    is_trusted = np.arange(300) % 3 == 0
    y = (X[:, 0] > 0) == is_trusted  # the other rows, a majority, have the opposite label
    fit = BoostSearch(search, grid=TINY_GRID).fit(X, y, sample_weight=np.where(is_trusted, 10, 0.1))
    assert fit.score(X[is_trusted], y[is_trusted]) > 0.95
    assert fit.best_score_ > 0.9
    with pytest.raises(InputError, match="non-negative"):
        fit.fit(X, y, sample_weight=-np.ones(300))


@pytest.mark.parametrize("max_dense_cells", [0, 10**6])
def test_sparse_and_dense_rows_get_same_prediction(max_dense_cells, monkeypatch):
    monkeypatch.setattr(search_module, "MAX_DENSE_CELLS", max_dense_cells)
    X = np.random.default_rng(0).choice([-1.0, 0.0, 1.0], size=(200, 3))
    fit = BoostSearch(grid=TINY_GRID | {"n_estimators": [30]}).fit(sparse.coo_array(X), X[:, 0] == 0)
    np.testing.assert_array_equal(fit.predict_proba(X), fit.predict_proba(sparse.csc_matrix(X)))
    assert fit.score(X, X[:, 0] == 0) == 1


def test_fit_uses_one_thread_inside_parallel_search(monkeypatch):
    thread_counts = []
    monkeypatch.setattr(
        search_module, "ThreadPoolExecutor", lambda n: thread_counts.append(n) or ThreadPoolExecutor(n)
    )
    X, y = create_noisy_data(60)
    BoostSearch(grid=TINY_GRID, n_jobs=1000).fit(X, y)
    Parallel(2, "threading")(delayed(BoostSearch(grid=TINY_GRID).fit)(X, y) for _ in range(2))
    assert thread_counts == [cpu_count(), 1, 1]


def test_validate_grid_size_allows_ten_times_default_grid():
    validate_grid_size({"n_estimators": [8000]})
    with pytest.raises(InputError, match="is 1,024,128, and the limit is 1,024,000"):
        validate_grid_size({"n_estimators": [8001]})


def test_fit_passes_groups_to_splitter():
    X, y = create_noisy_data(90)
    assert BoostSearch(cv=GroupKFold(3), grid=TINY_GRID).fit(X, y, groups=np.arange(90) % 3).n_splits_ == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": "random"}, "Choose from pilot, race, grid"),
        ({"grid": {"depth": [2]}}, "not 'depth'"),
        ({"params": {"max_depth": 3}}, "params must not set max_depth"),
        ({"grid": {"max_depth": []}}, "positive integers"),
        ({"grid": {"max_depth": 3}}, "must be a list"),
        ({"grid": {"n_estimators": [1.5]}}, "positive integers"),
        ({"grid": {"learning_rate": [0]}}, "positive numbers"),
    ],
)
def test_fit_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        BoostSearch(**options).fit(*create_noisy_data(30))


@pytest.mark.parametrize("search", ["race", "grid"])
@pytest.mark.slow
def test_boost_search_passes_estimator_checks(search):
    # XGBoost's float32 gradients miss these checks' tolerance of 1e-7. The next test allows for them.
    rounding = {f"check_sample_weight_equivalence_on_{kind}_data": "float32" for kind in ("dense", "sparse")}
    estimator = BoostSearch(search, 2, grid=TINY_GRID)
    results = check_estimator(estimator, on_skip=None, expected_failed_checks=rounding)
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("search", ["race", "grid"])
def test_integer_weights_equal_repeated_rows(search):
    X, y = create_noisy_data(80)
    weights, is_first = np.random.default_rng(0).integers(4, size=80), np.arange(80) % 2
    weighted = BoostSearch(search, PredefinedSplit(is_first), grid=GRID).fit(X, y, sample_weight=weights)
    repeated = BoostSearch(search, PredefinedSplit(is_first.repeat(weights)), grid=GRID)
    repeated.fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert (weighted.best_params_, weighted.best_score_) == (repeated.best_params_, repeated.best_score_)
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)
