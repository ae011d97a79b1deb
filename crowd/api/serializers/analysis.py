"""Bodies of the comparison of conditions and of the planner."""

from rest_framework import serializers

from crowd.services.planning import PlanOptionsSchema
from wixlib.studies.skill import SKILL_DESCRIPTION


class ConditionQuerySerializer(serializers.Serializer):
    drawn_by = serializers.ChoiceField(
        ["people", "simulated"], required=False, help_text="By default people, if any has closed a plot."
    )


class ConditionGroupSerializer(serializers.Serializer):
    condition = serializers.CharField()
    participants = serializers.IntegerField()
    plots = serializers.IntegerField(help_text="Including those given up.")
    given_up = serializers.IntegerField()
    mean_skill = serializers.FloatField(allow_null=True, help_text=SKILL_DESCRIPTION)
    sd = serializers.FloatField(allow_null=True)


class ConditionDifferenceSerializer(serializers.Serializer):
    first = serializers.CharField()
    second = serializers.CharField()
    difference = serializers.FloatField(help_text="In mean skill: first minus second.")
    ci95 = serializers.ListField(child=serializers.FloatField(), allow_null=True)
    hedges_g = serializers.FloatField(allow_null=True)
    p_value = serializers.FloatField(help_text="Adjusted for the number of pairs, like the interval.")
    clear = serializers.BooleanField()


class ConditionTestSerializer(serializers.Serializer):
    groups = ConditionGroupSerializer(many=True)
    p_value = serializers.FloatField(allow_null=True, help_text="Of any difference between the conditions.")
    clear = serializers.BooleanField()
    differences = ConditionDifferenceSerializer(many=True)


class ConditionAnalysisSerializer(ConditionTestSerializer):
    simulated = serializers.BooleanField(help_text="If so, names and instructions had no effect.")
    exclusion_rules = serializers.ListField(child=serializers.CharField())
    without_rules = ConditionTestSerializer(allow_null=True, help_text="Null if there are no rules.")


class StudySizeSerializer(serializers.Serializer):
    participants = serializers.IntegerField(help_text="Over all conditions.")
    cost = serializers.DecimalField(None, 2, help_text="With every bonus, and fees.")
    fees = serializers.DecimalField(None, 2)


class PowerPointSerializer(StudySizeSerializer):
    power = serializers.FloatField()


class PlanSerializer(PlanOptionsSchema):
    simulated = serializers.BooleanField(help_text="Always true: a plan rests on simulated drawers.")
    currency = serializers.CharField()
    condition_count = serializers.IntegerField()
    plots_per_visit = serializers.IntegerField()
    pilot_participants = serializers.IntegerField()
    pilot_difference = serializers.FloatField(help_text="The difference that the simulated drawers showed.")
    required = StudySizeSerializer(allow_null=True, help_text="Null if no size reaches `power`.")  # type: ignore[assignment]
    curve = PowerPointSerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField())
