"""Request and response bodies of the study endpoints."""

from rest_framework import serializers

from crowd import schemas
from crowd.models import Study
from crowd.models.studies import ALL_COLUMNS_HELP, DESIGN_FIELDS, SETTING_HELP_TEXTS, STUDY_FIELDS
from crowd.selectors.recruitments import get_entry_url, get_study_link
from crowd.selectors.studies import get_locked_settings
from crowd.validators import GridSerializer
from models_app.api.serializers.base import ColumnNameField, StatusUrlField, VisibleIdField
from models_app.models import Dataset, Problem
from models_app.models.base import MAX_SEED
from models_app.selectors.problems import MODEL_SOURCES, is_outdated
from models_app.services.phis import MAX_SIMULATED_MODELS
from models_app.services.problems import PROBLEM_FIELDS
from wixlib.boosting.choices import LEARNERS, SEARCHES
from wixlib.comparison.arms import ARMS, MAX_REPEATS, REPEATS_HELP
from wixlib.impute import METHODS
from wixlib.tables.limits import MAX_COLUMNS


class ProblemSettingsSerializer(serializers.ModelSerializer):
    target = ColumnNameField()
    positive = ColumnNameField(allow_blank=True)
    ignore = serializers.ListField(child=ColumnNameField(), max_length=MAX_COLUMNS)
    include = serializers.ListField(child=ColumnNameField(), max_length=MAX_COLUMNS)
    group_column = ColumnNameField(allow_blank=True)
    time_column = ColumnNameField(allow_blank=True)
    picked_pairs = serializers.ListField(child=serializers.ListField(child=ColumnNameField()))
    imputer = serializers.ChoiceField(list(METHODS), allow_blank=True)

    class Meta:
        model = Problem
        fields = PROBLEM_FIELDS


class StudySettingsSerializer(serializers.ModelSerializer):
    conditions = serializers.ListField(child=schemas.ConditionSchema(), max_length=schemas.MAX_CONDITIONS)
    questions = serializers.ListField(child=schemas.QuestionSchema(), max_length=schemas.MAX_QUESTIONS)
    column_descriptions = serializers.DictField(child=serializers.CharField())
    exclusion_rules = serializers.ListField(
        child=serializers.ChoiceField(schemas.Flag.values), max_length=len(schemas.Flag)
    )
    excluded_studies = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**63 - 1),
        max_length=schemas.MAX_EXCLUDED_STUDIES,
    )

    class Meta:
        model = Study
        fields = STUDY_FIELDS + DESIGN_FIELDS


class StudyChangeSerializer(serializers.Serializer):
    def get_fields(self) -> dict[str, serializers.Field]:
        fields = ProblemSettingsSerializer().get_fields() | StudySettingsSerializer().get_fields()
        for name, field in fields.items():
            field.required, field.help_text = False, SETTING_HELP_TEXTS[name]
        return fields


class NewStudySerializer(StudyChangeSerializer):
    def get_fields(self) -> dict[str, serializers.Field]:
        fields = {"dataset": VisibleIdField(queryset=Dataset.objects.all()), **super().get_fields()}
        fields["target"].required = True
        return fields


class LeakSerializer(serializers.Serializer):
    column = serializers.CharField()
    reason = serializers.CharField()
    left_out = serializers.BooleanField()


class StudySummarySerializer(serializers.ModelSerializer):
    owner = serializers.CharField(source="owner.username")
    dataset = serializers.IntegerField(source="problem.dataset_id")
    target = serializers.CharField(source="problem.target")
    protocol = serializers.CharField(source="problem.protocol")
    ready = serializers.BooleanField(source="problem.is_ready", help_text="Whether its plots are selected.")
    error = serializers.CharField(source="problem.job.error", allow_null=True)
    error_field = serializers.CharField(
        source="problem.job.error_field", allow_null=True, help_text="The setting that resolves `error`."
    )
    status_url = StatusUrlField("problem.job_id")
    link = serializers.SerializerMethodField(help_text="The entry URL for workers, without a query string.")
    participant_link = serializers.SerializerMethodField(
        help_text="`link`, with any ID parameter to append to."
    )
    places_taken = serializers.IntegerField(source="reserved_slot_count", read_only=True)
    people_models = serializers.IntegerField(source="participant_model_count")
    simulated_models = serializers.IntegerField(source="simulated_model_count")

    class Meta:
        model = Study
        fields = [
            *("id", "name", "state", "dataset", "target", "protocol", "owner", "created_at", "ready"),
            *("error", "error_field", "status_url", "link", "participant_link", "places", "places_taken"),
            *("people_models", "simulated_models"),
        ]

    def get_link(self, study: Study) -> str:
        return get_entry_url(self.context["request"], study)

    def get_participant_link(self, study: Study) -> str:
        return get_study_link(self.context["request"], study)


class StudySerializer(StudySummarySerializer):
    positive = serializers.CharField(source="problem.positive")
    ignore = serializers.ListField(child=serializers.CharField(), source="problem.ignore")
    include = serializers.ListField(child=serializers.CharField(), source="problem.include")
    group_column = serializers.CharField(source="problem.group_column")
    time_column = serializers.CharField(source="problem.time_column")
    keep_leaks = serializers.BooleanField(source="problem.keep_leaks")
    imputer = serializers.CharField(source="problem.imputer")
    train_rows = serializers.IntegerField(source="problem.train_rows")
    pair_count = serializers.IntegerField(source="problem.pair_count", allow_null=True)
    picked_pairs = serializers.ListField(
        child=serializers.ListField(child=serializers.CharField()), source="problem.picked_pairs"
    )
    heldout_looks = serializers.IntegerField(
        source="problem.heldout_look_count", help_text="The comparisons ever started, even if deleted."
    )
    seed = serializers.IntegerField(source="problem.seed")
    classes = serializers.ListField(
        child=serializers.CharField(), source="problem.classes", help_text="Of two, the second is positive."
    )
    training_count = serializers.IntegerField(source="problem.training_count")
    heldout_count = serializers.IntegerField(source="problem.heldout_count")
    data_hash = serializers.CharField(source="problem.data_hash")
    notes = serializers.ListField(child=serializers.CharField(), source="problem.notes")
    leaks = LeakSerializer(many=True, source="problem.leaks")
    outdated = serializers.SerializerMethodField(help_text="Whether its plots predate a change to the table.")
    locked = serializers.SerializerMethodField(help_text="Maps each locked setting to the reason.")

    class Meta(StudySummarySerializer.Meta):
        fields = [
            *dict.fromkeys([*StudySummarySerializer.Meta.fields, *PROBLEM_FIELDS, *STUDY_FIELDS]),
            *DESIGN_FIELDS,
            *("classes", "training_count", "heldout_count", "data_hash", "notes", "leaks"),
            *("heldout_looks", "outdated", "locked"),
        ]

    def get_outdated(self, study: Study) -> bool:
        return is_outdated(study.problem)

    def get_locked(self, study: Study) -> dict[str, str]:
        return {name: reason.value for name, reason in get_locked_settings(study).items()}


class ComparisonSerializer(serializers.Serializer):
    arms = serializers.ListField(
        child=serializers.ChoiceField(list(ARMS)),
        min_length=1,
        max_length=len(ARMS),
        required=False,
        help_text="By default, the protocol's. Any drawn arm adds random_boxes as a control.",
    )
    learner = serializers.ChoiceField(list(LEARNERS), required=False, help_text="By default, xgboost.")
    search = serializers.ChoiceField(list(SEARCHES), required=False, help_text="By default, the protocol's.")
    repeats = serializers.IntegerField(
        min_value=1, max_value=MAX_REPEATS, required=False, help_text=REPEATS_HELP
    )
    grid = GridSerializer(required=False, help_text="Replaces any of the lists in XGBoost's grid.")
    drawn_by = serializers.ChoiceField(
        list(MODEL_SOURCES),
        required=False,
        help_text="By default the first of people, researcher, imported and simulated with a used model.",
    )
    name = serializers.CharField(max_length=200, required=False)
    seed = serializers.IntegerField(
        min_value=0, max_value=MAX_SEED, required=False, help_text="By default, the study's."
    )


class SimulationSerializer(serializers.Serializer):
    models = serializers.IntegerField(
        min_value=1,
        max_value=MAX_SIMULATED_MODELS,
        required=False,
        help_text="The total number of used simulated models to reach. By default, the protocol's.",
    )


class PreviewRequestSerializer(serializers.Serializer):
    condition = serializers.CharField(default="", help_text="By default, a random one.")


class PreviewSerializer(serializers.Serializer):
    url = serializers.URLField(help_text="A visit that stores no model and takes no place.")


class ArchiveExportSerializer(serializers.Serializer):
    all_columns = serializers.BooleanField(default=False, help_text=ALL_COLUMNS_HELP)


class ArchiveUploadSerializer(serializers.Serializer):
    file = serializers.FileField(max_length=255)
