"""An adaptive study's pages in Chromium."""

import pytest
from playwright.sync_api import expect

from models_app.services.phis import simulate_models
from tests.support.browser import copy_session
from tests.support.factories import make_dataset, make_study, run_pending_jobs
from tests.support.studies import complete_visit
from tests.support.task_page import find_accessibility_violations
from tests.wixlib.boxes.factories import create_interaction_split

pytestmark = pytest.mark.slow


def test_study_pages_show_learning_curves_and_nested_plots(live_server, signed_in, page, researcher):
    split = create_interaction_split()
    dataset = make_dataset(researcher, split.train.assign(label=split.train_labels))
    study = make_study(dataset, "label", protocol="adaptive")
    simulate_models(study.problem, 30)
    for _ in range(2):
        complete_visit(study)
        run_pending_jobs()
    copy_session(signed_in, page, live_server)
    page.set_viewport_size({"width": 360, "height": 740})

    page.goto(f"{live_server.url}/admin/studies/{study.pk}/")
    participants, dry_run = page.locator(".learning-curve").all()
    expect(participants).to_contain_text("after 10 drawings")
    expect(participants.locator("circle")).to_have_count(3)
    expect(dry_run).to_contain_text("simulated")
    assert find_accessibility_violations(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    nested = study.problem.phis.exclude(pair__conditions=[]).first()
    page.goto(f"{live_server.url}/admin/studies/models/{nested.pk}/")
    expect(page.locator("main")).to_contain_text("Only rows where")
