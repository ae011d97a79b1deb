"""Reads and validates environment variables. An invalid value raises ImproperlyConfigured.

django-environ parses only the database URL: its `Env` treats a value that starts with "$", such as a secret
key, as a reference to another variable, and does not apply the default to an empty value.
"""

import difflib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from sqlite3 import dbapi2
from typing import Any, NoReturn
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

SETTING_NAMES = [
    *("HOME", "URL", "SECRET_KEY", "PROXIES", "LOG_LEVEL", "LEASE_SECONDS"),
    *("DATABASE_URL", "REDIS_URL", "S3_BUCKET", "S3_ENDPOINT"),
    *("MTURK_MODE", "MTURK_KEY_ID", "MTURK_SECRET_KEY", "MTURK_ENDPOINT", "MTURK_WORKER_SITE"),
    *("PROLIFIC_TOKEN", "PROLIFIC_PROJECT", "PROLIFIC_ENDPOINT", "PROLIFIC_WORKER_SITE"),
]


def reject_setting(name: str, hint: str) -> NoReturn:
    # The value is omitted because it may contain a password.
    raise ImproperlyConfigured(f"{name} {hint}.")


def reject_misspelled_names() -> None:
    """A typo such as WIXLIB_DATABSE_URL would silently start the site on an empty SQLite database."""
    for name in os.environ:
        if name.startswith("WIXLIB_") and (suffix := name.removeprefix("WIXLIB_")) not in SETTING_NAMES:
            similar = difflib.get_close_matches(suffix, SETTING_NAMES, n=1, cutoff=0.8)
            for suggestion in similar or [known for known in SETTING_NAMES if known.startswith(f"{suffix}_")]:
                reject_setting(name, f"is not a setting: did you mean WIXLIB_{suggestion}")


def get_string(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def get_integer(name: str, default: int, minimum: int = 0) -> int:
    value = get_string(name, str(default))
    if not value.isdecimal() or int(value) < minimum:
        reject_setting(name, f"must be an integer >= {minimum}")
    return int(value)


def get_url(name: str, schemes: tuple[str, ...], example: str) -> str:
    value = get_string(name)
    try:
        parts = urlsplit(value)
        is_valid = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if value and not is_valid:
        escaping_hint = (
            ", with any / in the password written %2F, # as %23 and ? as %3F" if "@" in value else ""
        )
        reject_setting(name, f"must look like {example}{escaping_hint}")
    return value.rstrip("/")


def get_site_url() -> str:
    value = get_url("WIXLIB_URL", ("http", "https"), "https://wixlib.example.org").lower()
    parts = urlsplit(value)
    if parts.path or parts.query or parts.fragment or parts.username:
        reject_setting("WIXLIB_URL", "must be only a scheme and a host, like https://wixlib.example.org")
    return value.removesuffix(":443" if parts.scheme == "https" else ":80")  # as in an Origin header


def ensure_home_directory() -> Path:
    directory = Path(get_string("WIXLIB_HOME", "~/.wixlib")).expanduser().resolve()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(directory, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        reject_setting("WIXLIB_HOME", f"must be a writable directory ({error.strerror}: {directory})")
    return directory


def ensure_secret_key(directory: Path) -> str:
    if key := get_string("WIXLIB_SECRET_KEY"):
        if len(key) < 50 or len(set(key)) < 5:
            reject_setting(
                "WIXLIB_SECRET_KEY", "must have at least 50 random characters: try `openssl rand -hex 32`"
            )
        return key
    if get_string("WIXLIB_S3_BUCKET"):
        reject_setting("WIXLIB_SECRET_KEY", "must be set with S3, because all machines need the same key")
    path = directory / "secret-key"
    if not path.exists():
        # link() is atomic and never overwrites, so concurrent processes agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=directory) as temp_file:
            temp_file.write(secrets.token_urlsafe(48))
            temp_file.flush()
            os.fsync(temp_file.fileno())
            with suppress(FileExistsError):
                path.hardlink_to(temp_file.name)
    return path.read_text()


def select_journal_mode(sqlite_version: tuple[int, int, int]) -> str:
    """Use a rollback journal if SQLite has the WAL-reset bug: https://sqlite.org/wal.html#walresetbug.

    There, a checkpoint that races with another connection's commit can lose that commit.
    """
    first_fixed_version = {(3, 44): (3, 44, 6), (3, 50): (3, 50, 7)}.get(sqlite_version[:2], (3, 51, 3))
    return "WAL" if sqlite_version >= first_fixed_version else "TRUNCATE"


def get_database_config(directory: Path) -> dict[str, Any]:
    url = get_url("WIXLIB_DATABASE_URL", ("postgres", "postgresql"), "postgres://user:password@host/name")
    if url:
        config = environ.Env.db_url_config(url)
        if not config["NAME"]:
            reject_setting(
                "WIXLIB_DATABASE_URL", "must end with the database's name: postgres://user:password@host/name"
            )
        # Without these, an unreachable server blocks a request for minutes.
        timeouts = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10}
        defaults = {**timeouts, "keepalives_interval": 2, "prepare_threshold": 1}  # see models_app.statements
        config["OPTIONS"] = defaults | config.get("OPTIONS", {})
    else:
        journal_mode = select_journal_mode(dbapi2.sqlite_version_info)
        config = {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": directory / "wixlib.sqlite3",
            "OPTIONS": {
                # A deferred transaction fails, instead of waiting, when it needs a held write lock.
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                "init_command": f"PRAGMA journal_mode={journal_mode}; PRAGMA synchronous=FULL",
            },
        }
    return {**config, "CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}


def get_storage_config(directory: Path) -> dict[str, Any]:
    if bucket := get_string("WIXLIB_S3_BUCKET"):
        if "/" in bucket:
            reject_setting(
                "WIXLIB_S3_BUCKET", "must be only the bucket's name, with no s3:// and no directory"
            )
        endpoint = get_url("WIXLIB_S3_ENDPOINT", ("http", "https"), "https://s3.example.org")
        options = {"bucket_name": bucket, "endpoint_url": endpoint or None}
        return {"BACKEND": "wixlib_site.bucket.BucketStorage", "OPTIONS": options}
    if get_string("WIXLIB_S3_ENDPOINT"):
        reject_setting("WIXLIB_S3_BUCKET", "must be set together with WIXLIB_S3_ENDPOINT")
    return {
        "BACKEND": "django.core.files.storage.FileSystemStorage",
        "OPTIONS": {"location": directory / "files"},
    }
