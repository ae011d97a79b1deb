from typing import Any

from django.db import models
from django.utils import timezone

from models_app.models.base import DatasetScopedQuerySet


class ExpertDrawingQuerySet(DatasetScopedQuerySet["ExpertDrawing"]):
    dataset_lookup = "problem__dataset"


class ExpertDrawing(models.Model):
    """A drawing that a researcher made or imported. It is not a `Phi`, so no query on the crowd reads it."""

    class Source(models.TextChoices):
        RESEARCHER = "researcher"
        IMPORTED = "imported"

    problem = models.ForeignKey("Problem", models.CASCADE, related_name="expert_drawings")
    source = models.CharField(max_length=10, choices=Source, default=Source.RESEARCHER)
    # The drawing that was zoomed into. `model` has a copy of the box, which an edit of the parent keeps.
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="children")
    boxes = models.JSONField(default=list)  # in plot coordinates; empty if imported
    model = models.JSONField()  # in the columns' own units, as exported
    revision = models.PositiveIntegerField(default=1)
    has_unknown_rows = models.BooleanField(default=False)  # imported from a file without fingerprints
    created_at = models.DateTimeField(default=timezone.now)

    objects = ExpertDrawingQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.model['x']} × {self.model['y']}"

    @property
    def label(self) -> str:
        """The id in reports and drawings files, which differs from every `Phi` id."""
        return f"{self.source[0].upper()}{self.pk}"

    @property
    def document(self) -> dict[str, Any]:
        return self.model | {"id": self.label}
