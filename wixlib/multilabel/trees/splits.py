"""The best split of one column at one node. Entropies are in bits, multiplied by the total weight."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from wixlib.multilabel.features import SortedColumns
from wixlib.multilabel.utils import jit_internal

EPSILON = 1e-6  # the tolerance for comparing weights and gains
NO_SPLIT = (-1.0, 0.0, np.nan)

Split = tuple[float, float, float]  # information gain, split information and threshold


class Workspace(NamedTuple):
    """Buffers that are reused at every node of a tree."""

    target: NDArray  # per row: the index of its class among the classes present at the node
    weights: NDArray  # per row
    table: NDArray  # x log x for integers, which covers all weights unless values are missing
    bitset: NDArray  # one bit per row
    sorted_rows: NDArray
    counts: NDArray  # per class: left weight, right weight, and the sum of their x log x


@jit_internal()
def make_workspace(row_count: int, class_count: int) -> Workspace:
    table, bitset = np.zeros(row_count + 1), np.zeros(row_count // 64 + 1, np.uint64)
    for count in range(2, row_count + 1):
        table[count] = count * np.log2(count)
    target, sorted_rows = np.zeros(row_count, np.int32), np.zeros(row_count, np.int32)
    return Workspace(target, np.zeros(row_count), table, bitset, sorted_rows, np.zeros((class_count, 3)))


@jit_internal(inline="always")
def _xlogx(weight: float, table: NDArray) -> float:
    count = int(weight)
    if count == weight and count < len(table):
        return table[np.uint32(count)]
    return weight * np.log2(weight) if weight > EPSILON else 0.0


@jit_internal()
def _sort_rows(rows: NDArray, order: NDArray, ranks: NDArray, bitset: NDArray, out: NDArray) -> None:
    """Write `rows` to `out` by ascending value: by insertion if they are few, else through a rank bitset."""
    if len(rows) ** 2 < 4 * len(bitset):
        for sorted_count in range(len(rows)):
            index = sorted_count
            while index > 0 and ranks[out[index - 1]] > ranks[rows[sorted_count]]:
                out[index] = out[index - 1]
                index -= 1
            out[index] = rows[sorted_count]
        return
    for row in rows:
        rank = np.uint64(ranks[np.uint32(row)])
        bitset[rank >> np.uint64(6)] |= np.uint64(1) << (rank & np.uint64(63))
    index = 0
    for word in range(len(bitset)):
        bits = bitset[word]
        bitset[word] = 0
        while bits:
            bit: np.uint64 = trailing_zeros(bits)  # type: ignore[call-arg]
            out[np.uint32(index)] = order[np.uint64(word * 64) + bit]
            index += 1
            bits &= bits - np.uint64(1)


@jit_internal(error_model="numpy")
def split_numeric(
    data: SortedColumns,
    column: int,
    rows: NDArray,
    class_weights: NDArray,
    min_weight: float,
    is_c45: bool,
    workspace: Workspace,
) -> Split:
    """Return the best binary split. Its threshold is the midpoint of two adjacent values."""
    target, weights, table, bitset, sorted_rows, counts = workspace
    values, total = data.values[column], 0.0
    _sort_rows(rows, data.order[column], data.ranks[column], bitset, sorted_rows)
    for code in range(len(class_weights)):
        counts[code, 0], counts[code, 1] = 0.0, class_weights[code]
        total += class_weights[code]
    known_count, known = len(rows), total
    while known_count and np.isnan(values[sorted_rows[known_count - 1]]):
        known_count -= 1
        counts[target[sorted_rows[known_count]], 1] -= weights[sorted_rows[known_count]]
        known -= weights[sorted_rows[known_count]]
    if is_c45:
        min_weight = max(min_weight, min(0.1 * known / len(counts), 25.0))
    terms = 0.0
    for code in range(len(class_weights)):
        counts[code, 2] = _xlogx(counts[code, 1], table)
        terms += counts[code, 2]
    parent_entropy, min_distance = _xlogx(known, table) - terms, 1e-5 if is_c45 else 0.0
    left, best_gain, best_left, best_index, candidate_count = 0.0, 0.0, 0.0, -1, 0
    for index in range(known_count - 1):
        row, next_row = np.uint32(sorted_rows[index]), np.uint32(sorted_rows[index + 1])
        row_class = np.uint32(target[row])
        left += weights[row]
        counts[row_class, 0] += weights[row]
        counts[row_class, 1] -= weights[row]
        term = _xlogx(counts[row_class, 0], table) + _xlogx(counts[row_class, 1], table)
        terms += term - counts[row_class, 2]
        counts[row_class, 2] = term
        if min(left, known - left) > min_weight - EPSILON and values[row] + min_distance < values[next_row]:
            candidate_count += 1
            gain = parent_entropy - (_xlogx(left, table) + _xlogx(known - left, table) - terms)
            if gain > best_gain + EPSILON * total:
                best_gain, best_left, best_index = gain, left, index
    if is_c45 and candidate_count:
        best_gain -= np.log2(candidate_count)  # Quinlan's MDL correction
    if best_gain <= EPSILON * total:
        return NO_SPLIT
    branch_terms = _xlogx(best_left, table) + _xlogx(known - best_left, table) + _xlogx(total - known, table)
    low, high = values[sorted_rows[best_index]], values[sorted_rows[best_index + 1]]
    middle = low / 2 + high / 2
    return best_gain / total, (_xlogx(total, table) - branch_terms) / total, middle if middle < high else low


@jit_internal(error_model="numpy")
def split_nominal(
    data: SortedColumns,
    column: int,
    rows: NDArray,
    class_weights: NDArray,
    min_weight: float,
    workspace: Workspace,
) -> Split:
    """Return the split with one branch per category."""
    target, weights, table, bitset, sorted_rows, counts = workspace
    values = data.values[column]
    _sort_rows(rows, data.order[column], data.ranks[column], bitset, sorted_rows)
    counts[: len(class_weights)] = 0.0
    known, branch_terms, terms, large_branch_count, start = 0.0, 0.0, 0.0, 0, 0
    while start < len(rows) and not np.isnan(values[sorted_rows[start]]):
        stop, branch_weight = start, 0.0
        while stop < len(rows) and values[sorted_rows[stop]] == values[sorted_rows[start]]:
            counts[target[sorted_rows[stop]], 0] += weights[sorted_rows[stop]]
            branch_weight += weights[sorted_rows[stop]]
            stop += 1
        for code in range(len(class_weights)):
            terms += _xlogx(counts[code, 0], table)
            counts[code, 1] += counts[code, 0]
            counts[code, 0] = 0.0
        known += branch_weight
        branch_terms += _xlogx(branch_weight, table)
        large_branch_count += branch_weight > min_weight - EPSILON
        start = stop
    if large_branch_count < 2:
        return NO_SPLIT
    total, parent_entropy = 0.0, _xlogx(known, table)
    for code in range(len(class_weights)):
        total += class_weights[code]
        parent_entropy -= _xlogx(counts[code, 1], table)
    information = _xlogx(total, table) - branch_terms - _xlogx(total - known, table)
    return max(parent_entropy - (branch_terms - terms), 0.0) / total, information / total, np.nan
