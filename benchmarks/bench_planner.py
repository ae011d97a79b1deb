"""The planner's power against random boxes, beside that of fresh studies of simulated participants."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from benchmarks.binary_datasets import load_split
from benchmarks.measure import Measurement
from wixlib.boxes import Box, Drawings, Task, choose_pairs, simulate_drawing
from wixlib.boxes.simulation import draw_randomly
from wixlib.comparison.verdict import compute_verdict
from wixlib.studies.power import estimate_verdict_power
from wixlib.studies.simulation import Design, SimulatedStudy

STUDY_COUNT = 60
DESIGN = Design({"first": None, "second": None}, plot_count=5)
BLOCK_COUNT = 2
SKILLED_FRACTION = 0.2


def run() -> Iterator[Measurement]:
    for protocol in ("adaptive", "guided"):
        actual, position = run_studies(protocol, SKILLED_FRACTION)
        split = load_split("phoneme", 0, protocol)
        curve = estimate_verdict_power(split, protocol, choose_pairs(split, protocol), DESIGN, position)
        predicted = curve.powers[curve.participant_counts.index(BLOCK_COUNT * curve.block_size)]
        name, is_met = f"Predicted power, {protocol}, position {position:.2f}", abs(predicted - actual) <= 0.1
        yield Measurement(name, predicted, "", actual, "fresh studies", "± 0.1", is_met)
    rate, _ = run_studies("adaptive", 0)
    yield Measurement("False positives, two sequences of rounds", rate, target="≤ 0.07", met=rate <= 0.07)


def draw_mixed(skilled_fraction: float, task: Task, seed: int, ability: float) -> Sequence[Box] | None:
    is_skilled = np.random.default_rng(seed).random() < skilled_fraction
    return simulate_drawing(task, seed, ability) if is_skilled else draw_randomly(task, seed)


def run_studies(protocol: str, skilled_fraction: float) -> tuple[float, float]:
    """Return the fraction of studies that beat random boxes, and their position over all drawings."""
    split = load_split("phoneme", 0, protocol)
    pool, verdicts = choose_pairs(split, protocol), []
    for seed in range(1, STUDY_COUNT + 1):
        study = SimulatedStudy(split, protocol, pool, DESIGN, seed, partial(draw_mixed, skilled_fraction))
        study.add_blocks(BLOCK_COUNT)
        drawings = Drawings.of(split, [drawing.model for drawing in study.drawings])
        if drawings.models:
            verdicts.append(compute_verdict(split, drawings, protocol, seed))
    crowd, machine, random = (
        sum(verdict["gain"][name] * verdict["drawings"] for verdict in verdicts)
        for name in ("crowd", "machine", "random")
    )
    return sum(verdict["clear"] for verdict in verdicts) / STUDY_COUNT, (crowd - random) / (machine - random)
