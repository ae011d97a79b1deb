"""Writes a consistent backup while the site is running."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.utils import timezone

from models_app.storage import sync_file, translate_storage_errors
from models_app.temp_directories import create_temp_directory
from wixlib.errors import InputError
from wixlib_site.backup import FORMAT_VERSION, MANIFEST_MEMBER, SECRET_KEY_MEMBER, references, tables

MAX_SNAPSHOT_COUNT = 10


def write_backup(path: Path) -> dict[str, Any]:
    """Write `path` atomically with mode 0600, and return the manifest."""
    with create_temp_directory(path.parent) as temp_directory:
        temp_path = temp_directory / "backup.zip"
        temp_path.touch(0o600)
        with ZipFile(temp_path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            manifest = dump_tables_and_copy_files(archive, temp_directory)
            for label in manifest["rows"]:
                archive.write(temp_directory / label, f"tables/{label}")
            archive.writestr(SECRET_KEY_MEMBER, settings.SECRET_KEY)
            archive.writestr(MANIFEST_MEMBER, json.dumps(manifest, indent=1))
        sync_file(temp_path)
        temp_path.replace(path)
    sync_file(path)
    return manifest


def dump_tables_and_copy_files(archive: ZipFile, directory: Path) -> dict[str, Any]:
    """Stored files are immutable, but one can be deleted before it is copied: then take a new snapshot."""
    copied: set[str] = set()
    missing: set[str] = set()
    for _ in range(MAX_SNAPSHOT_COUNT):
        manifest, required, optional = dump_tables(directory)
        pending = (required | optional) - copied - missing
        copied |= {name for name in sorted(pending) if copy_file(name, archive)}
        if pending <= copied:
            # A required file that was already missing before this snapshot is lost.
            return manifest | {"files": len(copied), "absent": sorted(missing & required)}
        missing |= pending - copied
    raise InputError(f"Stored files were deleted during each of {MAX_SNAPSHOT_COUNT} snapshots. Retry later.")


def dump_tables(directory: Path) -> tuple[dict[str, Any], set[str], set[str]]:
    """Return the manifest, and the names of the required and the optional stored files."""
    required: set[str] = set()
    optional: set[str] = set()
    with read_snapshot():
        created_at, migrations = timezone.now(), tables.get_applied_migrations()
        if not migrations:
            raise InputError(
                "The database has nothing to back up. Check WIXLIB_HOME and WIXLIB_DATABASE_URL."
            )
        models = tables.get_persistent_models(migrations)
        row_counts = dict.fromkeys(models, 0)
        for label, model in models.items():
            with (directory / label).open("w") as file:
                print(json.dumps([*tables.get_fields(model)]), file=file)
                for row in tables.iterate_rows(model):
                    # DjangoJSONEncoder would truncate microseconds.
                    print(json.dumps([*row.values()], default=str), file=file)
                    required |= references.get_required_files(label, row)
                    optional |= references.get_optional_files(label, row)
                    row_counts[label] += 1
    manifest = {"format": FORMAT_VERSION, "wixlib": version("wixlib"), "made_at": created_at.isoformat()}
    return manifest | {"migrations": migrations, "rows": row_counts}, required, optional


@contextmanager
def read_snapshot() -> Iterator[None]:
    """Run the block in a repeatable-read transaction, which blocks writers only on SQLite without WAL."""
    connection.ensure_connection()
    if connection.vendor == "sqlite":
        connection.transaction_mode = "DEFERRED"  # type: ignore[attr-defined]
    try:
        with transaction.atomic():
            if connection.vendor == "postgresql":
                with connection.cursor() as cursor:
                    cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    finally:
        connection.close()  # reconnecting resets transaction_mode


def copy_file(name: str, archive: ZipFile) -> bool:
    """Return False if the stored file does not exist."""
    with translate_storage_errors():
        try:
            file = default_storage.open(name)
        except FileNotFoundError:
            return False
        with file, archive.open(f"files/{name}", "w", force_zip64=True) as member:
            shutil.copyfileobj(file, member, 2**20)
    return True
