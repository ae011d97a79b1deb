"""One reconciliation run for one recruitment: its lease, client, time limit and error count.

The lease only avoids redundant requests. Payments are safe without it.
"""

import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from crowd.models import Recruitment, Study
from crowd.recruiters.base import Outcome, PlatformClient, PlatformError
from crowd.recruiters.registry import create_client, get_rules
from models_app.jobs.broker import send_task

RECONCILE_STUDY_TASK = "crowd.tasks.reconcile_study"  # stored in queued messages
LEASE_SECONDS = 120.0
STEP_TIMEOUT_SECONDS = 15  # so that a large study cannot starve the others
MAX_CONSECUTIVE_FAILURES = 3  # so that an outage cannot put every bonus in doubt


class LeaseUnavailableError(Exception):
    """Another process holds the recruitment's lease."""


def enqueue_reconciliation(study: Study) -> None:
    """Reconcile `study` after commit, ahead of the periodic task."""
    send_task(RECONCILE_STUDY_TASK, study.pk, queue="payments", expires=60)


def get_in_flight_cutoff() -> datetime:
    """Return now - WIXLIB_DOUBT_SECONDS. A request sent before then is no longer in flight."""
    return timezone.now() - timedelta(seconds=settings.WIXLIB_DOUBT_SECONDS)


@dataclass
class SlotCounts:
    """The submissions of one listing."""

    started: int = 0
    freed: int = 0  # returned, timed out or rejected, if the platform offers their slots again
    working: int = 0


class ReconciliationRun:
    def __init__(self, recruitment: Recruitment) -> None:
        self.recruitment = recruitment
        self.rules = get_rules(recruitment)
        self.lease = uuid.uuid4()
        self.last_error = ""
        self.failure_count = 0
        self.slot_counts: dict[int, SlotCounts] = {}  # by the key of each listing that this run imported
        self.approved_submission_ids: set[int] = set()  # seen unapproved, then approved, by this run
        self.has_confirmed_bonus = False
        self.lease_renewed_at = self.step_started_at = time.monotonic()

    @cached_property
    def client(self) -> PlatformClient:
        return create_client(self.recruitment)

    def start_step(self) -> None:
        self.step_started_at = time.monotonic()

    def acquire_lease(self, condition: Q) -> None:
        leased_until = timezone.now() + timedelta(seconds=LEASE_SECONDS)
        row = Recruitment.objects.filter(condition, pk=self.recruitment.pk)
        if not row.update(lease=self.lease, leased_until=leased_until):
            raise LeaseUnavailableError
        self.lease_renewed_at = time.monotonic()

    def renew_lease(self) -> None:
        if time.monotonic() - self.lease_renewed_at > LEASE_SECONDS / 4:
            self.acquire_lease(Q(lease=self.lease))

    def iterate_within_limits[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield `items` until the step times out or fails too often. The next run handles the rest."""
        for item in items:
            is_timed_out = time.monotonic() - self.step_started_at > STEP_TIMEOUT_SECONDS
            if is_timed_out or self.failure_count >= MAX_CONSECUTIVE_FAILURES:
                return
            self.renew_lease()
            yield item

    @contextmanager
    def capture_errors(self) -> Iterator[None]:
        """Record and suppress a PlatformError, so that the next item is still processed."""
        try:
            yield
        except PlatformError as error:
            self.last_error = str(error)
            self.failure_count += error.outcome is not Outcome.REFUSED
        else:
            self.failure_count = 0


@contextmanager
def start_run(recruitment: Recruitment) -> Iterator[ReconciliationRun]:
    run = ReconciliationRun(recruitment)
    run.acquire_lease(Q(leased_until=None) | Q(leased_until__lte=timezone.now()))
    try:
        yield run
    finally:
        if "client" in vars(run):
            run.client.close()
        Recruitment.objects.filter(pk=recruitment.pk, lease=run.lease).update(leased_until=None)
