"""Queries on visits and their drawing tasks."""

import math
import random
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rest_framework.exceptions import NotFound

from crowd.models import AnyTask, AttentionTask, DrawingTask, Study, Visit
from crowd.selectors.recruitments import get_bonus_offer
from models_app.statements import SelectObjects
lazy from models_app.selectors.problems import get_pool_ids
lazy from wixlib.studies.simulation import get_swap_limit

State = DrawingTask.State
MAX_TASK_ID = 2**63 - 1

# The fields that closing a task reads. Any other loads on access.
PROBLEM_FIELDS = ("dataset", "target", "classes", "protocol", "seed", "training_file")
STUDY_FIELDS = (
    *("hide_names", "shown_points", "conditions", "attention_plots", "effort_seconds", "effort_edits"),
    *("questions", "debrief", *(f"problem__{name}" for name in PROBLEM_FIELDS)),
)
VISIT_FIELDS = (
    *("key", "state", "preview", "simulated", "plot_count", "code", "exclusion", "condition", "answers"),
    *("flags", "started_at", "seen_at", *(f"study__{name}" for name in STUDY_FIELDS)),
)
TASK_FIELDS = (
    *("visit", "pair", "seed", "state", "boxes", "revision"),
    *("seconds", "telemetry", "score_count", "opened_at", "closed_at"),
)
SAVED_TASK_FIELDS = (
    *(*TASK_FIELDS, "edits", "editor", "visit__key", "visit__state", "visit__seen_at"),
    *("visit__preview", "visit__simulated"),
    *("visit__study__problem__classes", "visit__study__problem__training_file"),
)


def _compile_task_lookup(model: Any) -> SelectObjects[Any]:
    return SelectObjects(lambda key, pk: model.objects.filter(pk=pk, visit__key=key), *SAVED_TASK_FIELDS)


def _compile_task_list(model: Any, lock: str) -> SelectObjects[Any]:
    fields = (*TASK_FIELDS, "bar_accuracy", *model.RESULT_FIELDS)
    return SelectObjects(lambda visit: model.objects.filter(visit=visit).order_by("pk"), *fields, lock=lock)


_select_task = {model: _compile_task_lookup(model) for model in (DrawingTask, AttentionTask)}
_select_tasks = {
    (model, lock): _compile_task_list(model, lock) for model in _select_task for lock in ("", "UPDATE")
}
_select_visit = SelectObjects(lambda key: Visit.objects.filter(key=key), "*", "study__*", "study__problem__*")
_select_visit_for_update = SelectObjects(
    lambda key: Visit.objects.filter(key=key), *VISIT_FIELDS, lock="UPDATE"
)


class TaskNotFoundError(NotFound):
    default_detail = "This visit has no such task."


@dataclass
class VisitTasks:
    """A visit's tasks in the order of assignment, without their edit logs."""

    visit: Visit
    drawing_tasks: list[DrawingTask]
    attention_tasks: list[AttentionTask]

    @property
    def all(self) -> list[AnyTask]:
        return [*self.drawing_tasks, *self.attention_tasks]

    def get_task(self, task_id: int) -> AnyTask:
        if task := next((task for task in self.all if task.api_id == task_id), None):
            return task
        raise TaskNotFoundError

    @property
    def open_task(self) -> AnyTask | None:
        return next((task for task in self.all if task.state == State.OPEN), None)

    @property
    def completed_count(self) -> int:
        """The number of completed drawing tasks."""
        return sum(task.is_completed for task in self.drawing_tasks)

    @property
    def can_swap(self) -> bool:
        limit = get_swap_limit(len(get_pool_ids(self.visit.study.problem)), self.visit.plot_count)
        return sum(task.state == State.SWAPPED for task in self.drawing_tasks) < limit

    @property
    def is_attention_task_due(self) -> bool:
        """Each attention plot follows a plot that is drawn at random for the visit."""
        if not (count := self.visit.study.attention_plots):
            return False
        positions = random.Random(self.visit.key).choices(range(self.visit.plot_count), k=count)
        return len(self.attention_tasks) < sum(position < self.completed_count for position in positions)

    @cached_property
    def bonus_offer(self) -> dict[str, Any] | None:
        return get_bonus_offer(self.visit)


def find_visit(key: str | None) -> Visit | None:
    return _select_visit.first(key) if key else None


def get_locked_visit(visit_key: str) -> Visit:
    """Lock the visit until the transaction ends."""
    if visit := _select_visit_for_update.first(visit_key):
        return visit
    raise TaskNotFoundError


def get_task_or_404(visit_key: str, task_id: int) -> AnyTask:
    """Return the task whose `api_id` is `task_id`, with the fields that a save and `get_sample` read."""
    model = AttentionTask if task_id > AttentionTask.API_ID_OFFSET else DrawingTask
    if task_id <= MAX_TASK_ID and (
        task := _select_task[model].first(visit_key, task_id - model.API_ID_OFFSET)
    ):
        return task
    raise TaskNotFoundError


def get_visit_tasks(visit: Visit, lock: str = "") -> VisitTasks:
    drawing_tasks = _select_tasks[DrawingTask, lock](visit.pk)
    attention_tasks = _select_tasks[AttentionTask, lock](visit.pk) if visit.study.attention_plots else []
    for task in (*drawing_tasks, *attention_tasks):
        task.visit = visit
    return VisitTasks(visit, drawing_tasks, attention_tasks)


def get_plot_count(study: Study) -> int:
    """Return the number of plots in a new visit, which never repeats a pair."""
    return min(study.plots_per_visit, study.problem.pool.count())


def get_remaining_effort_seconds(task: AnyTask) -> int:
    """Return the seconds until the task may be given up."""
    return max(0, math.ceil(task.visit.study.effort_seconds - task.elapsed_seconds))
