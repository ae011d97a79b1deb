from typing import Any, Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from models_app.models.base import DatasetScopedQuerySet


class Queue(models.TextChoices):
    """Each queue has its own workers, so that payments and imports never wait for training."""

    PAYMENTS = "payments"
    IMPORTS = "imports"
    TRAINING = "training"


class JobQuerySet(DatasetScopedQuerySet["Job"]):
    def active(self) -> Self:
        return self.filter(state__in=Job.ACTIVE_STATES)

    def _get_access_condition(self, user: Any) -> models.Q:
        return super()._get_access_condition(user) | models.Q(dataset=None, owner=user)


class Job(models.Model):
    """A background job. The database holds all of its state; a broker message carries only its id."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE_STATES = (State.QUEUED, State.RUNNING)

    kind = models.CharField(max_length=40)
    queue = models.CharField(max_length=20, choices=Queue)
    title = models.TextField()
    arguments = models.JSONField(default=dict)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="jobs")
    dataset = models.ForeignKey("Dataset", models.CASCADE, null=True, related_name="jobs")
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    stage = models.PositiveIntegerField(default=0)
    progress = models.FloatField(default=0)
    status_message = models.TextField(blank=True)
    error = models.TextField(blank=True)
    result = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    objects = JobQuerySet.as_manager()

    def __str__(self) -> str:
        return self.title

    @property
    def is_active(self) -> bool:
        return self.state in self.ACTIVE_STATES

    @property
    def can_retry(self) -> bool:
        """False if a retry could only replace the error: the upload was refused, or read again since."""
        dataset = self.dataset if self.kind == "import_dataset" else None
        return "refusal" not in self.arguments and (dataset is None or dataset.job_id == self.pk)

    @property
    def findings(self) -> list[str]:
        """The results that the steps of an unfinished job have reported so far."""
        return self.result.get("findings", [])

    @property
    def error_field(self) -> str | None:
        """The `InputError.field` of a failed job."""
        return self.result.get("error_field")


class JobStepQuerySet(models.QuerySet["JobStep"]):
    def runnable(self) -> Self:
        """Waiting steps that are due, in the current stage of an active job."""
        return self.filter(
            models.Q(due_at=None) | models.Q(due_at__lte=timezone.now()),
            state=JobStep.State.WAITING,
            stage=models.F("job__stage"),
            job__state__in=Job.ACTIVE_STATES,
        )

    def leased_as(self, step: JobStep) -> Self:
        """The row of `step` while its lease is current, so that a stale worker's update has no effect."""
        return self.filter(pk=step.pk, lease=step.lease, state=JobStep.State.RUNNING)


class JobStep(models.Model):
    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"

    job = models.ForeignKey(Job, models.CASCADE, related_name="steps")
    key = models.TextField()
    label = models.TextField()
    stage = models.PositiveIntegerField()
    weight = models.FloatField(default=0)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    lease = models.UUIDField(null=True)
    worker = models.CharField(max_length=32, blank=True)  # the `wixlib worker` that holds the lease
    lease_extended = models.BooleanField(default=False)  # the sweep extends an expired lease once
    # The lease's expiry while running, and the earliest retry time while waiting.
    due_at = models.DateTimeField(null=True)
    lost_worker_count = models.PositiveIntegerField(default=0)
    outage_count = models.PositiveIntegerField(default=0)
    output = models.TextField(blank=True)  # a stored file's name

    objects = JobStepQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "key"], name="unique_job_step_key")]
        indexes = [models.Index(fields=["state", "due_at"])]

    def __str__(self) -> str:
        return self.label


class Heartbeat(models.Model):
    """When a worker of this queue last reported. The health check writes "web"."""

    queue = models.CharField(max_length=20, primary_key=True)
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.queue
