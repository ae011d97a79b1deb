"""A study's Planner tab."""

import math
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from crowd.forms.planning import PlanForm
from crowd.selectors.dry_runs import get_planning_job
from crowd.selectors.studies import get_study_or_404
from crowd.services.planning import get_default_options, start_planning
from crowd.views.gallery import render_study_page
from models_app.models import Job
from models_app.views.base import add_errors_to, researcher_page


@researcher_page
def show_planner(request: HttpRequest, pk: int) -> HttpResponse:
    study = get_study_or_404(request.user, pk)
    job = get_planning_job(study)
    initial = job.arguments["options"] if job else get_default_options(study)
    form = PlanForm(request.POST if request.method == "POST" else None, initial)
    if form.is_valid():
        with add_errors_to(form):
            values = {name: value for name, value in form.cleaned_data.items() if value is not None}
            start_planning(study, request.user, **values)
            return redirect("study-planner", pk)
    plan = job.result if job and job.state == Job.State.DONE else None
    points = plan and _lay_out_curve(plan["curve"])
    return render_study_page(request, study, "planner", form=form, job=job, plan=plan, points=points)


def _lay_out_curve(curve: list[dict[str, Any]]) -> list[tuple[str, str, dict[str, Any]]]:
    """Return percentages of the chart's width, on a log scale, and of its height."""
    first_count = curve[0]["participants"]
    width = math.log(curve[-1]["participants"] / first_count) or 1
    return [
        (
            f"{100 * math.log(row['participants'] / first_count) / width:.1f}",
            f"{100 - 100 * row['power']:.1f}",
            row,
        )
        for row in curve
    ]
