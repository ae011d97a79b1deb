"""The study of docs/experiments-on-people.md: column names shown against hidden, from launch to tables."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from crowd.services.studies import create_study
from tests.support.browser import copy_session, get_control
from tests.support.factories import run_pending_jobs
from tests.support.http import make_session_client
from tests.support.participant_client import make_grid_boxes
from tests.support.task_page import TaskPage, find_accessibility_violations
from wixlib.studies import power

DEBRIEF = "Half of the participants saw the names of the columns."


def design_study(page):
    get_control(page, "Design").click()
    for name, visibility in [("shown", "Shown"), ("hidden", "Hidden")]:
        get_control(page, "Add a condition").click()
        page.keyboard.type(name)
        page.get_by_label("Column names").last.select_option(visibility)
    get_control(page, "Add a question").click()
    page.keyboard.type("How hard was it?")
    question = page.get_by_role("group", name="Question")
    question.get_by_label("Name").fill("effort")
    question.get_by_label("Asked").select_option("after")
    question.get_by_label("Type").select_option("scale")
    page.get_by_label("Debrief").fill(DEBRIEF)
    get_control(page, "Save").click()
    expect(page.get_by_text("The design is saved.")).to_be_visible()


def complete_visit(page, link):
    """Draw with the mouse, and return whether the page named the target."""
    page.goto(link)
    page.get_by_role("button", name="I agree").click()
    with page.expect_response("**/begin/") as response_info:
        get_control(page, "Skip the practice").click()
    task_page = TaskPage(page)
    expect(task_page.get_part("progress")).to_have_text("Plot 1 of 1")
    shows_names = "churn" in page.locator("body").inner_text()
    for box in make_grid_boxes(response_info.value.json()["board"]["plot"], 2):
        (left, right), (bottom, top) = box["x"], box["y"]
        task_page.drag((left + 0.04, bottom + 0.04), (right - 0.04, top - 0.04))
    get_control(page, "Submit").click()
    page.get_by_role("radio").nth(1).check()
    get_control(page, "Continue").click()
    expect(page.get_by_text(DEBRIEF)).to_be_visible()
    get_control(page, "Continue").click()
    expect(page.locator("[data-part=code]")).not_to_be_empty()
    return shows_names


def download_table(page, name):
    with page.expect_download() as download_info:
        get_control(page, f"{name} as CSV").click()
    return pd.read_csv(download_info.value.path())


def check_accessibility(page):
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.reload()
        assert find_accessibility_violations(page) == []


@pytest.mark.slow
def test_two_condition_study_reaches_exported_tables(live_server, page, browser, dataset, monkeypatch):
    monkeypatch.setattr(power, "PILOT_PARTICIPANT_COUNT", 30)
    study = create_study(dataset, dataset.owner, target="churn", protocol="guided", plots_per_visit=1)
    run_pending_jobs()
    copy_session(make_session_client(study.owner), page, live_server)
    page.goto(f"{live_server}/admin/studies/{study.pk}/")
    design_study(page)

    get_control(page, "Planner").click()
    get_control(page, "Plan").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    run_pending_jobs()
    expect(page.locator("#plan")).to_contain_text("rests on simulated drawers", timeout=30_000)
    check_accessibility(page)

    get_control(page, "Overview").click()
    get_control(page, "Open the study").click()
    link, saw_names = page.locator("#link").inner_text(), []
    for _ in range(4):
        with browser.new_context() as context:
            saw_names.append(complete_visit(context.new_page(), link))

    get_control(page, "Results").click()
    expect(page.locator("#conditions")).to_contain_text("randomisation test")
    check_accessibility(page)
    difference = page.get_by_role("row", name="shown − hidden").get_by_role("cell").nth(1).inner_text()
    get_control(page, "Export the data").click()
    participants, tasks, boxes, answers = (
        download_table(page, name) for name in ("participants", "tasks", "boxes", "answers")
    )
    assert (participants.condition == "shown").tolist() == saw_names
    assert sum(saw_names) == 2
    skills = participants.groupby("condition").skill.mean()
    assert float(difference) == pytest.approx(skills["shown"] - skills["hidden"], abs=0.001)
    conditions = set(zip(participants.participant, participants.condition, strict=True))
    for table in (tasks, boxes, answers):
        assert set(zip(table.participant, table.condition, strict=True)) == conditions
    assert (len(tasks), answers.value.tolist()) == (4, [2] * 4)
