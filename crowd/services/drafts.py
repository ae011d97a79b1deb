"""Validating and quoting a recruitment's terms. These functions only read from a platform."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from django.db import transaction

from crowd.models import Recruitment, Study
from crowd.models.recruitment import CENT, DEVICES, format_money
from crowd.models.studies import MAX_SLOT_COUNT
from crowd.permissions import require_manager
from crowd.recruiters.base import Outcome, PlatformClient, PlatformError
from crowd.recruiters.registry import create_client, get_account, get_rules
from crowd.selectors.recruitments import (
    get_blockable_listings,
)
from models_app.errors import ConflictError
from wixlib.errors import InputError

Platform = Recruitment.Platform

COMMON_FIELDS = ("places", "minutes", "reward", "bonus", "bonus_bar", "budget")
PLATFORM_FIELDS = {
    Platform.PROLIFIC.value: (
        "title",
        "description",
        "devices",
        "max_concurrent",
        "screeners",
        "filter_set",
        "blocked_studies",
    ),
    Platform.MTURK.value: ("title", "description", "countries", "min_approval_rate", "min_approved_hits"),
    Platform.OPEN_LINK.value: ("currency", "id_parameter", "redirect_url"),
}
QUOTE_TIMEOUT_SECONDS = 5
MAX_BUDGET = Decimal(50_000_000)  # large enough for currencies with small units
OPEN_LINK_BUDGET_FACTOR = Decimal("1.2")  # covers visits that expire, lose their slot and still finish


def save_draft(study: Study, user: Any, platform: str, **fields: Any) -> Recruitment:
    """Validate `fields`, fetch the platform's fees and balance, and replace any previous draft."""
    draft = Recruitment(
        study=study,
        platform=platform,
        mode=get_account(platform)["mode"],
        bonus_plot_count=study.plots_per_visit,
        **{"places": study.places, "budget": None, **fields},
    )
    require_manager(user, draft)
    check_not_launched(Recruitment.objects.get_launched(study))
    clean_draft_fields(draft)
    refresh_quote(draft)
    refresh_audience(draft, user)
    if draft.budget is None:
        draft.budget = calculate_default_budget(draft)
    validate_pay(draft)
    with transaction.atomic():
        Study.objects.lock(study.pk)
        if previous := Recruitment.objects.filter(study=study).first():
            check_not_launched(previous)
            previous.delete()
        draft.save()
    return draft


def calculate_default_budget(draft: Recruitment) -> Decimal:
    factor = 1 if draft.on_platform else OPEN_LINK_BUDGET_FACTOR
    return (draft.calculate_cost(draft.places).total * factor).quantize(CENT)


@contextmanager
def open_quote_client(recruitment: Recruitment) -> Iterator[PlatformClient]:
    """Yield a client for use during a request, and report a malformed response as a PlatformError."""
    with closing(create_client(recruitment, QUOTE_TIMEOUT_SECONDS)) as client:
        try:
            yield client
        except InputError:  # a subclass of ValueError
            raise
        except (KeyError, TypeError, ValueError, ArithmeticError) as error:
            raise PlatformError(
                f"Invalid quote response from {recruitment.get_platform_display()} ({type(error).__name__}). "
                f"Check WIXLIB_{recruitment.platform.upper()}_ENDPOINT.",
                Outcome.UNKNOWN,
            ) from None


def refresh_audience(draft: Recruitment, user: Any) -> None:
    """Set `filters` and `eligible_count` from the platform, without saving."""
    if not draft.on_platform:
        return
    remote_ids = dict(get_blockable_listings(user, draft).values_list("recruitment__study", "remote_id"))
    draft.blocked_studies = sorted(set(draft.blocked_studies))
    if unknown := [pk for pk in draft.blocked_studies if pk not in remote_ids]:
        message = f"Study {unknown[0]} in blocked_studies is not one of your studies published on Prolific."
        raise InputError(message, field="blocked_studies")
    with open_quote_client(draft) as client:
        blocked_ids = [remote_ids[pk] for pk in draft.blocked_studies]
        draft.filters, draft.eligible_count = client.get_audience(draft, blocked_ids)


def refresh_quote(recruitment: Recruitment) -> None:
    """Set `currency`, `fee_rate` and `balance` from the platform, without saving."""
    if not recruitment.on_platform:
        return
    with open_quote_client(recruitment) as client:
        quote = client.get_quote(recruitment)
    recruitment.currency, recruitment.fee_rate = quote.currency, quote.fee_rate
    recruitment.balance = quote.balance


def clean_draft_fields(draft: Recruitment) -> None:
    validate_slot_count(draft.places)
    if not draft.devices or not set(draft.devices) <= set(DEVICES):
        raise InputError(f"devices must be one or more of {', '.join(DEVICES)}.", field="devices")
    draft.devices = [device for device in DEVICES if device in draft.devices]
    countries = re.findall(r"[^\s,;]+", draft.countries.upper())
    if len(countries) > 30 or not all(re.fullmatch("[A-Z]{2}", country) for country in countries):
        raise InputError("countries must be at most 30 two-letter codes, such as US, CA.", field="countries")
    draft.countries = " ".join("GB" if country == "UK" else country for country in countries)
    if draft.redirect_url and not is_http_url(draft.redirect_url):
        raise InputError(
            "redirect_url must be an http or https URL, such as https://example.org/done?code={code}",
            field="redirect_url",
        )
    if draft.on_platform and draft.reward < CENT:
        raise InputError(f"{draft.get_platform_display()} requires a reward above zero.", field="reward")
    for field in ("title", "description"):
        for character in getattr(draft, field):
            if not character.isprintable() and character not in "\r\n":
                message = f"{field} contains the non-printable character U+{ord(character):04X}."
                raise InputError(message, field=field)


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and "{" not in parts.netloc


def validate_pay(draft: Recruitment) -> None:
    cost, currency = draft.calculate_cost(draft.places), draft.currency
    min_rate = get_rules(draft).min_hourly_rates.get(currency, 0)
    if cost.hourly_rate < min_rate:
        raise InputError(
            f"{draft.get_platform_display()} requires at least {format_money(min_rate, currency)} an hour, "
            f"but this reward pays {format_money(cost.hourly_rate, currency)}. Increase the reward.",
            field="reward",
        )
    validate_budget_limit(max(draft.budget, cost.total), currency)
    if draft.budget < cost.total:
        raise InputError(
            f"{draft.places} places can cost {format_money(cost.total, currency)} with bonuses and fees, "
            f"which exceeds the budget of {format_money(draft.budget, currency)}. "
            "Increase the budget or reduce places.",
            field="budget",
        )


def validate_slot_count(slot_count: int) -> None:
    if slot_count > MAX_SLOT_COUNT:
        raise InputError(f"A study can have at most {MAX_SLOT_COUNT:,} places.", field="places")


def validate_budget_limit(budget: Decimal, currency: str) -> None:
    if budget > MAX_BUDGET:
        raise InputError(f"A study's budget can be at most {format_money(MAX_BUDGET, currency)}.")


def check_not_launched(recruitment: Recruitment | None) -> None:
    if recruitment and recruitment.launched_at:
        raise ConflictError("This study is already launched, so its terms cannot change.")
