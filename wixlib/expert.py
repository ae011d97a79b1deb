"""One researcher's plots and scorecard.

The training rows have two parts. The researcher sees the fitted rows, which also drive the editor's score,
the suggestions and the scorecard's weights. The reserved rows only validate the scorecard.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
lazy from sklearn.metrics import balanced_accuracy_score, confusion_matrix, log_loss

from wixlib.boxes import Box, Condition, Drawings, DrawnModel, Goal, Pair, Plot, Task, choose_pairs
from wixlib.boxes.axes import Axis
from wixlib.boxes.board import build_board, score_boxes
from wixlib.boxes.conditions import RowSelector
from wixlib.boxes.drawings import get_class_index
from wixlib.boxes.pairs import MAX_ROWS
from wixlib.boxes.rounds import PROTOCOL, generate_candidates
from wixlib.boxes.sampling import MAX_TEST_SIZE, get_reserved_mask
from wixlib.boxes.sides import Side
from wixlib.boxes.task import Boxes
from wixlib.errors import InputError
from wixlib.tables import Split
lazy from wixlib.boxes import BoxScorecard

MAX_SHOWN_ROWS = 600
MAX_SCORED_ROWS = 2000
SUGGESTION_COUNT = 6
NO_GOAL = Goal(0.0, 0.0)


@dataclass(frozen=True)
class Validation:
    """A scorecard on the reserved rows, with every class weighted equally."""

    accuracy: float
    loss: float
    row_count: int
    confusion: list[list[int]]  # by actual class, then predicted class; empty without a drawing


@dataclass(frozen=True, eq=False)
class ExpertScorecard:
    rules: list[dict[str, Any]]  # the rows of `BoxScorecard.get_rules()`
    intercepts: list[float]
    validation: Validation
    proba: np.ndarray  # of every training row
    error_mask: np.ndarray  # marks the misclassified fitted rows
    fitted_count: int

    @property
    def error_count(self) -> int:
        return int(self.error_mask.sum())


class ExpertWorkspace:
    """The training rows of `split`, as one researcher draws on them."""

    def __init__(self, split: Split) -> None:
        self.split = replace(split, reserves_test_rows=True)  # also for a split that 0.1.0 stored
        self.reserved = get_reserved_mask(self.split, PROTOCOL)

    def create_task(self, x: str, y: str, conditions: Sequence[Condition] = ()) -> Task:
        """Return a task without a goal, whose live score reads fitted rows and its test reserved ones."""
        plot = Plot.of(self.split, x, y, PROTOCOL, conditions)
        # Training rows are in random order, so a prefix is a random sample.
        fitted, reserved = (np.flatnonzero(plot.eligible & mask) for mask in (~self.reserved, self.reserved))
        if not (len(fitted) and len(reserved)):
            raise InputError("This box has too few training rows for a plot. Zoom into a larger one.")
        samples = fitted[:MAX_SHOWN_ROWS], fitted[:MAX_SCORED_ROWS], reserved[:MAX_TEST_SIZE]
        return Task(plot, 0, *samples, NO_GOAL, alpha=1.0)

    def build_board(self, task: Task, scorecard: ExpertScorecard, errors_only: bool) -> dict[str, Any]:
        """Return the editor's board. `errors` has the indices of the misclassified points."""
        if errors_only:
            error_indices = np.flatnonzero(task.plot.eligible & scorecard.error_mask)
            task = replace(task, shown=error_indices[:MAX_SHOWN_ROWS])
        errors = np.flatnonzero(scorecard.error_mask[task.shown]).tolist()
        return build_board(task, self.split.target) | {"errors": errors}

    def finish_drawing(self, task: Task, boxes: Boxes, round_number: int) -> DrawnModel:
        """Return a used model. A hidden test would select drawings by the rows that validate them."""
        if shortfall := score_boxes(task, boxes)["missing"]:
            raise InputError(shortfall, field="boxes")
        model = replace(task, round_number=round_number).finish(boxes)
        accuracy = 1 / len(self.split.classes) if model.accuracy is None else model.accuracy
        return replace(model, accuracy=accuracy, used=True, researcher=True)

    def fit_scorecard(self, models: Sequence[DrawnModel]) -> ExpertScorecard:
        split, reserved = self.split, self.reserved
        labels, class_count = split.train_labels, len(split.classes)
        fitted = np.flatnonzero(~reserved)[:MAX_ROWS]
        if not models:
            validation = Validation(1 / class_count, float(np.log(class_count)), int(reserved.sum()), [])
            proba = np.full((len(labels), class_count), 1 / class_count)
            return ExpertScorecard([], [], validation, proba, np.zeros(len(labels), bool), len(fitted))
        scorecard = BoxScorecard(Drawings(split.classes, tuple(models)))
        proba = scorecard.fit(split.train.iloc[fitted], labels[fitted]).predict_proba(split.train)
        predictions, actual = proba.argmax(axis=1), labels[reserved]
        validation = Validation(
            float(balanced_accuracy_score(actual, predictions[reserved])),
            float(log_loss(actual, proba[reserved], sample_weight=1 / np.bincount(actual)[actual])),
            len(actual),
            confusion_matrix(actual, predictions[reserved]).tolist(),
        )
        error_mask = np.zeros(len(labels), bool)
        error_mask[fitted] = (predictions != labels)[fitted]
        rules = scorecard.get_rules().to_dict("records")
        return ExpertScorecard(
            rules, scorecard.intercept_.tolist(), validation, proba, error_mask, len(fitted)
        )

    def suggest_pairs(
        self, scorecard: ExpertScorecard, conditions: Sequence[Condition] = ()
    ) -> list[tuple[str, str]]:
        """Return the pairs on which the errors of `scorecard` have a pattern, then the most informative."""
        is_eligible = RowSelector(self.split.train).select_rows(conditions) & ~self.reserved
        row_indices, pairs = np.flatnonzero(is_eligible)[:MAX_ROWS], []
        if scorecard.rules and len(row_indices):
            rng = np.random.default_rng(0)
            candidates = generate_candidates(self.split, self._pool, [], row_indices, scorecard.proba, rng)
            pairs = list(islice(candidates, SUGGESTION_COUNT))
        unique_pairs: dict[frozenset[str], tuple[str, str]] = {}
        for pair in (*pairs, *self._pool):
            unique_pairs.setdefault(frozenset((pair.x, pair.y)), (pair.x, pair.y))
        return list(unique_pairs.values())[:SUGGESTION_COUNT]

    def render_model(self, model: DrawnModel) -> tuple[dict[str, Any], list[Box | None]]:
        """Return a view of `model`'s plot, and each box around the cells of the rows that it contains.

        A box that contains no row on one of its axes is None.
        """
        try:
            task = self.create_task(model.x, model.y, model.conditions)
        except InputError:  # the conditions of an imported drawing may select no row
            task = self.create_task(model.x, model.y)
        plot, selector = task.plot, RowSelector(self.split.train)

        def locate_side(axis: Axis, cells: np.ndarray, name: str, side: Side) -> tuple[float, float] | None:
            cells = cells[plot.eligible & selector.select_side(name, side)]
            return (axis.edges[cells.min()], axis.edges[cells.max() + 1]) if len(cells) else None

        boxes: list[Box | None] = []
        for region in model.boxes:
            x = locate_side(plot.x_axis, plot.rows[0], model.x, region.x)
            y = locate_side(plot.y_axis, plot.rows[1], model.y, region.y)
            boxes.append(Box(get_class_index(region.label, plot.classes), x, y) if x and y else None)
        return task.get_view(), boxes

    @cached_property
    def _pool(self) -> list[Pair]:
        return choose_pairs(self.split, "guided")
