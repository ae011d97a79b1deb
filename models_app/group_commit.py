"""One fsync for several SQLite commits. PostgreSQL groups concurrent commits by itself."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from django.db import OperationalError, connection


@contextmanager
def group_commits() -> Iterator[None]:
    """Make the block's commits durable on exit. None may be acknowledged before then.

    In WAL mode, `synchronous=NORMAL` omits only the fsync of the log after each commit, which otherwise runs
    under the write lock. One long transaction would hold that lock while it waits for the GIL.
    """
    name = connection.settings_dict["NAME"]
    if connection.vendor != "sqlite" or connection.in_atomic_block or not (log_path := _find_log(name)):
        yield
        return
    _run_pragma("synchronous=NORMAL")
    try:
        yield
    finally:
        _run_pragma("synchronous=FULL")
    try:
        with log_path.open("r+b", buffering=0) as log:  # closing is safe, because SQLite never locks the log
            os.fsync(log)
    except OSError as error:
        raise OperationalError(f"The write-ahead log could not be synced: {error.strerror}") from error


@cache
def _find_log(database_path: str | Path) -> Path | None:
    """Return the path of the write-ahead log, or None if the database uses a rollback journal."""
    return Path(f"{Path(database_path).resolve()}-wal") if _run_pragma("journal_mode") == ("wal",) else None


def _run_pragma(pragma: str) -> object:
    connection.ensure_connection()
    with connection.wrap_database_errors:
        return connection.connection.execute(f"PRAGMA {pragma}").fetchone()
