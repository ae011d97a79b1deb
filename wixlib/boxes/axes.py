"""Plot axes as sequences of cells.

Every value maps to one cell and a box spans whole cells, so the rows displayed in a box, the rows scored
and the rows that the exported Φ contains are identical.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
lazy import pandas as pd

from wixlib.boxes.scales import choose_ticks, fit_linear_scale, fit_rank_scale
from wixlib.boxes.sides import Categories, Interval, Presence, Side, get_key_function
from wixlib.tables import Kind, Split, as_categories, as_numbers, normalize_category
from wixlib.tables.target import NO_LABEL

NO_CELL = -1
MAX_BANDS = 40
MIN_BAND_FRACTION = 0.005
MIN_BAND_ROWS = 5


def approximate_chi2_isf(dof: Any, alpha: float) -> Any:
    """Return the Wilson–Hilferty χ² critical value, which is conservative in the far tail.

    Stored boxes are in plot coordinates, so an exact quantile could reorder the bands under them.
    """
    variance = 2 / (9 * dof)
    return dof * (1 - variance - NormalDist().inv_cdf(alpha) * variance**0.5) ** 3


def is_parsed_category(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype == "str"


def get_category_codes(series: pd.Series, known: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
    """Return each row's code (-1 if missing) and the category names.

    Unparsed cells are matched to `known`, so that 7 finds “007” and “NA” can be a category.
    """
    if not is_parsed_category(series.dtype):
        series = as_categories(series, known).astype("category")
    categorical: Any = series.array
    return np.asarray(categorical.codes), categorical.categories.tolist()


@dataclass(frozen=True)
class Bands:
    """The cells of a nominal column."""

    names: tuple[str | None, ...]  # in axis order; None is the band of rare and unseen categories
    counts: tuple[int, ...]
    exact: bool  # as in Categories

    @classmethod
    def fit(cls, series: pd.Series, labels: np.ndarray, split: Split) -> Bands:
        """Order bands by class rate if a χ² test, corrected for the columns, is significant; else by size.

        Rows whose label is NO_LABEL count towards the sizes only.
        """
        codes, names = get_category_codes(series)
        # A split stored by 0.1.0 keeps the bands that its drawings were made on.
        exact = split.reserves_test_rows and len(set(map(normalize_category, names))) < len(names)
        keys, first_indices, inverse = np.unique(list(map(get_key_function(exact), names)), True, True)
        key_codes = inverse[codes[codes >= 0]]
        counts = np.bincount(key_codes, minlength=len(keys))
        class_counts = np.zeros((len(keys), max(2, labels.max(initial=0) + 1)))
        is_labelled = labels[codes >= 0] != NO_LABEL
        np.add.at(class_counts, (key_codes[is_labelled], labels[codes >= 0][is_labelled]), 1)

        by_size = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        min_count = max(2, min(MIN_BAND_ROWS, len(labels) // 10), MIN_BAND_FRACTION * len(labels))
        frequent_count = min(np.count_nonzero(counts[by_size] >= min_count), MAX_BANDS - 1)
        frequent, rare = by_size[:frequent_count], by_size[frequent_count:]
        bands: list[tuple[str | None, int, np.ndarray]] = [
            (names[first_indices[code]], int(counts[code]), class_counts[code]) for code in frequent
        ]
        if len(rare) or not bands:
            bands.append((None, int(counts[rare].sum()), class_counts[rare].sum(axis=0)))
        order = _order_bands(np.array([band[2] for band in bands]), min(0.005, 0.02 / len(split.kinds)))
        return cls(
            tuple(bands[index][0] for index in order), tuple(bands[index][1] for index in order), exact
        )

    def transform(self, series: pd.Series, missing_index: int, unseen_index: int) -> np.ndarray:
        """Return each row's band index. `unseen_index` applies only if there is no band of rare values."""
        codes, names = get_category_codes(series)
        get_key = get_key_function(self.exact)
        indices = {name and get_key(name): index for index, name in enumerate(self.names)}
        default = indices.get(None, unseen_index)
        return np.array([*(indices.get(get_key(name), default) for name in names), missing_index])[codes]


def _order_bands(class_counts: np.ndarray, alpha: float) -> np.ndarray:
    """Return the band indices in axis order. `class_counts` has shape (bands, classes)."""
    band_count, class_count = class_counts.shape
    sizes, totals = class_counts.sum(axis=1, keepdims=True), class_counts.sum(axis=0)
    if band_count < 2 or not sizes.any():
        return np.arange(band_count)
    expected = sizes * totals / sizes.sum()
    statistic = ((class_counts - expected) ** 2 / np.where(expected > 0, expected, 1)).sum()
    if statistic <= approximate_chi2_isf((band_count - 1) * (class_count - 1), alpha):
        return np.arange(band_count)
    # Shrinkage towards the mean keeps small bands from reaching either end by chance.
    rates = (class_counts + 4 * totals / sizes.sum()) / (sizes + 4)
    if class_count == 2:
        return np.argsort(rates[:, 1], kind="stable")
    return np.lexsort((rates.max(axis=1), rates.argmax(axis=1)))


class Axis:
    """The base axis. With one cell it only jitters the points, as the y axis of a one-column plot."""

    kind = "spread"

    def __init__(self, name: str, positions: np.ndarray, missing_fraction: float = 0.0) -> None:
        self.name = name
        self.has_missing = missing_fraction > 0  # if so, cell 0 is for missing values
        self.start = round(min(0.06 + missing_fraction / 4, 0.25), 4) if self.has_missing else 0.0
        edges = (self.start + (1 - self.start) * positions).round(4).tolist()
        self.edges: list[float] = [0.0, *edges] if self.has_missing else edges

    @staticmethod
    def fit(split: Split, name: str, *, ranked: bool = True, rows: np.ndarray | slice = slice(None)) -> Axis:
        """Fit the axis of column `name` on the training rows `rows`."""
        series, kind = split.train[name].iloc[rows], split.kinds[name]
        if kind == Kind.NOMINAL:
            bands = Bands.fit(series, split.train_labels[rows], split)
            return NominalAxis(name, bands, 1 - sum(bands.counts) / len(series))
        return NumericAxis(name, as_numbers(series, kind), kind, ranked)

    def find_cells(self, series: pd.Series) -> np.ndarray:
        """Return each row's cell index, or NO_CELL for a missing or unseen value that has no cell."""
        return np.zeros(len(series), np.intp)

    def snap_interval(self, low: float, high: float) -> tuple[int, int]:
        """Return the indices of the edges nearest to `low` and `high`, at least one cell apart."""
        start, stop = self._find_nearest_edge(low), self._find_nearest_edge(high)
        if start == stop:
            start = min(bisect_right(self.edges, (low + high) / 2), len(self.edges) - 1) - 1
            stop = start + 1
        return start, stop

    def snap_intervals(self, bounds: np.ndarray) -> np.ndarray:
        """Apply `snap_interval` to an array whose last dimension is (low, high)."""
        edges = np.array(self.edges)
        indices = np.searchsorted(edges, bounds).clip(1, len(edges) - 1)
        indices -= bounds - edges[indices - 1] <= edges[indices] - bounds
        is_empty = indices[..., 0] == indices[..., 1]
        stops = np.minimum(np.searchsorted(edges, bounds[is_empty].mean(axis=1), "right"), len(edges) - 1)
        indices[is_empty] = stops[:, None] - [1, 0]
        return indices

    def get_side(self, start: int, stop: int) -> Side:
        """Convert the cells between two edge indices to the column's units."""
        missing = self.has_missing and start == 0
        start, stop = max(start - self.has_missing, 0), stop - self.has_missing
        spans_axis = start == 0 and stop == len(self.edges) - 1 - self.has_missing
        if spans_axis or stop == 0:
            return Presence(present=spans_axis, missing=missing or self.kind == "spread")
        return self._get_partial_side(start, stop, missing)

    def get_layout(self, hide_names: bool = False) -> dict[str, Any]:
        return {
            "name": "" if hide_names else self.name,
            "kind": self.kind,
            "edges": list(self.edges),
            "ticks": [],
            "bands": [],
            "missing": {"from": 0.0, "to": self.start} if self.has_missing else None,
        }

    def _find_nearest_edge(self, position: float) -> int:
        index = bisect_left(self.edges, position, 1, len(self.edges) - 1)
        return index - (position - self.edges[index - 1] <= self.edges[index] - position)

    def _get_partial_side(self, start: int, stop: int, missing: bool) -> Side:
        raise NotImplementedError


class NumericAxis(Axis):
    def __init__(self, name: str, values: np.ndarray, kind: Kind, ranked: bool) -> None:
        self._values, self._column_kind, self._ranked = values, kind, ranked
        self._is_date = kind == Kind.DATE
        self.kind = "date" if self._is_date else "number"
        self.scale = (fit_rank_scale if ranked else fit_linear_scale)(values, self._is_date)
        super().__init__(name, self.scale.positions, float(np.isnan(values).mean()))

    def find_cells(self, series: pd.Series) -> np.ndarray:
        values = as_numbers(series, self._column_kind)
        return (
            np.where(np.isnan(values), NO_CELL, np.searchsorted(self.scale.cuts, values)) + self.has_missing
        )

    def get_layout(self, hide_names: bool = False) -> dict[str, Any]:
        return super().get_layout(hide_names) | {"ticks": [dict(tick) for tick in self._ticks]}

    @cached_property
    def _ticks(self) -> list[dict[str, float | str]]:
        return choose_ticks(
            self.scale, self._values, is_date=self._is_date, is_linear=not self._ranked, start=self.start
        )

    def _get_partial_side(self, start: int, stop: int, missing: bool) -> Side:
        knots = self.scale.knots
        low = float(knots[start]) if start else -math.inf
        high = float(knots[stop]) if stop < len(knots) - 1 else math.inf
        return Interval(low, high, missing, self._is_date)


class NominalAxis(Axis):
    kind = "nominal"

    def __init__(self, name: str, bands: Bands, missing_fraction: float) -> None:
        self.bands = bands
        fractions = np.array(bands.counts) / max(sum(bands.counts), 1)
        cumulative = np.cumsum([0, *(fractions + 1 / len(fractions))])  # half proportional, half uniform
        super().__init__(name, cumulative / cumulative[-1], missing_fraction)

    def find_cells(self, series: pd.Series) -> np.ndarray:
        return self.bands.transform(series, NO_CELL, NO_CELL - self.has_missing) + self.has_missing

    def get_layout(self, hide_names: bool = False) -> dict[str, Any]:
        edges = self.edges[self.has_missing :]
        labels = [
            "A" * (index // 26) + chr(ord("A") + index % 26) if hide_names else name or "(other)"
            for index, name in enumerate(self.bands.names)
        ]
        bands = [{"from": edges[i], "to": edges[i + 1], "label": label} for i, label in enumerate(labels)]
        return super().get_layout(hide_names) | {"bands": bands}

    def _get_partial_side(self, start: int, stop: int, missing: bool) -> Side:
        names = self.bands.names
        inverted = None in names[start:stop]
        selected = names[:start] + names[stop:] if inverted else names[start:stop]
        return Categories(
            tuple(name for name in selected if name is not None), inverted, missing, self.bands.exact
        )
