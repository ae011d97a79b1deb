"""Response bodies for a study's progress, pairs, models and participants."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from crowd.drawing.edits import replay
from crowd.filters import MODEL_STATUSES, VISIT_FLAGS
from crowd.models import Visit
from crowd.selectors.drawings import VisitSummary, get_model_task, get_model_view
from crowd.selectors.progress import ModelCounts
from crowd.selectors.skills import get_skills
from crowd.services.exclusions import MAX_REASON_LENGTH
from models_app.models import Pair, Phi
from wixlib.studies.skill import SKILL_DESCRIPTION

CONDITIONS_HELP_TEXT = "A nested plot has only the rows that meet these, as in the drawings format."


class StatusCountsSerializer(serializers.Serializer):
    drawn = serializers.IntegerField(source="total")
    used = serializers.IntegerField()
    unused = serializers.IntegerField(help_text="Failed the hidden test.")
    excluded = serializers.IntegerField()


class ModelCountsSerializer(serializers.Serializer):
    people = StatusCountsSerializer()
    simulated = StatusCountsSerializer()


class FunnelSerializer(serializers.Serializer):
    arrived = serializers.IntegerField(help_text="On an anonymous link, only those who agree are recorded.")
    agreed = serializers.IntegerField()
    finished = serializers.IntegerField()
    paid = serializers.IntegerField()
    declined = serializers.IntegerField()
    working = serializers.IntegerField()
    expired = serializers.IntegerField()
    scripted = serializers.IntegerField(source="simulated", help_text="The number of simulated arrivals.")


class RoundSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    drawing_count = serializers.IntegerField()
    loss = serializers.FloatField(help_text="The scorecard's log loss on training rows that no worker saw.")
    accuracy = serializers.FloatField(help_text="Its balanced accuracy on the same rows.")


class LearningCurveSerializer(serializers.Serializer):
    sequence = serializers.CharField(help_text='"dry-run" for the dry run.')
    simulated = serializers.BooleanField()
    has_plateaued = serializers.BooleanField(help_text="Whether more drawings have stopped helping.")
    rounds = RoundSerializer(many=True)


class FlagCountsSerializer(serializers.Serializer):
    flagged = serializers.IntegerField(help_text="Workers with any quality flag.")
    included = serializers.IntegerField(help_text="Flagged workers whose drawings still count as people's.")
    by_flag = serializers.DictField(child=serializers.IntegerField())


class ProgressSerializer(serializers.Serializer):
    flags = FlagCountsSerializer(source="flag_counts")
    learning_curves = LearningCurveSerializer(many=True, help_text="Empty unless the protocol is adaptive.")
    funnel = FunnelSerializer()
    models = ModelCountsSerializer(source="model_counts")
    median_seconds = serializers.FloatField(allow_null=True, help_text="Per plot, without the speed flag.")
    hourly_pay = serializers.FloatField(
        source="recruitment_summary.hourly_rate",
        allow_null=True,
        help_text="The median, without the speed flag.",
    )
    currency = serializers.CharField(source="recruitment_summary.recruitment.currency", allow_null=True)


class PairSerializer(serializers.ModelSerializer):
    round = serializers.IntegerField(source="round.number", default=0, help_text="0 for the pool.")
    conditions = serializers.ListField(child=serializers.DictField(), help_text=CONDITIONS_HELP_TEXT)
    models = serializers.SerializerMethodField()

    class Meta:
        model = Pair
        fields = ["id", "rank", "x", "y", "score", "round", "conditions", "models"]

    @extend_schema_field(ModelCountsSerializer)
    def get_models(self, pair: Pair) -> Any:
        return ModelCountsSerializer(self.context["counts_by_pair"].get(pair.pk, ModelCounts())).data


class AgreementSerializer(serializers.Serializer):
    models = serializers.IntegerField()
    votes = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()),
        help_text="A grid over the plot, bottom row first: positive votes minus negative votes. "
        "With more than two classes, the leading class's votes minus the runner-up's.",
    )
    labels = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()),
        required=False,
        help_text="With more than two classes, the index of each cell's leading class.",
    )


class PairPlotSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    plot = serializers.DictField(help_text="The axes, and a sample of points like the one a worker sees.")
    people = AgreementSerializer()
    simulated = AgreementSerializer()


class PhiSerializer(serializers.ModelSerializer):
    x = serializers.CharField(source="pair.x")
    y = serializers.CharField(source="pair.y")
    conditions = serializers.ListField(
        child=serializers.DictField(), source="pair.conditions", help_text=CONDITIONS_HELP_TEXT
    )
    worker = serializers.IntegerField(source="task.visit_id", allow_null=True)
    status = serializers.ChoiceField(list(MODEL_STATUSES))
    boxes = serializers.ListField(
        child=serializers.DictField(), source="model.boxes", help_text="In the columns' own units."
    )

    class Meta:
        model = Phi
        fields = [
            *("id", "pair", "x", "y", "worker", "simulated", "status", "exclusion"),
            *("accuracy", "coverage", "seconds", "created_at", "conditions", "boxes"),
        ]


class PhiDetailSerializer(PhiSerializer):
    plot = serializers.SerializerMethodField(help_text="The axes and points that were shown.")
    plot_boxes = serializers.ListField(
        child=serializers.DictField(), source="boxes", help_text="In plot coordinates, from 0 to 1."
    )
    replay = serializers.SerializerMethodField(help_text="The seconds and the plot boxes after each edit.")

    class Meta(PhiSerializer.Meta):
        fields = [*PhiSerializer.Meta.fields, "plot", "plot_boxes", "replay"]

    def get_plot(self, phi: Phi) -> dict[str, Any]:
        return get_model_view(phi.pair.problem.study, phi.pair, phi)

    def get_replay(self, phi: Phi) -> list[dict[str, Any]]:
        return [dict(edit) for edit in replay(task)] if (task := get_model_task(phi)) else []


class ParticipantVisitSerializer(serializers.ModelSerializer):
    models = serializers.SerializerMethodField()
    seconds = serializers.SerializerMethodField(help_text="The total time spent on plots.")
    skill = serializers.SerializerMethodField(help_text=SKILL_DESCRIPTION)
    flags = serializers.DictField(
        child=serializers.CharField(), allow_null=True, help_text="The evidence by flag. Null if unchecked."
    )
    excluded_by_rules = serializers.SerializerMethodField(help_text="The flags that a rule excludes.")
    input_device = serializers.SerializerMethodField(help_text="What made most edits. Empty if unreported.")
    display = serializers.SerializerMethodField(help_text="The screen's and window's size in CSS pixels.")

    class Meta:
        model = Visit
        fields = [
            *("id", "number", "study", "state", "condition", "answers", "simulated", "exclusion", "plots"),
            *("models", "seconds", "skill", "flags", "excluded_by_rules", "input_device", "display"),
            *("arrived_at", "started_at", "finished_at"),
        ]
        extra_kwargs = {"plots": {"source": "plot_count"}}

    def get_models(self, visit: Visit) -> int:
        return VisitSummary.from_visit(visit).model_count

    def get_skill(self, visit: Visit) -> float | None:
        return (self.context["skills"] if "skills" in self.context else get_skills([visit])).get(visit.pk)

    def get_excluded_by_rules(self, visit: Visit) -> list[str]:
        return VisitSummary.from_visit(visit).matching_rules

    def get_input_device(self, visit: Visit) -> str:
        return VisitSummary.from_visit(visit).input_device

    def get_display(self, visit: Visit) -> dict[str, int | None]:
        return VisitSummary.from_visit(visit).display_size

    def get_seconds(self, visit: Visit) -> float:
        return VisitSummary.from_visit(visit).seconds


class ExclusionSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH)


class VisitSelectionSerializer(serializers.Serializer):
    workers = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**63 - 1), max_length=10_000, required=False
    )
    flag = serializers.ChoiceField(list(VISIT_FLAGS), required=False, help_text="Instead of `workers`.")


class BulkExclusionSerializer(VisitSelectionSerializer, ExclusionSerializer):
    pass


class BulkResultSerializer(serializers.Serializer):
    count = serializers.IntegerField(help_text="The number of workers whose exclusion changed.")
