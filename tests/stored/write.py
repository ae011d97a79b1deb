"""`python -m tests.stored.write` stores this release's fixture. Earlier fixtures are not modified."""

import os
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.stored.snapshot import PUBLIC_KEY, RELEASES
from tests.support.site import get_clean_environment
from wixlib_site import startup


def main():
    directory = RELEASES / version("wixlib")
    if directory.exists():  # also if the installed metadata is older than pyproject.toml
        sys.exit(f"The fixture of version {directory.name} exists, and a released one must never change.")
    with tempfile.TemporaryDirectory() as home:
        environment = get_clean_environment() | {"WIXLIB_HOME": home, "WIXLIB_SECRET_KEY": PUBLIC_KEY}
        os.environ.clear()
        os.environ.update(environment)
        startup.setup_django()
        startup.apply_migrations()
        from tests.stored.generator import write_release

        (temp_directory := Path(home, "release")).mkdir()
        write_release(temp_directory)
        shutil.copytree(temp_directory, directory, copy_function=shutil.copyfile)
    print(f"Wrote {directory}")


if __name__ == "__main__":
    main()
