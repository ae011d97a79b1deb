"""Confidence intervals and paired tests on the held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy import stats

ALPHA = 0.05


def compute_wilson_interval(is_success: np.ndarray) -> list[float]:
    result = stats.binomtest(int(is_success.sum()), len(is_success))
    return list(map(float, result.proportion_ci(1 - ALPHA, method="wilson")))


def compute_radius(standard_error: float, degrees_of_freedom: float = np.inf) -> float:
    """Return the half-width of a 95% interval."""
    return float(stats.t.isf(ALPHA / 2, degrees_of_freedom) * standard_error)


@dataclass(frozen=True)
class PairedTest:
    """The difference between two accuracies on the same rows, with its interval."""

    difference: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class AccuracyMetric:
    """The mean of the strata's accuracies. Methods take masks of the correctly predicted rows."""

    strata: np.ndarray  # the labels for balanced accuracy, or a constant for plain accuracy
    clusters: np.ndarray | None = None  # shared by dependent rows

    @property
    def is_binomial(self) -> bool:
        """Whether the rows are independent and equally weighted, so that exact methods apply."""
        return self.clusters is None and np.ptp(np.unique_counts(self.strata).counts) == 0

    def compute_mean(self, values: np.ndarray) -> float:
        if self.is_binomial:
            return float(values.mean())
        return float(np.mean([values[self.strata == stratum].mean() for stratum in np.unique(self.strata)]))

    def compute_interval(self, is_correct: np.ndarray) -> list[float]:
        if self.is_binomial:
            return compute_wilson_interval(is_correct)
        centre, *spread = self._estimate(is_correct, pseudo_values=[0, 0, 1, 1])
        radius, mean = compute_radius(*spread), self.compute_mean(is_correct)
        return [max(min(centre - radius, mean), 0.0), min(max(centre + radius, mean), 1.0)]

    def compare(self, first: np.ndarray, second: np.ndarray) -> PairedTest:
        """Use McNemar's exact test where it applies, and otherwise the test that matches the interval."""
        differences = first.astype(int) - second
        metric = AccuracyMetric(np.zeros(len(first))) if self.is_binomial else self
        centre, standard_error, degrees_of_freedom = metric._estimate(differences, pseudo_values=[-1, 1])
        p_value = 2 * stats.t.sf(abs(centre) / standard_error, degrees_of_freedom)
        if self.is_binomial and differences.any():
            p_value = stats.binomtest(int((differences > 0).sum()), np.count_nonzero(differences)).pvalue
        radius, mean = compute_radius(standard_error, degrees_of_freedom), self.compute_mean(differences)
        low, high = max(min(centre - radius, mean), -1.0), min(max(centre + radius, mean), 1.0)
        return PairedTest(mean, low, high, float(p_value))

    def _estimate(self, values: np.ndarray, pseudo_values: list[int]) -> tuple[float, float, float]:
        """Return the adjusted Wald centre of Price and Bonett, its standard error and degrees of freedom.

        The strata share `pseudo_values`. With clusters, a row counts for 1 / the design effect.
        """
        masks = [self.strata == stratum for stratum in np.unique(self.strata)]
        design_effect, degrees_of_freedom = self._estimate_design_effect(values, masks)
        means, variances = [], []
        for mask in masks:
            padded = np.append(values[mask], pseudo_values)
            weights = np.repeat([1 / design_effect, 1 / len(masks)], [mask.sum(), len(pseudo_values)])
            means.append(np.average(padded, weights=weights))
            variances.append(np.average((padded - means[-1]) ** 2, weights=weights) / weights.sum())
        return float(np.mean(means)), sqrt(sum(variances)) / len(masks), degrees_of_freedom

    def _estimate_design_effect(self, values: np.ndarray, masks: list[np.ndarray]) -> tuple[float, float]:
        """Return the cluster-robust variance over that of independent rows, and its degrees of freedom."""
        if self.clusters is None:
            return 1.0, np.inf
        codes = np.unique_inverse(self.clusters).inverse_indices
        row_weights, influences = np.zeros((2, len(values)))
        for mask in masks:
            row_weights[mask], influences[mask] = (
                1 / mask.sum(),
                (values[mask] - values[mask].mean()) / mask.sum(),
            )
        cluster_weights = np.bincount(codes, row_weights)
        count = max(
            len(masks) ** 2 / np.square(cluster_weights).sum(), len(masks) + 1
        )  # Kish's effective count
        terms = influences if influences.any() else row_weights  # constant values may be perfectly correlated
        ratio = np.square(np.bincount(codes, terms)).sum() / np.square(terms).sum()
        return max(ratio * count / (count - len(masks)), 1.0), count - len(masks)


def average_over_classes(
    metric: Callable[..., float], labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> float | None:
    """Return a ranking metric of the positive class, or its mean over each class against the rest."""
    classes = np.unique(labels)
    if len(classes) < 2:  # possible in a test table
        return None
    classes = classes[1:] if scores.shape[1] == 2 else classes
    return float(np.mean([metric(labels == k, scores[:, k], sample_weight=weights) for k in classes]))


def adjust_p_values(p_values: list[float]) -> list[float]:
    """Apply Holm's correction, which controls the family-wise error rate."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()
