from typing import Self

from django.conf import settings
from django.db import models
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from models_app.models.base import DatasetScopedQuerySet
from models_app.models.datasets import Dataset

# The keys of `Experiment.inputs` whose values are stored file names.
INPUT_FILE_KEYS = ("table_file", "test_file", "split_file", "imputer_file", "models_file")
MAX_THRESHOLD_LENGTH = 30


def _extract_text(json_path: str) -> Cast:
    return Cast(KT(json_path), models.TextField())


class ExperimentQuerySet(DatasetScopedQuerySet["Experiment"]):
    def for_list_view(self) -> Self:
        """Newest first, with `drawn_by` and one `finding` instead of the inputs and the report."""
        large_fields = ["report", "inputs", *(f"dataset__{field}" for field in Dataset.LARGE_FIELDS)]
        # A report of version 0.1.0 has warnings, the models' origin, then its tests. If the first test is at
        # index 1, there is no warning, and index 0 only repeats the "simulated" badge.
        first_test = _extract_text("report__summary__comparisons__0__sentence")
        finding = models.Case(
            models.When(drawn_by="simulated", second_finding=first_test, then="second_finding"),
            default=_extract_text("report__findings__0"),
        )
        return (
            self.select_related("job", "dataset", "owner")
            .defer(*large_fields)
            .alias(second_finding=_extract_text("report__findings__1"))
            .annotate(drawn_by=_extract_text("inputs__drawn_by"))
            .annotate(finding=finding)
            .order_by("-pk")
        )


class PredictionQuerySet(DatasetScopedQuerySet["Prediction"]):
    dataset_lookup = "experiment__dataset"


class Experiment(models.Model):
    class Kind(models.TextChoices):
        COMPARISON = "comparison", "Drawn features against raw data"
        IMPUTATION = "imputation", "Missing-value recovery"
        MULTILABEL = "multilabel", "Multi-label learners and blends"

    name = models.CharField(max_length=200)
    kind = models.CharField(max_length=20, choices=Kind)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="experiments")
    dataset = models.ForeignKey("Dataset", models.PROTECT, related_name="experiments")
    problem = models.ForeignKey("Problem", models.PROTECT, null=True, related_name="experiments")
    job = models.OneToOneField("Job", models.RESTRICT, null=True, related_name="experiment")
    created_at = models.DateTimeField(auto_now_add=True)

    # Snapshotted at the start, so that a rerun gives the same numbers.
    seed = models.PositiveIntegerField(default=0)
    parameters = models.JSONField(default=dict)
    inputs = models.JSONField(default=dict)
    data_hash = models.CharField(max_length=64)
    versions = models.JSONField(default=dict)

    report = models.JSONField(null=True)

    objects = ExperimentQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    @property
    def can_predict(self) -> bool:
        return bool(self.report and "predictor.zip" in self.report["files"])

    @property
    def reported_model_ids(self) -> list[int | str | None]:
        """The ids by which a comparison's report names its models. An imported one keeps the original ids."""
        return self.inputs.get("original_model_ids") or self.inputs.get("model_ids", [])

    @property
    def display_id(self) -> str:
        """The id, marked if any model is simulated or the researcher's."""
        suffixes = {
            "simulated": " (simulated)",
            "mixed": " (partly simulated)",
            "researcher": " (researcher)",
            "pooled": " (partly researcher)",
        }
        return f"{self.pk}{suffixes.get(self.inputs.get('drawn_by'), '')}"


class Prediction(models.Model):
    """An uploaded file of new rows, and an experiment's predictions for it."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="predictions")
    name = models.CharField(max_length=255)
    job = models.OneToOneField("Job", models.RESTRICT, null=True, related_name="prediction")
    created_at = models.DateTimeField(auto_now_add=True)
    upload = models.TextField()
    options = models.JSONField(default=dict)
    threshold = models.CharField(max_length=MAX_THRESHOLD_LENGTH, blank=True)  # empty for the stored one

    result_file = models.TextField(blank=True)
    row_count = models.PositiveBigIntegerField(default=0)
    notes = models.JSONField(default=list)  # the reader's notes on the uploaded file

    objects = PredictionQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name
