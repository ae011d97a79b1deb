"""Drawings as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from wixlib.boxes.encodings import ENCODINGS, Encoder
from wixlib.boxes.estimator import DrawingsEstimator
from wixlib.errors import InputError
from wixlib.estimators import resolve_n_jobs


class BoxFeatures(TransformerMixin, DrawingsEstimator):
    """Encode rows as one float32 feature per drawn model.

    Data frame columns are matched by name. Array columns are named by the drawings' `columns`, or else
    "0", "1", … or "x0", "x1", …. `fit` ignores `y`.

    Parameters
    ----------
    drawings : path, dict or Drawings
        Must contain at least one used model.
    encoding : {"paper", "signed", "soft"}, default="paper"
        "paper" gives the model's accuracy inside any of its boxes and 0 outside. "signed" negates it where
        the smallest containing box has the negative class. "soft" is signed and decays with rank distance.
        With more than two classes, "signed" and "soft" give each model one feature per class.
    n_jobs : int or None, default=-1
        Threads for large inputs. -1 is one per core, and None is one.

    Attributes
    ----------
    drawings_ : Drawings
        The parsed drawings.
    axes_ : dict of str to Scale
        Rank scales for "soft": those of the drawings, or else fitted on X.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Defined only if X has string column names.

    Examples
    --------
    >>> import pandas as pd
    >>> box = {"label": "yes", "x": [20, 35], "y": [None, 3000]}
    >>> model = {"x": "age", "y": "income", "accuracy": 0.75, "boxes": [box]}
    >>> features = BoxFeatures({"format": 1, "classes": ["no", "yes"], "models": [model]})
    >>> features.fit_transform(pd.DataFrame({"age": [25, 50], "income": [1200, 1200]})).tolist()
    [[0.75], [0.0]]
    """

    def __init__(self, drawings: Any, encoding: str = "paper", n_jobs: int | None = -1) -> None:
        self.drawings = drawings
        self.encoding = encoding
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.encoding not in ENCODINGS:
            raise InputError(f"encoding must be one of {', '.join(ENCODINGS)}; got {self.encoding!r}.")
        frame = self._fit_columns(X)
        self.axes_ = self.drawings_.fit_axes(frame) if self.encoding == "soft" else {}
        self._encoder = Encoder(self.drawings_, self.encoding, self.axes_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "axes_")
        return self._encoder.transform(self._select_columns(X), resolve_n_jobs(self.n_jobs))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "axes_")
        drawings = self.drawings_
        names = [f"model_{index + 1}" for index in range(len(drawings.models))]
        if drawings.count_features(self.encoding) > len(names):
            names = [f"{name}_{label}" for name in names for label in drawings.classes]
        return np.array(names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
