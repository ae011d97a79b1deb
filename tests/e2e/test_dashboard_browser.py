"""The researcher's workflow in a real browser, under the site's content security policy."""

import csv

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from models_app.models import Job
from models_app.services.experiments import start_imputation
from tests.support.browser import copy_session, get_control
from tests.support.factories import make_churn_frame
from tests.support.site import PASSWORD, wait_until

pytestmark = pytest.mark.slow

CLOCK_ADVANCE_MS = 5000  # longer than every timer in the dashboard's scripts


def pause_clock(page):
    """Pause the page's timers, and count the navigations that it starts in `navigationCount`."""
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.add_init_script(
        "window.navigationCount = 0; navigation.addEventListener('navigate', () => navigationCount++)"
    )


@pytest.fixture
def run_next_job(run_jobs):
    """Return a function that waits for an active job and runs it."""

    def run_next_job():
        wait_until(Job.objects.active().exists, description="a job")
        run_jobs()

    return run_next_job


def test_dashboard_runs_from_ambiguous_upload_to_result_on_phone(
    live_server, researcher, page, run_next_job, tmp_path
):
    path = tmp_path / "churn.csv"
    make_churn_frame(200).assign(joined=["01/02/2024", "03/04/2024"] * 100).to_csv(path, index=False)
    page.set_viewport_size({"width": 375, "height": 740})

    def click_control(name):
        expect(get_control(page, name)).to_be_visible()
        expect(page.locator("html")).to_have_js_property("scrollWidth", 375)
        get_control(page, name).click()

    page.goto(live_server.url)
    page.get_by_label("Username").fill("researcher")
    page.get_by_label("Password").fill(PASSWORD)
    click_control("Sign in")
    click_control("Upload a table")
    page.get_by_label("Table", exact=True).set_input_files(path)
    click_control("Upload")
    expect(page.get_by_text("No worker is running")).to_be_visible()
    run_next_job()

    expect(page.get_by_role("alert")).to_contain_text("“day first” option")
    page.get_by_label("Day first").select_option("Yes")
    click_control("Read again")
    run_next_job()
    expect(page.get_by_role("cell", name="2024-02-01").first).to_be_visible()

    page.get_by_label("Target", exact=True).select_option("churn")
    click_control("Check")
    run_next_job()
    expect(page.get_by_text("No column leaks the target")).to_be_visible()

    click_control("Fill gaps")
    expect(page.get_by_label("Target", exact=True)).to_have_value("churn")
    click_control("Start")
    click_control("Cancel")
    click_control("Retry")
    expect(page.get_by_role("progressbar")).to_be_visible()
    run_next_job()

    scores = page.get_by_role("table", name="Recovering hidden cells")
    expect(scores).to_contain_text("gaussian")
    expect(page.locator("img.figure").first).not_to_have_js_property("naturalWidth", 0)
    with page.expect_download() as download:
        click_control("filled.csv")
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert len(rows) == 200
    assert all(row["income"] for row in rows)


@pytest.mark.parametrize(("name", "heading"), [("Datasets", "Datasets"), ("Sign out", "signed out")])
def test_job_completion_does_not_interrupt_navigation(live_server, signed_in, page, dataset, name, heading):
    experiment = start_imputation(dataset, dataset.owner)
    copy_session(signed_in, page, live_server)
    pause_clock(page)
    page.goto(live_server.url + reverse("experiment-detail", args=[experiment.pk]))

    def handle_route(route):
        if route.request.is_navigation_request():
            route.fulfill(status=204)  # the page stays, as it does while a navigation is pending
        elif route.request.url.endswith("/progress/"):
            route.fulfill(json={"is_active": False})
        else:
            route.continue_()

    page.route("**", handle_route)
    with page.expect_response(lambda response: response.status == 204):
        get_control(page, name).click(no_wait_after=True)
    page.clock.run_for(CLOCK_ADVANCE_MS)
    expect(page.get_by_text("This job has ended")).to_be_visible()
    assert page.evaluate("navigationCount") == 1

    page.unroute("**")
    get_control(page, name).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(heading)


def test_job_polling_survives_malformed_response_and_dismissed_dialog(live_server, signed_in, page, dataset):
    experiment = start_imputation(dataset, dataset.owner)
    copy_session(signed_in, page, live_server)
    page.route("**/progress/", lambda route: route.fulfill(body='{"is_active": tr'))
    page.goto(live_server.url + reverse("experiment-detail", args=[experiment.pk]))
    expect(page.get_by_text("The server does not answer")).to_be_visible()

    page.locator("[data-job] form").evaluate("form => form.dataset.confirm = 'Sure?'")
    with page.expect_event("dialog") as dialog_info:
        get_control(page, "Cancel").evaluate("button => void setTimeout(() => button.click())")
    dialog_info.value.dismiss()
    jobs, findings = Job.objects.filter(pk=experiment.job_id), ["<b>First</b>", "Second"]
    jobs.update(result={"findings": findings})
    page.unroute("**/progress/")
    expect(page.locator("[data-job]").get_by_role("listitem")).to_have_text(findings)
    jobs.update(state="failed", error="Disk quota exceeded")
    expect(page.get_by_role("alert")).to_contain_text("Disk quota exceeded")


def test_search_box_blur_keeps_selection(live_server, signed_in, page, dataset):
    for _ in range(2):
        start_imputation(dataset, dataset.owner)
    copy_session(signed_in, page, live_server)
    pause_clock(page)
    page.goto(live_server.url + reverse("experiment-list"))
    page.get_by_role("searchbox").fill("recovery")
    page.get_by_role("checkbox").first.check()
    page.clock.run_for(CLOCK_ADVANCE_MS)
    assert page.evaluate("navigationCount") == 0
    expect(page.get_by_role("checkbox").first).to_be_checked()

    page.get_by_role("searchbox").press("Enter")
    page.wait_for_url("**=recovery*")
    page.get_by_label("Kind").select_option("imputation")
    page.wait_for_url("**kind=imputation")


def test_api_reference_loads_no_external_resources(live_server, page):
    request_urls = []
    page.on("request", lambda request: request_urls.append(request.url))
    page.goto(f"{live_server.url}/api/docs/")
    page.get_by_text("/api/v1/datasets/{id}/kinds/").click()
    expect(page.get_by_text("Request body")).to_be_visible()
    assert all(url.startswith((live_server.url, "data:")) for url in request_urls)
