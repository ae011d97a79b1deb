"""The randomisation test between conditions, with the participant as the unit.

The statistic is the largest Welch |t| over all pairs of conditions. Each pair is tested against its
permutation distribution, so the p-values and intervals hold for all pairs at once.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from wixlib.comparison.statistics import ALPHA

PERMUTATION_COUNT = 1999
MIN_GROUP_SIZE = 2
MAX_BATCH_VALUES = 1_000_000
TOLERANCE = 1e-9


def compare_conditions(skills: Mapping[str, Sequence[float]], seed: int = 0) -> dict[str, Any]:
    """Test whether the mean skill differs. A condition with under MIN_GROUP_SIZE participants is omitted."""
    groups = {name: np.array(values) for name, values in skills.items() if len(values) >= MIN_GROUP_SIZE}
    if len(groups) < 2:
        return {"p_value": None, "clear": False, "differences": []}
    sizes, values = np.array([len(group) for group in groups.values()]), np.concatenate([*groups.values()])
    rng, batch_size = np.random.default_rng([seed, 9]), max(1, MAX_BATCH_VALUES // len(values))
    batch_sizes = np.diff([*range(0, PERMUTATION_COUNT, batch_size), PERMUTATION_COUNT])
    null = np.concatenate(
        [compute_max_t(rng.permuted(np.tile(values, (size, 1)), axis=1), sizes) for size in batch_sizes]
    )

    def compute_p_value(statistic: float) -> float:
        return (1 + int((null >= statistic * (1 - TOLERANCE)).sum())) / (1 + len(null))

    critical_value = float(np.sort(null)[1 - round(ALPHA * (1 + len(null)))])
    has_interval = compute_p_value(null.max()) < ALPHA  # false if there are too few distinct permutations
    differences = []
    for (first, second), difference, error in zip(
        combinations(groups, 2), *(part.tolist() for part in _compute_contrasts(values, sizes)), strict=True
    ):
        p_value, radius = compute_p_value(abs(difference) / error), critical_value * error
        differences.append(
            {
                "first": first,
                "second": second,
                "difference": difference,
                "ci95": [difference - radius, difference + radius] if has_interval else None,
                "hedges_g": _compute_hedges_g(groups[first], groups[second]),
                "p_value": p_value,
                "clear": p_value < ALPHA,
            }
        )
    p_value = min(entry["p_value"] for entry in differences)
    return {"p_value": p_value, "clear": p_value < ALPHA, "differences": differences}


def compute_max_t(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The last axis of `values` holds consecutive groups of `sizes`."""
    differences, errors = _compute_contrasts(values, sizes)
    return np.abs(differences / errors).max(axis=-1)


def _compute_contrasts(values: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the difference of means and its standard error, for each pair of groups."""
    starts = np.cumsum(sizes) - sizes
    means, mean_squares = (np.add.reduceat(part, starts, axis=-1) / sizes for part in (values, values**2))
    variances = np.maximum((mean_squares - means**2) / (sizes - 1), TOLERANCE)
    first, second = np.triu_indices(len(sizes), 1)
    return means[..., first] - means[..., second], np.sqrt(variances[..., first] + variances[..., second])


def _compute_hedges_g(first: np.ndarray, second: np.ndarray) -> float | None:
    dof = len(first) + len(second) - 2
    variance = (len(first) * first.var() + len(second) * second.var()) / dof
    if variance < TOLERANCE:
        return None
    return float(first.mean() - second.mean()) / math.sqrt(variance) * (1 - 3 / (4 * dof - 1))
