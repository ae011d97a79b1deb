"""Step leases and worker heartbeats. A worker renews its lease, so a slow step is not considered lost."""

import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db import Error, connection
from django.utils import timezone

from models_app.models import Heartbeat, Job, JobStep, Queue


def get_lease_expiry() -> datetime:
    """Return now + WIXLIB_LEASE_SECONDS / 2. The sweep extends an expired lease once by the same amount."""
    return timezone.now() + timedelta(seconds=settings.WIXLIB_LEASE_SECONDS / 2)


def claim_step(job_id: int) -> JobStep | None:
    """Lease the job's heaviest runnable step with one conditional UPDATE."""
    candidates = JobStep.objects.runnable().filter(job=job_id).select_related("job").order_by("-weight", "pk")
    while step := candidates.first():
        step.lease = uuid.uuid4()
        if JobStep.objects.filter(pk=step.pk, state=JobStep.State.WAITING).update(
            state=JobStep.State.RUNNING,
            due_at=get_lease_expiry(),
            lease=step.lease,
            lease_extended=False,
            worker=os.environ.get("WIXLIB_WORKER_ID", ""),
        ):
            queued_job = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
            queued_job.update(state=Job.State.RUNNING, started_at=timezone.now())
            return step
    return None


@contextmanager
def renew_lease(step: JobStep) -> Iterator[None]:
    """Renew the lease and the queue's heartbeat from a background thread until the block exits."""
    stopped = threading.Event()

    def renew_until_stopped() -> None:
        while not stopped.wait(settings.WIXLIB_LEASE_SECONDS / 6):
            with suppress(Error):  # the database may be available at the next renewal
                JobStep.objects.leased_as(step).update(due_at=get_lease_expiry(), lease_extended=False)
                record_heartbeat(step.job.queue)
            connection.close()

    thread = threading.Thread(target=renew_until_stopped, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def release_worker_steps(worker_id: str) -> None:
    """Release a cleanly stopped worker's steps at once, without incrementing `lost_worker_count`."""
    steps = JobStep.objects.filter(worker=worker_id, state=JobStep.State.RUNNING)
    steps.update(state=JobStep.State.WAITING, due_at=None)


def record_heartbeat(queue: str) -> None:
    heartbeat = Heartbeat(queue=queue, seen_at=timezone.now())
    Heartbeat.objects.bulk_create(
        [heartbeat], update_conflicts=True, unique_fields=["queue"], update_fields=["seen_at"]
    )


def get_inactive_queues() -> list[str]:
    """Return the queues with no heartbeat in the last WIXLIB_LEASE_SECONDS."""
    cutoff = timezone.now() - timedelta(seconds=settings.WIXLIB_LEASE_SECONDS)
    active_queues = set(Heartbeat.objects.filter(seen_at__gte=cutoff).values_list("queue", flat=True))
    return [queue for queue in Queue.values if queue not in active_queues]
