"""A study's tidy exports as download responses, shared by the dashboard and the API."""

from collections.abc import Iterable, Mapping
from itertools import batched
from typing import Any

from django.http import Http404, StreamingHttpResponse
from rest_framework import serializers
lazy import pyarrow as pa
lazy from pandas import ArrowDtype
lazy from pyarrow import parquet

from crowd.models import Study
from crowd.selectors.exports.codebook import Columns, Row, generate_codebook_rows, get_columns
from crowd.selectors.exports.flow import get_participant_flow
from crowd.selectors.exports.methods import write_methods
from crowd.selectors.exports.tables import StudyTables
from models_app.downloads import Content, create_download_response, get_experiment_files
from models_app.errors import ConflictError
from wixlib.errors import InputError
from wixlib.experiments.latex import render_latex_table
from wixlib.tables import to_csv_bytes
lazy from wixlib.comparison.predictions import PREDICTIONS_STEM

TABLE_DESCRIPTIONS = {
    "participants": "One row per worker who consented",
    "tasks": "One row per plot that a worker was given",
    "boxes": "One row per submitted box",
    "answers": "One row per questionnaire answer",
    "predictions": "One row per held-out row and arm of the latest comparison",
    "flow": "One row per stage and condition",
    "codebook": "The type and meaning of every column",
}
EXPORT_FILENAMES = [
    *(f"{table}.{suffix}" for table in TABLE_DESCRIPTIONS for suffix in ("csv", "parquet")),
    *("flow.tex", "methods.txt"),
]


class ExportOptions(serializers.Serializer):
    dry_run = serializers.BooleanField(
        default=None, allow_null=True, help_text="Include the dry run. By default, until a worker consents."
    )
    experiment = serializers.IntegerField(
        min_value=1, max_value=2**63 - 1, default=None, help_text="Of predictions. By default, the latest."
    )


def download_export(study: Study, filename: str, query: Mapping[str, Any]) -> StreamingHttpResponse:
    if filename not in EXPORT_FILENAMES:
        raise Http404
    if not (options := ExportOptions(data=query)).is_valid():
        field, errors = next(iter(options.errors.items()))
        raise InputError(f"{field}: {errors[0]}", field=field)
    content = _build_file(study, filename, **options.validated_data)
    return create_download_response(content, filename, prefix=study.name)


def _build_file(study: Study, filename: str, dry_run: bool | None, experiment: int | None) -> Content:
    table, _, suffix = filename.partition(".")
    if table == "methods":
        return write_methods(study, get_participant_flow(study)).encode()
    if suffix == "tex":
        return render_latex_table(get_participant_flow(study).build_table()).encode()
    if table == "predictions" and (content := _open_predictions(study, suffix, experiment)):
        return content
    tables = StudyTables(study, dry_run)
    generators = {
        "participants": tables.generate_participants,
        "tasks": tables.generate_tasks,
        "boxes": tables.generate_boxes,
        "answers": tables.generate_answers,
        "predictions": lambda: iter(()),
        "flow": lambda: get_participant_flow(study).generate_rows(),
        "codebook": lambda: generate_codebook_rows(study),
    }
    return _encode_rows(generators[table](), get_columns(study, table), suffix)


def _open_predictions(study: Study, suffix: str, experiment_id: int | None) -> Content | None:
    """Return None if the study has no finished comparison."""
    experiments = study.problem.experiments.filter(report__isnull=False).order_by("pk")
    if experiment_id and not (experiments := experiments.filter(pk=experiment_id)):
        raise InputError(f"The study has no finished comparison with ID {experiment_id}.", field="experiment")
    if not (experiment := experiments.last()):
        return None
    if not (open_content := get_experiment_files(experiment).get(f"{PREDICTIONS_STEM}.{suffix}")):
        raise ConflictError(f"Comparison {experiment.pk} stored no held-out predictions. Run it again.")
    return open_content()


def _encode_rows(rows: Iterable[Row], columns: Columns, suffix: str) -> bytes:
    arrow_types = {
        "integer": pa.int64(),
        "number": pa.float64(),
        "boolean": pa.bool_(),
        "text": pa.string(),
        "time": pa.timestamp("us", "UTC"),
    }
    schema = pa.schema((name, arrow_types[column_type]) for name, (column_type, _) in columns.items())
    batches = (
        pa.RecordBatch.from_pylist(list(batch), schema) for batch in batched(rows, 10_000, strict=False)
    )
    table = pa.Table.from_batches(batches, schema)
    if suffix == "csv":
        return to_csv_bytes(table.to_pandas(types_mapper=ArrowDtype))
    parquet.write_table(table, sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()
