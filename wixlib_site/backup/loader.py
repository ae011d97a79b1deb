"""Restores a backup into an empty installation."""

import zlib
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from crowd.models import Listing, Payment, Recruitment
from crowd.services.bonuses import postpone_bonuses
from models_app.models import JobStep
from models_app.storage import STORED_NAME_PATTERN, save_file_as, sync_file, translate_storage_errors
from wixlib.errors import InputError
from wixlib.json_parsing import parse_json
from wixlib_site import startup
from wixlib_site.backup import FORMAT_VERSION, MANIFEST_MEMBER, SECRET_KEY_MEMBER, tables
from wixlib_site.settings.environment import get_string

# `migrate` populates these tables.
GENERATED_LABELS = ("auth.permission", "contenttypes.contenttype")
PARSE_ERRORS = (
    *(BadZipFile, zlib.error, EOFError, StopIteration),
    *(KeyError, TypeError, ValueError, ValidationError),
)


def restore_backup(path: Path, keep_key: bool = False) -> tuple[dict[str, Any], int]:
    """Return the manifest and the number of payments that are now in doubt."""
    try:
        with ZipFile(path) as archive, startup.lock_schema():
            manifest = read_manifest(archive, path)
            migrations = sorted(map(tuple, manifest["migrations"]))
            models = tables.get_persistent_models(migrations)
            require_empty_database()
            key = settings.SECRET_KEY if keep_key else read_secret_key(archive, path)
            set_schema_version(migrations)
            restore_files(archive)
            # One transaction, so that an interrupted restore cannot leave a paid payment marked as due.
            # SQLite migrates inside a transaction only if foreign key checks were disabled before it.
            with connection.constraint_checks_disabled(), transaction.atomic():
                load_tables(archive, models, manifest["rows"])
                call_command("migrate", verbosity=0, skip_checks=True)
                in_doubt_count = reset_stale_state(datetime.fromisoformat(manifest["made_at"]))
                save_secret_key(key)
    except InputError:
        raise
    except (DataError, IntegrityError) as error:
        raise InputError(f"The database rejected a row, so no rows were restored: {error}") from error
    except PARSE_ERRORS as error:
        raise InputError(f"{path} is not a valid Wixlib backup ({type(error).__name__}: {error}).") from error
    return manifest, in_doubt_count


def read_manifest(archive: ZipFile, path: Path) -> dict[str, Any]:
    manifest = parse_json(archive.read(MANIFEST_MEMBER)) if MANIFEST_MEMBER in archive.namelist() else {}
    if "migrations" not in manifest:
        raise InputError(f"{path} was not written by `wixlib backup`.")
    if manifest["format"] != FORMAT_VERSION:
        raise InputError(f"{path} has backup format {manifest['format']}. Upgrade Wixlib to read it.")
    if corrupt_member := archive.testzip():
        raise BadZipFile(f"bad CRC for {corrupt_member}")
    return manifest


def require_empty_database() -> None:
    for label, model in tables.get_persistent_models(tables.get_applied_migrations()).items():
        if label not in GENERATED_LABELS and model._base_manager.exists():
            raise InputError(
                f"This installation already has {model._meta.verbose_name_plural}, and nothing was changed. "
                "Restore into a new WIXLIB_HOME, or an empty database, before creating any account."
            )


def read_secret_key(archive: ZipFile, path: Path) -> str:
    key = archive.read(SECRET_KEY_MEMBER).decode()
    if get_string("WIXLIB_SECRET_KEY", key) != key:
        raise InputError(
            "WIXLIB_SECRET_KEY differs from the key that signed the backup's participant links. Set it to "
            f"the output of `unzip -p {path} {SECRET_KEY_MEMBER}`, or pass --keep-key to invalidate them."
        )
    return key


def save_secret_key(key: str) -> None:
    if not get_string("WIXLIB_SECRET_KEY"):
        temp_path = settings.WIXLIB_HOME / "secret-key.new"
        temp_path.touch(0o600)
        temp_path.write_text(key)
        sync_file(temp_path)
        temp_path.replace(temp_path.with_suffix(""))


def set_schema_version(migrations: tables.Migrations) -> None:
    """Bring the empty database to exactly `migrations`."""
    applied = tables.get_applied_migrations()
    if not set(applied) <= set(migrations):  # a newer release has already created its tables
        with connection.schema_editor() as editor:
            for model in tables.get_historical_models(applied).values():
                editor.execute(editor.sql_delete_table % {"table": editor.quote_name(model._meta.db_table)})
            editor.execute("DELETE FROM django_migrations")
    executor = MigrationExecutor(connection)
    # A plan, because passing a migration as a target would unapply its successors.
    full_plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate(
        [], [(step, False) for step, _ in full_plan if (step.app_label, step.name) in migrations]
    )


def restore_files(archive: ZipFile) -> None:
    for member in archive.namelist():
        if member.startswith("files/") and not member.endswith("/"):
            if not STORED_NAME_PATTERN.fullmatch(name := member.removeprefix("files/")):
                raise BadZipFile(f"invalid stored file name {name!r}")
            with translate_storage_errors(), archive.open(member) as content:
                # The bucket may be the original site's, and an interrupted restore leaves a partial file.
                if default_storage.exists(name):
                    if default_storage.size(name) == archive.getinfo(member).file_size:
                        continue
                    default_storage.delete(name)
                save_file_as(name, content)


def load_tables(archive: ZipFile, models: dict[str, Any], row_counts: dict[str, int]) -> None:
    with connection.cursor() as cursor:
        for label in GENERATED_LABELS:  # the backup's foreign keys use the backup's IDs for these
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(models[label]._meta.db_table)}")
        for label, model in models.items():
            with archive.open(f"tables/{label}") as lines:
                if (row_count := tables.insert_rows(model, lines)) != row_counts[label]:
                    raise BadZipFile(f"{label} has {row_count} rows, expected {row_counts[label]}")
        connection.check_constraints()
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)


def reset_stale_state(backup_time: datetime) -> int:
    """Release leases, and mark payments that may have been made after the backup. Return their count."""
    JobStep.objects.filter(state="running").update(state="waiting", due_at=None)
    Recruitment.objects.update(lease=None, leased_until=None)
    postpone_bonuses()
    # Reconciliation looks for a listing on the platform before posting it only if changed_at is set.
    Listing.objects.filter(changed_at=None).update(changed_at=backup_time)
    # Platforms are queried before each payment, but open-link payments are made manually.
    manual_payments = Payment.objects.filter(recruitment__platform="open_link")
    note = (
        f"Restored from a backup of {backup_time:%Y-%m-%d %H:%M} UTC. Check whether you have paid it since."
    )
    manual_payments.filter(state="unfunded").update(note=note)
    return manual_payments.filter(state="due").update(state="doubt", note=note)
