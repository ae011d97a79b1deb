"""Runs `wixlib serve` and `wixlib worker` as subprocesses, with a separate WIXLIB_HOME."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.paths import WIXLIB_EXECUTABLE

PASSWORD = "only-for-these-tests"
# Below the ephemeral port range, and offset by PID so that parallel test processes do not collide.
CANDIDATE_PORTS = iter(range(10_000 + os.getpid() % 200 * 100, 32_768))


def find_free_port():
    for port in CANDIDATE_PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No free port below 32768")


def wait_until(
    condition,
    timeout=120,
    description="the condition",
):
    """Poll `condition` and return its first truthy result."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        if result := condition():
            return result
        time.sleep(0.2)
    raise TimeoutError(f"Timed out after {timeout} s waiting for {description}")


def is_reachable(url):
    try:
        # The URL is plain HTTP, and loading the CA bundle is slow.
        return httpx.get(url, verify=False).status_code == 200
    except httpx.TransportError:
        return False


def get_clean_environment():
    """Return os.environ without the WIXLIB_ and DJANGO_ variables of the test process."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("WIXLIB_", "DJANGO_"))}


class Site:
    """A context manager for a running site at `url`, with the superuser "researcher" and `PASSWORD`."""

    executable = WIXLIB_EXECUTABLE

    def __init__(self, home, *, start_worker=True, create_user=True, process_count=1, **variables):
        self.home, self.port = Path(home), find_free_port()
        self.start_worker, self.create_user, self.process_count = start_worker, create_user, process_count
        self.home.mkdir(parents=True, exist_ok=True)
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {**get_clean_environment(), "WIXLIB_HOME": str(home), **variables}
        self.processes = []

    def __enter__(self):
        try:
            if self.create_user:
                self.environment["DJANGO_SUPERUSER_PASSWORD"] = PASSWORD
                options = ["--noinput", "--username", "researcher", "--email", ""]
                self.run_command("manage", "createsuperuser", *options)
            self.start_command("serve", "--port", str(self.port), "--processes", str(self.process_count))
            if self.start_worker:
                self.start_command("worker")
            self.wait_for_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info):
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            process.wait()
        print(self.read_log())  # pytest shows it when a test fails

    def wait_for_server(self):
        wait_until(lambda: is_reachable(f"{self.url}/healthz"), description="the web server")

    def start_command(self, *arguments):
        with (self.home / "site.log").open("a") as log:
            command = [self.executable, *arguments]
            process = subprocess.Popen(command, cwd=self.home, env=self.environment, stdout=log, stderr=log)
        self.processes.append(process)
        return process

    def run_command(self, *arguments, expected_status=0):
        """Run `wixlib` to completion. Return stdout, or stderr if `expected_status` is nonzero."""
        command = [self.executable, *map(str, arguments)]
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert result.returncode == expected_status, result.stderr
        return result.stderr if expected_status else result.stdout

    def run_python(self, code):
        """Run `code` in the site's Django shell and return its stdout."""
        return self.run_command("manage", "shell", "--verbosity", "0", "--command", code).strip()

    def read_log(self):
        path = self.home / "site.log"
        return path.read_text() if path.exists() else ""
