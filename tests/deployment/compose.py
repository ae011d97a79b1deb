"""Parses docker-compose.yml with Compose and runs its services as local processes, with no Docker engine.

Each service keeps the file's command, environment and health check. Only hosts, ports and paths are replaced.
"""

import json
import os
import re
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.paths import PROJECT_ROOT, WIXLIB_EXECUTABLE
from tests.support.servers import Postgres, Redis, require_program
from tests.support.site import find_free_port, get_clean_environment, wait_until

SITE_SERVICES = ("web", "payments", "imports", "training", "beat")


def generate_secrets():
    return {
        name: secrets.token_hex(32) for name in ("WIXLIB_SECRET_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD")
    }


def run_compose_config(variables):
    """Uses .env.example, so that a developer's .env is never read."""
    command = [require_program("docker-compose"), "--env-file", ".env.example", "config", "--format", "json"]
    return subprocess.run(command, cwd=PROJECT_ROOT, env=variables, capture_output=True, text=True)


def get_services(variables):
    result = run_compose_config(variables)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


class ComposeStack:
    """Each service has its own WIXLIB_HOME."""

    def __init__(self, directory, **variables):
        self.directory, self.variables = directory, generate_secrets() | variables
        self.services = get_services(self.variables)
        self.postgres = Postgres(self.variables["POSTGRES_PASSWORD"])
        self.redis = Redis(self.variables["REDIS_PASSWORD"])
        self.ports = {"5432": self.postgres.port, "6379": self.redis.port, "8000": find_free_port()}
        self.url = f"http://127.0.0.1:{self.ports['8000']}"
        self.processes = {}

    @contextmanager
    def run_services(self):
        # The data directory and listen addresses, which the images would set.
        postgres_options = ["-D", "data", "--listen_addresses=127.0.0.1", "--unix_socket_directories="]
        self.postgres.build_command = lambda: [*self.build_command("postgres"), *postgres_options]
        self.redis.build_command = lambda: [*self.build_command("redis"), "--bind", "127.0.0.1"]
        with self.postgres, self.redis, ExitStack() as cleanup:
            cleanup.callback(self.stop_services, *SITE_SERVICES)
            for name in SITE_SERVICES:  # together, as Compose starts them, on a database with no tables
                self.start_service(name)
            for name in self.services:
                wait_until(lambda name=name: self.is_healthy(name), 250, f"{name} to be healthy")
            yield self

    def localize(self, text, name):
        text = re.sub(r"(?<=@)(postgres|redis)(?=:)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(r"\b(5432|6379|8000)\b", lambda port: str(self.ports[port[0]]), text)
        return text.replace("/tmp/alive", str(self.directory / name / "alive"))

    def build_command(self, name):
        program, *arguments = (self.localize(argument, name) for argument in self.services[name]["command"])
        return [WIXLIB_EXECUTABLE if program == "wixlib" else require_program(program), *arguments]

    def build_environment(self, name):
        (home := self.directory / name).mkdir(exist_ok=True)
        variables = {
            key: value if key in self.variables else self.localize(value, name)
            for key, value in self.services[name]["environment"].items()
            if value is not None
        }
        directories = [
            Path(WIXLIB_EXECUTABLE).parent,
            Path(require_program("pg_isready")).parent,
            os.environ["PATH"],
        ]
        path = os.pathsep.join(map(str, directories))
        return get_clean_environment() | variables | {"PATH": path, "WIXLIB_HOME": str(home)}

    def start_service(self, name):
        environment = self.build_environment(name)
        with (self.directory / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                self.build_command(name), env=environment, stdout=subprocess.DEVNULL, stderr=log
            )

    def stop_services(self, *names):
        processes = [self.processes.pop(name) for name in names if name in self.processes]
        for process in processes:
            process.terminate()
        return [process.wait() for process in processes]

    def is_healthy(self, name):
        assert name not in self.processes or self.processes[name].poll() is None, self.read_log(name)
        form, *arguments = (
            self.localize(argument, name) for argument in self.services[name]["healthcheck"]["test"]
        )
        command = ["sh", "-c", *arguments] if form == "CMD-SHELL" else arguments
        return subprocess.run(command, env=self.build_environment(name), capture_output=True).returncode == 0

    def run_command(self, *arguments):
        """Equivalent to `docker compose exec web wixlib …`."""
        result = subprocess.run(
            [WIXLIB_EXECUTABLE, *arguments], env=self.build_environment("web"), capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def read_log(self, name):
        return (self.directory / f"{name}.log").read_text()
