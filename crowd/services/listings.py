"""Creating each HIT or Prolific study exactly once, keeping it in sync with the study, and refilling it."""

from collections.abc import Callable
from functools import cache
from typing import Any

from django.db.models import Sum
from django.utils import timezone

from crowd.models import Listing, Recruitment, Study, Submission
from crowd.recruiters.base import ListingAction, Phase, RemoteListing
from crowd.recruiters.registry import get_rules
from crowd.selectors.payments import get_spending
from crowd.selectors.recruitments import get_underpayment_message
from crowd.services.budget import lock_recruitment
from crowd.services.ledger import adjust_reward
from crowd.services.reconciliation_runs import ReconciliationRun, SlotCounts, get_in_flight_cutoff

State, Availability = Listing.State, Listing.Availability
PHASE_AVAILABILITIES = {
    Phase.DRAFT: Availability.HELD,
    Phase.PUBLISHING: Availability.PUBLISHING,
    Phase.OPEN: Availability.OPEN,
    Phase.ENDED: Availability.ENDED,
}
TARGET_STATES = {Study.State.OPEN.value: State.LIVE, Study.State.CLOSED.value: State.STOPPED}


def plan_listings(recruitment: Recruitment, slot_count: int) -> None:
    """Create or grow listing rows for `slot_count` more slots. Call inside `lock_recruitment`."""
    existing, max_size = list(recruitment.listings.all()), get_rules(recruitment).max_listing_size
    if max_size is None and existing:
        recruitment.listings.update(places=existing[0].places + slot_count)
        return
    size, key_prefix = max_size or slot_count, f"wixlib-{recruitment.study.key}"
    Listing.objects.bulk_create(
        Listing(recruitment=recruitment, key=f"{key_prefix}-{number}", places=min(size, slot_count - start))
        for number, start in enumerate(range(0, slot_count, size), len(existing) + 1)
    )


def get_target_state(recruitment: Recruitment) -> Listing.State:
    study_state = Study.objects.values_list("state", flat=True).get(pk=recruitment.study_id)
    return TARGET_STATES.get(study_state, State.PAUSED)


def sync_listings(run: ReconciliationRun) -> None:
    get_remote_ids = cache(lambda: run.client.get_listing_ids())
    outdated = run.recruitment.listings.exclude(state__in=[get_target_state(run.recruitment), State.STOPPED])
    for listing in run.iterate_within_limits(list(outdated.order_by("pk"))):
        target_state = get_target_state(run.recruitment)
        with run.capture_errors():
            if listing.remote_id or ensure_listing(run, listing, target_state, get_remote_ids):
                sync_listing(run, listing, target_state)


def set_listing_state(listing: Listing, state: str) -> bool:
    """Compare and swap. Return False if the row has changed since `listing` was read."""
    unchanged = Listing.objects.filter(pk=listing.pk, changed_at=listing.changed_at, places=listing.places)
    listing.state, listing.changed_at = state, timezone.now()
    return bool(unchanged.update(state=state, changed_at=listing.changed_at))


def ensure_listing(
    run: ReconciliationRun, listing: Listing, target_state: str, get_remote_ids: Callable[[], dict[str, str]]
) -> bool:
    """Find or create the remote listing. Return whether it is known to exist."""
    client, cutoff = run.client, get_in_flight_cutoff()
    # Search even before the first attempt: a database restored from a backup lacks its latest listings.
    remote_id = get_remote_ids().get(listing.key)
    if not remote_id:
        if listing.changed_at and listing.changed_at > cutoff:
            run.last_error = run.last_error or run.recruitment.last_error
            return False  # the previous attempt may still be in flight
        if target_state == State.STOPPED:
            set_listing_state(listing, State.STOPPED)
        if target_state != State.LIVE or not set_listing_state(listing, State.CHANGING):
            return False
        remote_id = client.create_listing(listing)
    Listing.objects.filter(pk=listing.pk, remote_id="").update(remote_id=remote_id)
    listing.refresh_from_db()
    return True


def sync_listing(run: ReconciliationRun, listing: Listing, target_state: Listing.State) -> None:
    """Publish, pause or stop `listing`. Resuming is left to `refresh_listing`, which knows the free slots."""
    phase = run.client.get_listing(listing).phase
    if phase is Phase.EXPIRED:  # recognised by `changed_at`, which is about to change
        update_listing(listing, restart_threshold=0)
    if not set_listing_state(listing, State.CHANGING):
        return
    if target_state == State.LIVE:
        if phase is Phase.DRAFT:
            run.client.change_listing(listing, ListingAction.PUBLISH)
    elif phase is Phase.PUBLISHING:
        return  # it can stop only once it is published
    elif target_state == State.STOPPED and phase in (Phase.OPEN, Phase.PAUSED):
        run.client.change_listing(listing, ListingAction.STOP)
    elif phase is Phase.OPEN:
        update_listing(listing, restart_threshold=0)
        run.client.change_listing(listing, ListingAction.PAUSE)
    if not set_listing_state(listing, target_state):
        # Two updates overlapped, so the order in which the platform applied them is unknown.
        Listing.objects.filter(pk=listing.pk).update(state=State.CHANGING, changed_at=timezone.now())


def update_listing(listing: Listing, **fields: Any) -> None:
    if changed := {name: value for name, value in fields.items() if getattr(listing, name) != value}:
        Listing.objects.filter(pk=listing.pk).update(**changed)
        vars(listing).update(changed)


def refresh_listings(run: ReconciliationRun) -> None:
    """Read the status of each listing whose submissions this run has imported, and refill freed slots."""
    listings = run.recruitment.listings.in_bulk()
    for pk, counts in run.iterate_within_limits(run.slot_counts.items()):
        listing = listings[pk]
        is_used_up = run.rules.max_listing_size and counts.started >= listing.places
        if not (is_used_up and listing.availability == Availability.FULL):
            with run.capture_errors():
                refresh_listing(run, listing, counts)
    if run.rules.max_listing_size:
        replace_rejected_slots(run)


def refresh_listing(run: ReconciliationRun, listing: Listing, counts: SlotCounts) -> None:
    client, target_state = run.client, get_target_state(run.recruitment)
    remote = client.get_listing(listing)
    if remote.reward != run.recruitment.reward:
        adjust_reward(run.recruitment, remote.reward)
    record_status(run, listing, remote, counts)
    if target_state != State.LIVE:
        if remote.phase is Phase.OPEN:  # restarted on the platform, while the site admits nobody
            sync_listing(run, listing, target_state)
            record_status(run, listing, client.get_listing(listing), counts)
        return
    if remote.places < listing.places:
        client.resize_listing(listing)
        record_status(run, listing, client.get_listing(listing), counts)
    if listing.state == State.LIVE and listing.availability == Availability.RESTARTING:
        update_listing(listing, restart_threshold=0)
        client.change_listing(listing, ListingAction.START)
        set_listing_state(listing, State.LIVE)
        record_status(run, listing, client.get_listing(listing), counts)


def record_status(
    run: ReconciliationRun, listing: Listing, remote: RemoteListing, counts: SlotCounts
) -> None:
    update_listing(listing, restart_threshold=calculate_restart_threshold(run, listing, remote, counts))
    free_count = max(0, remote.places - counts.started + counts.freed)
    if remote.phase is Phase.OPEN and remote.free_slot_count is not None:
        free_count = remote.free_slot_count
    availability = get_availability(run, listing, remote.phase, counts) if free_count else Availability.FULL
    update_listing(
        listing,
        remote_status=remote.status,
        availability=availability,
        offered_slot_count=free_count if availability == Availability.OPEN else 0,
    )


def calculate_restart_threshold(
    run: ReconciliationRun, listing: Listing, remote: RemoteListing, counts: SlotCounts
) -> int | None:
    """Return the number of started submissions from which the site may restart `listing`, or None.

    Prolific does not report who paused a study. It can have filled only if its slots, and those freed by
    the last time that it was seen open, have all been started. Any other pause is someone's decision.
    """
    if remote.phase is Phase.EXPIRED:
        return 0
    is_open = remote.phase is Phase.OPEN and listing.state == State.LIVE
    is_first_read = not listing.remote_status and listing.restart_threshold is None
    if run.rules.max_listing_size:  # a HIT does not stop when it fills
        return None if is_open else listing.restart_threshold
    if is_open or is_first_read:
        return remote.places + (0 if remote.phase is Phase.FULL else counts.freed)
    was_open_while_full = listing.availability == Availability.FULL and listing.remote_status != remote.status
    if remote.phase is Phase.PAUSED and was_open_while_full and counts.working and listing.restart_threshold:
        return None  # taking the last slot did not pause it, and it is not complete
    return listing.restart_threshold


def get_availability(
    run: ReconciliationRun, listing: Listing, phase: Phase, counts: SlotCounts
) -> Listing.Availability:
    """Return why a listing with free slots offers them or not."""
    if phase in PHASE_AVAILABILITIES:
        return PHASE_AVAILABILITIES[phase]
    threshold = listing.restart_threshold
    if threshold is None or counts.started < threshold:
        return Availability.HELD
    if threshold and phase is Phase.PAUSED and get_underpayment_message(run.recruitment):
        return Availability.HELD  # Prolific pauses a study that underpays
    return Availability.UNFUNDED if get_spending(run.recruitment).available < 0 else Availability.RESTARTING


def replace_rejected_slots(run: ReconciliationRun) -> None:
    """Post a new listing for rejected submissions, whose slots a HIT never offers again."""
    recruitment = run.recruitment
    with lock_recruitment(recruitment):
        rejected_count = recruitment.submissions.filter(status=Submission.Status.REJECTED).count()
        listed_count = recruitment.listings.aggregate(total=Sum("places", default=0))["total"]
        missing_count = recruitment.places + rejected_count - listed_count
        if (
            missing_count <= 0
            or get_target_state(recruitment) != State.LIVE
            or recruitment.listings.filter(availability=Availability.HELD).exists()
            or get_spending(recruitment).available < 0
        ):
            return
        plan_listings(recruitment, missing_count)
    sync_listings(run)
