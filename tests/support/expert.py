"""Helpers for tests of the expert mode."""

from crowd.services.studies import create_study
from models_app.models import Experiment
from tests.support.factories import run_pending_jobs

AGE_BOXES = [
    {"label": 1, "x": [None, 0.5], "y": [None, None]},
    {"label": 0, "x": [0.5, None], "y": [None, None]},
]


def make_draft_study(dataset, **fields):
    study = create_study(dataset, dataset.owner, target="churn", **fields)
    run_pending_jobs()
    study.problem.refresh_from_db()
    return study


def post_drawing(api, study, x="age", y="rating", boxes=AGE_BOXES, **fields):
    body = {"x": x, "y": y, "boxes": boxes, **fields}
    response = api.post(f"/api/v1/studies/{study.pk}/expert-drawings/", body)
    assert response.status_code == 201, response.json()
    return response.json()


def run_scorecard_comparison(api, study, **fields):
    response = api.post(f"/api/v1/studies/{study.pk}/compare/", {"arms": ["scorecard"], **fields})
    run_pending_jobs()
    experiment = Experiment.objects.get(pk=response.json()["id"])
    assert experiment.job.error == ""
    return experiment
