"""The columns that reference stored files. A model that stores a file needs an entry here."""

from collections.abc import Callable, Iterable
from typing import Any

from models_app.models.experiments import INPUT_FILE_KEYS
from models_app.services.experiments import get_report_files

# Model label -> columns whose value is a file name or empty.
FILE_COLUMNS = {
    "crowd.study": ["archive_file"],
    "models_app.dataset": ["table_file", "test_file"],
    "models_app.jobpiece": ["output"],  # JobStep's label in a database that is not yet migrated from 0.1.0
    "models_app.jobstep": ["output"],
    "models_app.prediction": ["upload", "result_file"],
    "models_app.problem": ["training_file", "split_file", "imputer_file"],
}
# Model label -> JSON column -> function that returns the file names in a non-empty value.
JSON_COLUMNS: dict[str, dict[str, Callable[[Any], Iterable[str]]]] = {
    "models_app.dataset": {"uploads": lambda uploads: [upload["stored"] for upload in uploads.values()]},
    "models_app.experiment": {
        "inputs": lambda inputs: map(inputs.get, INPUT_FILE_KEYS),
        "report": get_report_files,
    },
}


def get_required_files(label: str, row: dict[str, Any]) -> set[str]:
    """Return the stored files that exist for as long as `row` references them."""
    names = [row[column] for column in FILE_COLUMNS.get(label, [])]
    for column, get_names in JSON_COLUMNS.get(label, {}).items():
        names += get_names(row[column]) if row[column] else []
    return set(filter(None, names))


def get_optional_files(label: str, row: dict[str, Any]) -> set[str]:
    """Return an import job's upload, which is deleted once it is read but stays in `arguments`."""
    has_upload = label == "models_app.job" and "upload" in row["arguments"]
    return {row["arguments"]["upload"]} if has_upload else set()
