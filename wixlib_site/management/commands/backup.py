import argparse
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from wixlib.errors import InputError
from wixlib_site import startup
from wixlib_site.management.base import SiteCommand
lazy from wixlib_site.backup.writer import write_backup
lazy from wixlib_site.cli.outputs import validate_output_paths


class Command(SiteCommand):
    help = "Write the database, the stored files and the secret key to one ZIP file."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "file", type=Path, help="a new .zip file; it holds the secret key and platform IDs"
        )

    def handle(self, *, file: Path, **options: Any) -> None:
        validate_output_paths([file], inputs=[])
        if file.exists():
            raise InputError(f"{file} already exists. A backup never overwrites a file.")
        startup.setup_django()
        startup.connect_database()
        manifest = write_backup(file)
        row_count = sum(manifest["rows"].values())
        self.print_message(f"Wrote {row_count:,} rows and {manifest['files']:,} files to {file}.")
        if missing := manifest["absent"]:
            raise CommandError(
                f"The database references {len(missing):,} files that are missing from the storage, such as "
                f"{missing[0]}. Check that WIXLIB_HOME and WIXLIB_S3_BUCKET match the running site's."
            )
