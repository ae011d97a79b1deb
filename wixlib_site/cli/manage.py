import argparse

lazy from django.core.management import execute_from_command_line

from wixlib_site import startup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="a Django command and its options")


def run(options: argparse.Namespace) -> None:
    startup.setup_django()
    if options.arguments[:1] in (["createsuperuser"], ["create_api_token"]):  # may precede the first `serve`
        startup.apply_migrations()
    execute_from_command_line(["wixlib manage", *options.arguments])
