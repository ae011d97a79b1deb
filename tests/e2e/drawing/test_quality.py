"""What the task page reports, and which kinds of input are flagged."""

from contextlib import closing
from datetime import timedelta

import pytest
from django.db.models import F

from crowd.models import AttentionTask, DrawingTask
from crowd.selectors.drawings import VisitSummary
from tests.support.drawing import DrawingSession, update_study
from tests.support.participant_client import make_grid_boxes
from tests.support.quality import submit_boxes
from tests.support.site import wait_until
from tests.support.task_page import TaskPage

pytestmark = pytest.mark.slow

KEYS = ["Enter", *["ArrowLeft"] * 16, *["ArrowDown"] * 18, *["Shift+ArrowRight", "Shift+ArrowUp"] * 13]
DISPATCH_KEYS = """keys => {
    for (const name of keys) {
        const options = {key: name.split("+").at(-1), shiftKey: name.includes("+"), bubbles: true};
        for (const type of ["keydown", "keyup"]) {
            document.activeElement.dispatchEvent(new KeyboardEvent(type, options));
        }
    }
}"""


def submit_after(task_page, session, seconds):
    """Submit with the keyboard, as if the plot had been opened `seconds` earlier."""
    task_page.wait_until_saved()
    wait_until(lambda: task_page.is_enabled("submit"))
    for model in (DrawingTask, AttentionTask):
        model.objects.open().update(opened_at=F("opened_at") - timedelta(seconds=seconds))
    done_count = session.screen["done"]
    task_page.page.evaluate("document.querySelector('[data-part=submit]').focus()")
    task_page.press("Enter")
    wait_until(lambda: session.screen["done"] > done_count)


def test_keyboard_participant_is_not_flagged(task_page, session):
    for number, seconds in [(1, 20), (2, 1500)]:
        task_page.wait_for_text("progress", f"Plot {number} of 2")
        task_page.press(*KEYS)
        submit_after(task_page, session, seconds)
    assert session.visit.flags == {}
    assert VisitSummary.from_visit(session.visit).input_device == "keyboard"


def test_dispatched_events_are_flagged(task_page, session):
    task_page.page.evaluate(DISPATCH_KEYS, KEYS)
    submit_after(task_page, session, 20)
    assert list(session.visit.flags) == ["untrusted_input"]


def test_long_drag_is_not_flagged_as_probing(live_server, page, session):
    task_page = TaskPage(page, live_server.url + session.path)
    task_page.drag((0.01, 0.01), (0.4, 0.4), release=False)
    for index in range(70):
        with page.expect_response("**/score/"):
            page.mouse.move(*task_page.to_pixels(0.6 + 0.05 * (index % 2), 0.6))
    page.mouse.up()
    submit_after(task_page, session, 0)
    task = DrawingTask.objects.earliest("pk")
    assert (task.revision, task.telemetry["mouse"]) == (1, 1) and task.score_count >= 70
    assert session.visit.flags == {}


def test_attention_plot_passes_on_phone(live_server, browser, study):
    update_study(study, plots_per_visit=1, attention_plots=1)
    session = DrawingSession.start(study)
    boxes = make_grid_boxes(submit_boxes(session)["board"]["plot"], 2)
    with closing(browser.new_context(viewport={"width": 360, "height": 740}, has_touch=True)) as phone:
        task_page = TaskPage(phone.new_page(), live_server.url + session.path)
        task_page.wait_for_text("progress", "Plot 2 of 2")
        for box in boxes:
            (left, right), (bottom, top) = box["x"], box["y"]
            task_page.swipe((left + 0.08, bottom + 0.08), (right - 0.08, top - 0.08))
        submit_after(task_page, session, 20)
    task = AttentionTask.objects.get()
    assert task.passed and (task.telemetry["touch"], task.telemetry["window_width"]) == (4, 360)
