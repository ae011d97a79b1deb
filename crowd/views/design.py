"""A study's Design tab: conditions, texts for participants, and questionnaires."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from crowd.forms.design import DesignForm, ExcludedStudiesForm
from crowd.selectors.studies import get_locked_settings, get_study_or_404
from crowd.services.studies import update_study
from crowd.views.gallery import render_study_page
from models_app.views.base import add_errors_to, researcher_page


@researcher_page
def edit_design(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    data = request.POST if request.method == "POST" else None
    is_partial = "save_excluded_studies" in request.POST  # a locked page submits no other field
    design_form = DesignForm(study, request.user, None if is_partial else data)
    form = ExcludedStudiesForm(study, request.user, data) if is_partial else design_form
    if form.is_valid():
        with add_errors_to(form):
            update_study(study, request.user, **form.cleaned_data)
            messages.success(request, "The design is saved.")
            return redirect("study-design", pk)
    lock_reason = get_locked_settings(study).get("conditions")
    return render_study_page(
        request, study, "design", form=form, design_form=design_form, lock_reason=lock_reason
    )
