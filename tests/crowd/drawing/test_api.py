import json
from collections import OrderedDict
from types import SimpleNamespace

import pytest
from django.db import OperationalError
from drf_spectacular.generators import SchemaGenerator
from jsonschema import Draft202012Validator

from crowd.api import authentication
from crowd.api.views import drawing
from crowd.drawing.tokens import sign_visit_token
from crowd.models import Visit
from models_app.selectors.problems import get_task
from tests.support.drawing import (
    LEFT_BOX,
    RIGHT_BOX,
    DrawingSession,
    get_entry_path,
    get_ticket,
    post_consent,
    update_study,
)
from tests.support.factories import make_churn_frame, make_dataset, make_study
from tests.support.participant_client import ParticipantClient

API_ROOT = "/api/v1/draw/"
INVALID_BOXES = {
    '[{"label": 0, "x": [NaN, 1], "y": [0, 1]}]': "JSON",
    '[{"label": 0, "x": [0, 1e999], "y": [0, 1]}]': "finite number",
    '[{"label": 0, "x": [0.7, 0.2], "y": [0, 1]}]': "inverted",
    '[{"label": 2, "x": [0, 1], "y": [0, 1]}]': "unknown class",
    json.dumps([LEFT_BOX] * 31): "at most 30",
    '"boxes"': "must be a list",
}


def test_invalid_boxes_are_rejected_with_the_cause(session):
    session.save([LEFT_BOX])
    task_path = f"tasks/{session.task.pk}/"
    for boxes, expected_message in INVALID_BOXES.items():
        save_body = f'{{"editor": "tab", "base": 1, "edits": [{{"seconds": 1, "boxes": {boxes}}}]}}'
        for response in (
            session.request("post", task_path + "score/", f'{{"boxes": {boxes}}}'),
            session.request("post", "practice/score/", f'{{"boxes": {boxes}}}'),
            session.request("put", task_path + "drawing/", save_body),
        ):
            assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid")
            assert expected_message in response.json()["error"]["message"]
    assert session.task.boxes == [LEFT_BOX]


def test_invalid_fields_are_named(session):
    for field, response in [
        ("seconds", session.save(seconds="NaN")),
        ("seconds", session.save(seconds=10**400)),
        ("edits", session.save(*[[]] * 51)),
        ("editor", session.save(editor="\0")),
        ("base", session.save(base=-1)),
    ]:
        assert (response.status_code, list(response.json()["error"]["fields"])) == (400, [field])
    assert session.request("post", f"tasks/{session.task.pk}/score/", "[]").status_code == 400
    assert session.request("post", f"tasks/{10**30}/score/", {"boxes": []}).status_code == 404


def test_task_endpoints_reject_other_and_unsigned_tokens(session, study):
    session.score([LEFT_BOX])  # fills the cache of scoring inputs
    edits = [{"seconds": 0, "boxes": [LEFT_BOX]}]
    body = {"boxes": [], "editor": "tab", "base": 0, "revision": 0, "edits": edits}
    other, unsigned = DrawingSession.start(study), DrawingSession(f"visit={session.visit.key}")
    for method, action in [("post", "score"), ("put", "drawing"), ("post", "submit"), ("post", "give-up")]:
        path = f"tasks/{session.task.pk}/{action}/"
        assert [caller.request(method, path, body).status_code for caller in (other, unsigned)] == [404, 401]
    assert (session.task.boxes, session.task.revision) == ([], 0)


def test_score_makes_no_query_once_cached(session, django_assert_num_queries):
    task = session.task
    expected = get_task(task.pair, task.seed).bar([LEFT_BOX, RIGHT_BOX])
    session.score([])
    with django_assert_num_queries(0):
        score = session.request("post", f"tasks/{task.pk}/score/", {"boxes": [LEFT_BOX, RIGHT_BOX]}).json()
    assert (score["accuracy"], score["coverage"]) == (expected.accuracy, expected.coverage)


def test_screen_contains_only_visible_rows(session):
    sample = get_task(session.task.pair, session.task.seed)
    labels = [label for _, _, label in session.screen["board"]["plot"]["points"]]
    assert labels == sample.plot.rows[2, sample.shown].tolist()


def test_throttle_limits_each_visit_separately(session, study, monkeypatch):
    other = DrawingSession.start(study)  # same IP address
    clock, burst_size = SimpleNamespace(now=0), authentication.BURST_SIZE
    monkeypatch.setattr(authentication, "monotonic", lambda: clock.now)
    monkeypatch.setattr(authentication.VisitThrottle, "drain_times", OrderedDict())
    responses = [session.request("post", "practice/score/", {"boxes": []}) for _ in range(burst_size + 2)]
    assert {response.status_code for response in responses[:burst_size]} == {200}
    assert (responses[-1].status_code, responses[-1]["Retry-After"]) == (429, "1")
    assert other.score([]).status_code == 200
    clock.now += 1
    assert session.score([]).status_code == 200


@pytest.mark.parametrize("hide_names", [False, True])
def test_hide_names_removes_names_from_every_response(study, client, hide_names):
    update_study(study, hide_names=hide_names, plots_per_visit=10, effort_seconds=0, effort_edits=0)
    session = DrawingSession.start(study)
    assert session.complete_visit()
    pages = [client.get(path).text for path in (get_entry_path(study), session.path)]
    text = " ".join(session.response_bodies + pages)
    names = ["churn", "income", "rating", '"city"', '"age"', '"yes"', "Lyon", "Oslo"]
    assert [name for name in names if name in text] == ([] if hide_names else names)
    assert study.name not in text


def test_screen_prefixes_numeric_class_names(researcher):
    frame = make_churn_frame().assign(churn=lambda frame: frame["churn"].map({"no": -1, "yes": 1}))
    session = DrawingSession.start(make_study(make_dataset(researcher, frame)))
    assert session.screen["board"]["classes"] == ["Class -1", "Class 1"]


def to_strict_json_schema(node):
    """Convert OpenAPI's `nullable` to JSON Schema, and forbid undocumented properties."""
    if not isinstance(node, dict):
        return node
    node = {key: to_strict_json_schema(value) for key, value in node.items()}
    if "properties" in node:
        node["additionalProperties"] = False
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") else node


def test_responses_match_openapi_schema(study):
    document = to_strict_json_schema(SchemaGenerator().get_schema(public=True))
    paths = {
        path.removeprefix(API_ROOT): item for path, item in document["paths"].items() if API_ROOT in path
    }
    unchecked = {(method, path) for path in paths for method in paths[path]}

    def check_response(method, path, response):
        operation = paths[path][method]
        schema = operation["responses"][str(response.status_code)]["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": document["components"]}).validate(response.json())
        assert operation["security"] == [{"worker": []}]
        unchecked.discard((method, path))

    update_study(study, plots_per_visit=7, effort_seconds=0, effort_edits=0)
    session = DrawingSession(post_consent(study, get_ticket(study))["Location"])
    check_response("get", "", session.request("get", ""))
    check_response("post", "practice/score/", session.request("post", "practice/score/", {"boxes": []}))
    check_response("post", "begin/", session.request("post", "begin/"))
    check_response("post", "tasks/{id}/score/", session.score([LEFT_BOX]))
    check_response("put", "tasks/{id}/drawing/", session.save([LEFT_BOX]))
    check_response("get", "", session.request("get", ""))
    session.save_passing_drawing()
    check_response("post", "tasks/{id}/submit/", session.submit())
    while session.screen["task"]:
        check_response("post", "tasks/{id}/give-up/", session.give_up())
    assert unchecked == set()


def test_participant_client_completes_visit_over_http(live_server, study):
    code = ParticipantClient(live_server.url + get_entry_path(study)).complete_visit()
    assert code == Visit.objects.get(state="finished").code
    assert study.problem.phis.count() == 5


# The drawing API bypasses most middleware, and must still return the same errors as the rest of the site.


def test_database_outage_returns_503(client, monkeypatch):
    def raise_operational_error(key):
        raise OperationalError

    monkeypatch.setattr(drawing, "find_visit", raise_operational_error)
    response = client.get(API_ROOT, headers={"Authorization": f"Bearer {sign_visit_token(Visit())}"})
    assert (response.status_code, response["Retry-After"]) == (503, "2")


def test_unknown_host_or_path_returns_standard_error(client):
    responses = [
        client.get(API_ROOT, headers={"Host": "other.example.org"}),
        client.get(API_ROOT + "nothing/"),
    ]
    assert [response.status_code for response in responses] == [400, 404]
    assert all(response.json()["error"]["message"] for response in responses)
    assert all(response["X-Content-Type-Options"] == "nosniff" for response in responses)
