"""χ² association of single columns and column pairs with the class, on equal-frequency bins."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from wixlib.boxes.axes import Bands
from wixlib.tables import Kind, Split, as_numbers

BLOCK_BINS = 512  # one-hot columns per matrix product, which bounds memory and keeps the counts in cache


def get_ordinal_values(split: Split, row_indices: np.ndarray | slice, names: Sequence[str]) -> np.ndarray:
    """Return training values as (columns, rows), in axis order, with NaN for missing values."""
    frame, labels = split.train, split.train_labels
    values = np.empty((len(names), len(labels[row_indices])))
    numeric_indices = {
        name: index
        for index, (name, dtype) in enumerate(frame.dtypes[list(names)].items())
        if split.kinds[name].is_numeric and isinstance(dtype, np.dtype) and dtype.kind in "iuf"
    }
    values[list(numeric_indices.values())] = frame[list(numeric_indices)].iloc[row_indices].to_numpy(float).T
    for index, name in enumerate(names):
        if split.kinds[name] == Kind.NOMINAL:
            bands = Bands.fit(frame[name], labels, split).transform(frame[name], -1, -1)
            values[index] = np.where(bands < 0, np.nan, bands)[row_indices]
        elif name not in numeric_indices:
            values[index] = as_numbers(frame[name], split.kinds[name])[row_indices]
    return values


def bin_columns(values: np.ndarray, bin_count: int) -> np.ndarray:
    """Return equal-frequency bin codes. Ties share a bin, and missing values take the last one."""
    codes = np.zeros(values.shape, np.uint8)
    ordered = np.sort(values, axis=1)
    present = np.count_nonzero(~np.isnan(ordered), axis=1)
    remaining_bins = bin_count - (present < values.shape[1])
    binned = np.zeros(len(values), np.intp)
    columns = np.arange(len(values))
    for _ in range(bin_count - 1):
        # Each bin takes an equal fraction of the unbinned rows, so a frequent value consumes only one bin.
        target = binned + (present - binned) // np.maximum(remaining_bins, 1)
        value = ordered[columns, np.clip(target, 0, np.maximum(present - 1, 0))][:, None]
        left, right = _count_leading(ordered < value), _count_leading(ordered <= value)
        use_left = (left > binned) & ((target - left <= right - target) | (right == present))
        binned = np.where(remaining_bins > 1, np.where(use_left, left, right), present)
        next_value = np.where(binned < present, ordered[columns, binned % values.shape[1]], np.nan)
        codes += values >= next_value[:, None]
        remaining_bins -= 1
    codes[np.isnan(values)] = bin_count - 1
    return codes


def _count_leading(masks: np.ndarray) -> np.ndarray:
    """Count the True values of rows that have them first. `argmin` is several times as fast as `sum`."""
    return np.where(masks[:, -1], masks.shape[1], masks.argmin(axis=1))


def normalise_rows(values: np.ndarray) -> np.ndarray:
    """Centre each row and scale it to unit norm, so that dot products are correlations. NaN becomes 0."""
    normalised = np.empty(values.shape, np.float32)
    for index, row in enumerate(values):
        missing_mask = np.isnan(row)
        row = row / (np.abs(row[~missing_mask]).max(initial=0) or 1)  # prevents overflow in the norm
        centred = np.where(missing_mask, 0, row - row[~missing_mask].mean())
        normalised[index] = centred / (np.linalg.norm(centred) or 1)
    return normalised


class ContingencyTables:
    """Pearson's χ² against the class, with its degrees of freedom, which count only occupied cells."""

    def __init__(self, codes: np.ndarray, labels: np.ndarray, bin_count: int) -> None:
        self.bin_count, self.column_count = bin_count, len(codes)
        classes, counts = np.unique(labels, return_counts=True)
        self._class_codes = [np.ascontiguousarray(codes[:, labels == label]) for label in classes]
        self._class_rates = (counts / len(labels)).tolist()
        class_counts = [
            np.stack([(class_codes == code).sum(axis=1, dtype=np.float32) for code in range(bin_count)])
            for class_codes in self._class_codes
        ]
        self.statistics, self.dof = self._compute_chi2(class_counts, (0,))

    def iterate_pair_blocks(self) -> Iterator[tuple[slice, slice, np.ndarray, np.ndarray]]:
        """Yield (x columns, y columns, χ², degrees of freedom) for each block of the upper triangle."""
        width = BLOCK_BINS // self.bin_count
        blocks = [slice(start, start + width) for start in range(0, self.column_count, width)]
        for index, x_block in enumerate(blocks):
            left = self._encode_one_hot(x_block)
            for y_block in blocks[index:]:
                right = left if y_block is x_block else self._encode_one_hot(y_block)
                shape = (self.bin_count, len(left[0]) // self.bin_count, self.bin_count, -1)
                class_counts = [(a @ b.T).reshape(shape) for a, b in zip(left, right, strict=True)]
                yield x_block, y_block, *self._compute_chi2(class_counts, (0, 2))

    def _encode_one_hot(self, columns: slice) -> list[np.ndarray]:
        bins = np.arange(self.bin_count, dtype=np.uint8)[:, None, None]
        return [
            (codes[columns] == bins).reshape(-1, codes.shape[1]).astype(np.float32)
            for codes in self._class_codes
        ]

    def _compute_chi2(
        self, class_counts: list[np.ndarray], cell_axes: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Use χ² = Σ observed² / expected − n, which takes the fewest passes over the cells."""
        sizes = reduce(np.add, class_counts)
        squares = (counts**2 / rate for counts, rate in zip(class_counts, self._class_rates, strict=True))
        statistics = (reduce(np.add, squares) / np.maximum(sizes, 1) - sizes).sum(cell_axes)
        return statistics, (np.minimum(sizes, 1).sum(cell_axes) - 1) * (len(class_counts) - 1)
