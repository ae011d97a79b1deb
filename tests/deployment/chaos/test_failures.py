"""Fault injection on real processes. One module, so that the tests share one site per configuration."""

import json
from contextlib import closing
from functools import partial

import psutil
import pytest
from celery import Celery
from redis import Redis

from tests.deployment.chaos import faults
from tests.deployment.chaos.load import PLOTS_PER_VISIT, Load
from tests.support.deployment import get_job_id
from tests.support.drawing import run_concurrently
from tests.support.participant_client import ParticipantClient, ResponseError, make_grid_boxes
from tests.support.site import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.services, pytest.mark.timeout(900)]
production_only = pytest.mark.parametrize("site", ["production"], indirect=True, scope="module")

PARTICIPANT_COUNT = 300


def rerun_baseline(site):
    return site.call_api("POST", f"experiments/{site.baseline['id']}/rerun/")


def assert_matches_baseline(site, experiment):
    assert site.wait_for_report(experiment) == site.wait_for_report(site.baseline)


def get_step_keys(site, experiment, where):
    sql = f"SELECT key FROM models_app_jobstep WHERE job_id = {get_job_id(experiment)} AND {where}"
    return [key for [key] in site.query_rows(sql)]


def count_models(site, study):
    problem = f"SELECT problem_id FROM crowd_study WHERE id = {study['id']}"
    stored = site.query_value(f"SELECT count(*) FROM models_app_phi WHERE problem_id = ({problem})")
    assert site.call_api("GET", f"studies/{study['id']}/")["people_models"] == stored
    return stored


def test_no_data_is_lost_or_duplicated_when_each_component_fails(site, probe):
    injectors = [faults.kill_web_server, faults.fill_disk, faults.kill_worker]
    if site.postgres:
        injectors[1:1] = [faults.kill_postgres, faults.kill_redis]
    study = site.open_study(site.dataset, "churn", places=PARTICIPANT_COUNT, plots_per_visit=PLOTS_PER_VISIT)
    probe.set_patterns(block="*fold*")  # one step is released per fault, so the experiment spans them all
    experiment, finished_run_counts = rerun_baseline(site), {}

    with closing(Load(study["link"], PARTICIPANT_COUNT, round_count=len(injectors))) as load:
        for inject_fault in injectors:
            pid = probe.wait_until_blocked(2)[-1]
            finished_run_counts = {
                key: probe.get_run_counts()[key] for key in get_step_keys(site, experiment, "state = 'done'")
            } | finished_run_counts
            with load.run_next_round() as start_remaining, inject_fault(site) as wait_for_effect:
                probe.unblock_process(pid)
                start_remaining()
                wait_for_effect(load)
        probe.set_patterns()

    assert_matches_baseline(site, experiment)
    assert len(finished_run_counts) > 1
    assert {key: probe.get_run_counts()[key] for key in finished_run_counts} == finished_run_counts
    assert get_step_keys(site, experiment, "lost_worker_count > 0")

    visits = f"FROM crowd_visit visit WHERE study_id = {study['id']}"
    codes = sorted(participant.screen["ending"]["code"] for participant in load.participants)
    assert sorted(code for [code] in site.query_rows(f"SELECT code {visits}")) == codes
    assert (
        site.call_api("GET", f"studies/{study['id']}/")["places_taken"]
        == len(set(codes))
        == PARTICIPANT_COUNT
    )
    stored = site.query_rows(
        "SELECT task.id, revision, CAST(phi.boxes AS text) FROM crowd_drawingtask task"
        f" JOIN models_app_phi phi ON phi.id = phi_id WHERE visit_id IN (SELECT id {visits})"
    )
    acknowledged = {
        task: submission
        for participant in load.participants
        for task, submission in participant.submitted.items()
    }
    assert {task: (revision, len(json.loads(boxes))) for task, revision, boxes in stored} == acknowledged
    assert count_models(site, study) == len(acknowledged) > PARTICIPANT_COUNT


def test_concurrent_requests_reserve_one_slot_and_create_one_model(site):
    study = site.open_study(site.dataset, "churn", places=1, plots_per_visit=1)
    clients = [ParticipantClient(study["link"]) for _ in range(50)]

    def try_join(client):
        try:
            client.join()
        except ResponseError as error:
            assert error.status == 409
        return bool(client.token)

    try:
        assert sum(run_concurrently([partial(try_join, client) for client in clients])) == 1
        winner = next(client for client in clients if client.token)
        winner.begin()
        winner.save(make_grid_boxes(winner.screen["board"]["plot"], 4))
        for client in clients:
            client.token, client.screen = winner.token, winner.screen
        run_concurrently([client.submit for client in clients])
    finally:
        for client in clients:
            client.close()
    [[code]] = site.query_rows(f"SELECT code FROM crowd_visit WHERE study_id = {study['id']}")
    assert [client.screen["ending"]["code"] for client in clients] == [code] * 50
    assert count_models(site, study) == 1


def test_killed_idle_pool_process_is_replaced(site):
    path = f"datasets/{site.dataset['id']}/check-target/"
    site.run_job(path, json={"target": "churn"})
    for _ in range(2):
        [idle] = wait_until(lambda: site.get_pool_processes("imports"), description="a process")
        idle.kill()
        site.run_job(path, json={"target": "churn"})


@production_only
def test_slow_step_runs_once_despite_redelivery(site, probe):
    probe.set_patterns(block="soft")
    experiment = rerun_baseline(site)
    probe.wait_until_blocked()

    with Celery(broker=site.redis.url, set_as_current=False) as app, Redis.from_url(site.redis.url) as redis:
        assert not redis.exists("unacked")  # what a visibility timeout would deliver again
        app.send_task("models_app.tasks.advance_job", [get_job_id(experiment)], queue="training")
        wait_until(lambda: not redis.llen("training"), description="the other worker to take the message")
    lease_sql = (
        f"SELECT due_at FROM models_app_jobstep WHERE job_id = {get_job_id(experiment)} AND key = 'soft'"
    )
    initial_expiry = site.query_value(lease_sql)
    wait_until(
        lambda: (site.query_value(lease_sql) - initial_expiry).total_seconds() > 5,
        description="a full lease period",
    )
    probe.set_patterns()

    assert_matches_baseline(site, experiment)
    assert set(probe.get_run_counts().values()) == {1}


@production_only
def test_workers_resume_after_tasks_end_during_redis_outage(site, probe):
    probe.set_patterns(block="*fold*")
    experiment = rerun_baseline(site)
    for process in map(psutil.Process, probe.wait_until_blocked(2)):
        # With a shared connection, the worker would spin on it after the outage.
        parent_addresses = {item.laddr for item in process.parent().net_connections()}
        assert parent_addresses
        assert parent_addresses.isdisjoint(item.laddr for item in process.net_connections())
    site.redis.kill()
    try:
        site.call_api("POST", f"jobs/{get_job_id(experiment)}/cancel/")
        probe.set_patterns()
        wait_until(
            lambda: not get_step_keys(site, experiment, "state = 'running'"), description="the tasks to end"
        )
        site.call_api("POST", f"jobs/{get_job_id(experiment)}/retry/")
    finally:
        site.redis.start()
    assert_matches_baseline(site, experiment)


@production_only
def test_step_that_kills_its_worker_fails_job_and_retry_resumes(site, probe):
    probe.set_patterns(kill="soft")
    experiment = rerun_baseline(site)
    state, reason = site.wait_for_job(get_job_id(experiment))
    assert (state, probe.get_run_counts()["soft"]) == ("failed", 3)
    assert "Its worker died 3 times at “Scoring soft”" in reason

    finished, runs = get_step_keys(site, experiment, "state = 'done'"), probe.get_run_counts()
    probe.set_patterns()
    site.call_api("POST", f"jobs/{get_job_id(experiment)}/retry/")
    assert_matches_baseline(site, experiment)
    assert "soft-inputs" in finished
    assert not set(probe.get_run_counts() - runs) & set(finished)


@production_only
def test_training_does_not_block_payments_imports_or_participants(site, probe):
    probe.set_patterns(block="*fold*")
    experiment = rerun_baseline(site)
    blocked_pids = probe.wait_until_blocked(2)
    assert blocked_pids == sorted(process.pid for process in site.get_pool_processes("training"))

    heartbeat_sql = "SELECT seen_at FROM models_app_heartbeat WHERE queue = 'payments'"
    before = site.query_value(heartbeat_sql)
    wait_until(lambda: site.query_value(heartbeat_sql) > before, description="a task on the payments queue")
    assert ParticipantClient(
        site.open_study(site.dataset, "churn", plots_per_visit=1)["link"]
    ).complete_visit()
    assert probe.wait_until_blocked(2) == blocked_pids

    web = max(process.nice() for process in psutil.Process(site.web_process.pid).children(recursive=True))
    niceness = {
        queue: site.get_pool_processes(queue)[0].nice() - web for queue in ("payments", "imports", "training")
    }
    site.call_api("POST", f"jobs/{get_job_id(experiment)}/cancel/")
    assert niceness == {"payments": 0, "imports": 5, "training": 10}
