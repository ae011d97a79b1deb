import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.wixlib.impute.factories import compute_rmse, hide_cells
from wixlib import read_table
from wixlib.impute import GaussianImputer
from wixlib.impute.block_solver import solve_blocks
from wixlib.impute.gaussian import compress_tails, expand_tails
from wixlib.impute.normal import Normal


def make_covariance(width, seed=0):
    loadings = np.random.default_rng(seed).normal(size=(width, 3))
    return loadings @ loadings.T + 0.3 * np.eye(width)


def compute_conditional(covariance, values):
    filled, conditional_covariance = values.copy(), np.zeros_like(covariance)
    for row, missing_mask in zip(filled, np.isnan(values), strict=True):
        weights = np.linalg.solve(
            covariance[~missing_mask][:, ~missing_mask], covariance[~missing_mask][:, missing_mask]
        )
        row[missing_mask] = row[~missing_mask] @ weights
        conditional_covariance[np.ix_(missing_mask, missing_mask)] += (
            covariance[missing_mask][:, missing_mask] - covariance[missing_mask][:, ~missing_mask] @ weights
        )
    return filled, conditional_covariance


@given(st.integers(1, 70), st.sampled_from([1, 2, 9, 30, 130]), st.floats(0, 1))
def test_solve_blocks_matches_numpy_inverse(rows, width, fraction):
    rng, matrix = np.random.default_rng(rows), make_covariance(width)
    mask, rhs = rng.random((rows, width)) < fraction, rng.normal(size=(rows, width))
    solutions, inverses = solve_blocks(matrix, mask, rhs, invert=True)
    for columns in mask:
        inverses[np.ix_(columns, columns)] -= np.linalg.inv(matrix[columns][:, columns])
    np.testing.assert_allclose(inverses, 0, atol=1e-8)
    np.testing.assert_allclose((solutions @ matrix)[mask], rhs[mask], atol=1e-8)
    assert not solutions[~mask].any()


def test_normal_complete_matches_conditional_formula():
    covariance = make_covariance(9)
    values = hide_cells(np.random.default_rng(0).normal(size=(80, 9)), 0.5)
    model = Normal(np.zeros(9), covariance, np.linalg.inv(covariance))
    actual = model.complete(np.nan_to_num(values), np.isnan(values), with_uncertainty=True)
    for actual_value, expected in zip(actual, compute_conditional(covariance, values), strict=True):
        np.testing.assert_allclose(actual_value, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "width", "fraction", "max_ratio"),
    [(2000, 12, 0.3, 1.01), (2000, 40, 0.8, 1.05), (60, 150, 0.2, 1.15)],
)
def test_gaussian_error_is_near_oracle(rows, width, fraction, max_ratio):
    covariance = make_covariance(width)
    truth = np.random.default_rng(2).multivariate_normal(np.zeros(width), covariance, rows)
    incomplete = hide_cells(truth, fraction)
    ideal = compute_rmse(compute_conditional(covariance, incomplete)[0], truth, incomplete)
    assert compute_rmse(GaussianImputer().fit_transform(incomplete), truth, incomplete) < max_ratio * ideal


def test_gaussian_is_unbiased_when_missing_at_random():
    rng = np.random.default_rng(0)
    x = rng.normal(size=5000)
    y = x + rng.normal(size=5000)
    filled = GaussianImputer().fit_transform(np.column_stack([x, np.where(x > 0, np.nan, y)]))
    assert filled[x > 0, 1].mean() == pytest.approx(y[x > 0].mean(), abs=0.08)


def test_gaussian_recovers_linear_dependency():
    truth = np.random.default_rng(0).uniform(size=(500, 8))
    truth[:, 0] = truth[:, 1] - 2 * truth[:, 2]
    incomplete = truth.copy()
    incomplete[::5, 0] = np.nan
    expected = truth[:, 0].clip(np.nanmin(incomplete[:, 0]), np.nanmax(incomplete[:, 0]))
    np.testing.assert_allclose(GaussianImputer().fit_transform(incomplete)[:, 0], expected, atol=1e-4)


def test_gaussian_is_robust_to_outliers():
    rng = np.random.default_rng(0)
    fraction = rng.uniform(size=1000)
    truth = np.column_stack([fraction, fraction + rng.normal(0, 0.05, 1000)])
    incomplete = truth.copy()
    incomplete[:3, 0], incomplete[100:200, 0], incomplete[200:300, 1] = 50_000, np.nan, np.nan
    filled = GaussianImputer().fit_transform(incomplete)
    assert np.abs(filled - truth)[100:300].max() < 0.6


@given(st.floats(-1e9, 1e9), st.floats(1e-3, 1e3))
def test_expand_tails_inverts_compress_tails(value, fence):
    fences = np.array([fence, np.inf])
    assert expand_tails(compress_tails(np.array([[value, value]]), fences), fences) == pytest.approx(
        np.full((1, 2), value)
    )


def test_gaussian_beats_mean_on_credit(data_directory):
    frame = read_table(data_directory / "binary" / "cs-training.csv.zip").iloc[:30_000, -10:]
    truth = frame.to_numpy(float)
    incomplete = hide_cells(truth, 0.1)
    filled = GaussianImputer().fit_transform(incomplete)
    hidden = np.isnan(incomplete) & ~np.isnan(truth)
    for column in range(10):
        expected = truth[hidden[:, column], column]
        error = np.abs(filled[hidden[:, column], column] - expected).mean()
        assert error < np.abs(np.nanmean(incomplete[:, column]) - expected).mean()
    assert filled[hidden[:, 0], 0].max() < 3  # a 0-to-1 column whose outliers put its mean near 5


def test_gaussian_matches_mean_on_independent_columns():
    truth = np.random.default_rng(0).normal(size=(60, 40))
    incomplete = hide_cells(truth, 0.2)
    by_mean = compute_rmse(np.nanmean(incomplete, axis=0), truth, incomplete)
    assert compute_rmse(GaussianImputer().fit_transform(incomplete), truth, incomplete) < 1.05 * by_mean
