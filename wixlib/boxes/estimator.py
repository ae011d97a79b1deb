"""The base of the scikit-learn estimators that take drawings: it finds the drawn columns in X."""

from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array

from wixlib.boxes.drawings import KIND_NAMES, Drawings
from wixlib.errors import InputError
from wixlib.estimators import convert_input
from wixlib.tables import Kind, normalize_category


class DrawingsEstimator(BaseEstimator):
    drawings: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _fit_columns(self, X: Any) -> pd.DataFrame:
        """Parse the drawings, record the columns of X, and return the drawn ones."""
        drawings = Drawings.load(self.drawings)
        if not drawings.models:
            raise InputError("The drawings contain no used model, so there are no features.")
        X = _validate_input(X)
        self.n_features_in_ = X.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(X, pd.DataFrame) and _has_column_names(X):
            self.feature_names_in_ = X.columns.to_numpy(object)
        self.drawings_ = drawings
        return self._select_columns(X)

    def _select_columns(self, X: Any) -> pd.DataFrame:
        X = _validate_input(X)
        if not isinstance(X, pd.DataFrame) and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input."
            )
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, copy=False)
        has_names = _has_column_names(X)
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(frame.columns):
            indices.setdefault(str(name), []).append(index)
        if not has_names:
            known_names = getattr(self, "feature_names_in_", self.drawings_.table_columns)
            indices |= {f"x{name}": matches for name, matches in indices.items()}
            if len(known_names) == frame.shape[1]:
                indices |= {name: [index] for index, name in enumerate(known_names)}
        columns = {
            name: frame.iloc[:, _find_column_index(name, indices, has_names)].reset_index(drop=True)
            for name in self.drawings_.columns
        }
        for name, kind in self.drawings_.infer_kinds().items():
            _validate_kind(name, columns[name], kind)
        return pd.DataFrame(columns, copy=False)


def _validate_input(X: Any) -> pd.DataFrame | np.ndarray:
    if isinstance(X := convert_input(X), pd.DataFrame):
        return X
    if isinstance(X, list | tuple):
        X = np.array(X, object)  # NumPy would convert mixed numbers and strings to strings
    return check_array(X, dtype=None, ensure_all_finite=False)


def _has_column_names(X: pd.DataFrame | np.ndarray) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)


def _find_column_index(name: str, indices: dict[str, list[int]], has_names: bool) -> int:
    matches = indices.get(name) or [
        index
        for other in indices
        if normalize_category(other) == normalize_category(name)
        for index in indices[other]
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"X has {len(matches)} columns named “{name}”; expected one.")
    hint = "".join(f" Did you mean “{match}”?" for match in get_close_matches(name, indices, 1))
    hint = hint if has_names else " Pass a data frame with column names."
    raise InputError(f"The drawings use the column “{name}”, which X lacks.{hint}")


def _validate_kind(name: str, column: pd.Series, expected: Kind) -> None:
    """Reject dates where the boxes have numbers, and the reverse: both would compare without an error."""
    actual = {"M": Kind.DATE, "i": Kind.CONTINUOUS, "f": Kind.CONTINUOUS}.get(column.dtype.kind, expected)
    if expected not in (actual, Kind.NOMINAL) and column.notna().any():
        raise InputError(
            f"The drawings treat “{name}” as {KIND_NAMES[expected]}, but X has {KIND_NAMES[actual]}."
        )
