"""The rules that flag a visit. They run when a task closes, and no payment reads a flag."""

import json
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256

from crowd.models import AttentionTask, BaseTask, DrawingTask, Visit
from crowd.schemas import INPUT_DEVICES, Flag
from crowd.selectors.quality import get_input_device
from crowd.selectors.visits import VisitTasks
from models_app.statements import Select, save_fields
from wixlib.boxes import Plot

MIN_SECONDS_PER_PLOT = 1.5
MIN_SECONDS_PER_BOX = 0.5
MAX_PAGE_SCORE_RATE = 10  # per second; score.js sends at most one request per 120 ms
SCORE_ALLOWANCE = 40
SCORE_ALLOWANCE_PER_EDIT = 20  # for a client that does not report its requests
MIN_COPIED_SIDES = 6
MIN_FINE_AXIS_EDGES = 30  # on a coarser axis, independent drawings often coincide

_select_original = Select(
    lambda fingerprint: DrawingTask.objects.filter(fingerprint=fingerprint).order_by("pk")[:1],
    *("visit", "visit__stored_number"),
)


def match_drawing(task: DrawingTask, plot: Plot) -> None:
    """Set the task's fingerprint and its earliest match in the study, without saving."""
    side_count = sum(
        len({bound for box in task.boxes for bound in box[name] if bound is not None and 0 < bound < 1})
        for name, axis in (("x", plot.x_axis), ("y", plot.y_axis))
        if len(axis.edges) >= MIN_FINE_AXIS_EDGES
    )
    # Keys move a box in fixed steps, so keyboard drawings repeat without being copied.
    if not side_count or get_input_device([task]) == "keyboard":
        return
    boxes = sorted(json.dumps([box["label"], box["x"], box["y"]]) for box in task.boxes)
    task.fingerprint = sha256(json.dumps([task.visit.study_id, boxes]).encode()).hexdigest()[:32]
    for visit_id, stored_number in _select_original(task.fingerprint):
        task.matched_participant = Visit(pk=visit_id, stored_number=stored_number).number
        task.matched_side_count = side_count


def update_flags(visit_tasks: VisitTasks) -> None:
    """Store the evidence for each flag. The caller holds the visit's lock, and every task is closed."""
    visit, tasks = visit_tasks.visit, visit_tasks.all
    evidence = {
        Flag.ATTENTION: _check_attention(visit_tasks.attention_tasks),
        Flag.SPEED: _check_speed(tasks),
        Flag.PROBING: _check_probing(tasks),
        Flag.UNTRUSTED_INPUT: _check_input(tasks),
        Flag.COPIED: _check_copies(visit_tasks.drawing_tasks),
    }
    if (flags := {flag.value: text for flag, text in evidence.items() if text}) != visit.flags:
        visit.flags = flags
        save_fields(visit, "flags")


def _check_attention(tasks: Sequence[AttentionTask]) -> str:
    failed_count = sum(not task.passed for task in tasks)
    return f"Failed {failed_count} of {len(tasks)} attention plots." if failed_count else ""


def _check_speed(tasks: Sequence[BaseTask]) -> str:
    durations = [
        task.elapsed_seconds
        for task in tasks
        if task.elapsed_seconds < MIN_SECONDS_PER_PLOT + MIN_SECONDS_PER_BOX * len(task.boxes)
    ]
    if not durations or 2 * len(durations) < len(tasks):
        return ""
    return f"Finished {len(durations)} of {len(tasks)} plots in {sum(durations):.1f} s in total."


def _check_probing(tasks: Sequence[BaseTask]) -> str:
    """A long drag sends many requests, so only those that the task page cannot have sent count."""
    for task in tasks:
        explained_count = min(
            task.telemetry.get("scores", 0) + SCORE_ALLOWANCE_PER_EDIT * task.revision,
            MAX_PAGE_SCORE_RATE * task.elapsed_seconds,
        )
        if task.score_count > explained_count + SCORE_ALLOWANCE:
            return f"Requested {task.score_count:,} scores in {task.elapsed_seconds:.0f} s on one plot."
    return ""


def _check_input(tasks: Sequence[BaseTask]) -> str:
    """Some accessibility extensions synthesize a click now and then, so a majority of edits is required."""
    count = sum(
        2 * task.telemetry.get("untrusted", 0) > sum(task.telemetry.get(name, 0) for name in INPUT_DEVICES)
        for task in tasks
    )
    return f"Scripted events made most edits on {count} of {len(tasks)} plots." if count else ""


def _check_copies(tasks: Sequence[DrawingTask]) -> str:
    side_counts = Counter[int | None]()
    for task in tasks:
        side_counts[task.matched_participant] += task.matched_side_count
    for number, side_count in side_counts.most_common(1):
        if side_count >= MIN_COPIED_SIDES:
            count = sum(task.matched_participant == number for task in tasks)
            return f"Repeated an earlier drawing of worker {number} on {count} of {len(tasks)} plots."
    return ""
