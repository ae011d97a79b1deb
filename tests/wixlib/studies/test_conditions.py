"""The randomisation test between conditions."""

import numpy as np
import pytest
from scipy import stats

from wixlib.studies.conditions import compare_conditions


def sample_groups(rng, means, size):
    """Return skills that are skewed, as plots given up make them."""
    return {f"c{index}": mean + 0.2 - rng.exponential(0.2, size) for index, mean in enumerate(means)}


@pytest.mark.parametrize("condition_count", [2, 8])
def test_compare_conditions_has_few_false_positives(condition_count):
    rng = np.random.default_rng(0)
    results = [
        compare_conditions(sample_groups(rng, [0.8] * condition_count, 6), seed) for seed in range(200)
    ]
    assert 0.01 <= np.mean([result["clear"] for result in results]) <= 0.07


def test_compare_conditions_interval_covers_difference_and_agrees_with_test():
    rng = np.random.default_rng(0)
    entries = [compare_conditions(sample_groups(rng, [0.9, 0.7], 12))["differences"][0] for _ in range(200)]
    assert 0.92 <= np.mean([low <= 0.2 <= high for low, high in (entry["ci95"] for entry in entries)]) <= 0.99
    assert all(entry["clear"] == (entry["ci95"][0] > 0) for entry in entries)
    assert np.mean([entry["clear"] for entry in entries]) > 0.5


def test_compare_conditions_matches_scipy():
    groups = {"a": [0.9, 0.7, 1.1, 0.8, 0.85, 0.6, 1.0], "b": [0.5, 0.9, 0.4, 0.75, 0.6]}
    expected = stats.ttest_ind(*groups.values(), equal_var=False, method=stats.PermutationMethod())
    [entry] = compare_conditions(groups)["differences"]
    assert entry["p_value"] == pytest.approx(expected.pvalue, abs=0.025)
    pooled_t = stats.ttest_ind(*groups.values()).statistic
    assert entry["hedges_g"] == pytest.approx(pooled_t * (1 / 7 + 1 / 5) ** 0.5 * (1 - 3 / 39))


def test_compare_conditions_marks_only_pairs_that_differ():
    result = compare_conditions(sample_groups(np.random.default_rng(0), [0.8, 0.8, 0.3], 20))
    assert [entry["clear"] for entry in result["differences"]] == [False, True, True]


def test_compare_conditions_handles_small_and_constant_groups():
    assert compare_conditions({"a": [1, 0.5], "b": [0], "c": []})["p_value"] is None
    [entry] = compare_conditions({"a": [1, 0.9], "b": [0, 0.1]})["differences"]
    assert (entry["ci95"], entry["clear"]) == (None, False)
    [entry] = compare_conditions({"a": [0.0] * 5, "b": [0.0] * 5})["differences"]
    assert (entry["p_value"], entry["hedges_g"]) == (1, None)
