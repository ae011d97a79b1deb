import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from wixlib.comparison.findings import describe_comparison
from wixlib.comparison.results import Comparison
from wixlib.comparison.statistics import AccuracyMetric, adjust_p_values, compute_wilson_interval

counts = st.integers(0, 300)


def run_paired_test(wins, losses, ties):
    return AccuracyMetric(np.zeros(wins + losses + ties)).compare(
        np.repeat([True, False, True], [wins, losses, ties]),
        np.repeat([False, True, True], [wins, losses, ties]),
    )


@given(counts, counts.map(lambda count: count + 1))
def test_wilson_interval_inverts_score_test(successes, failures):
    total = successes + failures
    low, high = compute_wilson_interval(np.arange(total) < successes)
    assert low <= successes / total < high
    for bound in (low, high):  # the bounds solve the score test's equation
        assert total * (successes / total - bound) ** 2 == pytest.approx(1.959964**2 * bound * (1 - bound))
    assert compute_wilson_interval(np.ones(failures, bool))[1] == 1


@given(counts, counts, st.integers(1, 300))
def test_paired_test_is_exact_mcnemar_and_consistent_with_interval(wins, losses, ties):
    test = run_paired_test(wins, losses, ties)
    assert test.p_value == pytest.approx(min(1, 2 * binom.cdf(min(wins, losses), wins + losses, 0.5)))
    assert -1 <= test.low <= test.difference <= test.high <= 1
    if test.p_value < 0.05:
        assert test.low * test.high > 0


def test_paired_interval_has_nominal_coverage():
    draws = np.random.default_rng(0).multinomial(200, [0.08, 0.03, 0.89], 2000)
    covered = [(test := run_paired_test(*draw)).low <= 0.05 <= test.high for draw in draws]
    assert 0.94 < np.mean(covered) < 0.98


@pytest.mark.parametrize(
    ("class_sizes", "cluster_size"), [((8, 200), 1), ((40, 2000), 1), ((10, 20, 300), 1), ((72, 240), 12)]
)
def test_balanced_metric_has_nominal_coverage_and_size(class_sizes, cluster_size):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(class_sizes)), class_sizes)
    clusters = np.arange(len(labels)) // cluster_size
    metric = AccuracyMetric(labels, clusters if cluster_size > 1 else None)
    recalls = np.linspace(0.6, 0.9, len(class_sizes))
    covered, rejected = [], []
    for _ in range(300):
        # The two arms have equal balanced accuracy, but opposite recalls and unequal plain accuracy.
        first, second = (rng.random(len(labels))[clusters] < r[labels] for r in (recalls, recalls[::-1]))
        low, high = metric.compute_interval(first)
        covered.append(low <= 0.75 <= high)
        rejected.append(metric.compare(first, second).p_value < 0.05)
    assert 0.92 < np.mean(covered) < 0.995
    assert np.mean(rejected) < 0.08
    assert metric.compare(np.ones(len(labels), bool), labels == labels.max()).p_value < 0.01


def test_adjust_p_values_applies_holm():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert adjust_p_values([]) == []


@pytest.mark.parametrize(
    ("wins", "losses", "adjusted_p", "prefix"),
    [
        (30, 5, 0.01, "Soft features were more accurate than all the raw columns (+12.5 points"),
        (5, 30, 0.01, "Soft features were less accurate than all the raw columns (-12.5 points"),
        (
            30,
            15,
            0.07,
            "The held-out rows show no clear difference between soft features and all the raw columns",
        ),
    ],
)
def test_describe_comparison_follows_adjusted_p_value(wins, losses, adjusted_p, prefix):
    comparison = Comparison("soft", "raw_all", run_paired_test(wins, losses, 165), adjusted_p)
    assert describe_comparison(comparison).startswith(prefix)
