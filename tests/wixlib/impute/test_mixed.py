import numpy as np
import pandas as pd
import pytest

from benchmarks.bench_impute_mixed import check_coverage
from tests.wixlib.impute.factories import hide_cells, make_correlated_data
from wixlib.errors import InputError
from wixlib.impute import FittedImputer, GaussianImputer, MixedImputer, pool_estimates
from wixlib.tables import Table


def make_contracts(row_count=800):
    rng = np.random.default_rng(0)
    plan = rng.choice(3, row_count, p=[0.6, 0.3, 0.1])
    price, months = 20 + 30 * plan + rng.normal(0, 3, row_count), rng.uniform(1, 70, row_count)
    names = {"plan": np.array(["basic", "plus", "max"])[plan], "desk": np.array(["x", "y", "z"])[plan]}
    truth = pd.DataFrame({"price": price, "months": months, "total": price * months, **names})
    return truth, truth.mask(rng.random(truth.shape) < 0.1)


def test_mixed_imputer_equals_gaussian_on_numbers():
    values = hide_cells(make_correlated_data(), 0.2)
    np.testing.assert_array_equal(
        MixedImputer().fit_transform(values), GaussianImputer().fit_transform(values)
    )


def test_mixed_imputer_recovers_categories_and_products():
    truth, masked = make_contracts()
    filled = MixedImputer().fit_transform(masked)
    pd.testing.assert_frame_equal(filled.where(masked.notna()), masked, check_exact=True)
    assert (filled.plan == truth.plan)[masked.plan.isna()].mean() > 0.95
    rows = masked.total.isna() & masked.months.notna()
    linear = GaussianImputer().fit_transform(masked)
    assert (filled.total - truth.total)[rows].std() < 0.6 * (linear.total - truth.total)[rows].std()


def test_mixed_imputer_recovers_middle_category():
    size = np.random.default_rng(0).uniform(0, 3, 600)
    truth = pd.DataFrame({"size": size, "band": np.array(["low", "middle", "high"])[size.astype(int)]})
    filled = MixedImputer().fit_transform(truth.assign(band=truth.band[:400]))
    assert (filled.band == truth.band)[400:].mean() > 0.9


def test_mixed_imputer_survives_serialization():
    table = Table.from_frame(make_contracts()[1])
    fitted = FittedImputer.fit(table.frame, table.kinds, "mixed")
    assert fitted.imputer.corrections_
    restored = FittedImputer.from_bytes(fitted.to_bytes())
    pd.testing.assert_frame_equal(restored.fill(table.frame), fitted.fill(table.frame), check_exact=True)


def test_mixed_imputer_keeps_dtypes_and_unique_text():
    frame = pd.DataFrame(
        {
            "flag": pd.array([True, True, False, None], "boolean"),
            "grade": pd.Categorical([2, 2, 1, None]),
            "name": ["Ann", "Bo", "Cy", None],
            "answer": ["?", "yes", "yes", None],
        }
    )
    filled = MixedImputer().fit_transform(frame)
    assert filled.dtypes.equals(frame.dtypes)
    assert filled.iloc[3].fillna("missing").tolist() == [True, 2, "missing", "yes"]
    assert filled.answer[0] == "?"


def test_mixed_imputer_keeps_unseen_category_and_fills_empty_column():
    truth = make_contracts()[0].assign(desk=["x", "y"] * 400)
    new = pd.DataFrame({"price": [80.0], "months": 10.0, "total": 800.0, "plan": np.nan, "desk": "other"})
    assert MixedImputer().fit(truth).transform(new)[["plan", "desk"]].iloc[0].tolist() == ["max", "other"]


def test_draw_imputations_is_seeded_and_preserves_frequencies():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=1000), "kind": rng.choice(["a", "b", "c"], 1000, p=[0.7, 0.25, 0.05])}
    )
    frame.loc[500:, "kind"] = None
    draws = MixedImputer().draw_imputations(frame, 4, random_state=0)
    pd.testing.assert_frame_equal(draws[0], MixedImputer().draw_imputations(frame, 2, random_state=0)[0])
    drawn = pd.concat(draw.kind[500:] for draw in draws).value_counts(normalize=True)
    assert drawn.to_dict() == pytest.approx(frame.kind.value_counts(normalize=True).to_dict(), abs=0.03)


@pytest.mark.slow
def test_pooled_intervals_cover_planted_and_null_coefficients():
    coverage = np.mean([check_coverage(seed, imputation_count=5) for seed in range(1000, 1080)])
    assert 0.91 <= coverage <= 0.99


def test_pool_estimates_follows_rubins_rules():
    pooled = pool_estimates([1, 2, 3], [1, 1, 1])
    assert (pooled.estimate, pooled.standard_error**2) == pytest.approx((2, 1 + 4 / 3))
    assert pooled.high - pooled.estimate == pytest.approx(2.435 * pooled.standard_error, rel=1e-3)  # 6.125 df
    with pytest.raises(InputError, match="at least 2"):
        pool_estimates([1], [1])
