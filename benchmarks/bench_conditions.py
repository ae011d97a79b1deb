"""The test between conditions and its planner, on phoneme. Every participant here is simulated."""

from collections.abc import Iterator

import numpy as np

from benchmarks.binary_datasets import load_split
from benchmarks.measure import Measurement
from wixlib.boxes import choose_pairs
from wixlib.studies.conditions import compare_conditions
from wixlib.studies.power import estimate_condition_power
from wixlib.studies.simulation import Design, SimulatedStudy

STUDY_COUNT = 200
PLOT_COUNT = 3
GROUP_SIZE = 6
REDUCED_POINT_COUNT = 60


def run() -> Iterator[Measurement]:
    for protocol in ("guided", "adaptive"):
        yield from measure_protocol(protocol)


def measure_protocol(protocol: str) -> Iterator[Measurement]:
    split, rng = load_split("phoneme", 0, protocol), np.random.default_rng(0)
    pool = choose_pairs(split, protocol)

    def simulate_study(*point_counts: int | None) -> list[list[float]]:
        design = Design({str(index): count for index, count in enumerate(point_counts)}, PLOT_COUNT)
        study = SimulatedStudy(split, protocol, pool, design, int(rng.integers(2**53)))
        study.add_blocks(GROUP_SIZE)
        return list(study.get_skills().values())

    null_studies = np.array([simulate_study(None, None) for _ in range(STUDY_COUNT)])
    # Conditions do not inform each other, so the slow simulations are regrouped for the other measurements.
    full = null_studies.reshape(-1, GROUP_SIZE)
    regrouped = np.concatenate([rng.permutation(full).reshape(-1, 8, GROUP_SIZE) for _ in range(4)])
    for studies in (null_studies, regrouped):
        rate = get_rejection_rate(studies)
        name = f"False positives, {protocol}, {studies.shape[1]} conditions"
        yield Measurement(name, rate, target="≤ 0.07", met=rate <= 0.07)

    reduced = np.array([simulate_study(REDUCED_POINT_COUNT)[0] for _ in range(STUDY_COUNT // 2)])
    actual = get_rejection_rate(np.stack([full, np.resize(reduced, full.shape)], axis=1))
    design = Design({"full": None, "reduced": REDUCED_POINT_COUNT}, PLOT_COUNT)
    curve = estimate_condition_power(split, protocol, pool, design, full.mean() - reduced.mean())
    predicted = curve.powers[curve.participant_counts.index(2 * GROUP_SIZE)]
    is_met = abs(predicted - actual) <= 0.1
    yield Measurement(f"Predicted power, {protocol}", predicted, "", actual, "fresh studies", "± 0.1", is_met)


def get_rejection_rate(studies: np.ndarray) -> float:
    results = (
        compare_conditions({str(index): group for index, group in enumerate(study.tolist())}, seed)
        for seed, study in enumerate(studies)
    )
    return float(np.mean([result["clear"] for result in results]))
