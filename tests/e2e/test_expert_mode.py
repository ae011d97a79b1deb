"""One researcher draws a three-class table with the mouse, from the dataset's page to a comparison."""

import pytest
from playwright.sync_api import expect
from sklearn.datasets import load_iris

from models_app.models import Experiment, ExpertDrawing
from tests.support.browser import copy_session, get_control
from tests.support.factories import make_dataset, run_pending_jobs
from tests.support.http import make_session_client
from tests.support.task_page import find_accessibility_violations

pytestmark = pytest.mark.slow


def drag_box(page, start, end):
    """Draw a box between two positions in plot coordinates."""
    editor = page.locator("#editor")
    expect(editor.get_by_role("button", name="Save this drawing")).to_be_visible()
    editor.get_by_role("application").scroll_into_view_if_needed()
    bounds = editor.locator(".plot-background").bounding_box()
    for (x, y), press in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(bounds["x"] + x * bounds["width"], bounds["y"] + (1 - y) * bounds["height"], steps=2)
        press()


def save_drawing(page):
    expect(page.locator("[data-part=score-message]")).to_contain_text("Save to see")
    with page.expect_navigation():
        get_control(page, "Save this drawing").click()


def test_researcher_draws_iris_and_compares(live_server, page, researcher):
    iris = load_iris(as_frame=True)
    dataset = make_dataset(researcher, iris.data.assign(species=iris.target_names[iris.target]), "Iris")
    copy_session(make_session_client(researcher), page, live_server)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{live_server}/admin/datasets/{dataset.pk}/")
    get_control(page, "Draw it yourself").click()
    expect(page.get_by_text("Choose plots for")).to_be_visible()
    run_pending_jobs()
    accuracy = page.locator("#validation-accuracy")
    expect(accuracy).to_have_text("33.3%")

    for label, column in [("Across", "petal length (cm)"), ("Up", "sepal width (cm)")]:
        with page.expect_navigation():
            page.get_by_role("combobox", name=label).select_option(column)
    drag_box(page, (0.0, 0.01), (0.32, 0.99))
    page.reload()  # keeps the unsaved box
    expect(page.locator("#editor .plot-box")).to_have_count(1)
    drag_box(page, (0.4, 0.01), (0.995, 0.99))
    save_drawing(page)
    assert 60 < float(accuracy.inner_text().rstrip("%")) < 75  # two of the species share a box
    expect(page.get_by_text("was 33.3%")).to_be_visible()
    expect(page.locator(".plot-errors circle").first).to_be_visible()
    assert find_accessibility_violations(page) == []

    page.get_by_role("link", name="Zoom into box 2").click()
    expect(page.get_by_text("Inside box 2")).to_be_visible()
    drag_box(page, (0.005, 0.01), (0.42, 0.99))
    drag_box(page, (0.5, 0.01), (0.995, 0.99))
    save_drawing(page)
    assert float(accuracy.inner_text().rstrip("%")) > 80
    expect(page.get_by_role("table", name="Rules").get_by_role("row")).to_have_count(5)

    get_control(page, "Edit").last.click()
    expect(page.locator("#editor .plot-box")).to_have_count(2)
    save_drawing(page)
    assert list(ExpertDrawing.objects.values_list("revision", flat=True)) == [1, 2]
    page.set_viewport_size({"width": 360, "height": 740})
    page.reload()
    expect(get_control(page, "Save this drawing")).to_be_visible()
    assert find_accessibility_violations(page) == []

    get_control(page, "Compare on held-out rows").click()
    get_control(page, "Start the comparison").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    run_pending_jobs()
    expect(page.get_by_text("has looked at the held-out rows 1 time")).to_be_visible()
    summary = Experiment.objects.get().report["summary"]
    assert (summary["drawn_by"], len(summary["confusion"])) == ("researcher", 3)
    assert summary["arms"]["scorecard"]["accuracy"] > 0.8

    page.goto(f"{live_server}/admin/studies/{dataset.problems.get().study.pk}/draw/")
    get_control(page, "Remove").first.click()
    expect(page.get_by_text("Removed 2 drawings.")).to_be_visible()
    expect(accuracy).to_have_text("33.3%")
