import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.paths import PROJECT_ROOT
from tests.support.site import Site, find_free_port, wait_until
from wixlib_site.cli import COMMANDS, main


@pytest.mark.parametrize("name", COMMANDS)
def test_subcommand_prints_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"usage: wixlib {name}" in capsys.readouterr().out


def test_version_option_prints_installed_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"wixlib {version('wixlib')}\n"


def test_help_imports_no_slow_library():
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("wixlib"), "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "argparse" in imports
    assert [name for name in ("django", "numpy", "celery", "rich") if name in imports] == []


def test_manage_py_runs_wixlib_subcommands(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("age,city\n30,Oslo\n41,Rome\n")
    assert '"rows": 2' in subprocess.check_output(
        [sys.executable, PROJECT_ROOT / "manage.py", "inspect", table, "--json"], text=True
    )


def test_migrations_match_models(db):
    from django.core.management import call_command

    call_command("makemigrations", "--check", "--dry-run")  # exits if they differ


@pytest.mark.parametrize("name", ["serve", "worker", "backup", "restore", "demo", "rehearse"])
def test_site_subcommand_is_a_management_command(name, tmp_path):
    output = Site(tmp_path).run_command("manage", name, "--help")
    assert f"usage: wixlib manage {name}" in output


@pytest.mark.slow
def test_manage_rehearse_ignores_the_configured_database(tmp_path):
    site = Site(tmp_path, WIXLIB_DATABASE_URL=f"postgres://127.0.0.1:{find_free_port()}/wixlib")
    process = site.start_command("manage", "rehearse", "--no-browser", "--port", str(site.port))
    try:
        wait_until(lambda: "Launch the study" in site.read_log() or process.poll() is not None)
        assert process.poll() is None, site.read_log()
    finally:
        process.terminate()
        process.wait()
