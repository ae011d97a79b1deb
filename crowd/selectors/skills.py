"""The skill of participants, as `wixlib.studies.skill` defines it."""

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import QuerySet

from crowd.models import DrawingTask, Visit
from models_app.selectors.problems import get_task
from wixlib.studies.skill import PlotScore, compute_skill, score_plot


def get_task_scores(task: DrawingTask) -> PlotScore:
    """Return the scores of a closed task. They are computed here until a worker has stored them."""
    if task.net_score is None or task.machine_score is None:
        is_submitted = task.state == DrawingTask.State.SUBMITTED
        return score_plot(get_task(task.pair, task.seed), task.boxes if is_submitted else None)
    return PlotScore(task.net_score, task.machine_score)


def get_skills(visits: Iterable[Visit]) -> dict[int, float]:
    """Return the skill by visit id, for each visit that has closed a task."""
    tasks = DrawingTask.objects.filter(visit__in=visits).exclude(state=DrawingTask.State.OPEN)
    return {pk: compute_skill(scores) for pk, scores in _group_scores(tasks).items()}


def _group_scores(tasks: QuerySet[DrawingTask]) -> dict[int, list[PlotScore]]:
    scores, has_unscored = defaultdict(list), False
    for visit_id, net, machine in tasks.values_list("visit", "net_score", "machine_score"):
        if net is None or machine is None:
            has_unscored = True
        else:
            scores[visit_id].append(PlotScore(net, machine))
    if has_unscored:
        unscored = tasks.exclude(net_score__isnull=False, machine_score__isnull=False)
        for task in unscored.select_related("pair__problem").defer("edits"):
            scores[task.visit_id].append(get_task_scores(task))
    return scores
