"""The `wixlib` command.

A subcommand that needs no database is a module of this package with `add_arguments(parser)` and
`run(options)`. The others are Django management commands in `wixlib_site.management.commands`.
"""

import argparse
import atexit
import gc
import sys
from typing import Any
lazy from importlib.metadata import version

lazy from django.core.management import CommandError, load_command_class

from wixlib.errors import InputError
lazy import wixlib_site.cli.compare as compare_command
lazy import wixlib_site.cli.impute as impute_command
lazy import wixlib_site.cli.inspect as inspect_command
lazy import wixlib_site.cli.manage as manage_command
lazy import wixlib_site.cli.multilabel as multilabel_command
lazy import wixlib_site.cli.predict as predict_command
lazy import wixlib_site.cli.reproduce as reproduce_command

# Name -> (summary, module getter). The getter defers the import; None means a management command.
COMMANDS = {
    "demo": ("start the site with example studies", None),
    "serve": ("run the web server", None),
    "worker": ("run Celery workers and the scheduler", None),
    "rehearse": ("run a paid study against fake recruiting platforms", None),
    "inspect": ("show a file's rows, columns and column types", lambda: inspect_command),
    "compare": ("compare drawn features with the raw columns", lambda: compare_command),
    "predict": ("label new rows with a saved predictor", lambda: predict_command),
    "reproduce": ("print the drawing paper's Table 2 beside Wixlib's", lambda: reproduce_command),
    "impute": ("impute a table's missing values", lambda: impute_command),
    "multilabel": ("train and score a multi-label learner", lambda: multilabel_command),
    "backup": ("write the database and files to one archive", None),
    "restore": ("load a backup into an empty installation", None),
    "manage": ("run a Django command, such as createsuperuser", lambda: manage_command),
}


class VersionAction(argparse.Action):
    """Unlike `action="version"`, it reads the package metadata only when the option is given."""

    def __call__(self, parser: argparse.ArgumentParser, *arguments: Any, **keywords: Any) -> None:
        print(f"wixlib {version('wixlib')}")
        parser.exit()


def build_parser(selected_name: str | None) -> argparse.ArgumentParser:
    """Import only the selected subcommand, so that `--help` loads no slow library."""
    parser = argparse.ArgumentParser(prog="wixlib", description="A site where a crowd draws classifiers.")
    parser.add_argument("--version", action=VersionAction, nargs=0, help="print the version and exit")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (summary, get_module) in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if name != selected_name:
            continue
        if get_module:
            get_module().add_arguments(subparser)
            subparser.set_defaults(run=get_module().run)
        else:
            command: Any = load_command_class("wixlib_site", name)
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run_from_options)
    return parser


def main(arguments: list[str] | None = None) -> int:
    atexit.register(gc.freeze)  # skips the final garbage collection, which takes about 0.5 s
    arguments = sys.argv[1:] if arguments is None else arguments
    options = build_parser(next(iter(arguments), None)).parse_args(arguments)
    try:
        return options.run(options) or 0
    except KeyboardInterrupt:
        return 130
    except (InputError, OSError) as error:
        print(f"wixlib: {error}", file=sys.stderr)
        return 2
    except CommandError as error:  # last, because evaluating the name imports Django
        print(f"wixlib: {error}", file=sys.stderr)
        return error.returncode
