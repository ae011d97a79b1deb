"""The read-only admin pages for payments and visits."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from crowd.models import Participant, Payment, Submission, Visit
from tests.support.http import get_page_text
from tests.support.sample_objects import PRIVATE_TEXT, add_related_objects

SECRET = "SECRET-VALUE"
pytestmark = pytest.mark.parametrize("model", [Payment, Visit])


def get_urls(model):
    list_url = f"/admin/crowd/{model.__name__.lower()}/"
    return list_url, f"{list_url}{model.objects.earliest('pk').pk}/"


def test_admin_omits_platform_ids_codes_and_keys(signed_in, sample_objects, model):
    Payment.objects.update(key=f"{SECRET}-key", note=SECRET)
    Visit.objects.update(key=f"{SECRET}-key", code=SECRET, exclusion=SECRET)
    for identity_model in (Participant, Submission):
        identity_model.objects.update(external_id=SECRET, assignment_id=SECRET)
    for url in get_urls(model):
        response = signed_in.get(url)
        assert sample_objects["studies"].name in get_page_text(response)
        assert SECRET not in response.text and sample_objects["studies"].key not in response.text
    assert signed_in.get(get_urls(model)[0], {"key__startswith": "S"}).status_code == 400


def test_admin_hides_rows_until_dataset_is_shared(client, sample_objects, outsider, model):
    client.force_login(outsider)
    list_url, detail_url = get_urls(model)
    response = client.get(list_url)
    assert response.context["cl"].result_count == 0 and PRIVATE_TEXT not in response.text
    assert client.get(detail_url).status_code == 404

    sample_objects["datasets"].shared_with.add(outsider)
    assert client.get(list_url).context["cl"].result_count == 1
    assert client.get(detail_url).status_code == 200


def test_admin_rejects_add_change_and_delete_from_superuser(admin_client, sample_objects, model):
    list_url, detail_url = get_urls(model)
    rows = list(model.objects.values())
    data = {"state": "paid", "post": "yes", "action": "delete_selected", "_selected_action": rows[0]["id"]}
    for url in (list_url, detail_url):
        assert admin_client.post(url, data).status_code == 405
    for url in (f"{list_url}add/", f"{detail_url}change/", f"{detail_url}delete/"):
        assert admin_client.post(url, data).status_code == 404
    assert list(model.objects.values()) == rows


def test_admin_list_has_constant_query_count(signed_in, sample_objects, model, django_assert_num_queries):
    list_url, _ = get_urls(model)
    with CaptureQueriesContext(connection) as queries:
        signed_in.get(list_url)
    query_count = len(queries)
    add_related_objects(sample_objects)
    with django_assert_num_queries(query_count):
        assert signed_in.get(list_url).context["cl"].result_count == 2
