"""A problem's sequences of adaptive rounds, and their learning curves."""

from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from django.db.models import QuerySet

from models_app.models import Pair, Problem, Round
from wixlib.boxes import CurvePoint, get_protocol, has_plateaued

DRY_RUN_SEQUENCE = "dry-run"  # no condition's name starts with it


def get_dry_run_sequence(condition: str) -> str:
    return f"{DRY_RUN_SEQUENCE}:{condition}" if condition else DRY_RUN_SEQUENCE


def get_sequence_condition(sequence: str) -> str:
    return sequence.partition(":")[2] if sequence.startswith(DRY_RUN_SEQUENCE) else sequence


@dataclass(frozen=True)
class LearningCurve:
    """The rounds of one sequence, from round 0, whose scorecard is at chance."""

    sequence: str
    rounds: list[Round]

    @property
    def simulated(self) -> bool:
        return self.rounds[-1].simulated

    @property
    def is_dry_run(self) -> bool:
        return self.sequence.startswith(DRY_RUN_SEQUENCE)

    @property
    def condition(self) -> str:
        return get_sequence_condition(self.sequence)

    @property
    def has_plateaued(self) -> bool:
        return has_plateaued([CurvePoint(r.drawing_count, r.loss, r.accuracy) for r in self.rounds])


def get_displayed_pairs(problem: Problem, simulated: bool) -> QuerySet[Pair]:
    """Return the pool, and the plots of the rounds that simulated drawers, or else participants, led to."""
    return problem.pairs.exclude(round__simulated=not simulated)


def get_learning_curves(problem: Problem) -> list[LearningCurve]:
    """Return the curve of each sequence that has issued a plot, with the dry runs' last."""
    if not get_protocol(problem.protocol).adaptive:
        return []
    groups = groupby(problem.rounds.order_by("sequence", "number"), attrgetter("sequence"))
    return sorted(
        (LearningCurve(name, list(rounds)) for name, rounds in groups), key=attrgetter("is_dry_run")
    )
