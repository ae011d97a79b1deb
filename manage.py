#!/usr/bin/env python3
"""Runs Django management commands and all `wixlib` subcommands."""

import sys

from wixlib_site.cli import COMMANDS, main

if __name__ == "__main__":
    arguments = sys.argv[1:]
    sys.exit(main(arguments if arguments and arguments[0] in COMMANDS else ["manage", *arguments]))
