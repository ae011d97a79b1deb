"""The planner, through the API and the dashboard."""

from decimal import Decimal

import pytest

from crowd.models import Recruitment
from models_app.models import Job
from tests.support.factories import make_study, run_pending_jobs
from tests.support.http import get_page_text
from tests.support.studies import get_form_data
from wixlib.studies import power


@pytest.fixture(autouse=True)
def small_pilot(monkeypatch):
    monkeypatch.setattr(power, "PILOT_PARTICIPANT_COUNT", 30)
    monkeypatch.setattr(power, "MAX_DRAWINGS", 10)


def create_plan(api, study, **options):
    url = f"/api/v1/studies/{study.pk}/plan/"
    assert api.post(url, options, format="json").status_code == 202
    run_pending_jobs()
    return api.get(url).json()


def test_api_and_dashboard_give_same_plan_with_fees(dataset, api, signed_in):
    study = make_study(dataset, conditions=[{"name": name} for name in "abc"], plots_per_visit=2)
    options = {"difference": 0.05, "reward": "2.00", "bonus": "0.10", "fee_percent": "25"}
    plan = create_plan(api, study, **options)
    count = plan["required"]["participants"]
    assert (plan["simulated"], plan["against"], count % 3) == (True, "conditions", 0)
    assert Decimal(plan["required"]["cost"]) == count * Decimal("2.75")
    assert all((row["power"] >= 0.8) == (row["participants"] >= count) for row in plan["curve"])
    assert not study.problem.phis.exists()

    url = f"/admin/studies/{study.pk}/planner/"
    signed_in.post(url, get_form_data(signed_in.get(url)))
    run_pending_jobs()
    assert Job.objects.filter(kind="plan_power").count() == 2
    assert api.get(f"/api/v1/studies/{study.pk}/plan/").json() == plan
    text = get_page_text(signed_in.get(url))
    assert f"{count} workers, for up to ${count * 2.75:,.2f}" in text and "rests on simulated drawers" in text


@pytest.mark.slow
def test_plan_defaults_to_random_boxes_and_recruitment_pay(dataset, api):
    study = make_study(dataset, protocol="adaptive")
    Recruitment.objects.create(study=study, places=9, reward=3, budget=99, currency="GBP", fee_rate="0.4")
    plan = create_plan(api, study)
    assert (plan["against"], plan["difference"], plan["currency"]) == ("random_boxes", 0.25, "GBP")
    assert [(row["participants"], row["cost"]) for row in plan["curve"][:2]] == [(1, "4.20"), (2, "8.40")]


@pytest.mark.parametrize("options", [{"difference": 0}, {"difference": "nan"}, {"power": 80}, {"reward": -1}])
def test_api_and_dashboard_reject_invalid_options(study, api, signed_in, options):
    api_url, url = f"/api/v1/studies/{study.pk}/plan/", f"/admin/studies/{study.pk}/planner/"
    assert api.post(api_url, options, format="json").status_code == 400
    page = signed_in.post(url, get_form_data(signed_in.get(url), **options))
    assert page.context["form"].errors.keys() == options.keys()
    assert api.get(api_url).status_code == 409
