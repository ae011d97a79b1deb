"""The practice plot and the attention plots: synthetic Gaussian clusters on a circle."""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
lazy import pandas as pd

from wixlib.boxes import Goal, Plot, Task, get_protocol
from wixlib.tables import Kind, Split

CLASSES = ("Circles", "Triangles", "Squares", "Diamonds", "Plus signs", "Stars", "Hourglasses", "Crosses")
GOAL = Goal(min_accuracy=0.5, min_coverage=0.3)
ROWS_PER_CLASS = 600
SHOWN_PER_CLASS = 50
LABEL_NOISE = 0.06  # so that participants do not expect 100% accuracy
# The gate admits a careless drawing, or the bar would lead everyone to the planted answer.
ATTENTION_GOAL = Goal(min_accuracy=0.5, min_coverage=0.6)
ATTENTION_MIN_ACCURACY = 0.85


@cache
def get_practice_task(class_count: int) -> Task:
    """The clusters lie on a circle, clockwise from the upper left."""
    rng = np.random.default_rng(0)
    labels = (np.arange(ROWS_PER_CLASS * class_count) % class_count).astype(np.int8)
    clusters = (labels + (rng.random(len(labels)) < LABEL_NOISE)) % class_count
    angles = 2 * np.pi * (3 / 8 - clusters / class_count)
    return replace(_create_task(labels, angles, min(0.7, 2.8 / class_count), rng), goal=GOAL)


@lru_cache(maxsize=256)
def get_attention_task(class_count: int, seed: int) -> Task:
    """Pure, separate clusters. Two classes alternate over four, so no half of the plot is the answer."""
    rng = np.random.default_rng(seed)
    cluster_count = max(4, class_count)
    clusters = np.arange(ROWS_PER_CLASS * class_count) % cluster_count
    labels = rng.permutation(class_count).astype(np.int8)[clusters % class_count]
    angles = 2 * np.pi * (1 / 8 + rng.uniform(-0.04, 0.04) + clusters / cluster_count)
    return replace(_create_task(labels, angles, 1.6 / cluster_count, rng), goal=ATTENTION_GOAL)


def _create_task(labels: np.ndarray, angles: np.ndarray, std: float, rng: np.random.Generator) -> Task:
    class_count = int(labels.max()) + 1
    frame = pd.DataFrame(rng.normal(5 + 2.8 * np.c_[np.cos(angles), np.sin(angles)], std), columns=["x", "y"])
    kinds = dict.fromkeys(("x", "y"), Kind.CONTINUOUS)
    split = Split(frame, labels, frame.iloc[:0], labels[:0], kinds, "shape", CLASSES[:class_count])
    # The paper protocol's axes keep the clusters round; rank axes would make them square.
    size = SHOWN_PER_CLASS * class_count
    protocol = replace(get_protocol("paper"), shown_size=size, validation_size=size)
    return Plot.of(split, "x", "y", protocol).task(0)
