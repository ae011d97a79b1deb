import errno
import threading
import time
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from models_app import tasks
from models_app.errors import ConflictError
from models_app.jobs import leases, runner, states
from models_app.models import Job, JobStep
from models_app.storage import read_file, save_file
from tests.models_app.jobs import sum_squares
from wixlib.errors import InputError
from wixlib.experiments import run_locally


@pytest.fixture
def job(researcher):
    sum_squares.executed_keys.clear()
    sum_squares.hooks.clear()
    return sum_squares.SUM_SQUARES.start("Sum", researcher, None, count=4)


def run_and_refresh(job):
    runner.run_job(job.pk)
    job.refresh_from_db()
    return job


def make_failing_hook(error):
    def hook():
        raise error

    return hook


def expire_due_times():
    JobStep.objects.exclude(due_at=None).update(due_at=timezone.now() - timedelta(seconds=1))


def expire_leases():
    for _ in ("extend", "release"):
        expire_due_times()
        states.sweep_jobs()


def test_job_matches_local_run_and_runs_heaviest_step_first(job):
    assert (run_and_refresh(job).state, job.progress, job.result) == ("done", 1, {"total": 30})
    assert sum_squares.executed_keys == ["4", "3", "2", "1", "sum"]
    assert run_locally(sum_squares.SumPlan(4)).summary == job.result


def test_duplicate_message_repeats_no_step(job):
    run_and_refresh(run_and_refresh(job))
    assert len(sum_squares.executed_keys) == 5


def test_retry_resumes_after_completed_steps(job):
    sum_squares.hooks["2"] = make_failing_hook(InputError("Two is too few.", field="count"))
    assert (run_and_refresh(job).state, job.error, job.error_field) == ("failed", "Two is too few.", "count")
    assert 0.5 < job.progress < 0.7
    states.retry_job(job)
    assert job.error_field is None
    assert run_and_refresh(job).result == {"total": 30}
    assert sum_squares.executed_keys == ["4", "3", "2", "2", "1", "sum"]


def test_unexpected_error_names_step(job):
    sum_squares.hooks["3"] = make_failing_hook(ZeroDivisionError("division by zero"))
    assert "“Square 3”: ZeroDivisionError" in run_and_refresh(job).error


def test_cancel_keeps_running_step_and_starts_no_other(job):
    sum_squares.hooks["3"] = lambda: states.cancel_job(job)
    assert run_and_refresh(job).state == "cancelled"
    with pytest.raises(ConflictError, match="already ended"):
        states.cancel_job(job)
    states.retry_job(job)
    assert run_and_refresh(job).result == {"total": 30}
    assert sum_squares.executed_keys == ["4", "3", "2", "1", "sum"]


def test_full_storage_postpones_step(job):
    sum_squares.hooks["1"] = make_failing_hook(OSError(errno.ENOSPC, "No space left on device"))
    assert run_and_refresh(job).state == "running"
    assert "No space left on device" in job.status_message
    expire_due_times()
    assert run_and_refresh(job).result == {"total": 30}


def test_lost_step_reruns_and_stale_worker_has_no_effect(job):
    stale_step = leases.claim_step(job.pk)
    states.sweep_jobs()
    assert leases.claim_step(job.pk) is None
    expire_leases()
    assert run_and_refresh(job).result == {"total": 30}
    runner.attempt_step(stale_step)
    assert (run_and_refresh(job).state, job.steps.count(), len(sum_squares.executed_keys)) == ("done", 7, 5)


def test_repeatedly_lost_step_fails_job(job):
    for _ in range(states.MAX_LOST_WORKERS):
        assert leases.claim_step(job.pk)
        expire_leases()
    assert run_and_refresh(job).state == "failed"
    assert "worker died 3 times" in job.error


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_slow_step_renews_lease_and_runs_once(job, settings):
    settings.WIXLIB_LEASE_SECONDS = 4

    def sweep_while_sleeping():
        for _ in range(5):
            time.sleep(1.1)
            states.sweep_jobs()

    sum_squares.hooks["4"] = sweep_while_sleeping
    assert run_and_refresh(job).result == {"total": 30}
    assert sum_squares.executed_keys.count("4") == 1


@pytest.mark.django_db(transaction=True)
def test_concurrent_workers_run_each_step_once(researcher):
    sum_squares.executed_keys.clear()
    job = sum_squares.SUM_SQUARES.start("Sum", researcher, None, count=30)

    def run_worker():
        deadline = time.monotonic() + 60
        while Job.objects.get(pk=job.pk).is_active and time.monotonic() < deadline:
            runner.run_job(job.pk)
        connection.close()

    threads = [threading.Thread(target=run_worker) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert run_and_refresh(job).result == {"total": 9455}
    assert len(sum_squares.executed_keys) == len(set(sum_squares.executed_keys)) == 31


def test_task_names_match_stored_messages():
    names = [tasks.advance_job.name, tasks.sweep_jobs.name, tasks.record_heartbeat.name]
    assert names == ["models_app.tasks.advance_job", "models_app.tasks.sweep_jobs", "models_app.tasks.pulse"]


def test_queue_is_inactive_until_heartbeat(db):
    leases.record_heartbeat("training")
    assert leases.get_inactive_queues() == ["payments", "imports"]


def test_expired_lease_is_extended_once(job):
    step = leases.claim_step(job.pk)
    expire_due_times()
    states.sweep_jobs()
    assert JobStep.objects.leased_as(step).get().lost_worker_count == 0


def test_release_worker_steps_affects_only_that_worker(job, monkeypatch):
    monkeypatch.setenv("WIXLIB_WORKER_ID", "stopped")
    leases.claim_step(job.pk)
    leases.release_worker_steps("another")
    assert leases.claim_step(job.pk) is None
    leases.release_worker_steps("stopped")
    assert leases.claim_step(job.pk).lost_worker_count == 0


def test_job_deleted_during_step_leaves_no_file(job, monkeypatch):
    stored = []
    monkeypatch.setattr(runner, "save_file", lambda *args: stored.append(save_file(*args)) or stored[-1])
    sum_squares.hooks["4"] = Job.objects.all().delete
    runner.run_job(job.pk)
    with pytest.raises(FileNotFoundError):
        read_file(*stored)


def test_error_message_with_binary_data_is_stored(job):
    sum_squares.hooks["4"] = make_failing_hook(InputError("Found \0 and \udcff."))
    assert run_and_refresh(job).error == "Found  and ?."


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("committed", [False, True])
def test_step_completed_during_database_outage_is_kept(job, monkeypatch, committed):
    complete_step, outages = states.complete_step, [OperationalError]

    def fail_once(*args):
        if not outages:
            return complete_step(*args)
        if committed:
            complete_step(*args)
        raise outages.pop()

    sum_squares.hooks["3"] = lambda: monkeypatch.setattr(states, "complete_step", fail_once)
    assert run_and_refresh(job).result == {"total": 30}
    assert sum_squares.executed_keys == ["4", "3", "2", "1", "sum"]
