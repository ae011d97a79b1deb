"""Numba loops over rows. They operate on bin indices; containment is resolved in `encodings`."""

import numpy as np
from numba import njit

BUCKET_COUNT = 4096
BLOCK_ROWS = 2048


@njit(inline="always")
def _get_bucket(value: float, origin: float, buckets_per_unit: float) -> np.uint32:
    position = (value - origin) * buckets_per_unit
    return np.uint32(min(position, BUCKET_COUNT - 1.0) if position > 0 else 0.0)


@njit(cache=True, nogil=True)
def find_bins(starts: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Write the index of the last start <= each value, or len(starts) for NaN. starts[0] must be -inf.

    Uniform buckets narrow the range, then a block of rows runs a branchless binary search in lockstep.
    """
    origin = starts[min(1, len(starts) - 1)]
    buckets_per_unit = BUCKET_COUNT / max(starts[-1] - origin, 1e-300)
    sizes = np.zeros(BUCKET_COUNT, np.int64)
    for start in starts[1:]:
        sizes[_get_bucket(start, origin, buckets_per_unit)] += 1
    bucket_starts, max_range = (np.cumsum(sizes) - sizes).astype(np.uint32), sizes.max() + 1
    padded = np.concatenate((starts, np.full(max_range, np.nan)))
    indices = np.empty(BLOCK_ROWS, np.uint32)
    for offset in range(0, len(values), BLOCK_ROWS):
        block, bins = values[offset : offset + BLOCK_ROWS], out[offset : offset + BLOCK_ROWS]
        for row in range(len(block)):
            indices[row] = bucket_starts[_get_bucket(block[row], origin, buckets_per_unit)]
        remaining = max_range
        while remaining > 1:
            half = np.uint32(remaining // 2)
            for row in range(len(block)):
                indices[row] += half * np.uint32(padded[np.uint32(indices[row] + half)] <= block[row])
            remaining -= half
        for row in range(len(block)):
            bins[row] = len(starts) if np.isnan(block[row]) else indices[row]


@njit(inline="always")
def _get_patch(patches: np.ndarray, values: np.ndarray, index: int) -> tuple:
    return patches[index, 0], patches[index, 1], patches[index, 2], patches[index, 3], values[index]


@njit(inline="always")
def _apply_patch(previous: np.float32, x: int, y: int, patch: tuple) -> np.float32:
    x_start, x_extent, y_start, y_extent, value = patch
    # Unsigned wraparound lets one comparison check both bounds.
    return value if (np.uint16(x - x_start) <= x_extent) & (np.uint16(y - y_start) <= y_extent) else previous


@njit(cache=True, nogil=True)
def fill_patches(
    x_bins: np.ndarray, y_bins: np.ndarray, patches: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """Paint rectangles of bins in order, four per pass, in a loop that the compiler vectorises."""
    for start in range(0, len(values), 4):
        a, b = _get_patch(patches, values, start), _get_patch(patches, values, start + 1)
        c, d = _get_patch(patches, values, start + 2), _get_patch(patches, values, start + 3)
        for row in range(len(out)):
            x, y = x_bins[row], y_bins[row]
            value = _apply_patch(_apply_patch(out[row] if start else np.float32(0), x, y, a), x, y, b)
            out[row] = _apply_patch(_apply_patch(value, x, y, c), x, y, d)


@njit(cache=True, nogil=True)
def fill_from_table(
    x_bins: np.ndarray,
    y_bins: np.ndarray,
    x_offsets: np.ndarray,
    y_offsets: np.ndarray,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        out[row] = table[x_offsets[x_bins[row]] + y_offsets[y_bins[row]]]


@njit(cache=True, nogil=True)
def fill_soft(
    x_bins: np.ndarray,
    y_bins: np.ndarray,
    x_membership: np.ndarray,
    y_membership: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        x, y = x_bins[row], y_bins[row]
        total = np.float32(0)
        for box in range(len(weights)):
            total += weights[box] * x_membership[x, box] * y_membership[y, box]
        out[row] = total
