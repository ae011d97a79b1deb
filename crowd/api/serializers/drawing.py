"""Serializers of the drawing API.

The response serializers only generate the OpenAPI schema. `crowd.selectors.screens` builds JSON-ready
payloads, because passing a score or a plot's points through serializer fields costs more than computing them.
"""

import math
from typing import Any

from drf_spectacular.utils import inline_serializer
from rest_framework import serializers
from rest_framework.fields import BooleanField, CharField, ChoiceField, FloatField, IntegerField, ListField

from crowd.schemas import TelemetrySchema
from wixlib.boxes import MAX_BOXES, MAX_CLASSES, parse_boxes
from wixlib.errors import InputError

MAX_EDITS_PER_REQUEST = 50
MAX_NUMBER = 10**9
INTERVAL_HELP = "Low and high, in plot coordinates from 0 to 1. Null is unbounded."


class DrawingBoxSerializer(serializers.Serializer):
    label = ChoiceField(list(range(MAX_CLASSES)))  # type: ignore[assignment]
    x = ListField(child=FloatField(allow_null=True), min_length=2, max_length=2, help_text=INTERVAL_HELP)
    y = ListField(child=FloatField(allow_null=True), min_length=2, max_length=2, help_text=INTERVAL_HELP)


class BoxesField(ListField):
    """Validates with `parse_boxes`, as the library does. The child only describes the schema."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(child=DrawingBoxSerializer(), max_length=MAX_BOXES, **kwargs)

    def to_internal_value(self, data: Any) -> list[dict[str, Any]]:
        try:
            return [box.to_json() for box in parse_boxes(data)]
        except InputError as error:
            raise serializers.ValidationError(str(error)) from error


class SecondsField(FloatField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(min_value=0, max_value=MAX_NUMBER, help_text="Total time on this task.", **kwargs)

    def to_internal_value(self, data: Any) -> float:
        if math.isnan(seconds := super().to_internal_value(data)):
            self.fail("invalid")
        return seconds


class DrawingSerializer(serializers.Serializer):
    boxes = BoxesField()


class DrawingEditSerializer(serializers.Serializer):
    seconds = SecondsField()
    boxes = BoxesField(help_text="The whole drawing after the edit.")


class SaveEditsSerializer(serializers.Serializer):
    editor = serializers.SlugField(max_length=32, help_text="A random ID of the browser tab.")
    base = IntegerField(min_value=0, max_value=MAX_NUMBER, help_text="The revision that `edits` follow.")
    edits = ListField(child=DrawingEditSerializer(), max_length=MAX_EDITS_PER_REQUEST)
    seconds = SecondsField(default=0)
    telemetry = TelemetrySchema(required=False)


class GiveUpTaskSerializer(serializers.Serializer):
    seconds = SecondsField(default=0)
    telemetry = TelemetrySchema(required=False)


class SubmitTaskSerializer(GiveUpTaskSerializer):
    revision = IntegerField(min_value=0, max_value=MAX_NUMBER, help_text="The saved revision to submit.")


class DrawingRevisionSerializer(serializers.Serializer):
    revision = IntegerField()


class LiveScoreSerializer(serializers.Serializer):
    accuracy = FloatField(allow_null=True)
    coverage = FloatField()
    passes = BooleanField()
    missing = CharField(help_text="Why the drawing does not pass. Empty if it does.")


class DrawingAxisSerializer(serializers.Serializer):
    name = CharField()
    kind = CharField()
    edges = ListField(child=FloatField(), help_text="Each side of a box snaps to the nearest edge.")
    ticks = inline_serializer("AxisTick", {"at": FloatField(), "label": CharField()}, many=True)
    bands = inline_serializer(
        "AxisBand", {"from": FloatField(), "to": FloatField(), "label": CharField()}, many=True
    )
    missing = inline_serializer("AxisRange", {"from": FloatField(), "to": FloatField()}, allow_null=True)


class DrawingPlotSerializer(serializers.Serializer):
    x = DrawingAxisSerializer()
    y = DrawingAxisSerializer()
    points = ListField(child=ListField(child=FloatField()), help_text="The visible rows, as [x, y, class].")


class DrawingBoardSerializer(serializers.Serializer):
    plot = DrawingPlotSerializer()
    target = CharField()
    classes = ListField(child=CharField())
    min_accuracy = FloatField()
    min_coverage = FloatField()
    max_boxes = IntegerField()


class DrawingTaskSerializer(serializers.Serializer):
    id = IntegerField()
    boxes = DrawingBoxSerializer(many=True)
    revision = IntegerField()
    seconds = FloatField()
    telemetry = TelemetrySchema()
    can_swap = BooleanField()
    wait_seconds = IntegerField()
    effort_edits = IntegerField()
    bonus = inline_serializer(
        "BonusOffer",
        {"percent": IntegerField(), "amount": CharField(), "uses_test_rows": BooleanField()},
        allow_null=True,
    )


class DrawingEndingSerializer(serializers.Serializer):
    code = CharField(allow_null=True)
    instructions = CharField()
    redirect_url = CharField()


class ScreenSerializer(serializers.Serializer):
    stage = ChoiceField(["consent", "questionnaire", "practice", "drawing", "finished", "declined"])
    preview = BooleanField()
    plots = IntegerField()
    done = IntegerField()
    board = DrawingBoardSerializer(allow_null=True)
    task = DrawingTaskSerializer(allow_null=True)
    ending = DrawingEndingSerializer(allow_null=True)
    bonus_result = inline_serializer(
        "BonusResult",
        {"earned": BooleanField(), "message": CharField()},
        allow_null=True,
        help_text="Of the previous task, if its bonus was judged on the test rows.",
    )
