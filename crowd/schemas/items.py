"""The structure of a study's JSON fields, as serializers."""

import math
from typing import Any

from rest_framework import serializers

from crowd.schemas.constants import (
    DISPLAY_DIMENSIONS,
    INPUT_DEVICES,
    MAX_OPTIONS,
    MAX_SCALE_POINTS,
    MAX_TEXT_LENGTH,
    QUESTION_STAGES,
    QUESTION_TYPES,
    SHOWN_POINT_RANGE,
)


class TelemetrySchema(serializers.Serializer):
    """The task page's totals for one task: edits by input device, score requests, and sizes in CSS pixels."""

    def get_fields(self) -> dict[str, serializers.Field]:
        return {
            name: serializers.IntegerField(min_value=0, max_value=10**9, required=False)
            for name in (*INPUT_DEVICES, "scores", *DISPLAY_DIMENSIONS)
        }


class StrictSchema(serializers.Serializer):
    """Rejects unknown keys: a misspelt override would silently make two conditions identical."""

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        values = super().to_internal_value(data)
        if unknown_keys := data.keys() - self.fields.keys():
            message = f"Unknown key. Expected one of: {', '.join(self.fields)}."
            raise serializers.ValidationError(dict.fromkeys(sorted(unknown_keys), message))
        return values


class ConditionSchema(StrictSchema):
    """A name, and the study settings that it overrides."""

    # The name is also that of the condition's sequence of rounds, so the dry run's is reserved.
    name = serializers.RegexField(
        r"^(?!dry-run)", max_length=40, error_messages={"invalid": "This name is reserved."}
    )
    hide_names = serializers.BooleanField(required=False)
    instructions = serializers.CharField(max_length=MAX_TEXT_LENGTH, required=False, allow_blank=True)
    shown_points = serializers.IntegerField(
        min_value=SHOWN_POINT_RANGE[0], max_value=SHOWN_POINT_RANGE[1], required=False
    )


class QuestionSchema(StrictSchema):
    name = serializers.SlugField(max_length=40, help_text="Identifies the question in exports.")
    stage = serializers.ChoiceField(list(QUESTION_STAGES))
    type = serializers.ChoiceField(list(QUESTION_TYPES))
    text = serializers.CharField(max_length=500)
    required = serializers.BooleanField(default=False)  # type: ignore[assignment]
    options = serializers.ListField(
        child=serializers.CharField(max_length=200),
        max_length=MAX_OPTIONS,
        required=False,
        help_text="A choice's options, or the labels of a scale's two ends.",
    )
    minimum = serializers.FloatField(
        required=False, help_text="Of a number or a scale. A scale defaults to 1."
    )
    maximum = serializers.FloatField(
        required=False, help_text="Of a number or a scale. A scale defaults to 5."
    )

    def validate(self, question: dict[str, Any]) -> dict[str, Any]:
        options = question.get("options", [])
        if question["type"] == "scale":
            question = {"minimum": 1, "maximum": 5} | question
        minimum, maximum = question.get("minimum", -math.inf), question.get("maximum", math.inf)
        if not minimum < maximum:
            raise serializers.ValidationError({"maximum": "Must be greater than the minimum."})
        if question["type"] == "choice" and not 2 <= len(set(options)) == len(options):
            raise serializers.ValidationError({"options": "A choice needs at least two distinct options."})
        if question["type"] == "scale":
            if minimum % 1 or maximum % 1 or maximum - minimum >= MAX_SCALE_POINTS:
                message = f"A scale has integer ends and at most {MAX_SCALE_POINTS} points."
                raise serializers.ValidationError({"maximum": message})
            if len(options) not in (0, 2):
                raise serializers.ValidationError({"options": "A scale takes two end labels, or none."})
        return question
