"""Synthetic splits, and a naive reference implementation of box containment."""

from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from wixlib.tables import Kind, Split


def create_split(columns, labels):
    frame = pd.DataFrame(columns)
    by_dtype = {"f": Kind.CONTINUOUS, "i": Kind.INTEGER, "M": Kind.DATE}
    kinds = {name: by_dtype.get(dtype.kind, Kind.NOMINAL) for name, dtype in frame.dtypes.items()}
    for name in frame:
        if kinds[name] == Kind.NOMINAL:
            frame[name] = frame[name].astype("str").astype("category")
    labels = np.asarray(labels, np.int8)
    classes = ("no", "yes") if labels.max() < 2 else tuple("abcdefgh"[: labels.max() + 1])
    return Split(frame, labels, frame[:0], labels[:0], kinds, "class", classes)


def hold_out_rows(split, train_count):
    return replace(
        split,
        train=split.train[:train_count],
        train_labels=split.train_labels[:train_count],
        heldout=split.train[train_count:],
        heldout_labels=split.train_labels[train_count:],
    )


def create_interaction_split(seed=0, class_count=2, row_count=3000):
    """Return a split in which `c` and `d` decide the class where a > 0, and `b` decides it elsewhere."""
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.uniform(-1, 1, (4, row_count))
    labels = (np.where(a > 0, c * np.sign(d), b) + 1) / 2 * class_count // 1
    labels = np.where(rng.random(row_count) < 0.1, rng.integers(class_count, size=row_count), labels)
    return hold_out_rows(create_split({"a": a, "b": b, "c": c, "d": d}, labels), row_count * 2 // 3)


def create_edge_case_split(row_count=400, seed=0):
    """Return a split with one column per edge case."""
    rng = np.random.default_rng(seed)
    labels = np.arange(row_count) % 2
    missing_mask = rng.random(row_count) < 0.15
    towns = np.where(rng.random(row_count) < 0.1, [f"hamlet {row}" for row in range(row_count)], "Lyon")
    towns = np.where(
        rng.random(row_count) < 0.2 + 0.5 * labels,
        "Paris",
        np.where(rng.random(row_count) < 0.3, "Nice", towns),
    )
    timestamps = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**11, size=row_count), "ms")
    return create_split(
        {
            "smooth": rng.normal(size=row_count) + labels,
            "ties": rng.poisson(0.3 + labels),
            "outliers": np.where(rng.random(row_count) < 0.01, 50_000, rng.random(row_count)),
            "gappy": np.where(missing_mask, np.nan, rng.integers(10, size=row_count) / 10),
            "close": 1 + rng.integers(4, size=row_count) * 2.0**-52,
            "huge": rng.choice([-1.7e308, -1e-300, 0, 5e-324, 1.7e308], row_count),
            "town": pd.Series(towns).mask(missing_mask[::-1]),
            "colour": rng.choice(["red", "green", "blue"], row_count),
            "day": pd.Series(timestamps.normalize()).mask(missing_mask),
            "moment": timestamps,
            "constant": np.where(missing_mask, np.nan, 7.0),
        },
        labels,
    )


def create_noise_split(seed, column_count=6, row_count=2000):
    rng = np.random.default_rng(seed)
    frame = {
        f"c{n}": rng.normal(size=row_count)
        if n % 2
        else rng.choice(list("abcdefghijklmnopqrstuvwxyz"), row_count)
        for n in range(column_count)
    }
    return create_split(frame, rng.permutation(row_count) % 2)


def find_smallest_box_naively(boxes, x, y):
    """Return the smallest (label, (left, right), (bottom, top)) that contains the point."""
    matches = [box for box in boxes if box[1][0] <= x <= box[1][1] and box[2][0] <= y <= box[2][1]]
    return min(
        matches, key=lambda box: round((box[1][1] - box[1][0]) * (box[2][1] - box[2][0]), 8), default=None
    )


_bounds = st.lists(st.sampled_from([0, 0.25, 0.5, 1]) | st.floats(0, 1), min_size=2, max_size=2).map(sorted)
plot_boxes = st.lists(
    st.fixed_dictionaries({"label": st.sampled_from([0, 1]), "x": _bounds, "y": _bounds}), max_size=8
)
