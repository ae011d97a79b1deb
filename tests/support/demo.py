"""Runs `wixlib demo` as a subprocess."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import psutil

from tests.support.site import find_free_port, is_reachable, wait_until


@contextmanager
def run_demo(bin_directory, home):
    """Yield the printed URLs by label, then assert that SIGINT stops every process cleanly."""
    port, log = find_free_port(), home / "demo.log"
    for name in ("sh", "nice"):  # PATH holds only these, to show that no other program is required
        if not (home / name).exists():
            (home / name).symlink_to(shutil.which(name))
    environment = {"PATH": str(home), "HOME": str(home)}
    environment |= {
        name: value for name, value in os.environ.items() if name.startswith(("OPENBLAS_", "OMP_"))
    }
    with log.open("w") as output:
        command = [bin_directory / "wixlib", "demo", "--no-browser", "--port", str(port)]
        process = subprocess.Popen(command, cwd=home, env=environment, stdout=output, stderr=output)
    try:
        wait_until(lambda: "Your data is kept" in log.read_text() or process.poll() is not None, 200)
        assert process.poll() is None, log.read_text()
        yield dict(re.findall(r"^  ([\w ]+): +(http\S+)", log.read_text(), re.M))
    finally:
        process.send_signal(signal.SIGINT)
        process.wait(30)
    assert process.returncode == 0
    assert "Traceback" not in log.read_text()
    assert not is_reachable(f"http://127.0.0.1:{port}/healthz")
    wait_until(lambda: str(home) not in get_process_homes(), 20, "the demo's last process to exit")


def get_process_homes():
    return {(process.info["environ"] or {}).get("HOME") for process in psutil.process_iter(["environ"])}
