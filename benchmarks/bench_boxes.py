"""The feature matrix, pair ranking and the gate on noise. All drawings here are simulated."""

import os
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
lazy from interpret.utils import measure_interactions

from benchmarks.measure import DATA_DIRECTORY, Measurement, compare_times, time_call
from wixlib.boxes import BoxFeatures, Drawings, Plot, choose_pairs, simulate_crowd
from wixlib.boxes.encodings import SOFT_WIDTH
from wixlib.boxes.sides import Interval
from wixlib.boxes.simulation import generate_random_boxes, select_best_random_boxes
from wixlib.tables import Split, Table, load_table, split_table


def run(
    row_count: int = 1_000_000, wide_column_count: int = 5000, drawing_count: int = 1000
) -> Iterator[Measurement]:
    madelon = split_table(
        load_table(DATA_DIRECTORY / "binary" / "madelon-train.csv.gz"),
        "label",
        test=load_table(DATA_DIRECTORY / "binary" / "madelon-valid.csv.gz"),
    )
    yield from measure_matrix(madelon, row_count)
    yield from measure_scoring(madelon)
    yield from measure_ranking(madelon)
    yield from measure_wide_table(wide_column_count)
    yield from measure_noise(drawing_count)


def measure_matrix(split: Split, row_count: int) -> Iterator[Measurement]:
    drawings = Drawings.of(split, simulate_crowd(split, "guided", choose_pairs(split, "guided"), 320))
    row_indices = np.random.default_rng(0).integers(len(split.train), size=row_count)
    frame = split.train[drawings.columns].iloc[row_indices].astype(float)
    for encoding in ("paper", "signed", "soft"):

        def transform(encoding: str = encoding) -> np.ndarray:
            return BoxFeatures(drawings, encoding).fit_transform(frame)

        BoxFeatures(drawings, encoding).fit_transform(frame[:10])  # loads the compiled loops
        seconds, features = time_call(transform, 3)
        head, size = features[:2000].copy(), features.nbytes
        del features
        peer_seconds, peer = time_call(partial(build_numpy_matrix, drawings, frame, encoding), 2)
        # Soft features are looked up in steps of half a percent of an axis.
        np.testing.assert_allclose(head, peer[:2000], atol=0.02 if encoding == "soft" else 0)
        del peer
        description = f"{encoding} matrix, {row_count:,} rows × {len(drawings.models)} models"
        yield compare_times(description, seconds, peer_seconds, "NumPy loop over boxes, on every core", 4)
        ratio = measure_peak_bytes(transform) / size
        yield Measurement(
            f"{description}: peak memory over output", ratio, "×", target="≤ 1.25", met=ratio <= 1.25
        )


def build_numpy_matrix(drawings: Drawings, frame: pd.DataFrame, encoding: str) -> np.ndarray:
    """The peer: vectorised over rows, column-major, skipping unbounded sides, one thread per core."""
    columns = {name: np.ascontiguousarray(frame[name]) for name in drawings.columns}
    if encoding == "soft":
        columns = {name: drawings.axes[name].transform(v).astype(np.float32) for name, v in columns.items()}
    out = np.zeros((len(frame), len(drawings.models)), np.float32, order="F")

    def fill_column(index: int) -> None:
        model, column = drawings.models[index], out[:, index]
        is_covered = np.zeros(len(frame), bool)
        for box in sorted(model.boxes, key=lambda box: box.area)[::-1]:
            sign = 1 if encoding == "paper" or box.label == drawings.classes[1] else -1
            weight = np.float32(sign * (model.accuracy or 0))
            sides = [
                (name, end, direction)
                for name, side in ((model.x, box.x), (model.y, box.y))
                if isinstance(side, Interval)
                for end, direction in ((side.low, 1), (side.high, -1))
                if np.isfinite(end)
            ]
            if encoding == "soft":
                membership: Any = weight
                for name, end, direction in sides:
                    distance = float(drawings.axes[name].transform(end)) - columns[name]
                    membership = membership / (1 + np.exp(distance * (direction / SOFT_WIDTH)))
                column += membership
            else:
                inside = np.ones(len(frame), bool)
                for name, end, direction in sides:
                    inside &= columns[name] >= end if direction > 0 else columns[name] <= end
                if encoding == "paper":
                    is_covered |= inside
                else:
                    np.putmask(column, inside, weight)
        if encoding == "paper":
            np.multiply(is_covered, weight, out=column)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(fill_column, range(len(drawings.models))))
    return out


def measure_scoring(split: Split) -> Iterator[Measurement]:
    pair = choose_pairs(split, "guided")[0]
    seconds, plot = time_call(lambda: Plot.of(split, pair.x, pair.y, "guided"), 20)
    yield Measurement("Making a plot of 2,000 rows", seconds * 1e3, "ms")
    task = plot.task(0)
    boxes = [box.to_json() for box in generate_random_boxes(task, 5, np.random.default_rng(0))]
    yield Measurement(
        "Scoring five boxes for the bar", time_call(lambda: task.bar(boxes), 200)[0] * 1e3, "ms"
    )


def measure_ranking(split: Split) -> Iterator[Measurement]:
    seconds = time_call(lambda: choose_pairs(split, "guided"), 3)[0]
    peer = time_call(partial(measure_interactions, split.train, split.train_labels))[0]
    yield compare_times(
        "Ranking Madelon's 124,750 pairs", seconds, peer, "interpret's measure_interactions", 20
    )


def measure_wide_table(columns: int) -> Iterator[Measurement]:
    values = np.random.default_rng(0).normal(size=(2668, columns))
    split = make_split(values, (values[:, 7] > 0) ^ (values[:, -2] > 0))
    seconds, pairs = time_call(lambda: choose_pairs(split, "guided"))
    found_planted_pair = {pairs[0].x, pairs[0].y} == {"c7", f"c{columns - 2}"}
    yield Measurement(
        f"Ranking {columns:,} columns", seconds, "s", target="finds the planted pair", met=found_planted_pair
    )
    peak = measure_peak_bytes(lambda: choose_pairs(split, "guided")) / 1e6
    yield Measurement(
        f"Ranking {columns:,} columns: peak memory", peak, "MB", target="≤ 500", met=peak <= 500
    )


def measure_noise(drawing_count: int) -> Iterator[Measurement]:
    """Use many tables, because drawings on one table are correlated. Half of the columns are nominal."""
    for columns in (10, 100):
        used_counts = dict.fromkeys(("paper", "guided"), 0)
        table_count = max(drawing_count // 20, 1)
        for seed in range(table_count):
            rng = np.random.default_rng(seed)
            values = pd.DataFrame(rng.normal(size=(2668, columns)))
            for column in range(0, columns, 2):
                values[column] = rng.choice(list("abcdefghijklmnopqrst"), len(values))
            split = make_split(values, rng.permutation(len(values)) % 2)
            for protocol in used_counts:
                pairs = choose_pairs(split, protocol, seed=seed)
                for index in range(20):
                    pair = pairs[index % len(pairs)]
                    task = Plot.of(split, pair.x, pair.y, protocol).task(index)
                    used_counts[protocol] += task.finish(select_best_random_boxes(task, 20, rng)).used
        paper, guided = (100 * count / (20 * table_count) for count in used_counts.values())
        description = f"Best of 20 random drawings used, on {columns} columns of noise"
        yield Measurement(f"{description}, guided", guided, "%", target="≤ 5", met=guided <= 5)
        yield Measurement(f"{description}, paper", paper, "%")


def make_split(values: np.ndarray | pd.DataFrame, labels: np.ndarray) -> Split:
    frame = pd.concat([pd.DataFrame(values).add_prefix("c"), pd.Series(labels, name="y", dtype=int)], axis=1)
    return split_table(Table.from_frame(frame), "y")


def measure_peak_bytes(function: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
