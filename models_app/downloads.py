"""File download responses, shared by the dashboard and the API."""

import io
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

from django.http import FileResponse, Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
lazy import pyarrow as pa
lazy from pyarrow.csv import write_csv
lazy from pyarrow.parquet import ParquetFile

from models_app.errors import ConflictError
from models_app.models import Dataset, Experiment, Prediction, Problem
from models_app.selectors.experiments import export_report, get_report_tables
from models_app.selectors.problems import get_drawings
from models_app.storage import open_file
from wixlib.experiments import ReportTable
from wixlib.experiments.latex import render_latex_table
from wixlib.tables import to_csv_bytes

CONTENT_TYPES = {
    ".csv": "text/csv; charset=utf-8",
    ".json": "application/json",
    ".parquet": "application/vnd.apache.parquet",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".tex": "application/x-tex; charset=utf-8",
    ".txt": "text/plain; charset=utf-8",
    ".zip": "application/zip",
}
CELLS_PER_CHUNK = 500_000

type Content = bytes | IO[bytes] | Iterator[bytes]
type ContentFactories = dict[str, Callable[[], Content]]  # by filename


class DownloadResponse(FileResponse):
    block_size = 1 << 18


def create_download_response(
    content: Content,
    filename: str,
    *,
    prefix: str = "",
) -> StreamingHttpResponse:
    """`filename` must be trusted. `prefix` may be user input: it is slugified and prepended."""
    response = DownloadResponse(
        io.BytesIO(content) if isinstance(content, bytes) else content,
        content_type=CONTENT_TYPES.get(PurePosixPath(filename).suffix, "application/octet-stream"),
    )
    filename = "-".join(filter(None, [slugify(prefix)[:60], filename]))
    response["Content-Disposition"] = content_disposition_header(True, filename) or ""
    # An SVG figure needs inline styles and embedded images. No download may run a script.
    response["Content-Security-Policy"] = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    return response


def download_dataset(dataset: Dataset, file_format: str) -> StreamingHttpResponse:
    if not dataset.is_ready or file_format not in ("csv", "parquet"):
        raise Http404
    content = (stream_as_csv if file_format == "csv" else open_file)(dataset.table_file)
    return create_download_response(content, f"table.{file_format}", prefix=dataset.name)


def download_drawings(
    problem: Problem, drawn_by: str | None, prefix: str, excluded_participants: Collection[int] = ()
) -> StreamingHttpResponse:
    drawings = get_drawings(problem, drawn_by, excluded_participants)
    filename = "drawings.json" if drawings.drawn_by == "people" else f"{drawings.drawn_by}-drawings.json"
    content = json.dumps(drawings.to_json(), ensure_ascii=False).encode()
    return create_download_response(content, filename, prefix=prefix)


def download_prediction(prediction: Prediction) -> StreamingHttpResponse:
    if not prediction.result_file:
        raise ConflictError("These predictions are not ready. Wait until their job is done.")
    prefix = PurePosixPath(prediction.name).stem
    return create_download_response(open_file(prediction.result_file), "predictions.csv", prefix=prefix)


def download_experiment_file(experiment: Experiment, filename: str) -> StreamingHttpResponse:
    # The filename is the only place where a table or a matrix can be marked as simulated.
    return download_file(get_experiment_files(experiment), filename, f"experiment {experiment.display_id}")


def download_file(
    files: Mapping[str, Callable[[], Any]], filename: str, prefix: str
) -> StreamingHttpResponse:
    if filename not in files:
        raise Http404
    return create_download_response(files[filename](), filename, prefix=prefix)


def get_experiment_files(experiment: Experiment) -> ContentFactories:
    if not (report := experiment.report):
        return {}
    files: ContentFactories = {}
    for filename, stored_name in report["files"].items():
        csv_name = filename.removesuffix(".parquet") + ".csv"
        if filename.endswith(".parquet") and csv_name not in report["files"]:
            files[csv_name] = partial(
                stream_as_csv, stored_name, escape_formulas=filename != "matrix.parquet"
            )
        files[filename] = partial(open_file, stored_name)
    files["report.json"] = partial(export_report, experiment)
    files |= get_table_files(get_report_tables(experiment))
    for figure in report["figures"]:
        for suffix in ("svg", "png"):
            files[f"figure-{figure['key']}.{suffix}"] = partial(open_file, figure[suffix])
    return files


def get_table_files(tables: list[ReportTable]) -> ContentFactories:
    files: ContentFactories = {}
    for table in tables:
        files[f"table-{table.key}.csv"] = partial(to_csv_bytes, table.columns, table.rows)
        files[f"table-{table.key}.tex"] = partial(_encode_latex, table)
    return files


def stream_as_csv(parquet_name: str, *, escape_formulas: bool = True) -> Iterator[bytes]:
    """Convert a stored Parquet file in chunks. Arrow's writer is faster, but does not escape formulas."""
    file = open_file(parquet_name)  # opened eagerly, while a failure can still set the status code

    def encode(rows: pa.Table | pa.RecordBatch) -> bytes:
        if escape_formulas:
            return to_csv_bytes(rows.to_pandas())
        write_csv(rows, buffer := io.BytesIO())
        return buffer.getvalue()

    def generate_chunks() -> Iterator[bytes]:
        with file, ParquetFile(file) as parquet:
            yield (header := encode(parquet.schema_arrow.empty_table()))
            for batch in parquet.iter_batches(max(1, CELLS_PER_CHUNK // len(parquet.schema_arrow))):
                yield encode(batch).removeprefix(header)

    return generate_chunks()


def _encode_latex(table: ReportTable) -> bytes:
    return render_latex_table(table).encode()
