"""Participant pages: the study's link and the visit page.

Both are CSRF-exempt: no cookie authorises a write, and participants may have cookies blocked.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from crowd.drawing import tokens
from crowd.forms.questionnaires import QuestionnaireForm
from crowd.models import Study, Visit
from crowd.selectors.questionnaires import get_briefing, get_pending_page, get_questions
from crowd.selectors.recruitments import get_terms, is_paid_study
from crowd.selectors.visits import find_visit, get_plot_count
from crowd.services.admission import admit_participant
from crowd.services.questionnaires import save_answers
from crowd.services.slots import check_slot_available
from crowd.services.visits import accept_consent, decline_consent, join_study
from models_app.addresses import hash_client_network
from models_app.errors import ConflictError

View = Callable[..., HttpResponse]
COOKIE_NAME = "wixlib-visit"  # only used to find the visit when the study's link is opened again
TICKET_COOKIE_NAME = "wixlib-ticket"  # shared by all tabs, so that simultaneous consents create one visit
COOKIE_MAX_AGE = 90 * 24 * 3600


def participant_view(view: View) -> View:
    """Decorate a participant page: render a conflict as a notice, and keep the URL private."""

    @csrf_exempt
    @require_http_methods(["GET", "HEAD", "POST"])
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: str) -> HttpResponse:
        try:
            response = view(request, **kwargs)
        except ConflictError as error:
            status = 409 if request.method == "POST" else 200
            response = _render_notice(request, "Thank you for coming", str(error), status)
        except Visit.DoesNotExist:  # deleted as a surplus arrival during this request
            response = _render_invalid_link(request)
        # The URL contains the visit token or a platform ID.
        response["Referrer-Policy"] = "no-referrer"
        response["Cache-Control"] = "no-store"
        return response

    return wrapper


@participant_view
def enter_study(request: HttpRequest, key: str) -> HttpResponse:
    study = Study.objects.select_related("problem").filter(key=key).first()
    if not study:
        return _render_invalid_link(request)
    if request.method == "HEAD":  # a link checker must not create a visit
        return HttpResponse()
    previous_visit = find_visit(tokens.verify_visit_token(request.COOKIES.get(COOKIE_NAME, "")))
    if request.method == "POST":
        return _handle_anonymous_consent(request, study, previous_visit)
    network_hash = hash_client_network(request, study.key)
    if visit := admit_participant(study, request.GET.dict(), previous_visit, network_hash):
        return _redirect_to_visit(request, visit)
    can_restart = not is_paid_study(study)  # a second visit would earn a second payment
    if previous_visit and previous_visit.study == study and not (can_restart and "afresh" in request.GET):
        context = {
            "visit_path": tokens.get_visit_path(previous_visit),
            "is_finished": previous_visit.state == Visit.State.FINISHED,
            "can_restart": can_restart,
        }
        return render(request, "drawing/resume.html", context)
    check_slot_available(study, network_hash)
    ticket = tokens.create_consent_ticket(study, previous_visit)
    response = _render_consent(request, study, ticket=ticket)
    _set_study_cookie(request, response, study, TICKET_COOKIE_NAME, ticket)
    return response


@participant_view
def show_visit(request: HttpRequest) -> HttpResponse:
    visit = find_visit(tokens.verify_visit_token(request.GET.get(tokens.TOKEN_PARAMETER, "")))
    if not visit:
        return _render_invalid_link(request)
    if request.method == "POST" and "page" in request.POST:
        return _handle_answers(request, visit, request.POST["page"])
    if request.method == "POST":
        (accept_consent if _parse_consent(request) else decline_consent)(visit)
        return HttpResponseRedirect(tokens.get_visit_path(visit), status=303)
    if page := get_pending_page(visit):
        form = QuestionnaireForm(get_questions(visit, page), initial=visit.draft_answers)
        return _render_questionnaire(request, visit, page, form)
    if visit.state != Visit.State.ARRIVED:
        return render(
            request, "drawing/visit.html", {"preview": visit.preview, "briefing": get_briefing(visit)}
        )
    if not visit.preview:
        check_slot_available(visit.study, visit.network_hash)
    return _render_consent(request, visit.study, preview=visit.preview)


def _handle_anonymous_consent(request: HttpRequest, study: Study, visit: Visit | None) -> HttpResponse:
    """`visit` is the one in the browser's cookie."""
    key, previous_key = tokens.verify_consent_ticket(study, request.POST.get("ticket", ""))
    if not key:
        return _render_invalid_link(request)
    if visit and visit.study == study and visit.key != previous_key:  # another tab has consented meanwhile
        return _redirect_to_visit(request, visit)
    key = tokens.verify_consent_ticket(study, request.COOKIES.get(TICKET_COOKIE_NAME, ""))[0] or key
    if _parse_consent(request):
        return _redirect_to_visit(request, join_study(study, key, hash_client_network(request, study.key)))
    return _render_notice(request, "Thank you anyway", "Nothing has been recorded. You can close this page.")


def _handle_answers(request: HttpRequest, visit: Visit, page: str) -> HttpResponse:
    form = QuestionnaireForm(get_questions(visit, page), request.POST)
    if "draft" in request.POST:
        save_answers(visit, page, form.get_draft(), is_draft=True)
        return HttpResponse(status=204)
    if form.is_valid():
        save_answers(visit, page, form.get_answers())
    elif page == get_pending_page(visit):
        return _render_questionnaire(request, visit, page, form)
    return HttpResponseRedirect(tokens.get_visit_path(visit), status=303)


def _render_questionnaire(
    request: HttpRequest, visit: Visit, page: str, form: QuestionnaireForm
) -> HttpResponse:
    context = {"page": page, "form": form, "briefing": get_briefing(visit), "debrief": visit.study.debrief}
    # In a template, `form.errors` would resolve to a question named "errors".
    context |= {"preview": visit.preview, "error_count": len(form.errors)}
    return render(request, "questionnaire/page.html", context)


def _parse_consent(request: HttpRequest) -> bool:
    choice = request.POST.get("answer")
    if choice not in ("agree", "decline"):
        raise ConflictError("Please go back and choose whether to take part.")
    return choice == "agree"


def _redirect_to_visit(request: HttpRequest, visit: Visit) -> HttpResponse:
    response = HttpResponseRedirect(tokens.get_visit_path(visit), status=303)
    _set_study_cookie(
        request, response, visit.study, COOKIE_NAME, tokens.sign_visit_token(visit), COOKIE_MAX_AGE
    )
    return response


def _set_study_cookie(
    request: HttpRequest,
    response: HttpResponse,
    study: Study,
    name: str,
    value: str,
    max_age: int | None = None,
) -> None:
    path = reverse("study-entry", args=[study.key])
    response.set_cookie(
        name, value, max_age, path=path, secure=request.is_secure(), httponly=True, samesite="Lax"
    )


def _render_consent(request: HttpRequest, study: Study, **context: Any) -> HttpResponse:
    # The study's name is omitted on every participant page, because it may identify the dataset.
    plot_count = get_plot_count(study) + study.attention_plots
    context.update(consent=study.consent, terms=get_terms(study), plot_count=plot_count)
    return render(request, "drawing/consent.html", context)


def _render_invalid_link(request: HttpRequest) -> HttpResponse:
    message = "Please check that you copied the whole link, or ask whoever sent it."
    return _render_notice(request, "This link does not work", message, status=404)


def _render_notice(request: HttpRequest, heading: str, message: str, status: int = 200) -> HttpResponse:
    return render(request, "drawing/notice.html", {"heading": heading, "message": message}, status=status)
