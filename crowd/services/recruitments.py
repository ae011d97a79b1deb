"""Launching and extending a recruitment. Reconciliation publishes the listings that these functions plan."""

from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from django.db.models import F
from django.utils import timezone

from crowd.models import Recruitment, Study
from crowd.models.recruitment import format_money
from crowd.permissions import require_manager
from crowd.recruiters.registry import require_account
from crowd.selectors.recruitments import (
    calculate_extended_budget,
)
from crowd.services.budget import fund_backlog, lock_recruitment
from crowd.services.drafts import (
    check_not_launched,
    refresh_quote,
    validate_budget_limit,
    validate_pay,
    validate_slot_count,
)
from crowd.services.listings import plan_listings
from crowd.services.reconciliation_runs import enqueue_reconciliation
from crowd.services.study_states import open_study
from models_app.errors import ConflictError


def launch_recruitment(draft: Recruitment, user: Any, *, confirm_budget: Decimal, link: str) -> None:
    """Open the study and plan its listings. `link` is the URL that participants are sent to."""
    require_manager(user, draft)
    check_not_launched(draft)
    check_confirmation(draft, confirm_budget, draft.budget)
    require_account(draft)
    if draft.on_platform and draft.is_live and not is_public_url(link):
        raise ConflictError("Participants could not reach this site. Set WIXLIB_URL to its public https URL.")
    refresh_quote(draft)  # the fees or the balance may have changed since the draft was saved
    validate_pay(draft)
    check_balance(draft, draft.places)
    quote_fields = {"fee_rate": draft.fee_rate, "balance": draft.balance}
    with lock_recruitment(draft):
        check_not_launched(draft)
        study = draft.study
        if draft.bonus and draft.bonus_plot_count != study.plots_per_visit:
            raise ConflictError(
                f"plots_per_visit has changed from {draft.bonus_plot_count} to {study.plots_per_visit}, "
                "which changes the maximum bonus. Save the pay settings again."
            )
        open_study(study)
        Study.objects.filter(pk=study.pk).update(places=F("reserved_slot_count") + draft.places)
        Recruitment.objects.filter(pk=draft.pk).update(
            link=link, launched_at=timezone.now(), launched_by=user, bonus_uses_test_rows=True, **quote_fields
        )
        publish_slots(draft, draft.places)


def extend_recruitment(
    recruitment: Recruitment, user: Any, *, places: int, extra_budget: Decimal, confirm_budget: Decimal
) -> None:
    """Add slots and budget. A repeated request fails, because `confirm_budget` no longer matches."""
    require_manager(user, recruitment)
    if places:
        refresh_quote(recruitment)
        check_balance(recruitment, places)
    with lock_recruitment(recruitment):
        if not recruitment.launched_at:
            raise ConflictError("Launch the study first.")
        if places and recruitment.study.state == Study.State.CLOSED:
            raise ConflictError("Cannot add places to a closed study. Create a new study to recruit more.")
        validate_slot_count(recruitment.places + places)
        new_budget = calculate_extended_budget(recruitment, places, extra_budget)
        validate_budget_limit(new_budget, recruitment.currency)
        check_confirmation(recruitment, confirm_budget, new_budget)
        recruitment.places, recruitment.budget = recruitment.places + places, new_budget
        recruitment.save(update_fields=["places", "budget"])
        Study.objects.filter(pk=recruitment.study_id).update(places=F("places") + places)
        publish_slots(recruitment, places)


def request_reconciliation(recruitment: Recruitment, user: Any) -> None:
    require_manager(user, recruitment)
    enqueue_reconciliation(recruitment.study)


def publish_slots(recruitment: Recruitment, slot_count: int) -> None:
    recruitment.refresh_from_db()
    if recruitment.on_platform and slot_count:
        plan_listings(recruitment, slot_count)
    fund_backlog(recruitment)
    enqueue_reconciliation(recruitment.study)


def is_public_url(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" and parts.hostname not in ("localhost", "127.0.0.1", "::1")


def check_confirmation(recruitment: Recruitment, confirm_budget: Decimal, budget: Decimal) -> None:
    if confirm_budget != budget:
        raise ConflictError(
            f"The budget would be {format_money(budget, recruitment.currency)}, but confirm_budget is "
            f"{format_money(confirm_budget, recruitment.currency)}. Nothing was changed."
        )


def check_balance(recruitment: Recruitment, slot_count: int) -> None:
    cost, currency = recruitment.calculate_cost(slot_count).total, recruitment.currency
    if (balance := recruitment.balance) is not None and balance < cost:
        raise ConflictError(
            f"The {recruitment.get_platform_display()} balance is {format_money(balance, currency)}, "
            f"but {slot_count} places can cost {format_money(cost, currency)}. Add funds there first."
        )
