"""Every route, requested anonymously, as an outsider and as the owner."""

import pytest
from django.db import transaction
from django.test import Client

from tests.support.http import get_body, make_api_client, make_session_client
from tests.support.routes import ACCOUNT_PREFIXES, build_path, get_protected_routes
from tests.support.sample_objects import PRIVATE_TEXT, make_sample_objects

pytestmark = pytest.mark.slow

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def request_all_routes(client, sample_objects):
    """Yield each route's response to each method, rolling back after each request."""
    ids = {
        resource: sample_objects[plural].pk
        for resource, plural in [("dataset", "datasets"), ("study", "studies")]
    }
    for route in get_protected_routes():
        if route.template == "/admin/logout/":
            continue
        url = build_path(route, sample_objects)
        for method, query in [*((method, {}) for method in METHODS), ("GET", ids)]:
            with transaction.atomic():
                response = client.generic(method, url, query_params=query)
                body = get_body(response)
                transaction.set_rollback(True)
            yield route, method, query, response, body


def has_object_id(route):
    return bool(route.parameters) and not route.template.startswith(ACCOUNT_PREFIXES)


@pytest.mark.parametrize("has_account", [False, True], ids=["anonymous", "former researcher"])
def test_routes_require_researcher(sample_objects, researcher, has_account):
    researcher.is_staff = False
    researcher.save()
    for route, method, _, response, body in request_all_routes(
        make_session_client(researcher) if has_account else Client(), sample_objects
    ):
        assert PRIVATE_TEXT.encode() not in body
        if route.template.startswith("/api/"):
            assert response.status_code == (403 if has_account else 401), (method, route)
        else:
            assert response.headers.get("Location", "").startswith("/admin/login/"), (method, route)


@pytest.mark.parametrize("make_client", [make_session_client, make_api_client])
def test_routes_hide_data_from_outsider(sample_objects, outsider, make_client):
    for route, method, _, response, body in request_all_routes(make_client(outsider), sample_objects):
        assert PRIVATE_TEXT.encode() not in body, (method, route)
        if make_client is make_api_client and route.template.startswith("/admin/"):
            assert response.status_code == 302, (method, route)
        elif has_object_id(route):
            assert response.status_code in (404, 405), (method, route)
        elif route.template.startswith("/admin/auth/user/"):
            assert response.status_code in (302, 403), (method, route)


@pytest.mark.parametrize("shared", [False, True], ids=["owner", "collaborator"])
def test_routes_open_for_owner_and_collaborator(sample_objects, researcher, outsider, shared):
    sample_objects["datasets"].shared_with.add(outsider)
    opened = {
        route
        for route, _, _, response, _ in request_all_routes(
            make_session_client(outsider if shared else researcher), sample_objects
        )
        if response.status_code not in (404, 405)
    }
    closed = {
        route.template for route in get_protected_routes() if has_object_id(route) and route not in opened
    }
    assert closed == ({"/admin/tokens/%(pk)s/revoke/", "/api/v1/tokens/%(pk)s/"} if shared else set())


def test_compare_page_hides_experiments_from_outsider(sample_objects, outsider):
    ids = [sample_objects["experiments"].pk, make_sample_objects(outsider)["experiments"].pk]
    assert make_session_client(outsider).get("/admin/experiments/compare/", {"id": ids}).status_code == 404
