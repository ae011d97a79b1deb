"""Reads that span both apps."""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, F, OuterRef, Q
from django.urls import reverse
from django.utils import timezone
from django.utils.text import Truncator

from crowd.selectors.recruitments import get_alert_messages
from models_app.jobs.kinds import IMPORT_DATASET, PREDICT_FILE, PREPARE_PROBLEM
from models_app.jobs.leases import get_inactive_queues
from models_app.models import Job, Problem, Queue

FAILED_JOB_MAX_AGE = timedelta(days=1)


def get_alerts(user: Any) -> list[tuple[str, str]]:
    """Return (message, URL) pairs, most urgent first. The URL is empty if no page resolves the alert."""
    alerts = []
    if queues := get_inactive_queues():
        names = ", ".join("experiments" if queue == Queue.TRAINING else queue for queue in queues)
        alerts.append((f"No Celery worker is running for: {names}. Start one with “wixlib worker”.", ""))
    alerts += get_alert_messages(user)
    failed_jobs = (
        Job.objects.visible_to(user)
        .filter(state=Job.State.FAILED, ended_at__gte=timezone.now() - FAILED_JOB_MAX_AGE)
        # A prediction's page shows its failure, and a superseded import or preparation needs no action.
        .exclude(kind=PREDICT_FILE.name)
        .exclude(Q(kind=IMPORT_DATASET.name) & ~Q(dataset__job=F("pk")))
        .exclude(Q(kind=PREPARE_PROBLEM.name) & ~Exists(Problem.objects.filter(job=OuterRef("pk"))))
    )
    for job in failed_jobs.order_by("-pk")[:3]:
        message = f"“{job.title}” failed: {Truncator(job.error).chars(160)}"
        alerts.append((message, reverse("job-detail", args=[job.pk])))
    return alerts
