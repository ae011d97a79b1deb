"""Invariants of every dashboard page."""

import re
from collections import Counter

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from models_app.jobs.leases import record_heartbeat
from models_app.models import Queue
from models_app.services.phis import save_phi, score_phi
from tests.support.http import get_body, get_page_text
from tests.support.routes import build_path, get_protected_routes
from tests.support.sample_objects import BOXES, add_related_objects, make_sample_objects


@pytest.mark.slow
def test_pages_are_well_formed_and_satisfy_csp(sample_objects, researcher, signed_in):
    researcher.is_superuser = True
    researcher.save()
    for route in get_protected_routes():
        response = signed_in.get(build_path(route, sample_objects))
        get_body(response)  # closes a download
        if response.status_code != 200 or "html" not in response["Content-Type"]:
            continue
        page = response.text
        assert page.count("<h1") == 1, route
        assert not re.search(r"<style|<token_client(?![^>]*(src=|json))|<[^>]*\s(style|on\w+)=", page), route
        assert max(Counter(re.findall(r'\sid="([^"]*)"', page)).values()) == 1, route
        if "form" in response.context and not route.template.startswith("/admin/auth/"):
            assert [
                field.name
                for field in response.context["form"]
                if field.field.required and f'name="{field.html_name}"' not in page
            ] == [], route


@pytest.mark.slow
def test_query_count_is_independent_of_row_count(sample_objects, researcher, signed_in):
    def count_queries():
        counts = {}
        for route in get_protected_routes():
            with CaptureQueriesContext(connection) as queries:
                get_body(signed_in.get(build_path(route, sample_objects)))
            counts[route.template] = len(queries)
        return counts

    count_queries()  # fills the caches
    baseline = count_queries()
    for _ in range(3):
        make_sample_objects(researcher)
        add_related_objects(sample_objects)
    count_queries()
    assert count_queries() == baseline
    assert max(baseline.values()) <= 30


def test_home_shows_counts_and_alerts(sample_objects, outsider, signed_in):
    add_related_objects(sample_objects)
    make_sample_objects(outsider)
    save_phi(score_phi(sample_objects["pairs"], 99, BOXES, simulated=True))

    text = get_page_text(signed_in.get("/admin/"))
    assert "Open studies 1 of 1 in all Models by people 2 and 1 simulated" in text
    assert "2 payments are in doubt" in text
    assert "No Celery worker is running for: payments, imports, experiments" in text
    for queue in Queue:
        record_heartbeat(queue)
    assert "No Celery worker" not in get_page_text(signed_in.get("/admin/"))
