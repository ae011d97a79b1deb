"""Excluding flagged workers in the dashboard, and downloading the tables."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browser import copy_session
from tests.support.drawing import DrawingSession
from tests.support.factories import make_study
from tests.support.http import make_session_client
from tests.support.quality import submit_boxes
from tests.support.task_page import find_accessibility_violations

pytestmark = pytest.mark.slow


def test_flagged_workers_are_excluded_and_exported(live_server, page, dataset):
    study = make_study(dataset, plots_per_visit=1, conditions=[{"name": "shown"}, {"name": "hidden"}])
    for seconds in (0, 0, 40):
        telemetry = {"keyboard": 1, "screen_width": 1440, "screen_height": 900}
        submit_boxes(DrawingSession.start(study), seconds=seconds, telemetry=telemetry)
    copy_session(make_session_client(study.owner), page, live_server)
    page.goto(f"{live_server}/admin/studies/{study.pk}/workers/")
    page.get_by_label("Why these workers are excluded").fill("Scripts")
    page.get_by_role("button", name="Exclude all 2 flagged").click()
    expect(page.get_by_text("Excluded 2 workers.")).to_be_visible()
    page.get_by_role("checkbox").last.check()
    page.get_by_role("button", name="Restore selected").click()
    expect(page.get_by_text("Restored 1 worker.")).to_be_visible()
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 860})
        for tab in ("workers/", "export/"):
            page.goto(f"{live_server}/admin/studies/{study.pk}/{tab}")
            assert find_accessibility_violations(page) == []
    with page.expect_download() as download:
        page.get_by_role("link", name="participants as CSV").click()
    assert pd.read_csv(download.value.path())["excluded"].tolist() == [False, True, False]
