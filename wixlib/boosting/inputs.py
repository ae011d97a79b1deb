"""A model's inputs: raw columns or drawn features, as a float32 matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd

from wixlib.boxes import Drawings
from wixlib.tables import Kind, as_categories, as_numbers
lazy from wixlib.boxes import BoxFeatures  # imports Numba, which raw columns do not need

CHUNK_CELLS = 8_000_000
MIN_CATEGORY_COUNT = 5
MAX_CATEGORIES = 60
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_ENCODER_JSON_KEYS = ("gap", "offset", "categories", "other")  # the stored names of ColumnEncoder's fields


@dataclass(frozen=True)
class ColumnEncoder:
    """Maps what training never saw to the median or mode, because XGBoost would send it to one extreme."""

    fill_value: float | None  # None if the training rows had missing values
    offset: float = 0.0  # subtracted where float32 would merge distinct values, such as timestamps
    categories: list[str] | None = None  # by descending frequency; a category's code is its index
    other_code: int = 0  # for rare and unseen categories

    @classmethod
    def fit(cls, series: pd.Series, kind: Kind) -> ColumnEncoder:
        if kind == Kind.NOMINAL:
            counts = as_categories(series).value_counts()
            ranked = sorted(
                (-count, str(value)) for value, count in counts.items() if count >= MIN_CATEGORY_COUNT
            )
            frequent = [value for _, value in ranked[:MAX_CATEGORIES]]
            other_code = len(frequent) if np.count_nonzero(counts) > len(frequent) else 0
            return cls(None if counts.sum() < len(series) else 0.0, 0.0, frequent, other_code)
        values = as_numbers(series, kind)
        present = values[~np.isnan(values)]
        if not len(present):
            return cls(None)
        low, median, high = np.quantile(present, [0.1, 0.5, 0.9], method="lower").tolist()
        offset = median if abs(median) / 1000 > high - low > 0 else 0.0
        return cls(None if len(present) < len(values) else median - offset, offset)

    def transform(self, series: pd.Series, kind: Kind) -> np.ndarray:
        if self.categories is None:
            numbers = as_numbers(series, kind) - self.offset
        else:
            categorical = as_categories(series, self.categories).cat
            known_codes = {value: code for code, value in enumerate(self.categories)}
            codes = [known_codes.get(value, self.other_code) for value in categorical.categories]
            numbers = np.array([*codes, np.nan])[categorical.codes.to_numpy()]  # missing values have code -1
        if self.fill_value is not None:
            numbers[np.isnan(numbers)] = self.fill_value
        return numbers.clip(-_FLOAT32_MAX, _FLOAT32_MAX)


@dataclass(frozen=True)
class RawInputs:
    kinds: dict[str, Kind]
    encoders: dict[str, ColumnEncoder]

    @classmethod
    def fit(cls, train: pd.DataFrame, kinds: Mapping[str, Kind]) -> RawInputs:
        return cls(dict(kinds), {name: ColumnEncoder.fit(train[name], kind) for name, kind in kinds.items()})

    @property
    def nominal_mask(self) -> np.ndarray:
        return np.array([kind == Kind.NOMINAL for kind in self.kinds.values()], bool)

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        matrix = np.empty((len(frame), len(self.kinds)), np.float32)
        for index, (name, kind) in enumerate(self.kinds.items()):
            matrix[:, index] = self.encoders[name].transform(frame[name], kind)
        return matrix

    def to_json(self) -> dict[str, Any]:
        codings = {
            name: dict(zip(_ENCODER_JSON_KEYS, astuple(encoder), strict=True))
            for name, encoder in self.encoders.items()
        }
        return {"kinds": self.kinds, "codings": codings}


class DrawnInputs:
    def __init__(self, drawings: Drawings, encoding: str) -> None:
        self.drawings, self.encoding = drawings, encoding
        self.nominal_mask = np.zeros(drawings.count_features(encoding), bool)
        self._features: BoxFeatures | None = None

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        if self._features is None:  # the drawings include their axes, so `fit` learns nothing from `frame`
            self._features = BoxFeatures(self.drawings, self.encoding, n_jobs=1).fit(frame)
        return self._features.transform(frame)

    def to_json(self) -> dict[str, Any]:
        return {"drawings": self.drawings.strip_provenance().to_json(), "encoding": self.encoding}


type Inputs = DrawnInputs | RawInputs


def load_inputs(document: Mapping[str, Any]) -> Inputs:
    if "drawings" in document:
        return DrawnInputs(Drawings.load(document["drawings"]), document["encoding"])
    kinds = {name: Kind(kind) for name, kind in document["kinds"].items()}
    codings = document["codings"]
    return RawInputs(
        kinds, {name: ColumnEncoder(*(codings[name][key] for key in _ENCODER_JSON_KEYS)) for name in kinds}
    )


def iterate_chunks(frame: pd.DataFrame, column_count: int) -> Iterator[pd.DataFrame]:
    """Yield row slices whose matrix of `column_count` columns has at most CHUNK_CELLS cells."""
    row_count = max(1, CHUNK_CELLS // column_count)
    return (frame.iloc[start : start + row_count] for start in range(0, len(frame), row_count))
