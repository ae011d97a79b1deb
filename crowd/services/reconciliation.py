"""The periodic job that reconciles each platform with the ledger."""

import logging
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from crowd.models import Listing, Payment, Recruitment, Study
from crowd.selectors.recruitments import get_settlement_blocker
from crowd.services.admission import release_unconfirmed_participants
from crowd.services.bonuses import confirm_bonuses, send_bonuses
from crowd.services.budget import fund_backlog, lock_recruitment
from crowd.services.ledger import record_platform_cost
from crowd.services.listings import refresh_listings, sync_listings
from crowd.services.payments import send_rewards
from crowd.services.reconciliation_runs import LeaseUnavailableError, ReconciliationRun, start_run
from crowd.services.reviews import send_decisions
from crowd.services.submissions import import_submissions

logger = logging.getLogger(__name__)


def import_cost(run: ReconciliationRun) -> None:
    if run.slot_counts:
        with run.capture_errors():
            if cost := run.client.get_cost(run.recruitment):
                record_platform_cost(run.recruitment, cost)


# The reward is refreshed before it is paid, and a bonus requires an approved submission.
STEPS = (
    *(sync_listings, import_submissions, send_decisions, refresh_listings),
    *(send_rewards, confirm_bonuses, send_bonuses, import_cost),
)


def reconcile_recruitments(study_id: int | None = None) -> None:
    """Reconcile every active recruitment, or only that of `study_id`, even if it is settled."""
    recruitments = Recruitment.objects.active()
    if study_id is not None:
        recruitments = Recruitment.objects.launched().filter(study=study_id, erased_at=None)
    for recruitment in recruitments.order_by(F("checked_at").asc(nulls_first=True)):
        try:
            if recruitment.on_platform:
                reconcile_platform(recruitment)
            if recruitment.payments.filter(state=Payment.State.UNFUNDED).exists():
                with lock_recruitment(recruitment):
                    fund_backlog(recruitment)
        except LeaseUnavailableError:
            continue
        except Exception:  # an error in one study must not block the payments of the others
            logger.exception("Reconciling study %s failed", recruitment.study_id)
            message = "Reconciliation failed. See the Celery worker's log for the traceback."
            Recruitment.objects.filter(pk=recruitment.pk).update(last_error=message)


def reconcile_platform(recruitment: Recruitment) -> None:
    with start_run(recruitment) as run:
        started_at = timezone.now()
        for step in STEPS:
            run.start_step()
            step(run)
        row = Recruitment.objects.filter(pk=recruitment.pk)
        row.update(last_error=run.last_error)
        release_unconfirmed_participants(recruitment)
        if recruitment.settled_at and get_settlement_blocker(recruitment):
            row.update(settled_at=None)
        if not run.last_error:
            row.update(checked_at=started_at)
            settle_if_complete(recruitment)


def settle_if_complete(recruitment: Recruitment) -> None:
    """Set `settled_at`, which stops polling, once no submission can arrive and nothing remains to pay."""
    closes_at = F("changed_at") + timedelta(minutes=recruitment.closing_minutes)
    with lock_recruitment(recruitment):
        drained = recruitment.listings.filter(state=Listing.State.STOPPED, read_at__gt=closes_at)
        if (
            recruitment.study.state == Study.State.CLOSED
            and drained.count() == recruitment.listings.count()
            and not get_settlement_blocker(recruitment)
        ):
            Recruitment.objects.filter(pk=recruitment.pk, settled_at=None).update(settled_at=timezone.now())
