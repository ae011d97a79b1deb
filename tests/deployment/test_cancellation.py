"""A pool process exits when its job is cancelled, even in the middle of a step, and when it is idle."""

import time
from contextlib import ExitStack

import pytest

from tests.deployment.chaos.probe import Probe
from tests.support.deployment import Deployment, get_job_id
from tests.support.factories import QUICK_GRID, make_churn_frame
from tests.support.servers import Postgres, Redis, is_alive
from tests.support.site import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def probe(tmp_path_factory):
    probe = Probe(tmp_path_factory.mktemp("probe"))
    probe.set_patterns(block="*")  # a step never returns by itself
    return probe


@pytest.fixture(params=["default", pytest.param("production", marks=pytest.mark.services)])
def site(request, probe, tmp_path_factory):
    with ExitStack() as stack:
        servers = [Postgres(fsync="off"), Redis()] if request.param == "production" else []
        site = Deployment(tmp_path_factory.mktemp("home"), *map(stack.enter_context, servers))
        yield stack.enter_context(probe.attach(site))


def count_database_connections(site, process):
    return sum(connection.raddr[1:] == (site.postgres.port,) for connection in process.net_connections("tcp"))


def test_cancel_frees_the_process_for_the_next_job(site, probe):
    site.environment["WIXLIB_LEASE_SECONDS"] = "6"  # the lease is renewed every second
    site.start_command("worker", "--queue", "imports", "--queue", "training", "--concurrency", "1")
    study = site.open_study(site.upload_dataset(make_churn_frame(400)), "churn")
    site.run_job(f"studies/{study['id']}/simulate/", json={"models": 3})
    comparison = {"arms": ["raw_all"], "search": "grid", "grid": QUICK_GRID}
    cancelled_id = get_job_id(site.call_api("POST", f"studies/{study['id']}/compare/", json=comparison))
    probe.wait_until_blocked()
    [process] = site.get_pool_processes("training")
    if site.postgres:
        counts = {time.sleep(0.002) or count_database_connections(site, process) for _ in range(500)}
        assert 2 <= max(counts) <= 3
    waiting_id = get_job_id(site.call_api("POST", f"studies/{study['id']}/compare/", json=comparison))

    site.call_api("POST", f"jobs/{cancelled_id}/cancel/")
    wait_until(lambda: not is_alive(process), 30, "the pool process to exit")
    wait_until(lambda: site.query_value(f"SELECT started_at FROM models_app_job WHERE id = {waiting_id}"))

    steps = site.query_rows(
        f"SELECT state, lost_worker_count FROM models_app_jobstep WHERE job_id = {cancelled_id}"
    )
    assert set(steps) == {("done", 0), ("waiting", 0)}
    probe.set_patterns()
    site.call_api("POST", f"jobs/{cancelled_id}/retry/")
    assert [site.wait_for_job(job_id) for job_id in (waiting_id, cancelled_id)] == [("done", "")] * 2
    wait_until(lambda: "exited during a task" in site.read_log(), 30, "the warning")
    assert "WorkerLostError" not in site.read_log()
    if site.postgres:
        [process] = site.get_pool_processes("training")
        wait_until(lambda: not count_database_connections(site, process), 20, "the connections to close")


def test_idle_exit_loses_no_job(site):
    """No scheduler runs, so nothing would resend a message that an exiting process lost."""
    site.environment["PROBE_IDLE_SECONDS"] = "0.5"
    site.start_command("worker", "--queue", "imports", "--concurrency", "1")
    for _ in range(3):
        site.upload_dataset(make_churn_frame(50))
        processes = site.get_pool_processes("imports")
        wait_until(lambda: not any(map(is_alive, processes)), 20, "the idle process to exit")  # noqa: B023
    wait_until(lambda: not site.get_pool_processes("imports"), 20, "the pool to shrink")
    assert site.query_value("SELECT SUM(lost_worker_count) FROM models_app_jobstep") == 0
    assert "exited during a task" not in site.read_log()
