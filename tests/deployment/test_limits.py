"""Each documented limit admits a value at the limit, and names the limit when it refuses one above it.

Limits of gigabytes are lowered. test_connections.py has the JSON body's, and test_formats.py a table's shape.
"""

import gzip
import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rest_framework.exceptions import ValidationError

from crowd.services.archives import reader
from crowd.services.archives.records import ArchiveRecord
from tests.support.drawing import LEFT_BOX, DrawingSession
from tests.support.factories import make_churn_frame, make_upload, run_comparison
from tests.support.http import make_api_client
from tests.wixlib.tables.helpers import CLEAN_CSV, get_load_error, load_content
from wixlib.boosting import ComparisonPlan, simulated_crowd
from wixlib.boxes import Drawings
from wixlib.errors import InputError
from wixlib.experiments import predictor
from wixlib.multilabel import find_labels
from wixlib.predictors import load_predictor
from wixlib.tables import Table, limits, split_table
from wixlib.tables.storage import METADATA_KEY

MB = 2**20


@pytest.fixture
def api(researcher):
    return make_api_client(researcher)


def make_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def nest(depth):
    return b"[" * depth + b"]" * depth


def assert_refused(response, status, limit):
    assert response.status_code == status
    assert limit in response.json()["error"]["message"]


def test_upload_limit_counts_all_files(api, monkeypatch):
    monkeypatch.setattr("models_app.uploads.MAX_BYTES", 2 * len(CLEAN_CSV.encode()))

    def upload(suffix):
        files = {"file": make_upload(CLEAN_CSV), "test_file": make_upload(CLEAN_CSV + suffix)}
        return api.post("/api/v1/datasets/", files, format="multipart")

    assert upload("").status_code == 202
    assert_refused(upload("\n"), 413, "2 GB")


@pytest.mark.slow
def test_prediction_limits(api, study):
    url = f"/api/v1/experiments/{run_comparison(study).pk}/predict/"
    row = dict.fromkeys(study.problem.dataset.column_names)
    wide_row = row | {f"extra{number}": 1 for number in range(500 - len(row))}
    assert len(api.post(url, {"rows": [wide_row] + [row] * 999}).json()["predictions"]) == 1000
    assert_refused(api.post(url, {"rows": [row] * 1001}), 400, "1000")
    assert_refused(api.post(url, {"rows": [wide_row | {"one more": 1}] + [row] * 999}), 400, "500,000 cells")


def test_drawing_limits(study):
    session = DrawingSession.start(study)
    for send in (session.score, session.save):
        assert send([LEFT_BOX] * 30).status_code == 200
        assert_refused(send([LEFT_BOX] * 31), 400, "30")
    assert session.save(*[[LEFT_BOX]] * 50).status_code == 200
    assert_refused(session.save(*[[LEFT_BOX]] * 51), 400, "50")


def test_simulated_model_limit(api, study):
    url = f"/api/v1/studies/{study.pk}/simulate/"
    assert_refused(api.post(url, {"models": 10_001}), 400, "10000")
    assert api.post(url, {"models": 10_000}).status_code == 202


@pytest.mark.parametrize("template", ["a\n{}\nb\n", "a\nb\n{}"])
def test_line_limit(template):
    assert len(load_content(template.format("x" * (4 * MB - 2)), header=True).frame) == 2  # with CRLF
    assert "4 MB" in get_load_error(template.format("x" * (4 * MB + 1)), header=True)


def test_compression_layer_limit():
    content = gzip.compress(gzip.compress(CLEAN_CSV.encode()))
    assert len(load_content(content).frame) == 6
    assert "2 compression layers" in get_load_error(gzip.compress(content))


@pytest.mark.parametrize(
    ("check", "allowed", "refused", "limit"),
    [
        (limits.check_file_size, [2048 * MB], [2048 * MB + 1], "2 GB"),
        (limits.check_uncompressed_size, [4096 * MB, 100 * MB], [4096 * MB + 1, 100 * MB], "4 GB"),
        (limits.check_uncompressed_size, [200 * MB, MB], [200 * MB + 1, MB], "200 times"),
        (limits.check_uncompressed_size, [128 * MB, 1], [128 * MB + 1, 1], "200 times"),
        (limits.check_shape, [10_000_000, 1], [10_000_001, 1], "10,000,000 rows"),
        (limits.check_shape, [1, 50_000], [1, 50_001], "50,000 columns"),
        (limits.check_shape, [2_000_000, 50], [2_000_001, 50], "100,000,000 cells"),
    ],
)
def test_table_limits_have_documented_values(check, allowed, refused, limit):
    check(*allowed)
    with pytest.raises(InputError, match=limit):
        check(*refused)


def test_sheet_cell_limit(monkeypatch):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in (["a", "b"], [1, 2], [3, 4]):
        book.active.append(row)
    book.save(buffer)
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 6)
    assert load_content(buffer.getvalue()).frame.shape == (2, 2)
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 5)
    assert "limit of 5 cells" in get_load_error(buffer.getvalue())


def test_drawings_file_limit():
    with pytest.raises(InputError, match="not valid JSON"):  # so the size was accepted
        Drawings.load(b"x" * 100 * MB)
    with pytest.raises(InputError, match="100 MB"):
        Drawings.load(b"x" * (100 * MB + 1))


def test_predictor_size_limit(monkeypatch):
    manifest = json.dumps({"format": 1, "kind": "boxes"})
    monkeypatch.setattr(predictor, "MAX_UNPACKED_BYTES", len(manifest))
    with predictor.open_predictor(make_zip({"manifest.json": manifest})) as (actual, _):
        assert actual["kind"] == "boxes"
    with pytest.raises(InputError, match="GB, the limit"):
        load_predictor(make_zip({"manifest.json": manifest + " "}))


def test_archive_json_limit(monkeypatch):
    monkeypatch.setattr(reader, "MAX_JSON_BYTES", MB)
    for size, message in ((MB, "kind in manifest.json"), (MB + 1, "limit of 1 MB")):
        with pytest.raises(InputError, match=message):
            reader.read_archive(io.BytesIO(make_zip({"manifest.json": '{"kind": 0}'.ljust(size)})))


@pytest.mark.parametrize(
    ("name", "limit"), [("models", 1_000_000), ("workers", 1_000_000), ("comparisons", 1000)]
)
def test_archive_count_limits(name, limit):
    field = ArchiveRecord().fields[name]
    field.run_validators([None] * limit)
    with pytest.raises(ValidationError, match=str(limit)):
        field.run_validators([None] * (limit + 1))


def test_label_limit():
    table = Table.from_frame(pd.DataFrame(np.eye(2, 5001, dtype=int)).add_prefix("label"))
    assert len(find_labels(table, ["1-5000"])) == 5000
    with pytest.raises(InputError, match="5,000 label columns"):
        find_labels(table, ["1-5001"])


def test_svm_row_limit():
    frame = make_churn_frame(45_000)
    split = split_table(Table.from_frame(frame), "churn", train_rows=20_002)

    def build_plan(row_count):
        subset = replace(
            split, train=split.train.iloc[:row_count], train_labels=split.train_labels[:row_count]
        )
        return ComparisonPlan(subset, simulated_crowd(subset, "guided", 2), learner="svm", arms=["raw_all"])

    assert build_plan(20_000).stages()
    with pytest.raises(InputError, match="20,000 training rows"):
        build_plan(20_001)


def load_parquet_metadata(content):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"a": [1, 2]}).replace_schema_metadata({METADATA_KEY: content}), buffer)
    load_content(buffer.getvalue())


@pytest.mark.parametrize("depth", [101, 2000, 200_000])
@pytest.mark.parametrize(
    "load",
    [
        pytest.param(Drawings.load, id="drawings"),
        pytest.param(lambda content: load_predictor(make_zip({"manifest.json": content})), id="manifest"),
        pytest.param(lambda content: load_predictor(make_zip({"model.json": content})), id="model"),
        pytest.param(
            lambda content: reader.read_archive(io.BytesIO(make_zip({"manifest.json": content}))),
            id="archive",
        ),
        pytest.param(load_parquet_metadata, id="parquet"),
    ],
)
def test_nested_json_file_is_refused(load, depth):
    with pytest.raises(InputError, match="100 levels"):
        load(nest(depth))


@pytest.mark.parametrize("depth", [101, 2000, 200_000])
def test_nested_json_request_is_refused(api, study, depth):
    response = api.post("/api/v1/studies/", nest(depth), content_type="application/json")
    assert_refused(response, 400, "100 levels")
    assert_refused(
        DrawingSession.start(study).request("post", "practice/score/", nest(depth)), 400, "100 levels"
    )
