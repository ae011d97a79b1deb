import io
import json

import pandas as pd
import pytest

from tests.support.factories import make_churn_frame, make_reported_experiment, make_upload, run_comparison
from tests.support.http import get_body, make_api_client


@pytest.mark.slow
def test_prediction_is_equal_for_json_rows_and_file(api, study, run_jobs):
    experiment = run_comparison(study)
    frame = make_churn_frame(60, seed=5)
    rows = frame.drop(columns="churn").astype(object).where(frame.notna(), None).to_dict("records")
    url = f"/api/v1/experiments/{experiment.pk}/predict/"

    from_json = pd.DataFrame(api.post(url, {"rows": rows}).json()["predictions"])
    assert (from_json.prediction == frame.churn).mean() > 0.8

    fields = {"experiment": experiment.pk, "file": make_upload(frame.to_csv(index=False))}
    response = api.post("/api/v1/predictions/", fields, format="multipart").json()
    assert api.get(response["download_url"]).status_code == 409
    run_jobs()
    from_file = pd.read_csv(io.BytesIO(get_body(api.get(response["download_url"], HTTP_ACCEPT="text/csv"))))
    pd.testing.assert_frame_equal(from_file.drop(columns="row"), from_json)

    variant_row = {**rows[0], "age": str(rows[0]["age"]), "city": rows[0]["city"].upper() + " "}
    assert api.post(url, {"rows": [variant_row]}).json()["predictions"] == [
        pytest.approx(from_json.iloc[0].to_dict())
    ]
    assert "“old”" in api.post(url, {"rows": [{**rows[0], "age": "old"}]}).json()["error"]["message"]
    assert "cells at most" in api.post(url, {"rows": [{f"c{n}": 1} for n in range(900)]}).text
    for edge_value in (10**400, True, "\0", "\ud800", ""):
        assert api.post(
            url,
            json.dumps({"rows": [{**rows[0], "city": edge_value}, {**rows[0], "age": edge_value}]}),
            content_type="application/json",
        ).status_code in (200, 400)
    assert "age" in api.post(url, {"rows": [{"city": "Oslo"}]}).json()["error"]["message"]
    assert api.post(url, {"rows": rows * 17}).status_code == 400


def test_experiment_is_started_cancelled_and_retried(api, dataset):
    response = api.post(
        "/api/v1/experiments/imputation/", {"dataset": dataset.pk, "methods": ["error"], "seed": 2}
    )
    job = response["Location"]
    assert (response.status_code, response.json()["seed"], response.json()["report"]) == (202, 2, None)

    assert api.post(job + "retry/").status_code == 409
    assert api.post(job + "cancel/").json()["state"] == "cancelled"
    assert api.get("/api/v1/experiments/", {"state": "cancelled", "dataset": dataset.pk}).json()["count"] == 1
    assert api.get("/api/v1/experiments/", {"kind": "multilabel"}).json()["count"] == 0
    assert api.post(job + "retry/").json()["state"] == "queued"


def test_report_download_urls_work(api, dataset):
    experiment = api.get(f"/api/v1/experiments/{make_reported_experiment(dataset).pk}/").json()
    assert experiment["report"]["tables"][0]["rows"] == [["plain", 0.25], ["mean", -1.5]]
    assert set(experiment["downloads"]) == {"report.json", "table-scores.csv", "table-scores.tex"}
    assert get_body(api.get(experiment["downloads"]["table-scores.csv"])).splitlines()[1] == b"plain,0.25"


def test_id_in_request_body_is_hidden_from_outsider(dataset, outsider):
    outsider_api, experiment = make_api_client(outsider), make_reported_experiment(dataset)
    for kind in ("imputation", "multilabel"):
        error = outsider_api.post(f"/api/v1/experiments/{kind}/", {"dataset": dataset.pk}).json()["error"]
        assert "does not exist" in error["fields"]["dataset"][0]
    fields = {"experiment": experiment.pk, "file": make_upload("a\n1\n")}
    assert (
        "does not exist"
        in outsider_api.post("/api/v1/predictions/", fields, format="multipart").json()["error"]["message"]
    )
