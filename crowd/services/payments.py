"""Payment attempts, approvals, and the researcher's actions on payments that cannot settle automatically.

Each attempt is claimed by one conditional UPDATE, which is committed before the request is sent.
"""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from crowd.models import Participant, Payment, Recruitment, Study, Submission
from crowd.permissions import require_manager
from crowd.recruiters.base import Outcome, PlatformError
from crowd.recruiters.registry import get_rules
from crowd.selectors.payments import Verdict, calculate_retry_costs, look_up_codes
from crowd.services.admission import release_participant
from crowd.services.budget import check_confirmed_cost, fund_backlog, lock_recruitment
from crowd.services.ledger import mark_paid
from crowd.services.reconciliation_runs import ReconciliationRun, enqueue_reconciliation, get_in_flight_cutoff
from models_app.errors import ConflictError

State, Kind, Action, Status = Payment.State, Payment.Kind, Payment.Action, Submission.Status
MIN_APPROVAL_BATCH_SIZE = 10  # a batch is confirmed only by the next run, so fewer are approved singly


def send_rewards(run: ReconciliationRun) -> None:
    payments = run.recruitment.payments.select_related("submission__listing").order_by("attempt_count", "pk")
    payments.filter(state=State.SENDING, attempted_at__lte=get_in_flight_cutoff()).update(
        state=State.DOUBT, note="The sending process stopped before it received a response."
    )
    rewards = payments.filter(kind=Kind.REWARD, submission__status=Status.SUBMITTED)
    batch = list(rewards.filter(state=State.DUE, attempt_count=0)[: run.rules.max_approval_batch_size or 0])
    if len(batch) >= MIN_APPROVAL_BATCH_SIZE:
        submissions = [payment.submission for payment in batch if payment.submission]
        with run.capture_errors():  # after a refusal, single requests show which approvals fail
            approve_batch = partial(run.client.approve_submissions, submissions)
            attempt_payments(run, batch, approve_batch, refused_state=State.DUE)
    pending = rewards.filter(state__in=(State.DUE, State.PROCESSING, State.DOUBT))
    for payment in run.iterate_within_limits(pending):
        with run.capture_errors():
            send_reward(run, payment)


def attempt_payments(
    run: ReconciliationRun,
    payments: list[Payment],
    transfer_money: Callable[[], object],
    refused_state: Payment.State = State.FAILED,
) -> bool:
    """Claim `payments` and call `transfer_money`. Return False if another process changed any first."""
    attempted_at = timezone.now()
    claim = {"state": State.SENDING, "attempt_count": F("attempt_count") + 1, "attempted_at": attempted_at}
    with lock_recruitment(run.recruitment):
        if not all(Payment.objects.unchanged(payment).update(**claim) for payment in payments):
            transaction.set_rollback(True)
            return False
    # Another run may have put a slow attempt in doubt. A later attempt has another attempted_at.
    claimed = Payment.objects.filter(
        pk__in=[payment.pk for payment in payments],
        state__in=(State.SENDING, State.DOUBT),
        attempted_at=attempted_at,
    )
    try:
        transfer_money()
    except PlatformError as error:
        states = {Outcome.UNKNOWN: State.DOUBT, Outcome.REFUSED: refused_state}
        claimed.update(state=states.get(error.outcome, State.DUE), note=str(error))
        raise
    claimed.update(state=State.PROCESSING, note="")
    for payment in payments:
        payment.state, payment.attempt_count = State.PROCESSING, payment.attempt_count + 1
    return True


def send_reward(run: ReconciliationRun, payment: Payment) -> None:
    submission = payment.submission
    assert submission
    if payment.state != State.DUE:
        # Only a read that started WIXLIB_DOUBT_SECONDS after the attempt proves that it had no effect.
        read_at, in_flight_time = submission.listing.read_at, timezone.now() - get_in_flight_cutoff()
        if not (read_at and payment.attempted_at and read_at > payment.attempted_at + in_flight_time):
            return
    if attempt_payments(run, [payment], partial(run.client.approve_submission, submission)):
        with lock_recruitment(run.recruitment):
            mark_paid(payment)
            Submission.objects.filter(pk=submission.pk).update(status=Status.APPROVED)
        if submission.listing_id in run.slot_counts:
            run.approved_submission_ids.add(submission.pk)


def settle_payment(payment: Payment, user: Any, action: str) -> None:
    """Apply `action`, which must be one of `payment.allowed_actions`."""
    recruitment = payment.recruitment
    require_manager(user, recruitment)
    with lock_recruitment(recruitment):
        payment.refresh_from_db(fields=["state", "attempt_count", "attempted_at"])
        if action not in payment.allowed_actions:
            raise ConflictError(f"Action “{action}” is not allowed in state “{payment.get_state_display()}”.")
        if action == Action.PAID:
            mark_paid(payment, f"Marked as paid by {user}.")
        elif minutes := get_remaining_wait_minutes(payment):
            raise ConflictError(f"This payment may still go through. Check again in {minutes} min.")
        elif action == Action.RETRY:
            Payment.objects.unchanged(payment).update(state=State.DUE, note=f"Sent again by {user}.")
        else:
            void_payment(payment, f"Voided by {user}.")
        fund_backlog(recruitment)
        enqueue_reconciliation(recruitment.study)
    payment.refresh_from_db()


def get_remaining_wait_minutes(payment: Payment) -> int:
    """Return how much longer a payment in doubt can take to appear on the platform."""
    if payment.state != State.DOUBT or not payment.attempted_at:
        return 0
    remaining = payment.attempted_at + get_rules(payment.recruitment).max_bonus_delay - get_in_flight_cutoff()
    return max(0, math.ceil(remaining.total_seconds() / 60))


def void_payment(payment: Payment, note: str) -> None:
    """Voiding a reward also voids the visit's other unpaid payments and releases the participant."""
    Payment.objects.unchanged(payment).update(state=State.VOID, note=note)
    if payment.kind == Kind.REWARD:
        unpaid = Payment.objects.filter(visit=payment.visit_id).exclude(state=State.PAID)
        unpaid.update(state=State.VOID, note=note)
        release_participant(Participant.objects.get(visit=payment.visit_id))


def retry_failed_payments(recruitment: Recruitment, user: Any, confirm_cost: Decimal | None = None) -> int:
    """Make the refused payments due again, and return their count. `confirm_cost` must equal their cost."""
    require_manager(user, recruitment)
    failed = recruitment.payments.filter(state=State.FAILED)
    costs = calculate_retry_costs(list(failed))
    check_confirmed_cost(recruitment, confirm_cost, sum(costs.values(), Decimal(0)))
    count = failed.filter(pk__in=costs).update(state=State.DUE)
    enqueue_reconciliation(recruitment.study)
    return count


def mark_codes_paid(study: Study, user: Any, text: str) -> int:
    """Mark the due payments of the valid codes in `text` as paid, and return the number of visits."""
    recruitment = Recruitment.objects.get_launched(study)
    if not recruitment or recruitment.on_platform:
        raise ConflictError("Codes can be marked as paid only for a launched open link.")
    with lock_recruitment(recruitment):
        results = look_up_codes(study, text)
        visit_ids = [result.visit_id for result in results if result.verdict == Verdict.VALID]
        due = recruitment.payments.filter(visit__in=visit_ids, state=State.DUE)
        visit_count = due.values("visit").distinct().count()
        due.update(state=State.PAID, paid_at=timezone.now(), note=f"Marked as paid by {user}.")
    return visit_count
