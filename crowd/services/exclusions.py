"""Exclude and restore models and participants. An exclusion never affects pay.

`Phi.exclusion` holds the effective reason: the model's own if `excluded_alone`, otherwise its participant's.
"""

from django.db import transaction
from django.db.models import QuerySet

from crowd.models import Visit
from models_app.errors import ConflictError
from models_app.models import Phi
from wixlib.errors import InputError

MAX_REASON_LENGTH = 500


def exclude_model(phi: Phi, reason: str) -> None:
    phi.exclusion, phi.excluded_alone = _clean_reason(reason), True
    Phi.objects.filter(pk=phi.pk).update(exclusion=phi.exclusion, excluded_alone=True)


@transaction.atomic
def restore_model(phi: Phi) -> None:
    visit = Visit.objects.select_for_update(of=["self"]).filter(tasks__phi=phi).first()
    if visit and visit.exclusion and not phi.excluded_alone:
        raise ConflictError(f"This model is excluded because its worker is. Restore worker {visit.number}.")
    phi.exclusion, phi.excluded_alone = visit.exclusion if visit else "", False
    Phi.objects.filter(pk=phi.pk).update(exclusion=phi.exclusion, excluded_alone=False)


def exclude_participant(visit: Visit, reason: str) -> None:
    """Exclude every model of the visit, including those submitted later."""
    visit.exclusion = _clean_reason(reason)
    _set_exclusions(Visit.objects.filter(pk=visit.pk), visit.exclusion)


def restore_participant(visit: Visit) -> None:
    visit.exclusion = ""
    _set_exclusions(Visit.objects.filter(pk=visit.pk), "")


def exclude_participants(visits: QuerySet[Visit], reason: str) -> int:
    """Return the number newly excluded. A visit that is already excluded keeps its reason."""
    return _set_exclusions(visits.filter(exclusion=""), _clean_reason(reason))


def restore_participants(visits: QuerySet[Visit]) -> int:
    return _set_exclusions(visits.exclude(exclusion=""), "")


@transaction.atomic
def _set_exclusions(visits: QuerySet[Visit], reason: str) -> int:
    # A submit holds its visit's lock, so no model is stored between the two updates.
    visit_ids = list(visits.select_for_update(of=["self"]).order_by("pk").values_list("pk", flat=True))
    Visit.objects.filter(pk__in=visit_ids).update(exclusion=reason)
    Phi.objects.filter(task__visit__in=visit_ids, excluded_alone=False).update(exclusion=reason)
    return len(visit_ids)


def _clean_reason(reason: str) -> str:
    reason = " ".join(reason.replace("\0", "").split())
    if not 0 < len(reason) <= MAX_REASON_LENGTH:
        raise InputError(f"Give a reason of 1 to {MAX_REASON_LENGTH} characters, not {len(reason):,}.")
    return reason
