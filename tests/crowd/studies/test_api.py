import json

import pytest

from tests.support.factories import QUICK_GRID, make_churn_frame, make_dataset
from tests.support.http import get_body
from tests.support.studies import complete_visit, start_visit, submit_drawing
from wixlib.boxes import Drawings


@pytest.mark.slow
def test_api_runs_study_from_dataset_to_comparison(api, dataset, run_jobs):
    created = api.post("/api/v1/studies/", {"dataset": dataset.pk, "target": "churn", "plots_per_visit": 2})
    assert (created.status_code, created.data["ready"], created.data["state"]) == (202, False, "draft")
    url = f"/api/v1/studies/{created.data['id']}/"
    assert "until its plots are ready" in api.post(f"{url}open/").data["error"]["message"]
    run_jobs()
    assert api.get(created["Location"]).data["state"] == "done"
    opened = api.post(f"{url}open/").data
    assert (opened["state"], opened["classes"], opened["name"]) == ("open", ["no", "yes"], "Churn")
    assert "I agree" in api.get(opened["link"]).text

    assert api.post(f"{url}simulate/", {"models": 6}).status_code == 202
    run_jobs()
    models = api.get(f"{url}models/", {"status": "used"}).data
    assert [(model["simulated"], model["worker"]) for model in models["results"]] == [(True, None)] * 6
    assert sum(pair["models"]["simulated"]["used"] for pair in api.get(f"{url}pairs/").data["results"]) == 6
    download = api.get(f"{url}drawings/")
    assert "churn-simulated-drawings.json" in download["Content-Disposition"]
    assert len(Drawings.load(get_body(download)).models) == 6

    started = api.post(f"{url}compare/", {"arms": ["raw_all", "soft"], "grid": QUICK_GRID})
    run_jobs()
    summary = api.get(f"/api/v1/experiments/{started.data['id']}/").data["report"]["summary"]
    assert (summary["models"], summary["drawn_by"]) == (6, "simulated")
    assert summary["arms"]["soft"]["accuracy"] > 0.8


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"target": "income"}, "looks continuous"),
        ({"target": "city", "positive": "Paris"}, "has no value “Paris”"),
        ({"target": "chrun"}, "Did you mean “churn”?"),
        ({"target": "churn", "ignore": ["agee"]}, "Did you mean “age”?"),
        ({"target": "churn", "plaecs": 5}, "Unknown field"),
        ({"target": "churn", "places": 0}, "places: Ensure"),
        ({"target": "churn", "train_rows": 3}, "train_rows: Ensure"),
        ({}, "target: This field is required"),
    ],
)
def test_create_study_rejects_invalid_settings(api, dataset, data, message):
    response = api.post("/api/v1/studies/", {"dataset": dataset.pk, **data})
    assert (response.status_code, dataset.problems.count()) == (400, 0)
    assert message in response.data["error"]["message"]


def test_create_study_rejects_inaccessible_dataset(api, outsider):
    other_dataset = make_dataset(outsider, make_churn_frame(100))
    assert api.post("/api/v1/studies/", {"dataset": other_dataset.pk, "target": "churn"}).status_code == 400


def test_compare_mixes_simulated_models_only_on_request(api, study, run_jobs):
    url = f"/api/v1/studies/{study.pk}/"
    assert "no used model yet" in api.post(f"{url}compare/").data["error"]["message"]
    api.post(f"{url}simulate/", {"models": 3})
    run_jobs()
    assert api.post(f"{url}compare/", {"drawn_by": "people"}).status_code == 409
    participant_ids = [submit_drawing(start_visit(study)).pk]
    simulated_ids = list(study.problem.phis.filter(simulated=True, used=True).values_list("pk", flat=True))
    for params, expected in [
        ({}, participant_ids),
        ({"drawn_by": "simulated"}, simulated_ids),
        ({"drawn_by": "mixed"}, simulated_ids + participant_ids),
    ]:
        assert api.post(f"{url}compare/", params).data["model_ids"] == sorted(expected)
        assert len(json.loads(get_body(api.get(f"{url}drawings/", params)))["models"]) == len(expected)


def test_model_detail_has_replay_and_participant_list_omits_code(api, study):
    visit = complete_visit(study)
    phi = visit.tasks.first().phi
    model = api.get(f"/api/v1/models/{phi.pk}/").data
    assert (model["worker"], model["status"], model["plot"]["x"]["name"]) == (visit.pk, "used", phi.pair.x)
    assert [len(frame["boxes"]) for frame in model["replay"]] == list(range(1, len(phi.boxes) + 1))
    workers = api.get(f"/api/v1/studies/{study.pk}/workers/")
    assert [(row["state"], row["models"]) for row in workers.data["results"]] == [("finished", 5)]
    assert visit.code not in workers.text and visit.key not in workers.text


def test_preview_is_not_counted(api, client, study):
    url = f"/api/v1/studies/{study.pk}/"
    assert "preview" in client.get(api.post(f"{url}preview/").data["url"]).text.lower()
    assert (
        api.get(f"{url}progress/").data["funnel"]["arrived"] == api.get(f"{url}workers/").data["count"] == 0
    )
