"""Madelon from upload to the paper's comparison: a browser, a real web server and a real Celery worker."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import get_control
from tests.support.participant_client import make_grid_boxes
from tests.support.site import PASSWORD, Site
from tests.support.task_page import TaskPage

JOB_TIMEOUT_MS = 180_000


def click(page, name, timeout=None):
    get_control(page, name).click(timeout=timeout)


def create_and_open_study(page, directory):
    page.get_by_label("Username").fill("researcher")
    page.get_by_label("Password").fill(PASSWORD)
    click(page, "Sign in")
    click(page, "Upload a table")
    page.get_by_label("Table", exact=True).set_input_files(directory / "madelon-train.csv.gz")
    page.get_by_text("A test file, a separate target").click()
    page.get_by_label("Test file", exact=True).set_input_files(directory / "madelon-valid.csv.gz")
    click(page, "Upload")
    click(page, "New study", JOB_TIMEOUT_MS)
    page.get_by_label("Plots for each worker").fill("1")
    page.get_by_text("Protocol, columns, imputation and rows").click()
    page.locator("[name=protocol][value=guided]").check()  # its gate accepts the boxes of one class
    page.get_by_label("Pairs of columns", exact=True).fill(
        "1"
    )  # the best pair; a larger pool is assigned at random
    click(page, "Choose the plots")
    click(page, "Open the study", JOB_TIMEOUT_MS)
    return page.locator("#link").inner_text()


def complete_visit(page, link):
    """Draw with the mouse and return the completion code.

    The paper's feature ignores a box's class, so only the quadrants of one class get a box. On this plot
    that has to be class 0: the single quadrant of class 1 is below the gate's minimum coverage.
    """
    page.goto(link)
    page.get_by_role("button", name="I agree").click()
    task_page = TaskPage(page)
    task_page.drag((0.02, 0.52), (0.48, 0.98))
    task_page.drag((0.52, 0.02), (0.98, 0.48))
    with page.expect_response("**/begin/") as response_info:
        click(page, "Start the first plot")
    expect(task_page.get_part("progress")).to_have_text("Plot 1 of 1")
    for box in make_grid_boxes(response_info.value.json()["board"]["plot"], 2):
        (left, right), (bottom, top) = box["x"], box["y"]
        if box["label"] == 0:
            task_page.drag((left + 0.04, bottom + 0.04), (right - 0.04, top - 0.04))
    click(page, "Submit")
    expect(task_page.get_part("code")).to_have_text(re.compile(r"\w{4}-\w{4}-\w{4}"))
    return task_page.get_part("code").inner_text()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_madelon_drawing_earns_code_and_reaches_comparison(page, browser, data_directory, tmp_path):
    # Fix the task's seed: the sample of rows is otherwise random, and a few samples fail the gate.
    (tmp_path / "sitecustomize.py").write_text("import secrets; secrets.randbits = lambda bits: 1")
    with Site(tmp_path, PYTHONPATH=str(tmp_path)) as site, browser.new_context() as participant_context:
        page.goto(site.url)
        code = complete_visit(
            participant_context.new_page(), create_and_open_study(page, data_directory / "binary")
        )

        click(page, "Workers")
        click(page, "Check completion codes")
        page.get_by_role("textbox").fill(code)
        click(page, "Look up")
        expect(page.get_by_role("row", name=code)).to_contain_text("valid", ignore_case=True)

        page.goto(f"{site.url}/admin/studies/1/results/")
        expect(page.get_by_label("People (1 used)")).to_be_checked()
        page.get_by_text("Arms, learner and search").click()
        for arm in page.get_by_role("checkbox").all():
            arm.set_checked(arm.get_attribute("value") in ("raw_used", "paper", "signed"))
        click(page, "Start the comparison")

        cells = page.get_by_role("table", name="Table 2").get_by_role("cell")
        expect(cells).to_have_count(6, timeout=JOB_TIMEOUT_MS)
        train_count, heldout_count, column_count, raw_accuracy, model_count, paper_accuracy = (
            cells.all_inner_texts()
        )
        signed_row = page.get_by_role("row", name="features signed by class")
        signed_accuracy = signed_row.locator(".num").first.inner_text()
    assert (train_count, heldout_count, column_count, model_count) == ("2000", "600", "2", "1")
    assert float(raw_accuracy) > 0.55
    assert float(paper_accuracy) > 0.55
    assert float(signed_accuracy) > 0.55
