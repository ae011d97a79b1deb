"""A fitted multi-label model with its imputer, for predicting on raw rows."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone
lazy from sklearn.linear_model import LogisticRegression

from wixlib.errors import InputError
from wixlib.estimators import convert_input
from wixlib.experiments.predictor import BasePredictor, open_predictor, read_schema, write_predictor
from wixlib.impute import FittedImputer
from wixlib.multilabel.dataset import Dataset, convert_features
from wixlib.multilabel.serialization import deserialize_value, serialize_value
from wixlib.multilabel.utils import fit_estimator
from wixlib.tables import ParseDefaults, Table
from wixlib.tables.schema import Schema

MAX_CALIBRATION_ROWS = 3000


@dataclass(frozen=True)
class MultiLabelPredictor(BasePredictor):
    """Parses, imputes and labels raw rows. Create one with `load` or `fit`.

    Attributes
    ----------
    labels : list of str
    model : fitted estimator
    imputer : FittedImputer or None
    calibration : list of float or None
        For a model that has margins only: the log-odds per unit of a positive and of a negative margin.

    Examples
    --------
    >>> from wixlib.multilabel import MLkNN
    >>> frame = pd.DataFrame({"x": np.arange(12) / 4, "high": [0] * 6 + [1] * 6})
    >>> content = MultiLabelPredictor.fit(MLkNN(k=3), Table.from_frame(frame), ["high"]).to_bytes()
    >>> MultiLabelPredictor.load(content).predict(frame.tail(1)).to_dict("list")
    {'high': [1]}
    """

    labels: list[str]
    kinds: Schema
    parse_defaults: ParseDefaults
    model: Any
    imputer: FittedImputer | None
    calibration: list[float] | None = None

    @classmethod
    def fit(cls, model: Any, table: Table, labels: Sequence[str], imputer: str = "gaussian") -> Self:
        """Fit a clone of `model` on the known labels of `table`."""
        return cls.fit_dataset(model, Dataset.from_table(table, labels), imputer)

    @classmethod
    def fit_dataset(cls, model: Any, data: Dataset, imputer_name: str, **attributes: Any) -> Self:
        """`attributes` replace those of the fitted model."""
        X, y = data.features.iloc[: data.table_row_count], data.labels[: data.table_row_count]
        imputer = FittedImputer.fit(X, data.kinds, imputer_name) if data.is_imputable else None
        X, y, calibration = imputer.fill(X) if imputer else X, y if np.isnan(y).any() else y.astype(int), None

        def fit_model(rows: Any) -> Any:
            fitted = fit_estimator(clone(model), X.iloc[rows], y[rows], data.get_groups(rows))
            vars(fitted).update(attributes)
            return fitted

        if not hasattr(model, "predict_proba") and hasattr(model, "decision_function"):
            train, test = data.structure.create_folds(None, 4, 0)[-1]
            sample = np.random.default_rng(0).permutation(train)[:MAX_CALIBRATION_ROWS]
            calibration = _fit_calibration(fit_model(sample).decision_function(X.iloc[test]), y[test])
        return cls(
            data.label_names, data.schema, data.parse_defaults, fit_model(slice(None)), imputer, calibration
        )

    @property
    def has_probabilities(self) -> bool:
        return self.calibration is not None or hasattr(self.model, "predict_proba")

    def predict(self, frame: pd.DataFrame, *, probabilities: bool = False) -> pd.DataFrame:
        """Return one 0/1 column per label.

        With `probabilities`, a column `probability_<label>` for each follows, if the model has any.
        """
        frame = convert_input(frame)
        X = self._prepare_features(frame)
        predictions = self._to_frame(self.model.predict(X) if len(X) else np.zeros(0, int), frame)
        if not (probabilities and self.has_probabilities):
            return predictions
        prefix = "probability_"
        while not set(self.labels).isdisjoint(prefix + label for label in self.labels):
            prefix += "_"
        scores = self._to_frame(self._compute_probabilities(X), frame)
        return pd.concat([predictions, scores.add_prefix(prefix)], axis=1)

    def predict_proba(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return one column of probabilities per label."""
        if not self.has_probabilities:
            raise InputError(
                f"This {type(self.model).__name__} has no probabilities. Run the experiment again."
            )
        frame = convert_input(frame)
        return self._to_frame(self._compute_probabilities(self._prepare_features(frame)), frame)

    def _prepare_features(self, frame: pd.DataFrame) -> pd.DataFrame:
        if not len(frame):
            return frame
        X = convert_features(self._select_columns(frame), self.kinds)
        return self.imputer.fill(X) if self.imputer else X

    def _compute_probabilities(self, X: pd.DataFrame) -> NDArray:
        if not len(X):
            return np.zeros(0)
        if self.calibration is None:
            return self.model.predict_proba(X)
        margins = self.model.decision_function(X)
        return expit(margins * np.where(margins > 0, *self.calibration))

    def _to_frame(self, values: NDArray, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(values.reshape(len(frame), len(self.labels)), frame.index, self.labels)

    def to_bytes(self) -> bytes:
        """Return the content of predictor.zip."""
        buffer = bytearray()
        files = {"model.json": json.dumps(serialize_value(self.model, buffer)), "numbers": buffer}
        if self.imputer:
            files["imputer"] = self.imputer.to_bytes()
        manifest = {"labels": self.labels, "kinds": self.kinds, "habits": asdict(self.parse_defaults)}
        return write_predictor(
            "multilabel", manifest | {"calibration": self.calibration}, files, compress_level=1
        )

    @classmethod
    def load(cls, source: str | Path | bytes) -> Self:
        """Load a predictor.zip from a path or from bytes."""
        with open_predictor(source, "multilabel") as (manifest, archive):
            has_imputer = "imputer" in archive.namelist()
            imputer = FittedImputer.from_bytes(archive.read("imputer")) if has_imputer else None
            try:
                schema, buffer = read_schema(manifest), bytearray(archive.read("numbers"))
                model = deserialize_value(json.loads(archive.read("model.json")), buffer)
                parse_defaults = ParseDefaults.from_metadata(manifest)
                predictor = cls(
                    manifest["labels"], schema, parse_defaults, model, imputer, manifest.get("calibration")
                )
                # Predict one row, so that an inconsistent model fails on loading.
                predictor.predict(pd.DataFrame(np.nan, [0], list(schema)), probabilities=True)
            except Exception as error:
                raise ValueError("The stored model is invalid.") from error
            return predictor


def _fit_calibration(margins: NDArray, labels: NDArray) -> list[float]:
    """Platt scaling with a slope per sign and no intercept, so that a predicted label has over 0.5."""
    is_known = ~np.isnan(labels)
    # Four pseudo-observations keep both classes present and both slopes finite.
    margins, targets = np.r_[margins[is_known], 1, 1, -1, -1], np.r_[labels[is_known], 0, 1, 0, 1]
    basis = np.column_stack([margins.clip(min=0), margins.clip(max=0)])
    return (
        LogisticRegression(alpha=0.01, fit_intercept=False).fit(basis, targets).coef_[0].clip(0.01).tolist()
    )
