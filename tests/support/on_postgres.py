"""`python -m tests.support.on_postgres [PYTEST ARGS]` runs the database tests on a temporary PostgreSQL."""

import os
import subprocess
import sys

from tests.support.servers import Postgres


def main(arguments):
    command = [sys.executable, "-m", "pytest", "-m", "database and not browser and not services", *arguments]
    with Postgres(fsync="off") as postgres:
        return subprocess.call(command, env={**os.environ, "WIXLIB_DATABASE_URL": postgres.url})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
