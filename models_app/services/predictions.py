"""Applying a finished experiment's predictor: synchronously to a few rows, or to a file in a job."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from django.core.files import File
from django.db import transaction
from django.urls import reverse
lazy import pandas as pd

from models_app.errors import ConflictError
from models_app.jobs.kinds import PREDICT_FILE
from models_app.models import Experiment, Job, Prediction
from models_app.services.cleanup import sanitize_json
from models_app.services.imports import read_upload
from models_app.storage import delete_files, read_file, save_file, save_upload
from wixlib.errors import InputError
from wixlib.progress import ProgressCallback
from wixlib.tables import Kind, ReadOptions, Table, to_csv_bytes
from wixlib.tables.inference import is_identifier_name
from wixlib.tables.names import normalize_name
lazy from wixlib.predictors import load_predictor, predict_frame, validate_threshold

MAX_REQUEST_ROWS = 1000
MAX_REQUEST_CELLS = 500_000
THRESHOLD_HELP = (
    "Optional. “balanced” weights the classes equally. With two classes, it can also be the probability above"
    " which a row is positive."
)


def predict_rows(
    experiment: Experiment, rows: list[dict[str, Any]], threshold: str = ""
) -> list[dict[str, Any]]:
    predictor = _read_predictor(_get_predictor_file(experiment))
    if len(rows) * len(set().union(*rows)) > MAX_REQUEST_CELLS:
        raise InputError(
            f"One request may have {MAX_REQUEST_CELLS:,} cells at most. Send the rows as a file."
        )
    return json.loads(
        predict_frame(predictor, pd.DataFrame(rows, dtype=object), threshold).to_json(orient="records")
    )


def start_prediction(
    experiment: Experiment, user: Any, file: File, options: Mapping[str, Any], threshold: str = ""
) -> Prediction:
    predictor_file = _get_predictor_file(experiment)
    if threshold:
        validate_threshold(_read_predictor(predictor_file), threshold)
    name, upload = file.name or "rows", save_upload(file)
    with transaction.atomic():
        job = PREDICT_FILE.start(f"Predict {name}", user, experiment.dataset)
        return Prediction.objects.create(
            experiment=experiment, job=job, name=name, upload=upload, options=options, threshold=threshold
        )


def run_prediction(job: Job, progress: ProgressCallback) -> dict[str, Any]:
    prediction = job.prediction
    if not prediction.result_file:
        predictor = _read_predictor(_get_predictor_file(prediction.experiment))
        progress(0.2, "Reading the rows")
        upload = {"name": prediction.name, "stored": prediction.upload}
        table = read_upload(upload, ReadOptions(**prediction.options), reference=predictor)
        progress(0.5, "Predicting")
        id_columns = _list_id_columns(table, prediction.experiment)
        predictions = predict_frame(predictor, table.frame, prediction.threshold, id_columns)
        row_header = "row number" if "row" in predictions else "row"
        predictions.insert(0, row_header, range(1, len(predictions) + 1), allow_duplicates=True)
        result_file = save_file("predictions", to_csv_bytes(predictions))
        pending = Prediction.objects.filter(pk=prediction.pk, result_file="")
        is_updated = pending.update(
            result_file=result_file, row_count=len(predictions), notes=sanitize_json(table.notes), upload=""
        )
        delete_files(prediction.upload if is_updated else result_file)
    page = reverse("experiment-predict", args=[prediction.experiment_id])
    return {"prediction_id": prediction.pk, "page": page}


def _list_id_columns(table: Table, experiment: Experiment) -> list[str]:
    """A few new rows are too few to infer a column's kind, so its name and the training table count too."""
    columns = experiment.dataset.columns
    known_names = {normalize_name(column["name"]) for column in columns if column["kind"] == Kind.IDENTIFIER}
    known_names.add(normalize_name((experiment.report or {})["summary"].get("group_column") or ""))
    return [
        name
        for name, kind in table.kinds.items()
        if kind == Kind.IDENTIFIER or is_identifier_name(name) or normalize_name(name) in known_names
    ]


def _get_predictor_file(experiment: Experiment) -> str:
    if not experiment.report or not experiment.can_predict:
        raise ConflictError("Only a finished comparison or multi-label experiment has a predictor.")
    return experiment.report["files"]["predictor.zip"]


@lru_cache(maxsize=2)
def _read_predictor(stored_name: str) -> Any:
    return load_predictor(read_file(stored_name))
