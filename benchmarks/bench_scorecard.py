"""The scorecard, the adaptive gate and the bonus, with simulated drawers of mixed skill.

imodels needs an older scikit-learn, so the peers run in the interpreter that WIXLIB_PEER_PYTHON names, with
imodels, six, interpret-core and scikit-learn<1.10 installed. Without it they are left out.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_wine, make_classification
from sklearn.metrics import balanced_accuracy_score

from benchmarks.binary_datasets import load_split
from benchmarks.measure import Measurement
from wixlib.boosting import ComparisonPlan
from wixlib.boosting.inputs import RawInputs
from wixlib.boxes import (
    PROTOCOLS,
    Box,
    BoxScorecard,
    Drawings,
    Plot,
    Task,
    choose_pairs,
    generate_simulated_drawings,
    screen_columns,
    simulate_drawing,
)
from wixlib.boxes.simulation import select_best_random_boxes
from wixlib.experiments import run_locally
from wixlib.tables import Split, Table, split_table

SEEDS = range(3)
MIN_ACCURACIES = {"Madelon": 0.85, "phoneme": 0.855, "Credit": 0.775, "Adult": None}
MULTICLASS_NAMES = ("wine", "digits 0 to 4", "five classes")
MAX_RULES = 30
PEER_SCRIPT = Path(__file__).with_name("scorecard_peers.py")


def run() -> Iterator[Measurement]:
    yield from measure_accuracy()
    yield from measure_gate()
    yield from measure_short_scorecards()
    yield from measure_multiclass()
    yield from measure_bonus()


def measure_accuracy() -> Iterator[Measurement]:
    for name, min_accuracy in MIN_ACCURACIES.items():
        few, many = (score_scorecards(name, count)[0] for count in (40, 160))
        target = min_accuracy or score_raw_columns(name) - 0.005
        yield Measurement(f"{name}: scorecard, 40 drawings", few, target=f"≥ {target:.3f}", met=few >= target)
        target = few - 0.003
        yield Measurement(
            f"{name}: scorecard, 160 drawings", many, target=f"≥ {target:.3f}", met=many >= target
        )


def measure_gate() -> Iterator[Measurement]:
    for name in MIN_ACCURACIES:
        attempts = [attempt for seed in SEEDS for attempt in simulate_study(name, seed, 40)[2]]
        half = Box(0, (0, 0.5), (0, 1))
        drawings = [(task, [Box(task.get_majority_label(half), half.x, half.y)]) for task, _ in attempts]
        blind = float(np.mean([task.goal.passes(task.bar(boxes)) for task, boxes in drawings]))
        simulated = float(np.mean([passes for _, passes in attempts]))
        yield Measurement(f"{name}: gate, half-plot box", blind, target="≤ 0.15", met=blind <= 0.15)
        yield Measurement(f"{name}: gate, simulated drawers", simulated, target="≥ 0.8", met=simulated >= 0.8)


def measure_short_scorecards() -> Iterator[Measurement]:
    results = {name: score_scorecards(name, 160, MAX_RULES) for name in MIN_ACCURACIES}
    for name, (accuracy, condition_count) in results.items():
        yield Measurement(f"{name}: scorecard, {MAX_RULES} rules", accuracy)
        yield Measurement(f"{name}: scorecard, conditions per rule", condition_count)
    if not (python := os.environ.get("WIXLIB_PEER_PYTHON")):
        return
    mean = float(np.mean([accuracy for accuracy, _ in results.values()]))
    runs = [score_peers(python, get_split(name, seed)) for name in MIN_ACCURACIES for seed in SEEDS]
    for peer in runs[0]:
        accuracy, condition_count = np.mean([scores[peer] for scores in runs], axis=0).tolist()
        target, met = ("", None) if peer == "EBM" else ("≥ peer + 0.01", mean >= accuracy + 0.01)
        yield Measurement(f"Mean: scorecard, {MAX_RULES} rules", mean, "", accuracy, peer, target, met)
        if condition_count:
            yield Measurement(f"Mean: {peer}, conditions per rule", condition_count)


def measure_multiclass() -> Iterator[Measurement]:
    for name in MULTICLASS_NAMES:
        accuracy, _ = score_scorecards(name, PROTOCOLS["adaptive"].default_model_count)
        raw = score_raw_columns(name)
        yield Measurement(
            f"{name}: scorecard", accuracy, "", raw, "raw_all", "≥ peer − 0.05", accuracy >= raw - 0.05
        )


def measure_bonus() -> Iterator[Measurement]:
    for protocol in PROTOCOLS:
        earned = []
        for seed in range(200):
            rng = np.random.default_rng(seed)
            frame = pd.DataFrame({"a": rng.random(800), "b": rng.random(800), "y": np.arange(800) % 2})
            task = Plot.of(split_table(Table.from_frame(frame), "y"), "a", "b", protocol).task(seed)
            earned.append(task.earns_bonus(select_best_random_boxes(task, 100, rng), 0.5))
        rate = float(np.mean(earned))
        yield Measurement(f"{protocol}: bonus by probing noise", rate, target="≤ 0.05", met=rate <= 0.05)


@cache
def get_split(name: str, seed: int) -> Split:
    if name in MIN_ACCURACIES:
        return load_split(name, seed)
    if name == "five classes":
        X, y = make_classification(6000, 15, n_informative=6, n_classes=5, class_sep=1.5, random_state=0)
    else:
        X, y = load_wine(return_X_y=True) if name == "wine" else load_digits(n_class=5, return_X_y=True)
    return split_table(Table.from_frame(pd.DataFrame(X).add_prefix("x").assign(y=y)), "y", seed=seed)


@cache
def simulate_study(name: str, seed: int, count: int) -> tuple[Split, Drawings, list[tuple[Task, bool]]]:
    """Submit `count` drawings, used or not. Also return each issued task, and whether its gate was passed."""
    split, attempts = get_split(name, seed), []

    def draw(task: Task, task_seed: int) -> tuple[Box, ...] | None:
        boxes = simulate_drawing(task, task_seed)
        attempts.append((task, boxes is not None))
        return boxes

    pool = choose_pairs(split, "adaptive", seed=seed)
    drawings = generate_simulated_drawings(split, "adaptive", pool, count, seed, draw=draw)
    models = [drawing.model for _, drawing in zip(range(count), drawings, strict=False)]
    return split, Drawings.of(split, models), attempts


def score_scorecards(name: str, count: int, max_rules: int | None = None) -> tuple[float, float]:
    """Return the mean balanced held-out accuracy, and the mean number of conditions per rule."""
    results = []
    for seed in SEEDS:
        split, drawings, _ = simulate_study(name, seed, count)
        scorecard = BoxScorecard(drawings, max_rules).fit(split.train, split.train_labels)
        accuracy = balanced_accuracy_score(split.heldout_labels, scorecard.predict(split.heldout))
        results.append((accuracy, scorecard.get_rules().condition_count.mean()))
    accuracy, condition_count = np.mean(results, axis=0).tolist()
    return accuracy, condition_count


def score_raw_columns(name: str) -> float:
    accuracies = []
    for seed in SEEDS:
        split = get_split(name, seed)
        plan = ComparisonPlan(split, Drawings.of(split, []), arms=["raw_all"], seed=seed)
        accuracies.append(run_locally(plan).summary["arms"]["raw_all"]["accuracy"])
    return float(np.mean(accuracies))


def score_peers(python: str, split: Split) -> dict[str, list[float]]:
    """Return each peer's balanced accuracy and conditions per rule, on the columns that pass the screen."""
    kinds = {name: split.kinds[name] for name in screen_columns(split)}
    inputs = RawInputs.fit(split.train, kinds)
    with TemporaryDirectory() as directory:
        path = Path(directory) / "split.npz"
        np.savez(
            path,
            train=inputs.transform(split.train),
            heldout=inputs.transform(split.heldout),
            train_labels=split.train_labels,
            heldout_labels=split.heldout_labels,
            nominal_mask=inputs.nominal_mask,
        )
        return json.loads(subprocess.check_output([python, "-I", PEER_SCRIPT, path, str(MAX_RULES)]))
