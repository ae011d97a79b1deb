"""A study's pages in Chromium, under the site's content security policy."""

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from models_app.services.phis import simulate_models
from tests.support.browser import copy_session, get_control
from tests.support.factories import make_churn_frame, make_dataset, make_study
from tests.support.studies import start_visit, submit_drawing
from tests.support.task_page import find_accessibility_violations
from tests.wixlib.tables.generators import make_noise

pytestmark = pytest.mark.slow

MARKUP = "\"'><img src=x onerror=alert(1)></script>{{7*7}}"


@pytest.fixture
def open_page(live_server, signed_in, page):
    """A function that opens a path under /admin/studies/ as the researcher."""
    copy_session(signed_in, page, live_server)
    return lambda path: page.goto(f"{live_server.url}/admin/studies/{path}")


def test_pages_escape_names_and_are_accessible_at_phone_width(open_page, page, researcher):
    frame = make_churn_frame(400)[["age", "city", "churn"]].replace({"Lyon": MARKUP, "yes": MARKUP})
    frame.columns = [MARKUP, f"{MARKUP}2", f"{MARKUP}3"]
    study = make_study(make_dataset(researcher, frame, MARKUP), f"{MARKUP}3", positive=MARKUP)
    simulate_models(study.problem, 2)
    phi = submit_drawing(start_visit(study))
    page.set_viewport_size({"width": 375, "height": 740})

    tabs = [f"{study.pk}/{tab}" for tab in ("", "plots/", "drawings/", "workers/", "results/", "settings/")]
    for path in ["", f"new/?dataset={study.problem.dataset_id}", *tabs, f"models/{phi.pk}/"]:
        open_page(path)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0, path
        assert find_accessibility_violations(page) == [], path
    expect(page.locator(".plot")).to_contain_text("<img")


def test_overview_refreshes_and_drawing_replays(open_page, page, study):
    page.clock.install()
    open_page(f"{study.pk}/")
    expect(page.locator(".plot-background")).to_have_count(9)
    phi = submit_drawing(start_visit(study))
    page.clock.fast_forward(10_000)
    expect(page.locator(".stat").first).to_contain_text("1 used")
    expect(page.locator("canvas.heatmap")).to_have_count(1)

    open_page(f"models/{phi.pk}/")
    boxes = page.locator(".plot-box")
    expect(boxes).to_have_count(len(phi.boxes))
    page.get_by_role("slider", name="Edit").fill("0")
    expect(boxes).to_have_count(0)
    page.get_by_role("button", name="Replay").click()
    page.clock.run_for(9_000)
    expect(boxes).to_have_count(len(phi.boxes))


def test_positive_class_choices_update_with_target(open_page, page, dataset):
    open_page(f"new/?dataset={dataset.pk}")
    page.get_by_label("Target", exact=True).select_option("city")
    positive = page.get_by_label("Positive class")
    expect(positive).to_contain_text("Oslo")
    expect(positive).not_to_have_attribute("required", "")
    page.get_by_label("Target", exact=True).select_option("visits")
    expect(positive).to_have_attribute("required", "")


def test_invalid_value_in_collapsed_section_is_revealed(open_page, page, dataset):
    open_page(f"new/?dataset={dataset.pk}")
    section = page.get_by_text("Protocol, columns, imputation and rows")
    section.click()
    page.get_by_label("Training rows").fill("9999999")
    section.click()
    page.get_by_role("button", name="Choose the plots").click()
    expect(page.get_by_label("Training rows")).to_be_focused()
    expect(page.get_by_label("Training rows")).to_be_visible()


def test_column_kinds_survive_paging(open_page, page, live_server, researcher, run_jobs):
    dataset = make_dataset(researcher, make_noise(row_count=40, column_count=30).mul(3).round())
    page.goto(f"{live_server.url}/admin/datasets/{dataset.pk}/")
    page.get_by_label("Kind of x0", exact=True).select_option("nominal")
    page.get_by_role("link", name="Next").click()
    page.get_by_label("Kind of x25").select_option("continuous")
    page.get_by_role("link", name="Previous").click()
    expect(page.get_by_label("Kind of x0", exact=True)).to_have_value("nominal")
    expect(page.locator("#kinds output")).to_have_text("2 unsaved changes")
    with page.expect_navigation():
        page.get_by_role("button", name="Save kinds").click()
    expect(page.locator("#kinds output")).to_be_empty()
    page.goto("about:blank")
    run_jobs()
    dataset.refresh_from_db()
    assert {c["name"]: c["kind"] for c in dataset.columns if c["kind"] != "integer"} == {
        "x0": "nominal",
        "x25": "continuous",
    }


def test_reloading_new_token_page_issues_no_second_token(open_page, page, live_server, researcher):
    page.goto(live_server.url + reverse("token-list"))
    page.get_by_label("Name").fill("laptop")
    page.get_by_role("button", name="Create a token").click()
    expect(page.locator("#secret")).to_be_visible()
    page.reload()
    expect(page.get_by_text("You already have a token with this name")).to_be_visible()
    assert researcher.api_tokens.count() == 1


def test_finished_job_does_not_reload_invalid_form(open_page, page, study, run_jobs):
    page.clock.install()
    simulate_models(study.problem, 2)
    open_page(f"{study.pk}/results/")
    get_control(page, "Export an archive").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.get_by_text("Arms, learner and search").click()
    page.get_by_label("Name", exact=True).fill("Worth keeping")
    for arm in page.get_by_role("checkbox").all():
        arm.uncheck()
    get_control(page, "Start the comparison").click()
    expect(page.get_by_text("Please correct")).to_be_visible()
    # The event fires as soon as a reload starts, so the check below does not race with the page load.
    page.evaluate("window.navigationCount = 0; navigation.onnavigate = () => { window.navigationCount++ }; 0")

    run_jobs()
    expect(get_control(page, "This job has ended. Reload")).to_be_visible()
    page.clock.run_for(60_000)
    assert page.evaluate("window.navigationCount") == 0
    expect(page.get_by_label("Name", exact=True)).to_have_value("Worth keeping")
