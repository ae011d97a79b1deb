"""Recovery from reloads, lost connections and concurrent tabs, in Chromium and Firefox."""

import pytest

from crowd.drawing.edits import replay
from models_app.models import Phi
from tests.support.drawing import LEFT_BOX
from tests.support.task_page import TaskPage, approx_box, only_in, wait_for_value

pytestmark = pytest.mark.slow

LOWER_LEFT_DRAG, UPPER_RIGHT_DRAG = ((0.1, 0.2), (0.4, 0.5)), ((0.7, 0.7), (0.9, 0.9))
EXPECTED_BOXES = [approx_box(1, [0.1, 0.4], [0.2, 0.5]), approx_box(0, [0.7, 0.9], [0.7, 0.9])]
PASSING_DRAG = (-0.01, -0.01), (0.45, 1.01)
IS_BANNER_VISIBLE = "document.querySelector('.offline-banner p').checkVisibility()"
FAIL_REQUESTS_SCRIPT = """suffix => {
    window.realFetch ??= fetch;
    window.fetch = async (url, options) =>
        suffix && url.endsWith(suffix) ? new Response("", {status: 500}) : realFetch(url, options);
}"""
BLOCK_STORAGE_SCRIPT = (
    "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException('blocked'); }})"
)


def drop_first_response(page, pattern):
    def drop_response(route):
        route.fetch()
        route.abort()

    page.route(pattern, drop_response, times=1)


def test_reload_before_save_restores_drawing(task_page, session):
    task_page.drag(*LOWER_LEFT_DRAG)
    task_page.page.reload()
    task_page.wait_for_box_count(1)
    task_page.drag(*UPPER_RIGHT_DRAG)
    task_page.wait_until_saved()
    assert (session.task.boxes, session.task.revision) == (EXPECTED_BOXES, 2)


@only_in("chromium")
def test_autosave_works_without_cookies_or_storage(task_page, session):
    task_page.page.add_init_script(BLOCK_STORAGE_SCRIPT)
    requests = []
    task_page.page.on("request", lambda request: requests.append(request))
    task_page.page.reload()
    task_page.drag(*LOWER_LEFT_DRAG)
    task_page.wait_until_saved()
    task_page.page.reload()
    task_page.wait_for_box_count(1)
    assert task_page.page.context.cookies() == []
    assert not any(session.token in request.headers.get("referer", "") for request in requests)


def test_offline_edits_are_saved_and_scored_on_reconnect(task_page, session):
    task_page.page.context.set_offline(True)
    task_page.drag(*LOWER_LEFT_DRAG)
    task_page.drag(*UPPER_RIGHT_DRAG)
    wait_for_value(task_page.page, IS_BANNER_VISIBLE)
    assert session.task.boxes == []
    task_page.page.context.set_offline(False)
    task_page.wait_until_saved()
    coverage = session.score(session.task.boxes).json()["coverage"]
    script = "value => document.querySelector('[data-part=coverage] [role=meter]').ariaValueNow === value"
    wait_for_value(task_page.page, script, f"{100 * coverage:.1f}")
    assert not task_page.page.evaluate(IS_BANNER_VISIBLE)
    assert session.task.boxes == EXPECTED_BOXES


def test_offline_edits_survive_closing_tab(task_page, session):
    context, url = task_page.page.context, task_page.page.url
    context.set_offline(True)
    task_page.drag(*LOWER_LEFT_DRAG)
    task_page.drag(*UPPER_RIGHT_DRAG)
    task_page.page.goto("about:blank")
    context.set_offline(False)
    task_page.page.goto(url)
    task_page.wait_for_box_count(2)
    assert (session.task.boxes, len(replay(session.task))) == (EXPECTED_BOXES, 2)
    assert session.token[-12:] not in task_page.page.evaluate("Object.keys(localStorage).join()")


@only_in("chromium")
def test_retried_requests_create_no_duplicates(task_page, session):
    task = session.task
    drop_first_response(task_page.page, "**/drawing/")
    drop_first_response(task_page.page, "**/submit/")
    task_page.page.route("**/submit/", lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    task_page.drag((-0.01, -0.01), (0.45, 1.01))
    task_page.click_part("submit")
    task_page.wait_for_text("progress", "Plot 2 of 2")
    task.refresh_from_db()
    assert (task.revision, Phi.objects.get()) == (1, task.phi)


@pytest.mark.parametrize("fault", ["offline", "scoring"])
def test_score_is_marked_stale_until_scoring_recovers(task_page, fault):
    def set_fault(is_active):
        if fault == "offline":
            task_page.page.context.set_offline(is_active)
        else:
            task_page.page.evaluate(FAIL_REQUESTS_SCRIPT, "score/" * is_active)

    task_page.drag(*PASSING_DRAG)
    task_page.wait_for_text("score-message", "Goal reached")
    set_fault(True)
    task_page.press("1")  # the wrong class
    task_page.wait_for_text("score-message", "out of date")
    assert (task_page.get_text("value"), task_page.is_enabled("submit")) == ("?", False)
    set_fault(False)
    task_page.wait_for_text("score-message", "Get more than")


def test_editor_stays_usable_while_submission_is_pending(task_page, session):
    task_page.drag(*PASSING_DRAG)
    task_page.page.evaluate(FAIL_REQUESTS_SCRIPT, "submit/")
    task_page.click_part("submit")
    task_page.wait_for_text("message", "Not sent yet")
    task_page.click_part("undo")  # cancels the submission
    task_page.page.evaluate(FAIL_REQUESTS_SCRIPT, "")
    task_page.wait_for_box_count(0)
    task_page.wait_until_saved()
    assert (session.task.revision, Phi.objects.count()) == (2, 0)
    task_page.click_part("redo")
    task_page.click_part("submit")
    task_page.wait_for_text("progress", "Plot 2 of 2")


@only_in("chromium")
def test_refused_submission_keeps_undo_history(task_page):
    score = {"accuracy": 0.9, "coverage": 0.4, "passes": True, "missing": ""}
    task_page.page.route("**/score/", lambda route: route.fulfill(json=score))
    task_page.drag(*LOWER_LEFT_DRAG)
    task_page.click_part("submit")
    task_page.wait_for_text("message", "over at least")
    task_page.click_part("undo")
    task_page.wait_for_box_count(0)


def test_tab_conflict_merges_additions_and_deletions(task_page, session):
    task_page.drag(*LOWER_LEFT_DRAG)
    task_page.wait_until_saved()
    task_page.page.context.set_offline(True)
    task_page.press("Delete")
    task_page.drag(*UPPER_RIGHT_DRAG)
    session.save([*session.task.boxes, LEFT_BOX], editor="another-tab")
    task_page.page.context.set_offline(False)
    task_page.wait_for_text("message", "boxes from both tabs")
    task_page.wait_until_saved()
    assert session.task.boxes == [LEFT_BOX, EXPECTED_BOXES[1]]
    task_page.click_part("undo")
    task_page.wait_until_saved()
    assert session.task.boxes == [EXPECTED_BOXES[1]]


def test_offline_edits_of_two_closed_tabs_are_all_kept(task_page, session):
    url = task_page.page.url
    tabs = [task_page, TaskPage(task_page.page.context.new_page(), url)]
    task_page.page.context.set_offline(True)
    for tab, drag in zip(tabs, [LOWER_LEFT_DRAG, UPPER_RIGHT_DRAG], strict=True):
        tab.drag(*drag)
        tab.page.goto("about:blank")
    task_page.page.context.set_offline(False)
    TaskPage(task_page.page, url).wait_for_box_count(2)
    assert sorted(session.task.boxes, key=lambda box: box["x"]) == EXPECTED_BOXES


def test_second_tab_shows_drawing_and_first_tab_syncs_on_focus(task_page):
    task_page.drag((-0.01, -0.01), (0.45, 1.01))
    second_tab = TaskPage(task_page.page.context.new_page(), task_page.page.url)
    second_tab.wait_for_box_count(1)
    second_tab.click_part("submit")
    second_tab.wait_for_text("progress", "Plot 2 of 2")
    task_page.page.evaluate("dispatchEvent(new Event('focus'))")
    task_page.wait_for_text("progress", "Plot 2 of 2")


def test_edit_queue_in_storage_format_1_is_sent_on_load(task_page, session):
    edits = [{"seconds": 1, "boxes": [LEFT_BOX]}]
    queue = {"task": session.task.pk, "editor": "tab", "base": 0, "edits": edits}
    key = f"wixlib-1-{session.token[-12:]}-tab"
    task_page.page.evaluate(
        "([key, queue]) => localStorage.setItem(key, JSON.stringify(queue))", [key, queue]
    )
    task_page.page.reload()
    task_page.wait_for_box_count(1)
    assert replay(session.task) == edits
