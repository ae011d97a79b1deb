"""C4.5 pruning: collapsing, then pessimistic error estimation with subtree raising."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from wixlib.multilabel.trees.nodes import ROOT, Nodes, Visit, copy_node, partition_rows, visit_subtree
from wixlib.multilabel.trees.splits import EPSILON
from wixlib.multilabel.utils import jit, jit_internal


def prune_nodes(
    values: NDArray, target: NDArray, nodes: Nodes, root: Visit, confidence: float | None
) -> Nodes:
    """Return a pruned copy. If `confidence` is None, only collapse subtrees that fix no training error."""
    nodes, buffer = Nodes(*(array.copy() for array in nodes)), np.zeros(target.max() + 1)
    _collapse_subtrees(values, target, nodes, root, buffer)
    if confidence is not None:
        z = NormalDist().inv_cdf(1 - confidence)
        _prune_subtrees(values, target, nodes, root, buffer, float(confidence), z)
    return nodes


@jit()
def estimate_errors(total: float, errors: float, confidence: float, z: float) -> float:
    """Return the upper confidence limit of a leaf's errors. `z` is the normal quantile of 1 − confidence."""
    if total < EPSILON:
        return 0.0
    error_count = max(errors, 1.0)
    if error_count + 0.5 >= total:
        extra = max(total - error_count, 0.0)
    else:
        rate, z_squared = (error_count + 0.5) / total, z**2
        margin = z * np.sqrt(rate * (1 - rate) / total + z_squared / (4 * total**2))
        extra = total * (rate + z_squared / (2 * total) + margin) / (1 + z_squared / total) - error_count
    if errors < 1:
        zero_error_extra = total * (1 - confidence ** (1 / total))
        extra = zero_error_extra + errors * (extra - zero_error_extra)
    return errors + extra


@jit_internal()
def _evaluate_as_leaf(target: NDArray, visit: Visit, buffer: NDArray) -> tuple[float, float]:
    """Return the total weight and the training errors. `buffer` is all zeros before and after."""
    _, rows, weights = visit
    total, majority = 0.0, 0.0
    for index, row in enumerate(rows):
        buffer[target[row]] += weights[index]
        total += weights[index]
        majority = max(majority, buffer[target[row]])
    for row in rows:
        buffer[target[row]] = 0.0
    return total, total - majority


@jit()
def _collapse_subtrees(values: NDArray, target: NDArray, nodes: Nodes, root: Visit, buffer: NDArray) -> None:
    errors, visits = np.zeros(len(nodes.column)), visit_subtree(values, nodes, root)
    while visits:
        visit = visits.pop()
        node, first_child = visit[0], nodes.first_child[visit[0]]
        errors[node] = leaf_errors = _evaluate_as_leaf(target, visit, buffer)[1]
        if nodes.child_count[node]:
            errors[node] = errors[first_child : first_child + nodes.child_count[node]].sum()
            if errors[node] >= leaf_errors - 1e-3:
                nodes.child_count[node] = 0


@jit()
def _prune_subtrees(
    values: NDArray, target: NDArray, nodes: Nodes, root: Visit, buffer: NDArray, confidence: float, z: float
) -> None:
    estimates, totals = np.zeros(len(nodes.column)), np.zeros(len(nodes.column))
    is_expanded, stack = np.zeros(len(nodes.column), np.bool_), [root]
    while stack:
        node, rows, weights = visit = stack[-1]
        if nodes.child_count[node] and not is_expanded[node]:
            is_expanded[node] = True
            partition_rows(values, nodes, visit, stack)
            continue
        is_expanded[node] = False
        totals[node], errors = _evaluate_as_leaf(target, visit, buffer)
        estimates[node] = leaf_errors = estimate_errors(totals[node], errors, confidence, z)
        if nodes.child_count[node]:
            subtree_errors, raised_errors, largest_child = 0.0, 0.0, ROOT + nodes.first_child[node]
            for child in range(nodes.first_child[node], nodes.first_child[node] + nodes.child_count[node]):
                subtree_errors += estimates[child]
                if totals[child] > totals[largest_child] - EPSILON:
                    largest_child = child
            for descendant in visit_subtree(values, nodes, (largest_child, rows, weights)):
                if not nodes.child_count[descendant[0]]:
                    total, errors = _evaluate_as_leaf(target, descendant, buffer)
                    raised_errors += estimate_errors(total, errors, confidence, z)
            if leaf_errors < min(subtree_errors, raised_errors) + 0.1 + EPSILON:
                nodes.child_count[node] = 0
            elif raised_errors < subtree_errors + 0.1 + EPSILON:
                copy_node(nodes, largest_child, nodes, node)
                continue  # the node stays on the stack, so the raised subtree is pruned with all its rows
            else:
                estimates[node] = subtree_errors
        stack.pop()
