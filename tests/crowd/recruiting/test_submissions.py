from datetime import datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowd.drawing.codes import ALPHABET, normalize_code
from crowd.models import Payment
from crowd.recruiters.mturk.client import parse_answer
from crowd.selectors.payments import extract_codes, look_up_codes
from crowd.selectors.submissions import get_review_items
from crowd.services.admission import admit_participant
from crowd.services.payments import settle_payment
from crowd.services.platform_ids import erase_platform_ids
from crowd.services.reconciliation import reconcile_recruitments
from crowd.services.reviews import review_submission
from crowd.services.study_states import close_study
from crowd.services.visits import decline_consent
from crowd.testing.mturk import ANSWER_TEMPLATE
from models_app.errors import ConflictError
from tests.support.recruiting import FEEDBACK, advance_hours, force_finish
from wixlib.errors import InputError

pytestmark = pytest.mark.recruiters

REWARD_AND_BONUS = [("reward", "1.50"), ("bonus", "0.30")]


@given(
    st.text(ALPHABET, min_size=12, max_size=12), st.sampled_from(["", " ", "-", "\u2013", "\xa0"]), st.text()
)
def test_extract_codes_ignores_case_separators_and_other_text(characters, separator, message):
    assert normalize_code(characters) in extract_codes(
        f"{message} “{separator.join(characters.lower())}” thanks"
    )


@pytest.mark.parametrize(
    "answer", ["", "<not xml", ANSWER_TEMPLATE.format(""), '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "<a/>"]
)
def test_parse_answer_returns_empty_string_for_invalid_xml(answer):
    assert parse_answer(answer) == ""


def test_misformatted_code_is_approved(mturk):
    mturk.launch()
    participant = mturk.complete_task()
    mturk.submit(participant, f"  My code: {participant.visit.code.lower().replace('-', ' ')}\n")
    reconcile_recruitments()
    assert mturk.get_transfers(participant) == REWARD_AND_BONUS


def test_wrong_and_borrowed_codes_go_to_review_and_owner_is_paid(mturk):
    mturk.launch()
    owner = mturk.complete_task()
    borrower = mturk.submit(mturk.accept_task(), owner.visit.code)
    mturk.submit(mturk.accept_task(), "")
    reconcile_recruitments()
    advance_hours(100)
    mturk.submit(owner)
    reconcile_recruitments()
    assert [submission.concern for submission in mturk.get_review_queue()] == ["borrowed_code", "wrong_code"]
    assert (mturk.get_transfers(), mturk.fake.call_counts["RejectAssignment"]) == (REWARD_AND_BONUS, 0)
    review_submission(mturk.get_review_queue()[0], mturk.owner, "approve")
    reconcile_recruitments()
    assert mturk.get_transfers(borrower) == [("reward", "1.50")]


def test_approving_mistyped_code_pays_bonus(mturk):
    mturk.launch()
    participant = mturk.submit(mturk.complete_task(), "oops")
    reconcile_recruitments()
    advance_hours(30)
    reconcile_recruitments()
    participant.visit.refresh_from_db()
    assert participant.visit.exclusion == ""
    [submission] = mturk.get_review_queue()
    review_submission(submission, mturk.owner, "approve")
    with pytest.raises(ConflictError, match="no longer in review"):
        review_submission(submission, mturk.owner, "reject", FEEDBACK)
    reconcile_recruitments()
    assert mturk.get_transfers() == REWARD_AND_BONUS


def test_rejection_requires_feedback_and_is_sent_to_platform(platform):
    platform.launch()
    participant = platform.accept_task()
    platform.submit(participant, platform.recruitment.finished_code)
    reconcile_recruitments()
    [submission] = platform.get_review_queue()
    with pytest.raises(InputError, match="requires feedback"):
        review_submission(
            submission, platform.owner, "reject", "no" if platform.platform == "prolific" else " "
        )
    review_submission(submission, platform.owner, "reject", FEEDBACK)
    reconcile_recruitments()
    platform.fake.run_auto_approval()
    reconcile_recruitments()
    submission.refresh_from_db()
    assert (submission.status, platform.get_transfers(), platform.get_review_queue()) == ("rejected", [], [])


def test_reused_assignment_id_pays_the_submitter(mturk):
    mturk.launch(places=1)
    first = mturk.complete_task(accuracies=(1, 1))
    mturk.fake.return_assignment(first.assignment_id)
    second = mturk.submit(mturk.complete_task())
    assert (second.assignment_id, second.visit == first.visit) == (first.assignment_id, False)
    reconcile_recruitments()
    assert (mturk.get_transfers(first), mturk.get_transfers(second)) == ([], REWARD_AND_BONUS)


def test_code_on_later_hit_is_paid_once(mturk):
    mturk.launch()
    participant = mturk.complete_task()
    later = mturk.accept_task(participant.external_id)
    mturk.fake.return_assignment(participant.assignment_id)
    mturk.submit(later, participant.visit.code)
    mturk.submit(mturk.accept_task(participant.external_id), participant.visit.code)
    reconcile_recruitments()
    assert (mturk.get_transfers(), [submission.concern for submission in mturk.get_review_queue()]) == (
        REWARD_AND_BONUS,
        ["repeat"],
    )


def test_prolific_submission_before_finish_is_approved_on_finish(prolific):
    prolific.launch()
    participant = prolific.submit(prolific.accept_task(), "NOCODE")
    visit = prolific.start_visit(participant.query)
    reconcile_recruitments()
    assert ([submission.concern for submission in prolific.get_review_queue()], prolific.get_transfers()) == (
        ["unfinished"],
        [],
    )
    force_finish(visit)
    reconcile_recruitments()
    assert (prolific.get_review_queue(), prolific.get_transfers()) == ([], REWARD_AND_BONUS)


def test_approval_before_finish_pays_bonus_and_one_reward(prolific):
    prolific.launch()
    participant = prolific.submit(prolific.accept_task(), "NOCODE")
    visit = prolific.start_visit(participant.query)
    reconcile_recruitments()
    review_submission(prolific.get_review_queue()[0], prolific.owner, "approve")
    reconcile_recruitments()
    force_finish(visit)
    reconcile_recruitments()
    advance_hours(5)
    reconcile_recruitments()
    visit.refresh_from_db()
    assert (prolific.get_transfers(), visit.exclusion) == (REWARD_AND_BONUS, "")
    assert {state for _, state in prolific.get_ledger()} <= {"paid", "void"}


def test_late_pay_stays_within_budget(prolific):
    prolific.launch(places=1)
    late = prolific.accept_task()
    visit = prolific.start_visit(late.query)
    prolific.fake.return_assignment(late.assignment_id, "TIMED-OUT")
    prolific.submit(prolific.complete_task(accuracies=(1, 1)))
    reconcile_recruitments()
    assert prolific.get_review_queue() == []
    force_finish(visit)
    reconcile_recruitments()
    [submission] = prolific.get_review_queue()
    review_submission(submission, prolific.owner, "approve")
    reconcile_recruitments()
    assert (prolific.get_transfers(late), prolific.get_spending().unfunded) == ([], Decimal("2.40"))
    prolific.extend()
    reconcile_recruitments()
    assert (prolific.get_transfers(late), prolific.get_spending().available) == ([("bonus", "1.80")], 0)
    prolific.submit(late)
    reconcile_recruitments()
    assert (
        [submission.concern for submission in prolific.get_review_queue()],
        len(prolific.get_transfers(late)),
    ) == (["repeat"], 1)


def test_returned_submission_is_not_paid(prolific):
    prolific.launch()
    participant = prolific.submit(prolific.complete_task())
    prolific.fake.faults.scheduled["transition_submission"] = ["throttled"] * 3
    reconcile_recruitments()
    prolific.fake.return_assignment(participant.assignment_id)
    reconcile_recruitments()
    review_submission(prolific.get_review_queue()[0], prolific.owner, "reject")
    reconcile_recruitments()
    assert (prolific.get_transfers(), prolific.get_ledger()) == ([], [("reward", "void"), ("bonus", "void")])


def approve_late_pay(prolific):
    """Late pay is approved, and waits for budget."""
    prolific.launch(places=1)
    late = prolific.complete_task()
    prolific.fake.return_assignment(late.assignment_id, "TIMED-OUT")
    reconcile_recruitments()
    review_submission(prolific.get_review_queue()[0], prolific.owner, "approve")
    return late


@pytest.mark.parametrize("actor", ["researcher", "participant"])
def test_approval_voids_unsent_late_pay(prolific, actor):
    late = approve_late_pay(prolific)
    if actor == "researcher":
        prolific.fake.approve_submission(prolific.fake.submissions[late.assignment_id])
    else:
        prolific.submit(late)
    reconcile_recruitments()
    prolific.extend()
    reconcile_recruitments()
    assert (
        prolific.get_transfers(),
        prolific.get_review_queue(),
        prolific.get_spending().paid_participant_count,
    ) == (REWARD_AND_BONUS, [], 1)


def test_retry_of_late_pay_after_approval_sends_only_the_bonus(prolific):
    late = approve_late_pay(prolific)
    prolific.fake.faults.scheduled["pay_bonus"] = ["lost_request"]
    prolific.extend(extra_budget=10)
    reconcile_recruitments()
    prolific.fake.approve_submission(prolific.fake.submissions[late.assignment_id])
    reconcile_recruitments()
    advance_hours(24)
    settle_payment(Payment.objects.get(kind="late", state="doubt"), prolific.owner, "retry")
    for _ in range(2):
        reconcile_recruitments()
    assert prolific.get_transfers() == REWARD_AND_BONUS


def test_approval_after_late_pay_sends_no_second_bonus(prolific):
    late = approve_late_pay(prolific)
    prolific.extend(extra_budget=10)
    reconcile_recruitments()
    prolific.fake.approve_submission(prolific.fake.submissions[late.assignment_id])
    reconcile_recruitments()
    assert prolific.get_transfers() == [("bonus", "1.80"), ("reward", "1.50")]
    assert prolific.get_spending().paid == 10_000 - prolific.fake.balance


def test_approving_mistyped_code_on_later_hit_pays_bonus(mturk):
    mturk.launch()
    participant = mturk.complete_task()
    later = mturk.accept_task(participant.external_id)
    mturk.fake.return_assignment(participant.assignment_id)
    mturk.submit(later, "oops")
    reconcile_recruitments()
    review_submission(mturk.get_review_queue()[0], mturk.owner, "approve")
    reconcile_recruitments()
    assert mturk.get_transfers() == REWARD_AND_BONUS


def test_review_cost_equals_what_approval_spends(platform):
    platform.launch(budget=Decimal(20))
    finisher = platform.complete_task(accuracies=(1, 1))
    if platform.platform == "mturk":
        platform.submit(finisher, "oops")
    else:
        platform.fake.return_assignment(finisher.assignment_id, "TIMED-OUT")
    platform.submit(platform.accept_task(), "invalid")
    reconcile_recruitments()
    items = get_review_items(platform.get_review_queue())
    assert [item.bonus for item in items] == [Decimal("0.60"), 0]
    for item in items:
        balance = platform.fake.balance
        with pytest.raises(ConflictError, match="This now costs"):
            review_submission(item.submission, platform.owner, "approve", confirm_cost=Decimal("1.50"))
        review_submission(item.submission, platform.owner, "approve", confirm_cost=item.cost)
        reconcile_recruitments()
        assert balance - platform.fake.balance == item.cost


def reject_borrowed_code(mturk):
    mturk.launch()
    owner = mturk.submit(mturk.complete_task())
    borrower = mturk.submit(mturk.complete_task(), owner.visit.code)
    reconcile_recruitments()
    review_submission(mturk.get_review_queue()[0], mturk.owner, "reject", FEEDBACK)
    return borrower


def test_rejection_voids_earnings_at_once(mturk):
    borrower = reject_borrowed_code(mturk)
    note = f"Rejected by {mturk.owner}. The code was given to another worker."
    assert list(borrower.visit.payments.values_list("state", "note")) == [("void", note)] * 2
    assert look_up_codes(mturk.study, borrower.visit.code)[0].verdict == "void"
    close_study(mturk.study)
    reconcile_recruitments()
    advance_hours(2)
    reconcile_recruitments()
    erase_platform_ids(mturk.recruitment, mturk.owner)
    assert (mturk.get_transfers(borrower), bool(mturk.recruitment.erased_at)) == ([], True)


def test_approval_on_platform_restores_voided_earnings(mturk):
    borrower = reject_borrowed_code(mturk)
    mturk.fake.run_auto_approval()  # before the rejection is sent
    reconcile_recruitments()
    borrower.visit.refresh_from_db()
    assert (mturk.get_transfers(borrower), borrower.visit.exclusion) == (REWARD_AND_BONUS, "")


@pytest.mark.parametrize("uses_declined_code", [True, False])
def test_review_shows_declined_consent_and_auto_approval_date(prolific, uses_declined_code):
    prolific.launch()
    participant = prolific.accept_task()
    decline_consent(admit_participant(prolific.study, participant.query))
    prolific.submit(participant, prolific.recruitment.declined_code if uses_declined_code else "NOCODE")
    reconcile_recruitments()
    [item] = get_review_items(prolific.get_review_queue())
    completed_at = datetime.fromisoformat(
        prolific.fake.submissions[participant.assignment_id]["completed_at"]
    )
    assert (item.submission.concern, item.can_request_return) == ("declined", not uses_declined_code)
    assert item.submission.auto_approval_at == completed_at + timedelta(days=21)


@pytest.mark.parametrize("faults", [[], ["lost_response"]])
def test_return_is_requested_once_and_stays_in_review_until_returned(prolific, faults):
    prolific.launch()
    participant = prolific.submit(prolific.accept_task(), "NOCODE")
    reconcile_recruitments()
    prolific.fake.faults.scheduled["request_return"] = faults
    review_submission(prolific.get_review_queue()[0], prolific.owner, "return")
    reconcile_recruitments()
    reconcile_recruitments()
    with pytest.raises(ConflictError, match="requested once"):
        review_submission(prolific.get_review_queue()[0], prolific.owner, "return")
    prolific.fake.return_assignment(participant.assignment_id)
    reconcile_recruitments()
    assert (prolific.fake.call_counts["request_return"], prolific.get_review_queue()) == (1, [])


def test_rejection_sends_category(prolific):
    prolific.launch()
    participant = prolific.submit(prolific.accept_task(), "NOCODE")
    reconcile_recruitments()
    review_submission(prolific.get_review_queue()[0], prolific.owner, "reject", FEEDBACK, "NO_DATA")
    reconcile_recruitments()
    assert prolific.fake.rejections[participant.assignment_id]["rejection_category"] == "NO_DATA"
