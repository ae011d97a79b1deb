import secrets
from functools import cached_property
from typing import Any, Self

from django.conf import settings
from django.db import models

from crowd import schemas
from models_app.models import CounterStripe, Job, Problem
from models_app.models.base import DatasetScopedQuerySet, create_range_validators

__all__ = ["Study"]

MAX_SLOT_COUNT = 1_000_000
DEFAULT_CONSENT = (
    "In this study you draw boxes around groups of dots on a few charts. We record your boxes, your edits, "
    "the time you take, your answers to any questions, your screen size, and whether you draw by mouse, "
    "touch or keyboard. We use them for research on machine learning. Taking part is voluntary, and you can "
    "stop at any time."
)

# The settings stored on the study. Those that determine the plots are PROBLEM_FIELDS.
STUDY_FIELDS: tuple[str, ...] = (
    *("name", "places", "plots_per_visit", "consent", "hide_names"),
    *("effort_seconds", "effort_edits", "expiry_minutes", "stop_at_plateau"),
)
# The settings on the Design tab.
DESIGN_FIELDS: tuple[str, ...] = (
    *("conditions", "instructions", "data_description", "column_descriptions", "shown_points"),
    *("questions", "debrief", "excluded_studies", "attention_plots", "exclusion_rules"),
)
# Shared by the form and the API schema.
SETTING_HELP_TEXTS = {
    "name": "Visible only to researchers. Defaults to the dataset's name.",
    "target": "The column to predict.",
    "positive": "One class to compare with the rest. Without it, each of up to eight values is a class.",
    "ignore": "Columns excluded from the plots and from every learner.",
    "include": "Columns to keep although they give the target away, or are the group or time column.",
    "keep_leaks": "By default, columns that give the target away are excluded.",
    "group_column": "Rows that share its value stay on one side of the split. By default, detected.",
    "time_column": "The latest rows in it are held out. By default, detected.",
    "protocol": "How pairs are selected and drawings are scored.",
    "imputer": "Fitted on the training rows only. Without one, missing values get a separate strip.",
    "train_rows": "The maximum number of training rows. The rest are held out for the comparison.",
    "pair_count": "The number of column pairs assigned to workers. Leave it empty for the default.",
    "picked_pairs": "Pairs of columns that replace the ranked ones, in the order of assignment.",
    "seed": "The same seed gives the same split, pairs and simulated drawings.",
    "places": "The maximum number of workers.",
    "plots_per_visit": "Each plot that a worker submits becomes one model.",
    "consent": "Workers read this first, and may decline.",
    "hide_names": "For sensitive data: no column, category or class name reaches a worker's browser.",
    "conditions": "Up to eight. Each has a name, and may override hide_names, instructions and shown_points.",
    "instructions": "Shown after consent, and under Help.",
    "data_description": "What the rows are. Not shown where names are hidden.",
    "column_descriptions": "Maps a column to its description. Not shown where names are hidden.",
    "shown_points": "The maximum number of points on a plot. Leave it empty for the protocol's number.",
    "questions": "Asked before or after drawing.",
    "debrief": "Shown after the last question, before the completion code.",
    "excluded_studies": "Matched by platform or panel ID, so an anonymous link cannot exclude anyone.",
    "attention_plots": "Extra plots with a planted answer. They yield no model and never affect pay.",
    "exclusion_rules": "Comparisons leave out workers who have any of these flags. Pay is unaffected.",
    "effort_seconds": "The time a worker must spend on a plot before swapping it.",
    "effort_edits": "The number of edits a worker must make before swapping a plot.",
    "stop_at_plateau": "Adaptive protocol only. Recruiting pauses too, and workers who have begun finish.",
    "expiry_minutes": "After this long without activity, a worker's place is released.",
}
ALL_COLUMNS_HELP = "Also export the columns that the study never used, such as names and identifiers."


def new_key() -> str:
    return secrets.token_hex(10)


class StudyQuerySet(DatasetScopedQuerySet["Study"]):
    dataset_lookup = "problem__dataset"

    def with_problem(self) -> Self:
        """Join the owner, recruitment, problem and dataset, without the dataset's large JSON fields."""
        deferred = [f"problem__dataset__{field}" for field in ("columns", "preview", "notes", "labels")]
        return self.select_related("owner", "problem__dataset", "problem__job", "recruitment").defer(
            *deferred
        )

    def with_model_counts(self) -> Self:
        """Annotate the two model counts, which otherwise cost a query per study."""
        stripes = CounterStripe.objects.filter(problem=models.OuterRef("problem"))
        return self.annotate(
            participant_model_count=stripes.filter(kind=CounterStripe.Kind.PARTICIPANT).sum_as_subquery(),
            simulated_model_count=stripes.filter(kind=CounterStripe.Kind.SIMULATED).sum_as_subquery(),
        )

    def lock(self, study_id: int) -> None:
        """Lock the study's row until the transaction ends. It guards the state, slots and budget."""
        self.select_for_update(no_key=True).values("pk").get(pk=study_id)


class Study(models.Model):
    """A problem offered to participants, with the settings of their visits."""

    class State(models.TextChoices):
        DRAFT = "draft"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    name = models.CharField(max_length=200)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="studies")
    problem = models.OneToOneField(Problem, models.PROTECT, related_name="study")
    key = models.CharField(max_length=32, unique=True, default=new_key, editable=False)  # part of the URL
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    created_at = models.DateTimeField(auto_now_add=True)

    consent = models.TextField(default=DEFAULT_CONSENT, max_length=20_000)
    places = models.PositiveIntegerField(default=40, validators=create_range_validators(1, MAX_SLOT_COUNT))
    plots_per_visit = models.PositiveIntegerField(default=5, validators=create_range_validators(1, 50))
    hide_names = models.BooleanField(default=False)
    # The minimum effort before a participant may swap a plot.
    effort_seconds = models.PositiveIntegerField(default=30, validators=create_range_validators(0, 3600))
    effort_edits = models.PositiveIntegerField(default=3, validators=create_range_validators(0, 100))
    expiry_minutes = models.PositiveIntegerField(default=30, validators=create_range_validators(1, 10_080))
    stop_at_plateau = models.BooleanField(default=False)
    plateau_paused_at = models.DateTimeField(null=True, editable=False)

    conditions = models.JSONField(default=list, blank=True, validators=[schemas.validate_conditions])
    instructions = models.TextField(blank=True, max_length=schemas.MAX_TEXT_LENGTH)
    data_description = models.TextField(blank=True, max_length=schemas.MAX_TEXT_LENGTH)
    column_descriptions = models.JSONField(
        default=dict, blank=True, validators=[schemas.validate_column_descriptions]
    )
    shown_points = models.PositiveIntegerField(
        null=True, blank=True, validators=create_range_validators(*schemas.SHOWN_POINT_RANGE)
    )
    questions = models.JSONField(default=list, blank=True, validators=[schemas.validate_questions])
    debrief = models.TextField(blank=True, max_length=schemas.MAX_TEXT_LENGTH)
    excluded_studies = models.JSONField(default=list, blank=True)  # IDs; a deleted study excludes nobody
    attention_plots = models.PositiveIntegerField(
        default=0, validators=create_range_validators(0, schemas.MAX_ATTENTION_PLOTS)
    )
    exclusion_rules = models.JSONField(
        default=list, blank=True, validators=[schemas.validate_exclusion_rules]
    )

    archive_job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+", editable=False)
    archive_file = models.TextField(blank=True, editable=False)  # the output of archive_job

    # In an imported study, added to a new visit's id so that its number follows the imported ones.
    visit_number_offset = models.PositiveBigIntegerField(default=0, editable=False)

    # Changed only by conditional UPDATEs. Never save() it from a stale instance.
    reserved_slot_count = models.PositiveIntegerField(default=0, editable=False)

    objects = StudyQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return self.name

    @cached_property
    def participant_model_count(self) -> int:
        return self.problem.participant_model_count

    @cached_property
    def simulated_model_count(self) -> int:
        return self.problem.simulated_model_count

    @property
    def condition_names(self) -> list[str]:
        return [condition["name"] for condition in self.conditions]

    def get_setting(self, name: str, condition_name: str) -> Any:
        """Return the setting `name`, as overridden by the condition."""
        condition: dict[str, Any] = next((c for c in self.conditions if c["name"] == condition_name), {})
        return condition.get(name, getattr(self, name))
