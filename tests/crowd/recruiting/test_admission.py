import pytest
from django.urls import reverse

from crowd.models import Visit
from crowd.selectors.recruitments import get_ending
from crowd.services.admission import admit_participant
from crowd.services.reconciliation import reconcile_recruitments
from crowd.services.study_states import close_study
from crowd.services.visits import accept_consent, decline_consent, join_study
from crowd.testing.rehearsal import simulate_visit
from models_app.errors import ConflictError
from models_app.models import Phi
from tests.support.recruiting import advance_hours, force_expire, force_finish

pytestmark = pytest.mark.recruiters


def test_mturk_preview_or_link_without_ids_creates_no_visit(mturk, client):
    mturk.launch()
    link = reverse("study-entry", args=[mturk.study.key])
    assert "previewing" in client.get(link, {"assignmentId": "ASSIGNMENT_ID_NOT_AVAILABLE"}).text
    assert "link inside the HIT" in client.get(link).text
    assert "link inside the HIT" in client.get(link, {"workerId": "A\0", "assignmentId": "B"}).text
    with pytest.raises(ConflictError, match="link inside the HIT"):
        join_study(mturk.study, "a-ticket-from-before-the-launch")
    assert not Visit.objects.exists()


def test_admission_reopens_visit_only_with_both_ids(platform):
    platform.launch()
    participant = platform.accept_task()
    visit = platform.start_visit(participant.query)
    guessed_query = platform.build_query(participant.external_id, "GUESSED")
    with pytest.raises(ConflictError, match="already started"):
        admit_participant(platform.study, guessed_query)
    force_finish(visit)
    with pytest.raises(ConflictError, match="already taken part"):
        admit_participant(platform.study, guessed_query)
    assert admit_participant(platform.study, participant.query) == visit


def test_admission_after_close_asks_to_return_task(platform):
    platform.launch()
    participant = platform.accept_task()
    close_study(platform.study)
    with pytest.raises(ConflictError, match=r"has ended.*return this task"):
        platform.start_visit(participant.query)


def test_consent_rejects_second_concurrent_hit(mturk):
    mturk.launch()
    first = mturk.accept_task()
    first_visit, second_visit = (
        admit_participant(mturk.study, participant.query)
        for participant in (first, mturk.accept_task(first.external_id))
    )
    accept_consent(first_visit)
    with pytest.raises(ConflictError, match="already started"):
        accept_consent(second_visit)


def test_admission_ignores_expired_and_released_visits_with_same_id(platform):
    platform.launch()
    participant = platform.accept_task()
    force_expire(platform.start_visit(platform.build_query(participant.external_id, "INVENTED1")))
    force_finish(platform.start_visit(platform.build_query(participant.external_id, "INVENTED2")))
    advance_hours(2)
    reconcile_recruitments()
    participant.visit = force_finish(platform.start_visit(participant.query))
    platform.submit(participant)
    reconcile_recruitments()
    assert platform.get_transfers() == [("reward", "1.50"), ("bonus", "0.30")]


def test_forged_ids_consume_no_budget_or_slots(platform):
    platform.launch(places=2)
    before = platform.get_spending()
    for number in range(5):
        force_finish(platform.start_visit(platform.build_query(f"AFAKE{number}", f"FAKE{number}")))
    reconcile_recruitments()
    assert platform.get_spending() == before
    genuine = [platform.submit(platform.complete_task()) for _ in range(2)]
    advance_hours(2)
    reconcile_recruitments()
    platform.study.refresh_from_db()
    assert {transfer.external_id for transfer in platform.fake.transfers} == {
        participant.external_id for participant in genuine
    }
    assert (platform.study.reserved_slot_count, Visit.objects.exclude(exclusion="").count()) == (2, 5)


def test_unconfirmed_drawings_are_excluded_until_submission(mturk):
    mturk.launch()
    participant = mturk.accept_task()
    participant.visit = admit_participant(mturk.study, participant.query)
    simulate_visit(participant.visit, minutes=4)
    advance_hours(2)
    mturk.fake.faults.scheduled[mturk.LIST] = ["lost_response"]
    reconcile_recruitments()
    assert Phi.objects.filter(exclusion="", simulated=True).count() == 2  # an outage releases nobody
    reconcile_recruitments()
    assert Phi.objects.filter(exclusion="").count() == 0
    mturk.submit(participant)
    reconcile_recruitments()
    mturk.study.refresh_from_db()
    assert (Phi.objects.filter(exclusion="").count(), mturk.study.reserved_slot_count) == (2, 1)
    assert mturk.get_transfers()[0] == ("reward", "1.50")


def test_expired_visit_is_paid_on_finishing(platform):
    platform.launch(places=1)
    participant = platform.accept_task()
    participant.visit = platform.start_visit(participant.query)
    force_expire(participant.visit)
    force_finish(participant.visit, accuracies=(1, 1))
    platform.submit(participant)
    reconcile_recruitments()
    assert (platform.get_transfers(), platform.get_spending().available) == (
        [("reward", "1.50"), ("bonus", "0.60")],
        0,
    )


def test_prolific_ending_redirects_with_completion_code(prolific, settings):
    prolific.launch()
    recruitment, site = prolific.recruitment, prolific.fake.account["worker_site"]
    finished = prolific.complete_task().visit
    declined = admit_participant(prolific.study, prolific.accept_task().query)
    decline_consent(declined)
    assert [get_ending(visit).redirect_url for visit in (finished, declined)] == [
        f"{site}/submissions/complete?cc={code}"
        for code in (recruitment.finished_code, recruitment.declined_code)
    ]
    settings.WIXLIB_RECRUITERS["prolific"]["mode"] = "live"
    assert get_ending(finished).redirect_url == ""


def test_consent_page_shows_terms(mturk, client):
    mturk.launch()
    page = client.get(
        reverse("study-entry", args=[mturk.study.key]), mturk.accept_task().query, follow=True
    ).text
    assert "You are paid $1.50" in page
    assert "passes a check on new dots, up to $0.60" in page
    assert "get at least 70% of those right" in page
    assert "rehearsal study: no real money" in page
