from collections.abc import Iterable
from typing import Any

from django.urls import reverse
from rest_framework import serializers

from models_app.api.serializers.base import ColumnNameField, StatusUrlField, VisibleIdField
from models_app.downloads import get_experiment_files
from models_app.models import Dataset, Experiment, Job
from models_app.models.base import MAX_SEED
from models_app.services.experiments import MULTILABEL_METRICS
from wixlib.comparison.arms import DRAWN_BY_CHOICES
from wixlib.impute import METHODS
from wixlib.impute.methods import MAX_IMPUTATIONS
from wixlib.multilabel import IMPUTERS, LEARNERS


class ExperimentSummarySerializer(serializers.ModelSerializer):
    owner = serializers.CharField(source="owner.username")
    state = serializers.ChoiceField(Job.State.values, source="job.state", allow_null=True)
    error = serializers.CharField(source="job.error", allow_null=True)
    status_url = StatusUrlField()

    class Meta:
        model = Experiment
        fields = [
            *("id", "name", "kind", "dataset", "owner", "created_at", "state", "error", "status_url"),
            *("seed", "parameters", "data_hash"),
        ]


class ReportTableSerializer(serializers.Serializer):
    key = serializers.CharField()
    title = serializers.CharField()
    columns = serializers.ListField(child=serializers.CharField())
    rows = serializers.ListField(child=serializers.ListField())
    note = serializers.CharField()
    marked = serializers.ListField(child=serializers.IntegerField(), help_text="Indices of highlighted rows.")


class ReportSerializer(serializers.Serializer):
    summary = serializers.DictField(help_text="The output of the matching command with --json.")
    findings = serializers.ListField(child=serializers.CharField())
    tables = ReportTableSerializer(many=True)


class ExperimentSerializer(ExperimentSummarySerializer):
    drawn_by = serializers.ChoiceField(list(DRAWN_BY_CHOICES), source="inputs.drawn_by", allow_null=True)
    model_ids = serializers.ListField(
        child=serializers.JSONField(),
        source="inputs.model_ids",
        allow_null=True,
        help_text="Integers, and the `label` of each drawing that the researcher made or imported.",
    )
    study_settings = serializers.DictField(
        source="inputs.study", allow_null=True, help_text="A snapshot from the start of the comparison."
    )
    report = ReportSerializer(allow_null=True)
    downloads = serializers.SerializerMethodField(help_text="URLs by filename.")

    class Meta(ExperimentSummarySerializer.Meta):
        fields = [
            *ExperimentSummarySerializer.Meta.fields,
            *("drawn_by", "model_ids", "study_settings", "versions", "report", "downloads"),
        ]

    def get_downloads(self, experiment: Experiment) -> dict[str, str]:
        request = self.context["request"]
        return {
            filename: request.build_absolute_uri(
                reverse("api-experiment-file", args=[experiment.pk, filename])
            )
            for filename in get_experiment_files(experiment)
        }


def _create_choice_list(choices: Iterable[str], help_text: str, **kwargs: Any) -> serializers.ListField:
    child = serializers.ChoiceField(list(choices))
    return serializers.ListField(
        child=child, required=False, min_length=1, max_length=50, help_text=help_text, **kwargs
    )


def _create_column_list(help_text: str) -> serializers.ListField:
    return serializers.ListField(child=ColumnNameField(), required=False, help_text=help_text)


class TableExperimentSerializer(serializers.Serializer):
    dataset = VisibleIdField(queryset=Dataset.objects.all())
    name = serializers.CharField(max_length=200, required=False)
    seed = serializers.IntegerField(min_value=0, max_value=MAX_SEED, default=0)
    group_column = ColumnNameField(
        required=False, help_text="Each row's subject, or “none”. Detected by default."
    )
    time_column = ColumnNameField(
        required=False, help_text="Each row's time, or “none”. Detected by default."
    )
    include = _create_column_list("Columns that the learners keep even if they give the target away.")


class ImputationSerializer(TableExperimentSerializer):
    methods = _create_choice_list(METHODS, "All by default. The first fills the table.")
    hide = serializers.FloatField(
        min_value=0.01, max_value=0.9, default=0.1, help_text="The fraction of cells to hide."
    )
    target = ColumnNameField(
        required=False, help_text="Withheld from the imputers. A learner predicts it from the filled rows."
    )
    no_target = serializers.BooleanField(
        required=False, help_text="Let columns that could be a class label predict fills without a target."
    )
    imputations = serializers.IntegerField(
        min_value=2,
        max_value=MAX_IMPUTATIONS,
        required=False,
        help_text="Tables to draw for imputations.csv.",
    )
    column = ColumnNameField(required=False, help_text="The column for the curve and surface figures.")
    ignore = _create_column_list("Columns that are neither read nor filled.")
    iterative = serializers.BooleanField(default=False, help_text="Also compare with IterativeImputer.")


class MultiLabelSerializer(TableExperimentSerializer):
    labels = _create_column_list("Defaults to the labels that the file declares.")
    ignore = _create_column_list("Columns withheld from the learners.")
    learners = _create_choice_list(["auto", "all", *LEARNERS], "The learners and blends.", default=["auto"])
    members = _create_choice_list(LEARNERS, "The learners that the blends combine.")
    optimize = serializers.ChoiceField(
        list(MULTILABEL_METRICS), default="hamming", help_text="The metric that the predictor optimizes."
    )
    tune = serializers.BooleanField(default=True, help_text="Cross-validate each learner's grid.")
    imputers = _create_choice_list(IMPUTERS, "Fitted inside each fold.")
