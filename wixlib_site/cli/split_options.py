"""The options shared by every command that holds out rows."""

import argparse
from typing import Any

from wixlib.tables import NO_COLUMN


def add_split_options(parser: argparse.ArgumentParser) -> None:
    description = "Subjects, time order and leaking columns are detected by default."
    add = parser.add_argument_group("preventing leakage", description).add_argument
    add("--group-column", metavar="COLUMN", help=f"keep rows that share its value together, or '{NO_COLUMN}'")
    add("--time-column", metavar="COLUMN", help=f"hold out the latest rows, or '{NO_COLUMN}'")
    add(
        "--include",
        action="append",
        default=[],
        metavar="COLUMN",
        help="keep a column that would be left out",
    )


def get_split_options(options: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("group_column", "time_column", "include")}
