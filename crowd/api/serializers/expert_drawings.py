"""Request and response bodies of the expert mode's endpoints."""

from typing import Any

from rest_framework import serializers

from crowd.api.serializers.drawing import BoxesField
from crowd.api.serializers.study_results import CONDITIONS_HELP_TEXT
from models_app.api.serializers.base import ColumnNameField, UploadField
from models_app.models import ExpertDrawing


def _create_number_field(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=2**63 - 1, required=False, help_text=help_text)


def _create_objects_field(help_text: str, **kwargs: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.DictField(), help_text=help_text, **kwargs)


class ExpertPlotChoiceSerializer(serializers.Serializer):
    x = ColumnNameField(required=False, help_text="By default the parent's, or else the first suggestion's.")
    y = ColumnNameField(required=False)
    parent = _create_number_field("The drawing to zoom into.")  # type: ignore[assignment]
    box = _create_number_field("The parent's box, from 1.")
    drawing = _create_number_field("A saved drawing, instead of the fields above.")
    revision = _create_number_field("Returns 409 unless the parent or the drawing has this revision.")


class ExpertPlotQuerySerializer(ExpertPlotChoiceSerializer):
    errors_only = serializers.BooleanField(default=False, help_text="Plot only the misclassified rows.")


class ExpertBoxesSerializer(serializers.Serializer):
    boxes = BoxesField()
    revision = _create_number_field("Returns 409 unless the drawing has this revision.")


class ExpertScoreRequestSerializer(ExpertPlotChoiceSerializer, ExpertBoxesSerializer):
    pass


class NewExpertDrawingSerializer(ExpertScoreRequestSerializer):
    x = ColumnNameField()
    y = ColumnNameField()
    drawing = None  # type: ignore[assignment]


class ExpertDeletionSerializer(serializers.Serializer):
    nested = serializers.BooleanField(default=False, help_text="Also remove the drawings nested in it.")


class ExpertPlotSerializer(serializers.Serializer):
    x = serializers.CharField()
    y = serializers.CharField()
    conditions = _create_objects_field(CONDITIONS_HELP_TEXT)
    board = serializers.DictField(
        help_text="The editor's `plot` and `classes`. `errors` has the indices of the misclassified points."
    )
    suggested_pairs = serializers.ListField(child=serializers.ListField(child=serializers.CharField()))


class ExpertDrawingSerializer(serializers.ModelSerializer):
    label = serializers.CharField(help_text="Its id in reports and files.")  # type: ignore[assignment]
    x = serializers.CharField(source="model.x")
    y = serializers.CharField(source="model.y")
    simulated = serializers.BooleanField(source="model.simulated")
    accuracy = serializers.FloatField(source="model.accuracy", help_text="On reserved training rows.")
    coverage = serializers.FloatField(source="model.coverage")
    conditions = _create_objects_field(CONDITIONS_HELP_TEXT, source="model.conditions", default=list)
    boxes = _create_objects_field("In the columns' own units.", source="model.boxes")
    plot_boxes = _create_objects_field("In plot coordinates. Empty if imported.", source="boxes")

    class Meta:
        model = ExpertDrawing
        fields = [
            *("id", "label", "source", "simulated", "x", "y", "parent", "revision", "accuracy", "coverage"),
            *("created_at", "conditions", "boxes", "plot_boxes"),
        ]


class ValidationSerializer(serializers.Serializer):
    accuracy = serializers.FloatField(help_text="Balanced, on training rows that are never shown or fitted.")
    loss = serializers.FloatField(help_text="The log loss on the same rows.")
    row_count = serializers.IntegerField()
    confusion = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()),
        help_text="Row counts by actual class, then predicted class. Empty without a drawing.",
    )


class ExpertScorecardSerializer(serializers.Serializer):
    rules = _create_objects_field("The rows of `BoxScorecard.get_rules()`.")
    intercepts = serializers.ListField(child=serializers.FloatField())
    validation = ValidationSerializer()
    fitted_count = serializers.IntegerField(help_text="The number of rows that the weights are fitted on.")
    error_count = serializers.IntegerField(help_text="The number of those that are misclassified.")


class DrawingsUploadSerializer(serializers.Serializer):
    file = UploadField()
