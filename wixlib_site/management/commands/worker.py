import argparse
from typing import Any

from wixlib_site import startup
from wixlib_site.management.base import SiteCommand, parse_positive_integer
from wixlib_site.processes import QUEUES, call_in_subprocess
lazy from wixlib_site.workers import run_workers


class Command(SiteCommand):
    help = "Apply migrations and run Celery workers and the scheduler."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.epilog = "With neither --queue nor --beat, it consumes every queue and runs the scheduler."
        parser.add_argument("--queue", action="append", choices=QUEUES, help="consume this queue")
        parser.add_argument("--beat", action="store_true", help="run the scheduler; a site needs exactly one")
        parser.add_argument(
            "--concurrency",
            type=parse_positive_integer,
            help="maximum processes per queue; default: one per core for training, otherwise 2",
        )

    def handle(self, *, queue: list[str] | None, beat: bool, concurrency: int | None, **options: Any) -> None:
        startup.setup_django()
        queues = list(dict.fromkeys(queue or ([] if beat else QUEUES)))
        beat = beat or not queue
        call_in_subprocess(lambda: startup.prepare_database(queues))
        with run_workers(queues, concurrency, beat) as supervisor:
            self.print_message(f"Started: {', '.join(queues + ['the scheduler'] * beat)}.")
            supervisor.wait_for_first_exit()
