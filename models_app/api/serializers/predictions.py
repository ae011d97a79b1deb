from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.validators import ProhibitSurrogateCharactersValidator

from models_app.api.serializers.base import StatusUrlField, UploadField, VisibleIdField
from models_app.api.serializers.datasets import ReadOptionsSerializer
from models_app.models import Experiment, Prediction
from models_app.models.experiments import MAX_THRESHOLD_LENGTH
from models_app.services.predictions import MAX_REQUEST_ROWS, THRESHOLD_HELP


@extend_schema_field({"oneOf": [{"type": "number", "minimum": 0, "maximum": 1}, {"type": "string"}]})
class ThresholdField(serializers.CharField):
    def __init__(self) -> None:
        super().__init__(
            default="", allow_blank=True, max_length=MAX_THRESHOLD_LENGTH, help_text=THRESHOLD_HELP
        )


class PredictionSerializer(serializers.ModelSerializer):
    status_url = StatusUrlField()
    notes = serializers.ListField(
        child=serializers.CharField(), help_text="Unseen categories and unreadable cells."
    )
    download_url = serializers.SerializerMethodField(help_text="The CSV file, once the job is done.")

    class Meta:
        model = Prediction
        fields = [
            "id",
            "experiment",
            "name",
            "created_at",
            "rows",
            "threshold",
            "notes",
            "status_url",
            "download_url",
        ]
        extra_kwargs = {"rows": {"source": "row_count"}}

    def get_download_url(self, prediction: Prediction) -> str:
        path = reverse("api-prediction-download", args=[prediction.pk])
        return self.context["request"].build_absolute_uri(path)


class NewRowsSerializer(ReadOptionsSerializer):
    experiment = VisibleIdField(queryset=Experiment.objects.all())
    file = UploadField(help_text="The rows to predict.")
    threshold = ThresholdField()


@extend_schema_field(
    {"oneOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}], "nullable": True}
)
class CellField(serializers.Field):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, list | dict):
            raise serializers.ValidationError("A cell must be a number, a string, a boolean or null.")
        if isinstance(data, str):
            ProhibitSurrogateCharactersValidator()(data)
        return data


class RowsSerializer(serializers.Serializer):
    rows = serializers.ListField(
        child=serializers.DictField(child=CellField(allow_null=True)),
        min_length=1,
        max_length=MAX_REQUEST_ROWS,
        help_text="Each row's values by column name; null is a missing value.",
    )
    threshold = ThresholdField()


class PredictedSerializer(serializers.Serializer):
    predictions = serializers.ListField(child=serializers.DictField(), help_text="One per row, in order.")
