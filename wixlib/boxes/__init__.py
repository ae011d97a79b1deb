"""Drawn classifiers: pair selection, drawing tasks, rounds, simulation, features and the scorecard."""

from wixlib.boxes.conditions import Condition, describe_conditions, parse_conditions
from wixlib.boxes.drawings import Drawings, get_drawn_by
from wixlib.boxes.geometry import MAX_BOXES, MAX_CLASSES, Box, parse_boxes
from wixlib.boxes.models import DrawnModel
from wixlib.boxes.pairs import Pair, choose_pairs, get_pair_index, screen_columns
from wixlib.boxes.protocols import (
    BONUS_MIN_COVERAGE,
    DEFAULT_PROTOCOL,
    PROTOCOLS,
    Goal,
    Protocol,
    Score,
    get_protocol,
)
from wixlib.boxes.rounds import CurvePoint, Round, get_batch_size, has_plateaued, plan_round
from wixlib.boxes.sampling import TaskRecord
from wixlib.boxes.simulation import generate_simulated_drawings, random_like, simulate_crowd, simulate_drawing
from wixlib.boxes.task import Plot, Task

# Lazy: a web process that only scores drawings needs neither scikit-learn nor Numba.
lazy from wixlib.boxes.features import BoxFeatures
lazy from wixlib.boxes.references import CrowdScore, References, score_references
lazy from wixlib.boxes.scorecard import BoxScorecard

__all__ = [
    "BONUS_MIN_COVERAGE",
    "DEFAULT_PROTOCOL",
    "MAX_BOXES",
    "MAX_CLASSES",
    "PROTOCOLS",
    "Box",
    "BoxFeatures",
    "BoxScorecard",
    "Condition",
    "CrowdScore",
    "CurvePoint",
    "Drawings",
    "DrawnModel",
    "Goal",
    "Pair",
    "Plot",
    "Protocol",
    "References",
    "Round",
    "Score",
    "Task",
    "TaskRecord",
    "choose_pairs",
    "describe_conditions",
    "generate_simulated_drawings",
    "get_batch_size",
    "get_drawn_by",
    "get_pair_index",
    "get_protocol",
    "has_plateaued",
    "parse_boxes",
    "parse_conditions",
    "plan_round",
    "random_like",
    "score_references",
    "screen_columns",
    "simulate_crowd",
    "simulate_drawing",
]
