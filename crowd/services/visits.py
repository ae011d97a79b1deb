"""State transitions of a visit, from arrival to the completion code. Each holds the visit's row lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from crowd.drawing.codes import generate_code
from crowd.models import Study, Visit
from crowd.selectors.visits import get_plot_count
from crowd.services import slots
from crowd.services.budget import release_funds, reserve_funds
from crowd.services.conditions import choose_condition
from crowd.services.ledger import record_earnings
from models_app.errors import ConflictError
from models_app.statements import save_fields, update_row
from wixlib.errors import InputError
lazy from models_app.selectors.problems import require_prepared

# Well below the minimum `expiry_minutes`, and long enough that most saves do not write the visit's row.
ACTIVITY_WRITE_INTERVAL = timedelta(seconds=20)
PREVIEW_RETENTION = NETWORK_HASH_RETENTION = timedelta(days=1)
MAX_RECLAIMED_SLOTS = 5  # per consent; one is too few if resumed visits have overfilled the study


def create_visit(study: Study, preview: bool = False, network_hash: str = "") -> Visit:
    """Create a visit that has no slot yet. Except for a preview, the study must have one available."""
    if preview:
        require_prepared(study.problem)
    else:
        slots.check_slot_available(study, network_hash)
    return Visit.objects.create(study=study, preview=preview, network_hash=network_hash)


def create_preview(study: Study, condition: str = "") -> Visit:
    if condition and condition not in study.condition_names:
        raise InputError(f"The study has no condition named “{condition}”.", field="condition")
    visit = create_visit(study, preview=True)
    visit.condition = condition
    visit.save(update_fields=["condition"])
    return visit


@contextmanager
def lock_visit(visit: Visit) -> Iterator[None]:
    """Open a transaction, lock the visit's row, and refresh the fields that transitions change."""
    with transaction.atomic():
        visit.refresh_from_db(
            fields=["state", "plot_count", "condition", "code", "started_at", "seen_at", "finished_at"],
            from_queryset=Visit.objects.select_for_update(),
        )
        yield


@transaction.atomic
def join_study(study: Study, key: str, network_hash: str = "") -> Visit:
    """Accept consent on an anonymous link. The visit is stored only if it gets a slot."""
    visit, _ = Visit.objects.get_or_create(study=study, key=key, defaults={"network_hash": network_hash})
    accept_consent(visit)
    return visit


def accept_consent(visit: Visit) -> None:
    with lock_visit(visit):
        if visit.state != Visit.State.ARRIVED:
            return
        if not visit.preview:
            slots.check_network_limit(visit)
        visit.state = Visit.State.WORKING
        visit.plot_count = get_plot_count(visit.study)
        visit.started_at = visit.seen_at = timezone.now()
        if not visit.preview:
            _reserve_or_reclaim_slot(visit)
        visit.condition = visit.condition or choose_condition(visit.study)
        visit.save(update_fields=["state", "plot_count", "condition", "started_at", "seen_at"])


def decline_consent(visit: Visit) -> None:
    with lock_visit(visit):
        if visit.state == Visit.State.ARRIVED:
            visit.state = Visit.State.DECLINED
            visit.save(update_fields=["state"])


def record_activity(visit: Visit) -> None:
    """Update `seen_at`, and resume the visit if it has expired."""
    now = timezone.now()
    if visit.state == Visit.State.WORKING:
        if now - visit.seen_at < ACTIVITY_WRITE_INTERVAL:
            return
        if update_row(visit, {"seen_at": now}, state=Visit.State.WORKING):
            return
    with lock_visit(visit):
        if visit.state == Visit.State.EXPIRED:
            _resume_visit(visit)
        visit.seen_at = now
        visit.save(update_fields=["seen_at"])


def finish_visit(visit: Visit) -> None:
    """Issue the completion code and record the earnings. The caller holds the visit's lock."""
    visit.state = Visit.State.FINISHED
    visit.finished_at = timezone.now()
    visit.code = None if visit.preview else generate_code()
    save_fields(visit, "state", "finished_at", "code")
    if not visit.preview:
        record_earnings(visit)


def expire_visit(visit: Visit) -> None:
    """Release the slot and return the open task's pair to the pool. The caller holds the visit's lock."""
    visit.state = Visit.State.EXPIRED
    visit.save(update_fields=["state"])
    slots.release_slot(visit.study_id)
    visit.tasks.open().update(pooled=True)
    release_funds(visit)


def expire_idle_visits() -> int:
    """Expire visits idle for longer than `expiry_minutes`, and return their number.

    Also delete old previews and network hashes.
    """
    now = timezone.now()
    Visit.objects.filter(preview=True, seen_at__lt=now - PREVIEW_RETENTION).delete()
    old_visits = Visit.objects.filter(network_hash__gt="", arrived_at__lt=now - NETWORK_HASH_RETENTION)
    old_visits.update(network_hash="")
    active_visits = Visit.objects.filter(state=Visit.State.WORKING, preview=False)
    expired_count = 0
    for study in Study.objects.filter(pk__in=active_visits.values("study")):
        cutoff = now - timedelta(minutes=study.expiry_minutes)
        for visit in active_visits.filter(study=study, seen_at__lt=cutoff):
            with lock_visit(visit):
                if visit.state == Visit.State.WORKING and visit.seen_at < cutoff:
                    expire_visit(visit)
                    expired_count += 1
    return expired_count


def _reserve_or_reclaim_slot(visit: Visit) -> None:
    """Reserve a slot and its funds, if necessary by expiring unused visits, which can still resume."""
    for remaining_count in reversed(range(MAX_RECLAIMED_SLOTS + 1)):
        try:
            with transaction.atomic():
                slots.reserve_slot(visit.study)
                reserve_funds(visit)
            return
        except ConflictError:
            candidates = slots.get_reclaimable_visits(visit.study, visit.network_hash)
            # Waiting for a visit's lock while holding the study's could deadlock.
            if not remaining_count or not (other := candidates.select_for_update(skip_locked=True).first()):
                raise  # the caller's transaction rolls back, so that no visit has expired in vain
            expire_visit(other)


def _resume_visit(visit: Visit) -> None:
    visit.state = Visit.State.WORKING
    visit.save(update_fields=["state"])
    slots.restore_slot(visit.study_id)
    visit.tasks.filter(pooled=True).update(pooled=False)
    reserve_funds(visit)
