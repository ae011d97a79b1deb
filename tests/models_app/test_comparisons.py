import io
import json
import re

import pandas as pd
import pytest

from models_app.jobs.leases import claim_step
from models_app.jobs.runner import attempt_step
from models_app.models import Experiment, Phi, Prediction
from models_app.services.experiments import start_comparison
from models_app.services.phis import start_simulation
from tests.support.factories import QUICK_GRID, make_churn_frame, make_upload, run_pending_jobs
from tests.support.http import get_body, get_page_text
from wixlib.errors import InputError


@pytest.fixture
def problem(study):
    study.problem.refresh_from_db()
    start_simulation(study.problem, study.owner, 4)
    run_pending_jobs()
    return study.problem


def run_scorecard(problem, **parameters):
    experiment = start_comparison(problem, problem.dataset.owner, arms=["scorecard"], **parameters)
    run_pending_jobs()
    return Experiment.objects.get(pk=experiment.pk)


@pytest.mark.slow
def test_scorecard_links_each_rule_to_drawing_under_study_id(problem, signed_in):
    problem.phis.filter(pk=problem.phis.filter(used=True).earliest("pk").pk).update(exclusion="careless")
    experiment = run_scorecard(problem)
    url = f"/admin/experiments/{experiment.pk}/"
    response = signed_in.get(url)
    cards = response.context["rule_cards"]
    assert len(cards) > 3
    for card in cards:
        phi = Phi.objects.get(pk=card["drawing"], exclusion="")
        assert (phi.pair.x, phi.pair.y) == (card["x"], card["y"])
        assert json.loads(card["plot_json"])["boxes"] == [phi.boxes[card["box"] - 1]]
        [link] = set(re.findall(f'href="([^"]+)">Model {phi.pk}<', response.text))
        assert f"Model {phi.pk}" in get_page_text(signed_in.get(link))
    [csv_url] = set(re.findall('href="([^"]+table-scorecard.csv)"', response.text))
    rules = pd.read_csv(io.BytesIO(get_body(signed_in.get(csv_url))))
    assert rules.Rule[1:4].tolist() == [card["rule"] for card in cards[:3]]

    problem.phis.all().delete()
    assert f"Model {cards[0]['drawing']} (deleted)" in get_page_text(signed_in.get(url))


@pytest.mark.slow
def test_mixed_comparison_uses_both_kinds_of_models(problem):
    phi = problem.phis.filter(used=True).earliest("pk")
    Phi.objects.filter(pk=phi.pk).update(simulated=False, model=phi.model | {"simulated": False})
    experiment = run_scorecard(problem, drawn_by="mixed")
    assert (experiment.report["summary"]["drawn_by"], experiment.report["summary"]["models"]) == ("mixed", 4)
    assert "4 real and simulated models" in experiment.name


@pytest.mark.slow
def test_dry_run_is_repeated_on_new_splits(problem, api):
    response = api.post(f"/api/v1/studies/{problem.study.pk}/compare/", {"arms": ["scorecard"], "repeats": 2})
    run_pending_jobs()
    repeats = api.get(f"/api/v1/experiments/{response.json()['id']}/").json()["report"]["summary"]["repeats"]
    assert (repeats["count"], repeats["new_splits"]) == (2, True)
    assert repeats["arms"]["scorecard"]["sd"] > 0


@pytest.mark.slow
def test_job_shows_scorecard_and_verdict_before_tuning(problem, api, signed_in):
    experiment = start_comparison(problem, problem.dataset.owner, arms=["soft", "scorecard"], grid=QUICK_GRID)
    for _ in ("start", "verdict", "scorecard"):
        attempt_step(claim_step(experiment.job_id))
    job = api.get(f"/api/v1/jobs/{experiment.job_id}/").json()
    findings = job["result"]["findings"]
    assert job["state"] == "running"
    assert signed_in.get(f"/admin/jobs/{experiment.job_id}/progress/").json()["findings"] == findings
    page_text = get_page_text(signed_in.get(f"/admin/experiments/{experiment.pk}/"))
    assert all(finding in page_text for finding in findings)

    run_pending_jobs()
    experiment.refresh_from_db()
    summary = experiment.report["summary"]
    assert findings[0] == summary["comparisons"][-1]["sentence"]
    assert f"accuracy of {summary['arms']['scorecard']['accuracy']:.3f}" in findings[1]
    assert summary["scorecard"]["top_rules"][0]["rule"] in findings[2]
    assert "findings" not in summary["verdict"]


def test_start_comparison_refuses_oversized_grid(problem):
    with pytest.raises(InputError, match="grid is too large"):
        start_comparison(problem, problem.dataset.owner, grid=QUICK_GRID | {"n_estimators": [512_001]})


@pytest.mark.slow
def test_prediction_has_threshold_row_numbers_ids_and_notes(problem, api, signed_in):
    experiment = run_scorecard(problem)
    frame = (
        make_churn_frame(30, seed=5).drop(columns="churn").assign(customer_id=[f"{n:03}" for n in range(30)])
    )
    frame.loc[0, "city"] = "Kyiv"
    lines = frame.to_csv(index=False).splitlines(keepends=True)
    content = "".join([*lines[:3], ",,,,,\n", *lines[3:]])

    page = f"/admin/experiments/{experiment.pk}/predict/"
    assert "from 0 to 1" in get_page_text(
        signed_in.post(page, {"file": make_upload(content), "threshold": "2"})
    )
    signed_in.post(page, {"file": make_upload(content), "threshold": "0.9"})
    fields = {"experiment": experiment.pk, "file": make_upload(content), "threshold": "0.1"}
    api.post("/api/v1/predictions/", fields, format="multipart")
    run_pending_jobs()
    for prediction, threshold in zip(Prediction.objects.order_by("pk"), (0.9, 0.1), strict=True):
        record = api.get(f"/api/v1/predictions/{prediction.pk}/").json()
        rows = pd.read_csv(io.BytesIO(get_body(api.get(record["download_url"]))), dtype={"customer_id": str})
        assert list(rows) == ["row", "customer_id", "prediction", "probability"]
        assert rows.row.tolist() == list(range(1, 32))
        assert rows.customer_id.fillna("")[:4].tolist() == ["000", "001", "", "002"]
        assert (rows.prediction == "yes").equals(rows.probability > threshold)
        assert "Kyiv" in " ".join(record["notes"])
    assert "Kyiv" in get_page_text(signed_in.get(page))

    url, row = f"/api/v1/experiments/{experiment.pk}/predict/", json.loads(frame.iloc[1].to_json())
    labels = [
        api.post(url, {"rows": [row], "threshold": t}).json()["predictions"][0]["prediction"] for t in (0, 1)
    ]
    assert labels == ["yes", "no"]
    assert api.post(url, {"rows": [row], "threshold": "high"}).status_code == 400
