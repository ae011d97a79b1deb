"""Reads of a recruitment, for participants and for researchers. None of them calls a platform."""

import math
from dataclasses import dataclass, replace
from decimal import ROUND_UP, Decimal
from typing import Any

from django.db.models import Count, QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.template.defaultfilters import pluralize
from django.urls import reverse

from crowd.models import Listing, Participant, Payment, Recruitment, Study, Submission, Visit
from crowd.models.recruitment import CENT, RecruitmentQuerySet, format_money
from crowd.recruiters.base import Ending
from crowd.recruiters.registry import get_adapter, get_rules
from crowd.selectors.payments import Spending, get_median_hourly_rate, get_spending
from models_app.addresses import build_public_url
from models_app.statements import Select, SelectObjects

DEFAULT_REWARD_PER_MINUTE = Decimal("0.20")
QUESTIONS_PER_MINUTE = 3
ALERT_STATE_LABELS = {
    Payment.State.DOUBT.value: "in doubt",
    Payment.State.FAILED.value: "refused by the platform",
    Payment.State.UNFUNDED.value: "waiting for more budget",
}
STALLED_MESSAGES = {
    Listing.Availability.HELD.value: "Recruiting was paused on the platform, and only resumes there.",
    Listing.Availability.ENDED.value: "Recruiting was ended on the platform, with places left.",
    Listing.Availability.UNFUNDED.value: "Free places are not on offer until you add budget.",
}

_select_participant = SelectObjects(
    lambda visit_id: Participant.objects.filter(visit=visit_id), "*", "recruitment__*", "visit__*"
)
_select_participant_id = Select(lambda visit_id: Participant.objects.filter(visit=visit_id), "pk")
_select_bonus_terms = SelectObjects(
    lambda study_id: Recruitment.objects.launched().filter(study=study_id, bonus__gt=0),
    *("bonus", "bonus_bar", "bonus_uses_test_rows", "currency", "launched_at"),
)
_select_earnings = Select(
    lambda visit_id: Payment.objects.filter(visit=visit_id).exclude(state=Payment.State.VOID),
    "kind",
    "amount",
)


def get_launched_or_404(user: Any, study_id: int) -> Recruitment:
    recruitments = Recruitment.objects.visible_to(user).launched().select_related("study")
    return get_object_or_404(recruitments, study=study_id)


def get_entry_url(request: HttpRequest, study: Study) -> str:
    return build_public_url(request, reverse("study-entry", args=[study.key]))


def get_study_link(request: HttpRequest, study: Study) -> str:
    """Return the link for participants. With an ID parameter, it ends where the ID is appended."""
    recruitment = getattr(study, "recruitment", None)
    parameter = recruitment.id_parameter if recruitment and recruitment.launched_at else ""
    return get_entry_url(request, study) + (f"?{parameter}=" if parameter else "")


def get_blockable_listings(user: Any, draft: Recruitment) -> QuerySet[Listing]:
    """Return the published listings on the platform account of `draft` that `user` can see."""
    earlier = Recruitment.objects.visible_to(user).filter(platform=draft.platform, mode=draft.mode)
    return Listing.objects.filter(recruitment__in=earlier).exclude(remote_id="").order_by("-pk")


def get_participant(visit: Visit) -> Participant | None:
    return _select_participant.first(visit.pk)


def is_paid_study(study: Study) -> bool:
    recruitment = Recruitment.objects.get_launched(study)
    return bool(recruitment and (recruitment.reward or recruitment.bonus))


def get_terms(study: Study) -> list[str]:
    recruitment = Recruitment.objects.get_launched(study)
    return recruitment.terms if recruitment else []


def get_bonus_offer(visit: Visit) -> dict[str, Any] | None:
    recruitment = _select_bonus_terms.first(visit.study_id)
    if not (recruitment and (visit.preview or _select_participant_id(visit.pk))):
        return None
    return {
        "percent": recruitment.bonus_bar,
        "amount": format_money(recruitment.bonus, recruitment.currency),
        "uses_test_rows": recruitment.has_hidden_bonus,
    }


def get_ending(visit: Visit) -> Ending:
    participant = get_participant(visit)
    if participant is None:
        return Ending()
    recruitment = participant.recruitment
    ending = get_adapter(recruitment).get_ending(participant, visit.state == Visit.State.FINISHED)
    earnings = format_earnings(visit, recruitment.currency)
    return replace(ending, instructions=f"{earnings} {ending.instructions}".strip())


def format_earnings(visit: Visit, currency: str) -> str:
    amounts = dict(_select_earnings(visit.pk))
    if not (total := sum(amounts.values())):
        return ""
    bonus = amounts.get(Payment.Kind.BONUS)
    bonus_clause = f", including a bonus of {format_money(bonus, currency)}" if bonus else ""
    return f"You earned {format_money(total, currency)}{bonus_clause}."


@dataclass(frozen=True)
class RecruitmentSummary:
    recruitment: Recruitment
    spending: Spending
    hourly_rate: float | None

    @property
    def underpayment_message(self) -> str:
        return get_underpayment_message(self.recruitment)


def get_recruitment_summary(study: Study) -> RecruitmentSummary | None:
    """Return None for a study that was not launched, and so pays nobody."""
    recruitment = Recruitment.objects.get_launched(study)
    if recruitment is None:
        return None
    return RecruitmentSummary(recruitment, get_spending(recruitment), get_median_hourly_rate(recruitment))


def calculate_extended_budget(recruitment: Recruitment, places: int, extra_budget: Decimal) -> Decimal:
    """Return the budget that covers `places` more slots, any shortfall and `extra_budget`."""
    spending = get_spending(recruitment)
    shortfall = spending.unfunded + spending.deficit
    return recruitment.budget + recruitment.calculate_cost(places).total + shortfall + extra_budget


def get_underpayment_message(recruitment: Recruitment) -> str:
    """Return a warning if the median time puts the reward under the platform's minimum rate, or ""."""
    currency, seconds = recruitment.currency, round(recruitment.median_seconds or 0)
    min_rate = get_rules(recruitment).min_hourly_rates.get(currency, 0)
    min_reward = (Decimal(min_rate * seconds) / 3600).quantize(CENT, ROUND_UP)
    if recruitment.reward >= min_reward:
        return ""
    return (
        f"At the median time of {seconds / 60:.1f} min, the reward pays "
        f"{format_money(recruitment.reward * 3600 / seconds, currency)} an hour, under the minimum of "
        f"{format_money(min_rate, currency)}. Adjust the reward on {recruitment.get_platform_display()} to "
        f"at least {format_money(min_reward, currency)}."
    )


def get_settlement_blocker(recruitment: Recruitment) -> str:
    """Return what remains to be decided or paid, or ""."""
    if recruitment.submissions.unresolved().exists():
        return "Some submissions have not been approved or rejected yet."
    if recruitment.payments.exclude(state__in=Payment.FINAL_STATES).exists():
        return "Some participants have not been paid yet."
    return ""


def get_pending_work_blocker(recruitment: Recruitment) -> str:
    """Return why participants can still earn money, or ""."""
    if recruitment.on_platform and not recruitment.settled_at:
        return (
            f"Participants may still submit work on {recruitment.get_platform_display()}, until "
            f"{recruitment.closing_minutes} min after the study is closed."
        )
    if get_spending(recruitment).reserved:
        return "Participants with reserved funds may still finish."
    return ""


def get_deletion_blocker(study: Study) -> str:
    """Return why the study's recruitment cannot be deleted, or ""."""
    recruitment = Recruitment.objects.get_launched(study)
    if recruitment is None:
        return ""
    if recruitment.payments.exclude(state=Payment.State.VOID).exists():
        return "Participants were paid or are owed pay for this study, and the ledger has to be kept."
    return get_pending_work_blocker(recruitment)


def get_erasure_blocker(recruitment: Recruitment) -> str:
    """Return why the platform IDs cannot be erased, or ""."""
    if not recruitment.launched_at or recruitment.study.state != Study.State.CLOSED:
        return "Close the study first: until then, the IDs prevent repeat participation."
    return get_settlement_blocker(recruitment) or get_pending_work_blocker(recruitment)


@dataclass(frozen=True)
class Alert:
    study: Study
    kind: str  # "error", "platform", "review" or a Payment.State value
    message: str
    url: str


def get_alerts(recruitments: RecruitmentQuerySet) -> list[Alert]:
    """Return what needs the researcher's action, in a fixed number of queries."""
    launched = recruitments.launched().filter(erased_at=None)
    by_id = {recruitment.pk: recruitment for recruitment in launched.select_related("study")}
    alerts = []

    def add_alert(recruitment_id: int, kind: str, message: str, url_name: str, **query: str) -> None:
        study = by_id[recruitment_id].study
        alerts.append(Alert(study, kind, message, reverse(url_name, args=[study.pk], query=query)))

    for pk, recruitment in by_id.items():
        if recruitment.last_error:
            add_alert(pk, "error", recruitment.last_error, "study-recruiting")
        if message := get_underpayment_message(recruitment):
            add_alert(pk, "platform", message, "study-recruiting")
    stalled = Listing.objects.filter(
        recruitment__in=list(by_id), state=Listing.State.LIVE, availability__in=list(STALLED_MESSAGES)
    )
    for pk, availability in stalled.values_list("recruitment", "availability").distinct():
        add_alert(pk, "platform", STALLED_MESSAGES[availability], "study-recruiting")
    payments = Payment.objects.filter(recruitment__in=list(by_id), state__in=list(ALERT_STATE_LABELS))
    for pk, state, count in payments.values_list("recruitment", "state").annotate(Count("pk")):
        message = f"{count} payment{pluralize(count, ' is,s are')} {ALERT_STATE_LABELS[state]}."
        add_alert(pk, state, message, "study-payments", state=state)
    submissions = Submission.objects.in_review().filter(recruitment__in=list(by_id))
    for pk, count in submissions.values_list("recruitment").annotate(Count("pk")):
        message = f"{count} submission{pluralize(count, ' needs,s need')} your review."
        add_alert(pk, "review", message, "study-review")
    return alerts


def get_alert_messages(user: Any) -> list[tuple[str, str]]:
    """Return (message, URL) for each alert in the studies visible to `user`."""
    alerts = get_alerts(Recruitment.objects.visible_to(user))
    return [(f"{alert.study}: {alert.message}", alert.url) for alert in alerts]


def get_default_pay(study: Study) -> dict[str, Any]:
    question_minutes = math.ceil(len(study.questions) / QUESTIONS_PER_MINUTE)
    minutes = 2 + study.plots_per_visit + study.attention_plots + question_minutes
    return {"minutes": minutes, "reward": DEFAULT_REWARD_PER_MINUTE * minutes}
