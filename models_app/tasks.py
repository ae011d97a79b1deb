"""Celery tasks, and the handler of each job kind.

Handlers are imported lazily, inside lambdas, so that the scheduler and the payments worker never load NumPy.
"""

from celery import shared_task, signals

from models_app.jobs import broker, kinds, leases, pool_process, states
from models_app.jobs.kinds import register_handler
lazy from models_app.jobs.runner import run_job
lazy from models_app.services.imports import run_filled_import, run_import, run_target_check
lazy from models_app.services.predictions import run_prediction
lazy from models_app.services.problems import run_preparation
lazy from models_app.services.reports import build_plan, save_report

register_handler(kinds.IMPORT_DATASET, lambda job, progress: run_import(job, progress))
register_handler(kinds.SAVE_FILLED, lambda job, progress: run_filled_import(job))
register_handler(kinds.CHECK_TARGET, lambda job, progress: run_target_check(job, progress))
register_handler(kinds.PREDICT_FILE, lambda job, progress: run_prediction(job, progress))
register_handler(kinds.PREPARE_PROBLEM, lambda job, progress: run_preparation(job, progress))
register_handler(
    kinds.RUN_EXPERIMENT,
    lambda job, report: save_report(job, report),
    build_plan=lambda job: build_plan(job.experiment),
)


@shared_task(name=broker.RUN_JOB_TASK)
def advance_job(job_id: int) -> None:
    run_job(job_id)


@shared_task(name=broker.SWEEP_TASK)
def sweep_jobs() -> None:
    states.sweep_jobs()


@shared_task(name=broker.HEARTBEAT_TASK)
def record_heartbeat(queue: str) -> None:
    leases.record_heartbeat(queue)


signals.worker_process_init.connect(pool_process.register_pool_process)
