"""Reads and inserts rows through historical models, so that any release restores an earlier backup.

Django's deserializer resolves models in the current app registry, which rules it out here.
"""

from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Any

from django.db import connection
from django.db.migrations.loader import MigrationLoader

from wixlib.errors import InputError
from wixlib.json_parsing import parse_json

type Migrations = list[tuple[str, str]]

BATCH_SIZE = 500
# Sessions, lockouts and heartbeats (Pulse in 0.1.0) are not valid after a restore.
TRANSIENT_LABEL_PREFIXES = ("sessions.", "axes.", "models_app.heartbeat", "models_app.pulse")


def get_applied_migrations() -> Migrations:
    return sorted(MigrationLoader(connection).applied_migrations)


def get_historical_models(migrations: Migrations) -> dict[str, Any]:
    """Return the models as of `migrations` by label, including many-to-many through models."""
    loader = MigrationLoader(None)
    if unknown := [".".join(key) for key in migrations if key not in loader.graph.nodes]:
        raise InputError(f"This data is from a newer Wixlib (unknown migration {unknown[0]}). Upgrade first.")
    models = loader.project_state(migrations).apps.get_models(include_auto_created=True)
    return {model._meta.label_lower: model for model in models}


def get_persistent_models(migrations: Migrations) -> dict[str, Any]:
    models = get_historical_models(migrations)
    return {label: model for label, model in models.items() if not label.startswith(TRANSIENT_LABEL_PREFIXES)}


def get_fields(model: Any) -> dict[str, Any]:
    return {field.attname: field for field in model._meta.concrete_fields}


def iterate_rows(model: Any) -> Iterator[dict[str, Any]]:
    return model._base_manager.order_by("pk").values(*get_fields(model)).iterator(BATCH_SIZE)


def insert_rows(model: Any, lines: Iterable[bytes]) -> int:
    """Return the row count. Uses SQL because the ORM would overwrite `auto_now_add` fields."""
    rows, fields_by_name = map(parse_json, lines), get_fields(model)
    if sorted(names := next(rows)) != sorted(fields_by_name):
        raise InputError(f"The columns of {model._meta.label_lower} do not match the backup's migrations.")
    fields, quote = [fields_by_name[name] for name in names], connection.ops.quote_name
    columns = ", ".join(quote(field.column) for field in fields)
    sql = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"

    def prepare_value(field: Any, value: Any) -> Any:
        return field.get_db_prep_save(field.to_python(value), connection)

    row_count = 0
    with connection.cursor() as cursor:
        for batch in batched(rows, BATCH_SIZE, strict=False):
            cursor.executemany(sql, [list(map(prepare_value, fields, row, strict=True)) for row in batch])
            row_count += len(batch)
    return row_count
