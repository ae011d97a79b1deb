"""Every arm's prediction for every held-out row, as one long table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from wixlib.boosting.calibration import compute_probabilities, predict_labels
lazy from wixlib.comparison.results import Results

PREDICTIONS_STEM = "heldout"  # of the file in a report


def describe_prediction_columns(classes: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Return the type and the description of each column."""
    return {
        "arm": ("text", "The arm of the comparison."),
        "drawn_by": ("text", "Who drew the comparison's models, as in its report."),
        "row": ("integer", "The index among the held-out rows, in the order of the feature matrix."),
        "actual": ("text", "The row's class."),
        "predicted": ("text", "The predicted class, under equal class priors."),
        "correct": ("boolean", "Whether predicted equals actual."),
    } | {f"probability_{name}": ("number", "Under equal class priors.") for name in classes}


def export_predictions(results: Results) -> bytes:
    split, drawings = results.setup.split, results.setup.drawings
    labels, classes = split.heldout_labels, pa.array(split.classes)

    def build_table(name: str) -> pa.Table:
        arm = results.arms[name]
        columns = [
            pa.repeat(name, len(labels)),
            pa.repeat(drawings.drawn_by if drawings.models else "", len(labels)),
            np.arange(len(labels)),
            classes.take(labels),
            classes.take(predict_labels(arm.margins)),
            arm.is_correct,
            *compute_probabilities(arm.margins).T.astype(np.float32),
        ]
        return pa.table(columns, names=list(describe_prediction_columns(split.classes)))

    parquet.write_table(pa.concat_tables(map(build_table, results.arms)), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()
