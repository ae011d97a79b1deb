"""Handlers of the dataset jobs. An import replaces a dataset's table atomically."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from django.core.files.storage import FileSystemStorage, default_storage
from django.db import transaction
from django.urls import reverse
lazy import pandas as pd

from models_app.errors import ConflictError
from models_app.models import Dataset, Experiment, Job
from models_app.selectors.datasets import get_source_dataset, read_table, read_test_table
from models_app.services.cleanup import delete_unreferenced_files, sanitize_json
from models_app.services.datasets import require_mutable, start_target_check, table_replaced
from models_app.storage import read_file, save_atomically
from wixlib.errors import InputError
from wixlib.progress import ProgressCallback
from wixlib.tables import ReadOptions, SourceCells, Table, as_categories, load_cells, load_table, split_table
lazy from wixlib.multilabel import find_labels

PREVIEW_ROWS, PREVIEW_COLUMNS, PREVIEW_CELL_LENGTH = 12, 40, 80
MAX_LISTED_CLASSES = 30

type Upload = dict[str, str]  # the original "name" and the "stored" name


def run_import(job: Job, progress: ProgressCallback) -> dict[str, Any]:
    dataset = Dataset.objects.filter(job=job).first()
    if dataset is None:
        raise ConflictError("A newer import of this dataset has superseded this job.")
    require_mutable(dataset)  # a cancelled import may be retried much later
    options = ReadOptions(**job.arguments["options"])
    if dataset.uploads:
        table, test = _read_uploads(
            dataset.uploads, options, lambda fraction, message: progress(0.8 * fraction, message)
        )
        labels = _read_labels(table, dataset.uploads)
    else:
        table, labels = read_table(dataset.table_file).with_kinds(options.kinds), dataset.labels
        test = read_table(dataset.test_file).with_kinds(options.kinds) if dataset.test_file else None
    progress(0.8, "Storing the table")
    fields = save_tables(table, test) | {"labels": labels, "options": job.arguments["options"]}
    return commit_import(job, fields)


def run_filled_import(job: Job) -> dict[str, Any]:
    experiment = Experiment.objects.filter(pk=job.arguments["experiment_id"]).first()
    if not experiment or not experiment.report:
        raise ConflictError("The experiment that filled this table has been deleted.")
    return commit_import(job, save_tables(read_table(experiment.report["files"]["filled.parquet"])))


def commit_import(job: Job, fields: dict[str, Any]) -> dict[str, Any]:
    """Update the dataset, unless a newer job has superseded `job`, and repeat its target check."""
    files = [fields["table_file"], fields["test_file"]]
    with transaction.atomic():
        if dataset := Dataset.objects.select_for_update().filter(job=job).first():
            files += [dataset.table_file, dataset.test_file]
            Dataset.objects.filter(pk=dataset.pk).update(**fields, target_job=None)
            check_arguments = dataset.target_job.arguments if dataset.target_job else {}
            dataset.refresh_from_db()
            if check_arguments.get("target") in dataset.column_names:
                start_target_check(dataset, job.owner, **check_arguments)
            table_replaced.send(Dataset, dataset=dataset, user=job.owner)
        delete_unreferenced_files(job.dataset_id, files)
    return {"dataset_id": job.dataset_id, "page": reverse("dataset-detail", args=[job.dataset_id])}


def save_tables(table: Table, test: Table | None = None) -> dict[str, Any]:
    """Store the tables, and return `Dataset` fields with enough metadata that no page has to open them."""
    notes = table.notes + [f"Test file: {note}" for note in (test.notes if test else [])]
    preview_cells = table.frame.iloc[:PREVIEW_ROWS, :PREVIEW_COLUMNS].astype(object).to_numpy()
    preview = [[_format_cell(cell) for cell in row] for row in preview_cells]
    fields = sanitize_json({"columns": table.describe(), "notes": notes, "preview": preview})
    digest = hashlib.sha256()
    with save_atomically("datasets") as save:
        for field, part in (("table_file", table), ("test_file", test)):
            parquet = part.to_parquet() if part else b""
            digest.update(parquet)
            fields[field] = save(parquet) if parquet else ""
    return fields | {
        "data_hash": digest.hexdigest(),
        "row_count": len(table.frame),
        "test_row_count": len(test.frame) if test else 0,
    }


def read_upload(upload: Upload, options: ReadOptions, target: Upload | None = None, **kwargs: Any) -> Table:
    """`kwargs` are passed to `load_table`."""
    return _read_stored(load_table, upload, options, target, name=upload["name"], **kwargs)


def read_upload_cells(uploads: dict[str, Upload], options: ReadOptions) -> tuple[Table, SourceCells | None]:
    return _read_stored(load_cells, uploads["file"], options, uploads.get("target_file"))


def _read_stored[Result](
    load: Callable[..., Result], upload: Upload, options: ReadOptions, target: Upload | None, **kwargs: Any
) -> Result:
    with ExitStack() as stack:

        def open_source(stored_name: str) -> Any:
            # The reader uses a path directly, but must copy a stream to a temporary file.
            if isinstance(default_storage, FileSystemStorage):
                return default_storage.path(stored_name)
            return stack.enter_context(default_storage.open(stored_name))

        target_file = open_source(target["stored"]) if target else None
        return load(open_source(upload["stored"]), options, target_file=target_file, **kwargs)


def run_target_check(job: Job, progress: ProgressCallback) -> dict[str, Any]:
    """Return the target's class balance, and the leaks and row structure that a study would find."""
    source = get_source_dataset(Dataset.objects.get(jobs=job))
    table = read_table(source.table_file)
    target = table.find_column(job.arguments["target"])
    values = as_categories(table.frame[target])
    counts = values.value_counts()
    counts = counts[counts > 0]
    result = {
        "page": reverse("dataset-detail", args=[job.dataset_id]),
        "target": target,
        "classes": [
            {"value": value, "rows": int(count), "share": float(count / counts.sum())}
            for value, count in counts.head(MAX_LISTED_CLASSES).items()
        ],
        "class_count": len(counts),
        "missing": int(values.isna().sum()),
    }
    progress(0.4, "Checking for leakage")
    try:
        test = read_test_table(source.test_file)
        split = split_table(table, target, positive=job.arguments["positive"] or None, test=test)
    except InputError as error:
        return sanitize_json(result | {"obstacle": str(error), "obstacle_field": error.field})
    result |= {
        "positive": split.classes[1] if len(split.classes) == 2 else None,
        "group_column": split.group_column or None,
        "time_column": split.time_column or None,
        "train_rows": len(split.train),
        "heldout_rows": len(split.heldout),
        "leaks": [{"column": leak.column, "reason": leak.reason} for leak in split.leaks],
    }
    return sanitize_json(result)


def _read_uploads(
    uploads: dict[str, Upload], options: ReadOptions, progress: ProgressCallback
) -> tuple[Table, Table | None]:
    if "test_target_file" in uploads and "test_file" not in uploads:
        raise InputError("A test target file requires a test file. Add test_file or remove test_target_file.")
    table = read_upload(uploads["file"], options, uploads.get("target_file"), progress=progress)
    if "test_file" not in uploads:
        return table, None
    progress(1, "Reading the test file")
    return table, read_upload(uploads["test_file"], options, uploads.get("test_target_file"), reference=table)


def _read_labels(table: Table, uploads: dict[str, Upload]) -> list[str]:
    if "labels_file" in uploads:
        return find_labels(table, read_file(uploads["labels_file"]["stored"]))
    try:
        return find_labels(table, None) if table.relation else []
    except InputError:
        return []  # an ARFF file without a MEKA label specification


def _format_cell(cell: Any) -> str | None:
    if pd.isna(cell):
        return None
    if isinstance(cell, pd.Timestamp):
        return str(cell).removesuffix(" 00:00:00")
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)[:PREVIEW_CELL_LENGTH]
