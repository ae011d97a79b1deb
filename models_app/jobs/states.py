"""State transitions of jobs and steps. Each is a conditional UPDATE, so races are harmless."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Count, F, Min, Q, Sum
from django.utils import timezone

from models_app.errors import ConflictError
from models_app.jobs.broker import HEARTBEAT_TASK, enqueue_job, send_task
from models_app.jobs.leases import get_lease_expiry
from models_app.models import Job, JobStep, Queue
from models_app.storage import delete_files_on_commit

MAX_OUTAGES = 40  # ten minutes of retries with the default WIXLIB_LEASE_SECONDS
MAX_LOST_WORKERS = 3


def end_job(job: Job, state: Job.State, **fields: Any) -> bool:
    """Return False if the job had already ended."""
    active_job = Job.objects.active().filter(pk=job.pk)
    return bool(active_job.update(state=state, ended_at=timezone.now(), status_message="", **fields))


def cancel_job(job: Job) -> None:
    if not end_job(job, Job.State.CANCELLED):
        raise ConflictError("This job has already ended.")
    job.refresh_from_db()


@transaction.atomic
def retry_job(job: Job) -> None:
    """Resume a failed or cancelled job, keeping its completed steps."""
    if job.state in (Job.State.FAILED, Job.State.CANCELLED) and not job.can_retry:
        raise ConflictError(
            f"This import cannot be retried. Upload or read the file again. {job.error}".strip()
        )
    stopped_job = Job.objects.filter(pk=job.pk, state__in=[Job.State.FAILED, Job.State.CANCELLED])
    if not stopped_job.update(state=Job.State.QUEUED, error="", result={}, ended_at=None):
        raise ConflictError("Only a failed or cancelled job can be retried.")
    job.steps.filter(state=JobStep.State.WAITING).update(lost_worker_count=0, outage_count=0, due_at=None)
    job.refresh_from_db()
    enqueue_job(job, job.steps.runnable().count())


@transaction.atomic
def complete_step(
    step: JobStep, output_file: str = "", new_steps: Sequence[JobStep] = (), findings: Sequence[str] = ()
) -> bool:
    """Record a step's output, and advance the job's stage after the stage's last step.

    `findings` are appended to the job's `result` until its final result replaces them.
    Return False if the lease was lost, in which case nothing refers to `output_file`.
    """
    # Without the lock, two workers that finish a stage together would each see the other as unfinished.
    job = _lock_job(step)
    leased_step = JobStep.objects.leased_as(step)
    if not job or not leased_step.update(state=JobStep.State.DONE, output=output_file, due_at=None):
        # True if an earlier call committed and only its acknowledgement was lost.
        return JobStep.objects.filter(pk=step.pk, lease=step.lease, state=JobStep.State.DONE).exists()
    JobStep.objects.bulk_create(new_steps)
    is_done = Q(state=JobStep.State.DONE)
    totals = job.steps.aggregate(
        total=Sum("weight"), done=Sum("weight", filter=is_done), next_stage=Min("stage", filter=~is_done)
    )
    progress = totals["done"] / totals["total"] if totals["total"] else 0
    result = job.result | {"findings": [*job.findings, *findings]} if findings else job.result
    Job.objects.filter(pk=job.pk).update(stage=totals["next_stage"], progress=progress, result=result)
    if totals["next_stage"] != job.stage:
        enqueue_job(job, job.steps.runnable().count() - 1)  # the calling worker claims one step itself
    return True


@transaction.atomic
def complete_job(step: JobStep, result: dict[str, Any]) -> None:
    job = _lock_job(step)
    if job and JobStep.objects.leased_as(step).update(state=JobStep.State.DONE, due_at=None):
        # Overrides a cancellation during the last step, because the results are already stored.
        Job.objects.filter(pk=job.pk).update(
            state=Job.State.DONE,
            ended_at=timezone.now(),
            status_message="",
            error="",
            progress=1,
            result=result,
        )
        delete_files_on_commit(*job.steps.values_list("output", flat=True))
        job.steps.update(output="")


def release_step(step: JobStep, **fields: Any) -> bool:
    fields = {"state": JobStep.State.WAITING, "due_at": None, **fields}
    return bool(JobStep.objects.leased_as(step).update(**fields))


@transaction.atomic
def fail_step(step: JobStep, message: str, field: str | None = None) -> None:
    """Fail the step's job. `field` names the input that caused the error."""
    job = _lock_job(step)
    if job and release_step(step):
        # The message may quote a file, and PostgreSQL rejects NUL and lone surrogates.
        message = message.replace("\0", "").encode(errors="replace").decode()
        end_job(job, Job.State.FAILED, error=message, result={"error_field": field} if field else {})


def postpone_step(step: JobStep, message: str) -> None:
    """Retry the step after a database or storage outage, at most MAX_OUTAGES times."""
    if step.outage_count >= MAX_OUTAGES:
        fail_step(step, f"{message} Retry the job once that is fixed; completed steps are kept.")
        return
    retry_at = timezone.now() + timedelta(seconds=settings.WIXLIB_SWEEP_SECONDS)
    if release_step(step, due_at=retry_at, outage_count=F("outage_count") + 1):
        Job.objects.active().filter(pk=step.job_id).update(status_message=f"{message} Trying again shortly.")


def sweep_jobs() -> None:
    """Recover from lost workers and lost messages, and request a heartbeat from every queue."""
    _release_expired_steps()
    step_counts = dict(JobStep.objects.runnable().values_list("job").annotate(Count("pk")))
    for job in Job.objects.filter(pk__in=step_counts):
        # Two messages per sweep soon occupy every idle worker without flooding a busy queue.
        enqueue_job(job, min(step_counts[job.pk], 2))
    for queue in Queue.values:
        send_task(HEARTBEAT_TASK, queue, queue=queue, expires=settings.WIXLIB_LEASE_SECONDS)


def _release_expired_steps() -> None:
    expired_steps = JobStep.objects.filter(state=JobStep.State.RUNNING, due_at__lt=timezone.now())
    # After a database outage every lease has expired, although the workers are about to renew them.
    expired_steps.filter(lease_extended=False).update(lease_extended=True, due_at=get_lease_expiry())
    expired_steps = expired_steps.filter(lease_extended=True)
    for step in expired_steps:
        with transaction.atomic():
            job = _lock_job(step)
            count = step.lost_worker_count + 1
            is_released = expired_steps.filter(pk=step.pk).update(
                state=JobStep.State.WAITING, due_at=None, lost_worker_count=count
            )
            if job and is_released and count >= MAX_LOST_WORKERS:
                message = f"Its worker died {count} times at “{step.label}”. The usual cause is low memory."
                end_job(job, Job.State.FAILED, error=message)


def _lock_job(step: JobStep) -> Job | None:
    """Return None if the job was deleted while the step ran."""
    return Job.objects.select_for_update().filter(pk=step.job_id).first()
