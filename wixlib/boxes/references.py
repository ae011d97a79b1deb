"""Reference crowds on a real crowd's plots: random boxes as the floor, and the machine drawer.

Under the null hypothesis, participants place boxes at random until the gate lets them finish. Two things
would break the exchangeability of such a crowd with the random ones:

- The gate and the hidden test select drawings, so random drawings must pass both on the same task.
- Adaptive plots are chosen to complement the real drawings, which favours the real crowd's loss. Given the
  earlier rounds, a drawing is still exchangeable with the random ones on its task, so its rank among them
  is uniform. The statistic of adaptive drawings is therefore the sum of those ranks.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from wixlib.boxes.conditions import RowSelector
from wixlib.boxes.drawings import Drawings
from wixlib.boxes.logistic import fit_logistic, get_balanced_weights
from wixlib.boxes.models import DrawnModel
from wixlib.boxes.protocols import Protocol
from wixlib.boxes.scorecard import list_rules, match_rules
from wixlib.boxes.simulation import restore_task, sample_random_bounds
from wixlib.boxes.task import Task
from wixlib.errors import InputError
from wixlib.tables import Split

MAX_DRAWINGS = 100
MAX_TRAINING_ROWS = 4000
MAX_HELDOUT_ROWS = 4000
CROWD_COUNT = 99
ADAPTIVE_CROWD_COUNT = 5  # only for display; the test uses ranks
RANKED_DRAWING_COUNT = 29
RANK_SUM_COUNT = 999
BOXES_PER_BATCH = 4000
MAX_BATCHES = 6
MIN_RANDOM_DRAWINGS = 10  # if fewer pass, the nearest misses make up the number
STEP_PENALTY = 4.0


@dataclass(frozen=True)
class CrowdScore:
    """The class-balanced held-out log loss and accuracy of a crowd's scorecard."""

    loss: float
    accuracy: float


class _PlotReferences:
    """One drawing and its alternatives, as box masks of shape (boxes, rows of `frame`)."""

    def __init__(self, task: Task, model: DrawnModel, frame: pd.DataFrame, random_edges: np.ndarray) -> None:
        plot = task.plot
        self.round_number, self.random_edges = task.round_number, random_edges
        self.drawn = match_rules(list_rules([model]), frame).T
        self.machine = match_rules(list_rules([task.finish(task.machine_boxes)]), frame).T
        cells = [plot.x_axis.find_cells(frame[model.x]), plot.y_axis.find_cells(frame[model.y])]
        self._cells = np.where(RowSelector(frame).select_rows(model.conditions), cells, -1).astype(np.int16)

    def get_random_masks(self, index: int | slice) -> np.ndarray:
        edges, (x, y) = self.random_edges[index][..., None], self._cells
        (left, right), (bottom, top) = np.moveaxis(edges, (-3, -2), (0, 1))
        return (x >= left) & (x < right) & (y >= bottom) & (y < top)


class References:
    """The scorecards of a crowd and its references. Build one with `score_references`.

    Attributes
    ----------
    models : tuple of DrawnModel
        The first MAX_DRAWINGS drawings, on which everything is computed.
    heldout_indices : ndarray
        The held-out rows that were scored.
    crowd, machine : CrowdScore
    random : list of CrowdScore
    gains : ndarray of shape (n_models, 3)
        The decrease in held-out log loss, from the scorecard of the earlier rounds, that each plot gets from
        its drawing, from the machine drawer's, and on average from a random one.
    statistic : float
    null_statistics : ndarray
        Draws of `statistic` under the null hypothesis. Lower is better.
    """

    def __init__(
        self, split: Split, models: Sequence[DrawnModel], protocol: Protocol | str, seed: int
    ) -> None:
        self.models, self._class_count = tuple(models), len(split.classes)
        rng = np.random.default_rng([seed, 6])
        train_indices = _sample_classes(split.train_labels, MAX_TRAINING_ROWS // self._class_count, rng)
        self.heldout_indices = _sample_classes(
            split.heldout_labels, MAX_HELDOUT_ROWS // self._class_count, rng
        )
        self._train_labels = split.train_labels[train_indices]
        self._heldout_labels = split.heldout_labels[self.heldout_indices]
        columns = Drawings(split.classes, self.models).columns
        parts = split.train[columns].iloc[train_indices], split.heldout[columns].iloc[self.heldout_indices]
        frame = pd.concat(parts, ignore_index=True)

        tasks = [restore_task(split, model, protocol, int(rng.integers(2**53))) for model in models]
        is_adaptive = any(task.plot.protocol.adaptive for task in tasks)
        random_count = RANKED_DRAWING_COUNT if is_adaptive else CROWD_COUNT
        self._plots = [
            _PlotReferences(
                task, model, frame, sample_passing_drawings(task, len(model.boxes), random_count, rng)
            )
            for task, model in zip(tasks, models, strict=True)
        ]
        self.crowd = self._score_crowd([plot.drawn for plot in self._plots])
        self.machine = self._score_crowd([plot.machine for plot in self._plots])
        self.random = [
            self._score_crowd([plot.get_random_masks(index % len(plot.random_edges)) for plot in self._plots])
            for index in range(ADAPTIVE_CROWD_COUNT if is_adaptive else CROWD_COUNT)
        ]
        gains = self._compute_plot_gains()
        self.gains = np.array([(drawn, machine, np.mean(random)) for machine, drawn, *random in gains])
        self._ranks = [rankdata(-values[1:]) / len(values) for values in gains] if is_adaptive else []
        if ranks := self._ranks:
            self.statistic = float(sum(values[0] for values in ranks))
            self.null_statistics = np.sum([rng.choice(values, RANK_SUM_COUNT) for values in ranks], axis=0)
        else:
            self.statistic = self.crowd.loss
            self.null_statistics = np.array([score.loss for score in self.random])

    @property
    def drawing_count(self) -> int:
        return len(self.models)

    def sample_statistic(self, indices: np.ndarray, drawn_fraction: float, rng: np.random.Generator) -> float:
        """Return `statistic` for the plots at `indices`, each with its drawing or a random one."""
        keeps, picks = rng.random(len(indices)) < drawn_fraction, rng.integers(2**31, size=len(indices))
        choices = zip(indices.tolist(), keeps.tolist(), picks.tolist(), strict=True)
        if ranks := self._ranks:
            return float(sum(ranks[i][0 if keep else pick % len(ranks[i])] for i, keep, pick in choices))
        masks = [
            plot.drawn if keep else plot.get_random_masks(pick % len(plot.random_edges))
            for i, keep, pick in choices
            for plot in [self._plots[i]]
        ]
        return self._score_crowd(masks).loss

    def _score_crowd(self, masks: list[np.ndarray]) -> CrowdScore:
        train, heldout = np.split(np.concatenate(masks).T, [len(self._train_labels)])
        model = fit_logistic(train, self._train_labels, self._class_count)
        return CrowdScore(*model.score(heldout, self._heldout_labels))

    def _compute_plot_gains(self) -> list[np.ndarray]:
        """Return for each plot the gain of the machine drawer, of the drawing, then of random drawings."""
        train_count, class_count = len(self._train_labels), self._class_count
        targets = np.eye(class_count)[np.concatenate([self._train_labels, self._heldout_labels])]
        heldout_weights = get_balanced_weights(self._heldout_labels)
        row_weights = np.append(np.ones(train_count), heldout_weights / heldout_weights.sum())[:, None]
        gains = {}
        for number in sorted({plot.round_number for plot in self._plots}):
            earlier = [plot.drawn for plot in self._plots if plot.round_number < number]
            matrix = np.concatenate([np.empty((0, len(targets)), bool), *earlier]).T
            model = fit_logistic(matrix[:train_count], self._train_labels, class_count)
            proba = np.exp(model.predict_log_proba(matrix))
            residuals, curvatures = row_weights * (targets - proba), row_weights * proba * (1 - proba)
            for plot in (plot for plot in self._plots if plot.round_number == number):
                random = plot.get_random_masks(slice(RANKED_DRAWING_COUNT))
                stacks = plot.machine[None], np.concatenate([plot.drawn[None], random])
                values = [_compute_gains(masks, residuals, curvatures, train_count) for masks in stacks]
                gains[plot] = np.concatenate(values)
        return [gains[plot] for plot in self._plots]


def score_references(split: Split, drawings: Drawings, protocol: Protocol | str, seed: int = 0) -> References:
    """Fit and score the scorecard of `drawings`, of random crowds and of the machine drawer.

    `protocol` applies to drawings that have no record of their task.
    """
    if not drawings.models or not len(split.heldout):
        raise InputError("Reference crowds need a used drawing and a held-out row.")
    return References(split, drawings.models[:MAX_DRAWINGS], protocol, seed)


def sample_passing_drawings(task: Task, box_count: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return up to `count` random drawings that `task` would use, as edge indices (drawings, boxes, 2, 2)."""
    batches, shortfalls = [], []
    for _ in range(MAX_BATCHES):
        bounds = sample_random_bounds((max(BOXES_PER_BATCH // box_count, count), box_count), rng)
        edges, validation, test = score_random_drawings(task, bounds)
        (correct, covered), goal = validation, task.goal
        accuracy = correct / np.maximum(covered, 1)
        shortfall = np.where(accuracy > goal.min_accuracy, 0, goal.min_accuracy - accuracy + 1e-9)
        shortfall += np.maximum(goal.min_coverage - covered / len(task.validation), 0) + (test[1] == 0)
        if task.plot.protocol.guided:
            shortfall += np.maximum(task.compute_p_value(test[0], test[1], task.test) - task.alpha, 0)
        batches.append(edges)
        shortfalls.append(shortfall)
        if (pass_count := sum(int((values == 0).sum()) for values in shortfalls)) >= count:
            break
    order = np.argsort(np.concatenate(shortfalls), kind="stable")
    return np.concatenate(batches)[order[: min(max(pass_count, MIN_RANDOM_DRAWINGS), count)]]


def score_random_drawings(task: Task, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Snap, label and score many drawings at once, as `generate_random_boxes` and `Task` do for one.

    Return the edge indices, then (correct, covered) on the validation rows and on the test rows.
    """
    axes = task.plot.x_axis, task.plot.y_axis
    edges = np.stack([axis.snap_intervals(bounds[:, :, index]) for index, axis in enumerate(axes)], axis=2)
    widths, heights = (np.diff(np.array(axis.edges)[edges[:, :, i]])[..., 0] for i, axis in enumerate(axes))
    order = np.argsort((widths * heights).round(8), axis=1, kind="stable")
    edges = np.take_along_axis(edges, order[..., None, None], axis=1).astype(np.int16)
    (left, right), (bottom, top) = edges.transpose(2, 3, 1, 0)

    def get_bitsets(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y, labels = task.plot.rows[:, rows]
        xs, ys = (_pack_rows(c < np.arange(len(a.edges))[:, None]) for c, a in zip((x, y), axes, strict=True))
        classes = _pack_rows(labels == np.arange(len(task.plot.classes))[:, None])
        return (xs[right] ^ xs[left]) & (ys[top] ^ ys[bottom]), classes

    inside, classes = get_bitsets(task.shown)
    box_labels = np.argmax([_count_bits(inside & members) for members in classes], axis=0)
    scores = []
    for rows in (task.validation, task.test):
        inside, classes = get_bitsets(rows)
        covered, correct = np.zeros((2, *inside.shape[1:]), np.uint64)
        for box, labels in zip(inside, box_labels, strict=True):  # from the smallest box, which has priority
            correct |= box & ~covered & classes[labels]
            covered |= box
        scores.append(np.array([_count_bits(correct), _count_bits(covered)]))
    return edges, scores[0], scores[1]


def _pack_rows(masks: np.ndarray) -> np.ndarray:
    return np.packbits(np.pad(masks, [(0, 0), (0, -masks.shape[1] % 64)]), axis=1).view(np.uint64)


def _count_bits(bitsets: np.ndarray) -> np.ndarray:
    return np.einsum("...i->...", np.bitwise_count(bitsets), dtype=np.int32)


def _sample_classes(labels: np.ndarray, class_size: int, rng: np.random.Generator) -> np.ndarray:
    order = rng.permutation(len(labels))
    return np.sort(
        np.concatenate([order[labels[order] == label][:class_size] for label in np.unique(labels)])
    )


def _compute_gains(
    masks: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray, train_count: int
) -> np.ndarray:
    """Return each drawing's second-order decrease in held-out loss after a Newton step on its boxes."""
    train, heldout = (part.astype(np.float32) for part in np.split(masks, [train_count], axis=2))
    gains, class_count = np.zeros(len(masks)), residuals.shape[1]
    for label in range(class_count == 2, class_count):
        g, h = (
            np.split(terms[:, label].astype(np.float32), [train_count]) for terms in (residuals, curvatures)
        )
        hessians = (train * h[0]) @ train.mT + STEP_PENALTY * np.eye(masks.shape[1])
        steps = np.linalg.solve(hessians, (train @ g[0])[..., None]).astype(np.float32)
        margins = (steps.mT @ heldout)[:, 0]
        gains += margins @ g[1] - margins**2 @ h[1] / 2
    return gains
