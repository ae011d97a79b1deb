"""Queries for a study's models and the participants who drew them."""

from dataclasses import dataclass
from typing import Any, Self

from django.db.models import Exists, OuterRef, Prefetch, QuerySet

from crowd.models import DrawingTask, Study, Visit
from crowd.selectors.quality import get_display_size, get_input_device, get_matching_rules
from models_app.models import Pair, Phi
from models_app.selectors.problems import get_task
from models_app.selectors.rounds import get_sequence_condition

# Base querysets for lookups by id across all studies. Callers apply the access rule.
STUDY_MODELS = Phi.objects.select_related("pair__problem__study").filter(problem__study__isnull=False)
STUDY_PAIRS = Pair.objects.select_related("problem__study").filter(problem__study__isnull=False)
PARTICIPANT_VISITS = Visit.objects.select_related("study").filter(preview=False)


def get_study_models(study: Study) -> QuerySet[Phi]:
    """Return the models, newest first. Prefetching instead of joining keeps a large OFFSET fast."""
    tasks = DrawingTask.objects.select_related("visit").only(
        "phi", "visit__stored_number", "visit__condition"
    )
    return study.problem.phis.prefetch_related("pair", Prefetch("task", tasks)).order_by("-pk")


def get_participant_visits(study: Study) -> QuerySet[Visit]:
    """Return the visits, newest first, with the task fields that `VisitSummary` reads."""
    tasks = DrawingTask.objects.only("visit", "state", "seconds", "phi", "telemetry")
    return study.visits.filter(preview=False).prefetch_related(Prefetch("tasks", tasks)).order_by("-pk")


def get_drawn_pairs_first(pairs: QuerySet[Pair], simulated: bool, pair_count: int) -> list[Pair]:
    """Return up to `pair_count` pairs by rank: those that have a used model, and then the others."""
    phis = Phi.objects.filter(problem=OuterRef("problem"), pair=OuterRef("pk"), exclusion="")
    drawn = list(pairs.filter(Exists(phis.filter(simulated__in=[simulated], used__in=[True])))[:pair_count])
    return [*drawn, *pairs.exclude(pk__in=[pair.pk for pair in drawn])[:pair_count]][:pair_count]


def get_model_task(phi: Phi) -> DrawingTask | None:
    """Return the task that produced `phi`, or None for a dry run's model."""
    return getattr(phi, "task", None)


def get_model_view(study: Study, pair: Pair, phi: Phi) -> dict[str, Any]:
    """Return the plot of `phi`, with the points that its participant saw."""
    point_count = study.get_setting("shown_points", get_sequence_condition(phi.sequence))
    return get_task(pair, phi.task_seed).limit_shown(point_count).get_view()


@dataclass(frozen=True)
class VisitSummary:
    visit: Visit
    model_count: int
    abandoned_count: int
    seconds: float
    input_device: str
    display_size: dict[str, int | None]
    matching_rules: list[str]

    @classmethod
    def from_visit(cls, visit: Visit) -> Self:
        tasks = visit.tasks.all()
        return cls(
            visit,
            model_count=sum(bool(task.phi_id) for task in tasks),
            abandoned_count=sum(task.state in (task.State.SWAPPED, task.State.SKIPPED) for task in tasks),
            seconds=sum(task.seconds for task in tasks),
            input_device=get_input_device(tasks),
            display_size=get_display_size(tasks),
            matching_rules=get_matching_rules(visit.study, visit),
        )
