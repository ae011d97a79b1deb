"""Learner and search names, and validation of options. Imports no numerical library."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from wixlib.errors import InputError

type ParamGrid = Mapping[str, Sequence[float]]

PAPER_GRID: ParamGrid = {
    "learning_rate": (0.01, 0.05, 0.1, 0.3),
    "max_depth": (2, 5, 10, 15),
    "n_estimators": (50, 100, 200, 400, 800),
}
MAX_GRID_LEVELS = 1_024_000  # ten times the paper's grid

LEARNERS = {
    "xgboost": "XGBoost",
    "perceptron": "perceptron",
    "linear": "linear regression",
    "svm": "support vector machine",
}

SEARCHES = {"pilot": "choose by short fits", "race": "prune poor settings early", "grid": "try every setting"}
DEFAULT_SEARCHES = {"adaptive": "pilot", "guided": "race", "paper": "grid"}  # by protocol


def validate_choice(choices: Collection[str], value: str, subject: str) -> str:
    if value not in choices:
        raise InputError(f"There is no {subject} {value!r}. Choose from {', '.join(choices)}.")
    return value


def validate_grid_size(grid: ParamGrid | None) -> None:
    """Limit the work that one request can give a shared worker: the tree levels grown on each fold."""
    grid = {**PAPER_GRID, **(grid or {})}
    level_count = len(grid["learning_rate"]) * sum(grid["max_depth"]) * max(grid["n_estimators"])
    if level_count > MAX_GRID_LEVELS:
        raise InputError(
            "The grid is too large: the number of learning rates × the sum of the depths × the largest "
            f"n_estimators is {level_count:,}, and the limit is {MAX_GRID_LEVELS:,}.",
            field="grid",
        )


def parse_threshold(value: float | str | None) -> float | str | None:
    """Return a probability, "balanced", or None for the predictor's stored threshold."""
    if value in (None, "", "balanced"):
        return value or None
    with suppress(ValueError):
        if 0 <= (probability := float(str(value))) <= 1:
            return probability
    raise InputError(
        f"threshold must be a probability from 0 to 1 or 'balanced', got {value!r}.", field="threshold"
    )
