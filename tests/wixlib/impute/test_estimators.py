"""Properties of every imputer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.utils import estimator_checks

from tests.wixlib.impute.factories import compute_rmse, hide_cells, make_correlated_data, make_people_table
from wixlib.errors import InputError
from wixlib.impute import METHODS, make_imputer
from wixlib.impute.base import MAX_COLUMNS

pytestmark = pytest.mark.parametrize("method", METHODS)


@pytest.mark.slow
def test_imputer_passes_sklearn_checks(method):
    imputer = make_imputer(method)
    estimator_checks.check_estimator(imputer, on_skip=None)
    estimator_checks.check_dataframe_column_names_consistency(method, imputer)
    estimator_checks.check_transformer_get_feature_names_out_pandas(method, imputer)


CELLS = st.one_of(st.just(np.nan), st.sampled_from([0.0, -0.0, 1.0, 1e9]), st.floats(-1e100, 1e100))


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=16), elements=CELLS, fill=st.nothing()))
def test_imputer_preserves_observed_values_and_range(method, values):
    before = values.copy()
    filled = make_imputer(method).fit_transform(values)
    observed_mask = ~np.isnan(values)
    assert values.tobytes() == before.tobytes()
    assert filled[observed_mask].tobytes() == values[observed_mask].tobytes()
    for column, observed in zip(filled.T, observed_mask.T, strict=True):
        seen = column[observed] if observed.any() else [0]
        assert min(seen) <= column.min() <= column.max() <= max(seen)


def test_imputer_fills_columns_complete_in_training(method):
    truth = make_correlated_data(row_count=600)
    imputer, incomplete = make_imputer(method).fit(truth[:400]), hide_cells(truth[400:], 0.2)
    filled = imputer.transform(incomplete)
    assert compute_rmse(filled, truth[400:], incomplete) < 0.75 * compute_rmse(
        truth[:400].mean(axis=0), truth[400:], incomplete
    )
    np.testing.assert_allclose(
        np.vstack([imputer.transform(row[None]) for row in incomplete[:9]]), filled[:9]
    )


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e9, 0), (1e-9, 0)])
def test_imputer_is_affine_equivariant(method, scale, shift):
    incomplete = hide_cells(make_correlated_data(), 0.2)
    moved = make_imputer(method).fit_transform(incomplete * scale + shift)
    np.testing.assert_allclose(
        (moved - shift) / scale, make_imputer(method).fit_transform(incomplete), atol=1e-4
    )


def test_imputer_handles_degenerate_columns_and_rows(method):
    x = np.arange(60.0)
    truth = np.column_stack([x, 2 * x, x, x % 2, np.full(60, 0.1), np.full(60, np.nan)])
    incomplete = truth.copy()
    incomplete[10, 0] = incomplete[20, 1] = incomplete[30, 4] = incomplete[40] = np.nan
    filled = make_imputer(method).fit_transform(incomplete)
    assert [filled[10, 0], filled[20, 1]] == pytest.approx([10, 40], abs=0.01)
    assert filled[30, 4] == 0.1
    assert filled[40, :5] == pytest.approx(np.nanmean(incomplete[:, :5], axis=0))
    assert not filled[:, 5].any()


def test_imputer_fits_single_row(method):
    assert make_imputer(method).fit([[1, 2]]).transform([[np.nan, 9], [np.nan, np.nan]]).tolist() == [
        [1, 9],
        [1, 2],
    ]


def test_imputer_bounds_outlier_influence(method):
    values = np.random.default_rng(0).normal(size=(2000, 3))
    assert abs(make_imputer(method).fit(values).transform([[np.nan, 1e200, 1e200]])[0, 0]) < 2.5


def test_imputer_passes_non_numeric_columns_through(method):
    frame = make_people_table().frame.assign(
        code=2**60 + np.arange(200), when=pd.Timestamp("2020-01-02"), flag=True
    )
    frame = frame.fillna({"city": "Oslo"}) if method == "mixed" else frame
    frame = frame.astype({"age": "Int64"}).set_axis(range(400, 200, -1))
    filled = make_imputer(method).fit_transform(frame)
    pd.testing.assert_frame_equal(filled.iloc[:, 2:], frame.iloc[:, 2:], check_exact=True)
    assert (filled.income - 100 * filled.age).abs().max() < 1000
    assert not filled[["age", "income"]].isna().any(axis=None)


def test_imputer_follows_set_output(method):
    frame = pd.DataFrame(
        hide_cells(make_correlated_data(column_count=3), 0.1), range(300, 0, -1), ["a", "b", "c"]
    )
    plain = make_imputer(method).fit_transform(frame)
    assert isinstance(plain, np.ndarray)
    framed = make_imputer(method).set_output(transform="pandas").fit_transform(frame)
    pd.testing.assert_frame_equal(framed, pd.DataFrame(plain, frame.index, frame.columns))


def test_imputer_rejects_invalid_input(method):
    with pytest.raises(ValueError, match="infinity"):
        make_imputer(method).fit(pd.DataFrame({"a": [1, np.inf]}))
    with pytest.raises(InputError, match="beyond 1e300"):
        make_imputer(method).fit([[1.7e308], [-1.7e308]])
    with pytest.raises(InputError, match="5,001 numeric columns"):
        make_imputer(method).fit(np.zeros((2, MAX_COLUMNS + 1)))
