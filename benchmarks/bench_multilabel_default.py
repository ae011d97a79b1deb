"""`wixlib multilabel` with its defaults beside version 0.1.0's, in CPU time from start to exit."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.baseline import BASELINE_NAME, list_wixlib_programs
from benchmarks.bench_multilabel_scale import generate_table
from benchmarks.measure import Measurement, compare_times, time_cpu

COLUMN_COUNT, LABEL_COUNT = 30, 10
WARM_UP_ROW_COUNT = 200  # fills Numba's cache
MAX_LOSS_INCREASE = 0.001  # under one standard error on 5,000 test rows


def run(row_count: int = 20_000) -> Iterator[Measurement]:
    programs = list_wixlib_programs()
    for program in programs:
        measure_default(program, WARM_UP_ROW_COUNT)
    (seconds, loss), (peer_seconds, peer_loss) = (measure_default(program, row_count) for program in programs)
    yield compare_times(
        f"CPU time on {row_count:,} × {COLUMN_COUNT}", seconds, peer_seconds, BASELINE_NAME, 2
    )
    target, met = f"at most {MAX_LOSS_INCREASE} higher", loss <= peer_loss + MAX_LOSS_INCREASE
    yield Measurement("Hamming loss", loss, "", peer_loss, BASELINE_NAME, target, met)


def measure_default(program: str, row_count: int) -> tuple[float, float]:
    """Return the CPU seconds and the Hamming loss on the last quarter, which both versions hold out."""
    X, Y = generate_table(row_count, COLUMN_COUNT, LABEL_COUNT)
    labels = pd.DataFrame(Y).add_prefix("y")
    table, train_count = pd.DataFrame(X).add_prefix("x").join(labels), row_count * 3 // 4
    command = [
        program,
        "multilabel",
        "train.csv",
        "--test",
        "test.csv",
        "--labels",
        ",".join(labels),
        "--json",
    ]
    with TemporaryDirectory() as directory:
        table[:train_count].to_csv(Path(directory, "train.csv"), index=False)
        table[train_count:].to_csv(Path(directory, "test.csv"), index=False)
        seconds, output = time_cpu(lambda: subprocess.check_output(command, cwd=directory))
    return seconds, json.loads(output)["hamming_loss"]
