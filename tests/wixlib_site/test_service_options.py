"""Options that depend on the SQLite release or the S3 service."""

import sqlite3
from contextlib import closing

import pytest

from wixlib_site.bucket import BucketStorage
from wixlib_site.settings.environment import get_database_config


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        *((version, "truncate") for version in [(3, 40, 1), (3, 44, 5), (3, 45, 7), (3, 50, 6), (3, 51, 2)]),
        *((version, "wal") for version in [(3, 44, 6), (3, 50, 7), (3, 51, 3), (3, 53, 0)]),
    ],
)
def test_sqlite_leaves_wal_mode_if_it_has_the_reset_bug(monkeypatch, tmp_path, version, expected):
    monkeypatch.delenv("WIXLIB_DATABASE_URL", raising=False)
    monkeypatch.setattr(sqlite3.dbapi2, "sqlite_version_info", version)
    config = get_database_config(tmp_path)
    with closing(sqlite3.connect(config["NAME"])) as connection:
        connection.executescript("PRAGMA journal_mode=WAL; CREATE TABLE stored (id)")
        connection.executescript(config["OPTIONS"]["init_command"])
        assert connection.execute("PRAGMA journal_mode").fetchone() == (expected,)


@pytest.mark.parametrize(
    ("endpoint", "expected"), [("http://127.0.0.1:1", "when_required"), (None, "when_supported")]
)
def test_bucket_omits_optional_checksums_with_custom_endpoint(endpoint, expected):
    storage = BucketStorage(bucket_name="files", endpoint_url=endpoint, region_name="us-east-1")
    config = storage.connection.meta.client.meta.config  # creating the client sends no request
    assert (config.request_checksum_calculation, config.response_checksum_validation) == (expected, expected)
