"""Study protocols: sample sizes, and the acceptance rules for a drawing."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.special import betainc

from wixlib.errors import InputError

DEFAULT_PROTOCOL = "adaptive"
HIDDEN_TEST_ALPHA = 0.025
BONUS_MIN_COVERAGE = 0.3
GOAL_ACCURACY_RATIO = 0.6  # of the machine drawer's margin over chance
GOAL_COVERAGE_RATIO = 0.8  # of the machine drawer's coverage
MAX_GOAL_COVERAGE = 0.65  # above the coverage of a box over half of the plot


@dataclass(frozen=True)
class Score:
    """The paper's Eq. 1 on one sample. `accuracy` is None if no row is covered."""

    accuracy: float | None
    coverage: float
    covered: int
    correct: int

    @classmethod
    def from_counts(cls, correct: int, covered: int, row_count: int) -> Score:
        return cls(correct / covered if covered else None, covered / row_count, covered, correct)


def compute_p_value(correct: Any, covered: Any, chance: float, design_effect: float = 1.0) -> Any:
    """Return P(X >= correct) for X ~ Binomial(covered, chance), with both counts over `design_effect`."""
    tail = betainc(np.maximum(correct, 1) / design_effect, (covered - correct) / design_effect + 1, chance)
    return np.where(correct > 0, tail, 1.0)


def _floor_percentage(fraction: float) -> float:
    return math.floor(100 * fraction + 1e-9) / 100


@dataclass(frozen=True)
class Goal:
    """The gate of one task: accuracy above `min_accuracy`, and coverage of at least `min_coverage`."""

    min_accuracy: float
    min_coverage: float

    @classmethod
    def from_machine_score(cls, score: Score, chance: float, blind_scores: Iterable[Score] = ()) -> Goal:
        """Use whole percentages, so that the displayed goals are exact.

        On an axis with a frequent value, one blind box can cover most points. The coverage goal then rises
        above it, provided that the machine drawer still passes.
        """
        accuracy = chance + GOAL_ACCURACY_RATIO * ((score.accuracy or 0) - chance)
        coverage = min(GOAL_COVERAGE_RATIO * score.coverage, MAX_GOAL_COVERAGE)
        goal = cls(_floor_percentage(accuracy), _floor_percentage(coverage))
        for blind in blind_scores:
            raised = cls(goal.min_accuracy, _floor_percentage(blind.coverage + 0.01))
            if goal.passes(blind) and raised.passes(score):
                goal = raised
        return goal

    def passes(self, score: Score) -> bool:
        """Return whether a validation score lets the participant finish."""
        return not self.describe_shortfall(score)

    def describe_shortfall(self, score: Score) -> str:
        """Return the unmet conditions as an instruction to the participant, or "" if there are none."""
        if score.accuracy is None:
            return "Draw a box around some points."
        unmet = []
        if score.accuracy <= self.min_accuracy:
            unmet.append(f"get more than {self.min_accuracy:.0%} of the covered points right")
        if score.coverage < self.min_coverage:
            unmet.append(f"cover at least {self.min_coverage:.0%} of the points")
        return f"{', and '.join(unmet).capitalize()}." if unmet else ""


@dataclass(frozen=True)
class Protocol:
    name: str
    guided: bool  # enables ranked pairs, rank axes and the hidden test
    shown_size: int
    validation_size: int
    test_size: int | None  # None takes all remaining training rows
    min_coverage: float
    default_model_count: int
    adaptive: bool = False  # enables rounds, and goals relative to the machine drawer

    def get_sample_sizes(self, rows_per_class: int, class_count: int = 2) -> tuple[int, int, int]:
        """Return the per-class sizes of the shown, validation and test samples, if no rows are reserved."""
        if rows_per_class < 3:
            raise InputError(
                "Drawing needs at least 3 training rows of each class (one each for the shown, validation "
                f"and test samples), and the smallest class has {rows_per_class}. Use a table with more rows."
            )
        quarter = max(1, rows_per_class // 4)
        shown, validation = (
            min(size // class_count, quarter) for size in (self.shown_size, self.validation_size)
        )
        remaining = rows_per_class - shown - validation
        test = remaining if self.test_size is None else min(self.test_size // class_count, remaining)
        return shown, validation, test


PROTOCOLS = {
    "adaptive": Protocol("adaptive", True, 300, 500, None, 0.3, default_model_count=60, adaptive=True),
    "guided": Protocol("guided", True, 300, 500, None, min_coverage=0.3, default_model_count=320),
    "paper": Protocol("paper", False, 100, 100, 200, min_coverage=0.0, default_model_count=160),
}


def get_protocol(protocol: Protocol | str) -> Protocol:
    if isinstance(protocol, Protocol):
        return protocol
    if protocol not in PROTOCOLS:
        raise InputError(f"There is no protocol “{protocol}”. Choose {' or '.join(PROTOCOLS)}.")
    return PROTOCOLS[protocol]
