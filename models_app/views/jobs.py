from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render

from models_app.jobs.leases import get_inactive_queues
from models_app.jobs.states import cancel_job, retry_job
from models_app.models import Job, Problem
from models_app.views.base import paginate, redirect_back, researcher_action, researcher_page


def _get_job(request: HttpRequest, pk: int) -> Job:
    return get_object_or_404(Job.objects.visible_to(request.user), pk=pk)


@researcher_page
def job_list(request: HttpRequest) -> HttpResponse:
    jobs = Job.objects.visible_to(request.user).order_by("-pk")
    if (state := request.GET.get("state")) in Job.State.values:
        jobs = jobs.filter(state=state)
    context = {"page": paginate(request, jobs), "states": Job.State.values}
    return render(request, "dashboard/jobs/list.html", context)


@researcher_page
def job_detail(request: HttpRequest, pk: int) -> HttpResponse:
    """Redirect to the page of the job's subject if there is one, and otherwise show the job."""
    job = _get_job(request, pk)
    if hasattr(job, "experiment"):
        return redirect("experiment-detail", job.experiment.pk)
    if hasattr(job, "prediction"):
        return redirect("experiment-predict", job.prediction.experiment_id)
    if job.dataset and job.dataset.job_id == job.pk:
        return redirect("dataset-detail", job.dataset_id)
    if problem := Problem.objects.filter(pk=job.arguments.get("problem_id"), study__isnull=False).first():
        return redirect("study-detail", problem.study.pk)
    if "page" in job.result:
        return redirect(job.result["page"])
    return render(request, "dashboard/jobs/detail.html", {"job": job})


@researcher_page
def job_progress(request: HttpRequest, pk: int) -> HttpResponse:
    job = _get_job(request, pk)
    message = job.status_message or "Waiting for a worker"
    if job.is_active and job.queue in get_inactive_queues():
        message = "No worker is running. Start one with “wixlib worker”, and this job resumes automatically."
    data = {
        "is_active": job.is_active,
        "state": job.state,
        "progress": job.progress,
        "status_message": message,
        "findings": job.findings,
    }
    return JsonResponse(data)


@researcher_action
def job_cancel(request: HttpRequest, pk: int) -> HttpResponse:
    cancel_job(_get_job(request, pk))
    return redirect_back(request)


@researcher_action
def job_retry(request: HttpRequest, pk: int) -> HttpResponse:
    retry_job(_get_job(request, pk))
    return redirect_back(request)
