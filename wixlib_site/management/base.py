"""Base classes of the management commands.

`wixlib` imports a command before Django is set up, so that `--help` needs no settings and `rehearse` can
replace them. Command modules therefore import models lazily, and `handle` calls `setup_django`.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.core.management import BaseCommand
lazy import httpx

from wixlib.errors import InputError
from wixlib_site import processes, startup

LOOPBACK = "127.0.0.1"


def parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected an integer >= 1, got {text!r}")
    return int(text)


class SiteCommand(BaseCommand):
    requires_system_checks: list[str] = []

    def run_from_options(self, options: argparse.Namespace) -> None:
        self.handle(**vars(options))

    def print_message(self, message: str) -> None:
        self.stdout.write(message)
        self.stdout.flush()


class LocalSiteCommand(SiteCommand):
    """Runs the web server on loopback, with all workers, until Ctrl-C."""

    default_port = 8000

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=self.default_port)
        parser.add_argument("--no-browser", action="store_true")

    @contextmanager
    def run_site(self, port: int) -> Iterator[processes.Supervisor]:
        startup.require_free_port(LOOPBACK, port)
        processes.call_in_subprocess(lambda: startup.prepare_database(processes.QUEUES))
        self.base_url = f"http://{LOOPBACK}:{port}"
        # `wixlib worker` is a supervisor too, and needs its own timeout to stop.
        shutdown_timeout = 2 * processes.SHUTDOWN_TIMEOUT_SECONDS
        with suppress(KeyboardInterrupt), processes.supervise(shutdown_timeout) as supervisor:
            supervisor.start_command(processes.build_web_command(LOOPBACK, port))
            supervisor.start_command([*processes.PYTHON, "-m", "wixlib_site", "worker"])
            yield supervisor
            supervisor.wait_for_first_exit()

    def wait_for_server(self, supervisor: processes.Supervisor) -> None:
        while supervisor.is_running():
            with suppress(httpx.TransportError):
                httpx.get(f"{self.base_url}/healthz", trust_env=False)
                return
            time.sleep(0.1)
        raise InputError("A site process exited during startup. See its log output above.")
