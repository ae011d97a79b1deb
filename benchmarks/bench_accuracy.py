"""Held-out accuracy on the real tables. Every drawing here is simulated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_wine, make_classification

from benchmarks.binary_datasets import DATASETS, load_split
from benchmarks.measure import Measurement
from wixlib.boosting import ComparisonPlan, simulated_crowd
from wixlib.comparison.arms import ArmSelection
from wixlib.comparison.paper import PAPER_SETS
from wixlib.tables import Split, Table, split_table

SEEDS = (0, 1, 2)
MIN_ACCURACIES = {"Madelon": 0.90, "Credit": 0.775, "Melbourne": 0.85}
EXPECTED_TO_BEAT_RAW = ("Madelon", "phoneme")
MIN_HELDOUT_ROWS = 1000


def run() -> Iterator[Measurement]:
    for name in ("Madelon", "phoneme", "Credit", "Adult"):
        yield from measure_default_protocol(name)
    for name in DATASETS:
        if name in MIN_ACCURACIES or len(load_split(name).heldout) >= MIN_HELDOUT_ROWS:
            yield from measure_guided_protocol(name)
    yield from measure_several_classes()
    for name in ("Credit", "Melbourne", "Madelon"):
        yield from measure_paper_protocol(name)


def calculate_accuracies(
    name: str, protocol: str, arms: list[str], seed: int, model_count: int | None = None
) -> dict[str, float]:
    return score_arms(load_split(name, seed, protocol), protocol, arms, seed, model_count)


def score_arms(
    split: Split, protocol: str, arms: list[str], seed: int, model_count: int | None = None
) -> dict[str, float]:
    drawings = simulated_crowd(split, protocol, model_count, seed)
    search = "race" if protocol == "paper" else None  # the full grid takes several minutes on each table
    plan = ComparisonPlan(split, drawings, protocol=protocol, search=search, seed=seed)
    plan.setup = replace(plan.setup, selection=ArmSelection(arms, "soft" if "soft" in arms else None))
    return plan.score_arms()["accuracy"]


def measure_default_protocol(name: str) -> Iterator[Measurement]:
    arms = ["raw_all", "scorecard", "soft", "soft_plus_raw", "random_boxes"]
    runs = [calculate_accuracies(name, "adaptive", arms, seed) for seed in SEEDS]
    for arm in arms:
        yield Measurement(f"{name}, adaptive, {arm}", float(np.mean([run[arm] for run in runs])))


def measure_guided_protocol(name: str) -> Iterator[Measurement]:
    arms = ["raw_all", "soft", "soft_plus_raw", "random_boxes"]
    runs = [calculate_accuracies(name, "guided", arms, seed) for seed in SEEDS]
    mean = {arm: float(np.mean([run[arm] for run in runs])) for arm in runs[0]}

    def describe_arm(arm: str) -> str:
        return f"{name}, {arm} (seeds: {', '.join(format(run[arm], '.3f') for run in runs)})"

    min_accuracy, blend, raw = MIN_ACCURACIES.get(name), mean["soft_plus_raw"], mean["raw_all"]
    target, met = (f"≥ {min_accuracy}", mean["soft"] >= min_accuracy) if min_accuracy else ("", None)
    yield Measurement(
        describe_arm("soft"), mean["soft"], "", mean["random_boxes"], "random_boxes", target, met
    )
    target, met = (
        ("ahead", blend > raw)
        if name in EXPECTED_TO_BEAT_RAW
        else ("at most 0.005 behind", blend >= raw - 0.005)
    )
    if min_accuracy:
        target, met = f"≥ {min_accuracy}, and {target}", met and blend >= min_accuracy
    yield Measurement(describe_arm("soft_plus_raw"), blend, "", raw, "raw_all", target, met)

    adaptive_runs = [
        calculate_accuracies(name, "adaptive", ["soft", "soft_plus_raw"], seed) for seed in SEEDS
    ]
    adaptive = float(np.mean([run["soft_plus_raw"] for run in adaptive_runs]))
    yield Measurement(
        f"{name}, adaptive soft_plus_raw", adaptive, "", blend, "guided", "no worse", adaptive >= blend
    )


def measure_several_classes() -> Iterator[Measurement]:
    datasets = {
        "wine": load_wine(return_X_y=True),
        "digits 0 to 4": load_digits(n_class=5, return_X_y=True),
        "five generated classes": make_classification(4000, 12, n_informative=5, n_classes=5, random_state=0),
    }
    for name, (features, labels) in datasets.items():
        table, runs = Table.from_frame(pd.DataFrame(features).add_prefix("x").assign(y=labels)), []
        for seed in SEEDS:
            split = split_table(table, "y", seed=seed)
            runs.append(score_arms(split, "adaptive", ["raw_all", "soft", "soft_plus_raw"], seed))
        blend, raw = (float(np.mean([run[arm] for run in runs])) for arm in ("soft_plus_raw", "raw_all"))
        yield Measurement(
            f"{name}, soft_plus_raw", blend, "", raw, "raw_all", "within 0.01", blend >= raw - 0.01
        )


def measure_paper_protocol(name: str) -> Iterator[Measurement]:
    published = PAPER_SETS[name.lower()]
    accuracies = calculate_accuracies(name, "paper", ["raw_used", "paper"], SEEDS[0], published.models)
    for arm, published_accuracy, min_accuracy in [
        ("raw_used", published.data, 0.75),
        ("paper", published.features, 0.717),
    ]:
        target, met = (
            (f"≥ {min_accuracy}", accuracies[arm] >= min_accuracy) if name == "Credit" else ("", None)
        )
        yield Measurement(
            f"{name}, paper's protocol, {arm}",
            accuracies[arm],
            "",
            published_accuracy,
            "published",
            target,
            met,
        )
