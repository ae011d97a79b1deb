"""Tree induction: by gain ratio on all columns (C4.5), or by gain on random columns (random forest)."""

import numpy as np
from numpy.typing import NDArray

from wixlib.multilabel.features import SortedColumns
from wixlib.multilabel.trees.nodes import Nodes, Visit, allocate_nodes, copy_node, partition_rows
from wixlib.multilabel.trees.splits import EPSILON, Workspace, make_workspace, split_nominal, split_numeric
from wixlib.multilabel.utils import jit, jit_internal


@jit()
def build_nodes(
    data: SortedColumns, target: NDArray, root: Visit, min_weight: float, max_features: int, seed: int
) -> Nodes:
    """Build an unpruned tree. `max_features` is the number of random columns per split, or 0 for C4.5."""
    np.random.seed(seed)  # noqa: NPY002 - Numba's generator, which is thread-local
    class_count, is_c45 = target.max() + 1, max_features == 0
    workspace = make_workspace(len(target), class_count)
    columns, splits = np.arange(len(data.values)), np.zeros((len(data.values), 3))
    # C4.5 excludes columns with very many categories from the average gain.
    is_averaged = data.category_counts < 0.3 * root[2].sum()
    if not is_averaged.any():
        is_averaged[:] = True
    buffer, codes = np.zeros(class_count), np.full(class_count, -1, np.int32)
    nodes, node_count, stack = allocate_nodes(len(root[1])), 1, [root]
    while stack:
        node, rows, _ = visit = stack.pop()
        class_weights = _sum_class_weights(target, visit, codes, buffer, workspace)
        total = class_weights.sum()
        if len(class_weights) < 2 or total < 2 * min_weight - EPSILON or max(class_weights) > total - EPSILON:
            continue
        best = -1
        for index in range(len(columns)):
            if not is_c45:
                # Beyond max_features, the search continues only until a column has positive gain.
                if index >= max_features and best >= 0:
                    break
                other = np.random.randint(index, len(columns))  # noqa: NPY002
                columns[index], columns[other] = columns[other], columns[index]
            column = columns[index]
            if data.category_counts[column]:
                split = split_nominal(data, column, rows, class_weights, min_weight, workspace)
            else:
                split = split_numeric(data, column, rows, class_weights, min_weight, is_c45, workspace)
            splits[column, 0], splits[column, 1], splits[column, 2] = split
            if split[0] > (EPSILON if best < 0 else splits[best, 0]):
                best = column
        if is_c45:
            best = _select_by_gain_ratio(splits, is_averaged)
        if best < 0:
            continue
        threshold, child_count = splits[best, 2], data.category_counts[best] or 2
        if is_c45 and not data.category_counts[best]:
            threshold = _floor_to_training_value(threshold, data.values[best], data.order[best])
        if node_count + child_count > len(nodes.column):
            nodes = _resize_nodes(nodes, 2 * (node_count + child_count))
        nodes.column[node], nodes.threshold[node] = best, threshold
        nodes.first_child[node], nodes.child_count[node] = node_count, child_count
        node_count += child_count
        partition_rows(data.values, nodes, visit, stack)
    return _resize_nodes(nodes, node_count)


@jit_internal()
def _sum_class_weights(
    target: NDArray, visit: Visit, codes: NDArray, out: NDArray, workspace: Workspace
) -> NDArray:
    """Renumber the classes present at a node, so that the absent classes of a powerset cost nothing."""
    _, rows, weights = visit
    class_count = 0
    for index, row in enumerate(rows):
        if codes[target[row]] < 0:
            codes[target[row]], out[class_count] = class_count, 0.0
            class_count += 1
        workspace.target[row], workspace.weights[row] = codes[target[row]], weights[index]
        out[workspace.target[row]] += weights[index]
    for row in rows:
        codes[target[row]] = -1
    return out[:class_count]


@jit_internal()
def _select_by_gain_ratio(splits: NDArray, is_averaged: NDArray) -> int:
    """Return the column with the best gain ratio among those with at least average gain, or -1."""
    gain_sum, count = 0.0, 0
    for column in range(len(splits)):
        if splits[column, 0] >= 0 and is_averaged[column]:
            gain_sum += splits[column, 0]
            count += 1
    best, max_ratio = -1, 0.0
    for column in range(len(splits) if count else 0):
        gain, information = splits[column, 0], splits[column, 1]
        is_eligible = gain >= gain_sum / count - 1e-3 and information > EPSILON
        if is_eligible and gain / information > max_ratio + EPSILON:
            best, max_ratio = column, gain / information
    return best


@jit_internal()
def _floor_to_training_value(limit: float, values: NDArray, order: NDArray) -> float:
    low, high = 0, len(order)
    while high - low > 1:
        middle = (low + high) // 2
        # The tolerance is for rounding: the midpoint of 0.1 and 0.7 is slightly below 0.4.
        if values[order[middle]] <= limit + 1e-9:
            low = middle
        else:
            high = middle
    return values[order[low]]


@jit_internal()
def _resize_nodes(nodes: Nodes, size: int) -> Nodes:
    resized = allocate_nodes(size)
    for node in range(min(size, len(nodes.column))):
        copy_node(nodes, node, resized, node)
    return resized
