from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from django.shortcuts import get_object_or_404
lazy import pandas as pd
lazy from pyarrow.parquet import ParquetFile

from models_app.errors import ConflictError
from models_app.models import Dataset, Experiment
from models_app.storage import open_file, read_file
from wixlib.errors import InputError
from wixlib.tables import Kind, Table, as_categories
from wixlib.tables.target import MAX_CLASSES

MAX_TARGET_VALUES = 200
TARGET_NAMES = ("target", "class", "label", "species")


def get_dataset_or_404(user: Any, pk: int) -> Dataset:
    datasets = Dataset.objects.visible_to(user).select_related("job", "target_job", "owner")
    return get_object_or_404(datasets, pk=pk)


def get_source_dataset(dataset: Dataset) -> Dataset:
    """Return the dataset to train on. A filled copy was imputed from all rows, so it would leak."""
    while dataset.source is not None:
        dataset = dataset.source
    require_ready(dataset)
    return dataset


def get_imputation_experiment(dataset: Dataset) -> Experiment | None:
    """Return the experiment that a filled copy was saved from, unless it has been deleted."""
    if not (dataset.source_id and dataset.job):
        return None
    return Experiment.objects.only("name").filter(pk=dataset.job.arguments["experiment_id"]).first()


def describe_dependents(dataset: Dataset) -> str:
    """Describe the rows that prevent deletion, such as "1 study and 2 experiments"."""
    counts = [
        (dataset.problems.count(), "study", "studies"),
        (dataset.experiments.count(), "experiment", "experiments"),
        (dataset.filled_copies.count(), "filled copy", "filled copies"),
    ]
    return " and ".join(
        f"{count} {singular if count == 1 else plural}" for count, singular, plural in counts if count
    )


def read_table(stored_name: str) -> Table:
    return Table.from_parquet(read_file(stored_name))


def read_test_table(stored_name: str) -> Table | None:
    return read_table(stored_name) if stored_name else None


def get_usable_columns(dataset: Dataset) -> list[str]:
    return [column["name"] for column in dataset.columns if Kind(column["kind"]).is_usable]


def require_ready(dataset: Dataset) -> None:
    if not dataset.is_ready:
        raise ConflictError(f"“{dataset.name}” has not been imported yet.")


def require_columns(dataset: Dataset, names: Iterable[str], field: str | None = None) -> None:
    require_ready(dataset)
    column_names = set(dataset.column_names)
    for name in names:
        if name not in column_names:
            matches = get_close_matches(name[:200], column_names, 1)
            hint = f" Did you mean “{matches[0]}”?" if matches else ""
            raise InputError(f"“{dataset.name}” has no column “{name[:200]}”.{hint}", field=field)


def guess_target(dataset: Dataset) -> str:
    """Prefer a conventional name, then a last column of classes, then a binary column, then the last."""
    last = dataset.columns[-1]
    candidates = [column for column in dataset.columns if 2 <= column["distinct"] <= MAX_CLASSES]
    named = [column for column in candidates if column["name"].casefold() in TARGET_NAMES]
    binary = [column for column in candidates if column["distinct"] == 2]
    last_has_classes = last in binary or (last in candidates and last["kind"] == Kind.NOMINAL)
    return (named or ([last] if last_has_classes else binary) or [last])[0]["name"]


def read_target_column(dataset: Dataset, target: str) -> pd.Series:
    return _read_column(_get_table_file(dataset, target), target)


def count_target_values(dataset: Dataset, target: str) -> dict[str, int]:
    """Return the row count of each of the MAX_TARGET_VALUES most frequent values."""
    return _count_values(_get_table_file(dataset, target), target)


def _get_table_file(dataset: Dataset, target: str) -> str:
    source = get_source_dataset(dataset)
    require_columns(source, [target])
    return source.table_file


@lru_cache(maxsize=64)
def _count_values(table_file: str, column: str) -> dict[str, int]:
    counts = as_categories(_read_column(table_file, column)).value_counts().head(MAX_TARGET_VALUES)
    return {str(value): int(count) for value, count in counts.items() if count}


def _read_column(table_file: str, column: str) -> pd.Series:
    with open_file(table_file) as file, ParquetFile(file) as parquet:
        return parquet.read([column]).to_pandas()[column]
