"""The Compose file's own commands on real PostgreSQL and Redis, with moto as a fake S3 server."""

import json
import os
import sqlite3
import time
from contextlib import closing, contextmanager

import boto3
import httpx
import pytest
from moto.server import ThreadedMotoServer

from tests.deployment.compose import SITE_SERVICES, ComposeStack
from tests.deployment.traffic import generate_traffic
from tests.support.factories import make_researcher
from tests.support.participant_client import ParticipantClient, ResponseError
from tests.support.researcher_client import CREATE_TOKEN_SCRIPT, ResearcherClient, make_in_process_client
from tests.support.site import Site, find_free_port, wait_until
from wixlib_site.views.health import CACHE_SECONDS

# One test needs the database. With its own marker it would be reordered, and start a second stack.
pytestmark = [
    pytest.mark.slow,
    pytest.mark.services,
    pytest.mark.timeout(600),
    pytest.mark.django_db(transaction=True),
]

AWS_CREDENTIALS = {"AWS_ACCESS_KEY_ID": "fake", "AWS_SECRET_ACCESS_KEY": "fake-secret"}


class FakeS3Server:
    def __init__(self):
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        self.server = ThreadedMotoServer("127.0.0.1", self.port, verbose=False)
        self.server.start()

    def stop(self):
        self.server.stop()


@contextmanager
def stop_temporarily(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


@pytest.fixture(scope="module")
def bucket():
    bucket = FakeS3Server()
    bucket.start()
    keys = {name.lower(): value for name, value in AWS_CREDENTIALS.items()}
    with closing(boto3.client("s3", "us-east-1", endpoint_url=bucket.url, **keys)) as client:
        client.create_bucket(Bucket="wixlib")
    yield bucket
    bucket.stop()


@pytest.fixture(scope="module")
def stack(bucket, tmp_path_factory):
    variables = {"WIXLIB_S3_BUCKET": "wixlib", "WIXLIB_S3_ENDPOINT": bucket.url, "WIXLIB_LOG_LEVEL": "info"}
    with ComposeStack(
        tmp_path_factory.mktemp("stack"), **AWS_CREDENTIALS, **variables
    ).run_services() as stack:
        yield stack


@pytest.fixture(scope="module")
def token(stack):
    return stack.run_command("manage", "shell", "--verbosity", "0", "--command", CREATE_TOKEN_SCRIPT)


@pytest.fixture(scope="module")
def remote(stack, token):
    with ResearcherClient(stack.url, token) as researcher:
        yield researcher


@pytest.fixture(scope="module")
def dataset(remote):
    return remote.upload_dataset()


@pytest.fixture(scope="module")
def study(remote, dataset):
    return remote.launch_paid_study(dataset)


def wait_for_health(stack, **expected):
    """Return the first report with these values, and the status codes of /healthz and /healthz?strict."""

    def get_matching_report():
        report = httpx.get(f"{stack.url}/healthz", timeout=60, verify=False).json()
        return expected.items() <= report.items() and report

    report = wait_until(get_matching_report, description=f"/healthz to say {expected}")
    time.sleep(CACHE_SECONDS)  # another web process may still have an earlier report cached
    return report, [
        httpx.get(f"{stack.url}/healthz{query}", timeout=60).status_code for query in ("", "?strict")
    ]


def test_all_services_become_healthy(stack):
    report, statuses = wait_for_health(stack, status="ok")
    checks = dict.fromkeys(["database", "broker", "storage", "workers"], True)
    assert (report, statuses) == ({"status": "ok", **checks, "silent_queues": []}, [200, 200])


def renumber_models(report):
    """Number the models from 0. A report uses their database IDs, which differ between two sites."""
    contributions = report["summary"]["contributions"]
    first_id = min(entry["model"] for entry in contributions)
    for entry in contributions:
        entry["model"] -= first_id
    [table] = [table for table in report["tables"] if table["key"] == "contributions"]
    for row in table["rows"]:
        row[0] -= first_id
    return report


def test_distributed_workers_match_single_process_report(stack, remote, study):
    distributed_report = remote.run_comparison(study["id"])["report"]
    with make_in_process_client(make_researcher("researcher")) as local:
        local_report = local.run_comparison(local.launch_paid_study(local.upload_dataset())["id"])["report"]

    assert renumber_models(distributed_report) == renumber_models(local_report)
    assert distributed_report["summary"]["arms"]["soft"]["accuracy"] > 0.8
    assert "Job" in stack.read_log("training")
    file_names = {path.name for name in SITE_SERVICES for path in (stack.directory / name).iterdir()}
    assert file_names == {"alive", "migrate.lock"}


def test_live_backup_restores_to_sqlite_and_filesystem(stack, remote, study, tmp_path):
    with generate_traffic(study["link"]) as codes:
        before = list(codes)
        stack.run_command("backup", str(tmp_path / "backup.zip"))
        assert len(codes) > len(before)

    Site(tmp_path).run_command("restore", str(tmp_path / "backup.zip"))
    with closing(sqlite3.connect(tmp_path / "wixlib.sqlite3")) as restored:
        payment_codes = restored.execute(
            "SELECT code FROM crowd_visit v JOIN crowd_payment ON visit_id = v.id"
        ).fetchall()
        [(table_file,)] = restored.execute("SELECT table_file FROM models_app_dataset")
    assert set(before) <= {code for (code,) in payment_codes}
    table = remote.request("GET", f"datasets/{study['dataset']}/download/?form=parquet").content
    assert (tmp_path / "files" / table_file).read_bytes() == table


def test_redis_outage_degrades_health_and_allows_drawing(stack, study):
    with stop_temporarily(stack.redis):
        report, statuses = wait_for_health(stack, broker=False)
        assert (report["status"], report["database"], statuses) == ("degraded", True, [200, 503])
        assert (stack.is_healthy("web"), stack.is_healthy("redis")) == (True, False)
        assert ParticipantClient(f"{study['link']}?pid=without-redis").complete_visit()
    wait_for_health(stack, status="ok")


def test_s3_outage_degrades_health_and_fails_downloads_with_503(stack, bucket, remote, dataset):
    with stop_temporarily(bucket):
        report, statuses = wait_for_health(stack, storage=False)
        assert (report["status"], report["broker"], statuses) == ("degraded", True, [200, 503])
        response = remote.client.get(f"/api/v1/datasets/{dataset}/download/?form=parquet")
        assert (response.status_code, response.json()["error"]["code"]) == (503, "unavailable")
    wait_for_health(stack, status="ok")


def test_postgres_outage_returns_503_and_logs_no_secrets(stack, token, study):
    platform_id = "lettersonlyworker"
    with closing(ParticipantClient(f"{study['link']}?pid={platform_id}")) as participant:
        participant.join()
        with stop_temporarily(stack.postgres):
            report, statuses = wait_for_health(stack, database=False)
            assert (report["status"], statuses) == ("down", [503, 503])
            assert (stack.is_healthy("web"), stack.is_healthy("postgres")) == (False, False)
            for step in (participant.join, participant.begin):
                with pytest.raises(ResponseError, match=r"^503"):
                    step()
            page = httpx.get(f"{stack.url}/admin/", cookies={"sessionid": "anyone-signed-in"}, timeout=60)
            assert page.status_code == 503
        participant.begin()
        while participant.screen["task"]:
            participant.complete_task()
    httpx.get(
        f"{stack.url}/draw/{participant.token}", timeout=60
    )  # a malformed link with the token in its path

    logs = "".join(map(stack.read_log, SITE_SERVICES))
    secret_values = [
        platform_id,
        participant.token.partition(".")[0],
        participant.screen["ending"]["code"],
        token,
        study["link"][-21:-1],
    ]
    secret_values += [
        stack.variables[name] for name in stack.variables if "SECRET" in name or "PASSWORD" in name
    ]
    assert [text for text in secret_values if text in logs] == []
    assert [line for line in logs.splitlines() if not line.startswith("{")] == []
    lines = [json.loads(line) for line in logs.splitlines()]
    failure = next(line for line in lines if line.get("route") == "/s/<slug:key>/" and "errors" in line)
    assert (failure["status"], failure["errors"][0]["type"]) == (503, "django.db.utils.OperationalError")


def test_stopped_scheduler_exits_cleanly_and_fails_health_check(stack):
    assert stack.stop_services("beat") == [0]
    stale_time = time.time() - 200
    os.utime(stack.directory / "beat" / "alive", (stale_time, stale_time))
    assert not stack.is_healthy("beat")
