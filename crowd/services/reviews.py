"""The researcher's decisions on submissions in review, and sending them to the platform."""

from decimal import Decimal
from typing import Any

from django.utils import timezone

from crowd.models import Recruitment, Submission
from crowd.permissions import require_manager
from crowd.recruiters.base import Outcome, PlatformError
from crowd.recruiters.registry import get_rules
from crowd.selectors.submissions import can_request_return, get_review_items
from crowd.services import ledger
from crowd.services.admission import reinstate_participant
from crowd.services.budget import check_confirmed_cost, lock_recruitment
from crowd.services.reconciliation_runs import ReconciliationRun, enqueue_reconciliation
from crowd.services.submissions import accept_submission, find_participant, void_earnings
from models_app.errors import ConflictError
from wixlib.errors import InputError

Status, Decision = Submission.Status, Submission.Decision

MAX_FEEDBACK_LENGTH = 1000


def review_submission(
    submission: Submission,
    user: Any,
    decision: str,
    feedback: str = "",
    rejection_category: str = "",
    confirm_cost: Decimal | None = None,
) -> None:
    """`confirm_cost`, if given, must equal what approving costs now."""
    recruitment = submission.recruitment
    require_manager(user, recruitment)
    with lock_recruitment(recruitment):
        submission.refresh_from_db()
        if not recruitment.submissions.in_review().filter(pk=submission.pk).exists():
            raise ConflictError(f"{submission} is no longer in review.")
        is_lapsed, participant = submission.status == Status.LAPSED, find_participant(recruitment, submission)
        if decision == Decision.APPROVE:
            check_confirmed_cost(recruitment, confirm_cost, get_review_items([submission])[0].cost)
            if participant and is_lapsed:
                ledger.create_late_pay(recruitment, submission, participant.visit)
                reinstate_participant(participant)
            else:
                accept_submission(recruitment, submission, participant)
        elif decision == Decision.RETURN:
            if not can_request_return(submission):
                raise ConflictError("A return can be requested once, on Prolific, while work awaits review.")
        else:
            if not is_lapsed:  # a lapsed submission is only dismissed, so no feedback is sent
                validate_feedback(recruitment, feedback)
            void_earnings(participant, f"Rejected by {user}. {submission.get_concern_display()}")
            submission.rejection_category = rejection_category or Submission.RejectionCategory.OTHER
        submission.decision, submission.feedback, submission.note = decision, feedback, ""
        submission.save()
        enqueue_reconciliation(recruitment.study)


def validate_feedback(recruitment: Recruitment, feedback: str) -> None:
    min_length = get_rules(recruitment).min_feedback_length
    if len(feedback.strip()) < min_length:
        length_clause = f" of at least {min_length} characters" if min_length > 1 else ""
        raise InputError(f"A rejection requires feedback{length_clause}.", field="feedback")


def send_decisions(run: ReconciliationRun) -> None:
    """Send the pending rejections and return requests."""
    pending = run.recruitment.submissions.filter(
        decision__in=(Decision.REJECT, Decision.RETURN), status=Status.SUBMITTED
    )
    for submission in run.iterate_within_limits(pending):
        row = pending.filter(pk=submission.pk)
        with run.capture_errors():
            try:
                if submission.decision == Decision.RETURN:
                    run.client.request_return(submission)
                    row.update(decision="", return_requested_at=timezone.now())
                else:
                    run.client.reject_submission(submission)
                    counts = run.slot_counts.get(submission.listing_id)
                    if row.update(status=Status.REJECTED) and counts and not run.rules.max_listing_size:
                        counts.freed += 1
            except PlatformError as error:
                if error.outcome is Outcome.REFUSED:
                    row.update(decision="", note=str(error))  # return it to the review queue
                raise
