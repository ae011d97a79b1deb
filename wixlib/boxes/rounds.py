"""Adaptive rounds: boosting, with participants as the weak learner. Only training rows are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wixlib.boxes.association import bin_columns, get_ordinal_values
from wixlib.boxes.conditions import Condition, RowSelector
from wixlib.boxes.models import DrawnModel
from wixlib.boxes.pairs import MAX_COLUMNS, MAX_ROWS, PAIR_BINS, Pair
from wixlib.boxes.protocols import HIDDEN_TEST_ALPHA, PROTOCOLS, compute_p_value
from wixlib.boxes.sampling import compute_design_effect, get_reserved_mask, hide_labels
from wixlib.boxes.task import PlotFactory
from wixlib.errors import InputError
from wixlib.tables import Split
lazy from wixlib.boxes.logistic import compute_calibrated_loss, fit_logistic, get_default_penalty
lazy from wixlib.boxes.scorecard import list_rules, match_rules

MIN_BATCH_SIZE = 5
BATCH_FRACTION = 0.1  # of the drawings so far, so that the number of refits grows logarithmically
MAX_BATCH_SIZE = 50
MAX_DEPTH = 3
MIN_NESTED_ROWS = 150
MAX_REGIONS = 80  # searched for nested plots in one round
CANDIDATES_PER_PLOT = 3
COLUMN_REUSE_FACTOR = 0.8
PAIR_REUSE_FACTOR = 0.4
SHRINKAGE_FACTOR = 4  # on the penalty; as in boosting, a partial fit leaves clearer patterns in the errors
MIN_WEIGHT = 0.01
MIN_CLASS_MASS = 0.15  # relative to the second largest; the scorecard already separates a lighter class
SIGNAL_ALPHA = 0.0001
RELAXED_ALPHA = 0.5
PLATEAU_DRAWINGS = 20
MIN_LOSS_DECREASE = 0.003

PROTOCOL = PROTOCOLS["adaptive"]


@dataclass(frozen=True)
class CurvePoint:
    """The scorecard of the first `drawing_count` drawings, on the reserved training rows."""

    drawing_count: int
    loss: float
    accuracy: float


@dataclass(frozen=True)
class Round:
    number: int  # from 1; the pool is round 0
    point: CurvePoint
    pairs: list[Pair]  # fewer than a batch, or none, if little is left to learn


def get_batch_size(drawing_count: int) -> int:
    """Return the number of further drawings after which the next round is due."""
    return min(max(MIN_BATCH_SIZE, int(BATCH_FRACTION * drawing_count)), MAX_BATCH_SIZE)


def has_plateaued(curve: Sequence[CurvePoint]) -> bool:
    """Return whether the last PLATEAU_DRAWINGS drawings failed to improve on the best earlier loss."""
    earlier = [point for point in curve if point.drawing_count <= curve[-1].drawing_count - PLATEAU_DRAWINGS]
    if not earlier:
        return False
    return min(point.loss for point in curve) > min(point.loss for point in earlier) - MIN_LOSS_DECREASE


def plan_round(
    split: Split, pool: Sequence[Pair], models: Sequence[DrawnModel], number: int, seed: int = 0
) -> Round:
    """Refit the scorecard, and choose plots on which its errors have a visible pattern.

    Parameters
    ----------
    split : Split
    pool : sequence of Pair
        The result of `choose_pairs`. New plots combine its columns.
    models : sequence of DrawnModel
        Every submitted drawing of this sequence of rounds, used or not.
    number : int
        The new round's number.
    seed : int, default=0
    """
    rng = np.random.default_rng([seed, 5, number])
    labels, class_count = split.train_labels, len(split.classes)
    reserved = get_reserved_mask(split, PROTOCOL)
    fitted = np.sort(rng.permutation(np.flatnonzero(~reserved))[:MAX_ROWS])
    rules = list_rules(models)  # selecting the used ones would let the reserved rows choose plots
    matrix = match_rules(rules, split.train)
    penalty = SHRINKAGE_FACTOR * get_default_penalty(len(rules))
    scorecard = fit_logistic(matrix[fitted], labels[fitted], class_count, penalty)
    log_proba = scorecard.predict_log_proba(matrix)
    # Redundant boxes offset the penalty, so the uncalibrated loss falls even if they add no information.
    loss = compute_calibrated_loss(log_proba[reserved], labels[reserved])
    point = CurvePoint(len(models), loss, scorecard.score(matrix[reserved], labels[reserved])[1])
    # The hidden test has little power on resampled rows, so it relaxes once the table has proven signal.
    clusters = np.arange(len(labels)) if split.train_groups is None else split.train_groups
    row_count, design_effect = reserved.sum(), compute_design_effect(labels[reserved], clusters[reserved])
    p_value = compute_p_value(point.accuracy * row_count, row_count, 1 / class_count, design_effect)
    alpha = RELAXED_ALPHA if p_value <= SIGNAL_ALPHA else HIDDEN_TEST_ALPHA
    proba = np.exp(log_proba)
    weights = np.maximum(1 - proba[np.arange(len(labels)), labels], MIN_WEIGHT)

    regions = [rule.conditions for rule in rules if len(rule.conditions) <= MAX_DEPTH]
    regions += [(replace(region[0], inside=False),) for region in regions if len(region) == 1]
    batch_size, pairs = get_batch_size(len(models)), []
    candidates = generate_candidates(split, pool, regions, fitted, proba, rng)
    plot_factory = PlotFactory(split, PROTOCOL)
    for _, pair in zip(range(CANDIDATES_PER_PLOT * batch_size), candidates, strict=False):
        plot = plot_factory.create_plot(pair.x, pair.y, pair.conditions)
        masses = np.bincount(
            labels[plot.eligible & ~reserved], weights[plot.eligible & ~reserved], class_count
        )
        is_contested = masses >= MIN_CLASS_MASS * np.sort(masses)[-2]
        plot = replace(plot, eligible=plot.eligible & is_contested[labels])
        try:
            task = plot.task(int(rng.integers(2**53)), weights, number)
        except InputError:  # the region has too few rows of a second class
            continue
        if task.is_learnable:
            pairs.append(replace(pair, task=replace(task.get_record(), alpha=alpha)))
        if len(pairs) == batch_size:
            break
    return Round(number, point, pairs)


def generate_candidates(
    split: Split,
    pool: Sequence[Pair],
    regions: list[tuple[Condition, ...]],
    row_indices: np.ndarray,
    proba: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[Pair]:
    """Yield plots by descending gain, with penalties for repeating a pair or a column."""
    names = list(dict.fromkeys(name for pair in pool for name in (pair.x, pair.y)))[:MAX_COLUMNS]
    values = get_ordinal_values(hide_labels(split, get_reserved_mask(split, PROTOCOL)), row_indices, names)
    residuals = np.eye(proba.shape[1])[split.train_labels[row_indices]] - proba[row_indices]
    curvatures = (proba * (1 - proba))[row_indices]
    selector = RowSelector(split.train)
    masks: dict[tuple[Condition, ...], np.ndarray] = {(): np.ones(len(row_indices), bool)}
    for index in rng.permutation(len(regions)):
        mask = selector.select_rows(regions[index])
        if MIN_NESTED_ROWS <= mask.sum() < len(mask):
            masks[regions[index]] = mask[row_indices]
        if len(masks) > MAX_REGIONS:
            break
    xs, ys = np.triu_indices(len(names), len(names) > 1)
    gains = np.array(
        [
            _compute_gains(values.compress(mask, axis=1), residuals[mask], curvatures[mask])[xs, ys]
            for mask in masks.values()
        ]
    )
    priorities = gains.copy()
    while priorities.max() > 0:
        region, best = np.unravel_index(priorities.argmax(), priorities.shape)
        x, y = xs[best], ys[best]
        yield Pair(names[x], names[y], round(gains[region, best] / len(row_indices), 6), list(masks)[region])
        priorities[:, (xs == x) | (xs == y) | (ys == x) | (ys == y)] *= COLUMN_REUSE_FACTOR
        priorities[:, best] *= PAIR_REUSE_FACTOR
        priorities[region, best] = 0


def _compute_gains(values: np.ndarray, residuals: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
    """Return Σ (G² − H) / (H + 1) over the grid cells of each pair, which has mean 0 for a correct model."""
    column_count, class_count = len(values), residuals.shape[1]
    bins = np.arange(PAIR_BINS, dtype=np.uint8)[:, None, None]
    one_hot = (bin_columns(values, PAIR_BINS) == bins).reshape(-1, values.shape[1]).astype(np.float32)
    gains = np.zeros((PAIR_BINS * column_count,) * 2)
    for label in range(class_count == 2, class_count):  # two classes have the same gain
        g, h = (
            (one_hot * terms[:, label].astype(np.float32)) @ one_hot.T for terms in (residuals, curvatures)
        )
        gains += (g**2 - h) / (h + 1)
    return gains.reshape(PAIR_BINS, column_count, PAIR_BINS, column_count).sum(axis=(0, 2))
