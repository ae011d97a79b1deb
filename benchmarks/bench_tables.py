"""Reading CSV files beside pandas and polars, and `wixlib inspect` on a short, wide table."""

import multiprocessing
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv

from benchmarks.measure import Measurement, compare_times, time_call
from tests.support.paths import WIXLIB_EXECUTABLE
from wixlib.tables import read_table

type Reader = Callable[[Path], object]

READERS: dict[str, Reader] = {"Wixlib": read_table, "pandas": pd.read_csv, "polars": pl.read_csv}


def write_numeric_file(path: Path, row_count: int) -> None:
    """35 continuous columns, ten of them with missing values, 10 integer and 5 nominal."""
    rng = np.random.default_rng(0)
    columns = {
        f"measure {index}": pa.array(
            rng.normal(size=row_count).round(6), mask=rng.random(row_count) < 0.05 * (index < 10)
        )
        for index in range(35)
    }
    columns |= {f"count {index}": rng.integers(1000, size=row_count) for index in range(10)}
    columns |= {f"colour {index}": rng.choice(["red", "green", "blue"], row_count) for index in range(5)}
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def write_text_file(path: Path, row_count: int) -> None:
    """Two columns each of identifiers, dates, categories, quoted sentences and prices."""
    rng, columns = np.random.default_rng(0), {}
    for index in range(2):
        numbers = pd.Series(rng.permutation(row_count)).astype("str")
        columns[f"key {index}"] = "K" + numbers
        columns[f"day {index}"] = np.datetime64("2020-01-01") + rng.integers(2000, size=row_count)
        columns[f"city {index}"] = rng.choice(["Oslo", "São Paulo", "Lagos", ""], row_count)
        columns[f"note {index}"] = "Called twice, about order " + numbers
        columns[f"price {index}"] = rng.uniform(1, 100, row_count).round(2)
    pd.DataFrame(columns).to_csv(path, index=False)


def write_wide_file(path: Path, column_count: int) -> None:
    values = np.random.default_rng(0).normal(size=(30, column_count))
    header = ",".join(f"gene {index}" for index in range(column_count))
    np.savetxt(path, values, "%.4f", ",", header=header, comments="")


def write_genotype_file(path: Path, column_count: int) -> None:
    values = np.random.default_rng(0).choice(["AA", "AG", "GG"], (30, column_count))
    pd.DataFrame(values).add_prefix("marker ").to_csv(path, index=False)


def get_peak_memory() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def measure_cost(reader_name: str, path: Path, warm_up_path: Path) -> tuple[float, float]:
    """Return the seconds, and the MB of memory added at the peak. The warm-up leaves out imports."""
    READERS[reader_name](warm_up_path)
    before, start = get_peak_memory(), time.perf_counter()
    READERS[reader_name](path)
    return time.perf_counter() - start, get_peak_memory() - before


def measure_in_subprocess(reader_name: str, path: Path, warm_up_path: Path) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure_cost, reader_name, path, warm_up_path).result()


def run() -> Iterator[Measurement]:
    with TemporaryDirectory() as directory:
        path, warm_up_path = Path(directory, "table.csv"), Path(directory, "warm-up.csv")
        write_numeric_file(warm_up_path, 100)
        for description, write_file, row_count, repeat_count in [
            ("50 columns, mostly numbers", write_numeric_file, 1_000_000, 2),
            ("50 columns, mostly numbers", write_numeric_file, 1000, 1),
            ("10 columns, mostly text", write_text_file, 300_000, 1),
        ]:
            write_file(path, row_count)
            costs = {
                name: min(measure_in_subprocess(name, path, warm_up_path) for _ in range(repeat_count))
                for name in READERS
            }
            name, (seconds, peak) = f"`read_table`, {row_count:,} rows of {description}", costs["Wixlib"]
            yield compare_times(name, seconds, costs["pandas"][0], "pandas", 1)
            yield Measurement(name, seconds, "s", costs["polars"][0], "polars")
            yield Measurement(f"{name}: peak memory", peak, "MB", costs["pandas"][1], "pandas")
        for column_count in (500, 5000, 25_000, 50_000):
            write_wide_file(path, column_count)
            seconds = time_inspect(path)
            yield Measurement(
                f"`inspect`, 30 × {column_count:,}", seconds, "s", target="≤ 5 s", met=seconds <= 5
            )
        write_genotype_file(path, 50_000)
        yield Measurement("`inspect`, 30 × 50,000 categories", time_inspect(path), "s")


def time_inspect(path: Path) -> float:
    command = [WIXLIB_EXECUTABLE, "inspect", str(path)]
    return time_call(partial(subprocess.run, command, capture_output=True, check=True))[0]
