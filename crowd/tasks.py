"""Celery tasks and job handlers. Task names are stored in queued messages, so they never change."""

from typing import Any

from celery import shared_task
from django.dispatch import receiver

from crowd.job_kinds import EXPORT_STUDY, IMPORT_DRAWINGS, IMPORT_STUDY, PLAN_POWER
from crowd.services.reconciliation_runs import RECONCILE_STUDY_TASK
from crowd.services.skills import SAVE_SCORES_TASK, enqueue_task_scoring, save_task_scores
from models_app.jobs.kinds import PLAN_ROUND, SIMULATE_DRAWERS, register_handler
from models_app.services.datasets import table_replaced
lazy from crowd.services.archives.exporter import run_export
lazy from crowd.services.archives.importer import run_import
lazy from crowd.services.drawing_imports import run_drawings_import
lazy from crowd.services.dry_runs import run_dry_run
lazy from crowd.services.planning import run_planning
lazy from crowd.services.reconciliation import reconcile_recruitments
lazy from crowd.services.rounds import run_study_round
lazy from crowd.services.studies import refresh_studies
lazy from crowd.services.visits import expire_idle_visits

# The lambdas defer the lazy imports until a job runs.
register_handler(EXPORT_STUDY, lambda job, progress: run_export(job, progress))
register_handler(PLAN_ROUND, lambda job, progress: run_study_round(job))
register_handler(SIMULATE_DRAWERS, lambda job, progress: run_dry_run(job, progress))
register_handler(PLAN_POWER, lambda job, progress: run_planning(job, progress))
register_handler(IMPORT_DRAWINGS, lambda job, progress: run_drawings_import(job, progress))
register_handler(IMPORT_STUDY, lambda job, progress: run_import(job, progress))


@receiver(table_replaced)
def handle_replaced_table(dataset: Any, user: Any, **kwargs: Any) -> None:
    refresh_studies(dataset, user)


@shared_task(name="crowd.tasks.expire_visits")
def expire_visits() -> None:
    expire_idle_visits()


@shared_task(name="crowd.tasks.request_scores")
def request_scores() -> None:
    enqueue_task_scoring()


@shared_task(name=SAVE_SCORES_TASK)
def save_scores() -> None:
    save_task_scores()


@shared_task(name="crowd.tasks.reconcile_payments")
def reconcile_payments() -> None:
    reconcile_recruitments()


@shared_task(name=RECONCILE_STUDY_TASK)
def reconcile_study(study_id: int) -> None:
    reconcile_recruitments(study_id)
