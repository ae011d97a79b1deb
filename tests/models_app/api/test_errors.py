import pytest
from django.test import Client

from tests.support.factories import make_upload
from tests.support.http import make_api_client


def get_status_and_code(response):
    error = response.json()["error"]
    assert set(error) == {"code", "message", "fields"}
    return response.status_code, error["code"]


def test_errors_share_one_format(api, dataset):
    url = f"/api/v1/datasets/{dataset.pk}/"
    oversized = {"format": "multipart", "CONTENT_LENGTH": str(3 * 2**30)}

    assert get_status_and_code(Client().get(url)) == (401, "not_authenticated")
    assert get_status_and_code(api.get("/api/v1/nothing/")) == (404, "not_found")
    assert get_status_and_code(api.get("/api/v1/datasets/0/")) == (404, "not_found")
    assert get_status_and_code(api.get("/api/v1/datasets/?page=9")) == (404, "not_found")
    assert get_status_and_code(api.get("/api/v1/jobs/?state=lost")) == (400, "invalid")
    assert get_status_and_code(api.put(url)) == (405, "method_not_allowed")
    assert get_status_and_code(api.patch(url, "name", content_type="text/plain")) == (
        415,
        "unsupported_media_type",
    )
    assert get_status_and_code(api.post(url + "read/")) == (409, "refused")
    assert get_status_and_code(
        api.post("/api/v1/datasets/", {"file": make_upload("a\n1\n")}, **oversized)
    ) == (413, "too_large")
    assert get_status_and_code(api.patch(url, {"name": "x" * 11 * 2**20})) == (413, "too_large")


@pytest.mark.parametrize(
    "body",
    ["{", "[]", "null", '{"name": NaN}', '{"name": "\\ud800"}', "[" * 100_000],
    ids=lambda body: body[:12],
)
def test_malformed_json_returns_400(api, dataset, body):
    response = api.patch(f"/api/v1/datasets/{dataset.pk}/", body, content_type="application/json")
    assert get_status_and_code(response) == (400, "invalid")


def test_server_error_hides_details(api, monkeypatch):
    monkeypatch.setattr(
        "models_app.models.datasets.DatasetQuerySet.for_list_view", lambda queryset: {}["a secret"]
    )
    api.raise_request_exception = False
    response = api.get("/api/v1/datasets/")
    assert get_status_and_code(response) == (500, "server_error")
    assert "secret" not in response.text


def test_validation_error_names_invalid_and_unknown_fields(api, dataset):
    def get_error(**fields):
        return api.post("/api/v1/experiments/imputation/", {"dataset": dataset.pk, **fields}).json()["error"]

    assert set(get_error(hide=2, methods=["magic"])["fields"]) == {"hide", "methods.0"}
    assert set(get_error(taget="churn")["fields"]) == {"taget"}
    assert "Did you mean “churn”?" in get_error(target="chrun")["message"]


def test_inactive_account_disables_tokens(researcher):
    api = make_api_client(researcher)
    researcher.is_active = False
    researcher.save()
    assert get_status_and_code(api.get("/api/v1/datasets/")) == (401, "not_authenticated")
