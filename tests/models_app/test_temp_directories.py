import os
import signal
import subprocess
import sys

import psutil
import pytest

from models_app.temp_directories import create_temp_directory
from tests.support.site import wait_until

OWNER_SCRIPT = """
import sys
from models_app.temp_directories import create_temp_directory
with create_temp_directory(sys.argv[1]) as directory:
    (directory / "dump").write_text("rows")
    print(directory, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def owner(tmp_path):
    command = [sys.executable, "-c", OWNER_SCRIPT, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0) as process:
        assert process.stdout.readline()
        yield process


def test_temp_directory_is_removed_when_its_process_group_is_killed(owner, tmp_path):
    os.killpg(owner.pid, signal.SIGKILL)
    wait_until(lambda: not list(tmp_path.iterdir()), 30, "the directory to be removed")


def test_temp_directory_removes_abandoned_directories_only(owner, tmp_path):
    with create_temp_directory(tmp_path) as directory:
        assert directory.stat().st_mode & 0o077 == 0
    assert [path.name for path in tmp_path.glob("*/*")] == ["dump"]
    [watchdog] = psutil.Process(owner.pid).children()
    watchdog.kill()
    owner.kill()
    owner.wait()
    assert [path.name for path in tmp_path.glob("*/*")] == ["dump"]
    with create_temp_directory(tmp_path):
        pass
    assert list(tmp_path.iterdir()) == []
