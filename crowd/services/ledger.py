"""Creating and updating payment rows, under the recruitment's lock. Nothing here transfers money."""

from decimal import Decimal
from typing import Any

from django.db.models import Sum
from django.utils import timezone
from django.utils.crypto import salted_hmac

from crowd.models import DrawingTask, Participant, Payment, Recruitment, Study, Submission, Visit
from crowd.models.recruitment import CENT, format_money
from crowd.recruiters.base import RemoteCost
from crowd.selectors.recruitments import get_deletion_blocker, get_participant
from crowd.services.budget import fund_payments, lock_recruitment, lock_recruitment_shared
from models_app.errors import ConflictError
from models_app.statements import Select, insert_row, update_row

State, Kind = Payment.State, Payment.Kind

_select_payment_ids = Select(lambda visit_id: Payment.objects.filter(visit=visit_id), "pk")


def create_payment(
    recruitment: Recruitment, payee: Visit | Submission, kind: str, amount: Decimal, **fields: Any
) -> Payment:
    """Create a payment whose unique key depends only on `payee` and `kind`, so it cannot be duplicated."""
    # Not derived from primary keys, which a database restored from a backup reuses.
    if isinstance(payee, Visit):
        payee_field, payee_key = "visit", payee.key
    else:
        payee_field = "submission"
        payee_key = f"{payee.listing.key} {payee.assignment_id} {payee.external_id}"
    payment = Payment(
        key=f"{kind}-{salted_hmac('wixlib.payment', payee_key, algorithm='sha256').hexdigest()[:40]}",
        recruitment=recruitment,
        kind=kind,
        amount=amount,
        fee=recruitment.calculate_fee(amount),
        **{"state": State.WAITING, payee_field: payee, **fields},
    )
    insert_row(payment)
    return payment


def calculate_bonus(recruitment: Recruitment, visit: Visit) -> Decimal:
    if not recruitment.bonus:
        return recruitment.bonus
    if recruitment.has_hidden_bonus:
        tasks = visit.tasks.filter(earned_bonus=True)
    else:  # the accuracy bar as displayed, rounded to a whole percent
        min_accuracy = (recruitment.bonus_bar - 0.5) / 100 - 1e-9
        tasks = visit.tasks.filter(state=DrawingTask.State.SUBMITTED, bar_accuracy__gte=min_accuracy)
    return recruitment.bonus * min(tasks.count(), recruitment.bonus_plot_count)


def record_earnings(visit: Visit) -> None:
    """Replace a finished visit's reservation with its reward and bonus payments, under the visit's lock."""
    if not (participant := get_participant(visit)):
        return
    # A platform's payments wait for a submission, and a reservation covers the most that a visit can earn.
    has_reservation = participant.funds_reserved and not participant.funds_reserved_until
    if participant.recruitment.on_platform or has_reservation:
        lock_recruitment_shared(participant.recruitment)
        # Read again, because the reward may have changed before the lock was acquired.
        _create_earnings(visit, get_participant(visit) or participant)
        return
    with lock_recruitment(participant.recruitment):
        if payments := _create_earnings(visit, participant):
            fund_payments(participant.recruitment, payments)


def _create_earnings(visit: Visit, participant: Participant) -> list[Payment]:
    """Return the new payments, unless they are void."""
    recruitment, is_repeat = participant.recruitment, _is_repeat(participant)
    if participant.funds_reserved:
        update_row(participant, {"funds_reserved": False})
    if not (recruitment.reward or recruitment.bonus) or _select_payment_ids(visit.pk):
        return []
    bonus, now = calculate_bonus(recruitment, visit), timezone.now()
    seconds = max(1, ((visit.finished_at or now) - (visit.started_at or now)).total_seconds())
    rate = float(recruitment.reward + bonus) * 3600 / seconds
    # On a platform, the payments stay WAITING until reconciliation finds a matching submission.
    fields: dict[str, str] = {"state": State.WAITING if recruitment.on_platform else State.DUE}
    if is_repeat:
        fields = {"state": State.VOID, "note": "This ID had already finished the study."}
    payments = [
        create_payment(recruitment, visit, Kind.REWARD, recruitment.reward, hourly_rate=rate, **fields)
    ]
    if bonus:
        payments.append(create_payment(recruitment, visit, Kind.BONUS, bonus, **fields))
    if recruitment.on_platform and recruitment.settled_at:
        Recruitment.objects.filter(pk=recruitment.pk, erased_at=None).update(settled_at=None)
    return [] if is_repeat else payments


def _is_repeat(participant: Participant) -> bool:
    """Return whether the ID has earnings from another visit of an open link."""
    recruitment = participant.recruitment
    if recruitment.on_platform or not participant.external_id:
        return False
    # The lock serializes the visits of one person that finish concurrently.
    same_id = Participant.objects.with_id(recruitment, participant.external_id).select_for_update()
    other_ids = set(same_id.order_by("pk").values_list("visit", flat=True)) - {participant.visit_id}
    return (
        bool(other_ids)
        and recruitment.payments.filter(visit__in=other_ids).exclude(state=State.VOID).exists()
    )


def attach_payments(recruitment: Recruitment, submission: Submission, visit: Visit | None) -> None:
    """Link the earnings of `visit` to `submission`, and create a reward if it still has none."""
    if visit:
        unlinked = visit.payments.filter(kind__in=Payment.REGULAR_KINDS, submission=None)
        unlinked.exclude(kind__in=submission.payments.values("kind")).update(submission=submission)
        unlinked.update(state=State.VOID, note="The submission already had this payment.")
    if not submission.payments.filter(kind=Kind.REWARD).exists():
        create_payment(recruitment, submission, Kind.REWARD, recruitment.reward)


def fund_submission(recruitment: Recruitment, submission: Submission) -> None:
    """Fund an approved submission's payments, except a bonus that funded late pay already includes."""
    has_late_pay = submission.payments.filter(kind=Kind.LATE, state__in=Payment.FUNDED_STATES).exists()
    kinds = [Kind.REWARD] if has_late_pay else Payment.REGULAR_KINDS
    payments = submission.payments.filter(kind__in=kinds, state__in=(State.WAITING, State.VOID))
    fund_payments(recruitment, list(payments))


def create_late_pay(recruitment: Recruitment, submission: Submission, visit: Visit) -> None:
    """Replace the unpaid reward and bonus of a lapsed submission with one payment, sent as a bonus."""
    earnings = visit.payments.filter(kind__in=Payment.REGULAR_KINDS).exclude(state=State.PAID)
    amount = sum((payment.amount for payment in earnings), Decimal(0))
    earnings.update(state=State.VOID, note="Replaced by late pay.")
    late_pay = submission.payments.filter(kind=Kind.LATE).first() or create_payment(
        recruitment, visit, Kind.LATE, amount, submission=submission
    )
    fund_payments(recruitment, [late_pay])


def void_late_pay(submission: Submission) -> None:
    """Void unsent late pay once `submission` is no longer lapsed: the platform now pays its reward."""
    unsent_states = (*Payment.UNPAID_STATES, State.UNFUNDED)
    submission.payments.filter(kind=Kind.LATE, state__in=unsent_states).update(
        state=State.VOID, note="Replaced by the regular reward and bonus."
    )


def adjust_reward(recruitment: Recruitment, reward: Decimal) -> None:
    """Follow a reward that was changed on the platform, which pays approved submissions the increase."""
    with lock_recruitment(recruitment):
        rewards = recruitment.payments.filter(kind=Kind.REWARD).exclude(amount=reward)
        bonuses = {bonus.visit_id: bonus.amount for bonus in recruitment.payments.filter(kind=Kind.BONUS)}
        for payment in rewards.exclude(state=State.PAID, amount__gt=reward):
            changes: dict[str, Any] = {"amount": reward, "fee": recruitment.calculate_fee(reward)}
            if payment.hourly_rate:
                bonus = bonuses.get(payment.visit_id, 0)
                changes["hourly_rate"] = payment.hourly_rate * float(
                    (reward + bonus) / (payment.amount + bonus)
                )
            if payment.state == State.PAID:
                previous = format_money(payment.amount, recruitment.currency)
                changes["note"] = f"Raised on the platform from {previous}."
            Payment.objects.filter(pk=payment.pk).update(**changes)
        recruitment.reward = reward
        recruitment.save(update_fields=["reward"])


def record_platform_cost(recruitment: Recruitment, cost: RemoteCost) -> None:
    """Store what the platform has charged, and the part of it that the payments do not account for."""
    with lock_recruitment(recruitment):
        paid = recruitment.payments.filter(state=State.PAID)
        sums = paid.aggregate(amounts=Sum("amount", default=0), fees=Sum("fee", default=0))
        amount = sums["amounts"].quantize(CENT)
        difference = cost.total - amount - sums["fees"].quantize(CENT)
        # `cost` may lag behind the ledger, or include work whose payment is not confirmed yet.
        is_comparable = not (
            cost.amount < amount
            or recruitment.payments.filter(state__in=Payment.ATTEMPTED_STATES).exists()
            or recruitment.submissions.filter(status=Submission.Status.SUBMITTED).exists()
        )
        recruitment.platform_cost = cost.total
        recruitment.cost_correction = (
            difference if is_comparable else min(recruitment.cost_correction, max(difference, Decimal(0)))
        )
        recruitment.save(update_fields=["platform_cost", "cost_correction"])


def mark_paid(payment: Payment, note: str = "") -> None:
    unpaid = Payment.objects.filter(pk=payment.pk).exclude(state=State.PAID)
    unpaid.update(state=State.PAID, paid_at=timezone.now(), note=note)


def delete_recruitment(study: Study) -> None:
    """Delete the recruitment with its listings and void payments, in the transaction that deletes `study`."""
    if recruitment := Recruitment.objects.filter(study=study).first():
        with lock_recruitment(recruitment):
            if blocker := get_deletion_blocker(study):
                raise ConflictError(blocker)
            recruitment.payments.all().delete()
            recruitment.listings.all().delete()
            recruitment.delete()
