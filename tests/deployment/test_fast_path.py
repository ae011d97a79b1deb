"""Repeated scores and saves, which the real web server answers without Django."""

import json
from types import SimpleNamespace

import httpx
import pytest

from crowd.api.authentication import BURST_SIZE
from crowd.drawing.score_counts import BATCH_SIZE
from tests.support.deployment import Deployment
from tests.support.factories import make_churn_frame
from tests.support.participant_client import ParticipantClient, make_grid_boxes

pytestmark = pytest.mark.slow

# Loaded by the server: it logs each request that reaches Django's handler.
SITECUSTOMIZE = """
import os
from django.core.signals import request_started

def log_path(environ, **kwargs):
    with open(os.environ["WIXLIB_HOME"] + "/django.log", "a") as log:
        print(environ["PATH_INFO"], file=log)

request_started.connect(log_path)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    (directory / "sitecustomize.py").write_text(SITECUSTOMIZE)
    with Deployment(directory / "home", PYTHONPATH=str(directory), WIXLIB_LOG_LEVEL="info") as site:
        site.start_command("worker", "--queue", "imports", "--concurrency", "1")
        site.study = site.open_study(site.upload_dataset(make_churn_frame(400)), "churn")
        yield site
        assert '"status": 5' not in site.read_log()
        assert "raised an exception" not in site.read_log()


@pytest.fixture
def task(site):
    participant = ParticipantClient(site.study["link"])
    participant.join()
    participant.begin()
    path = f"/api/v1/draw/tasks/{participant.task['id']}/"
    headers = {"Authorization": f"Bearer {participant.token}", "Content-Type": "application/json"}
    with httpx.Client(base_url=site.url + path, headers=headers, verify=False) as client:
        yield SimpleNamespace(
            participant=participant,
            client=client,
            boxes=make_grid_boxes(participant.screen["board"]["plot"], 2),
            count_django_requests=lambda: (site.home / "django.log").read_text().count(path),
        )
    participant.close()


def make_save_body(boxes, base):
    return {"editor": "tab", "base": base, "edits": [{"seconds": 1, "boxes": boxes}]}


def describe_response(response):
    return response.status_code, response.content, dict(response.headers) | {"date": ""}


def test_repeated_score_equals_the_first_and_follows_its_body(site, task):
    first, second = (task.client.post("score/", json={"boxes": task.boxes}) for _ in range(2))
    assert describe_response(second) == describe_response(first)
    assert (second.headers["Cache-Control"], second.json()["coverage"]) == ("no-store", 1)
    assert task.client.post("score/", json={"boxes": []}).json()["coverage"] == 0
    assert task.count_django_requests() == 1


def test_repeated_requests_are_logged(site, task):
    def count_log_lines():
        return site.read_log().count('"route": "/api/v1/draw/tasks/<int:pk>/score/", "status": 200')

    before = count_log_lines()
    for _ in range(3):
        task.client.post("score/", json={"boxes": []})
    assert count_log_lines() == before + 3


def test_repeated_saves_and_score_counts_are_stored(site, task):
    for _ in range(BATCH_SIZE + 3):
        task.client.post("score/", json={"boxes": task.boxes})
    sql = f"SELECT score_count FROM crowd_drawingtask WHERE id = {task.participant.task['id']}"
    assert site.query_value(sql) == BATCH_SIZE
    for base in range(3):
        response = task.client.put("drawing/", json=make_save_body(task.boxes[: base + 1], base))
        assert response.json() == {"revision": base + 1}
    assert (site.query_value(sql), task.count_django_requests()) == (BATCH_SIZE + 3, 2)
    task.participant.refresh_screen()
    assert len(task.participant.task["boxes"]) == 3


@pytest.mark.parametrize(
    ("content", "headers", "expected_status"),
    [
        ('{"boxes": [1]}', {}, 400),
        ('{"boxes": [', {}, 400),
        ("", {}, 400),
        ('{"boxes": [], "other": NaN}', {}, 400),
        ('{"boxes": [], "other": ' + "[" * 200 + "]" * 200 + "}", {}, 400),
        ('{"boxes": []}', {"Authorization": "Bearer other"}, 401),
        ('{"boxes": []}', {"Host": "other.example"}, 400),
        ('{"boxes": []}', {"Content-Type": "text/plain"}, 415),
    ],
)
def test_refusal_is_the_same_after_a_valid_score(task, content, headers, expected_status):
    before = task.client.post("score/", content=content, headers=headers)
    assert task.client.post("score/", json={"boxes": []}).is_success
    after = task.client.post("score/", content=content, headers=headers)
    assert describe_response(after) == describe_response(before)
    assert after.status_code == expected_status


def test_repeated_save_is_refused_for_a_stale_revision_or_a_closed_task(task):
    body = make_save_body(task.boxes, 0)
    assert task.client.put("drawing/", json=body).is_success
    assert task.client.put("drawing/", json=body | {"editor": "other"}).status_code == 409
    task.participant.give_up()
    assert task.client.put("drawing/", json=body | {"base": 1}).status_code == 409


def test_repeated_scores_are_throttled(task):
    content = json.dumps({"boxes": []})
    statuses = (task.client.post("score/", content=content).status_code for _ in range(20 * BURST_SIZE))
    assert next(status for status in statuses if status != 200) == 429
