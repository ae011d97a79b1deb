"""Whether the drawing mattered: the crowd against random boxes and against the machine drawer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wixlib.boxes import Drawings, Protocol
from wixlib.comparison.statistics import ALPHA, compute_radius
from wixlib.tables import Split
lazy from wixlib.boxes import score_references

BOOTSTRAP_COUNT = 2000

type Verdict = dict[str, Any]  # the summary's `verdict`

_SUBJECTS = {
    "people": "People's boxes",
    "simulated": "Simulated drawers' boxes",
    "researcher": "The researcher's boxes",
    "mixed": "The pooled boxes",
    "pooled": "The pooled boxes",
}


def compute_verdict(split: Split, drawings: Drawings, protocol: Protocol | str, seed: int = 0) -> Verdict:
    """Run the randomisation test, and place the crowd between random boxes (0) and the machine drawer (1)."""
    references = score_references(split, drawings, protocol, seed)
    null_statistics = references.null_statistics
    p_value = (1 + int((null_statistics <= references.statistic).sum())) / (1 + len(null_statistics))
    scores = {"random": references.random, "crowd": [references.crowd], "machine": [references.machine]}
    return {
        "drawn_by": drawings.drawn_by,
        "drawings": references.drawing_count,
        "rows": len(references.heldout_indices),
        "random_crowds": len(null_statistics),
        "p_value": p_value,
        "clear": p_value < ALPHA,
        "log_loss": {name: float(np.mean([score.loss for score in scores[name]])) for name in scores},
        "accuracy": {name: float(np.mean([score.accuracy for score in scores[name]])) for name in scores},
        **estimate_position(references.gains, [model.participant for model in references.models], seed),
    }


def estimate_position(gains: np.ndarray, participants: Sequence[int | str | None], seed: int) -> Verdict:
    """Place the crowd by its mean gain per drawing, since a large crowd's scorecard is good with any boxes.

    `gains` has the decrease in held-out log loss from each drawing, from the machine drawer and from random
    boxes on its plot. A drawing with no participant is resampled alone, as are those of a sole participant.
    """
    codes = pd.factorize(np.array(participants, object))[0]
    has_participants = codes.max() > 0 or codes.max() > codes.min()
    is_alone = (codes < 0) | (not has_participants)
    units = np.unique_inverse(np.where(is_alone, -1 - np.arange(len(codes)), codes)).inverse_indices
    crowd, machine, random = gains.T
    lead, machine_lead, unit_count = (
        float(np.mean(crowd - random)),
        np.mean(machine - random),
        int(units.max()) + 1,
    )
    counts = np.random.default_rng([seed, 5]).multinomial(
        unit_count, [1 / unit_count] * unit_count, BOOTSTRAP_COUNT
    )
    weights = counts[:, units] / counts[:, units].sum(axis=1, keepdims=True)

    def compute_interval(estimate: float, influences: np.ndarray) -> list[float] | None:
        """A t interval on the bootstrap's standard error: percentiles undercover with few participants."""
        if unit_count < 2:
            return None
        standard_error = (weights @ influences).std() * np.sqrt(unit_count / (unit_count - 1))
        radius = compute_radius(standard_error, unit_count - 1)
        return [estimate - radius, estimate + radius]

    position = interval = None
    if machine_lead > max((weights @ (machine - random)).std(), 1e-9):  # otherwise the scale has no length
        position = float(lead / machine_lead)
        # A ratio has no bounded interval unless that of its denominator excludes 0 (Fieller's theorem).
        if (machine_interval := compute_interval(machine_lead, machine - random)) and machine_interval[0] > 0:
            residuals = crowd - random - position * (machine - random)
            interval = compute_interval(position, residuals / machine_lead)
    return {
        "resampled": "participants" if has_participants else "drawings",
        "gain": {
            "random": float(random.mean()),
            "crowd": float(crowd.mean()),
            "machine": float(machine.mean()),
        },
        "difference": lead,
        "difference_ci95": compute_interval(lead, crowd - random),
        "position": position,
        "position_ci95": interval,
    }


def describe_verdict(verdict: Verdict) -> str:
    outcome = "were better than" if verdict["clear"] else "were not clearly better than"
    test = (
        f"{_SUBJECTS[verdict['drawn_by']]} {outcome} random boxes on the same plots (randomisation test, "
        f"p = {verdict['p_value']:.3f})."
    )
    if verdict["position"] is None:
        return f"{test} The machine drawer had no clear lead over random boxes on these plots."
    bounds = verdict["position_ci95"]
    interval = (
        "95% interval {:z.0%} to {:z.0%}".format(*bounds) if bounds else "too uncertain for an interval"
    )
    position = f"{verdict['position']:z.0%} of the machine drawer's lead over them"
    return f"{test} A drawing had {position} ({interval})."
