"""Configuring, launching and monitoring a recruitment. `pk` is the study's ID."""

from decimal import Decimal
from typing import Any

from django.contrib import messages
from django.db.models import Count, Sum
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize

from crowd.forms.recruitments import ConfirmBudgetForm, DraftForm, ExtendForm
from crowd.models import Listing, Payment, Recruitment, Study
from crowd.models.recruitment import format_money
from crowd.permissions import PERMISSION_DENIED_MESSAGE, can_manage_recruitment, require_manager
from crowd.recruiters.registry import get_account, get_missing_settings
from crowd.selectors import recruitments as selectors
from crowd.selectors.payments import calculate_retry_costs, get_median_hourly_rate, get_spending
from crowd.selectors.studies import get_study_or_404
from crowd.services import drafts, platform_ids
from crowd.services import recruitments as services
from models_app.downloads import create_download_response
from models_app.views.base import add_errors_to, researcher_action, researcher_page
from wixlib.errors import InputError


@researcher_page
def show_recruitment(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    recruitment = Recruitment.objects.select_related("study", "launched_by").filter(study=study).first()
    if recruitment is None:
        return render_platform_list(request, study)
    context = {
        "study": study,
        "recruitment": recruitment,
        "can_manage": can_manage_recruitment(request.user, recruitment),
        "permission_message": PERMISSION_DENIED_MESSAGE,
    }
    if not recruitment.launched_at:
        context["cost"] = recruitment.calculate_cost(recruitment.places)
        return render(request, "recruiting/quote.html", context)
    account = get_account(recruitment.platform)
    failed = list(recruitment.payments.filter(state=Payment.State.FAILED))
    context |= {
        "spending": get_spending(recruitment),
        "link": selectors.get_study_link(request, study),
        "hourly_rate": get_median_hourly_rate(recruitment),
        "listing_groups": build_listing_groups(recruitment),
        "retry_cost": sum(calculate_retry_costs(failed).values()),
        "alerts": selectors.get_alerts(Recruitment.objects.filter(pk=recruitment.pk)),
        "worker_site": account.get("worker_site") if account["mode"] == recruitment.mode else "",
        "erasure_blocker": selectors.get_erasure_blocker(recruitment),
    }
    return render(request, "recruiting/status.html", context)


@researcher_page
def edit_draft(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    if Recruitment.objects.get_launched(study):
        return redirect("study-recruiting", pk)
    platform = request.GET.get("platform")
    if platform is None:
        return render_platform_list(request, study)
    if platform not in Recruitment.Platform.values:
        raise Http404
    empty_draft = build_empty_draft(platform)
    form = DraftForm(request.POST or None, study, empty_draft, request.user)
    if form.is_valid():
        with add_errors_to(form):
            drafts.save_draft(study, request.user, platform, **form.cleaned_data)
            return redirect("study-recruiting", pk)
    context = {"study": study, "form": form, "recruitment": empty_draft}
    return render(request, "recruiting/draft_form.html", context)


@researcher_action
def launch_recruitment(request: HttpRequest, pk: int) -> HttpResponse:
    draft = get_object_or_404(Recruitment.objects.visible_to(request.user).select_related("study"), study=pk)
    link = selectors.get_study_link(request, draft.study)
    services.launch_recruitment(draft, request.user, confirm_budget=get_confirmed_budget(request), link=link)
    messages.success(request, "The study is launched.")
    return redirect("study-recruiting", pk)


@researcher_page
def extend_recruitment(request: HttpRequest, pk: int) -> HttpResponse:
    """Show the cost of the change in the query string or the form. A POST that confirms it applies it."""
    recruitment = selectors.get_launched_or_404(request.user, pk)
    require_manager(request.user, recruitment)
    form = ExtendForm(request.GET.dict() | request.POST.dict() or None)
    context = {"study": recruitment.study, "recruitment": recruitment, "form": form}
    if form.is_valid():
        values = form.cleaned_data
        if request.method == "POST" and "quote" not in request.POST:
            with add_errors_to(form):
                budget = get_confirmed_budget(request)
                services.extend_recruitment(recruitment, request.user, confirm_budget=budget, **values)
                added = f"Added {values['places']:,} place{pluralize(values['places'])}. " * bool(
                    values["places"]
                )
                messages.success(
                    request, f"{added}The budget is {format_money(budget, recruitment.currency)}."
                )
                return redirect("study-recruiting", pk)
        new_budget = selectors.calculate_extended_budget(recruitment, **values)
        context |= {"budget": new_budget, "increase": new_budget - recruitment.budget}
        context["cost"] = recruitment.calculate_cost(values["places"])
    return render(request, "recruiting/extend.html", context)


@researcher_action
def check_platform(request: HttpRequest, pk: int) -> HttpResponse:
    services.request_reconciliation(selectors.get_launched_or_404(request.user, pk), request.user)
    messages.info(request, "The platform is being checked. Reload in a few seconds.")
    return redirect("study-recruiting", pk)


@researcher_action
def download_demographics(request: HttpRequest, pk: int) -> HttpResponseBase:
    recruitment = selectors.get_launched_or_404(request.user, pk)
    content = platform_ids.export_demographics(recruitment, request.user)
    return create_download_response(content, "demographics.csv", prefix=recruitment.study.name)


@researcher_action
def erase_platform_ids(request: HttpRequest, pk: int) -> HttpResponse:
    platform_ids.erase_platform_ids(selectors.get_launched_or_404(request.user, pk), request.user)
    messages.success(request, "The platform IDs are erased.")
    return redirect("study-recruiting", pk)


def build_listing_groups(recruitment: Recruitment) -> list[dict[str, Any]]:
    """Group the listings by status. A live listing is labelled by what the platform offers."""
    keys = ("state", "availability", "remote_status")
    totals = {"count": Count("pk"), "slot_count": Sum("places"), "offered_count": Sum("offered_slot_count")}
    groups: list[dict[str, Any]] = list(recruitment.listings.values(*keys).annotate(**totals).order_by(*keys))
    for group in groups:
        if group["state"] != Listing.State.LIVE:
            group["label"], group["tone"] = Listing.State(group["state"]).label, "plain"
        else:
            group["label"] = dict(Listing.Availability.choices).get(group["availability"], "Posted")
            is_stalled = group["availability"] in selectors.STALLED_MESSAGES
            group["tone"] = "good" if group["offered_count"] else "warn" if is_stalled else "plain"
    return groups


def build_empty_draft(platform: str) -> Recruitment:
    return Recruitment(platform=platform, mode=get_account(platform)["mode"])


def render_platform_list(request: HttpRequest, study: Study) -> HttpResponse:
    options = [
        (draft, get_missing_settings(draft.platform), can_manage_recruitment(request.user, draft))
        for draft in map(build_empty_draft, Recruitment.Platform.values)
    ]
    context = {"study": study, "options": options, "permission_message": PERMISSION_DENIED_MESSAGE}
    return render(request, "recruiting/platform_list.html", context)


def get_confirmed_budget(request: HttpRequest) -> Decimal:
    form = ConfirmBudgetForm(request.POST)
    if not form.is_valid():
        raise InputError("Select the checkbox to confirm the budget.")
    return form.cleaned_data["confirm_budget"]
