import subprocess

import pytest

from tests.support.paths import WIXLIB_EXECUTABLE
from tests.support.site import find_free_port, get_clean_environment

SECRET = "swordfish"


def run_wixlib(home, *arguments, **variables):
    environment = get_clean_environment() | {"WIXLIB_HOME": str(home), **variables}
    return subprocess.run(
        [WIXLIB_EXECUTABLE, *arguments], env=environment, capture_output=True, text=True, timeout=200
    )


def get_startup_error(home, **variables):
    result = run_wixlib(home, "serve", "--port", str(find_free_port()), **variables)
    assert (result.returncode, result.stdout) == (2, "")
    assert "Traceback" not in result.stderr
    assert SECRET not in result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("DATABSE_URL", "postgres://127.0.0.1/wixlib", "did you mean WIXLIB_DATABASE_URL"),
        ("REDIS", "redis://127.0.0.1", "did you mean WIXLIB_REDIS_URL"),
        ("DATABASE_URL", f"mysql://me:{SECRET}@127.0.0.1/wixlib", "must look like postgres://"),
        ("DATABASE_URL", f"postgres://me:{SECRET}/1@127.0.0.1/wixlib", "%2F"),
        ("DATABASE_URL", f"postgres://me:{SECRET}@127.0.0.1", "must end with the database's name"),
        ("REDIS_URL", f"redis://:{SECRET}@127.0.0.1/jobs", "must end with a database number"),
        ("URL", "wixlib.example.org", "must look like https://"),
        ("URL", "https://example.org/wixlib", "only a scheme and a host"),
        ("SECRET_KEY", SECRET, "50 random characters"),
        ("PROXIES", "yes", "must be an integer"),
        ("LEASE_SECONDS", "1", ">= 2"),
        ("LOG_LEVEL", "loud", "must be warning, info or debug"),
        ("S3_BUCKET", "s3://files", "only the bucket's name"),
        ("S3_BUCKET", "files", "WIXLIB_SECRET_KEY must be set with S3"),
        ("S3_ENDPOINT", "http://127.0.0.1:1", "WIXLIB_S3_BUCKET must be set"),
        ("MTURK_MODE", "production", "must be sandbox or live"),
        ("HOME", "/dev/null/wixlib", "must be a writable directory"),
    ],
)
def test_invalid_setting_fails_startup_with_hint(tmp_path, name, value, hint):
    assert hint in get_startup_error(tmp_path, **{f"WIXLIB_{name}": value})


def test_unreachable_database_fails_startup(tmp_path):
    url = f"postgres://me:{SECRET}@127.0.0.1:{find_free_port()}/wixlib"
    assert "Cannot connect to the database; check WIXLIB_DATABASE_URL" in get_startup_error(
        tmp_path, WIXLIB_DATABASE_URL=url
    )


def test_unsupported_database_version_fails_startup(tmp_path):
    patch_script = "from sqlite3 import dbapi2; dbapi2.sqlite_version_info = (3, 34, 1)"
    (tmp_path / "sitecustomize.py").write_text(patch_script)
    assert "or later is required (found 3.34.1)" in get_startup_error(tmp_path, PYTHONPATH=str(tmp_path))


def test_deployment_check_passes_with_https(tmp_path):
    check = ("manage", "check", "--deploy", "--fail-level", "WARNING")
    result = run_wixlib(tmp_path, *check, WIXLIB_URL="https://wixlib.example.org")
    assert (result.stdout + result.stderr).strip() == "System check identified no issues (0 silenced)."
    assert (tmp_path / "secret-key").stat().st_mode & 0o077 == 0
