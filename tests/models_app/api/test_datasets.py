from tests.support.factories import make_churn_frame, make_churn_upload, make_dataset, make_upload
from tests.support.http import make_api_client


def test_upload_returns_202_and_status_url_leads_to_dataset(api, run_jobs):
    response = api.post("/api/v1/datasets/", {"file": make_churn_upload()}, format="multipart")
    assert (response.status_code, response.json()["state"]) == (202, "importing")
    assert response["Location"] == response.json()["status_url"]
    assert api.get(response["Location"]).json()["state"] == "queued"

    run_jobs()
    url = f"/api/v1/datasets/{api.get(response['Location']).json()['result']['dataset_id']}/"
    dataset = api.get(url).json()
    assert (dataset["rows"], dataset["options"]) == (300, {})
    assert [column["name"] for column in dataset["columns"]] == list(make_churn_frame(1))

    api.post(url + "kinds/", {"kinds": {"visits": "nominal"}})
    check = api.post(url + "check-target/", {"target": "churn"})
    run_jobs()
    assert api.get(url).json()["columns"][2]["kind"] == "nominal"
    classes = api.get(check["Location"]).json()["result"]["classes"]
    assert {entry["value"]: entry["rows"] for entry in classes} == make_churn_frame(
        300
    ).churn.value_counts().to_dict()


def test_reimport_resolves_ambiguous_file(api, run_jobs):
    file = make_upload("day,n\n01/02/2024,7\n03/04/2024,-99\n")
    url = (
        f"/api/v1/datasets/{api.post('/api/v1/datasets/', {'file': file}, format='multipart').json()['id']}/"
    )
    run_jobs()
    assert "day first" in api.get(url).json()["error"]

    assert api.post(url + "read/", {"day_first": True, "missing": ["-99"]}).status_code == 202
    run_jobs()
    assert api.get(url).json()["preview"] == [["2024-02-01", "7"], ["2024-04-03", None]]


def test_list_is_paginated_and_filtered(api, researcher):
    for name in ("Apples", "Pears", "More apples"):
        make_dataset(researcher, make_churn_frame(20), name)

    first = api.get("/api/v1/datasets/", {"name": "apple", "page_size": 1}).json()
    second = api.get(first["next"]).json()
    assert [page["results"][0]["name"] for page in (first, second)] == ["More apples", "Apples"]
    assert (first["count"], second["next"]) == (2, None)


def test_dataset_is_shared_renamed_and_deleted(api, dataset, outsider):
    url, collaborator = f"/api/v1/datasets/{dataset.pk}/", make_api_client(outsider)
    assert api.patch(url, {"name": "Lost", "shared_with": ["nobody"]}).status_code == 400
    assert api.patch(url, {"shared_with": ["outsider"]}).json()["shared_with"] == ["outsider"]

    assert collaborator.get(url).json()["name"] == "Churn"
    assert collaborator.delete(url).status_code == 403
    assert api.patch(url, {"name": "Kept"}).json()["name"] == "Kept"
    assert api.delete(url).status_code == 204
    assert collaborator.get("/api/v1/datasets/").json()["count"] == 0
