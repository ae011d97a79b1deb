"""A supervisor that runs several of the site's processes as one, and the web server's command line.

A supervisor lives as long as the site, so it leaves one-off work to a subprocess, which frees its memory.
"""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Thread
from typing import IO

lazy from django.core.management import CommandError
lazy from joblib import cpu_count

from wixlib.errors import InputError

QUEUES = ("payments", "imports", "training")
PYTHON = [sys.executable, "-P"]  # -P: a file in the working directory must not shadow a module
FORK_CONTEXT = multiprocessing.get_context("fork")
SHUTDOWN_TIMEOUT_SECONDS = 4
MAX_OPEN_FILES = 10_000  # every client holds a socket, and the usual soft limit is 256 or 1,024
# Reads process group IDs until EOF, then kills the groups. The pipe closes even if the parent gets SIGKILL.
WATCHDOG_SCRIPT = (
    'while read -r group; do groups="$groups -$group"; done; kill -s KILL -- $groups 2>/dev/null'
)


def call_in_subprocess[Result](function: Callable[[], Result]) -> Result:
    """Return the result of `function`, called in a forked process. No database connection may be open."""
    receiver, sender = FORK_CONTEXT.Pipe(duplex=False)

    def send_outcome() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent terminates a daemon process as it exits
        try:
            sender.send((function(), None))
        except (InputError, OSError, CommandError) as error:  # those that `wixlib` prints without a traceback
            sender.send((None, error))

    process = FORK_CONTEXT.Process(target=send_outcome, daemon=True)
    with receiver:
        with sender:
            process.start()
        try:
            result, error = receiver.recv()
        except EOFError:
            raise CommandError("A startup step failed. See its output above.") from None
    process.join()
    if error:
        raise error
    return result


def count_cores() -> int:
    """Respect a container's CPU limit. joblib imports NumPy, so it runs in a subprocess."""
    return call_in_subprocess(lambda: cpu_count())


def build_web_command(host: str, port: int, process_count: int | None = None) -> list[str]:
    return [
        *PYTHON,
        *("-m", "granian", "wixlib_site.gateway:application", "--interface", "rsgi", "--no-ws"),
        *("--host", host, "--port", str(port), "--workers", str(process_count or min(count_cores(), 8))),
        *("--backpressure", str(MAX_OPEN_FILES), "--backlog", "4096"),
        *("--log-level", "warning", "--log-config", str(Path(__file__).with_name("web_logging.json"))),
        *("--respawn-failed-workers", "--workers-kill-timeout", "2"),
    ]


class Supervisor:
    def __init__(self, watchdog_input: IO[bytes]) -> None:
        self.watchdog_input = watchdog_input
        self.children: list[BaseProcess] = []
        self.threads: list[Thread] = []

    def start_process(self, function: Callable[[], object]) -> None:
        """Fork a process group that runs `function`. It shares the modules that this process has loaded."""

        def run_child() -> None:
            os.setpgid(0, 0)
            with self.watchdog_input:  # closes this process's copy of the pipe
                self.watchdog_input.write(b"%d\n" % os.getpid())
            with Path(os.devnull).open("w") as null_device:  # stdout has only Celery's shutdown banner
                os.dup2(null_device.fileno(), 1)
            function()

        child = FORK_CONTEXT.Process(target=run_child)
        child.start()
        self.children.append(child)

    def start_command(self, command: Sequence[str]) -> None:
        self.start_process(lambda: os.execv(command[0], list(command)))

    def start_thread(self, function: Callable[[], object]) -> None:
        """Call this after the last `start_process`, because a fork would copy the thread's locks."""
        thread = Thread(target=function, daemon=True)
        thread.start()
        self.threads.append(thread)

    def is_running(self) -> bool:
        return all(child.is_alive() for child in self.children) and all(map(Thread.is_alive, self.threads))

    def wait_for_first_exit(self) -> None:
        while self.is_running():
            time.sleep(0.5)
        raise CommandError("A site process exited, so the others were stopped.")

    def stop_children(self, timeout: float) -> None:
        """Send SIGTERM, then SIGKILL each process group after `timeout` seconds."""
        try:
            for child in self.children:
                child.terminate()
            deadline = time.monotonic() + timeout
            while time.monotonic() < deadline and any(child.is_alive() for child in self.children):
                time.sleep(0.05)
        finally:
            for child in self.children:
                assert child.pid
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.join()


@contextmanager
def supervise(shutdown_timeout: float = SHUTDOWN_TIMEOUT_SECONDS) -> Iterator[Supervisor]:
    """The children and their descendants stop when the block exits or this process is killed."""
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, lambda signal_number, frame: sys.exit(0))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` sets SIGINT to ignored
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, min(hard_limit, MAX_OPEN_FILES)), hard_limit))
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    command = ["sh", "-c", WATCHDOG_SCRIPT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, process_group=0) as watchdog:
        assert watchdog.stdin
        supervisor = Supervisor(watchdog.stdin)
        try:
            yield supervisor
        finally:
            supervisor.stop_children(shutdown_timeout)
            watchdog.kill()
