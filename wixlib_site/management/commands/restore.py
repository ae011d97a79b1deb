import argparse
from datetime import datetime
from pathlib import Path
from typing import Any

from wixlib_site import startup
from wixlib_site.management.base import SiteCommand
lazy from wixlib_site.backup.loader import restore_backup


class Command(SiteCommand):
    help = "Load a backup into an empty installation."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a file written by `wixlib backup`")
        parser.add_argument(
            "--keep-key",
            action="store_true",
            help="keep this installation's secret key, which invalidates participants' existing links",
        )

    def handle(self, *, file: Path, keep_key: bool, **options: Any) -> None:
        startup.setup_django()
        manifest, in_doubt_count = restore_backup(file, keep_key)
        self.print_message(
            f"Restored {sum(manifest['rows'].values()):,} rows and {manifest['files']:,} files, as of "
            f"{datetime.fromisoformat(manifest['made_at']):%Y-%m-%d %H:%M} UTC.\n"
            "Stop the site that the backup came from, then start or restart this one."
        )
        if in_doubt_count:
            self.print_message(
                f"{in_doubt_count:,} open-link payments are now “in doubt”: "
                "they may have been paid after the backup."
            )
