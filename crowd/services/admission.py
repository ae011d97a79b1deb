"""Admitting participants who arrive with IDs, and releasing those whose IDs are never confirmed."""

from collections.abc import Mapping
from datetime import timedelta

from django.db.models import Min, Q

from crowd.models import Participant, Payment, Recruitment, Study, Submission, Visit
from crowd.recruiters.registry import get_adapter
from crowd.services.budget import check_not_repeat, lock_recruitment
from crowd.services.exclusions import exclude_participant, restore_participant
from crowd.services.slots import MAX_WAITING_VISITS, RETURN_TASK_HINT, release_slot, restore_slot
from crowd.services.visits import create_visit
from models_app.errors import ConflictError

# A stored value of Visit.exclusion, which marks the exclusion as automatic. Changing it needs a migration.
UNCONFIRMED_EXCLUSION = "Not confirmed as a recruited worker."
MAX_ARRIVALS_PER_ID = 3


def admit_participant(
    study: Study, query: Mapping[str, str], previous_visit: Visit | None = None, network_hash: str = ""
) -> Visit | None:
    """Return the existing or new visit for the IDs in `query`, or None for an anonymous link.

    `previous_visit` is the visit in the browser's cookie.
    """
    recruitment = Recruitment.objects.get_launched(study)
    identity = recruitment and get_adapter(recruitment).parse_identity(recruitment, query)
    if not recruitment or not identity:
        return None
    with lock_recruitment(recruitment):
        matches = recruitment.participants.filter(**vars(identity))
        if not identity.assignment_id:  # external_id is not secret, so alone it cannot reopen a visit
            matches = matches.filter(visit=previous_visit).exclude(visit__state=Visit.State.DECLINED)
        if participant := matches.first():
            return participant.visit
        if recruitment.erased_at:
            raise ConflictError("This study has ended. Thank you for your interest.")
        check_not_repeat(recruitment, identity.external_id)
        _check_not_excluded(study, recruitment, identity.external_id)
        if network_hash:
            _delete_surplus_arrivals(study, network_hash, identity.external_id)
        visit = create_visit(study, network_hash=network_hash)
        Participant.objects.create(recruitment=recruitment, visit=visit, **vars(identity))
        return visit


def _delete_surplus_arrivals(study: Study, network_hash: str, external_id: str) -> None:
    """Make room for one visit by deleting the network's oldest visits without consent.

    Refusing the new visit instead would let one client lock out everyone who shares its address.
    """
    arrivals = study.visits.filter(
        network_hash=network_hash, state__in=[Visit.State.ARRIVED, Visit.State.DECLINED], payments=None
    ).order_by("-pk")
    for visits, limit in (
        (arrivals.filter(participant__external_id=external_id), MAX_ARRIVALS_PER_ID),
        (arrivals, study.places + MAX_WAITING_VISITS),
    ):
        if surplus_ids := list(visits.values_list("pk", flat=True)[limit - 1 :]):
            # A locked visit is being consented to.
            surplus = arrivals.filter(pk__in=surplus_ids).select_for_update(skip_locked=True, of=["self"])
            Visit.objects.filter(pk__in=list(surplus.values_list("pk", flat=True))).delete()


def _check_not_excluded(study: Study, recruitment: Recruitment, external_id: str) -> None:
    earlier = Recruitment.objects.filter(study__in=study.excluded_studies).exclude(pk=recruitment.pk)
    started = Participant.objects.filter(released=False, visit__started_at__isnull=False)
    if any(started.with_id(other, external_id).exists() for other in earlier):
        hint = RETURN_TASK_HINT if recruitment.on_platform else ""
        raise ConflictError(f"You have taken part in a related study, so you cannot join this one.{hint}")


def release_unconfirmed_participants(recruitment: Recruitment) -> None:
    """Release finished participants who have no submission within the time limit.

    The limit is measured against the oldest `Listing.read_at`, so a platform outage releases nobody.
    """
    read_at = recruitment.listings.aggregate(oldest=Min("read_at"))["oldest"]
    if read_at is None or recruitment.listings.filter(read_at=None).exists():
        return
    undecided = recruitment.submissions.filter(~Q(concern=""), decision="")
    undecided = undecided.exclude(status=Submission.Status.REJECTED)
    cutoff = read_at - timedelta(minutes=recruitment.time_limit_minutes)
    overdue = recruitment.payments.filter(state=Payment.State.WAITING, created_at__lt=cutoff).exclude(
        visit__participant__external_id__in=undecided.values("external_id")
    )
    for visit_id in set(overdue.values_list("visit", flat=True)):
        with lock_recruitment(recruitment):
            if overdue.filter(visit=visit_id).update(state=Payment.State.VOID, note=UNCONFIRMED_EXCLUSION):
                release_participant(Participant.objects.get(visit=visit_id))


def release_participant(participant: Participant) -> None:
    """Release the slot and exclude the drawings of a participant whose IDs may be forged."""
    if Participant.objects.filter(pk=participant.pk, released=False).update(released=True):
        release_slot(participant.recruitment.study_id)
        if not participant.visit.exclusion:  # keep a researcher's own reason
            exclude_participant(participant.visit, UNCONFIRMED_EXCLUSION)


def reinstate_participant(participant: Participant) -> None:
    """Undo `release_participant`."""
    if Participant.objects.filter(pk=participant.pk, released=True).update(released=False):
        restore_slot(participant.recruitment.study_id)
        if participant.visit.exclusion == UNCONFIRMED_EXCLUSION:
            restore_participant(participant.visit)
