"""Imputing and fitting AutoBlend on a generated table of the size that the report's data probably had."""

import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from sklearn.pipeline import make_pipeline

from benchmarks.measure import Measurement, time_cpu
from wixlib.impute import GaussianImputer
from wixlib.multilabel import AutoBlend, hamming_loss

TEST_ROW_COUNT = 4000


def generate_table(
    row_count: int, column_count: int = 120, label_count: int = 101
) -> tuple[np.ndarray, np.ndarray]:
    """Correlated columns with 10% missing, and a few common labels among many rare ones, about four a row."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(row_count, 16))
    X = np.tanh(latent @ rng.normal(size=(16, column_count)) / 4) + 0.15 * rng.normal(
        size=(row_count, column_count)
    )
    X[rng.random(X.shape) < 0.1] = np.nan
    concepts = np.sin(latent @ rng.normal(size=(16, 40)) / 3 + rng.normal(size=40))
    strengths = concepts @ rng.normal(size=(40, label_count)) + 2 * rng.normal(size=(row_count, label_count))
    rates = 0.8 / np.arange(1, label_count + 1)
    thresholds = [np.quantile(column, 1 - rate) for column, rate in zip(strengths.T, rates, strict=True)]
    return X, (strengths > thresholds).astype(int)


def measure_fit(row_count: int, memory_mb: float) -> list[Measurement]:
    X, Y = generate_table(row_count + TEST_ROW_COUNT)
    blend = AutoBlend(memory_mb=memory_mb)
    seconds, model = time_cpu(
        lambda: make_pipeline(GaussianImputer(), blend).fit(X[:row_count], Y[:row_count])
    )
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    kernels = (
        f"kernels approximated on {blend.landmarks_:,} landmarks" if blend.landmarks_ else "exact kernels"
    )
    description = (
        f"Imputing and fitting AutoBlend on {row_count:,} × 120 generated rows, 101 labels ({kernels})"
    )
    constant = np.tile(Y[:row_count].mean(axis=0) > 0.5, (TEST_ROW_COUNT, 1))
    return [
        Measurement(f"{description}, CPU time", seconds, "s", target="< 600 s", met=seconds < 600),
        Measurement("Its peak memory", megabytes, "MB", target="< 8000 MB", met=megabytes < 8000),
        Measurement(
            f"Its Hamming loss on {TEST_ROW_COUNT:,} more rows",
            hamming_loss(Y[row_count:], model.predict(X[row_count:])),
        ),
        Measurement(
            "Hamming loss of always predicting the most frequent labels",
            hamming_loss(Y[row_count:], constant),
        ),
    ]


def run(row_count: int = 44_000, memory_mb: float = AutoBlend().memory_mb) -> Iterator[Measurement]:
    # In a fresh process, so that the peak memory is this fit's alone.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield from pool.submit(measure_fit, row_count, memory_mb).result()
