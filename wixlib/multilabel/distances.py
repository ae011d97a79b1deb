"""Pairwise distances and nearest-neighbour search."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from wixlib.multilabel.utils import jit, make_batches

Distance = Literal["squared", "euclidean", "manhattan"]  # "manhattan" requires uint8 points

BLOCK_ROWS = 1024  # a block of this many uint8 points fits in the CPU cache
TIE_TOLERANCE = 1e-10  # absorbs the rounding of the matrix product, so that the lower index wins a tie


def compute_distances(points: Any, others: Any, distance: Distance = "squared") -> NDArray:
    if distance == "manhattan":
        if points.shape[1] != others.shape[1]:
            raise ValueError(f"Column counts differ: {points.shape[1]} and {others.shape[1]}.")
        points, out = np.ascontiguousarray(points), np.empty((len(points), len(others)))
        for start in range(0, len(others), BLOCK_ROWS):
            block = np.ascontiguousarray(others[start : start + BLOCK_ROWS].T)
            _sum_differences(points, block, np.empty(BLOCK_ROWS, np.int32), out, start)
        return out
    squares = np.ascontiguousarray(safe_sparse_dot(points * -2, others.T, dense_output=True))
    _add_norms(squares, row_norms(points, squared=True), row_norms(others, squared=True))
    return np.sqrt(squares, out=squares) if distance == "euclidean" else squares


def find_neighbours(points: Any, k: int, queries: Any = None, distance: Distance = "squared") -> NDArray:
    """Return the indices of each query's `k` nearest points, nearest first.

    If `queries` is None, every point is a query and is excluded from its own neighbours.
    """
    exclude_self = queries is None
    queries = points if exclude_self else queries
    neighbours = np.zeros((queries.shape[0], k), np.int64)
    for batch in make_batches(len(neighbours) if k else 0, points.shape[0]):
        offset = batch.start if exclude_self else -len(neighbours)
        distances = compute_distances(queries[batch], points, distance)
        _select_nearest(distances, offset, np.empty(k), neighbours[batch])
    return neighbours


@jit()
def _add_norms(products: NDArray, norms: NDArray, other_norms: NDArray) -> None:
    for row in range(len(norms)):
        for other in range(len(other_norms)):
            norm_sum = norms[row] + other_norms[other]
            square = norm_sum + products[row, other]
            # Equal points get exactly 0, because a square root would magnify the rounding error.
            products[row, other] = 0.0 if square < 1e-13 * norm_sum else square


@jit()
def _sum_differences(points: NDArray, block: NDArray, sums: NDArray, out: NDArray, start: int) -> None:
    size = block.shape[1]
    for row in range(len(points)):
        sums[:] = 0
        for column in range(len(block)):
            value = points[row, column]
            for other in range(size):
                sums[other] += np.uint8(max(value, block[column, other]) - min(value, block[column, other]))
        for other in range(size):
            out[row, start + other] = sums[other]


@jit()
def _select_nearest(distances: NDArray, offset: int, nearest: NDArray, out: NDArray) -> None:
    """Insertion-sort the smallest distances of each query, skipping the point at `query + offset`."""
    k = out.shape[1]
    for query in range(len(out)):
        nearest[:] = np.inf
        threshold = np.inf
        for point in range(distances.shape[1]):
            distance = distances[query, point]
            if distance < threshold and point != query + offset:
                rank = k - 1
                while rank and nearest[rank - 1] > distance + TIE_TOLERANCE:
                    nearest[rank], out[query, rank] = nearest[rank - 1], out[query, rank - 1]
                    rank -= 1
                nearest[rank], out[query, rank] = distance, point
                threshold = nearest[k - 1] - TIE_TOLERANCE
