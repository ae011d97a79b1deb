"""Validation that forms, API requests and imported archives share."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import serializers

from crowd.models import Study
from crowd.models.studies import DESIGN_FIELDS, STUDY_FIELDS
from models_app.models import Problem

# The model field of each setting whose validators are its limits.
LIMITED_FIELDS = {
    field.name: field
    for field in (*Problem._meta.fields, *Study._meta.fields)
    if field.get_internal_type() == "PositiveIntegerField"
    and field.name in (*STUDY_FIELDS, "train_rows", "pair_count", "seed")
}
VALIDATED_FIELDS = LIMITED_FIELDS | {
    field.name: field for field in Study._meta.fields if field.name in DESIGN_FIELDS
}


def find_limit_errors(values: Mapping[str, Any]) -> dict[str, ValidationError]:
    errors = {}
    for name in [name for name in VALIDATED_FIELDS if name in values]:
        try:
            VALIDATED_FIELDS[name].run_validators(values[name])
        except ValidationError as error:
            errors[name] = error
    return errors


def validate_settings(values: Mapping[str, Any]) -> None:
    """Raise ValidationError, keyed by name, for each study setting in `values` that exceeds its limits."""
    if errors := find_limit_errors(values):
        raise ValidationError(errors)


def _create_axis_field(child: serializers.Field) -> serializers.ListField:
    return serializers.ListField(child=child, min_length=1, max_length=10, required=False)


class GridSerializer(serializers.Serializer):
    """A hyperparameter grid, keyed by XGBoost's parameter names."""

    learning_rate = _create_axis_field(serializers.FloatField(min_value=0.0001, max_value=1))
    max_depth = _create_axis_field(serializers.IntegerField(min_value=1, max_value=30))
    n_estimators = _create_axis_field(serializers.IntegerField(min_value=1, max_value=5000))

    def to_internal_value(self, data: dict) -> dict:
        values = super().to_internal_value(data)
        if len(values) < len(data):
            raise serializers.ValidationError(f"The grid takes only {', '.join(self.fields)}.")
        return values
