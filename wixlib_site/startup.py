"""Startup steps shared by the commands that use the database."""

import atexit
import fcntl
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

lazy import django
lazy from django.apps import apps
lazy from django.conf import settings
lazy from django.core.exceptions import ImproperlyConfigured
lazy from django.core.management import call_command
lazy from django.db import Error, NotSupportedError, OperationalError, connection, connections

from wixlib.errors import InputError
lazy from models_app.jobs.leases import record_heartbeat


def setup_django() -> None:
    if apps.ready:
        return
    os.environ["DJANGO_SETTINGS_MODULE"] = "wixlib_site.settings"
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise InputError(str(error)) from error
    atexit.register(connections.close_all)  # checkpoints SQLite's write-ahead log


def connect_database() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        setting = "WIXLIB_HOME" if connection.vendor == "sqlite" else "WIXLIB_DATABASE_URL"
        raise InputError(f"Cannot connect to the database; check {setting}. {error}") from error
    except NotSupportedError as error:  # the message states the minimum version
        raise InputError(str(error)) from error


@contextmanager
def lock_schema() -> Iterator[None]:
    """Serialize migrations, because the web server and the workers often start together."""
    with (settings.WIXLIB_HOME / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        connect_database()
        try:
            if connection.vendor == "postgresql":  # the file lock does not cover other machines
                with connection.cursor() as cursor:
                    cursor.execute("SELECT pg_advisory_lock(hashtext('wixlib migrations'))")
            yield
        finally:
            connection.close()


def apply_migrations() -> None:
    with lock_schema():
        call_command("migrate", verbosity=0, skip_checks=True)


def prepare_database(starting_queues: Sequence[str] = ()) -> None:
    """Apply migrations, and record the first heartbeats, so that /healthz is "ok" as soon as it answers."""
    setup_django()
    apply_migrations()
    with suppress(Error):  # the next sweep requests them again
        for queue in starting_queues:
            record_heartbeat(queue)
    connection.close()


def require_free_port(host: str, port: int) -> None:
    """Granian sets SO_REUSEPORT, so it would share a port in use instead of failing."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port} ({error}). Choose another with --port.") from error
