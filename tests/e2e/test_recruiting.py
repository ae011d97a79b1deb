"""From the platform's page, through the drawing, to the approval."""

import numpy as np
import pandas as pd
import pytest
from django.urls import reverse
from playwright.sync_api import expect

from crowd.models import Study
from crowd.services.reconciliation import reconcile_recruitments
from tests.support.factories import PASSWORD, make_dataset
from tests.support.recruiting import fake_platforms, mturk, prolific, study  # noqa: F401
from tests.support.task_page import TaskPage, find_accessibility_violations

pytestmark = [pytest.mark.recruiters, pytest.mark.slow]


@pytest.fixture
def dataset(researcher):
    """One plot, with “yes” on one side of the diagonal."""
    frame = pd.DataFrame(np.random.default_rng(0).random((1600, 2)), columns=["age", "income"])
    return make_dataset(researcher, frame.assign(churn=np.where(frame.sum(axis=1) < 1, "yes", "no")))


def launch_study(page, site, scenario, button):
    Study.objects.update(plots_per_visit=1)
    page.goto(site + reverse("study-recruiting", args=[scenario.study.pk]))
    page.get_by_label("Username").fill(scenario.owner.username)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("link", name=button).click()
    page.get_by_label("Places").fill("2")
    page.get_by_label("Reward").fill("1.50")
    page.get_by_label("Bonus per plot").fill("0.30")
    page.get_by_role("button", name="Show the cost").click()
    page.get_by_role("checkbox").check()
    assert find_accessibility_violations(page) == []
    page.get_by_role("button", name="Launch").click()
    expect(page.get_by_text("waiting to be posted")).to_be_visible()
    reconcile_recruitments()


def complete_task(tab):
    expect(tab.get_by_text("You are paid $1.50")).to_be_visible()
    tab.get_by_role("button", name="I agree").click()
    tab.get_by_role("button", name="Skip").click()
    expect(tab.get_by_text("income").first).to_be_visible()
    task_page = TaskPage(tab)
    task_page.drag((0.5, 0.5), (-0.02, -0.02))
    task_page.drag((0.55, 0.55), (1.02, 1.02))
    expect(task_page.get_part("score-message")).to_contain_text("The $0.30 bonus needs 70%")
    task_page.get_part("submit").click()
    instructions = task_page.get_part("instructions")
    expect(instructions).to_contain_text("You earned $1.80, including a bonus of $0.30.")
    expect(task_page.get_part("bonus-result")).to_contain_text("earned the $0.30 bonus")
    return task_page


def assert_paid(page, site, scenario):
    reconcile_recruitments()
    assert scenario.get_transfers() == [("reward", "1.50"), ("bonus", "0.30")]
    page.goto(site + reverse("study-payments", args=[scenario.study.pk]))
    expect(page.locator("tbody .badge")).to_have_text(["paid", "paid"])
    assert find_accessibility_violations(page) == []


def test_mturk_participant_is_paid_from_hit_to_approval(live_server, page, mturk):  # noqa: F811
    launch_study(page, live_server.url, mturk, "Use Mechanical Turk")
    page.goto(mturk.fake.account["worker_site"])
    page.get_by_role("link", name="Draw boxes").click()
    hit = page.frame_locator("iframe")
    expect(hit.get_by_text("This is a preview")).to_be_visible()
    expect(hit.get_by_role("link")).to_be_hidden()
    page.get_by_role("button", name="Accept").click()
    with page.expect_popup() as popup:
        hit.get_by_role("link", name="Open the study").click()
    task_page = complete_task(popup.value)
    code = task_page.get_part("code").inner_text()
    popup.value.reload()
    expect(task_page.get_part("code")).to_have_text(code)
    hit.get_by_label("Paste your code").fill(f" {code.lower()} ")
    hit.get_by_role("button", name="Submit").click()
    expect(hit.get_by_role("heading", name="Submitted")).to_be_visible()
    assert_paid(page, live_server.url, mturk)


def test_prolific_participant_is_paid_after_redirect(live_server, page, prolific):  # noqa: F811
    launch_study(page, live_server.url, prolific, "Use Prolific")
    page.goto(prolific.fake.account["worker_site"])
    page.get_by_role("link", name="Draw boxes").click()
    complete_task(page).get_part("continue").click()
    expect(page.get_by_role("heading", name="Submitted")).to_be_visible()
    assert_paid(page, live_server.url, prolific)


def test_extension_quote_follows_the_field(live_server, page, prolific):  # noqa: F811
    launch_study(page, live_server.url, prolific, "Use Prolific")
    page.goto(live_server.url + reverse("study-extend", args=[prolific.study.pk]) + "?places=1")
    expect(page.get_by_role("button", name="Add 1 place for up to $2.40")).to_be_visible()
    page.locator("[name=places]").fill("5")
    button = page.get_by_role("button", name="Add 5 places for up to $12.00")
    expect(button).to_be_visible()
    page.get_by_role("checkbox").check()
    button.click()
    expect(page.get_by_text("Added 5 places. The budget is $16.80.")).to_be_visible()
    assert prolific.recruitment.places == 7
