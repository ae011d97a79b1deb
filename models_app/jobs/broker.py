"""Publishing Celery messages. A lost message only delays work, because a periodic task sends it again."""

import logging

from celery import current_app
from django.db import transaction
from kombu.exceptions import KombuError
lazy from redis import RedisError

from models_app.models import Job

logger = logging.getLogger(__name__)

# Task names are a stored format: messages queued before an upgrade contain them.
RUN_JOB_TASK = "models_app.tasks.advance_job"
SWEEP_TASK = "models_app.tasks.sweep_jobs"
HEARTBEAT_TASK = "models_app.tasks.pulse"

MAX_WORKERS_PER_JOB = 64


def send_task(name: str, *args: int | str, queue: str, copies: int = 1, expires: float | None = None) -> None:
    """Publish `copies` messages for the Celery task `name` after the current transaction commits."""

    def publish() -> None:
        try:
            for _ in range(copies):
                current_app.send_task(name, args, queue=queue, expires=expires, ignore_result=True)
        except (KombuError, RedisError, OSError) as error:
            logger.warning("Publishing to the broker failed: %s", error, extra={"task": name})

    transaction.on_commit(publish, robust=True)


def enqueue_job(job: Job, worker_count: int = 1) -> None:
    send_task(RUN_JOB_TASK, job.pk, queue=job.queue, copies=min(worker_count, MAX_WORKERS_PER_JOB))
