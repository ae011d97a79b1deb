import os
from contextlib import closing

import pytest
import schemathesis
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from crowd.drawing.tokens import sign_visit_token
from crowd.services.drawing_tasks import assign_first_task
from crowd.services.visits import accept_consent, create_visit
from models_app.services.tokens import issue_token
from tests.support.routes import FIXED_PARAMETERS, iter_routes

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


def test_schema_is_valid_and_covers_every_endpoint(tmp_path, client, db):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    endpoints = [route for route in iter_routes() if route.template.startswith("/api/v1/")]
    assert len(client.get("/api/schema/").json()["paths"]) == len(set(endpoints))


@pytest.fixture
def schema(client, db):
    """Requests run inside the test's transaction, so Django must leave the connection open."""
    openapi_schema = schemathesis.openapi.from_dict(client.get("/api/schema/").json())
    application = get_wsgi_application()

    def serve(environ, start_response):
        with closing(application(environ, start_response)) as response:  # as a real server closes a download
            return list(response)

    openapi_schema.app = serve
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield openapi_schema
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def use_existing_ids(case, sample_objects):
    """Replace generated ids, which would almost always give a 404."""
    segments = case.path.split("/")
    for name in case.path_parameters or {}:
        resource = segments[segments.index(f"{{{name}}}") - 1]
        if name in FIXED_PARAMETERS or resource in sample_objects:
            case.path_parameters[name] = FIXED_PARAMETERS.get(name) or sample_objects[resource].pk
    existing_ids = {
        "dataset": sample_objects["datasets"].pk,
        "experiment": sample_objects["experiments"].pk,
        "study": sample_objects["studies"].pk,
    }
    if isinstance(case.body, dict):
        case.body.update({name: pk for name, pk in existing_ids.items() if type(case.body.get(name)) is int})


@pytest.mark.slow
@pytest.mark.parametrize("mode", list(GenerationMode))
def test_generated_requests_conform_to_schema(schema, sample_objects, researcher, mode):
    visit = create_visit(sample_objects["studies"], preview=True)
    accept_consent(visit)
    assign_first_task(visit)
    sample_objects["tasks"] = visit.tasks.get()
    token = issue_token(researcher, "generated")[1]
    status_codes, failures = set(), {}

    def check(case):
        use_existing_ids(case, sample_objects)
        secret = sign_visit_token(visit) if case.path.startswith("/api/v1/draw/") else token
        with transaction.atomic():
            response = case.call_and_validate(
                headers={"Authorization": f"Bearer {secret}", "Accept-Encoding": "identity"}, checks=CHECKS
            )
            transaction.set_rollback(True)
        status_codes.add(response.status_code)

    example_settings = settings(
        max_examples=int(os.environ.get("WIXLIB_TEST_EXAMPLES", 8)), phases=[Phase.generate]
    )
    for operation in schema.get_all_operations():
        cases = operation.ok().as_strategy(generation_mode=mode)
        try:
            example_settings(given(cases)(check))()
        except Unsatisfiable:
            assert mode.is_negative  # an endpoint without input has no invalid request
        except BaseExceptionGroup as group:
            failures[operation.ok().label] = str(group)[:1500]
    assert not failures, "\n".join(f"{label}: {failure}" for label, failure in failures.items())
    assert status_codes >= ({200, 202, 204, 409} if mode.is_positive else {400})
