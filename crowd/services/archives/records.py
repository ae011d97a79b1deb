"""The schema of an archive's study.json, used both to write it and to validate an import.

Every key is part of the stored format and is spelled out here. When a model field is renamed, keep the key
and give it a `source`. Only these keys are exported, so no completion code, token or platform ID is.
"""

from typing import Any

from django.db import connection
from rest_framework import serializers

from crowd import schemas
from crowd.drawing.edits import MAX_LOG_ITEMS, replay
from crowd.models import AttentionTask, DrawingTask, SimulatedParticipant, Study, Visit
from crowd.services.exclusions import MAX_REASON_LENGTH
from crowd.validators import LIMITED_FIELDS, GridSerializer
from models_app.models import ExpertDrawing, Pair, Phi, Problem, Round
from wixlib.boosting.choices import LEARNERS, SEARCHES
from wixlib.boxes import MAX_BOXES, DrawnModel, parse_boxes
from wixlib.boxes.protocols import PROTOCOLS
from wixlib.comparison.arms import ARMS, MAX_REPEATS
from wixlib.impute import METHODS
from wixlib.tables.limits import MAX_COLUMNS
from wixlib.tables.target import MAX_CLASSES

FORMAT_VERSION = 1
MANIFEST_KIND = "wixlib study"
MAX_MODELS = 1_000_000  # and as many workers, which is the most places that a study has
MAX_COMPARISONS = 1000
_, MAX_STORED_INTEGER = connection.ops.integer_field_range("PositiveIntegerField")
PART_NAMES = ("training", "heldout", "unused")

VERBATIM: dict[str, Any] = {"trim_whitespace": False}  # whitespace in a column or class name is significant
RATE: dict[str, Any] = {"min_value": 1e-9, "max_value": 1 - 1e-9}
NET_SCORE: dict[str, Any] = {"min_value": -1.001, "max_value": 1.001}
SKILL: dict[str, Any] = {"min_value": -100, "max_value": 100}
REASON: dict[str, Any] = {"max_length": MAX_REASON_LENGTH, "allow_blank": True}


def get_split_prefix(number: int) -> str:
    """Return the directory of a split's members. The study's current split has the number 0."""
    return f"earlier/{number}/" if number else ""


class BoxesField(serializers.JSONField):
    def to_internal_value(self, data: Any) -> list[dict[str, Any]]:
        return [box.to_json() for box in parse_boxes(data)]


class DrawnModelField(serializers.JSONField):
    def to_internal_value(self, data: Any) -> Any:
        return DrawnModel.from_json(data)


class LeakRecord(serializers.Serializer):
    column = serializers.CharField()
    reason = serializers.CharField()
    left_out = serializers.BooleanField()


def _create_names_field(**kwargs: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(allow_blank=True, **VERBATIM), **kwargs)


class SettingsRecord(serializers.ModelSerializer):
    """0.1.0 stored settings beyond their limits. The importer keeps such a value, and reports it."""

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        for name in fields.keys() & LIMITED_FIELDS.keys():
            fields[name] = serializers.IntegerField(
                min_value=0, max_value=MAX_STORED_INTEGER, required=False, allow_null=fields[name].allow_null
            )
        return fields


class StructureRecord(serializers.Serializer):
    group_column = serializers.CharField(allow_blank=True, **VERBATIM)
    time_column = serializers.CharField(allow_blank=True, **VERBATIM)
    groups = serializers.CharField(required=False, allow_blank=True)
    times = serializers.CharField(required=False, allow_blank=True)


class SplitRecord(serializers.Serializer):
    """The schema of split.json. "structures" has one item for each of PART_NAMES that is present."""

    target = serializers.CharField(**VERBATIM)
    classes = _create_names_field(min_length=2, max_length=MAX_CLASSES)
    positive_rate = serializers.FloatField(**RATE)
    multiclass_priors = serializers.ListField(child=serializers.FloatField(**RATE), required=False)
    notes = _create_names_field()
    leaks = LeakRecord(many=True, required=False)
    training_rows = serializers.DictField(required=False)
    has_test_table = serializers.BooleanField(required=False)
    test_overlap_count = serializers.IntegerField(min_value=0, required=False)
    reserves_test_rows = serializers.BooleanField(required=False)
    structures = serializers.ListField(child=StructureRecord(), min_length=2, max_length=len(PART_NAMES))


class ProblemRecord(SettingsRecord):
    target = serializers.CharField(**VERBATIM)
    positive = serializers.CharField(required=False, allow_blank=True, **VERBATIM)
    ignore = _create_names_field(max_length=MAX_COLUMNS, required=False)
    include = _create_names_field(max_length=MAX_COLUMNS, required=False)
    group_column = serializers.CharField(required=False, allow_blank=True, **VERBATIM)
    time_column = serializers.CharField(required=False, allow_blank=True, **VERBATIM)
    imputer = serializers.ChoiceField(list(METHODS), required=False, allow_blank=True)
    classes = _create_names_field(min_length=2, max_length=MAX_CLASSES)
    notes = _create_names_field()
    leaks = LeakRecord(many=True)
    picked_pairs = serializers.ListField(
        child=_create_names_field(min_length=2, max_length=2), required=False
    )

    class Meta:
        model = Problem
        fields = [
            *("target", "positive", "ignore", "keep_leaks", "protocol", "imputer", "train_rows"),
            *("pair_count", "seed", "classes", "notes", "leaks", "data_hash"),
            *("include", "group_column", "time_column", "picked_pairs", "heldout_look_count"),
        ]


class StudyRecord(SettingsRecord):
    state = serializers.ChoiceField(Study.State.values)
    conditions = serializers.ListField(
        child=schemas.ConditionSchema(), validators=[schemas.validate_conditions], required=False
    )
    exclusion_rules = serializers.ListField(validators=[schemas.validate_exclusion_rules], required=False)
    questions = serializers.ListField(
        child=schemas.QuestionSchema(), validators=[schemas.validate_questions], required=False
    )

    class Meta:
        model = Study
        fields = [
            *("name", "places", "plots_per_visit", "consent", "hide_names"),
            *("conditions", "instructions", "data_description", "column_descriptions", "shown_points"),
            *("questions", "debrief", "attention_plots", "exclusion_rules"),
            *("effort_seconds", "effort_edits", "expiry_minutes", "stop_at_plateau", "state"),
        ]


class RoundRecord(serializers.ModelSerializer):
    issued_count = serializers.IntegerField(min_value=0, max_value=2**31 - 1, default=0)

    class Meta:
        model = Round
        fields = ["sequence", "number", "drawing_count", "loss", "accuracy", "simulated", "issued_count"]
        extra_kwargs = {"accuracy": {"min_value": 0, "max_value": 1}}


class PairRecord(serializers.ModelSerializer):
    # An index into "rounds", or null in the pool.
    round = serializers.IntegerField(source="round_id", min_value=0, allow_null=True, default=None)

    class Meta:
        model = Pair
        fields = ["x", "y", "score", "round", "conditions", "sample"]
        extra_kwargs = {"x": VERBATIM, "y": VERBATIM}


class ModelRecord(serializers.ModelSerializer):
    pair = serializers.IntegerField(source="pair_id", min_value=0)  # an index into "pairs"
    boxes = BoxesField()
    model = DrawnModelField()
    exclusion = serializers.CharField(**REASON)

    class Meta:
        model = Phi
        fields = [
            *("pair", "task_seed", "boxes", "model", "sequence"),
            *("exclusion", "excluded_alone", "seconds", "created_at"),
        ]


class BaseTaskRecord(serializers.ModelSerializer):
    boxes = BoxesField()
    telemetry = schemas.TelemetrySchema(required=False)

    class Meta:
        fields = [
            *("seed", "state", "boxes", "edits", "revision", "bar_accuracy", "seconds"),
            *("telemetry", "score_count", "opened_at", "closed_at"),
        ]

    def validate_edits(self, edits: Any) -> Any:
        # The last step may exceed the limit by one drawing and its three leading numbers.
        if sum(map(len, edits.get("steps", ()))) > MAX_LOG_ITEMS + MAX_BOXES + 3:
            raise serializers.ValidationError(f"The edit log exceeds {MAX_LOG_ITEMS} items.")
        for edit in replay(DrawingTask(edits=edits)):
            serializers.FloatField().run_validation(edit["seconds"])
            parse_boxes(edit["boxes"])
        return edits


class ExpertDrawingRecord(serializers.ModelSerializer):
    # An index into "expert_drawings", below the drawing's own.
    parent = serializers.IntegerField(source="parent_id", min_value=0, allow_null=True)  # type: ignore[assignment]
    boxes = BoxesField()
    model = DrawnModelField()

    class Meta:
        model = ExpertDrawing
        fields = ["source", "parent", "boxes", "model", "revision", "has_unknown_rows", "created_at"]
        extra_kwargs = {"source": {"required": True}}


class TaskRecord(BaseTaskRecord):
    pair = serializers.IntegerField(source="pair_id", min_value=0)  # an index into "pairs"
    model = serializers.IntegerField(source="phi_id", min_value=0, allow_null=True)  # an index into "models"

    class Meta:
        model = DrawingTask
        fields = ["pair", "model", "earned_bonus", "net_score", "machine_score", *BaseTaskRecord.Meta.fields]
        extra_kwargs = {"net_score": NET_SCORE, "machine_score": NET_SCORE}


class AttentionTaskRecord(BaseTaskRecord):
    class Meta:
        model = AttentionTask
        fields = ["passed", *BaseTaskRecord.Meta.fields]


class VisitRecord(serializers.ModelSerializer):
    number = serializers.IntegerField(min_value=1, max_value=2**62, required=False)
    tasks = TaskRecord(many=True)
    attention_tasks = AttentionTaskRecord(many=True, required=False)
    flags = serializers.DictField(
        child=serializers.CharField(max_length=MAX_REASON_LENGTH),
        validators=[lambda flags: schemas.validate_exclusion_rules(list(flags))],
        required=False,
        allow_null=True,
    )
    answers = serializers.DictField(child=serializers.DictField(), required=False)
    exclusion = serializers.CharField(**REASON)

    class Meta:
        model = Visit
        fields = [
            *("number", "state", "simulated", "plots", "exclusion", "condition", "answers"),
            *("arrived_at", "started_at", "finished_at", "tasks", "attention_tasks", "flags"),
        ]
        extra_kwargs = {"plots": {"source": "plot_count"}}


class SimulatedParticipantRecord(serializers.ModelSerializer):
    class Meta:
        model = SimulatedParticipant
        fields = ["label", "condition", "skill", "plot_count", "abandoned_count"]
        extra_kwargs = {"skill": SKILL}


class ParametersRecord(serializers.Serializer):
    arms = serializers.ListField(
        child=serializers.ChoiceField(list(ARMS)), min_length=1, max_length=len(ARMS), required=False
    )
    learner = serializers.ChoiceField(list(LEARNERS), required=False)
    search = serializers.ChoiceField(list(SEARCHES), required=False)
    grid = GridSerializer(required=False)
    repeats = serializers.IntegerField(min_value=1, max_value=MAX_REPEATS, required=False)
    drawn_by = serializers.ChoiceField(["mixed", "pooled"], required=False)


class EarlierProblemRecord(serializers.Serializer):
    """The settings of a comparison that predates a change of plots. Its rows are in earlier/NUMBER/."""

    number = serializers.IntegerField(min_value=1, max_value=MAX_COMPARISONS)
    protocol = serializers.ChoiceField(list(PROTOCOLS))
    imputer = serializers.ChoiceField(list(METHODS), allow_blank=True)
    seed = serializers.IntegerField(min_value=0)
    ignore = _create_names_field(max_length=MAX_COLUMNS)
    data_hash = serializers.CharField(max_length=64, allow_blank=True)


class ProvenanceRecord(serializers.Serializer):
    look_number = serializers.IntegerField(min_value=1, max_value=MAX_STORED_INTEGER)
    imported_count = serializers.IntegerField(min_value=0, max_value=MAX_MODELS)
    unknown_rows = serializers.BooleanField()


class CohortParticipantRecord(serializers.Serializer):
    participant = serializers.JSONField()
    condition = serializers.CharField(max_length=40, allow_blank=True)
    skill = serializers.FloatField(**SKILL)
    plots = serializers.IntegerField(min_value=0)
    given_up = serializers.IntegerField(min_value=0)
    flagged = serializers.BooleanField()
    excluded = serializers.BooleanField()


class CohortRecord(serializers.Serializer):
    conditions = _create_names_field(max_length=schemas.MAX_CONDITIONS)
    exclusion_rules = _create_names_field()
    simulated = serializers.BooleanField()
    participants = serializers.ListField(child=CohortParticipantRecord(), max_length=MAX_MODELS)
    excluded_models = serializers.ListField(child=DrawnModelField(), max_length=MAX_MODELS)


class ComparisonRecord(serializers.Serializer):
    """Holds a copy of its models. "places" has their indices in the study's, or null for deleted ones."""

    name = serializers.CharField(max_length=200)
    seed = serializers.IntegerField(min_value=0, max_value=MAX_STORED_INTEGER)
    parameters = ParametersRecord()
    provenance = ProvenanceRecord(required=False)
    earlier_problem = EarlierProblemRecord(required=False)
    cohort = CohortRecord(required=False)
    manual_exclusion_count = serializers.IntegerField(min_value=1, max_value=MAX_MODELS, required=False)
    models = serializers.ListField(child=DrawnModelField(), min_length=1, max_length=MAX_MODELS)
    places = serializers.ListField(
        source="model_indices",
        child=serializers.IntegerField(min_value=0, allow_null=True),
        max_length=MAX_MODELS,
    )


class ArchiveRecord(serializers.Serializer):
    dataset = serializers.CharField(max_length=200)
    study = StudyRecord()
    problem = ProblemRecord()
    positive_rate = serializers.FloatField(**RATE)
    uses_table = serializers.BooleanField(default=False)  # whether the split was made from table.parquet
    rounds = serializers.ListField(child=RoundRecord(), max_length=MAX_MODELS, default=list)
    pairs = serializers.ListField(child=PairRecord(), min_length=1, max_length=MAX_MODELS)
    models = serializers.ListField(child=ModelRecord(), max_length=MAX_MODELS)
    expert_drawings = serializers.ListField(child=ExpertDrawingRecord(), max_length=MAX_MODELS, default=list)
    workers = serializers.ListField(source="visits", child=VisitRecord(), max_length=MAX_MODELS)
    simulated_participants = serializers.ListField(
        child=SimulatedParticipantRecord(), max_length=MAX_MODELS, default=list
    )
    comparisons = serializers.ListField(child=ComparisonRecord(), max_length=MAX_COMPARISONS)
