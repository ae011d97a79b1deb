"""The editor and the visit in Chromium and Firefox."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from crowd.drawing.edits import replay
from crowd.models import DrawingTask, Visit
from models_app.models import Problem
from tests.support.drawing import LEFT_BOX, get_entry_path, make_multiclass_frame, update_study
from tests.support.factories import make_dataset, make_study
from tests.support.participant_client import make_grid_boxes
from tests.support.task_page import (
    TaskPage,
    approx_box,
    click_element,
    find_accessibility_violations,
    only_in,
    wait_for_value,
)

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
GET_MARKERS = """[...document.querySelectorAll(".class-buttons path")]
    .map(path => [path.getAttribute("d"), getComputedStyle(path).fill])"""
GET_HINT_BOUNDS = """() => {
    document.getAnimations().forEach(animation => animation.finish());
    const {x, y, width, height} = document.querySelector('.hint rect').getBoundingClientRect();
    return [x, y, width, height];
}"""


def get_saved_edits(task_page, session):
    task_page.wait_until_saved()
    return [edit["boxes"] for edit in replay(session.task)]


def test_mouse_draws_moves_resizes_and_undoes(task_page, session):
    task_page.drag((0.7, 0.7), (1.02, 1.02))
    task_page.drag((0.4, 0.5), (0.1, 0.2))
    task_page.drag((0.2, 0.3), (0.3, 0.4))  # move
    task_page.drag((0.5, 0.45), (0.6, 0.9))  # the right-hand handle
    task_page.click_part("class-0")
    task_page.press("2", "Delete", "Control+z", "Control+y")
    task_page.wait_for_box_count(1)
    unchanged, moved = approx_box(0, [0.7, None], [0.7, None]), approx_box(1, [0.2, 0.6], [0.3, 0.6])
    assert get_saved_edits(task_page, session) == [
        [unchanged],
        [unchanged, approx_box(1, [0.1, 0.4], [0.2, 0.5])],
        [unchanged, approx_box(1, [0.2, 0.5], [0.3, 0.6])],
        [unchanged, moved],
        [unchanged, moved | {"label": 0}],
        [unchanged, moved],
        [unchanged],
        [unchanged, moved],
        [unchanged],
    ]
    plot = session.screen["board"]["plot"]
    assert session.task.boxes[0]["x"][0] in plot["x"]["edges"]
    assert session.task.seconds > 0


def test_each_handle_resizes_only_its_sides(task_page, session):
    task_page.drag((0.2, 0.2), (0.4, 0.4))
    expected = []
    resizes = {0.2: (0.1, [0.1, 0.4]), 0.3: (0.3, [0.2, 0.4]), 0.4: (0.5, [0.2, 0.5])}
    for x, y in [(x, y) for x in resizes for y in resizes if (x, y) != (0.3, 0.3)]:
        task_page.drag((x, y), (resizes[x][0], resizes[y][0]))
        task_page.press("Control+z")
        expected.append([approx_box(1, resizes[x][1], resizes[y][1])])
    assert get_saved_edits(task_page, session)[1::2] == expected


def test_click_selects_smallest_box_and_escape_cancels_drag(task_page, session):
    task_page.drag((0.3, 0.3), (0.4, 0.4))
    task_page.drag((0.1, 0.15), (0.6, 0.6))
    task_page.click(0.35, 0.35)
    task_page.wait_for_text("announcement", "Box 1, for")
    task_page.drag((0.7, 0.7), (0.9, 0.9), release=False)
    task_page.wait_for_box_count(3)
    task_page.press("Escape")
    task_page.page.mouse.up()
    task_page.page.keyboard.down("Shift")
    task_page.drag((0.15, 0.2), (0.25, 0.5))
    task_page.page.keyboard.up("Shift")
    assert [len(boxes) for boxes in get_saved_edits(task_page, session)] == [1, 2, 3]
    assert session.task.boxes[2] == approx_box(1, [0.15, 0.25], [0.2, 0.5])


def test_touch_draws_and_resizes_on_small_phone(live_server, browser, session):
    Problem.objects.update(classes=["no, stayed with the firm", "yes, left for another"])
    with closing(browser.new_context(**PHONE)) as phone:
        task_page = TaskPage(phone.new_page(), live_server.url + session.path)
        expect(task_page.get_button("Submit")).to_be_in_viewport(ratio=1)
        task_page.swipe((0.7, 0.7), (1.02, 1.02))
        task_page.tap(0.1, 0.2)
        task_page.tap(0.4, 0.5)
        task_page.tap(0.4, 0.5)  # the corner handle, then its new position
        task_page.tap(0.5, 0.6)
        task_page.get_button("Box 1 is for no").tap()
        assert get_saved_edits(task_page, session)[1][1] == approx_box(1, [0.1, 0.4], [0.2, 0.5])
        assert session.task.boxes == [
            approx_box(1, [0.7, None], [0.7, None]),
            approx_box(1, [0.1, 0.5], [0.2, 0.6]),
        ]


def test_keyboard_completes_whole_visit(live_server, page, study):
    update_study(study, plots_per_visit=1)
    page.context.grant_permissions(["clipboard-read"])

    def activate_button(name):
        target = page.get_by_role("button", name=name)
        expect(target).to_be_enabled()
        for _ in range(20):
            page.keyboard.press("Tab")
            if target.evaluate("button => button === document.activeElement"):
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {name}")

    page.goto(live_server.url + get_entry_path(study))
    activate_button("I agree")
    task_page = TaskPage(page)
    task_page.press("Enter", *["ArrowLeft"] * 9, *["ArrowUp"] * 7)
    task_page.wait_for_text("heading", "Now box the triangles")
    task_page.press("n", *["ArrowRight"] * 9, *["ArrowDown"] * 9)
    activate_button("Start the first plot")
    task_page.wait_for_text("progress", "Plot 1 of 1")
    task_page.press(
        "Enter", *["ArrowLeft"] * 16, *["ArrowDown"] * 18, *["Shift+ArrowRight", "Shift+ArrowUp"] * 13
    )
    task_page.wait_for_text("announcement", "Box 1, for yes: 0% to")
    activate_button("Submit")
    activate_button("Copy the code")
    task_page.wait_for_text("copy-status", "Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == Visit.objects.get().code
    assert DrawingTask.objects.get().phi.boxes[0]["x"][0] is None
    page.reload()
    task_page.wait_for_text("code", Visit.objects.get().code)


@only_in("chromium")
def test_score_updates_during_drag_and_ignores_stale_response(task_page, session):
    delayed_routes = []
    task_page.page.route(
        "**/score/", lambda route: route.continue_() if delayed_routes else delayed_routes.append(route)
    )
    task_page.drag((-0.01, -0.01), (0.2, 0.3), release=False)
    task_page.page.mouse.move(*task_page.to_pixels(1.01, 1.01))
    task_page.wait_for_text("coverage", "100%")
    with task_page.page.expect_request_finished():
        delayed_routes[0].fulfill(json={"accuracy": 0.9, "coverage": 0.4, "passes": True, "missing": ""})
    task_page.page.mouse.up()
    task_page.wait_until_saved()
    task_page.wait_for_text("coverage", "100%")
    task_page.wait_for_text("score-message", "more than 50%")
    expect(task_page.get_button("Submit")).to_be_disabled()


def test_unfinished_box_is_neither_scored_nor_shown_as_saved(task_page, session):
    task_page.drag((0.1, 0.2), (0.2, 0.3))
    task_page.wait_until_saved()
    task_page.wait_for_text("score-message", "over at least 30%")
    coverage = task_page.get_text("coverage")
    for first_tap in [(0.2, 0.3), (0.02, 0.98)]:  # a resize handle, then a new box's corner
        task_page.click(*first_tap)
        task_page.page.mouse.move(*task_page.to_pixels(0.6, 0.6))
        wait_for_value(task_page.page, "Boolean(document.querySelector('.drag-outline'))")
        task_page.wait_for_box_count(1)
        assert (task_page.get_text("coverage"), task_page.get_text("save-status")) == (coverage, "Saved")
        task_page.press("Escape")
    task_page.drag((-0.01, 1.01), (0.45, -0.01), release=False)
    task_page.wait_for_text("score-message", "Goal reached")
    assert (task_page.get_text("save-status"), task_page.is_enabled("submit")) == ("Editing…", False)


@only_in("firefox")
def test_two_taps_draw_box_on_phone(task_page, session):
    task_page.page.set_viewport_size(PHONE["viewport"])
    task_page.page.reload()
    task_page.tap(0.1, 0.2)
    task_page.tap(0.4, 0.5)
    assert get_saved_edits(task_page, session) == [[approx_box(1, [0.1, 0.4], [0.2, 0.5])]]


def test_practice_keeps_keyboard_box_selected_until_it_holds_cluster(live_server, any_page, study):
    any_page.goto(live_server.url + get_entry_path(study))
    click_element(any_page, "[value=agree]")
    task_page = TaskPage(any_page)
    task_page.press("Enter")
    task_page.wait_for_text("subheading", "Move or resize your box")
    assert task_page.get_text("heading") == "Drag a box around the circles"
    task_page.press(*["ArrowLeft"] * 9, *["ArrowUp"] * 7)
    task_page.wait_for_text("heading", "Now box the triangles")
    assert task_page.get_text("announcement").startswith("Box 1, for Circles")


def test_consent_in_two_tabs_opens_same_visit(live_server, any_page, study):
    tabs = [any_page, any_page.context.new_page()]
    for tab in tabs:
        tab.goto(live_server.url + get_entry_path(study))
    for tab in tabs:
        click_element(tab, "[value=agree]")
        TaskPage(tab)
    assert tabs[0].url == tabs[1].url
    assert Visit.objects.count() == 1


@pytest.mark.parametrize("has_javascript", [True, False])
def test_unsupported_browser_cannot_consent(live_server, browser, study, has_javascript):
    with closing(browser.new_context(java_script_enabled=has_javascript)) as context:
        context.add_init_script("delete Array.prototype.toSpliced")
        page = context.new_page()
        page.goto(live_server.url + get_entry_path(study))
        expect(page.get_by_text("This browser cannot run the study")).to_be_visible()
        expect(page.get_by_role("button")).to_have_text(["No, thank you"])


def test_eight_classes_have_distinct_markers_and_number_keys(live_server, any_page, researcher):
    study = make_study(make_dataset(researcher, make_multiclass_frame(8)), "kind")
    any_page.goto(live_server.url + get_entry_path(study))
    click_element(any_page, "[value=agree]")
    task_page = TaskPage(any_page)
    for heading in ("circles", "triangles", "squares"):
        task_page.wait_for_text("heading", heading)
        x, y, width, height = any_page.evaluate(GET_HINT_BOUNDS)
        any_page.mouse.move(x, y)
        any_page.mouse.down()
        any_page.mouse.move(x + width, y + height)
        any_page.mouse.up()
    task_page.click_part("submit")
    task_page.wait_for_text("progress", "Plot 1")
    markers = any_page.evaluate(GET_MARKERS)
    assert [len(set(values)) for values in zip(*markers, strict=True)] == [8, 8]
    task_page.drag((0.3, 0.3), (0.6, 0.6))
    task_page.press("8", "9")
    task_page.wait_for_text("announcement", "for kind7")
    task_page.click_part("toggle-class")
    task_page.press("5")
    task_page.wait_until_saved()
    assert [edit["boxes"][0]["label"] for edit in replay(DrawingTask.objects.get())][1:] == [7, 0, 4]


def test_skip_button_shows_remaining_effort(study, session, task_page):
    update_study(study, effort_seconds=0, effort_edits=1)
    task_page.page.reload()
    task_page.wait_for_text("skip", "Swap after 1 more try")
    assert not task_page.is_enabled("skip")
    task_page.click_part("add")
    task_page.wait_for_text("skip", "Swap this plot")
    task_page.click_part("skip")
    task_page.wait_for_box_count(0)
    assert list(session.visit.tasks.order_by("pk").values_list("state", "revision")) == [
        ("swapped", 1),
        ("open", 0),
    ]


@pytest.mark.parametrize(
    "device", [{"color_scheme": "light"}, PHONE | {"color_scheme": "dark"}], ids=["desktop", "phone"]
)
def test_screens_have_no_accessibility_violations(live_server, browser, study, session, device):
    with closing(browser.new_context(**device)) as context:
        page = context.new_page()
        page.goto(live_server.url + get_entry_path(study))
        assert find_accessibility_violations(page) == []
        page.get_by_role("button", name="I agree").click()
        task_page = TaskPage(page)
        task_page.drag((0.02, 0.98), (0.48, 0.52))
        task_page.wait_for_text("heading", "Now box the triangles")
        task_page.drag((0.55, 0.45), (0.98, 0.02))
        expect(task_page.get_button("Start the first plot")).to_be_enabled()
        assert find_accessibility_violations(page) == []

        session.save([*make_grid_boxes(session.screen["board"]["plot"], 2), LEFT_BOX])
        page.goto(live_server.url + session.path)
        task_page.get_part("select-box").first.click()
        expect(task_page.get_button("Submit")).to_be_enabled()
        assert find_accessibility_violations(page) == []
        task_page.get_button("Help").click()
        assert find_accessibility_violations(page) == []

        session.complete_visit()
        page.reload()
        task_page.get_part("code").wait_for()
        assert find_accessibility_violations(page) == []
