"""A comparison's report and its prediction page in Chromium."""

import pytest
from playwright.sync_api import expect

from models_app.models import Experiment
from models_app.services.experiments import start_comparison
from models_app.services.phis import simulate_models
from tests.support.browser import copy_session
from tests.support.factories import run_pending_jobs
from tests.support.task_page import find_accessibility_violations


@pytest.mark.slow
def test_report_pictures_rules_and_fits_phone_width(live_server, signed_in, page, study):
    study.problem.refresh_from_db()
    simulate_models(study.problem, 4)
    experiment = start_comparison(study.problem, study.owner, arms=["scorecard"])
    run_pending_jobs()
    copy_session(signed_in, page, live_server)
    url = f"{live_server.url}/admin/experiments/{experiment.pk}/"
    page.goto(url)
    expect(page.get_by_label("Findings").locator("p").first).to_contain_text("randomisation test")
    expect(page.locator("#scorecard .plot").first.locator(".plot-box")).to_have_count(1)
    rule = Experiment.objects.get().report["summary"]["scorecard"]["top_rules"][0]["rule"]
    assert page.locator(".clauses").first.inner_text().split("\nand ") == f"if {rule}".split(" and ")
    expect(page.locator("#scorecard .plot-badge").first).to_be_hidden()
    page.set_viewport_size({"width": 360, "height": 740})
    accuracy_cell = page.locator("td.num").first.bounding_box()
    assert accuracy_cell["x"] + accuracy_cell["width"] <= 360
    for path in ("", "predict/"):
        page.goto(url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert find_accessibility_violations(page) == []
