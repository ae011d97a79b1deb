"""The plot of one column pair, and one participant's drawing task on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from wixlib.boxes.axes import Axis
from wixlib.boxes.conditions import Condition, RowSelector
from wixlib.boxes.drawer import MACHINE_DRAWER
from wixlib.boxes.geometry import Box, get_paint_order, parse_boxes
from wixlib.boxes.models import DrawnModel, Region
from wixlib.boxes.protocols import (
    BONUS_MIN_COVERAGE,
    HIDDEN_TEST_ALPHA,
    Goal,
    Protocol,
    Score,
    compute_p_value,
    get_protocol,
)
from wixlib.boxes.sampling import (
    TaskRecord,
    compute_checksum,
    compute_design_effect,
    get_reserved_mask,
    hide_labels,
    list_labels,
    sample_disjoint_rows,
    sample_with_reserve,
)
from wixlib.errors import InputError
from wixlib.tables import Split

JITTER_MARGIN = 0.12  # fraction of a cell left empty at each end, so that no point lies on an edge
MIN_NET_SCORE = 0.08  # of the machine drawer on a learnable plot, where chance is 0 and no error is 1
LEARNABLE_ALPHA = 0.1
HALF_PLOT_BOXES = [Box(0, *sides) for half in ((0, 0.5), (0.5, 1)) for sides in permutations((half, (0, 1)))]

type Boxes = Sequence[Box | dict[str, Any]]
type SnappedBox = tuple[int, int, int, int, int, float]  # label; left, right, bottom, top edge index; area


@dataclass(frozen=True, eq=False)
class Plot:
    """Two fitted axes, and the cell of every training row on each."""

    x_axis: Axis
    y_axis: Axis
    rows: np.ndarray  # shape (3, training rows): x cell, y cell, label
    classes: tuple[str, ...]
    protocol: Protocol
    conditions: tuple[Condition, ...]
    eligible: np.ndarray  # marks the training rows that tasks sample
    reserved: np.ndarray  # marks the training rows of the hidden test
    groups: np.ndarray | None
    checksum: int

    @classmethod
    def of(
        cls, split: Split, x: str, y: str, protocol: Protocol | str, conditions: Sequence[Condition] = ()
    ) -> Plot:
        """Fit the plot of `x` and `y` on the rows that meet `conditions`. If x == y, y is only jitter."""
        return PlotFactory(split, protocol).create_plot(x, y, conditions)

    def task(self, seed: int, weights: np.ndarray | None = None, round_number: int = 0) -> Task:
        """Sample a task, in proportion to the training rows' `weights`. Equal arguments give equal tasks."""
        rng, labels, protocol = np.random.default_rng([seed, 0]), self.rows[2], self.protocol
        if self.reserved.any():
            shown, validation, test = sample_with_reserve(
                labels, self.groups, self.eligible, self.reserved, weights, protocol, rng
            )
        else:
            shown, validation, test = sample_disjoint_rows(labels, self.eligible, protocol, rng)
        goal = Goal(1 / len(list_labels(labels[validation])), protocol.min_coverage)
        # Without the shuffle, the class rendered last would occlude the others.
        task = Task(self, seed, rng.permutation(shown), validation, test, goal, round_number)
        if protocol.adaptive and task.is_learnable:
            halves = ([replace(box, label=task.get_majority_label(box))] for box in HALF_PLOT_BOXES)
            task.goal = Goal.from_machine_score(task.machine_score, task.chance, map(task.bar, halves))
        return task

    def restore_task(self, record: TaskRecord | None, seed: int) -> Task:
        """Return the task with the rows and goal of `record`. Without them, `seed` samples the rows."""
        if record is None or record.goal is None or record.checksum != self.checksum:
            return self.task(seed)
        shown, validation, test = record.parse_rows(self.rows.shape[1])
        return Task(self, seed, shown, validation, test, record.goal, record.round_number, record.alpha)


class PlotFactory:
    """Creates plots of one split, and fits each axis once for all that have the same conditions."""

    def __init__(self, split: Split, protocol: Protocol | str) -> None:
        self._split, self._protocol = split, get_protocol(protocol)
        self._reserved, self._selector = get_reserved_mask(split, self._protocol), RowSelector(split.train)
        self._masked_split = hide_labels(split, self._reserved)
        self._axes: dict[tuple[str, tuple[Condition, ...]], tuple[Axis, np.ndarray]] = {}

    def create_plot(self, x: str, y: str, conditions: Sequence[Condition] = ()) -> Plot:
        split, conditions = self._split, tuple(conditions)
        for name in (x, y, *(name for condition in conditions for name, _ in condition.sides)):
            if name not in split.kinds:
                raise InputError(f"The training rows have no usable column “{name}”.")
        eligible = self._selector.select_rows(conditions)
        if not eligible.any():
            raise InputError("No training row meets the conditions of the plot.")
        for name in (x, y):
            if (name, conditions) not in self._axes:
                axis = Axis.fit(self._masked_split, name, ranked=self._protocol.guided, rows=eligible)
                self._axes[name, conditions] = axis, axis.find_cells(split.train[name]).astype(np.int16)
        (x_axis, x_cells), (y_axis, y_cells) = self._axes[x, conditions], self._axes[y, conditions]
        if x == y:
            y_axis, y_cells = Axis("", np.array([0.0, 1.0])), np.zeros_like(x_cells)
        return Plot(
            x_axis,
            y_axis,
            np.array([x_cells, y_cells, split.train_labels], np.int16),
            split.classes,
            self._protocol,
            conditions,
            eligible,
            self._reserved,
            split.train_groups,
            compute_checksum(split),
        )


@dataclass(eq=False)
class Task:
    """Three disjoint, class-balanced samples of training row indices, and the goal that ends the task."""

    plot: Plot
    seed: int
    shown: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    goal: Goal
    round_number: int = 0
    alpha: float = HIDDEN_TEST_ALPHA  # the level of the hidden test

    @cached_property
    def chance(self) -> float:
        return 1 / len(list_labels(self.plot.rows[2, self.validation]))

    @cached_property
    def machine_boxes(self) -> tuple[Box, ...]:
        """The machine drawer's drawing, which uses only the shown points."""
        view = {
            "x": {"edges": self.plot.x_axis.edges},
            "y": {"edges": self.plot.y_axis.edges},
            "points": np.column_stack(self._get_points()),
        }
        return tuple(MACHINE_DRAWER.draw_boxes(view, np.random.default_rng(0), bool))

    @cached_property
    def machine_score(self) -> Score:
        return self.bar(self.machine_boxes)

    @property
    def is_learnable(self) -> bool:
        """Whether the machine drawer is clearly above chance on the validation rows."""
        score = self.machine_score
        net_score = score.coverage * ((score.accuracy or 0) - self.chance) / (1 - self.chance)
        p_value = self.compute_p_value(score.correct, score.covered, self.validation)
        return bool(net_score >= MIN_NET_SCORE and p_value <= LEARNABLE_ALPHA)

    def get_record(self, accuracy: float | None = None) -> TaskRecord:
        record = TaskRecord(self.plot.protocol.name, self.seed, self.plot.checksum, accuracy=accuracy)
        if not self.plot.protocol.adaptive:
            return record
        rows = (" ".join(map(str, rows.tolist())) for rows in (self.shown, self.validation, self.test))
        return replace(
            record, round_number=self.round_number, rows=tuple(rows), goal=self.goal, alpha=self.alpha
        )

    def limit_shown(self, count: int | None) -> Task:
        """Return this task with at most `count` shown points, but at least one of each class."""
        if count is None or count >= len(self.shown):
            return self
        labels = self.plot.rows[2, self.shown]
        classes = np.unique(labels)
        indices = [np.flatnonzero(labels == label)[: max(1, count // len(classes))] for label in classes]
        return replace(self, shown=self.shown[np.sort(np.concatenate(indices))])

    def get_view(self, hide_names: bool = False) -> dict[str, Any]:
        """Return everything that a participant may see: the axis layouts and the shown points."""
        return {
            "x": self.plot.x_axis.get_layout(hide_names),
            "y": self.plot.y_axis.get_layout(hide_names),
            "points": list(map(list, zip(*(values.tolist() for values in self._get_points()), strict=True))),
        }

    def snap_boxes(self, boxes: Boxes) -> tuple[Box, ...]:
        """Return the boxes as they are scored, with every side on a cell edge."""
        xs, ys = self.plot.x_axis.edges, self.plot.y_axis.edges
        return tuple(
            Box(label, (xs[left], xs[right]), (ys[bottom], ys[top]))
            for label, left, right, bottom, top, _ in self._snap_to_edges(boxes)
        )

    def get_majority_label(self, box: Box) -> int:
        """Return the majority class of the shown points in `box`, or the first on a tie."""
        sample, sides = self._shown_sample, self._snap_to_edges([box])[0][1:]
        return max(range(len(self.plot.classes)), key=lambda label: sample.score([(label, *sides)]).correct)

    def bar(self, boxes: Boxes) -> Score:
        """Score `boxes` on the validation rows, as displayed to the participant."""
        return self._validation_sample.score(self._snap_to_edges(boxes))

    def score_test(self, boxes: Boxes) -> Score:
        """Score `boxes` on the test rows, which `bar` never scores. Call it only for a submitted drawing."""
        return _Sample(*self.plot.rows[:, self.test]).score(self._snap_to_edges(boxes))

    def compute_p_value(self, correct: Any, covered: Any, rows: np.ndarray) -> Any:
        """Test counts on the sample `rows` against chance. Repeated and grouped rows count for less."""
        clusters = rows if self.plot.groups is None else self.plot.groups[rows]
        design_effect = compute_design_effect(self.plot.rows[2, rows], clusters)
        return compute_p_value(correct, covered, self.chance, design_effect)

    def earns_bonus(self, boxes: Boxes, min_accuracy: float) -> bool:
        """Return whether the test score reaches `min_accuracy` and BONUS_MIN_COVERAGE, and beats chance."""
        score = self.score_test(boxes)
        is_sufficient = score.coverage >= BONUS_MIN_COVERAGE and (score.accuracy or 0) >= min_accuracy
        return is_sufficient and self._beats_chance(score, HIDDEN_TEST_ALPHA)

    def finish(self, boxes: Boxes, simulated: bool = False) -> DrawnModel:
        """Score `boxes` on the test rows and return them as a model in the columns' units."""
        plot, snapped = self.plot, self._snap_to_edges(boxes)
        score = self.score_test(boxes)
        used = self.goal.passes(self.bar(boxes)) and score.accuracy is not None
        used = used and (not plot.protocol.guided or self._beats_chance(score, self.alpha))
        regions = tuple(
            Region(
                plot.classes[label],
                plot.x_axis.get_side(left, right),
                plot.y_axis.get_side(bottom, top),
                area,
            )
            for label, left, right, bottom, top, area in snapped
        )
        x, y = plot.x_axis.name, plot.y_axis.name or plot.x_axis.name
        record = self.get_record(score.accuracy)
        return DrawnModel(
            x, y, score.accuracy, regions, score.coverage, used, simulated, plot.conditions, task=record
        )

    def _beats_chance(self, test_score: Score, alpha: float) -> bool:
        return bool(self.compute_p_value(test_score.correct, test_score.covered, self.test) <= alpha)

    def _get_points(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the x coordinates, y coordinates and labels of the shown points."""
        rng = np.random.default_rng([self.seed, 1])
        x_cells, y_cells, labels = self.plot.rows[:, self.shown]
        xs, ys = _jitter_cells(self.plot.x_axis, x_cells, rng), _jitter_cells(self.plot.y_axis, y_cells, rng)
        return xs, ys, labels

    @cached_property
    def _shown_sample(self) -> _Sample:
        return _Sample(*self.plot.rows[:, self.shown])

    @cached_property
    def _validation_sample(self) -> _Sample:
        return _Sample(*self.plot.rows[:, self.validation])

    def _snap_to_edges(self, boxes: Boxes) -> list[SnappedBox]:
        x_axis, y_axis = self.plot.x_axis, self.plot.y_axis
        snapped = []
        for box in parse_boxes(boxes, len(self.plot.classes)):
            (left, right), (bottom, top) = x_axis.snap_interval(*box.x), y_axis.snap_interval(*box.y)
            area = (x_axis.edges[right] - x_axis.edges[left]) * (y_axis.edges[top] - y_axis.edges[bottom])
            snapped.append((box.label, left, right, bottom, top, round(area, 8)))
        return snapped


class _PrefixBitsets(dict[int, int]):
    """Maps an edge index to the bitset of rows in the cells below it, computed on first access."""

    def __init__(self, cells: np.ndarray) -> None:
        self._cells = cells

    def __missing__(self, edge: int) -> int:
        return self.setdefault(edge, _pack_bits(self._cells < edge))


class _Sample:
    """Rows as integer bitsets: on a few hundred rows, NumPy's call overhead exceeds the scoring itself."""

    def __init__(self, x_cells: np.ndarray, y_cells: np.ndarray, labels: np.ndarray) -> None:
        self._x, self._y = _PrefixBitsets(x_cells), _PrefixBitsets(y_cells)
        self._classes = {label: _pack_bits(labels == label) for label in list_labels(labels)}
        self._row_count = len(labels)

    def score(self, boxes: Sequence[SnappedBox]) -> Score:
        """Compute Eq. 1, counting each point once."""
        covered = correct = 0
        for index in get_paint_order([box[-1] for box in boxes]):
            label, left, right, bottom, top, _ = boxes[index]
            inside = self._x[right] & ~self._x[left] & self._y[top] & ~self._y[bottom]
            covered |= inside
            correct = correct & ~inside | inside & self._classes.get(label, 0)
        return Score.from_counts(correct.bit_count(), covered.bit_count(), self._row_count)


def _pack_bits(mask: np.ndarray) -> int:
    return int.from_bytes(np.packbits(mask).tobytes())


def _jitter_cells(axis: Axis, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    edges = np.array(axis.edges)
    offsets = rng.uniform(JITTER_MARGIN, 1 - JITTER_MARGIN, len(cells))
    return (edges[cells] + offsets * np.diff(edges)[cells]).round(5)
