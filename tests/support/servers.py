"""Context managers that run real PostgreSQL and Redis servers on loopback, each with a `url`."""

import itertools
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest
import redis

from tests.support.paths import find_program
from tests.support.site import find_free_port, wait_until


def require_program(name):
    return find_program(name) or pytest.skip(f"{name} is not installed")


class Server:
    """After `kill()` or `stop()`, `start()` restarts it with the same data and port."""

    user = None
    stop_signal = signal.SIGTERM

    def __init__(self, password=None):
        self.port, self.password, self.process = find_free_port(), password or secrets.token_hex(16), None

    def __enter__(self):
        # pytest's tmp_path is not accessible to `self.user`.
        self.directory = Path(tempfile.mkdtemp(prefix="wixlib-server-"))
        try:
            if self.user:
                shutil.chown(self.directory, self.user)
            self.initialize_data()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info):
        self.stop()
        shutil.rmtree(self.directory)

    def initialize_data(self):
        pass

    def start(self):
        log = self.directory / "server.log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self.build_command(), cwd=self.directory, user=self.user, stdout=output, stderr=output
            )
        wait_until(
            lambda: self.process.poll() is not None or self.is_ready(), description=type(self).__name__
        )
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()

    def kill(self):
        """Simulate a crash: send SIGKILL to the server and all its children."""
        parent = psutil.Process(self.process.pid)
        parent.suspend()  # so that it starts no child after they are listed
        children = parent.children(recursive=True)
        for process in [*children, parent]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        wait_until(lambda: not any(map(is_alive, children)), description="the server's processes to exit")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Postgres(Server):
    """Keyword arguments are server settings, such as `fsync="off"`."""

    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    stop_signal = signal.SIGINT  # does not wait for clients to disconnect

    def __init__(self, password=None, **settings):
        super().__init__(password)
        self.settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **settings}
        self.url = self.get_url("wixlib")
        self.database_numbers = itertools.count(1)

    def get_url(self, database):
        return f"postgres://wixlib:{self.password}@127.0.0.1:{self.port}/{database}"

    def __enter__(self):
        super().__enter__()
        self.create_database("wixlib")
        return self

    def create_database(self, name=None):
        """Return the URL of another, empty database on this server."""
        name = name or f"wixlib_{next(self.database_numbers)}"
        with psycopg.connect(self.get_url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)

    def initialize_data(self):
        (self.directory / "password").write_text(self.password)
        options = "--username=wixlib --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale"
        command = [require_program("initdb"), *options.split(), "--no-sync", "data"]
        subprocess.run(command, cwd=self.directory, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def build_command(self):
        settings = {**self.settings, "port": self.port}
        return [
            require_program("postgres"),
            "-D",
            "data",
            *(f"--{name}={value}" for name, value in settings.items()),
        ]

    def is_ready(self):
        try:
            psycopg.connect(self.get_url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Server):
    """Persistence is disabled, so `kill()` loses every message."""

    def __init__(self, password=None):
        super().__init__(password)
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def build_command(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", self.password]
        return [require_program("redis-server"), *options, "--save", ""]

    def is_ready(self):
        with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
            return client.ping()
        return False
