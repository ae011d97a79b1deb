"""Locations of the repository and of the programs that the tests run."""

import os
import shutil
import sys
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parents[2]
WIXLIB_EXECUTABLE = str(Path(sys.executable).with_name("wixlib"))
CONDA_PREFIX = Path(sys.prefix, "programs")  # where `./run test` installs conda-forge packages
DOCKER_PLUGIN_DIRECTORIES = ["/usr/libexec/docker/cli-plugins", Path.home() / ".docker" / "cli-plugins"]
# The headless shell is preferred because it uses half the CPU time.
ALIASES = {"chromium": ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]}


def find_program(name):
    # Debian installs PostgreSQL's server programs outside PATH.
    postgres_directories = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    directories = [
        CONDA_PREFIX / "bin",
        *DOCKER_PLUGIN_DIRECTORIES,
        os.environ["PATH"],
        *postgres_directories,
    ]
    search_path = os.pathsep.join(map(str, directories))
    matches = (shutil.which(alias, path=search_path) for alias in ALIASES.get(name, [name]))
    return next(filter(None, matches), None)
