"""The commands' CPU time, from start to exit: on a tiny table, a usual one, and ten times that."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measure import Measurement, time_cpu

WIXLIB = Path(sys.executable).with_name("wixlib")
TINY, USUAL, LARGE = (200, 4), (5_000, 30), (50_000, 30)
COMMANDS = [
    "inspect table.csv",
    "compare table.csv --target y --ignore z --save-predictor predictor.zip",
    "predict predictor.zip table.csv --out out.csv",
    "impute table.csv --out out.csv",
    "multilabel table.csv --labels y,z",
    "compare table.csv --target y --ignore z --arms scorecard",
    "impute table.csv --out out.csv --imputations 5 --no-target",
    "multilabel table.csv --labels y,z --learner chain --no-tune",
]


def run() -> Iterator[Measurement]:
    yield measure_help()
    with TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        yield from measure_cold_start(directory)
        for row_count, column_count in (USUAL, LARGE):
            write_table(directory, row_count, column_count)
            for command_line in COMMANDS:
                description = f"`wixlib {command_line}`, {row_count:,} × {column_count}"
                yield Measurement(description, time_command(command_line, directory), "s")


def measure_help() -> Measurement:
    python_ms = 1000 * time_cpu(lambda: subprocess.check_output([sys.executable, "-c", ""]), 15)[0]
    wixlib_ms = 1000 * time_cpu(lambda: subprocess.check_output([WIXLIB, "--help"]), 15)[0]
    limit = 3 * python_ms + 100
    return Measurement(
        "`wixlib --help`", wixlib_ms, "ms", python_ms, "bare Python", f"≤ {limit:.0f} ms", wixlib_ms <= limit
    )


def measure_cold_start(directory: Path) -> Iterator[Measurement]:
    def list_compiled_files() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in directory.rglob("*.nbc")}

    write_table(directory, *TINY)
    for command_line in COMMANDS:
        first, before = time_command(command_line, directory), list_compiled_files()
        second = time_command(command_line, directory)
        description = f"`wixlib {command_line}`, {TINY[0]} × {TINY[1]}"
        yield Measurement(
            description,
            second,
            "s",
            first,
            "its first run",
            "compiles nothing",
            before == list_compiled_files(),
        )


def write_table(directory: Path, row_count: int, column_count: int) -> None:
    generate_table(row_count, column_count).to_csv(directory / "table.csv", index=False)


def generate_table(row_count: int, column_count: int) -> pd.DataFrame:
    """Correlated numbers with 5% missing values, and two noisy labels, `y` and `z`."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(row_count, 3))
    values = factors @ rng.normal(size=(3, column_count)) + rng.normal(size=(row_count, column_count)) / 2
    table = pd.DataFrame(values.round(3)).mask(rng.random(values.shape) < 0.05).add_prefix("x")
    y, z = factors[:, :2].T + factors[:, 2] ** 2 + rng.normal(size=(2, row_count)) / 2 > 1
    return table.assign(y=y * 1, z=z * 1)


def time_command(command_line: str, directory: Path) -> float:
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "compiled")}
    command = [str(WIXLIB), *command_line.split()]
    return time_cpu(
        lambda: subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True)
    )[0]
