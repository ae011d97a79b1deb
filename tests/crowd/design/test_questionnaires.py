"""The briefing, the questionnaires and the debrief, as a participant meets them."""

import pytest

from crowd.models import Study
from crowd.selectors.recruitments import get_default_pay
from tests.crowd.studies.test_archives import export_archive, import_archive
from tests.support.drawing import DrawingSession, get_ticket, make_cookieless_client, post_consent
from tests.support.factories import make_study
from tests.support.http import get_page_text
from tests.support.studies import QUESTIONS

BEFORE_ANSWERS = {"answer-device": "Phone", "answer-age": "41"}


@pytest.fixture
def study(dataset):
    texts = {"instructions": "Use <few> boxes.", "debrief": "We varied the names."}
    descriptions = {"data_description": "Customers", "column_descriptions": {"income": "Per month"}}
    return make_study(dataset, questions=QUESTIONS, plots_per_visit=1, **texts, **descriptions)


def consent(study):
    return DrawingSession(post_consent(study, get_ticket(study))["Location"])


def get_page(session):
    return make_cookieless_client().get(session.path)


def post_page(session, page, **data):
    return make_cookieless_client().post(session.path, {"page": page, **data})


def complete_visit(study, comment):
    session = consent(study)
    post_page(session, "before", **BEFORE_ANSWERS)
    session.request("post", "begin/")
    session.complete_task()
    post_page(session, "after", **{"answer-effort": "4", "answer-comment": comment})
    return session


def test_required_questions_precede_first_plot(study):
    session = consent(study)
    page = get_page(session)
    assert "Use &lt;few&gt; boxes." in page.text
    assert "income : Per month" in get_page_text(page)
    assert session.screen["stage"] == "questionnaire"
    assert session.request("post", "begin/").status_code == 409

    rejected = get_page_text(post_page(session, "before", **{"answer-age": "12"}))
    assert "Please answer this question." in rejected
    assert "greater than or equal to 18" in rejected
    assert post_page(session, "before", **BEFORE_ANSWERS).status_code == 303
    assert session.request("post", "begin/").json()["stage"] == "drawing"


def test_code_follows_last_questions_and_debrief(study):
    session = complete_visit(study, "Fun")
    assert session.visit.code not in "".join(session.response_bodies)
    assert (session.screen["stage"], session.screen["ending"]) == ("questionnaire", None)
    assert "We varied the names." in get_page_text(get_page(session))
    post_page(session, "debrief")
    assert session.screen["ending"]["code"] == session.visit.code
    assert session.visit.answers == {
        "before": {"device": "Phone", "age": 41},
        "after": {"effort": 4, "comment": "Fun"},
        "debrief": {},
    }


def test_completed_page_is_final(study):
    session = consent(study)
    post_page(session, "before", **BEFORE_ANSWERS)
    assert post_page(session, "before", **BEFORE_ANSWERS | {"answer-age": "50"}).status_code == 303
    assert session.visit.answers["before"]["age"] == 41


def test_draft_is_restored_but_not_an_answer(study):
    session = consent(study)
    assert post_page(session, "before", draft="1", **{"answer-age": "4"}).status_code == 204
    assert 'value="4"' in get_page(session).text
    assert session.visit.answers == {}


def test_hidden_names_also_hide_descriptions(study):
    Study.objects.update(hide_names=True)
    text = get_page(consent(study)).text
    assert ("boxes." in text, "income" in text, "Customers" in text) == (True, False, False)


def test_archive_keeps_design_and_answers_without_codes(study, signed_in):
    Study.objects.update(conditions=[{"name": "only"}])
    code = complete_visit(study, "Fun").visit.code
    complete_visit(study, f"A friend's code: {code}")
    import_archive(signed_in, export_archive(signed_in, study))
    fields = ["conditions", "questions", "instructions", "debrief", "data_description", "column_descriptions"]
    original, imported = Study.objects.order_by("pk").values_list(*fields)
    assert original == imported
    visits = Study.objects.latest("pk").visits.order_by("pk")
    assert [(visit.condition, visit.answers["after"]["comment"]) for visit in visits] == [
        ("only", "Fun"),
        ("only", "A friend's code: …"),
    ]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"type": "choice", "options": ["Same", "Same"]}, "options"),
        ({"type": "scale", "minimum": 0, "maximum": 100}, "maximum"),
        ({"type": "number", "minimum": 5, "maximum": 1}, "maximum"),
        ({"type": "text", "name": "two words"}, "name"),
    ],
)
def test_api_rejects_invalid_question(api, study, change, field):
    question = {"name": "q", "stage": "before", "text": "?"} | change
    response = api.patch(f"/api/v1/studies/{study.pk}/", {"questions": [question]}, format="json")
    assert (response.status_code, field in response.text) == (400, True)


def test_question_named_errors_shows_alert_only_if_invalid(dataset):
    session = consent(make_study(dataset, questions=[QUESTIONS[0] | {"name": "errors"}]))
    assert "Please look at the marked" not in get_page(session).text
    assert "Please look at the marked question." in post_page(session, "before").text


@pytest.mark.parametrize(("question_count", "expected_minutes"), [(0, 7), (1, 8), (30, 17)])
def test_default_pay_covers_questions(question_count, expected_minutes):
    pay = get_default_pay(Study(plots_per_visit=5, questions=[QUESTIONS[0]] * question_count))
    assert (pay["minutes"], pay["reward"] * 5) == (expected_minutes, expected_minutes)
