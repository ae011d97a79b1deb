"""A participant's skill, measured on test rows, which the accuracy bar never scores."""

from collections.abc import Sequence
from typing import NamedTuple

from wixlib.boxes.task import MIN_NET_SCORE, Boxes, Task

SKILL_DESCRIPTION = (
    "The participant's net score on test rows that the accuracy bar never scored, as a fraction of the "
    "machine drawer's on the same plots. 0 is chance, and a plot given up scores 0."
)


class PlotScore(NamedTuple):
    """The net scores of a participant and of the machine drawer on one plot."""

    net: float
    machine: float


def score_plot(task: Task, boxes: Boxes | None) -> PlotScore:
    """`boxes` is None for a plot given up. `task` has all of its points, so conditions share a reference."""
    return PlotScore(_compute_net_score(task, boxes or ()), _compute_net_score(task, task.machine_boxes))


def compute_skill(scores: Sequence[PlotScore]) -> float:
    """Dividing by the machine drawer's score corrects for difficulty. The floor covers unlearnable plots."""
    machine_total = max(sum(score.machine for score in scores), MIN_NET_SCORE * len(scores))
    return sum(score.net for score in scores) / machine_total


def _compute_net_score(task: Task, boxes: Boxes) -> float:
    score = task.score_test(boxes)
    return (score.correct - task.chance * score.covered) / (len(task.test) * (1 - task.chance))
