"""Batched solves of principal submatrices of one symmetric matrix: the Gaussian imputer's inner loop."""

import numpy as np
from numba import njit, uint64

_LANES = 32  # systems solved together, so that the innermost loops use SIMD instructions
_MAX_VECTORIZED_SIZE = 96  # LAPACK is faster for larger systems

_compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
_inlined = njit(inline="always")


def solve_blocks(
    matrix: np.ndarray, mask: np.ndarray, rhs: np.ndarray, *, invert: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, with c its columns in `mask`, solve x[c] = matrix[c, c]⁻¹ rhs[c]; x is 0 elsewhere.

    With `invert`, also return the sum of the inverses, each scattered to the indices c.
    """
    solutions, inverses = np.zeros(rhs.shape), np.zeros(matrix.shape)
    sizes = mask.sum(axis=1)
    order = np.argsort(-sizes, kind="stable")
    small_rows = order[(sizes[order] > 0) & (sizes[order] <= _MAX_VECTORIZED_SIZE)]
    if len(small_rows):
        max_size = sizes[small_rows[0]] + 1
        work = np.empty((max_size * (max_size + 1) // 2, _LANES))
        _solve_vectorized(matrix, mask, rhs, small_rows, sizes, work, solutions, inverses, invert)
        inverses += np.tril(inverses, -1).T
    for row in np.flatnonzero(sizes > _MAX_VECTORIZED_SIZE):
        columns = np.flatnonzero(mask[row])
        block = np.ix_(columns, columns)
        inverse = np.linalg.inv(matrix[block])
        solutions[row, columns] = inverse @ rhs[row, columns]
        inverses[block] += inverse
    return solutions, inverses


@_compiled
def _solve_vectorized(
    matrix: np.ndarray,
    mask: np.ndarray,
    rhs: np.ndarray,
    rows: np.ndarray,
    sizes: np.ndarray,
    work: np.ndarray,
    solutions: np.ndarray,
    inverses: np.ndarray,
    invert: bool,
) -> None:
    """`rows` is sorted by descending size. `work` holds packed lower triangles, with `rhs` as a last row."""
    columns = np.empty((_LANES, len(matrix) + 1), np.uint32)
    buffer = np.empty((sizes[rows[0]] + 1, _LANES))
    for start in range(0, len(rows), _LANES):
        batch = rows[start : start + _LANES]
        size = sizes[batch[0]]
        for i in range(size + 1):  # a smaller block is padded with the identity
            for j in range(i + 1):
                for lane in range(work.shape[1]):
                    work[_offset(i, j), lane] = i == j
        for lane, row in enumerate(batch):
            indices, count = columns[lane], 0
            for column in range(len(matrix)):
                indices[uint64(count)] = column
                count += mask[row, column]
            for i in range(count):
                work[_offset(size, i), lane] = rhs[row, indices[i]]
                for j in range(i + 1):
                    work[_offset(i, j), lane] = matrix[indices[i], indices[j]]
        _factorize(work, buffer, size)
        _substitute(work, size)
        if invert:
            _invert(work, buffer, size)
        for lane, row in enumerate(batch):
            indices = columns[lane]
            for i in range(sizes[row]):
                solutions[row, indices[i]] = work[_offset(size, i), lane]
                for j in range(i + 1 if invert else 0):
                    inverses[indices[i], indices[j]] += work[_offset(i, j), lane]


@_inlined
def _offset(i: int, j: int) -> np.uint64:
    return uint64((i * (i + 1) >> 1) + j)  # unsigned, to skip Numba's negative-index check


@_inlined
def _symmetric_offset(i: int, j: int) -> np.uint64:
    return _offset(max(i, j), min(i, j))


@_compiled
def _factorize(work: np.ndarray, buffer: np.ndarray, size: int) -> None:
    """Factorize in place to L·D·Lᵀ, with 1/D on the diagonal. Unrolling by four saves most stores."""
    for i in range(size + 1):
        for j in range(min(i + 1, size)):
            for lane in range(work.shape[1]):
                buffer[j, lane] = work[_offset(i, j), lane]
            for k in range(0, j - 3, 4):
                for lane in range(work.shape[1]):
                    total = buffer[j, lane]
                    for step in range(4):
                        total -= buffer[uint64(k + step), lane] * work[_offset(j, k + step), lane]
                    buffer[j, lane] = total
            for k in range(j & ~3, j):
                for lane in range(work.shape[1]):
                    buffer[j, lane] -= buffer[uint64(k), lane] * work[_offset(j, k), lane]
            for lane in range(work.shape[1]):
                work[_offset(i, j), lane] = (
                    buffer[j, lane] * work[_offset(j, j), lane] if j < i else 1 / buffer[j, lane]
                )


@_compiled
def _substitute(work: np.ndarray, size: int) -> None:
    for i in range(size - 1, 0, -1):
        for j in range(i):
            for lane in range(work.shape[1]):
                work[_offset(size, j), lane] -= work[_offset(i, j), lane] * work[_offset(size, i), lane]


@_compiled
def _invert(work: np.ndarray, buffer: np.ndarray, size: int) -> None:
    """Compute the inverse from the factors, last column first (Takahashi's recurrence)."""
    for j in range(size - 2, -1, -1):
        for i in range(j + 1, size):
            for lane in range(work.shape[1]):
                buffer[uint64(i), lane] = work[_offset(i, j), lane]
                work[_offset(i, j), lane] = 0
        for i in range(j + 1, size):
            unrolled_end = j + 1 + ((size - j - 1) & ~3)
            for k in range(j + 1, unrolled_end, 4):
                for lane in range(work.shape[1]):
                    total = work[_offset(i, j), lane]
                    for step in range(4):
                        total -= work[_symmetric_offset(i, k + step), lane] * buffer[uint64(k + step), lane]
                    work[_offset(i, j), lane] = total
            for k in range(unrolled_end, size):
                for lane in range(work.shape[1]):
                    work[_offset(i, j), lane] -= work[_symmetric_offset(i, k), lane] * buffer[uint64(k), lane]
            for lane in range(work.shape[1]):
                work[_offset(j, j), lane] -= work[_offset(i, j), lane] * buffer[uint64(i), lane]
