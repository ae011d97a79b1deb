"""The array representation of a tree, and its traversal."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wixlib.multilabel.features import FeatureMatrix
from wixlib.multilabel.utils import jit, jit_internal, make_batches

ROOT: Any = np.int64(0)  # for a literal 0, Numba would compile each callee a second time


class Nodes(NamedTuple):
    """Arrays indexed by node. The children of a node are consecutive."""

    column: NDArray
    threshold: NDArray  # NaN for a categorical split, which has one child per category
    first_child: NDArray
    child_count: NDArray  # 0 for a leaf


class Tree(NamedTuple):
    nodes: Nodes
    fractions: NDArray  # of the parent's training weight; used to distribute rows with a missing value
    spans: NDArray  # the start and stop of each leaf's entries in `classes` and `probabilities`
    classes: NDArray
    probabilities: NDArray


Visit = tuple[int, NDArray, NDArray]  # a node, the rows that reach it, and their weights


@jit_internal()
def allocate_nodes(size: int) -> Nodes:
    return Nodes(np.zeros(size, np.int32), np.zeros(size), np.zeros(size, np.int32), np.zeros(size, np.int32))


@jit_internal()
def copy_node(source: Nodes, node: int, target: Nodes, index: int) -> None:
    target.column[index], target.threshold[index] = source.column[node], source.threshold[node]
    target.first_child[index], target.child_count[index] = source.first_child[node], source.child_count[node]


@jit_internal(inline="always")
def _get_branch(value: float, threshold: float) -> int:
    return int(value) if np.isnan(threshold) else int(value > threshold)


@jit_internal(error_model="numpy")
def partition_rows(values: NDArray, nodes: Nodes, visit: Visit, visits: list[Visit]) -> None:
    """Append one visit per child. A row with a missing value is split in proportion to the branch weights."""
    node, rows, weights = visit
    column = values[nodes.column[node]]
    threshold, child_count = nodes.threshold[node], nodes.child_count[node]
    fractions, ends = np.zeros(np.int64(child_count)), np.zeros(np.int64(child_count), np.int64)
    missing_count, known_weight = 0, 0.0
    for index in range(len(rows)):
        if np.isnan(column[rows[index]]):
            missing_count += 1
        else:
            branch = _get_branch(column[rows[index]], threshold)
            fractions[branch] += weights[index]
            ends[branch] += 1
            known_weight += weights[index]
    size = 0
    for branch in range(child_count):
        fractions[branch] = fractions[branch] / known_weight if known_weight else 1 / child_count
        ends[branch], size = size, size + ends[branch] + (missing_count if fractions[branch] else 0)
    child_rows, child_weights = np.empty(size, np.int32), np.empty(size)
    for index in range(len(rows)):
        is_missing = np.isnan(column[rows[index]])
        first = 0 if is_missing else _get_branch(column[rows[index]], threshold)
        for branch in range(first, child_count if is_missing else first + 1):
            if fractions[branch]:
                child_rows[ends[branch]] = rows[index]
                child_weights[ends[branch]] = weights[index] * (fractions[branch] if is_missing else 1.0)
                ends[branch] += 1
    start = 0
    for branch in range(child_count):
        stop = ends[branch]
        visits.append((nodes.first_child[node] + branch, child_rows[start:stop], child_weights[start:stop]))
        start = stop


@jit_internal()
def visit_subtree(values: NDArray, nodes: Nodes, root: Visit) -> list[Visit]:
    """Return a visit for every node of the subtree, in breadth-first order."""
    visits, index = [root], 0
    while index < len(visits):
        if nodes.child_count[visits[index][0]]:
            partition_rows(values, nodes, visits[index], visits)
        index += 1
    return visits


@jit(error_model="numpy")
def finalize_tree(values: NDArray, target: NDArray, class_count: int, source: Nodes, root: Visit) -> Tree:
    """Drop the nodes that pruning made unreachable, and compute the class distribution of each leaf."""
    visits = visit_subtree(values, source, root)
    nodes, parents = allocate_nodes(len(visits)), np.zeros(len(visits), np.int64)
    totals, fractions = np.zeros(len(visits)), np.ones(len(visits))
    spans, class_weights = np.zeros((len(visits), 2), np.int32), np.zeros(class_count)
    classes, probabilities = [np.int32(0)][:0], [0.0][:0]  # empty lists whose types Numba can infer
    next_child = 1
    for node, (source_node, rows, weights) in enumerate(visits):
        copy_node(source, source_node, nodes, node)
        nodes.first_child[node], parent = next_child, parents[node]
        parents[next_child : next_child + nodes.child_count[node]] = node
        next_child += nodes.child_count[node]
        totals[node] = weights.sum()
        if not len(rows):
            fractions[node], spans[node, 0], spans[node, 1] = 0.0, spans[parent, 0], spans[parent, 1]
            continue
        fractions[node] = totals[node] / totals[parent]
        # A categorical split stores its distribution too, because its empty leaves use it.
        if not nodes.child_count[node] or np.isnan(nodes.threshold[node]):
            for index in range(len(rows)):
                class_weights[target[rows[index]]] += weights[index]
            spans[node, 0] = len(classes)
            for row in rows:
                if class_weights[target[row]]:
                    classes.append(target[row])
                    probabilities.append(class_weights[target[row]] / totals[node])
                    class_weights[target[row]] = 0.0
            spans[node, 1] = len(classes)
    return Tree(nodes, fractions, spans, np.array(classes), np.array(probabilities))


def iter_probabilities(trees: Sequence[Tree], features: FeatureMatrix, class_count: int) -> Iterator[NDArray]:
    """Yield the mean class distribution of the trees, in batches of rows."""
    for batch in make_batches(len(features), class_count):
        sums = np.zeros((batch.stop - batch.start, class_count))
        for tree in trees:
            _add_probabilities(tree, features.dense[batch], sums)
        yield sums / len(trees)


def predict_classes(trees: Sequence[Tree], features: FeatureMatrix, class_count: int) -> NDArray:
    return np.concatenate([part.argmax(axis=1) for part in iter_probabilities(trees, features, class_count)])


@jit(boundscheck=True)  # the tree may come from a corrupt file
def _add_probabilities(tree: Tree, X: NDArray, out: NDArray) -> None:
    column, threshold, first_child, child_count = tree.nodes
    queue, weights = np.zeros(len(column) + 1, np.int64), np.ones(len(column) + 1)
    for row in range(len(X)):
        head, tail = 0, 1  # entry 0 is always the root, with weight 1
        while head < tail:
            node, weight = queue[head], weights[head]
            head += 1
            if not child_count[node]:
                for entry in range(tree.spans[node, 0], tree.spans[node, 1]):
                    out[row, tree.classes[entry]] += weight * tree.probabilities[entry]
            elif np.isnan(X[row, column[node]]):
                for child in range(first_child[node], first_child[node] + child_count[node]):
                    queue[tail], weights[tail] = child, weight * tree.fractions[child]
                    tail += 1
            else:
                queue[tail] = first_child[node] + _get_branch(X[row, column[node]], threshold[node])
                weights[tail] = weight
                tail += 1
