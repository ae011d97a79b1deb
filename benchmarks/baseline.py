"""Version 0.1.0 as a peer: a checkout of its commit, with its own environment and pinned libraries."""

import subprocess
import sys
from functools import cache
from pathlib import Path

from tests.support.paths import WIXLIB_EXECUTABLE

BASELINE_NAME = "0.1.0"
BASELINE_COMMIT = "05b95ec"
REPOSITORY = Path(__file__).resolve().parents[1]


@cache
def install_baseline() -> Path:
    """Return the checkout's directory. Its `python` and `wixlib` are in `.venv/bin`."""
    directory = Path(sys.prefix) / "baseline"
    if not directory.exists():
        subprocess.check_call(["git", "clone", "--quiet", "--no-checkout", REPOSITORY, directory])
    subprocess.check_call(["git", "checkout", "--quiet", BASELINE_COMMIT], cwd=directory)
    subprocess.check_output([sys.executable, directory / "run", "--help"])
    return directory


def get_baseline_program(name: str) -> str:
    return str(install_baseline() / ".venv" / "bin" / name)


def list_wixlib_programs() -> list[str]:
    """Return this version's `wixlib` command, then the baseline's."""
    return [str(WIXLIB_EXECUTABLE), get_baseline_program("wixlib")]
