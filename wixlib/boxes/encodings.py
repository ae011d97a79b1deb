"""The M×N feature matrix.

Each column's values are mapped to bins that no box distinguishes. A model is then a lookup table over the
bins of its two columns, so containment is evaluated once per bin instead of once per row.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import expit

from wixlib.boxes.axes import get_category_codes
from wixlib.boxes.conditions import RowSelector
from wixlib.boxes.drawings import Drawings, get_class_index
from wixlib.boxes.geometry import find_smallest_box, get_paint_order
from wixlib.boxes.kernels import fill_from_table, fill_patches, fill_soft, find_bins
from wixlib.boxes.models import DrawnModel
from wixlib.boxes.scales import Scale
from wixlib.boxes.sides import Categories, Interval, Side
from wixlib.tables import Kind, as_numbers, normalize_category

ENCODINGS = ("paper", "signed", "soft")
SOFT_WIDTH = 0.4  # in axis lengths; wide, so that trees get oblique splits across both columns
MAX_PATCHES = 24  # up to this count, painting patches is faster than a table lookup
MIN_THREADED_ROWS = 50_000  # below this, dispatching a column to a thread costs more than filling it


class Binner:
    """The base binner, which separates present from missing values. `probes` has one value per bin."""

    probes = np.array([0.0, np.nan])

    @property
    def dtype(self) -> type:
        return np.uint16 if len(self.probes) < 2**16 else np.uint32

    def transform(self, series: pd.Series) -> np.ndarray:
        return series.isna().to_numpy(self.dtype, copy=True)


class NumericBinner(Binner):
    """Bin i is [probes[i], probes[i + 1]). The last bin is for missing values."""

    def __init__(self, sides: Sequence[Side], kind: Kind, scale: Scale | None) -> None:
        self._kind = kind
        lows, highs = np.array([(side.low, side.high) for side in sides if isinstance(side, Interval)]).T
        with np.errstate(over="ignore"):
            starts = [np.array([-np.inf]), lows, np.nextafter(highs[highs < np.inf], np.inf)]
        self._starts = np.unique(np.concatenate(starts if scale is None else [*starts, scale.knots]))
        self.probes = np.append(self._starts, np.nan)

    def transform(self, series: pd.Series) -> np.ndarray:
        values = np.require(as_numbers(series, self._kind), np.float64, ["C", "W"])
        bins: np.ndarray = np.empty(len(values), self.dtype)
        find_bins(self._starts, values, bins)
        return bins


class CategoryBinner(Binner):
    """One bin per category named by a box, one for all other categories, and one for missing values."""

    def __init__(self, sides: Sequence[Side]) -> None:
        named_sides = [side for side in sides if isinstance(side, Categories)]
        names = list(dict.fromkeys(name for side in named_sides for name in side.names))
        self._known_names = [] if any(side.exact for side in named_sides) else names
        # A padded name probes for every spelling of that name except the exact ones.
        probes = {(False, normalize_category(name)): f"{name} " for name in names}
        probes |= {(True, name): name for side in named_sides if side.exact for name in side.names}
        self._bins = {key: index for index, key in enumerate(probes)}
        self.probes = np.array([*probes.values(), "\0other", None], object)

    def transform(self, series: pd.Series) -> np.ndarray:
        codes, names = get_category_codes(series, self._known_names)
        other_bin, get_bin = len(self._bins), self._bins.get
        bins = [
            get_bin((True, name), get_bin((False, normalize_category(name)), other_bin)) for name in names
        ]
        return np.array([*bins, other_bin + 1], self.dtype)[codes]


class Encoder:
    """Drawings compiled for one encoding. Only `soft` reads `axes`."""

    def __init__(self, drawings: Drawings, encoding: str, axes: Mapping[str, Scale]) -> None:
        self._classes, self._encoding, self._axes = drawings.classes, encoding, axes
        sides: dict[str, list[Side]] = defaultdict(list)
        for model in drawings.models:
            for name, side in model.sides:
                sides[name].append(side)
        self._binners = dict.fromkeys(sides, Binner())
        for name, kind in drawings.infer_kinds().items():
            if kind == Kind.NOMINAL:
                self._binners[name] = CategoryBinner(sides[name])
            else:
                self._binners[name] = NumericBinner(sides[name], kind, axes.get(name))
        labels = (
            range(len(self._classes)) if drawings.count_features(encoding) > len(drawings.models) else [1]
        )
        self._features = [
            (model, self._compile_model(model, label)) for model in drawings.models for label in labels
        ]

    def transform(self, frame: pd.DataFrame, thread_count: int = 1) -> np.ndarray:
        """Return a column-major float32 matrix. Extra memory is two bytes per row and drawn column."""
        matrix = np.empty((len(frame), len(self._features)), np.float32, order="F")
        columns = {name: frame[name] for name in self._binners}
        selector = RowSelector(frame)

        def bin_column(name: str) -> np.ndarray:
            return self._binners[name].transform(columns[name])

        def fill_column(index: int) -> None:
            model, (kernel, *tables) = self._features[index]
            kernel(bins[model.x], bins[model.y], *tables, matrix[:, index])
            # Nested regions are chosen for the training rows' errors, so their hard edges overfit "soft".
            if model.conditions and self._encoding != "soft":
                matrix[~selector.select_rows(model.conditions), index] = 0

        with ThreadPoolExecutor(thread_count) as pool:
            mapper: Callable = map if len(frame) < MIN_THREADED_ROWS or thread_count == 1 else pool.map
            bins = dict(zip(columns, mapper(bin_column, columns), strict=True))
            list(mapper(fill_column, range(len(self._features))))
        return matrix

    def _compile_model(self, model: DrawnModel, label: int) -> tuple:
        """Return a kernel followed by its table arguments, for the feature that votes for class `label`."""
        box_labels = np.array([get_class_index(box.label, self._classes) for box in model.boxes])
        is_positive = (box_labels == label) | (self._encoding == "paper")
        weights = np.where(is_positive, 1, -1 / (len(self._classes) - 1)) * (model.accuracy or 0.0)
        x_table = self._compute_membership(model.x, [box.x for box in model.boxes])
        y_table = self._compute_membership(model.y, [box.y for box in model.boxes])
        if self._encoding == "soft":
            tables = (np.ascontiguousarray(table.T, np.float32) for table in (x_table, y_table))
            return fill_soft, *tables, weights.astype(np.float32)
        return _compile_hard_model(x_table, y_table, np.array([box.area for box in model.boxes]), weights)

    def _compute_membership(self, name: str, sides: Sequence[Side]) -> np.ndarray:
        """Return (boxes, bins): boolean, or a product of sigmoids for present values on a soft axis."""
        probes, scale = self._binners[name].probes, self._axes.get(name)
        membership = np.array([side.contains(probes) for side in sides])
        if self._encoding != "soft" or scale is None:
            return membership
        membership, starts = membership.astype(float), scale.transform(probes[:-1])
        centres = (starts + np.append(starts[1:], 1)) / 2
        for index, side in enumerate(sides):
            if isinstance(side, Interval):
                low, high = (
                    bound if np.isinf(bound) else scale.transform(bound) for bound in (side.low, side.high)
                )
                membership[index, :-1] = expit((centres - low) / SOFT_WIDTH) * expit(
                    (high - centres) / SOFT_WIDTH
                )
        return membership


def _compile_hard_model(
    x_masks: np.ndarray, y_masks: np.ndarray, areas: np.ndarray, weights: np.ndarray
) -> tuple:
    """A row takes the weight of the smallest box that contains it, or 0. Masks are (boxes, bins)."""
    runs = [(_find_runs(x_masks[i]), _find_runs(y_masks[i]), weights[i]) for i in get_paint_order(areas)]
    patch_count = sum(len(xs) * len(ys) for xs, ys, _ in runs)
    if 0 < patch_count <= MAX_PATCHES and max(x_masks.shape[1], y_masks.shape[1]) < 2**16:
        patches = [(*x, *y, weight) for xs, ys, weight in runs for x in xs for y in ys]
        padded = np.array(patches + patches[-1:] * (-patch_count % 4))
        return fill_patches, padded[:, :4].astype(np.uint16), padded[:, 4].astype(np.float32)
    (x_merged, x_indices), (y_merged, y_indices) = _merge_bins(x_masks), _merge_bins(y_masks)
    box_indices = find_smallest_box(x_merged[:, :, None], y_merged[:, None, :], areas)
    table = np.append(weights, 0).astype(np.float32)[box_indices]
    return fill_from_table, x_indices * np.uint32(table.shape[1]), y_indices, table.ravel()


def _find_runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """Return each run of True as (start, length - 1)."""
    boundaries = [0, *(np.flatnonzero(mask[1:] != mask[:-1]) + 1).tolist(), len(mask)]
    return [(start, stop - start - 1) for start, stop in pairwise(boundaries) if mask[start]]


def _merge_bins(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge adjacent bins with equal masks, which keeps the lookup table small."""
    is_start = np.append(True, (masks[:, 1:] != masks[:, :-1]).any(axis=0))
    return masks[:, is_start], (np.cumsum(is_start) - 1).astype(np.uint32)
