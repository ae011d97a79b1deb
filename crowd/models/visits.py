import secrets
from typing import Any, Self

from django.db import models
from django.utils import timezone

from crowd.models.studies import Study
from crowd.schemas import Flag
from models_app.models import Pair, Phi
from models_app.models.base import DatasetScopedQuerySet

__all__ = ["AnyTask", "AttentionTask", "BaseTask", "DrawingTask", "Visit"]

UNSCORED_TASKS = models.Q(closed_at__isnull=False, machine_score__isnull=True)


def new_visit_key() -> str:
    return secrets.token_hex(12)


class VisitQuerySet(DatasetScopedQuerySet["Visit"]):
    dataset_lookup = "study__problem__dataset"

    def unused(self) -> Self:
        """Visits that hold a slot and have drawn nothing."""
        used_tasks = DrawingTask.objects.exclude(state=DrawingTask.State.OPEN, revision=0)
        has_drawn = models.Exists(used_tasks.filter(visit=models.OuterRef("pk")))
        return self.filter(~has_drawn, state=Visit.State.WORKING, preview=False)


class Visit(models.Model):
    """One participant's session in one study. It contains no platform ID."""

    class State(models.TextChoices):
        ARRIVED = "arrived"  # has not answered the consent form, and has no slot
        DECLINED = "declined"
        WORKING = "working"
        EXPIRED = "expired"  # idle, so the slot was released; may still resume and finish
        FINISHED = "finished"

    study = models.ForeignKey(Study, models.PROTECT, related_name="visits")
    key = models.CharField(max_length=32, unique=True, default=new_visit_key, editable=False)  # in the token
    stored_number = models.PositiveBigIntegerField(null=True, editable=False)  # only in an imported study
    state = models.CharField(max_length=10, choices=State, default=State.ARRIVED)
    preview = models.BooleanField(default=False)
    simulated = models.BooleanField(default=False)  # scripted; its models are marked simulated
    plot_count = models.PositiveIntegerField(default=0)  # fixed at consent; later settings do not apply
    code = models.CharField(max_length=32, unique=True, null=True)  # noqa: DJ001 - NULLs may repeat
    exclusion = models.TextField(blank=True)  # the researcher's reason; it never affects pay
    # A keyed hash of the client's network, to bound the visits of one client. It is erased after a day.
    network_hash = models.CharField(max_length=16, blank=True, default="", db_default="", editable=False)
    condition = models.CharField(max_length=40, blank=True)  # assigned at consent
    answers = models.JSONField(default=dict)  # by completed questionnaire page, then by question name
    draft_answers = models.JSONField(default=dict)  # unvalidated input on the pending page
    flags = models.JSONField(null=True)  # the evidence by flag name; null until a closed task is checked
    arrived_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    objects = VisitQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["state", "seen_at"], name="idle_visits"),
            models.Index(fields=["study", "network_hash", "state"], name="network_visits"),
            models.Index(fields=["study", "preview", "state", "simulated"], name="visit_counts"),
        ]

    def __str__(self) -> str:
        return f"Worker {self.number}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        is_new = self.pk is None
        super().save(*args, **kwargs)
        if is_new and (offset := self.study.visit_number_offset):
            self.stored_number = self.pk + offset
            super().save(update_fields=["stored_number"])

    @property
    def number(self) -> int:
        """The participant's number on pages and in exports, which an archive preserves."""
        return self.stored_number or self.pk

    @property
    def flag_details(self) -> list[tuple[str, str]]:
        """The label and the evidence of each flag."""
        return [(flag.label, self.flags[flag]) for flag in Flag if self.flags and flag in self.flags]

    def get_setting(self, name: str) -> Any:
        return self.study.get_setting(name, self.condition)


class TaskQuerySet[T: BaseTask](models.QuerySet[T]):
    def open(self) -> Self:
        return self.filter(state=BaseTask.State.OPEN)


class BaseTask(models.Model):
    """A plot assigned to one visit, with its drawing."""

    class State(models.TextChoices):
        OPEN = "open"
        SUBMITTED = "submitted"
        SWAPPED = "swapped"  # given up, and replaced by another task
        SKIPPED = "skipped"  # given up with no swap left; counts as completed

    API_ID_OFFSET = 0

    seed = models.PositiveBigIntegerField()
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    boxes = models.JSONField(default=list)
    edits = models.JSONField(default=dict)  # read with crowd.drawing.edits.replay
    revision = models.PositiveIntegerField(default=0)  # the number of edits
    editor = models.CharField(max_length=32, blank=True)  # ID of the browser tab that saved last
    bar_accuracy = models.FloatField(null=True)  # validation accuracy at submission
    seconds = models.FloatField(default=0)  # with the page visible and the participant active
    telemetry = models.JSONField(default=dict)  # as in crowd.schemas.TelemetrySchema
    score_count = models.PositiveIntegerField(default=0)  # changed only by an increment in SQL
    opened_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"Task {self.api_id}"

    @property
    def api_id(self) -> int:
        """The task's ID in the drawing API, which is unique across the subclasses."""
        return self.pk + self.API_ID_OFFSET

    @property
    def is_completed(self) -> bool:
        """Whether the task counts towards the visit's progress."""
        return self.state in (self.State.SUBMITTED, self.State.SKIPPED)

    @property
    def elapsed_seconds(self) -> float:
        """The time for which the task has been open, by the server's clock."""
        return ((self.closed_at or timezone.now()) - self.opened_at).total_seconds()


class DrawingTask(BaseTask):
    """A plot of the study's data."""

    RESULT_FIELDS = (
        *("earned_bonus", "phi_id"),
        *("fingerprint", "matched_participant", "matched_side_count"),
    )

    visit = models.ForeignKey(Visit, models.CASCADE, related_name="tasks")
    pair = models.ForeignKey(Pair, models.PROTECT, related_name="tasks")
    pooled = models.BooleanField(default=False)  # the visit expired, so the pair can be reassigned
    earned_bonus = models.BooleanField(null=True)  # null unless a bonus was judged on the test rows
    phi = models.OneToOneField(Phi, models.PROTECT, null=True, related_name="task")
    # Set after closing, by crowd.services.skills. Read them with get_task_scores.
    net_score = models.FloatField(null=True)
    machine_score = models.FloatField(null=True)
    fingerprint = models.CharField(max_length=32, blank=True)  # a hash of the study and the boxes
    matched_participant = models.PositiveBigIntegerField(null=True)  # who first submitted the same boxes
    matched_side_count = models.PositiveIntegerField(default=0)

    objects = TaskQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["visit", "pair"], name="unique_task_visit_pair"),
            models.UniqueConstraint(
                fields=["visit"], condition=models.Q(state="open"), name="unique_open_task_per_visit"
            ),
        ]
        indexes = [
            models.Index(fields=["pair"], condition=models.Q(pooled=True), name="pooled_tasks"),
            models.Index(fields=["fingerprint", "id"], name="task_fingerprints"),
            models.Index(fields=["id"], condition=UNSCORED_TASKS, name="unscored_tasks"),
        ]

    @property
    def class_count(self) -> int:
        return len(self.visit.study.problem.classes)


class AttentionTask(BaseTask):
    """A synthetic plot with a planted answer. No model, round or payment reads this table."""

    API_ID_OFFSET = 2**48
    RESULT_FIELDS = ("passed",)

    visit = models.ForeignKey(Visit, models.CASCADE, related_name="attention_tasks")
    passed = models.BooleanField(default=False)

    objects = TaskQuerySet.as_manager()

    @property
    def class_count(self) -> int:
        return len(self.visit.study.problem.classes)


type AnyTask = DrawingTask | AttentionTask
