"""The options shared by every command that reads a table."""

import argparse
import sys
from dataclasses import fields

from wixlib.errors import InputError
from wixlib.tables import Kind, ReadOptions, Table
from wixlib_site.cli.terminal import sanitize_text


def add_read_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading files", "Each is detected from the file by default.")
    add = group.add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row names the columns")
    add("--separator", metavar="CHARACTER", help="the field separator: a character, 'tab' or 'space'")
    add("--decimal", metavar="MARK", help="the decimal mark: '.' or ','")
    add("--encoding", metavar="NAME", help="the text encoding, such as cp1252")
    add("--sheet", metavar="NAME", help="which sheet of a workbook, or which file of a zip archive")
    add("--day-first", action=argparse.BooleanOptionalAction, help="whether 01/02/2024 is 1 February")
    add("--skip-rows", type=int, metavar="N", help="the number of lines above the table")
    add("--missing", action="append", default=[], metavar="TEXT", help="an additional missing-value token")
    add(
        "--not-missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a default token, such as NA, to keep",
    )
    add("--kind", action="append", default=[], metavar="COLUMN=KIND", help=f"one of {', '.join(Kind)}")


def build_read_options(options: argparse.Namespace) -> ReadOptions:
    kinds = {}
    for choice in options.kind:
        column, equals, kind = choice.rpartition("=")
        if not equals:
            raise InputError(
                f"Write --kind as COLUMN=KIND, such as age=integer, not {choice!r}.", field="kinds"
            )
        kinds[column] = kind
    values = {
        field.name: getattr(options, field.name) for field in fields(ReadOptions) if field.name != "kinds"
    }
    return ReadOptions(**values, kinds=kinds)


def print_notes(*tables: Table | None) -> None:
    """Print the reader's notes to standard error."""
    for note in dict.fromkeys(note for table in tables if table for note in table.notes):
        print(sanitize_text(note).plain, file=sys.stderr)
