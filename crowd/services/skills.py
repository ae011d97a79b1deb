"""Storing the scores behind the participants' skill. No response needs them, so a worker computes them."""

from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from crowd.models.visits import UNSCORED_TASKS, DrawingTask
from models_app.jobs.broker import send_task
from models_app.models import Queue
from models_app.statements import update_row
lazy from crowd.selectors.skills import get_task_scores

SAVE_SCORES_TASK = "crowd.tasks.save_scores"
MIN_BATCH_SIZE = 100
MAX_BATCH_SIZE = 1000  # a few seconds, after which a waiting round job gets the worker
MAX_DELAY = timedelta(minutes=5)
MESSAGE_TTL_SECONDS = 30  # until the next periodic request


def enqueue_task_scoring() -> None:
    """Wait for MIN_BATCH_SIZE tasks or for MAX_DELAY, because a worker process costs a second to start."""
    unscored = DrawingTask.objects.filter(UNSCORED_TASKS).order_by("pk")
    times = list(unscored.values_list("closed_at", flat=True)[:MIN_BATCH_SIZE])
    cutoff = timezone.now() - MAX_DELAY
    if len(times) == MIN_BATCH_SIZE or any(time and time < cutoff for time in times):
        send_task(SAVE_SCORES_TASK, queue=Queue.IMPORTS, expires=MESSAGE_TTL_SECONDS)


def save_task_scores() -> None:
    """Score the newest batch of closed tasks, and request the next if the batch was full."""
    unscored = DrawingTask.objects.filter(UNSCORED_TASKS).select_related("pair__problem").defer("edits")
    tasks = list(unscored.order_by("-pk")[:MAX_BATCH_SIZE])
    saved_count = 0
    for task in tasks:
        with suppress(FileNotFoundError):  # one study's lost training file must not block the others
            net_score, machine_score = get_task_scores(task)
            saved_count += update_row(task, {"net_score": net_score, "machine_score": machine_score})
    if saved_count == MAX_BATCH_SIZE:
        enqueue_task_scoring()
