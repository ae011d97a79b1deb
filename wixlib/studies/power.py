"""The power of the report's two tests, by resampling a pilot of simulated participants."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from wixlib.boxes import Drawings, Pair, get_protocol
from wixlib.boxes.references import MAX_DRAWINGS, References, score_references
from wixlib.boxes.simulation import get_task_budget
from wixlib.comparison.statistics import ALPHA
from wixlib.comparison.verdict import estimate_position
from wixlib.errors import InputError
from wixlib.progress import ProgressCallback, ignore_progress
from wixlib.studies.conditions import compute_max_t
from wixlib.studies.simulation import Design, SimulatedStudy
from wixlib.tables import Split

PILOT_PARTICIPANT_COUNT = 240
PILOT_GROUP_SIZE = 30  # per sequence of rounds
SHORT_PILOT_GROUP_SIZE = 10
SHORT_PILOT_COUNT = 3  # for each full one
GROUP_SIZES = (5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 70, 100, 150, 200, 300, 500, 1000)
BLOCK_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 100, 200)
TRIAL_COUNT = 2000
REFIT_TRIAL_COUNT = 50  # where each trial fits scorecards
NULL_CROWD_COUNT = 3  # per trial
MIN_SAMPLED_PLOTS = 30
MIN_POINT_COUNT = 4
MAX_POWER = 0.99  # the curve ends here


@dataclass(frozen=True)
class PowerCurve:
    participant_counts: list[int]  # over all conditions
    powers: list[float]
    pilot_participant_count: int
    pilot_difference: float  # what the simulated drawers showed
    block_size: int

    def get_required_count(self, power: float) -> int | None:
        """Interpolate the first crossing of `power`, and round it up to whole blocks."""
        index = next((index for index, value in enumerate(self.powers) if value >= power), None)
        if index is None:
            return None
        segment = slice(max(index - 1, 0), index + 1)
        count = np.interp(power, self.powers[segment], self.participant_counts[segment])
        return self.block_size * math.ceil(count / self.block_size)


def estimate_condition_power(
    split: Split,
    protocol: str,
    pool: Sequence[Pair],
    design: Design,
    difference: float,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> PowerCurve:
    """The first two conditions differ in mean skill by `difference`, and any others lie midway."""
    point_counts = list(design.point_counts.values())
    point_counts *= 2 if len(point_counts) == 1 else 1
    # Conditions with equal point counts are the same to a simulated drawer, so they share a sample.
    pilot_design = Design({str(count): count for count in point_counts}, design.plot_count)
    pilot_count = math.ceil(PILOT_PARTICIPANT_COUNT / PILOT_GROUP_SIZE / len(pilot_design.point_counts))
    # Under "adaptive", a small study resembles only a pilot's first participants, so short pilots add more.
    is_adaptive = get_protocol(protocol).adaptive
    sizes = [PILOT_GROUP_SIZE, *[SHORT_PILOT_GROUP_SIZE] * SHORT_PILOT_COUNT * is_adaptive] * pilot_count
    skills = np.zeros((len(point_counts), len(sizes), PILOT_GROUP_SIZE))
    rng = np.random.default_rng([seed, 10])
    for index, size in enumerate(sizes):
        pilot = SimulatedStudy(split, protocol, pool, pilot_design, int(rng.integers(2**53)))
        for block in range(size):
            progress((sum(sizes[:index]) + block) / sum(sizes), "Simulating participants")
            pilot.add_blocks()
        skills[:, index] = skills[:, index - 1]  # a short pilot repeats the end of the previous one
        skills[:, index, :size] = [pilot.get_skills()[str(count)] for count in point_counts]
    if not skills.any():
        raise InputError("No simulated participant finished a plot, so the power cannot be estimated.")
    pilot_difference = float(skills[0].mean() - skills[1].mean())
    means = np.zeros((len(skills), 1))
    means[:2, 0] = math.copysign(difference, pilot_difference) * np.array([0.5, -0.5])

    powers: list[float] = []
    for size in GROUP_SIZES:
        if len(powers) >= MIN_POINT_COUNT and powers[-1] >= MAX_POWER:
            break
        indices = _get_arrival_indices(size) if is_adaptive else slice(None)
        groups = skills[:, :, indices].reshape(len(skills), -1)
        powers.append(
            _resample_condition_power(groups - groups.mean(axis=1, keepdims=True) + means, size, rng)
        )
    powers = np.minimum.accumulate(powers[::-1])[::-1].tolist()  # a dip is sampling noise
    counts = [len(skills) * size for size in GROUP_SIZES[: len(powers)]]
    return PowerCurve(counts, powers, sum(sizes) * len(pilot.sequences), abs(pilot_difference), len(skills))


def estimate_verdict_power(
    split: Split,
    protocol: str,
    pool: Sequence[Pair],
    design: Design,
    difference: float,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> PowerCurve:
    """`difference` is the verdict's position, from random boxes (0) to the machine drawer (1).

    A crowd at that position is modelled as a mixture of simulated and random drawings.
    """
    pilot = SimulatedStudy(split, protocol, pool, design, seed)
    while pilot.used_count < MAX_DRAWINGS and pilot.task_count < get_task_budget(MAX_DRAWINGS):
        progress(0.5 * pilot.used_count / MAX_DRAWINGS, "Simulating participants")
        pilot.add_blocks()
    drawings = Drawings.of(split, [drawing.model for drawing in pilot.drawings])
    references = score_references(split, drawings, protocol, seed) if drawings.models else None
    position = references and estimate_position(references.gains, [None] * len(references.models), seed)
    if not references or not position or (position["position"] or 0) <= 0:
        raise InputError("Simulated drawers do not beat random boxes here, so the power cannot be estimated.")
    skilled_fraction = min(difference / position["position"], 1)
    trial_count = TRIAL_COUNT // 4 if get_protocol(protocol).adaptive else REFIT_TRIAL_COUNT
    block_size, rng = len(design.point_counts), np.random.default_rng([seed, 11])

    counts: list[int] = []
    powers: list[float] = []
    for count in (block_size * block_count for block_count in BLOCK_COUNTS):
        progress(0.5 + 0.5 * len(counts) / len(BLOCK_COUNTS), "Resampling the drawings")
        drawing_count = max(1, round(count * pilot.used_count / len(pilot.participants)))
        counts.append(count)
        powers.append(_resample_verdict_power(references, drawing_count, skilled_fraction, trial_count, rng))
        is_complete = len(powers) >= MIN_POINT_COUNT and powers[-1] >= MAX_POWER
        if is_complete or drawing_count >= references.drawing_count:
            break
    return PowerCurve(counts, powers, len(pilot.participants), position["position"], block_size)


def _get_arrival_indices(size: int) -> np.ndarray:
    """Choose the pilot's participants that resemble a group of `size`. Skill varies more in later rounds."""
    later_indices = np.arange(PILOT_GROUP_SIZE // 2, PILOT_GROUP_SIZE)
    indices = np.concatenate([np.arange(PILOT_GROUP_SIZE), np.resize(later_indices, size)])
    return indices[:size]


def _resample_condition_power(groups: np.ndarray, size: int, rng: np.random.Generator) -> float:
    """One permutation of each trial estimates the critical value, which varies little between trials."""
    values = np.concatenate([rng.choice(group, (TRIAL_COUNT, size)) for group in groups], axis=1)
    sizes = np.full(len(groups), size)
    critical_value = np.quantile(compute_max_t(rng.permuted(values, axis=1), sizes), 1 - ALPHA)
    return float(np.mean(compute_max_t(values, sizes) > critical_value))


def _resample_verdict_power(
    references: References,
    drawing_count: int,
    skilled_fraction: float,
    trial_count: int,
    rng: np.random.Generator,
) -> float:
    """Use a normal approximation, because a full test per trial would fit 99 scorecards."""
    # Early plots have the clearest patterns, and a small study draws only those.
    candidate_count = min(max(2 * drawing_count, MIN_SAMPLED_PLOTS), references.drawing_count)
    statistics = np.empty((trial_count, 1 + NULL_CROWD_COUNT))
    for row in statistics:
        indices = rng.permutation(candidate_count)[:drawing_count]
        fractions = [skilled_fraction] + [0.0] * NULL_CROWD_COUNT
        row[:] = [references.sample_statistic(indices, fraction, rng) for fraction in fractions]
    null_variance = statistics[:, 1:].var(axis=1, ddof=1).mean()
    leads = statistics[:, 1:].mean(axis=1) - statistics[:, 0]
    lead_variance = max(leads.var(ddof=1) - null_variance / NULL_CROWD_COUNT, 1e-12)
    critical_value = NormalDist().inv_cdf(1 - ALPHA) * math.sqrt(null_variance)
    return NormalDist().cdf((leads.mean() - critical_value) / math.sqrt(lead_variance))
