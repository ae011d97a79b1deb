"""`./run test`: install the programs that the tests need, then run every check."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.paths import CONDA_PREFIX, find_program

# Package name -> test for whether it is installed.
DEBIAN_PACKAGES = {
    "chromium-headless-shell": lambda: find_program("chromium"),
    "firefox-esr": lambda: find_program("firefox-esr"),
    "postgresql": lambda: find_program("initdb"),
    "redis-server": lambda: find_program("redis-server"),
    "weka": lambda: Path("/usr/share/doc/weka/examples").is_dir(),
}
# Debian 12 lacks geckodriver, and its Compose 1 cannot read the file. No Docker engine is needed.
CONDA_PACKAGES = ["docker-compose", "geckodriver"]
PYTHON_CHECKS = [
    ["ruff", "check", ".", "run"],
    ["ruff", "format", "--check", ".", "run"],
    ["mypy"],
    ["lint-imports"],
]
PROCESS_COUNT = min((os.process_cpu_count() or 1) + 1, 4)  # one extra, because many tests wait for servers
# Files run in name order, because xdist's reordering runs files with a few long tests last.
XDIST_OPTIONS = [f"--numprocesses={PROCESS_COUNT}", "--dist=loadfile", "--no-loadscope-reorder"]
# The database tests that are repeated on PostgreSQL. The first two ignored patterns would double the
# run time, and the last is specific to SQLite.
POSTGRES_OPTIONS = [
    "tests/crowd",
    "tests/models_app",
    "--ignore-glob=*/test_schema.py",
    "--ignore-glob=*faults*.py",
    "--ignore-glob=*/test_group_commit.py",
]


def get_missing_packages():
    return [package for package, is_installed in DEBIAN_PACKAGES.items() if not is_installed()]


def install_packages():
    if not (missing := get_missing_packages()) or not shutil.which("apt-get"):
        return
    sudo = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if sudo and not shutil.which("sudo"):
        return
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    print(f"Installing {', '.join(missing)}", flush=True)
    if subprocess.call([*apt, "update"]) == 0:
        subprocess.call(
            [*apt, "install", "--yes", "--no-install-recommends", *missing], stdout=subprocess.DEVNULL
        )


def install_conda_packages():
    if not all(map(find_program, CONDA_PACKAGES)) and shutil.which("micromamba"):
        print(f"Installing {', '.join(CONDA_PACKAGES)}", flush=True)
        options = ["--quiet", "--yes", "--prefix", CONDA_PREFIX, "--channel", "conda-forge"]
        subprocess.call(["micromamba", "create", *options, *CONDA_PACKAGES])


def is_node_modules_stale():
    installed = Path("node_modules/.package-lock.json")
    return not installed.exists() or installed.stat().st_mtime < Path("package-lock.json").stat().st_mtime


def run_commands(commands):
    """Run every command, and return the names of those that failed."""
    failed = []
    for command in commands:
        print(f"\n$ {' '.join(command)}", flush=True)
        if subprocess.call(command):
            failed.append(" ".join(command[:3]))
    return failed


def main(pytest_arguments):
    # Test processes share the cores, and a busy-waiting OpenMP or BLAS thread would starve the others.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The tests start hundreds of processes, and each would compile the same modules again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    with ThreadPoolExecutor() as executor:
        installs = [executor.submit(install) for install in (install_packages, install_conda_packages)]
        failed = [] if pytest_arguments else run_commands(PYTHON_CHECKS)
        for install in installs:
            install.result()

    checks = []
    if find_program("npm") and is_node_modules_stale():
        checks.append(["npm", "ci", "--loglevel=error", "--no-audit", "--no-fund"])
    if not pytest_arguments and find_program("npm"):
        checks.append(["npm", "run", "--silent", "check"])
    checks.append(["pytest", *(pytest_arguments or XDIST_OPTIONS)])
    if not pytest_arguments and find_program("initdb"):
        checks.append(["python", "-m", "tests.support.on_postgres", *XDIST_OPTIONS, *POSTGRES_OPTIONS])
    failed += run_commands(checks)

    hints = [f"apt-get install {' '.join(missing)}"] if (missing := get_missing_packages()) else []
    hints += [] if find_program("npm") else ["install Node.js 26"]
    if hints:
        print(f"Some checks were skipped. To run them: {', and '.join(hints)}")
        failed += ["a skip is a failure in CI"] if os.environ.get("CI") else []
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
