"""The hard budget limit. Every write that commits money runs inside `lock_recruitment`.

On a platform, funds are reserved for every slot from the launch, because the platform auto-approves
unreviewed submissions. A visit, whose IDs may be forged, therefore reserves nothing. On an open link, funds
are reserved for each visit when it starts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from crowd.models import DrawingTask, Participant, Payment, Recruitment, Study, Submission, Visit
from crowd.models.recruitment import format_money
from crowd.recruiters.registry import get_adapter
from crowd.selectors.payments import get_spending
from crowd.selectors.recruitments import get_participant
from crowd.services.slots import RETURN_TASK_HINT
from models_app.errors import ConflictError
from models_app.statements import Select

RESERVATION_GRACE_PERIOD = timedelta(hours=24)

_select_for_key_share = Select(lambda pk: Recruitment.objects.filter(pk=pk), "pk", lock="KEY SHARE")


@contextmanager
def lock_recruitment(recruitment: Recruitment) -> Iterator[None]:
    """Open a transaction, lock the rows of the study and of `recruitment`, and refresh `recruitment`.

    Reserving a slot also locks the study first, so the two cannot deadlock.
    """
    with transaction.atomic():
        Study.objects.lock(recruitment.study_id)
        try:
            recruitment.refresh_from_db(from_queryset=Recruitment.objects.select_for_update())
        except Recruitment.DoesNotExist:
            raise ConflictError("The recruitment was replaced by another request. Reload it.") from None
        yield


def lock_recruitment_shared(recruitment: Recruitment) -> None:
    """Exclude `lock_recruitment`, but not other callers, until the transaction ends.

    It is the lock that a foreign key takes. It suffices for payments that commit no further money.
    """
    _select_for_key_share(recruitment.pk)


def check_confirmed_cost(recruitment: Recruitment, confirm_cost: Decimal | None, cost: Decimal) -> None:
    """Refuse an action whose cost has changed since the page stated it. None confirms any cost."""
    if confirm_cost is not None and confirm_cost != cost:
        actual, expected = (format_money(amount, recruitment.currency) for amount in (cost, confirm_cost))
        raise ConflictError(f"This now costs {actual}, not {expected}. Nothing was changed.")


def fund_payments(recruitment: Recruitment, payments: list[Payment]) -> bool:
    """Mark one participant's `payments` all due, or all unfunded if they exceed the budget."""
    rows = Payment.objects.filter(pk__in=[payment.pk for payment in payments])
    rows.update(state=Payment.State.DUE, note="")
    spending = get_spending(recruitment)
    if spending.available >= 0:
        return True
    rows.update(state=Payment.State.UNFUNDED)
    # If the platform has raised the reward, the slots that are still open cause the deficit.
    fits_budget = recruitment.on_platform and spending.paid + spending.owed <= spending.budget
    if fits_budget and spending.available >= get_spending(recruitment).available:
        rows.update(state=Payment.State.DUE)
        return True
    return False


def fund_backlog(recruitment: Recruitment) -> None:
    """Allocate the available budget to unfunded payments, oldest first."""
    payments_by_payee: dict[tuple[int | None, int | None], list[Payment]] = {}
    for payment in recruitment.payments.filter(state=Payment.State.UNFUNDED).order_by("pk"):
        payments_by_payee.setdefault((payment.visit_id, payment.submission_id), []).append(payment)
    for payments in payments_by_payee.values():
        if not fund_payments(recruitment, payments):
            return


def reserve_funds(visit: Visit) -> None:
    """Reserve the maximum pay when `visit` starts or resumes. A visit with drawings is never refused."""
    recruitment = None if visit.preview else Recruitment.objects.get_launched(visit.study_id)
    if not recruitment:
        return
    with lock_recruitment(recruitment):
        participant, has_drawn = get_participant(visit), has_drawing_activity(visit)
        if participant is None:
            if has_drawn:
                return  # started before the launch, so unpaid
            get_adapter(recruitment).parse_identity(recruitment, {})  # raises if IDs are required
            participant = Participant.objects.create(recruitment=recruitment, visit=visit)
        if participant.external_id and not has_drawn:
            check_not_repeat(recruitment, participant.external_id, current_visit=visit)
        if recruitment.on_platform:
            return
        row = Participant.objects.filter(pk=participant.pk)
        row.update(funds_reserved=True, funds_reserved_until=None)
        spending = get_spending(recruitment)
        if not has_drawn and spending.available < spending.unfunded:  # finished visits have priority
            raise ConflictError("This study has no paid places left for now. Thank you for your interest.")
        if spending.available < 0:
            row.update(funds_reserved=False)


def release_funds(visit: Visit) -> None:
    """Release an expired visit's funds: after RESERVATION_GRACE_PERIOD if it has drawings, otherwise now."""
    row = Participant.objects.filter(visit=visit, funds_reserved=True)
    if not (participant := row.select_related("recruitment").first()):
        return
    with lock_recruitment(participant.recruitment):  # before the participant's row, as a submit does
        if has_drawing_activity(visit):
            row.update(funds_reserved_until=timezone.now() + RESERVATION_GRACE_PERIOD)
        else:
            row.update(funds_reserved=False)


def has_drawing_activity(visit: Visit) -> bool:
    return visit.tasks.exclude(state=DrawingTask.State.OPEN, revision=0).exists()


def check_not_repeat(recruitment: Recruitment, external_id: str, current_visit: Visit | None = None) -> None:
    # Expired and released visits do not count, or a forged ID could lock its owner out permanently.
    others = Participant.objects.with_id(recruitment, external_id).filter(released=False)
    states = set(others.exclude(visit=current_visit).values_list("visit__state", flat=True))
    approved = recruitment.submissions.filter(external_id=external_id, status=Submission.Status.APPROVED)
    hint = RETURN_TASK_HINT if recruitment.on_platform else ""
    if Visit.State.FINISHED in states or approved.exists():
        raise ConflictError(
            "You have already taken part in this study, and each person can do so once. "
            f"If you need your code again, it is on the study's page in your browser's history.{hint}"
        )
    if Visit.State.WORKING in states:
        raise ConflictError(
            "You have already started this study. Please carry on in the tab where you began, "
            "or open that page again from your browser's history."
        )
