"""The imputers' base class: selects and scales the numeric columns, and writes only missing cells."""

from enum import IntEnum
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from wixlib.errors import InputError
from wixlib.estimators import validate_input

MAX_COLUMNS = 5000  # every method is at least quadratic in the number of columns
_MAX_SCALED_VALUE = 1.5  # clips new values to this multiple of the largest training deviation


class FillSource(IntEnum):
    """The model that produced an imputed value. All but the first are fallbacks."""

    FIRST_CHOICE = 0
    NEXT_BEST = 1
    CURVE = 2
    MEAN = 3


class NumericImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Impute NaN in numeric columns, clipped to each column's training range.

    Other columns of a data frame pass through. A column with no training value is filled with 0, so that a
    pipeline keeps its shape. Attributes ending in an underscore are stored by name in `FittedImputer`.
    """

    _batch_size = 16384

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._validate_input(X, reset=True)
        self.numeric_ = find_numeric_columns(X)
        return self.fit_numbers(self.extract_values(X))

    def fit_numbers(self, values: np.ndarray) -> Self:
        """Fit on the output of `extract_values`."""
        if values.shape[1] > MAX_COLUMNS:
            raise InputError(f"X has {values.shape[1]:,} numeric columns; the limit is {MAX_COLUMNS:,}.")
        self._fit_column_statistics(values)
        self._fit_scaled(self.scale_values(values))
        return self

    def transform(self, X: Any) -> Any:
        """Return an array, or a data frame if X has columns that a float array cannot represent exactly."""
        check_is_fitted(self)
        X = self._validate_input(X, reset=False)
        values = self.extract_values(X)
        return self._write_fills(X, values, self.fill_numbers(values)[0])

    def _write_fills(self, X: Any, values: np.ndarray, filled: np.ndarray) -> Any:
        if not isinstance(X, pd.DataFrame):
            if len(self.numeric_) < X.shape[1]:
                X = X.copy()
                X[:, self.numeric_] = filled
                return X
            return filled.astype(X.dtype, copy=False)
        if len(self.numeric_) == X.shape[1] and not _has_long_integers(X):
            return filled
        X = X.copy()
        for index in np.flatnonzero(np.isnan(values).any(axis=0)):
            X.isetitem(self.numeric_[index], filled[:, index])
        return X

    def count_fallbacks(self, X: Any) -> dict[str, int]:
        """Count the missing cells of X by the `FillSource` that would impute them."""
        check_is_fitted(self)
        return count_sources(self.fill_numbers(self.extract_values(self._validate_input(X, reset=False)))[1])

    def fill_numbers(self, values: np.ndarray, *, clip: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return the imputed numeric columns and each cell's `FillSource` (-1 if observed)."""
        filled = np.array(values, np.float64, order="C")
        sources = np.full(values.shape, -1, np.int8)
        incomplete = np.flatnonzero(np.isnan(filled).any(axis=1))
        for start in range(0, len(incomplete), self._batch_size):
            rows = incomplete[start : start + self._batch_size]
            batch = filled[rows]
            scaled, source = self._predict_scaled(self.scale_values(batch))
            estimates = np.where(source == FillSource.MEAN, self.mean_, self.centre_ + scaled * self.scale_)
            missing = np.isnan(batch)
            filled[rows] = np.where(
                missing, estimates.clip(self.low_, self.high_) if clip else estimates, batch
            )
            sources[rows] = np.where(missing, source, -1)
        return filled, sources

    def _fit_scaled(self, scaled: np.ndarray) -> None:
        raise NotImplementedError

    def _predict_scaled(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return scaled estimates and their sources. Only the missing cells of both are used."""
        raise NotImplementedError

    def _fit_column_statistics(self, values: np.ndarray) -> None:
        ordered = np.array(values.T, order="C")
        ordered.sort()
        missing = np.isnan(ordered)
        self.observed_ = len(values) - missing.sum(axis=1)
        ordered[missing] = 0
        columns, last = np.arange(len(ordered)), self.observed_ - 1
        self.low_, self.centre_, self.high_ = (ordered[columns, index] for index in (0, last // 2, last))
        if np.any(np.maximum(self.high_, -self.low_) > 1e300):
            raise InputError("X has values beyond 1e300. If they mark missing values, replace them with NaN.")
        max_deviation = np.maximum(self.high_ - self.centre_, self.centre_ - self.low_)
        self.scale_ = np.where(max_deviation > 0, max_deviation, 1)
        self.mean_ = (ordered.sum(axis=1) / np.maximum(self.observed_, 1)).clip(self.low_, self.high_)

    def scale_values(self, values: np.ndarray) -> np.ndarray:
        """Centre on the median, which is robust to outliers. A constant column becomes NaN."""
        scaled = np.subtract(values, self.centre_, order="C")
        with np.errstate(over="ignore"):
            scaled /= np.where(self.high_ > self.low_, self.scale_, np.nan)
        return scaled.clip(-_MAX_SCALED_VALUE, _MAX_SCALED_VALUE, out=scaled)

    def _validate_input(self, X: Any, *, reset: bool) -> Any:
        return validate_input(self, X, reset=reset, dtype=[np.float64, np.float32])

    def extract_values(self, X: Any) -> np.ndarray:
        """Return the columns to impute as a float matrix."""
        if not isinstance(X, pd.DataFrame):
            return np.asarray(X if len(self.numeric_) == X.shape[1] else X[:, self.numeric_], np.float64)
        numeric = X.iloc[:, self.numeric_]
        if numeric.empty:
            return np.empty(numeric.shape)
        return check_array(numeric, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def count_sources(sources: np.ndarray) -> dict[str, int]:
    return {source.name.lower(): int(np.count_nonzero(sources == source)) for source in FillSource}


def find_numeric_columns(X: Any) -> np.ndarray:
    if not isinstance(X, pd.DataFrame):
        return np.arange(X.shape[1])
    return np.flatnonzero([dtype.kind in "iuf" for dtype in X.dtypes])


def _has_long_integers(frame: pd.DataFrame) -> bool:
    integers = frame.select_dtypes("integer")
    return bool((integers.astype(float).abs() >= 2**53).any(axis=None))
