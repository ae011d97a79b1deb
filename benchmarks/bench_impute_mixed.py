"""MixedImputer beside miceforest on one core, and the coverage of pooled intervals."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
lazy import miceforest

from benchmarks.measure import DATA_DIRECTORY, Measurement, compare_times, time_cpu
from wixlib.impute import MixedImputer, pool_estimates
from wixlib.tables import Kind, load_table

FILES = {"Adult": "adult-train.csv", "Telco": "Telco-Customer-Churn.csv", "German credit": "credit-g.arff"}
MAX_ROWS = 5000
HIDDEN_FRACTION = 0.1
COEFFICIENTS = np.array([0.5, -1.0, 0.0])  # of a number, a category and an unrelated number


def run() -> Iterator[Measurement]:
    with threadpool_limits(1):
        for name, filename in FILES.items():
            yield from measure_accuracy(name, load_complete_rows(filename))
        coverages = np.mean([check_coverage(seed) for seed in range(400)], axis=0)
    for coefficient, coverage in zip(COEFFICIENTS, coverages, strict=True):
        name = f"coverage of pooled 95% intervals, coefficient {coefficient:g}"
        yield Measurement(name, coverage, target="0.92 to 0.98", met=bool(0.92 <= coverage <= 0.98))


def load_complete_rows(filename: str) -> pd.DataFrame:
    """Return the features; the last column is the target."""
    table = load_table(DATA_DIRECTORY / "binary" / filename)
    frame = table.frame[
        [name for name in list(table.kinds)[:-1] if table.kinds[name] != Kind.IDENTIFIER]
    ].dropna()
    frame = frame.sample(min(MAX_ROWS, len(frame)), random_state=0).reset_index(drop=True)
    return frame.set_axis([f"x{index}" for index in range(frame.shape[1])], axis=1)


def impute_with_miceforest(frame: pd.DataFrame) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"):
        kernel = miceforest.ImputationKernel(frame, mean_match_candidates=0, random_state=0)
        kernel.mice(2, num_threads=1)
        return kernel.complete_data()


def measure_accuracy(name: str, truth: pd.DataFrame) -> Iterator[Measurement]:
    nominal, numeric = truth.select_dtypes("category").columns, truth.select_dtypes("number").columns
    masked = truth.mask(np.random.default_rng(0).random(truth.shape) < HIDDEN_FRACTION)
    masked[nominal] = masked[nominal].apply(lambda column: column.cat.remove_unused_categories())

    def evaluate(fill: Callable[[pd.DataFrame], pd.DataFrame]) -> tuple[float, float, float]:
        seconds, filled = time_cpu(lambda: fill(masked))
        is_correct = filled[nominal].to_numpy(str) == truth[nominal].to_numpy(str)
        errors = ((filled[numeric] - truth[numeric]) / truth[numeric].std()).to_numpy()
        return (
            is_correct[masked[nominal].isna()].mean(),
            np.sqrt(np.mean(errors[masked[numeric].isna()] ** 2)),
            seconds,
        )

    MixedImputer().fit_transform(masked.head(300))  # loads Numba
    accuracy, rmse, seconds = evaluate(MixedImputer().fit_transform)
    peer_accuracy, peer_rmse, peer_seconds = evaluate(impute_with_miceforest)
    yield Measurement(
        f"{name}: categorical accuracy",
        accuracy,
        "",
        peer_accuracy,
        "miceforest",
        "higher",
        accuracy > peer_accuracy,
    )
    yield Measurement(
        f"{name}: numeric RMSE", rmse, "", peer_rmse, "miceforest", "no higher", rmse <= peer_rmse
    )
    yield compare_times(f"{name}: CPU time", seconds, peer_seconds, "miceforest", 30)


def check_coverage(seed: int, row_count: int = 200, imputation_count: int = 10) -> np.ndarray:
    """Return whether each pooled interval covers its coefficient. Cells are missing at random, given y."""
    rng = np.random.default_rng(seed)
    is_treated = rng.random(row_count) < 0.4
    x, noise = rng.normal(size=row_count) + 0.5 * is_treated, rng.normal(size=row_count)
    y = np.column_stack([x, is_treated, noise]) @ COEFFICIENTS + rng.normal(size=row_count)
    frame = pd.DataFrame({"x": x, "group": pd.Categorical(np.where(is_treated, "b", "a")), "noise": noise})
    frame = frame.mask(rng.random(frame.shape) < np.where(y > np.median(y), 0.4, 0.1)[:, None]).assign(y=y)
    estimates, variances = [], []
    for drawn in MixedImputer().draw_imputations(frame, imputation_count, rng):
        design = np.column_stack([drawn["x"], drawn["group"] == "b", drawn["noise"], np.ones(row_count)])
        coefficients, squared_error, *_ = np.linalg.lstsq(design, y)
        estimates.append(coefficients[:3])
        variances.append(squared_error / (row_count - 4) * np.linalg.inv(design.T @ design).diagonal()[:3])
    pooled = pool_estimates(estimates, variances)
    return (pooled.low <= COEFFICIENTS) & (pooled.high >= COEFFICIENTS)
