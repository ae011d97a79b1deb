"""Selection of the column pairs to plot: ranked by association (guided) or least correlated (paper)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle, islice

import numpy as np

from wixlib.boxes.association import ContingencyTables, bin_columns, get_ordinal_values, normalise_rows
from wixlib.boxes.axes import approximate_chi2_isf
from wixlib.boxes.conditions import Condition
from wixlib.boxes.protocols import Protocol, get_protocol
from wixlib.boxes.sampling import TaskRecord, get_reserved_mask, hide_labels
from wixlib.boxes.task import Plot, PlotFactory
from wixlib.errors import InputError
from wixlib.tables import Split

MAX_ROWS = 10_000  # more rows cost time and barely change the ranking
PAPER_POOL_SIZE = 40  # on Madelon this covers about as many columns as the paper reports
BLOCK_COLUMNS = 256
SCREEN_BINS = 4
PAIR_BINS = 6
MARGINAL_BINS = 10
SCREEN_ALPHA = 0.05  # family-wise probability that the screen admits a noise column
PAIR_ALPHA = 0.001  # probability that an uninformative pair stays in the default pool
MIN_COLUMNS = 5  # gives ten pairs, so that a visit of several plots need not repeat one
MAX_COLUMNS = 30
MIN_POOL_SIZE = 10
MAX_RANKED_PAIRS = 200
MAX_POOL_SIZE = 40  # by default, so that a study of 200 drawings has five on each plot
MAX_ADAPTIVE_POOL_SIZE = 20  # rounds supply most plots
MARGINAL_WEIGHT = 0.25
REDUNDANCY_PENALTY = 0.5
REUSE_PENALTY = 0.1
INSIGNIFICANCE_PENALTY = 1e6  # exceeds any sum of the other penalties on the log scale

type ScoredPair = tuple[int, int, float]  # x column index, y column index, score


@dataclass(frozen=True)
class Pair:
    """A plot to issue. `score` is its association with the class, or under "paper" its correlation."""

    x: str
    y: str
    score: float
    conditions: tuple[Condition, ...] = ()  # of a nested plot
    task: TaskRecord | None = None  # under "adaptive", the rows and goal that all of its tasks share


def choose_pairs(
    split: Split, protocol: Protocol | str, *, count: int | None = None, seed: int = 0
) -> list[Pair]:
    """Return the pool of pairs in assignment order. A single usable column is paired with itself.

    Parameters
    ----------
    split : Split
        Only the training rows are read, without those reserved for the hidden test.
    protocol : {"adaptive", "guided", "paper"}
    count : int, optional
        Pool size. The default depends on the protocol and the data.
    seed : int, default=0
        Seeds the row subsample and the order of the paper's pool.
    """
    protocol = get_protocol(protocol)
    if count is not None and count < 1:
        raise InputError(f"The pool needs at least one pair, got count={count}.")
    labels = split.train_labels
    protocol.get_sample_sizes(int(np.bincount(labels, minlength=len(split.classes)).min()))  # validates them
    rng, reserved = np.random.default_rng(seed), get_reserved_mask(split, protocol)
    row_indices = np.flatnonzero(~reserved)
    if len(row_indices) > MAX_ROWS:
        row_indices = row_indices[rng.choice(len(row_indices), MAX_ROWS, replace=False)]
    values = get_ordinal_values(hide_labels(split, reserved), row_indices, list(split.kinds))
    missing_mask = np.isnan(values)
    is_partly_missing = missing_mask.any(1) & ~missing_mask.all(1)
    varies = (np.fmin.reduce(values, 1) < np.fmax.reduce(values, 1)) | is_partly_missing
    names = [name for name, is_usable in zip(split.kinds, varies, strict=True) if is_usable]
    if not names:
        raise InputError(
            "There is nothing to plot: every usable column is constant, or has only rare categories, "
            "in the training rows."
        )
    values = values if varies.all() else values[varies]
    if len(names) == 1:
        scored = [(0, 0, 0.0)]
    elif protocol.guided:
        scored = _rank_pairs(values, labels[row_indices], count)
    else:
        scored = _find_least_correlated_pairs(values, count)
        scored = [scored[index] for index in rng.permutation(len(scored))]
    pairs = [Pair(names[x], names[y], round(score, 6)) for x, y, score in scored]
    if protocol.adaptive:
        pairs = _sample_learnable_plots(split, protocol, pairs, rng)
    if count or not protocol.guided:
        return pairs
    return _limit_pool(pairs, MAX_ADAPTIVE_POOL_SIZE if protocol.adaptive else MAX_POOL_SIZE)


def pick_pairs(
    split: Split, protocol: Protocol | str, columns: Sequence[Sequence[str]], seed: int = 0
) -> list[Pair]:
    """Return the pairs of `columns` as a pool, in their order. None is scored, or dropped as unlearnable."""
    protocol, rng, pairs = get_protocol(protocol), np.random.default_rng(seed), []
    for x, y in columns:
        task = Plot.of(split, x, y, protocol).task(int(rng.integers(2**53)))
        pairs.append(Pair(x, y, 0.0, task=task.get_record() if protocol.adaptive else None))
    return pairs


def screen_columns(split: Split) -> list[str]:
    """Return the columns associated with the class, alone or given another column, strongest first."""
    names, row_indices = list(split.kinds), slice(MAX_ROWS)  # training rows are in random order
    evidence = _screen_columns(get_ordinal_values(split, row_indices, names), split.train_labels[row_indices])
    return [names[index] for index in np.argsort(-evidence, kind="stable") if evidence[index] > 1]


def get_pair_index(pair_count: int, task_number: int, seed: int | None = None) -> int:
    """Assign every pair once before any twice: in order or, with a `seed`, shuffled anew for each pass."""
    pass_number, index = divmod(task_number, pair_count)
    if seed is None:
        return index
    return _shuffle_indices(pair_count, seed, pass_number)[index]


@lru_cache(maxsize=64)
def _shuffle_indices(pair_count: int, seed: int, pass_number: int) -> list[int]:
    return np.random.default_rng([seed, 12, pass_number]).permutation(pair_count).tolist()


def _limit_pool(pairs: list[Pair], size: int) -> list[Pair]:
    """Keep the first pair of every column, even beyond `size`, and fill up with the best of the others."""
    first_indices = {
        name: index for index, pair in reversed([*enumerate(pairs)]) for name in (pair.x, pair.y)
    }
    required = set(first_indices.values())
    others = [index for index in range(len(pairs)) if index not in required]
    return [pairs[index] for index in sorted([*required, *others[: max(size - len(required), 0)]])]


def _sample_learnable_plots(
    split: Split, protocol: Protocol, pairs: list[Pair], rng: np.random.Generator
) -> list[Pair]:
    """Fix each pair's rows. A new sample of a learnable pair replaces a pair that is not learnable.

    If no pair is learnable, all stay, with the goal of "guided", so that participants can still finish.
    """
    plot_factory = PlotFactory(split, protocol)
    plots = {pair: plot_factory.create_plot(pair.x, pair.y) for pair in pairs}
    tasks = {pair: plot.task(int(rng.integers(2**53))) for pair, plot in plots.items()}
    learnable = [pair for pair in pairs if tasks[pair].is_learnable]
    pool = [replace(pair, task=tasks[pair].get_record()) for pair in learnable or pairs]
    for pair in islice(cycle(learnable), len(pairs) - len(pool)):
        task = plots[pair].task(int(rng.integers(2**53)))
        pool.append(replace(pair, task=(task if task.is_learnable else tasks[pair]).get_record()))
    return pool


def _find_least_correlated_pairs(values: np.ndarray, count: int | None) -> list[ScoredPair]:
    total = math.comb(len(values), 2)
    count = min(count or min(PAPER_POOL_SIZE, max(total // 2, 6)), total)
    normalised = normalise_rows(values)
    is_constant = np.abs(normalised).max(axis=1) == 0
    pairs: list[ScoredPair] = []
    for start in range(0, len(values), BLOCK_COLUMNS):
        block = np.abs(normalised[start : start + BLOCK_COLUMNS] @ normalised[start:].T)
        # The correlation of a column that varies only in missingness is undefined, so rank it last.
        block[is_constant[start : start + BLOCK_COLUMNS]] = block[:, is_constant[start:]] = 1
        xs, ys = np.triu_indices(len(block), 1, block.shape[1])
        correlations = block[xs, ys]
        indices = np.argpartition(correlations, count)[:count] if len(xs) > count else range(len(xs))
        pairs += [(start + int(xs[i]), start + int(ys[i]), float(correlations[i])) for i in indices]
    return sorted(pairs, key=lambda pair: (pair[2], pair[0], pair[1]))[:count]


def _rank_pairs(values: np.ndarray, labels: np.ndarray, count: int | None) -> list[ScoredPair]:
    """Screen the columns, then order their pairs greedily by score with penalties for redundancy."""
    evidence = _screen_columns(values, labels)
    significant_count = int(np.count_nonzero(evidence > 1))
    required_count = math.ceil((1 + math.sqrt(1 + 8 * count)) / 2) if count else 0
    column_count = max(min(significant_count or MAX_COLUMNS, MAX_COLUMNS), MIN_COLUMNS, required_count)
    columns = np.argsort(-evidence, kind="stable")[:column_count]

    codes = bin_columns(values[columns], PAIR_BINS)
    scores, is_significant = _score_pairs(ContingencyTables(codes, labels, PAIR_BINS))
    scores /= len(labels)
    normalised = normalise_rows(codes.astype(float))
    similarity = (normalised @ normalised.T) ** 2
    xs, ys = np.triu_indices(len(columns), 1)
    # Collinear columns plot as a line. The floor keeps the penalties effective among zero scores.
    priority = np.maximum(scores[xs, ys], 1e-4) * (1 - 0.9 * similarity[xs, ys] ** 4)
    priority = np.log(priority) - INSIGNIFICANCE_PENALTY * ~is_significant[xs, ys]
    count = count or min(max(int(is_significant[xs, ys].sum()), MIN_POOL_SIZE), MAX_RANKED_PAIRS)
    pairs = []
    for _ in range(min(count, len(xs))):
        best = int(np.argmax(priority))
        x, y = xs[best], ys[best]
        pairs.append((int(columns[x]), int(columns[y]), float(scores[x, y])))
        redundancy = np.maximum(similarity[x, xs] * similarity[y, ys], similarity[x, ys] * similarity[y, xs])
        priority += np.log1p(-REDUNDANCY_PENALTY * redundancy)
        priority[(xs == x) | (xs == y) | (ys == x) | (ys == y)] += math.log1p(-REUSE_PENALTY)
        priority[best] = -np.inf
    return pairs


def _screen_columns(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each column's evidence: marginal, or conditional on its best partner, whichever is larger."""
    coarse, fine = (
        ContingencyTables(bin_columns(values, n), labels, n) for n in (SCREEN_BINS, MARGINAL_BINS)
    )
    alpha = SCREEN_ALPHA / len(values)
    evidence = np.maximum(*(_compute_evidence(t.statistics, t.dof, alpha) for t in (coarse, fine)))
    for x_block, y_block, statistics, pair_dof in coarse.iterate_pair_blocks():
        for block, partners, axis in ((x_block, y_block, 1), (y_block, x_block, 0)):
            gain = statistics - np.expand_dims(coarse.statistics[partners], 1 - axis)
            dof = pair_dof - np.expand_dims(coarse.dof[partners], 1 - axis)
            conditional = _compute_evidence(gain, dof, alpha / len(values)).max(axis)
            evidence[block] = np.maximum(evidence[block], conditional)
    return evidence


def _compute_evidence(statistics: np.ndarray, dof: np.ndarray, alpha: float) -> np.ndarray:
    """Rescale χ² so that its null mean is 0 and its critical value at `alpha` is 1."""
    dof = np.maximum(dof, 1)
    return (statistics - dof) / (approximate_chi2_isf(dof, alpha) - dof)


def _score_pairs(tables: ContingencyTables) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's score (gain over its better column, plus part of that column's) and significance."""
    joint = np.zeros((tables.column_count, tables.column_count))
    is_significant = np.zeros(joint.shape, bool)
    for x_block, y_block, statistics, dof in tables.iterate_pair_blocks():
        joint[x_block, y_block] = statistics - dof
        is_significant[x_block, y_block] = _compute_evidence(statistics, dof, PAIR_ALPHA) > 1
    marginal = np.maximum(tables.statistics - tables.dof, 0)
    best_marginal = np.maximum.outer(marginal, marginal)
    column_mask = _compute_evidence(tables.statistics, tables.dof, PAIR_ALPHA) > 1
    scores = np.maximum(joint - best_marginal, 0) + MARGINAL_WEIGHT * best_marginal
    return scores, is_significant | column_mask | column_mask[:, None]
