"""The randomisation test's false-positive rate, power and time. Every drawing here is simulated."""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from benchmarks.binary_datasets import load_split
from benchmarks.measure import Measurement
from wixlib.boxes import Box, Drawings, Task, choose_pairs, generate_simulated_drawings, simulate_drawing
from wixlib.boxes.simulation import draw_randomly
from wixlib.comparison.verdict import compute_verdict

DRAWING_COUNT = 20
NULL_RUN_COUNT = 200
POWER_RUN_COUNT = 30


def run() -> Iterator[Measurement]:
    for protocol in ("guided", "adaptive"):
        rate, _ = run_tests("phoneme", protocol, draw_randomly, NULL_RUN_COUNT)
        yield Measurement(f"False positives, {protocol}", rate, target="≤ 0.07", met=rate <= 0.07)
        for name in ("phoneme", "Madelon"):
            rate, seconds = run_tests(name, protocol, simulate_drawing, POWER_RUN_COUNT)
            yield Measurement(f"Power, {name}, {protocol}", rate, target="≥ 0.9", met=rate >= 0.9)
            yield Measurement(f"One test, {name}, {protocol}", seconds, "s", target="< 5 s", met=seconds < 5)


def run_tests(
    name: str, protocol: str, draw: Callable[[Task, int], Sequence[Box] | None], run_count: int
) -> tuple[float, float]:
    """Return the fraction of crowds, each on its own split, that beat random boxes, and a test's CPU time."""
    outcomes = []
    for seed in range(run_count):
        split = load_split(name, seed, protocol)
        pairs = choose_pairs(split, protocol, seed=seed)
        crowd = generate_simulated_drawings(split, protocol, pairs, DRAWING_COUNT, seed, draw=draw)
        drawings = Drawings.of(split, [drawing.model for drawing in crowd])
        start = time.process_time()
        is_clear = bool(drawings.models) and compute_verdict(split, drawings, protocol, seed)["clear"]
        outcomes.append([is_clear, time.process_time() - start])
    rate, seconds = np.mean(outcomes, axis=0).tolist()
    return rate, seconds
