"""Limits and choices of a study's JSON fields."""

from django.db.models import TextChoices

MAX_CONDITIONS = 8
MAX_QUESTIONS = 50
MAX_OPTIONS = 30
MAX_SCALE_POINTS = 11
MAX_TEXT_LENGTH = 5000
MAX_COLUMN_DESCRIPTIONS = 200
MAX_COLUMN_DESCRIPTION_LENGTH = 500
MAX_EXCLUDED_STUDIES = 100
MAX_ATTENTION_PLOTS = 3
SHOWN_POINT_RANGE = (16, 300)
QUESTION_STAGES = {"before": "Before drawing", "after": "After drawing"}
QUESTION_TYPES = {"choice": "Choice", "scale": "Scale", "number": "Number", "text": "Free text"}
INPUT_DEVICES = ("mouse", "touch", "pen", "keyboard", "other", "untrusted")
DISPLAY_DIMENSIONS = ("screen_width", "screen_height", "window_width", "window_height")


class Flag(TextChoices):
    ATTENTION = "attention", "Failed attention plot"
    SPEED = "speed", "Implausible speed"
    PROBING = "probing", "Probing of the bar"
    UNTRUSTED_INPUT = "untrusted_input", "Untrusted input"
    COPIED = "copied", "Copied drawings"
