"""CurveImputer and SurfaceImputer against reference implementations built on polyfit and lstsq."""

from itertools import combinations

import numpy as np
import pytest

from tests.wixlib.impute.factories import hide_cells, make_correlated_data
from wixlib.errors import InputError
from wixlib.impute import CurveImputer, SurfaceImputer


def find_shared_rows(values, *columns):
    return np.flatnonzero(~np.isnan(values[:, list(columns)]).any(axis=1))


def fit_reference_curves(values, target, rank_by="error", cv=None):
    fits = []
    for other in set(range(values.shape[1])) - {target}:
        rows = find_shared_rows(values, target, other)
        x, y = values[rows, other], values[rows, target]
        curve = np.poly1d(np.polyfit(x, y, 2))
        fitted = curve(x)
        for fold in range(cv or 0):
            is_test = rows % cv == fold
            fitted[is_test] = np.polyval(np.polyfit(x[~is_test], y[~is_test], 2), x[is_test])
        error = np.sqrt(np.mean((fitted - y) ** 2))
        fits.append((error if rank_by == "error" else -abs(np.corrcoef(x, y)[0, 1]), [other], curve))
    return sorted(fits)


def build_design(a, b):
    return np.array([a**0, a, b, a * a, a * b, b * b]).T


def fit_reference_surfaces(values, target):
    fits = []
    for pair in combinations([other for other in range(values.shape[1]) if other != target], 2):
        rows = values[find_shared_rows(values, target, *pair)]
        design = build_design(*rows[:, pair].T)
        weights = np.linalg.lstsq(design, rows[:, target])[0]
        error = np.sqrt(np.mean((design @ weights - rows[:, target]) ** 2))
        fits.append((error, list(pair), lambda a, b, weights=weights: build_design(a, b) @ weights))
    return sorted(fits)


def impute_reference(values, get_fits):
    filled = values.copy()
    for target, column in enumerate(values.T):
        fits = get_fits(target)
        for row in np.flatnonzero(np.isnan(column)):
            estimates = (fit(*values[row, used]) for _, used, fit in fits)
            estimate = next(
                (estimate for estimate in estimates if not np.isnan(estimate)), np.nanmean(column)
            )
            filled[row, target] = np.clip(estimate, np.nanmin(column), np.nanmax(column))
    return filled


@pytest.mark.parametrize("fraction", [0.1, 0.5])
@pytest.mark.parametrize("options", [{"rank_by": "correlation"}, {"rank_by": "error"}, {"cv": 5}], ids=str)
def test_curves_match_polyfit(options, fraction):
    values = hide_cells(make_correlated_data(), fraction)
    expected = impute_reference(values, lambda target: fit_reference_curves(values, target, **options))
    np.testing.assert_allclose(CurveImputer(**options).fit_transform(values), expected, atol=1e-8)


def test_cross_validated_errors_match_polyfit():
    values = hide_cells(make_correlated_data(), 0.2)
    imputer = CurveImputer(cv=4).fit(values)
    expected = [error for error, _, _ in fit_reference_curves(values, 2, cv=4)]
    np.testing.assert_allclose(imputer.curves_.rmse[2, :5] * imputer.scale_[2], expected)


@pytest.mark.parametrize("fraction", [0.1, 0.55])
def test_surfaces_match_lstsq(fraction):
    values = hide_cells(make_correlated_data(row_count=900), fraction)
    expected = impute_reference(
        values, lambda target: fit_reference_surfaces(values, target) + fit_reference_curves(values, target)
    )
    np.testing.assert_allclose(SurfaceImputer().fit_transform(values), expected, atol=1e-7)


def test_surface_keeps_precision_with_excluded_outlier():
    values = hide_cells(make_correlated_data(), 0.1)
    values[0, :2] = np.nan, 1e6
    imputer = SurfaceImputer().fit(values)
    expected = [error for error, _, _ in fit_reference_surfaces(values, 0)]
    np.testing.assert_allclose(imputer.surfaces_.rmse[0] * imputer.scale_[0], expected, rtol=1e-7)


def test_curve_error_ranking_finds_parabola():
    x = np.linspace(-1, 1, 101)
    values = np.column_stack([x**2, x, x**2 + np.random.default_rng(0).normal(0, 0.2, 101)])
    assert CurveImputer("error").fit(values).curves_.predictors[0, 0] == [1]
    assert CurveImputer("correlation").fit(values).curves_.predictors[0, 0] == [2]


def test_curve_ranking_excludes_undersampled_fit():
    values = make_correlated_data(column_count=3)
    values[3:, 2] = np.nan
    assert CurveImputer().fit(values).curves_.predictors[0, 0] == [1]


def test_surface_finds_planted_pair_in_wide_table():
    values = np.random.default_rng(0).normal(size=(200, 140))
    values[:, 135] = values[:, 7] ** 2 + values[:, 7] * values[:, 131] + 2 * values[:, 131]
    row = values[:1].copy()
    row[0, 135] = np.nan
    assert SurfaceImputer().fit(values).transform(row)[0, 135] == pytest.approx(values[0, 135])


def test_count_fallbacks_counts_each_source():
    values = np.random.default_rng(0).normal(size=(200, 4))
    values[:, 0] = values[:, 1] * values[:, 2]
    imputer, nan = SurfaceImputer().fit(values), np.nan
    assert imputer.count_fallbacks([[nan, 1, 1, 1]]) == {
        "first_choice": 1,
        "next_best": 0,
        "curve": 0,
        "mean": 0,
    }
    assert imputer.count_fallbacks([[nan, nan, 1, 1], [nan, nan, nan, 1], [nan] * 4]) == {
        "first_choice": 0,
        "next_best": 2,
        "curve": 3,
        "mean": 4,
    }


@pytest.mark.parametrize("options", [{"rank_by": "luck"}, {"cv": 1}, {"rank_by": "correlation", "cv": 3}])
def test_curve_rejects_invalid_parameters(options):
    with pytest.raises(InputError, match=list(options)[-1]):
        CurveImputer(**options).fit(make_correlated_data())
