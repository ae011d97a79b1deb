"""The worker's loop: claim a step, execute it, and record the outcome."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from threadpoolctl import threadpool_limits

from models_app.jobs import states
from models_app.jobs.broker import enqueue_job
from models_app.jobs.kinds import FIRST_STEP_KEY, HANDLERS, LAST_STEP_KEY
from models_app.jobs.leases import claim_step, renew_lease
from models_app.jobs.pool_process import exit_if_job_ends, isolate_job
from models_app.models import Job, JobStep
from models_app.storage import (
    StorageUnavailableError,
    delete_files,
    read_file,
    save_file,
    translate_storage_errors,
)
from wixlib.errors import InputError
from wixlib.experiments.plan import Output, Plan, dump_output, load_output, run_step
from wixlib.progress import ProgressCallback

logger = logging.getLogger(__name__)

TIME_SLICE_SECONDS = 20  # then the job is enqueued again, so that a long job cannot starve the others
PROGRESS_INTERVAL_SECONDS = 0.5
REPORT_WEIGHT_FRACTION = 0.03  # keeps the progress below 1 until the report is saved


class JobCancelledError(Exception):
    pass


class StoredOutputs(Mapping[str, Output]):
    """The outputs of the stages before a step, each read from storage on first access."""

    def __init__(self, step: JobStep) -> None:
        earlier_steps = step.job.steps.filter(stage__lt=step.stage).exclude(output="").order_by("pk")
        self._files = dict(earlier_steps.values_list("key", "output"))
        self._cache: dict[str, Output] = {}

    def __getitem__(self, key: str) -> Output:
        if key not in self._cache:
            self._cache[key] = load_output(read_file(self._files[key]))
        return self._cache[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


@isolate_job()
def run_job(job_id: int) -> None:
    """Run the job's steps until none is runnable or the time slice ends."""
    deadline = time.monotonic() + TIME_SLICE_SECONDS
    while step := claim_step(job_id):
        with renew_lease(step):
            attempt_step(step)
        if time.monotonic() > deadline:
            enqueue_job(step.job)
            return


def attempt_step(step: JobStep) -> None:
    """Execute the step. An outage postpones it, and any other error fails the job."""

    def fail(message: str, field: str | None = None) -> None:
        _retry_on_database_error(states.fail_step, step, message, field)

    def postpone(message: str) -> None:
        logger.exception("Job %d postponed step %d: %s", step.job_id, step.pk, message)
        _retry_on_database_error(states.postpone_step, step, message)

    start_time = time.monotonic()
    try:
        with translate_storage_errors():
            _execute_step(step)
        logger.info("Job %d finished step %d in %.1f s", step.job_id, step.pk, time.monotonic() - start_time)
    except JobCancelledError:
        _retry_on_database_error(states.release_step, step)
    except InputError as error:
        fail(str(error), error.field)
    except OperationalError, InterfaceError:
        connection.close()
        postpone("The database is unavailable.")
    except FileNotFoundError:
        postpone("A stored file is missing: check that all workers use the same storage.")
    except StorageUnavailableError as error:
        postpone(f"The file storage failed ({error.strerror}).")
    except MemoryError:
        fail(f"The worker ran out of memory at “{step.label}”.")
    except Exception as error:
        logger.exception("Job %d failed", step.job_id)
        fail(f"Internal error at “{step.label}”: {type(error).__name__}: {error}")


def _retry_on_database_error(function: Callable[..., Any], *args: Any) -> Any:
    """Retry through an outage, which would otherwise discard the step's work and count as a lost worker."""
    deadline = time.monotonic() + states.MAX_OUTAGES * settings.WIXLIB_SWEEP_SECONDS
    while True:
        try:
            return function(*args)
        except OperationalError, InterfaceError:
            if time.monotonic() > deadline:
                raise
            connection.close()
            time.sleep(1)


def _execute_step(step: JobStep) -> None:
    job, handler = step.job, HANDLERS[step.job.kind]
    Job.objects.active().filter(pk=job.pk).update(status_message=step.label)
    if handler.build_plan is None:
        result = handler.run(job, _create_progress_callback(job))
        _retry_on_database_error(states.complete_job, step, result or {})
        return
    with exit_if_job_ends(step):
        plan = _get_cached_plan(handler.build_plan, job, job.created_at)
    with threadpool_limits(1, user_api="blas"):
        if step.key == FIRST_STEP_KEY:
            states.complete_step(step, new_steps=_build_steps(job, plan))
        elif step.key == LAST_STEP_KEY:
            with exit_if_job_ends(step):
                report = plan.report(StoredOutputs(step))
            _retry_on_database_error(states.complete_job, step, handler.run(job, report) or {})
            _get_cached_plan.cache_clear()
        else:
            with exit_if_job_ends(step):
                output = run_step(plan, step.key, StoredOutputs(step))
            output_file = save_file("pieces", dump_output(output))
            findings = output.get("findings", ())
            if not _retry_on_database_error(states.complete_step, step, output_file, (), findings):
                delete_files(output_file)


@lru_cache(maxsize=1)
def _get_cached_plan(build_plan: Callable[[Job], Plan], job: Job, created_at: datetime) -> Plan:
    """`created_at` is part of the cache key because a restored database can reuse a job's id."""
    return build_plan(job)


def _build_steps(job: Job, plan: Plan) -> list[JobStep]:
    stages = plan.stages()
    steps = [
        JobStep(job=job, key=step.key, label=step.label, weight=step.weight, stage=number)
        for number, stage in enumerate(stages, start=1)
        for step in stage
    ]
    weight = REPORT_WEIGHT_FRACTION * sum(step.weight for step in steps)
    label = "Writing the report"
    return [*steps, JobStep(job=job, key=LAST_STEP_KEY, label=label, weight=weight, stage=len(stages) + 1)]


def _create_progress_callback(job: Job) -> ProgressCallback:
    last_write_time = 0.0

    def save_progress(fraction: float, status_message: str) -> None:
        nonlocal last_write_time
        if time.monotonic() - last_write_time > PROGRESS_INTERVAL_SECONDS:
            last_write_time = time.monotonic()
            active_job = Job.objects.active().filter(pk=job.pk)
            if not active_job.update(progress=fraction, status_message=status_message):
                raise JobCancelledError

    return save_progress
