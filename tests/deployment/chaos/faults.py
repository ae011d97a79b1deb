"""Context managers that inject a fault on entry and recover on exit.

Each yields a function that takes the running `Load` and waits until the fault has had an effect.
"""

import errno
from contextlib import contextmanager

import pytest

from tests.support.deployment import get_job_id
from tests.support.site import wait_until


def wait_for_error(load, error):
    wait_until(lambda: error in load.errors, description=f"a participant to get {error}")


def write_until_full(path):
    with path.open("ab", buffering=0) as file, pytest.raises(OSError) as exc_info:
        while True:
            file.write(bytes(2**20))
    assert exc_info.value.errno == errno.ENOSPC


@contextmanager
def kill_web_server(site):
    site.kill_process(process := site.web_process)
    try:
        yield lambda load: wait_for_error(load, "connection error")
    finally:
        site.restart_process(process)


@contextmanager
def kill_worker(site):
    """Kill the worker that consumes every queue and runs the scheduler."""
    site.kill_process(
        process := next(worker for worker in site.worker_processes if "--queue" not in worker.args)
    )
    try:
        yield lambda load: None
    finally:
        site.restart_process(process)


@contextmanager
def kill_redis(site):
    site.redis.kill()
    try:
        body = site.call_api("POST", f"datasets/{site.dataset['id']}/check-target/", json={"target": "churn"})
        yield lambda load: None
    finally:
        site.redis.start()
    assert site.wait_for_job(get_job_id(body)) == ("done", "")  # although its message was never published


@contextmanager
def kill_postgres(site):
    site.postgres.kill()
    try:
        yield lambda load: wait_for_error(load, "503")
    finally:
        site.postgres.start()


@contextmanager
def fill_disk(site):
    """The disk holds the stored files, and in the default configuration also the database and the broker."""
    path, outage_sql = site.home / "filler", "SELECT sum(outage_count) FROM models_app_jobstep"
    initial_outage_count = site.query_value(outage_sql)

    def wait_for_effect(load):
        if site.postgres:
            wait_until(
                lambda: site.query_value(outage_sql) > initial_outage_count, description="a postponed step"
            )
        else:
            wait_until(lambda: write_until_full(path) or "503" in load.errors, description="a 503 response")

    try:
        if not site.postgres:  # SQLite would keep writing to space already allocated to its WAL
            checkpoint_sql = "PRAGMA wal_checkpoint(TRUNCATE)"
            wait_until(lambda: site.query_rows(checkpoint_sql)[0][0] == 0, description="a checkpoint")
        write_until_full(path)
        yield wait_for_effect
    finally:
        path.unlink(missing_ok=True)
