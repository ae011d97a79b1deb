import pytest
from django.contrib import admin

from models_app.jobs.kinds import CHECK_TARGET
from models_app.models import Job
from tests.support.http import get_page_text, make_session_client

JOBS_PATH = "/admin/models_app/job/"


@pytest.fixture
def job(dataset):
    return CHECK_TARGET.start("Check <b>churn</b>", dataset.owner, dataset, target="hidden argument")


def test_job_admin_is_linked_and_shows_only_its_fields(job, signed_in):
    assert f'href="{JOBS_PATH}"' in signed_in.get("/admin/").text
    list_page = signed_in.get(JOBS_PATH)
    assert f'href="{JOBS_PATH}{job.pk}/"' in list_page.text
    assert "Check <b>churn</b> check_target Imports Queued" in get_page_text(list_page)

    detail_page = signed_in.get(f"{JOBS_PATH}{job.pk}/")
    assert "Kind check_target Queue Imports Dataset Churn State Queued" in get_page_text(detail_page)
    assert "hidden argument" not in detail_page.text
    assert "<b>churn" not in list_page.text + detail_page.text


def test_job_admin_follows_dataset_sharing(job, outsider):
    client = make_session_client(outsider)
    assert "No jobs" in get_page_text(client.get(JOBS_PATH))
    assert client.get(f"{JOBS_PATH}{job.pk}/").status_code == 404

    job.dataset.shared_with.add(outsider)
    assert job.title in get_page_text(client.get(JOBS_PATH))
    assert client.get(f"{JOBS_PATH}{job.pk}/").status_code == 200


def test_job_admin_rejects_writes_from_administrator(job, admin_client):
    before = list(Job.objects.values())
    data = {"action": "delete_selected", "_selected_action": job.pk, "post": "yes", "state": "done"}
    expected_statuses = {
        "": 405,
        f"{job.pk}/": 405,
        "add/": 404,
        f"{job.pk}/change/": 404,
        f"{job.pk}/delete/": 404,
    }
    for path, status in expected_statuses.items():
        assert admin_client.post(JOBS_PATH + path, data).status_code == status, path
    assert list(Job.objects.values()) == before

    request, model_admin = admin_client.get(JOBS_PATH).wsgi_request, admin.site.get_model_admin(Job)
    assert model_admin.get_model_perms(request) == {
        "add": False,
        "change": False,
        "delete": False,
        "view": True,
    }


def test_job_admin_rejects_filters_on_hidden_fields(job, signed_in):
    assert signed_in.get(JOBS_PATH, {"arguments__icontains": "hidden"}).status_code == 400


def test_job_admin_paginates_newest_first(job, dataset, signed_in):
    for _ in range(25):
        CHECK_TARGET.start("Newer", dataset.owner, dataset)
    first_page = signed_in.get(JOBS_PATH)
    assert 'href="?p=2"' in first_page.text
    assert job.title not in get_page_text(first_page)
    assert job.title in get_page_text(signed_in.get(JOBS_PATH, {"p": 2}))
