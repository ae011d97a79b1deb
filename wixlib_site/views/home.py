"""The dashboard's home page: alerts, totals, active jobs and recent objects."""

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from crowd.models import Study
from crowd.models.recruitment import format_money
from crowd.selectors.payments import get_spending_by_currency
from models_app.models import CounterStripe, Dataset, Experiment, Job
from models_app.views.base import researcher_page
from wixlib_site.selectors import get_alerts


@researcher_page
def show_home(request: HttpRequest) -> HttpResponse:
    user = request.user
    studies = Study.objects.visible_to(user)
    stripes = CounterStripe.objects.filter(problem__in=studies.values("problem"))
    active_jobs = Job.objects.visible_to(user).active()
    context = {
        "alerts": get_alerts(user),
        "datasets": Dataset.objects.visible_to(user).for_list_view()[:5],
        "studies": studies.exclude(state=Study.State.CLOSED).with_model_counts().order_by("-pk")[:6],
        "study_counts": studies.aggregate(
            all=Count("pk"), open=Count("pk", filter=Q(state=Study.State.OPEN))
        ),
        "model_counts": {"participant": 0, "simulated": 0} | stripes.model_counts().sum_by_kind(),
        "spending": [
            format_money(amount, currency) for currency, amount in get_spending_by_currency(user).items()
        ],
        "active_jobs": active_jobs.order_by("pk")[:5],
        "active_job_count": active_jobs.count(),
        "experiments": Experiment.objects.visible_to(user).for_list_view()[:5],
    }
    return render(request, "dashboard/home.html", context)
