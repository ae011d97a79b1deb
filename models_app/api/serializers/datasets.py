from typing import Any

from rest_framework import serializers

from models_app.api.serializers.base import ColumnNameField, StatusUrlField, UploadField
from models_app.models import Dataset
from models_app.services.datasets import EXTRA_FILE_HELP, MAX_SKIP_ROWS, READ_OPTION_HELP
from wixlib.tables import Kind

COLUMN_KINDS = [kind.value for kind in Kind]


class ColumnSerializer(serializers.Serializer):
    name = serializers.CharField()
    kind = serializers.ChoiceField(COLUMN_KINDS)
    missing = serializers.IntegerField()
    distinct = serializers.IntegerField()
    examples = serializers.ListField(child=serializers.CharField())


class DatasetSummarySerializer(serializers.ModelSerializer):
    owner = serializers.CharField(source="owner.username")
    state = serializers.ChoiceField(["importing", "ready", "failed"])
    error = serializers.CharField(
        source="job.error", allow_null=True, help_text="Why the last import failed."
    )
    status_url = StatusUrlField()

    class Meta:
        model = Dataset
        fields = [
            *("id", "name", "owner", "created_at", "state", "error", "status_url"),
            *("rows", "test_rows", "data_hash", "source", "filled_by"),
        ]
        extra_kwargs = {"rows": {"source": "row_count"}, "test_rows": {"source": "test_row_count"}}


class DatasetSerializer(DatasetSummarySerializer):
    columns = ColumnSerializer(many=True)
    shared_with: Any = serializers.SlugRelatedField(slug_field="username", many=True, read_only=True)

    class Meta(DatasetSummarySerializer.Meta):
        fields = [
            *DatasetSummarySerializer.Meta.fields,
            *("columns", "notes", "labels", "options", "preview", "shared_with"),
        ]


class ReadOptionsSerializer(serializers.Serializer):
    # Nullable, because an omitted boolean in form data would otherwise mean false.
    header = serializers.BooleanField(allow_null=True)
    day_first = serializers.BooleanField(allow_null=True)
    separator = serializers.CharField(max_length=10, trim_whitespace=False)
    decimal = serializers.ChoiceField([".", ","])
    encoding = serializers.CharField(max_length=40)
    sheet = serializers.CharField(max_length=255)
    skip_rows = serializers.IntegerField(min_value=0, max_value=MAX_SKIP_ROWS)
    missing = serializers.ListField(child=serializers.CharField(max_length=100), max_length=100)
    not_missing = serializers.ListField(child=serializers.CharField(max_length=100), max_length=100)

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        for name, help_text in READ_OPTION_HELP.items():
            fields[name].help_text, fields[name].required = help_text, False
        return fields


class ExtraFilesSerializer(ReadOptionsSerializer):
    def get_fields(self) -> dict[str, serializers.Field]:
        files = {role: UploadField(required=False, help_text=text) for role, text in EXTRA_FILE_HELP.items()}
        return {**super().get_fields(), **files}


class UploadSerializer(ExtraFilesSerializer):
    file = UploadField(help_text="The table.")
    name = serializers.CharField(max_length=200, required=False, help_text="Defaults to the file's name.")


class ReadAgainSerializer(ExtraFilesSerializer):
    remove = serializers.ListField(
        child=serializers.ChoiceField(list(EXTRA_FILE_HELP)), required=False, help_text="Files to remove."
    )


class DatasetChangeSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=200, required=False)
    shared_with = serializers.ListField(
        child=serializers.CharField(max_length=150),
        max_length=500,
        required=False,
        help_text="The usernames of everyone who may access the dataset.",
    )


class KindsSerializer(serializers.Serializer):
    kinds = serializers.DictField(
        child=serializers.ChoiceField(COLUMN_KINDS), allow_empty=False, help_text="By column name."
    )


class TargetSerializer(serializers.Serializer):
    target = ColumnNameField()
    positive = ColumnNameField(required=False, help_text="The positive class, if there are more than two.")
