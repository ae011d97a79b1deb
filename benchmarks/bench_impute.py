"""The imputers beside IterativeImputer and an exhaustive lstsq search, in CPU time on one core."""

import tracemalloc
import warnings
from collections.abc import Iterator
from functools import cache, partial
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import psutil
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import IterativeImputer
from threadpoolctl import threadpool_limits

from benchmarks.measure import DATA_DIRECTORY, Measurement, compare_times, time_cpu
from wixlib import read_table
from wixlib.impute import METHODS, SurfaceImputer, make_imputer
from wixlib.impute.methods import REPORT_ORDER

FEATURE_COUNTS = {"emotions": 72, "yeast": 103, "mediamill": 120}
MISSING_FRACTIONS = (0.1, 0.3)
SEARCHED_COLUMNS = (0, 40, 80, 119)  # lstsq takes the same time on every column, so a sample is enough


def run() -> Iterator[Measurement]:
    with threadpool_limits(1):
        for name in FEATURE_COUNTS:
            for missing_fraction in MISSING_FRACTIONS:
                yield from measure_accuracy(name, missing_fraction)
        for missing_fraction in MISSING_FRACTIONS:
            yield from measure_surface_search(missing_fraction)
        yield from measure_scaling(50_000)


@cache
def load_features(name: str) -> np.ndarray:
    """Training and test rows together, min-max scaled."""
    parts = [read_table(DATA_DIRECTORY / "multilabel" / f"{name}-{part}.arff") for part in ("train", "test")]
    values = pd.concat(parts).iloc[:, : FEATURE_COUNTS[name]].to_numpy(float)
    return (values - values.min(axis=0)) / np.ptp(values, axis=0)


def mask_values(values: np.ndarray, missing_fraction: float) -> np.ndarray:
    return np.where(np.random.default_rng(0).random(values.shape) < missing_fraction, np.nan, values)


def simulate_mediamill(row_count: int) -> np.ndarray:
    """Simulated from the sample's mean and covariance, with 10% hidden: the full set is not available."""
    sample = load_features("mediamill")
    return mask_values(
        np.random.default_rng(1).multivariate_normal(sample.mean(axis=0), np.cov(sample.T), row_count), 0.1
    )


def measure_accuracy(name: str, missing_fraction: float) -> Iterator[Measurement]:
    truth, case = load_features(name), f"{name}, {missing_fraction:.0%} hidden"
    masked = mask_values(truth, missing_fraction)

    def compute_rmse(filled: np.ndarray) -> float:
        return float(np.sqrt(np.mean((filled - truth)[np.isnan(masked)] ** 2)))

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        peer_seconds, peer = time_cpu(partial(IterativeImputer(max_iter=10).fit_transform, masked))
    seconds, imputed = time_cpu(partial(make_imputer("gaussian").fit_transform, masked), repeat_count=3)
    met = compute_rmse(imputed) <= compute_rmse(peer)
    yield Measurement(
        f"gaussian RMSE, {case}",
        compute_rmse(imputed),
        "",
        compute_rmse(peer),
        "IterativeImputer",
        "no higher",
        met,
    )
    if truth.shape[1] >= 100:
        yield compare_times(f"gaussian time, {case}", seconds, peer_seconds, "IterativeImputer", 50)
    else:
        yield Measurement(f"gaussian time, {case}", seconds, "s", peer_seconds, "IterativeImputer")
    errors = [compute_rmse(make_imputer(method).fit_transform(masked)) for method in REPORT_ORDER]
    verdict = "holds" if all(a < b for a, b in pairwise(errors)) else "does not hold"
    others = f"error {errors[1]:.4g}, correlation {errors[2]:.4g}"
    yield Measurement(f"surface RMSE, {case} ({others}: the report's order {verdict})", errors[0])


def find_best_pair(values: np.ndarray, column: int) -> list[int]:
    rows = np.asfortranarray(values[~np.isnan(values[:, column])])
    present = ~np.isnan(rows)

    def compute_error(pair: tuple[int, int]) -> float:
        shared = present[:, pair[0]] & present[:, pair[1]]
        a, b, target = (rows[:, index][shared] for index in (*pair, column))
        terms = np.array([np.ones(len(a)), a, b, a * a, a * b, b * b]).T
        return np.mean((terms @ np.linalg.lstsq(terms, target)[0] - target) ** 2)

    return list(
        min(combinations([other for other in range(rows.shape[1]) if other != column], 2), key=compute_error)
    )


def measure_surface_search(missing_fraction: float) -> Iterator[Measurement]:
    masked, case = (
        mask_values(load_features("mediamill"), missing_fraction),
        f"mediamill, {missing_fraction:.0%} hidden",
    )
    seconds, imputer = time_cpu(lambda: SurfaceImputer().fit(masked), repeat_count=2)
    peer_seconds, pairs = time_cpu(lambda: [find_best_pair(masked, column) for column in SEARCHED_COLUMNS])
    peer_seconds *= masked.shape[1] / len(SEARCHED_COLUMNS)
    peer = f"lstsq, scaled up from {len(SEARCHED_COLUMNS)} columns"
    yield compare_times(f"surface search, {case}", seconds, peer_seconds, peer, 30)
    match_count = sum(
        a == b for a, b in zip(imputer.surfaces_.predictors[SEARCHED_COLUMNS, 0].tolist(), pairs, strict=True)
    )
    yield Measurement(
        f"columns where lstsq picks the same pair, {case}",
        match_count,
        target=f"all {len(pairs)}",
        met=match_count == len(pairs),
    )


def measure_scaling(row_count: int) -> Iterator[Measurement]:
    large, size = simulate_mediamill(row_count), f"{row_count:,} × 120 simulated"
    for method in METHODS:
        fill = make_imputer(method).fit_transform
        small_seconds, _ = time_cpu(partial(fill, large[: row_count // 10]), repeat_count=2)
        resident = psutil.Process().memory_info().rss
        tracemalloc.start()
        seconds, _ = time_cpu(partial(fill, large))
        peak = (resident + tracemalloc.get_traced_memory()[1]) / 1e6
        tracemalloc.stop()
        description = f"{method}, {size}"
        yield Measurement(
            f"{description}: process size plus peak allocation", peak, "MB", target="< 2000", met=peak < 2000
        )
        time_ratio = seconds / small_seconds
        yield Measurement(
            f"{description}: {seconds:.2f} s, over a tenth of the rows' time",
            time_ratio,
            "×",
            target="≤ 13",
            met=time_ratio <= 13,
        )
