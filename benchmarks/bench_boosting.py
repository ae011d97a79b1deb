"""`BoostSearch` beside GridSearchCV, FLAML and version 0.1.0."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from xgboost import XGBClassifier
lazy from flaml import AutoML

from benchmarks.baseline import BASELINE_NAME, get_baseline_program
from benchmarks.binary_datasets import load_split
from benchmarks.measure import Measurement, compare_times, time_call
from wixlib.boosting import BoostSearch
from wixlib.boosting.choices import PAPER_GRID
from wixlib.tables import Split

GRID_ROWS = 600  # of phoneme; on Madelon, GridSearchCV takes half an hour
NARROW_DATASETS = ("phoneme", "Credit", "Telco")
TIMING_SCRIPT = """
import sys, time, numpy
from wixlib.boosting import BoostSearch
data, start = numpy.load(sys.argv[1]), time.perf_counter()
search = BoostSearch().fit(data["train"], data["train_labels"])
print(time.perf_counter() - start, search.score(data["heldout"], data["heldout_labels"]))
"""


def run() -> Iterator[Measurement]:
    yield from compare_with_grid_search()
    yield from compare_with_baseline()
    yield from map(compare_with_flaml, ("phoneme", "Credit", "Madelon"))
    yield compare_race_with_grid()


def compare_with_grid_search() -> Iterator[Measurement]:
    split = load_split("phoneme")
    features, labels = split.train[:GRID_ROWS].to_numpy(np.float32), split.train_labels[:GRID_ROWS]
    # One single-threaded process per core is the peer's fastest configuration.
    peer = GridSearchCV(XGBClassifier(n_jobs=1), dict(PAPER_GRID), cv=5, n_jobs=-1)
    peer_seconds, _ = time_call(lambda: peer.fit(features, labels))
    seconds, grid = time_call(lambda: BoostSearch("grid").fit(features, labels))
    yield compare_times("Full grid, phoneme", seconds, peer_seconds, "GridSearchCV", 3)
    difference = np.abs(grid.cv_results_["mean_test_score"] - peer.cv_results_["mean_test_score"]).max()
    is_equal = bool(difference == 0 and grid.best_params_ == peer.best_params_)
    yield Measurement(
        "Largest difference from GridSearchCV's scores",
        difference,
        target="0, and the same best_params_",
        met=is_equal,
    )
    seconds, _ = time_call(lambda: BoostSearch().fit(features, labels))
    yield compare_times("Race, phoneme", seconds, peer_seconds, "GridSearchCV", 8)


def compare_race_with_grid() -> Measurement:
    splits = [load_split(name) for name in NARROW_DATASETS]
    race, grid = (float(np.mean([_score_search(s, split) for split in splits])) for s in ("race", "grid"))
    description = f"Race, mean held-out accuracy on {len(splits)} tables"
    return Measurement(description, race, "", grid, "full grid", "within 0.005", race >= grid - 0.005)


def compare_with_baseline() -> Iterator[Measurement]:
    """Both versions get the same arrays and every core."""
    split = load_split("Madelon")
    data = {
        name: np.asarray(getattr(split, name))
        for name in ("train", "train_labels", "heldout", "heldout_labels")
    }
    with TemporaryDirectory() as directory:
        np.savez(Path(directory, "data.npz"), allow_pickle=False, **data)
        (seconds, score), (peer_seconds, peer_score) = (
            map(
                float,
                subprocess.check_output([python, "-c", TIMING_SCRIPT, "data.npz"], cwd=directory).split(),
            )
            for python in (sys.executable, get_baseline_program("python"))
        )
    yield compare_times("Race, Madelon", seconds, peer_seconds, BASELINE_NAME, 3)
    yield Measurement(
        "Race, accuracy on Madelon", score, "", peer_score, BASELINE_NAME, "≥ 0.86", score >= 0.86
    )


def compare_with_flaml(name: str) -> Measurement:
    """FLAML gets twice the time. Both use one thread, and the scores are the means of three seeds."""
    runs = []
    for seed in range(3):
        split = load_split(name, seed)
        search = BoostSearch(n_jobs=1)
        seconds, _ = time_call(partial(search.fit, split.train, split.train_labels))
        peer = AutoML(
            time_budget=2 * seconds, estimator_list=["xgboost", "lgbm"], n_jobs=1, seed=seed, verbose=0
        )
        peer.fit(split.train, split.train_labels, task="classification")
        scores = [
            balanced_accuracy_score(split.heldout_labels, fit.predict(split.heldout))
            for fit in (search, peer)
        ]
        runs.append([seconds, *scores])
    seconds, score, peer_score = np.mean(runs, axis=0).tolist()
    met = score >= max(peer_score, 0.86 if name == "Madelon" else 0)
    target = "≥ FLAML, and 0.86 on Madelon"
    return Measurement(f"Race, {name} ({seconds:.1f} s)", score, "", peer_score, "FLAML", target, met)


def _score_search(search: str, split: Split) -> float:
    fit = BoostSearch(search).fit(split.train, split.train_labels)
    return balanced_accuracy_score(split.heldout_labels, fit.predict(split.heldout))
