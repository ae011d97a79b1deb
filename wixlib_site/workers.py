"""The processes of `wixlib worker`: a Celery worker for each queue, and the scheduler in the supervisor.

The workers are forked after Django and Celery are loaded, so that they share that memory. A pool has
processes only while it has work. Django must be set up before this module is imported.
"""

import gc
import os
import socket
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from celery import signals
from celery.apps.worker import Worker
from celery.beat import Service
from celery.concurrency.prefork import TaskPool
from celery.worker import state
from celery.worker.autoscale import Autoscaler
from django.db import Error

from models_app.jobs import pool_process
from models_app.jobs.broker import RUN_JOB_TASK
from models_app.jobs.leases import release_worker_steps
from wixlib_site.celery import app
from wixlib_site.processes import Supervisor, count_cores, supervise

NICENESS = {"payments": 0, "imports": 5, "training": 10}  # long jobs yield the CPU to participants' requests
SCALING_INTERVAL_SECONDS = 0.25


class JobAutoscaler(Autoscaler):
    """Keeps processes for MAX_IDLE_SECONDS after a job. Celery's own would keep them for every heartbeat."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.keepalive = SCALING_INTERVAL_SECONDS
        self.retain_until = 0.0

    def maybe_scale(self, req: Any = None) -> None:
        """Celery calls this with each message, and every `keepalive` seconds without one."""
        if any(request.name == RUN_JOB_TASK for request in state.reserved_requests):
            self.retain_until = time.monotonic() + pool_process.MAX_IDLE_SECONDS
        # Periodic tasks arrive together, and one process usually finishes them all within an interval.
        if req is None or req.name == RUN_JOB_TASK or not self.processes:
            super().maybe_scale(req)

    def scale_down(self, n: int) -> None:
        # A process that has not yet acknowledged its task looks idle, so no task may be reserved.
        if not self.qty and time.monotonic() > self.retain_until:
            self.pool.shrink(n)  # type: ignore[attr-defined]


def release_inherited_connections(**kwargs: Any) -> None:
    """While a pool process has a copy of a broken broker connection, the worker's epoll loop spins on it."""
    with Path(os.devnull).open("rb") as null_device:
        for descriptor in (int(path.name) for path in Path("/dev/fd").iterdir()):
            # Replaced, not closed, because the object that owns it closes it later.
            if descriptor > 2 and _is_network_socket(descriptor):
                os.dup2(null_device.fileno(), descriptor, inheritable=False)


def _is_network_socket(descriptor: int) -> bool:
    try:
        wrapper = socket.socket(fileno=descriptor)
    except OSError:
        return False
    wrapper.detach()
    return wrapper.family != socket.AF_UNIX


def run_worker(queue: str, max_process_count: int) -> None:
    threading.current_thread().name = f"wixlib-{queue}"  # the process name in `top`
    signals.worker_process_init.connect(lambda **kwargs: os.nice(NICENESS[queue]), weak=False)
    signals.worker_process_init.connect(release_inherited_connections)
    worker = Worker(
        app=app,
        hostname=f"{queue}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue],
        pool_cls=TaskPool,
        autoscale=(max_process_count, 1 if queue == "payments" else 0),  # payments have a task every 15 s
        autoscaler_cls=JobAutoscaler,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    sys.exit(worker.exitcode)


@contextmanager
def run_workers(queues: Sequence[str], concurrency: int | None, beat: bool) -> Iterator[Supervisor]:
    worker_id = uuid.uuid4().hex
    os.environ.update(WIXLIB_WORKER_ID=worker_id, C_FORCE_ROOT="1", CELERY_SKIP_CHECKS="1")
    app.loader.import_default_modules()
    gc.freeze()  # a collection would write to every object, and so copy the shared pages
    try:
        with supervise() as supervisor:
            for queue in queues:
                max_process_count = concurrency or (count_cores() if queue == "training" else 2)
                supervisor.start_process(partial(run_worker, queue, max_process_count))
            if beat:
                supervisor.start_thread(Service(app, scheduler_cls=app.conf.beat_scheduler).start)
            yield supervisor
    except SystemExit, KeyboardInterrupt:  # a clean shutdown
        with suppress(Error):  # the leases then expire instead
            release_worker_steps(worker_id)
        raise
