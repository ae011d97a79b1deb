"""A study's participant slots. A slot is reserved at consent and released when the visit expires."""

from datetime import timedelta

from django.db.models import Count, F, QuerySet
from django.utils import timezone

from crowd.models import Recruitment, Study, Visit
from models_app.errors import ConflictError

UNUSED_SLOT_TIMEOUT = timedelta(minutes=5)
MAX_WAITING_VISITS = 200  # from one network, beyond the study's `places`
FULL_MESSAGE = (
    "All the places in this study are taken. One may come free, so you are welcome to look again later."
)
RETURN_TASK_HINT = " Please return this task."
NOT_OPEN_MESSAGES = {
    Study.State.DRAFT.value: "This study has not opened yet. Please look again later.",
    Study.State.PAUSED.value: "This study is paused for the moment. Please look again later.",
    Study.State.CLOSED.value: "This study has ended and needs no more people.",
}


def enforces_slot_limit(study: Study) -> bool:
    """Return False if a platform allocates the slots: the site must then admit everyone that it sends."""
    recruitment = Recruitment.objects.get_launched(study)
    return not (recruitment and recruitment.on_platform)


def check_slot_available(study: Study, network_hash: str = "") -> None:
    is_full = study.reserved_slot_count >= study.places and enforces_slot_limit(study)
    if study.state in NOT_OPEN_MESSAGES or (
        is_full and not get_reclaimable_visits(study, network_hash).exists()
    ):
        raise _build_no_slot_error(study)


def get_reclaimable_visits(study: Study, network_hash: str) -> QuerySet[Visit]:
    """Return the visits that yield their slot to a new participant from `network_hash`, idlest first.

    At consent, a classroom looks like one client that takes every slot, so neither is refused. But until they
    draw, the visits of the network with the most unused slots yield to a network with at least two fewer, and
    after UNUSED_SLOT_TIMEOUT to anyone.
    """
    unused = study.visits.unused().exclude(network_hash="")
    counts = dict(unused.values_list("network_hash").annotate(Count("pk")))
    max_count = max(counts.values(), default=0)
    if max_count < 2:
        return unused.none()
    visits = unused.filter(network_hash=max(counts, key=counts.__getitem__)).order_by("seen_at")
    if counts.get(network_hash, 0) + 2 <= max_count:
        return visits
    return visits.filter(seen_at__lt=timezone.now() - UNUSED_SLOT_TIMEOUT)


def check_network_limit(visit: Visit) -> None:
    """Bound the unused visits of one network where the platform, and not the site, limits the slots."""
    study = visit.study
    if visit.network_hash and not enforces_slot_limit(study):
        unused = study.visits.unused().filter(network_hash=visit.network_hash)
        if unused.count() >= (limit := study.places + MAX_WAITING_VISITS):
            raise ConflictError(
                f"{limit:,} people on your network are already starting. Please try again later."
            )


def reserve_slot(study: Study) -> None:
    """Reserve a slot with one conditional UPDATE, so that concurrent requests cannot exceed the limit."""
    available = Study.objects.filter(pk=study.pk, state=Study.State.OPEN)
    if enforces_slot_limit(study):
        available = available.filter(reserved_slot_count__lt=F("places"))
    if not available.update(reserved_slot_count=F("reserved_slot_count") + 1):
        raise _build_no_slot_error(Study.objects.get(pk=study.pk))


def release_slot(study_id: int) -> None:
    study = Study.objects.filter(pk=study_id, reserved_slot_count__gt=0)
    study.update(reserved_slot_count=F("reserved_slot_count") - 1)


def restore_slot(study_id: int) -> None:
    """Reserve a released slot again, even if the study is now full or closed: a started visit may finish."""
    Study.objects.filter(pk=study_id).update(reserved_slot_count=F("reserved_slot_count") + 1)


def _build_no_slot_error(study: Study) -> ConflictError:
    message = NOT_OPEN_MESSAGES.get(study.state, FULL_MESSAGE)
    return ConflictError(message if enforces_slot_limit(study) else message + RETURN_TASK_HINT)
