"""The training rows reserved for the hidden test, and the three samples of a task."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wixlib.boxes.geometry import is_finite_number
from wixlib.boxes.protocols import HIDDEN_TEST_ALPHA, PROTOCOLS, Goal, Protocol
from wixlib.errors import InputError
from wixlib.tables import Split
from wixlib.tables.target import NO_LABEL

RESERVED_FRACTION = 0.2
SMALL_TABLE_ROWS = 2000  # below this the fraction grows, up to half, so that the hidden test keeps power
SHOWN_FRACTION = 0.55  # of the unreserved rows may be shown in one task; the others may validate it
MAX_TEST_SIZE = 1200  # for a sample that is stored
MAX_OVERSAMPLING = 2  # draws per effective row of the scarcest class
SAMPLE_NAMES = ("shown", "validation", "test")


@dataclass(frozen=True)
class TaskRecord:
    """What reproduces a task on the same training rows. Only adaptive tasks store `rows` and `goal`."""

    protocol: str
    seed: int
    checksum: int  # of the training rows that `seed` and `rows` refer to
    round_number: int = 0
    rows: tuple[str, ...] = ()  # for each of SAMPLE_NAMES, row indices separated by spaces
    goal: Goal | None = None
    alpha: float = HIDDEN_TEST_ALPHA
    accuracy: float | None = None  # as measured on the test rows

    def parse_rows(self, row_count: int) -> list[np.ndarray]:
        try:
            samples = [np.array(text.split(), np.intp) for text in self.rows]
        except ValueError, OverflowError:
            samples = [np.array([])]
        if not all(len(sample) and 0 <= sample.min() <= sample.max() < row_count for sample in samples):
            raise InputError(f"The “rows” of a task must be indices from 0 to {row_count - 1}.")
        return samples

    def to_json(self) -> dict[str, Any]:
        document = {name: getattr(self, name) for name in ("protocol", "seed", "checksum", "accuracy")}
        if self.goal:
            document |= {
                "round": self.round_number,
                "alpha": self.alpha,
                "goal": [self.goal.min_accuracy, self.goal.min_coverage],
                "rows": dict(zip(SAMPLE_NAMES, self.rows, strict=True)),
            }
        return document

    @classmethod
    def from_json(cls, document: Any) -> TaskRecord:
        match document:
            case {"protocol": str(protocol), "seed": int(seed), "checksum": int(checksum), **rest} if (
                protocol in PROTOCOLS and seed >= 0
            ):
                accuracy = document["accuracy"] if is_finite_number(rest.get("accuracy")) else None
                match rest:
                    case {
                        "round": int(number),
                        "alpha": float(alpha),
                        "goal": [float(min_accuracy), float(min_coverage)],
                        "rows": {"shown": str(shown), "validation": str(validation), "test": str(test)},
                    } if all(0 <= value <= 1 for value in (alpha, min_accuracy, min_coverage)):
                        rows, goal = (shown, validation, test), Goal(min_accuracy, min_coverage)
                        return cls(protocol, seed, checksum, number, rows, goal, alpha, accuracy)
                if "rows" not in rest:
                    return cls(protocol, seed, checksum, accuracy=accuracy)
        raise InputError("“task” is not as it was exported. Restore or remove it.")


def compute_checksum(split: Split) -> int:
    """Identify the training rows and their order, which is random, by the sequence of their labels."""
    return zlib.crc32(np.asarray(split.train_labels, np.int8).tobytes(), split.reserves_test_rows)


def get_reserved_mask(split: Split, protocol: Protocol) -> np.ndarray:
    """Mark the hidden test's rows. Their labels choose no pair, order no band and reach no participant.

    None is reserved under "paper" or in a split stored by 0.1.0, where each task samples its own.
    """
    labels = split.train_labels
    if not (protocol.guided and split.reserves_test_rows):
        return np.zeros(len(labels), bool)
    fraction = min(RESERVED_FRACTION * max(SMALL_TABLE_ROWS / len(labels), 1) ** 0.25, 0.5)
    return partition_rows(labels, split.train_groups, fraction, np.random.default_rng(0))


def hide_labels(split: Split, reserved: np.ndarray) -> Split:
    """Return `split` with NO_LABEL for the `reserved` training rows."""
    return replace(split, train_labels=np.where(reserved, NO_LABEL, split.train_labels.astype(np.int8)))


def list_labels(labels: np.ndarray) -> list[int]:
    """Return the distinct class indices in order, several times as fast as `np.unique`."""
    return np.bincount(labels).nonzero()[0].tolist()


def partition_rows(
    labels: np.ndarray, groups: np.ndarray | None, fraction: float, rng: np.random.Generator
) -> np.ndarray:
    """Mark about `fraction` of each class. Groups stay whole, unless a part would then lack a class."""
    first_rows = inverse = np.arange(len(labels))
    sizes = np.ones_like(inverse)
    if groups is not None:
        _, first_rows, inverse, sizes = np.unique(groups, True, True, True)
    order, is_marked = rng.permutation(len(sizes)), np.zeros(len(sizes), bool)
    for label in list_labels(labels):
        members = order[labels[first_rows[order]] == label]
        stops = np.cumsum(sizes[members])
        is_marked[members[: max(1, np.searchsorted(stops, fraction * sizes[members].sum(), "right"))]] = True
    mask = is_marked[inverse]
    if groups is None or all(
        mask[labels == label].any() and (~mask[labels == label]).sum() > 1 for label in np.unique(labels)
    ):
        return mask
    return partition_rows(labels, None, fraction, rng)


def sample_disjoint_rows(
    labels: np.ndarray, eligible: np.ndarray, protocol: Protocol, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the three samples where no rows are reserved. Stored tasks depend on these exact draws."""
    classes = np.unique(labels[eligible])
    class_indices = [rng.permutation(np.flatnonzero(eligible & (labels == label))) for label in classes]
    stops = np.cumsum(protocol.get_sample_sizes(min(map(len, class_indices)), len(classes)))
    return [
        np.concatenate([indices[start:stop] for indices in class_indices])
        for start, stop in zip([0, *stops], stops, strict=False)
    ]


def sample_with_reserve(
    labels: np.ndarray,
    groups: np.ndarray | None,
    eligible: np.ndarray,
    reserved: np.ndarray,
    weights: np.ndarray | None,
    protocol: Protocol,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Return the three samples of the `eligible` rows. The test sample has only `reserved` rows."""
    indices = np.flatnonzero(eligible & ~reserved)
    is_shown = partition_rows(
        labels[indices], None if groups is None else groups[indices], SHOWN_FRACTION, rng
    )
    pools = indices[is_shown], indices[~is_shown], np.flatnonzero(eligible & reserved)
    classes = sorted(set.intersection(*(set(list_labels(labels[pool])) for pool in pools)))
    if len(classes) < 2:
        raise InputError("Drawing needs at least 3 training rows of each class on the plot.")
    sizes = protocol.shown_size, protocol.validation_size, MAX_TEST_SIZE if protocol.adaptive else len(labels)
    return [
        _sample_balanced([pool[labels[pool] == label] for label in classes], size, weights, rng)
        for pool, size in zip(pools, sizes, strict=True)
    ]


def _sample_balanced(
    class_indices: list[np.ndarray], max_size: int, weights: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    size = max_size // len(class_indices)
    shuffled = [rng.permutation(indices) for indices in class_indices]
    if weights is None:
        size = min(size, *map(len, shuffled))
        return np.concatenate([indices[:size] for indices in shuffled])
    effective_size = min(weights[indices].sum() ** 2 / (weights[indices] ** 2).sum() for indices in shuffled)
    size = min(size, int(MAX_OVERSAMPLING * effective_size))
    samples = []
    for indices in shuffled:  # systematic resampling, which repeats a row only if its weight requires it
        stops = np.cumsum(weights[indices])
        samples.append(indices[np.searchsorted(stops, (np.arange(size) + rng.random()) / size * stops[-1])])
    return np.concatenate(samples)


def compute_design_effect(labels: np.ndarray, clusters: np.ndarray) -> float:
    """Return how many rows of a class-balanced sample carry the evidence of one independent row."""
    if np.diff(np.sort(clusters)).all() or len(list_labels(labels)) == 1:
        return 1.0
    classes, class_codes = np.unique(labels, return_inverse=True)
    cluster_ids, cluster_codes = np.unique(clusters, return_inverse=True)
    counts = np.zeros((len(cluster_ids), len(classes)))
    np.add.at(counts, (cluster_codes, class_codes), 1)
    deviations = counts - counts.mean(axis=1, keepdims=True)
    return max(1.0, float((deviations**2).sum() / (len(labels) * (1 - 1 / len(classes)))))
