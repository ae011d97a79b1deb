"""A participant's skill."""

import pytest
from celery import current_app
from django.conf import settings
from django.db.models import F

from crowd.models import DrawingTask
from crowd.selectors.skills import get_skills
from crowd.services import skills
from crowd.services.drawing_tasks import give_up_task
from crowd.services.skills import save_task_scores
from models_app.models import Problem
from models_app.selectors.problems import get_task
from tests.support.factories import make_study
from tests.support.studies import start_visit, submit_drawing


def compute_net_score(model):
    return model.coverage * (2 * model.accuracy - 1)


def test_skill_uses_test_rows_and_counts_plots_given_up(dataset):
    study = make_study(dataset, effort_seconds=0, effort_edits=0)
    visit, idle_visit = start_visit(study), start_visit(study)
    phi = submit_drawing(visit)
    give_up_task(visit.key, visit.tasks.get(state="open").pk, 0)
    samples = [get_task(task.pair, task.seed) for task in visit.tasks.exclude(state="open")]
    machine_total = sum(compute_net_score(sample.finish(sample.machine_boxes)) for sample in samples)
    expected = {visit.pk: pytest.approx(compute_net_score(phi) / machine_total)}
    assert not DrawingTask.objects.exclude(machine_score=None).exists()
    assert get_skills([visit, idle_visit]) == expected

    save_task_scores()
    assert len(samples) == DrawingTask.objects.exclude(machine_score=None).count() == 2
    assert get_skills(study.visits.all()) == expected


def test_missing_training_file_does_not_block_other_scores(dataset):
    intact, damaged = (submit_drawing(start_visit(make_study(dataset))) for _ in range(2))
    Problem.objects.filter(pk=damaged.problem_id).update(training_file="problems/missing.parquet")
    save_task_scores()
    assert DrawingTask.objects.exclude(machine_score=None).get().phi == intact


def test_scoring_is_requested_for_full_batch_or_old_task(study, monkeypatch):
    names = []
    monkeypatch.setattr(skills, "send_task", lambda name, **options: names.append(name))
    monkeypatch.setattr(skills, "MIN_BATCH_SIZE", 2)

    def is_requested():
        names.clear()
        current_app.tasks[settings.CELERY_BEAT_SCHEDULE["request scores"]["task"]]()
        return bool(names)

    submit_drawing(visit := start_visit(study))
    assert not is_requested()
    submit_drawing(visit)
    assert is_requested()
    current_app.tasks[names[0]]()
    submit_drawing(visit)
    assert not is_requested()
    DrawingTask.objects.update(closed_at=F("closed_at") - skills.MAX_DELAY)
    assert is_requested()
