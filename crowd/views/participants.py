"""A study's Workers tab: each participant's skill and flags, and their exclusion."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from crowd.filters import VisitFilter, select_visits
from crowd.forms.participants import BulkExclusionForm
from crowd.models import Visit
from crowd.schemas import Flag
from crowd.selectors import drawings
from crowd.selectors.quality import count_flags
from crowd.selectors.skills import get_skills
from crowd.selectors.studies import get_study_or_404
from crowd.services import exclusions
from crowd.views.gallery import render_study_page
from models_app.views.base import paginate, redirect_back, researcher_action, researcher_page
from wixlib.errors import InputError
from wixlib.studies.skill import SKILL_DESCRIPTION
from wixlib.tables.messages import pluralize


@researcher_page
def participant_list(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    filterset = VisitFilter(request.GET, drawings.get_participant_visits(study))
    page = paginate(request, filterset.qs)
    summaries, skills = [drawings.VisitSummary.from_visit(visit) for visit in page], get_skills(list(page))
    flag_counts, flag = count_flags(study), filterset.form.cleaned_data.get("flag") or "any"
    is_dry_run = not summaries and not study.visits.filter(preview=False).exists()
    return render_study_page(
        request,
        study,
        "participants",
        page=paginate(request, study.simulated_participants.all()) if is_dry_run else page,
        is_dry_run=is_dry_run,
        summaries=summaries,
        rows=[(summary, skills.get(summary.visit.pk)) for summary in summaries],
        skill_description=SKILL_DESCRIPTION,
        states=Visit.State.values,
        flag_choices=[("any", "Any flag"), *Flag.choices],
        flag_counts=flag_counts,
        bulk_flag=flag,
        bulk_count=flag_counts.by_flag.get(flag, flag_counts.flagged),
    )


@researcher_action
def participant_exclusion(request: HttpRequest, pk: int) -> HttpResponse:
    visit = get_object_or_404(drawings.PARTICIPANT_VISITS.visible_to(request.user), pk=pk)
    if "restore" in request.POST:
        exclusions.restore_participant(visit)
    else:
        exclusions.exclude_participant(visit, request.POST.get("reason", ""))
    return redirect_back(request)


@researcher_action
def change_exclusions(request: HttpRequest, pk: int) -> HttpResponse:
    study, form = get_study_or_404(request.user, pk), BulkExclusionForm(request.POST)
    if not form.is_valid():
        raise InputError(f"Invalid {', '.join(form.errors)}. Reload the page and select again.")
    flag = form.cleaned_data["flag"]  # set by the button that ignores the checkboxes
    visits = select_visits(study, () if flag else form.cleaned_data["workers"], flag)
    if "restore" in request.POST:
        messages.success(request, f"Restored {pluralize(exclusions.restore_participants(visits), 'worker')}.")
    else:
        count = exclusions.exclude_participants(visits, request.POST.get("reason", ""))
        messages.success(request, f"Excluded {pluralize(count, 'worker')}. Pay is unaffected.")
    return redirect_back(request)
