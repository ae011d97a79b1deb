"""The review queue."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crowd.forms.payments import ReviewForm
from crowd.models import Submission
from crowd.permissions import PERMISSION_DENIED_MESSAGE, can_manage_recruitment
from crowd.recruiters.registry import get_rules
from crowd.selectors.recruitments import get_launched_or_404
from crowd.selectors.submissions import get_review_items
from crowd.services import reviews as services
from models_app.views.base import paginate, researcher_action, researcher_page
from wixlib.errors import InputError


@researcher_page
def show_review_queue(request: HttpRequest, pk: int) -> HttpResponse:
    recruitment = get_launched_or_404(request.user, pk)
    page = paginate(request, recruitment.submissions.in_review().order_by("pk"))
    context = {
        "study": recruitment.study,
        "recruitment": recruitment,
        "page": page,
        "rows": get_review_items(page),
        "can_manage": can_manage_recruitment(request.user, recruitment),
        "permission_message": PERMISSION_DENIED_MESSAGE,
        "rules": get_rules(recruitment),
        "rejection_categories": Submission.RejectionCategory.choices,
    }
    return render(request, "recruiting/review.html", context)


@researcher_action
def review_submission(request: HttpRequest, pk: int) -> HttpResponse:
    submissions = Submission.objects.visible_to(request.user).select_related("recruitment__study")
    submission = get_object_or_404(submissions, pk=pk)
    form = ReviewForm(request.POST)
    if not form.is_valid():
        limit = services.MAX_FEEDBACK_LENGTH
        raise InputError(f"Invalid {', '.join(form.errors)}. Feedback can have at most {limit:,} characters.")
    services.review_submission(submission, request.user, **form.cleaned_data)
    messages.success(request, f"Your decision on {str(submission).lower()} is recorded.")
    return redirect("study-review", submission.recruitment.study_id)
