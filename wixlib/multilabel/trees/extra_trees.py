"""Extremely randomized trees that predict all labels jointly, from a sparse label matrix."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wixlib.multilabel.features import to_dense
from wixlib.multilabel.trees.nodes import Nodes, Tree, allocate_nodes
from wixlib.multilabel.utils import jit, jit_internal, map_in_threads

GROUP_COUNT = 8  # trees are built and summed in fixed groups, so that n_jobs does not affect rounding
MAX_CELLS = 2**27
MAX_CANDIDATES = 120
MAX_SPLIT_ROWS = 384  # a larger node evaluates its candidate splits on a sample of this size


class TrainingData(NamedTuple):
    X: NDArray
    indptr: NDArray  # with `indices`, the label matrix in CSR form
    indices: NDArray


class Workspace(NamedTuple):
    label_counts: NDArray  # all zeros between nodes
    present_labels: NDArray
    statistics: NDArray  # per candidate split: the left count of each label, then four temporary rows
    buffer: NDArray  # candidate columns, or the right side of a partition


@dataclass(frozen=True)
class ExtraTrees:
    columns: NDArray
    trees: list[Tree]
    label_count: int

    @classmethod
    def fit(
        cls, points: Any, labels: NDArray, tree_count: int, min_leaf_rows: int, seed: int, n_jobs: int | None
    ) -> tuple[Self, NDArray]:
        """Return the forest and the out-of-bag scores of the training rows."""
        (row_count, label_count), csr = labels.shape, sparse.csr_array(labels)
        # Very wide sparse input is limited to the columns with the most non-zero values.
        columns = np.argsort(-(points != 0).sum(axis=0), kind="stable")[: max(1, MAX_CELLS // row_count)]
        columns.sort()
        X = _select_columns(points, columns)
        data = TrainingData(X, csr.indptr.astype(np.uint32), csr.indices.astype(np.uint32))

        def build_group(seeds: NDArray) -> tuple[list[Tree], NDArray, NDArray]:
            trees, sums, counts = [], np.zeros(labels.shape, np.float32), np.zeros((row_count, 1), np.float32)
            for tree_seed in seeds:
                permutation = np.random.default_rng(tree_seed).permutation(row_count).astype(np.uint32)
                in_bag, out_of_bag = np.split(permutation, [max(1, round(0.7 * row_count))])
                trees.append(_build_tree(data, label_count, in_bag, min_leaf_rows, tree_seed))
                _add_leaf_scores(trees[-1], X, np.sort(out_of_bag), sums)
                counts[out_of_bag] += 1
            return trees, sums, counts

        seeds = np.array_split(np.random.default_rng(seed).integers(2**31, size=tree_count), GROUP_COUNT)
        groups, sums, counts = zip(*map_in_threads(build_group, seeds, n_jobs), strict=True)
        forest = cls(columns, [tree for group in groups for tree in group], label_count)
        return forest, sum(sums) / np.maximum(sum(counts), 1)

    def compute_scores(self, points: Any) -> NDArray:
        X = _select_columns(points, self.columns)
        sums, rows = np.zeros((len(X), self.label_count), np.float32), np.arange(len(X), dtype=np.uint32)
        for tree in self.trees:
            _add_leaf_scores(tree, X, rows, sums)
        return sums / len(self.trees)


def _select_columns(points: Any, columns: NDArray) -> NDArray:
    return np.ascontiguousarray(to_dense(points[:, columns]).clip(-1e30, 1e30), np.float32)


def _build_tree(data: TrainingData, label_count: int, rows: NDArray, min_leaf_rows: int, seed: int) -> Tree:
    """Build one tree on shuffled `rows`. Allocating outside Numba shortens compilation."""
    candidate_count = min((data.X.shape[1] + 1) // 2, MAX_CANDIDATES)
    workspace = Workspace(
        np.zeros(label_count, np.float32),
        np.zeros(label_count, np.uint32),
        np.zeros((label_count + 4, candidate_count), np.float32),
        np.empty(max(len(rows), candidate_count), np.uint32),
    )
    nodes, spans = allocate_nodes.py_func(2 * len(rows)), np.zeros((2 * len(rows), 2), np.int32)
    classes, scores = np.empty(len(data.indices), np.int32), np.empty(len(data.indices), np.float32)
    tree = Tree(nodes, np.zeros(0), spans, classes, scores)
    size, entries = _fill_tree(data, rows, min_leaf_rows, seed, workspace, tree)
    nodes = Nodes(*(array[:size].copy() for array in nodes))
    return Tree(nodes, tree.fractions, spans[:size].copy(), classes[:entries].copy(), scores[:entries].copy())


@jit(fastmath=True, error_model="numpy")
def _fill_tree(
    data: TrainingData, rows: NDArray, min_leaf_rows: int, seed: int, workspace: Workspace, tree: Tree
) -> tuple[int, int]:
    """Fill the arrays of `tree`, and return the numbers of nodes and of leaf entries."""
    np.random.seed(seed)  # noqa: NPY002 - Numba's generator, which is thread-local
    nodes, _, spans, classes, scores = tree
    label_counts, _, _, buffer = workspace
    node_count, entry_count, stack = 1, 0, [(0, 0, len(rows))]
    while stack:
        node, start, stop = stack.pop()
        column, threshold = -1, np.float32(0)
        if stop - start >= 2 * min_leaf_rows:
            sample = rows[start : min(stop, start + MAX_SPLIT_ROWS)]
            labels = _count_labels(data, sample, workspace)
            column, threshold = _find_split(data, sample, labels, min_leaf_rows, workspace)
            for label in labels:
                label_counts[label] = 0
        if column < 0:
            labels = _count_labels(data, rows[start:stop], workspace)
            spans[node, 0], spans[node, 1] = entry_count, entry_count + len(labels)
            for label in labels:
                classes[entry_count], scores[entry_count] = label, label_counts[label] / (stop - start)
                label_counts[label] = 0
                entry_count += 1
            continue
        # The partition is stable, so the first rows of each side remain a random sample.
        middle, right_count = start, 0
        for index in range(start, stop):
            row = rows[index]
            rows[middle] = buffer[right_count] = row
            is_left = data.X[row, column] <= threshold
            middle, right_count = middle + is_left, right_count + 1 - is_left
        for index in range(right_count):
            rows[middle + index] = buffer[index]
        nodes.column[node], nodes.threshold[node] = column, threshold
        nodes.first_child[node], nodes.child_count[node] = node_count, 2
        stack.append((node_count, start, middle))
        stack.append((node_count + 1, middle, stop))
        node_count += 2
    return node_count, entry_count


@jit_internal()
def _count_labels(data: TrainingData, rows: NDArray, workspace: Workspace) -> NDArray:
    """Add the labels of `rows` to `workspace.label_counts`, and return the distinct labels."""
    label_counts, present_labels, _, _ = workspace
    count = 0
    for row in rows:
        for entry in range(data.indptr[row], data.indptr[row + 1]):
            label = data.indices[entry]
            if label_counts[label] == 0:
                present_labels[count] = label
                count += 1
            label_counts[label] += 1
    return present_labels[:count]


@jit_internal(fastmath=True, error_model="numpy")
def _find_split(
    data: TrainingData, rows: NDArray, labels: NDArray, min_leaf_rows: int, workspace: Workspace
) -> tuple[Any, np.float32]:
    """Return the random split with the largest variance reduction. Inner loops vectorize over candidates."""
    X, indptr, indices = data
    label_counts, _, statistics, columns = workspace
    size, max_candidates, column_count = len(rows), statistics.shape[1], X.shape[1]
    is_impure = False
    for label in labels:
        is_impure |= label_counts[label] < size
    if not is_impure:
        return -1, np.float32(0)
    thresholds, is_left, left_sizes, gains = statistics[-1], statistics[-2], statistics[-3], statistics[-4]
    count = 0
    # Constant columns are skipped. The attempts are bounded, because all columns may be constant.
    for _ in range(max(2 * column_count, 4 * max_candidates)):
        column = np.uint32(np.random.random() * column_count)  # noqa: NPY002
        low = high = X[rows[0], column]
        for row in rows:
            low, high = min(low, X[row, column]), max(high, X[row, column])
        if low < high:
            columns[count], thresholds[count] = column, low + np.random.random() * (high - low)  # noqa: NPY002
            count += 1
            if count == max_candidates:
                break
    left_sizes[:], gains[:] = 0, 0
    for label in labels:
        statistics[label] = 0
    for row in rows:
        for index in range(count):
            is_left[index] = X[row, columns[index]] <= thresholds[index]
            left_sizes[index] += is_left[index]
        for entry in range(indptr[row], indptr[row + 1]):
            label = indices[entry]
            for index in range(count):
                statistics[label, index] += is_left[index]
    for label in labels:
        rate = np.float32(label_counts[label] / size)
        for index in range(count):
            gains[index] += (statistics[label, index] - rate * left_sizes[index]) ** 2
    best, max_gain = -1, -1.0
    for index in range(count):
        left = left_sizes[index]
        if min_leaf_rows <= left <= size - min_leaf_rows and gains[index] / (left * (size - left)) > max_gain:
            best, max_gain = index, gains[index] / (left * (size - left))
    return (np.int64(columns[best]), thresholds[best]) if best >= 0 else (-1, np.float32(0))


@jit(boundscheck=True)  # the tree may come from a corrupt file
def _add_leaf_scores(tree: Tree, X: NDArray, rows: NDArray, out: NDArray) -> None:
    nodes = tree.nodes
    for row in rows:
        node = 0
        for _ in range(len(nodes.column)):  # bounded, because a corrupt tree may have a cycle
            if not nodes.child_count[node]:
                break
            node = nodes.first_child[node] + (X[row, nodes.column[node]] > nodes.threshold[node])
        for entry in range(tree.spans[node, 0], tree.spans[node, 1]):
            out[row, tree.classes[entry]] += tree.probabilities[entry]
