"""Loading and applying a saved predictor of any kind."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from wixlib.errors import InputError
from wixlib.experiments.predictor import open_predictor
from wixlib.progress import ProgressCallback, ignore_progress
from wixlib.tables.messages import format_option

# Lazy, so that each kind imports only its own dependencies (XGBoost or Numba).
lazy from wixlib.boosting import Predictor
lazy from wixlib.multilabel import MultiLabelPredictor


def load_predictor(source: str | Path | bytes) -> Predictor | MultiLabelPredictor:
    """Load a predictor.zip from a path or from bytes, as the class that its manifest specifies."""
    with open_predictor(source) as (manifest, _):
        is_multilabel = manifest["kind"] == "multilabel"
    return MultiLabelPredictor.load(source) if is_multilabel else Predictor.load(source)


def validate_threshold(predictor: Predictor | MultiLabelPredictor, threshold: float | str | None) -> None:
    if isinstance(predictor, Predictor):
        predictor.resolve_thresholds(threshold)
    elif threshold not in (None, ""):
        message = f"A multi-label predictor has its own thresholds. Leave out {format_option('threshold')}."
        raise InputError(message, field="threshold")


def predict_frame(
    predictor: Predictor | MultiLabelPredictor,
    frame: pd.DataFrame,
    threshold: float | str | None = None,
    copied_columns: Iterable[str] = (),
    progress: ProgressCallback = ignore_progress,
) -> pd.DataFrame:
    """Return the `copied_columns` of `frame`, followed by its predictions."""
    validate_threshold(predictor, threshold)
    if isinstance(predictor, Predictor):
        predictions = predictor.predict(frame, threshold=threshold, progress=progress)
    else:
        predictions = predictor.predict(frame, probabilities=True)
    copies = frame[list(dict.fromkeys(copied_columns))]
    return pd.concat(
        [copies.rename(columns={name: f"{name} (given)" for name in predictions}), predictions], axis=1
    )
