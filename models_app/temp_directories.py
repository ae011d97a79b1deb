"""Temporary directories that are removed even if their process is killed."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = ".wixlib-temp-"
# The pipe closes when the owner exits, even on SIGKILL.
WATCHDOG_SCRIPT = 'read -r line; command -p rm -rf -- "$0"'


@contextmanager
def create_temp_directory(parent: Path | str | None = None) -> Iterator[Path]:
    """Yield a private directory in `parent`, by default TMPDIR, and remove the abandoned ones there."""
    parent = Path(parent or tempfile.gettempdir()).absolute()
    for path in parent.glob(f"{PREFIX}*"):  # their watchdogs died too, with a container or the machine
        with suppress(OSError), _lock_directory(path, fcntl.LOCK_NB):
            if any(path.iterdir()):  # an empty one may be new, and not yet locked
                shutil.rmtree(path)
    with ExitStack() as stack:
        path = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        command = ["sh", "-c", WATCHDOG_SCRIPT, str(path)]
        stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))
        with suppress(OSError):  # a network file system may be unable to lock, and then removes nothing above
            stack.enter_context(_lock_directory(path))
        yield path


@contextmanager
def _lock_directory(path: Path, flags: int = 0) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(descriptor)
