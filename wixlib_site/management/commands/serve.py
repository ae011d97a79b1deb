import argparse
from typing import Any

from wixlib_site import startup
from wixlib_site.management.base import LOOPBACK, SiteCommand, parse_positive_integer
from wixlib_site.processes import build_web_command, call_in_subprocess, supervise


class Command(SiteCommand):
    help = "Apply migrations and run the web server."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--host", default=LOOPBACK)
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--processes", type=parse_positive_integer, help="default: one per core, up to 8")

    def handle(self, *, host: str, port: int, processes: int | None, **options: Any) -> None:
        startup.require_free_port(host, port)
        call_in_subprocess(startup.prepare_database)
        with supervise() as supervisor:
            supervisor.start_command(build_web_command(host, port, processes))
            self.print_message(f"Serving on http://{host}:{port}/. Jobs need `wixlib worker` too.")
            supervisor.wait_for_first_exit()
