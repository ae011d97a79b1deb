"""Schemas of a study's JSON fields. The dashboard, the API and the archive all validate through them."""

from collections import Counter
from typing import Any

from django.core.exceptions import ValidationError

# Lazy: the models import this package, and an idle worker would otherwise hold Django REST framework.
lazy from rest_framework import serializers

from crowd.schemas.constants import (
    DISPLAY_DIMENSIONS,
    INPUT_DEVICES,
    MAX_ATTENTION_PLOTS,
    MAX_COLUMN_DESCRIPTION_LENGTH,
    MAX_COLUMN_DESCRIPTIONS,
    MAX_CONDITIONS,
    MAX_EXCLUDED_STUDIES,
    MAX_QUESTIONS,
    MAX_TEXT_LENGTH,
    QUESTION_STAGES,
    QUESTION_TYPES,
    SHOWN_POINT_RANGE,
    Flag,
)
lazy from crowd.schemas.items import ConditionSchema, QuestionSchema, StrictSchema, TelemetrySchema

__all__ = [
    "DISPLAY_DIMENSIONS",
    "INPUT_DEVICES",
    "MAX_ATTENTION_PLOTS",
    "MAX_COLUMN_DESCRIPTIONS",
    "MAX_COLUMN_DESCRIPTION_LENGTH",
    "MAX_CONDITIONS",
    "MAX_EXCLUDED_STUDIES",
    "MAX_QUESTIONS",
    "MAX_TEXT_LENGTH",
    "QUESTION_STAGES",
    "QUESTION_TYPES",
    "SHOWN_POINT_RANGE",
    "ConditionSchema",
    "Flag",
    "QuestionSchema",
    "StrictSchema",
    "TelemetrySchema",
    "validate_column_descriptions",
    "validate_conditions",
    "validate_exclusion_rules",
    "validate_questions",
]


def validate_conditions(conditions: Any) -> None:
    _validate_named_items(ConditionSchema, conditions, MAX_CONDITIONS)


def validate_questions(questions: Any) -> None:
    _validate_named_items(QuestionSchema, questions, MAX_QUESTIONS)


def validate_exclusion_rules(rules: Any) -> None:
    rules = _run_validation(serializers.ListField(child=serializers.ChoiceField(Flag.values)), rules)
    if len(set(rules)) < len(rules):
        raise ValidationError("Each flag can be listed once.")


def validate_column_descriptions(descriptions: Any) -> None:
    field = serializers.DictField(child=serializers.CharField(max_length=MAX_COLUMN_DESCRIPTION_LENGTH))
    if len(_run_validation(field, descriptions)) > MAX_COLUMN_DESCRIPTIONS:
        raise ValidationError(f"At most {MAX_COLUMN_DESCRIPTIONS} columns can have a description.")


def _validate_named_items(schema: type[StrictSchema], items: Any, max_count: int) -> None:
    items = _run_validation(serializers.ListField(child=schema(), max_length=max_count), items)
    for name, count in Counter(item["name"].casefold() for item in items).items():
        if count > 1:
            raise ValidationError(f"The name “{name}” is used {count} times.")


def _run_validation(field: serializers.Field, value: Any) -> Any:
    try:
        return field.run_validation(value)
    except serializers.ValidationError as error:
        raise ValidationError(_format_detail(error.detail)) from error


def _format_detail(detail: Any) -> str:
    if isinstance(detail, dict):
        return " ".join(f"{key}: {_format_detail(value)}" for key, value in detail.items())
    return " ".join(map(_format_detail, detail)) if isinstance(detail, list) else str(detail)
