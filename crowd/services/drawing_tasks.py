"""Assign, save, submit and give up drawing tasks. Every public function is idempotent."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.utils import timezone

from crowd.drawing.edits import Edit, append_edits
from crowd.drawing.practice import ATTENTION_MIN_ACCURACY
from crowd.drawing.score_counts import buffer_score_count, is_last_in_batch, pop_score_count
from crowd.models import AnyTask, AttentionTask, DrawingTask, Visit
from crowd.schemas import DISPLAY_DIMENSIONS
from crowd.selectors.questionnaires import is_questionnaire_due
from crowd.selectors.screens import build_screen, get_sample
from crowd.selectors.visits import (
    VisitTasks,
    get_locked_visit,
    get_remaining_effort_seconds,
    get_task_or_404,
    get_visit_tasks,
)
from crowd.services.quality import match_drawing, update_flags
from crowd.services.visits import finish_visit, lock_visit, record_activity
from models_app.errors import ConflictError
from models_app.group_commit import group_commits
from models_app.models import Phi
from models_app.models.counters import CounterStripe, increment_counter
from models_app.selectors.problems import get_pair
from models_app.services.phis import save_phi, score_phi
from models_app.services.rounds import claim_pair, select_pool_pair, start_round_if_due
from models_app.statements import Select, insert_row, update_row
from wixlib.boxes import Task, get_protocol, parse_boxes

State = DrawingTask.State
STALE_REVISION_MESSAGE = "This drawing was changed in another tab or window."
TASK_CLOSED_MESSAGE = "This plot was finished in another tab or window."

type Telemetry = Mapping[str, int] | None

_select_pooled_tasks = Select(
    lambda problem_id, visit_id: (
        DrawingTask.objects.filter(pooled=True, pair__problem=problem_id)
        .exclude(pair__in=DrawingTask.objects.filter(visit=visit_id).values("pair"))
        .order_by("pk")[:10]
    ),
    *("pk", "pair"),
)


def assign_first_task(visit: Visit) -> None:
    with lock_visit(visit):
        if not visit.started_at:
            raise ConflictError("Please agree to take part first.")
        record_activity(visit)
        if not (tasks := get_visit_tasks(visit)).drawing_tasks:
            if is_questionnaire_due(visit):
                raise ConflictError("Please answer the questions first.")
            _assign_task(tasks)


def count_score_request(task: AnyTask) -> None:
    """Write once per batch of requests. The next save, or closing the task, writes the remainder."""
    is_last = is_last_in_batch(key := (task.visit.key, task.api_id))
    buffer_score_count(key)
    if is_last:
        _update_open_task(task, {})


def save_edits(
    visit_key: str,
    task_id: int,
    editor: str,
    base: int,
    edits: Sequence[Edit],
    seconds: float,
    telemetry: Telemetry = None,
) -> int:
    """Append the edits that the browser tab `editor` made after revision `base`, and return the revision.

    A tab that got no response resends its edits, possibly with more; only the new ones are appended.
    If another tab has saved since `base`, the save is rejected.
    """
    task = get_task_or_404(visit_key, task_id)
    for edit in edits:
        parse_boxes(edit["boxes"], task.class_count)
    record_activity(task.visit)  # first, because a visit with a saved drawing resumes even without funds
    while not _try_save_edits(task, editor, base, edits, seconds, telemetry):
        task = get_task_or_404(visit_key, task_id)
    return task.revision


def submit_task(
    visit_key: str, task_id: int, revision: int, seconds: float, telemetry: Telemetry = None
) -> dict[str, Any]:
    """Accept the saved drawing if its validation score passes, and return the next screen.

    The test rows decide only the bonus.
    """
    saved_task = get_task_or_404(visit_key, task_id)
    sample = get_sample(saved_task)
    phi = _score_saved_drawing(saved_task, sample)  # before the transaction, which holds SQLite's write lock
    with _lock_task(visit_key, task_id) as (task, tasks):
        if task.state == State.OPEN:
            if not revision == saved_task.revision == task.revision:
                raise ConflictError(STALE_REVISION_MESSAGE)
            task.telemetry, task.seconds = _merge_telemetry(task, telemetry), _clamp_seconds(task, seconds)
            _accept_drawing(task, tasks, sample, phi)
            _close_task(task, tasks, State.SUBMITTED)
        elif (task.state, task.revision) != (State.SUBMITTED, revision):
            raise ConflictError(TASK_CLOSED_MESSAGE)
    if not task.visit.preview:
        start_round_if_due(task.visit.study.problem, task.visit.condition)
    return build_screen(tasks)


def give_up_task(visit_key: str, task_id: int, seconds: float, telemetry: Telemetry = None) -> dict[str, Any]:
    """Swap the task after the minimum effort, and return the next screen.

    With no swap left, skip it, so that every visit can finish.
    """
    with _lock_task(visit_key, task_id) as (task, tasks):
        if task.state == State.OPEN:
            if remaining_seconds := get_remaining_effort_seconds(task):
                raise ConflictError(f"Please try this plot for {remaining_seconds} s more.")
            if (remaining_edits := task.visit.study.effort_edits - task.revision) > 0:
                raise ConflictError(f"Please draw or change a box first ({remaining_edits} more to go).")
            task.telemetry, task.seconds = _merge_telemetry(task, telemetry), _clamp_seconds(task, seconds)
            can_swap = isinstance(task, DrawingTask) and tasks.can_swap
            _close_task(task, tasks, State.SWAPPED if can_swap else State.SKIPPED)
    return build_screen(tasks)


def _assign_task(tasks: VisitTasks) -> None:
    """Open a task on a pair that is new to this visit. The caller holds the visit's lock."""
    task = DrawingTask(visit=tasks.visit, pair_id=_choose_pair(tasks), seed=secrets.randbits(62))
    insert_row(task)
    tasks.drawing_tasks.append(task)


def _choose_pair(tasks: VisitTasks) -> int:
    visit, problem = tasks.visit, tasks.visit.study.problem
    seen_pair_ids, protocol = [task.pair_id for task in tasks.drawing_tasks], get_protocol(problem.protocol)
    if visit.preview:
        return select_pool_pair(problem, seen_pair_ids, len(seen_pair_ids), None)
    # A condition passes through the pool on its own, so that all conditions draw each plot equally often.
    if protocol.adaptive or visit.condition:
        return claim_pair(problem, seen_pair_ids, visit.condition)
    for task_id, pair_id in _select_pooled_tasks(problem.pk, visit.pk):
        if update_row(DrawingTask(pk=task_id), {"pooled": False}, pooled=True):
            return pair_id
    task_index = increment_counter(problem.pk, CounterStripe.Kind.ISSUED)
    # A ranked pool is shuffled, so that arrival time does not decide difficulty. The paper's already is.
    return select_pool_pair(problem, seen_pair_ids, task_index, problem.seed if protocol.guided else None)


def _try_save_edits(
    task: AnyTask, editor: str, base: int, edits: Sequence[Edit], seconds: float, telemetry: Telemetry
) -> bool:
    """Compare and swap on `revision`. Return False if another request has saved since `task` was read."""
    if task.state != State.OPEN:
        raise ConflictError(TASK_CLOSED_MESSAGE)
    if base > task.revision or (base < task.revision and editor != task.editor):
        raise ConflictError(STALE_REVISION_MESSAGE)
    changes: dict[str, object] = {"seconds": _clamp_seconds(task, seconds)}
    if telemetry:
        changes["telemetry"] = _merge_telemetry(task, telemetry)
    if new_edits := edits[task.revision - base :]:
        changes |= {
            "boxes": new_edits[-1]["boxes"],
            "edits": append_edits(task.edits, task.boxes, new_edits),
            "revision": task.revision + len(new_edits),
            "editor": editor,
        }
    if not _update_open_task(task, changes, revision=task.revision):
        return False
    for field, value in changes.items():
        setattr(task, field, value)
    return True


def _update_open_task(task: AnyTask, changes: Mapping[str, object], **conditions: object) -> bool:
    """Write `changes` and the buffered score count. Return whether the task is open and matches."""
    key = (task.visit.key, task.api_id)
    count = pop_score_count(key)
    is_updated = update_row(task, changes, {"score_count": count}, state=State.OPEN, **conditions)
    if is_updated:
        task.score_count += count
    elif conditions:  # the caller retries
        buffer_score_count(key, count)
    return is_updated


def _merge_telemetry(task: AnyTask, telemetry: Telemetry) -> dict[str, int]:
    """Keep the latest sizes and the highest counts, so that a repeated request changes nothing."""
    return task.telemetry | {
        name: value if name in DISPLAY_DIMENSIONS else max(value, task.telemetry.get(name, 0))
        for name, value in (telemetry or {}).items()
    }


def _clamp_seconds(task: AnyTask, seconds: float) -> float:
    """Clamp the browser's `seconds` between the stored value and the task's age."""
    return round(max(task.seconds, min(seconds, task.elapsed_seconds)), 1)


@contextmanager
def _lock_task(visit_key: str, task_id: int) -> Iterator[tuple[AnyTask, VisitTasks]]:
    """Open a transaction, lock the visit and its tasks, and record the activity."""
    with group_commits(), transaction.atomic():
        visit = get_locked_visit(visit_key)
        record_activity(visit)  # may lock the study, whose holder may be waiting for a pooled task's row
        tasks = get_visit_tasks(visit, lock="UPDATE")
        yield tasks.get_task(task_id), tasks


def _score_saved_drawing(task: AnyTask, sample: Task) -> Phi | None:
    """Return the unsaved Φ model that accepting the task would store, if any."""
    visit = task.visit
    if isinstance(task, AttentionTask) or visit.preview or task.state != State.OPEN:
        return None
    pair = get_pair(visit.study.problem, task.pair_id)
    return score_phi(pair, task.seed, sample.snap_boxes(task.boxes), visit.simulated)


def _accept_drawing(task: AnyTask, tasks: VisitTasks, sample: Task, phi: Phi | None) -> None:
    """Set the task's results. Its drawing becomes a Φ model, which inherits the visit's exclusion."""
    visit, boxes = task.visit, parse_boxes(task.boxes)
    if shortfall := sample.goal.describe_shortfall(score := sample.bar(boxes)):
        raise ConflictError(shortfall)
    task.bar_accuracy = score.accuracy
    if isinstance(task, AttentionTask):
        task.passed = (score.accuracy or 0) >= ATTENTION_MIN_ACCURACY
        return
    if (offer := tasks.bonus_offer) and offer["uses_test_rows"]:
        task.earned_bonus = sample.earns_bonus(boxes, offer["percent"] / 100)
    if phi:
        phi.exclusion, phi.sequence, phi.seconds = visit.exclusion, visit.condition, task.seconds
        task.phi = save_phi(phi)
        match_drawing(task, sample.plot)


def _close_task(task: AnyTask, tasks: VisitTasks, state: DrawingTask.State) -> None:
    task.state, task.closed_at = state, timezone.now()
    fields = ["state", "seconds", "closed_at", "bar_accuracy", "telemetry", *task.RESULT_FIELDS]
    _update_open_task(task, {name: getattr(task, name) for name in fields})
    update_flags(tasks)
    if tasks.is_attention_task_due:
        tasks.attention_tasks.append(AttentionTask(visit=task.visit, seed=secrets.randbits(62)))
        insert_row(tasks.attention_tasks[-1])
    elif tasks.completed_count < task.visit.plot_count:
        _assign_task(tasks)
    else:
        finish_visit(task.visit)
