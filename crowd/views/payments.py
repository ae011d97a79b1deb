"""The ledger, completion code lookup and the payment sheet."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from crowd.forms.payments import CodesForm, ConfirmCostForm
from crowd.models import Payment, Recruitment
from crowd.permissions import can_manage_recruitment, get_visible_external_id
from crowd.selectors.payments import Verdict, build_payment_sheet, calculate_retry_costs, look_up_codes
from crowd.selectors.recruitments import get_launched_or_404
from crowd.selectors.studies import get_study_or_404
from crowd.services import payments as services
from models_app.downloads import create_download_response
from models_app.views.base import add_errors_to, paginate, redirect_back, researcher_action, researcher_page
from wixlib.errors import InputError

BADGE_TONES = {"paid": "good", "failed": "bad", "due": "busy", "sending": "busy"}
BADGE_TONES |= {"processing": "busy", "doubt": "warn", "unfunded": "warn"}


@researcher_page
def list_payments(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """List the payments of study `pk`, or of every visible study."""
    recruitment = get_launched_or_404(request.user, pk) if pk is not None else None
    payments = recruitment.payments.all() if recruitment else Payment.objects.visible_to(request.user)
    if (state := request.GET.get("state")) in Payment.State.values:
        payments = payments.filter(state=state)
    payments = payments.select_related("recruitment__study", "submission__recruitment", "visit")
    page = paginate(request, payments.order_by("-pk"))
    costs = calculate_retry_costs(page)
    context = {
        "study": recruitment and recruitment.study,
        "recruitment": recruitment,
        "page": page,
        "rows": [build_payment_row(request.user, payment) | {"cost": costs[payment.pk]} for payment in page],
        "states": Payment.State.choices,
        "state": state,
    }
    return render(request, "recruiting/payments.html", context)


def build_payment_row(user: Any, payment: Payment) -> dict[str, Any]:
    actions = payment.allowed_actions if can_manage_recruitment(user, payment.recruitment) else []
    if payment.visit and not payment.recruitment.on_platform:
        payee_id = payment.visit.code
    else:
        payee_id = get_visible_external_id(user, payment.submission)
    tone = BADGE_TONES.get(payment.state, "plain")
    return {"payment": payment, "tone": tone, "actions": actions, "payee_id": payee_id if actions else ""}


@researcher_action
def settle_payment(request: HttpRequest, pk: int) -> HttpResponse:
    payments = Payment.objects.visible_to(request.user).select_related("recruitment__study")
    payment = get_object_or_404(payments, pk=pk)
    services.settle_payment(payment, request.user, request.POST.get("action", ""))
    messages.success(request, f"{payment} is now {payment.get_state_display().lower()}.")
    return redirect_back(request)


@researcher_action
def retry_payments(request: HttpRequest, pk: int) -> HttpResponse:
    recruitment, form = get_launched_or_404(request.user, pk), ConfirmCostForm(request.POST)
    if not form.is_valid():
        raise InputError("confirm_cost must be an amount.", field="confirm_cost")
    count = services.retry_failed_payments(recruitment, request.user, **form.cleaned_data)
    messages.success(request, f"Payments to be sent again: {count}.")
    return redirect("study-recruiting", pk)


@researcher_page
def check_codes(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    form, results = CodesForm(request.POST or None), []
    if form.is_valid():
        if "mark_paid" in request.POST:
            with add_errors_to(form):
                count = services.mark_codes_paid(study, request.user, form.cleaned_data["codes"])
                messages.success(request, f"Participants marked as paid: {count}.")
        results = look_up_codes(study, form.cleaned_data["codes"])
    valid_results = [result for result in results if result.verdict == Verdict.VALID]
    context = {
        "study": study,
        "recruitment": Recruitment.objects.get_launched(study),
        "form": form,
        "results": results,
        "valid_count": len(valid_results),
        "owed": sum(result.owed for result in valid_results),
    }
    return render(request, "recruiting/codes.html", context)


@researcher_page
def download_payment_sheet(request: HttpRequest, pk: int) -> HttpResponseBase:
    study = get_study_or_404(request.user, pk)
    content = build_payment_sheet(study, request.user, include_ids=request.GET.get("ids") == "true")
    return create_download_response(content, "payments.csv", prefix=study.name)
