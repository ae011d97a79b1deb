"""The split's detectors: false positives on null tables, and a forest's accuracy on tables with structure."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import balanced_accuracy_score

from benchmarks.measure import Measurement
from tests.wixlib.tables import generators
from wixlib.errors import InputError
from wixlib.tables import NO_COLUMN, Split

NULL_SEEDS = range(1000, 1200)
PLANTED_SEEDS = range(1000, 1020)


def run() -> Iterator[Measurement]:
    for name, make_frame in generators.NULL_GENERATORS.items():
        rate = float(np.mean([_is_affected(make_frame(seed)) for seed in NULL_SEEDS]))
        yield Measurement(f"False positives: {name}", rate, target="≤ 0.01", met=rate <= 0.01)
    planted = {
        "every row twice": lambda seed: pd.concat([generators.make_noise(seed)] * 2),
        "100 patients × 12 rows": generators.make_patients,
        "random walks": generators.make_random_walks,
    }
    for name, make_frame in planted.items():
        frames = [make_frame(seed) for seed in PLANTED_SEEDS]
        score = float(np.mean([_score_forest(generators.split_frame(frame)) for frame in frames]))
        yield Measurement(f"Accuracy without signal: {name}", score, target="≤ 0.55", met=score <= 0.55)
        if name != "every row twice":  # copies cannot be disabled
            splits = (
                generators.split_frame(f, group_column=NO_COLUMN, time_column=NO_COLUMN) for f in frames
            )
            yield Measurement(f"With detection off: {name}", float(np.mean(list(map(_score_forest, splits)))))


def _is_affected(frame: pd.DataFrame) -> bool:
    try:
        split = generators.split_frame(frame)
    except InputError:
        return True
    return bool(split.train_structure or split.leaks)


def _score_forest(split: Split) -> float:
    columns = ["x0", "x1", "x2", "x3"]
    forest = ExtraTreesClassifier(20, random_state=0).fit(split.train[columns], split.train_labels)
    return balanced_accuracy_score(split.heldout_labels, forest.predict(split.heldout[columns]))
