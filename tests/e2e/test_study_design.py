"""Designing a study in the dashboard, and answering its questionnaire on a phone."""

import pytest
from playwright.sync_api import expect

from crowd.models import Study, Visit
from tests.support.browser import copy_session
from tests.support.factories import make_study
from tests.support.http import make_session_client
from tests.support.site import wait_until
from tests.support.studies import QUESTIONS
from tests.support.task_page import find_accessibility_violations

pytestmark = pytest.mark.slow


def test_design_page_adds_conditions_and_questions(live_server, page, study):
    copy_session(make_session_client(study.owner), page, live_server)
    page.goto(f"{live_server}/admin/studies/{study.pk}/design/")
    for name, visibility in [("shown", "Shown"), ("hidden", "Hidden")]:
        page.get_by_role("button", name="Add a condition").click()
        page.keyboard.type(name)
        page.get_by_label("Column names").last.select_option(visibility)
    page.get_by_role("button", name="Add a question").click()
    page.keyboard.type("Which hand?")
    question = page.get_by_role("group", name="Question")
    question.get_by_label("Name").fill("hand")
    page.get_by_role("button", name="Save").click()
    expect(question).to_contain_text("at least two distinct options")
    question.get_by_label("Options").fill("Left\nRight")
    for _ in range(2):  # the second time from the stored values
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("The design is saved.")).to_be_visible()
    assert find_accessibility_violations(page) == []
    conditions, [stored_question] = Study.objects.values_list("conditions", "questions").get()
    assert conditions == [{"name": "shown", "hide_names": False}, {"name": "hidden", "hide_names": True}]
    assert stored_question["options"] == ["Left", "Right"]


def test_questionnaire_survives_reload(live_server, page, dataset):
    study = make_study(dataset, questions=QUESTIONS, instructions="Use few boxes.")
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{live_server}/s/{study.key}/")
    page.get_by_role("button", name="I agree").click()
    page.get_by_label("Phone").check()
    page.get_by_label("How old").fill("41")
    wait_until(lambda: Visit.objects.get().draft_answers.get("age") == "41")
    page.reload()
    expect(page.get_by_label("Phone")).to_be_checked()
    assert find_accessibility_violations(page) == []
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("button", name="Skip the practice")).to_be_visible()
    page.get_by_role("button", name="Help").click()
    expect(page.get_by_role("dialog")).to_contain_text("Use few boxes.")
    assert Visit.objects.get().answers == {"before": {"device": "Phone", "age": 41}}
