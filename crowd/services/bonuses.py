"""Sending bonuses, and confirming them from the platform's own records.

A platform may list bare amounts, so a bonus counts as paid only when more bonuses of its amount are listed
than before it was sent.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from crowd.models import Payment, Recruitment, Submission
from crowd.recruiters.base import Outcome, PlatformError
from crowd.recruiters.registry import get_rules
from crowd.services.budget import lock_recruitment
from crowd.services.ledger import fund_submission, mark_paid, void_late_pay
from crowd.services.payments import attempt_payments
from crowd.services.reconciliation_runs import ReconciliationRun, get_in_flight_cutoff

State, Kind = Payment.State, Payment.Kind

IS_PAYABLE = Q(kind=Kind.BONUS, submission__status=Submission.Status.APPROVED) | Q(kind=Kind.LATE)
MAX_BATCH_WAIT = timedelta(minutes=15)  # so that a batch that never appears cannot block later ones
UNATTRIBUTED_NOTE = (
    "The platform already lists a bonus of this amount, and the ledger has no attempt to send it. "
    "It was paid by hand, or before a backup was restored."
)


def get_bonuses(run: ReconciliationRun) -> QuerySet[Payment]:
    return run.recruitment.payments.filter(IS_PAYABLE).select_related("submission__listing")


def confirm_bonuses(run: ReconciliationRun) -> None:
    unconfirmed = get_bonuses(run).filter(state__in=(State.PROCESSING, State.DOUBT, State.FAILED))
    for payment in run.iterate_within_limits(unconfirmed.order_by("?")):  # the step may time out
        with run.capture_errors():
            if settle_from_platform(run, payment):
                run.has_confirmed_bonus = True
            elif payment.state == State.PROCESSING:
                overdue = Q(attempted_at__lte=get_in_flight_cutoff() - run.rules.max_bonus_delay)
                Payment.objects.unchanged(payment).filter(overdue).update(
                    state=State.DOUBT, note="The platform accepted this bonus, but does not list it."
                )


def settle_from_platform(run: ReconciliationRun, payment: Payment) -> bool:
    """Compare `payment` with the listed bonuses. Return True if it is now paid, or newly in doubt."""
    assert payment.submission
    listed_count = run.client.list_bonuses(payment.submission).count(payment.amount)
    if listed_count <= payment.prior_bonus_count:
        return False
    row = Payment.objects.unchanged(payment)
    if payment.attempt_count or run.rules.has_idempotent_bonus:
        mark_paid(payment, "" if payment.state == State.PROCESSING else "Found on the platform.")
    elif payment.submission_id in run.approved_submission_ids:
        # The site sends a bonus only after the approval, so those listed are not its own.
        payment.prior_bonus_count = listed_count
        return not row.update(prior_bonus_count=listed_count)
    else:
        row.update(state=State.DOUBT, prior_bonus_count=listed_count, note=UNATTRIBUTED_NOTE)
    return True


def replace_late_pay(recruitment: Recruitment) -> None:
    """Void late pay that became due again after its submission was reinstated. It includes the reward."""
    reinstated = recruitment.submissions.filter(
        status__in=(Submission.Status.SUBMITTED, Submission.Status.APPROVED),
        payments__kind=Kind.LATE,
        payments__state=State.DUE,
    )
    for submission in reinstated:
        with lock_recruitment(recruitment):
            void_late_pay(submission)
            fund_submission(recruitment, submission)


def send_bonuses(run: ReconciliationRun) -> None:
    """The platform is read before every attempt: a restored database lacks its latest payments."""
    replace_late_pay(run.recruitment)
    is_sendable = Q(state=State.DUE)
    if run.rules.has_idempotent_bonus:
        is_sendable |= Q(state=State.DOUBT, attempted_at__lte=get_in_flight_cutoff())
    sendable = get_bonuses(run).filter(is_sendable).order_by("attempt_count", "pk")
    if not run.rules.max_bonus_batch_size:
        for payment in run.iterate_within_limits(sendable):
            with run.capture_errors():
                if not settle_from_platform(run, payment):
                    send_batch(run, [payment])
    elif sendable.exists():
        with lease_bonus_requests(run) as is_leased:
            batch = []
            limit = run.rules.max_bonus_batch_size if is_leased else 0
            for payment in run.iterate_within_limits(sendable[:limit]):
                with run.capture_errors():
                    if not settle_from_platform(run, payment):
                        batch.append(payment)
            if batch:
                with run.capture_errors():
                    send_batch(run, batch)


@contextmanager
def lease_bonus_requests(run: ReconciliationRun) -> Iterator[bool]:
    """Yield whether this run may send a batch. An account has one in progress, across all its studies.

    Each run commits its own lease before it looks for another, so two runs cannot both proceed.
    """
    recruitment, cutoff = run.recruitment, get_in_flight_cutoff()
    same_account = Recruitment.objects.filter(platform=recruitment.platform, mode=recruitment.mode)
    row, others = same_account.filter(pk=recruitment.pk), same_account.exclude(pk=recruitment.pk)
    if not row.exclude(bonus_leased_at__gt=cutoff).update(bonus_leased_at=timezone.now()):
        yield False
        return
    try:
        bonuses = Payment.objects.filter(IS_PAYABLE, recruitment__in=same_account)
        in_progress = bonuses.filter(
            Q(state__in=(State.SENDING, State.DOUBT), attempted_at__gt=cutoff)
            | Q(state=State.PROCESSING, attempted_at__gt=timezone.now() - MAX_BATCH_WAIT)
        )
        waiting = bonuses.filter(state=State.DUE, recruitment__in=others)
        yield not (
            others.filter(bonus_leased_at__gt=cutoff).exists()
            or in_progress.exists()
            or (run.has_confirmed_bonus and waiting.exists())  # studies take turns
        )
    finally:
        row.update(bonus_leased_at=None)


def postpone_bonuses() -> None:
    """After a restore, hold each lease until the platform lists the bonuses that the old site last sent."""
    for recruitment in Recruitment.objects.launched():
        if delay := get_rules(recruitment).max_bonus_delay:
            Recruitment.objects.filter(pk=recruitment.pk).update(bonus_leased_at=timezone.now() + delay)


def send_batch(run: ReconciliationRun, payments: list[Payment]) -> None:
    payments, transfer_money = prepare_batch(run, payments)
    if transfer_money and attempt_payments(run, payments, transfer_money):
        for payment in run.iterate_within_limits(payments):
            if not settle_from_platform(run, payment):
                return  # the platform has not processed the batch yet


def prepare_batch(
    run: ReconciliationRun, payments: list[Payment]
) -> tuple[list[Payment], Callable[[], object] | None]:
    """Return the payments that the platform accepts, and their transfer. Mark the others as failed.

    A refusal covers the whole request, so its causes are found by bisection. Preparing transfers nothing.
    """
    if not payments:
        return [], None
    leased = Recruitment.objects.filter(pk=run.recruitment.pk, bonus_leased_at__isnull=False)
    leased.update(bonus_leased_at=timezone.now())
    run.renew_lease()
    try:
        return payments, run.client.prepare_bonuses(payments)
    except PlatformError as error:
        if error.outcome is not Outcome.REFUSED:
            raise
        if len(payments) == 1:
            Payment.objects.unchanged(payments[0]).update(state=State.FAILED, note=str(error))
            return [], None
    middle = len(payments) // 2
    first, second = prepare_batch(run, payments[:middle]), prepare_batch(run, payments[middle:])
    accepted = first[0] + second[0]
    # If both halves are accepted, the refusal was due to the batch's size or total.
    return first if len(accepted) == len(payments) else prepare_batch(run, accepted)
