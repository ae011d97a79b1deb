"""The life cycle of a Celery pool process. It exits to abort a computation or to free its memory, and Celery
forks a replacement. Jobs that run in any other process, as in tests, are unaffected.
"""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from celery import signals
from django.db import Error, connection

from models_app.jobs.states import release_step
from models_app.models import Job, JobStep
from models_app.temp_directories import create_temp_directory

CANCEL_POLL_SECONDS = 0.5
MAX_IDLE_SECONDS = 30

_is_pool_process = threading.Event()
_task_lock = threading.Lock()  # held while any task runs
_idle_timers: list[threading.Timer] = []


def register_pool_process(**kwargs: Any) -> None:
    _is_pool_process.set()
    signals.task_prerun.connect(lambda **kwargs: _task_lock.acquire(), weak=False)
    signals.task_postrun.connect(lambda **kwargs: _task_lock.release(), weak=False)


@contextmanager
def isolate_job() -> Iterator[None]:
    """Give the block its own TMPDIR, and exit if no other job follows within MAX_IDLE_SECONDS."""
    if not _is_pool_process.is_set():
        yield
        return
    while _idle_timers:
        _idle_timers.pop().cancel()
    try:
        with create_temp_directory() as directory:
            tempfile.tempdir = str(directory)
            yield
    finally:
        tempfile.tempdir = None
        _idle_timers.append(timer := threading.Timer(MAX_IDLE_SECONDS, _exit_between_tasks))
        timer.daemon = True
        timer.start()


@contextmanager
def exit_if_job_ends(step: JobStep) -> Iterator[None]:
    """Exit if the step's job is cancelled, failed or deleted during the block, which must store nothing.

    An exception could not interrupt native code, such as one long fit.
    """
    if not _is_pool_process.is_set():
        yield
        return
    stopped = threading.Event()

    def poll_until_stopped() -> None:
        while not stopped.wait(CANCEL_POLL_SECONDS):
            try:
                if not Job.objects.active().filter(pk=step.job_id).exists():
                    release_step(step)
                    _exit_process()
            except Error:  # the database may be available at the next poll
                connection.close()
        connection.close()

    thread = threading.Thread(target=poll_until_stopped, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def _exit_between_tasks() -> None:
    with _task_lock:
        if threading.current_thread() in _idle_timers:
            _exit_process()


def _exit_process() -> NoReturn:
    os._exit(0)
