"""The payloads of the drawing API. None may contain a validation or test row.

Only the bonus result of a submitted task depends on a test score.
"""

import math
from functools import lru_cache
from operator import itemgetter
from typing import Any

from crowd.drawing import practice
from crowd.models import AnyTask, AttentionTask, DrawingTask, Visit
from crowd.selectors.questionnaires import is_questionnaire_due
from crowd.selectors.recruitments import get_ending
from crowd.selectors.visits import VisitTasks, get_remaining_effort_seconds, get_task_or_404, get_visit_tasks
from models_app.selectors.problems import get_pair, get_task
from wixlib.boxes import BONUS_MIN_COVERAGE, Task
from wixlib.boxes.board import build_board

PREVIEW_INSTRUCTIONS = "This was a preview, so there is no completion code and no model was stored."


def get_screen(visit: Visit) -> dict[str, Any]:
    tasks = get_visit_tasks(visit)
    # Read the tasks before the visit's state: the last submit, in another tab, closes both atomically.
    if tasks.drawing_tasks and not tasks.open_task:
        visit.refresh_from_db(fields=["state", "code"])
    return build_screen(tasks)


def build_screen(tasks: VisitTasks) -> dict[str, Any]:
    visit = tasks.visit
    screen = {
        "preview": visit.preview,
        "plots": visit.plot_count and visit.plot_count + visit.study.attention_plots,
        "done": sum(task.is_completed for task in tasks.all),
        "board": None,
        "task": None,
        "ending": None,
        "bonus_result": _get_bonus_result(tasks),
    }
    if visit.state == Visit.State.ARRIVED:
        return screen | {"stage": "consent"}
    if task := tasks.open_task:
        sample = get_sample(task).limit_shown(visit.get_setting("shown_points"))
        # Synthetic points must not pass for the study's columns.
        hide_names = isinstance(task, AttentionTask) or visit.get_setting("hide_names")
        board = build_board(sample, visit.study.problem.target, hide_names)
        return screen | {"stage": "drawing", "board": board, "task": _get_task_state(task, tasks)}
    if is_questionnaire_due(visit):
        return screen | {"stage": "questionnaire"}
    if visit.state in (Visit.State.FINISHED, Visit.State.DECLINED):
        return screen | {"stage": visit.state, "ending": _build_ending(visit)}
    sample = get_practice_task(visit)
    board = build_board(sample, "", hide_names=True) | {"classes": sample.plot.classes}
    return screen | {"stage": "practice", "board": board}


def get_sample(task: AnyTask) -> Task:
    if isinstance(task, AttentionTask):
        return practice.get_attention_task(task.class_count, task.seed)
    return get_task(get_pair(task.visit.study.problem, task.pair_id), task.seed)


@lru_cache(maxsize=1024)
def get_cached_task(visit_key: str, task_id: int) -> tuple[AnyTask, Task]:
    """Return a task with its sample. Only its visit's key, its pair and its seed are immutable."""
    task = get_task_or_404(visit_key, task_id)
    return task, get_sample(task)


def get_practice_task(visit: Visit) -> Task:
    return practice.get_practice_task(len(visit.study.problem.classes))


def _get_bonus_result(tasks: VisitTasks) -> dict[str, Any] | None:
    """Return the outcome of the last closed task, if its bonus was judged on the test rows."""
    closed_tasks = [(task.closed_at, task) for task in reversed(tasks.all) if task.closed_at]
    _, task = max(closed_tasks, key=itemgetter(0), default=(None, None))
    if not isinstance(task, DrawingTask) or task.earned_bonus is None or not (offer := tasks.bonus_offer):
        return None
    score = get_sample(task).score_test(task.boxes)
    # Rounded down, so that a miss never reads as the required percentage.
    accuracy, coverage = (math.floor(100 * (value or 0) + 1e-9) for value in (score.accuracy, score.coverage))
    if task.earned_bonus:
        message = f"Your last plot earned the {offer['amount']} bonus, with {accuracy}% accuracy on new dots."
        return {"earned": True, "message": message}
    reason = "its score on new dots was too close to luck"
    if score.coverage < BONUS_MIN_COVERAGE:
        reason = f"it covered {coverage}% of the new dots, and needed {BONUS_MIN_COVERAGE:.0%}"
    elif accuracy < offer["percent"]:
        reason = f"it got {accuracy}% of the new dots right, and needed {offer['percent']}%"
    return {"earned": False, "message": f"No bonus for your last plot: {reason}."}


def _get_task_state(task: AnyTask, tasks: VisitTasks) -> dict[str, Any]:
    is_drawing_task = isinstance(task, DrawingTask)
    return {
        "id": task.api_id,
        "boxes": task.boxes,
        "revision": task.revision,
        "seconds": task.seconds,
        "telemetry": task.telemetry,
        "can_swap": is_drawing_task and tasks.can_swap,
        "wait_seconds": get_remaining_effort_seconds(task),
        "effort_edits": task.visit.study.effort_edits,
        "bonus": tasks.bonus_offer if is_drawing_task else None,
    }


def _build_ending(visit: Visit) -> dict[str, Any]:
    if visit.preview:
        return {"code": None, "instructions": PREVIEW_INSTRUCTIONS, "redirect_url": ""}
    ending = get_ending(visit)
    code = visit.code if ending.show_code else None
    return {"code": code, "instructions": ending.instructions, "redirect_url": ending.redirect_url}
