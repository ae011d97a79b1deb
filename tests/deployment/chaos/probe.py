"""Records the job steps that real workers run, and makes selected steps block or kill their worker."""

import os
import shlex
import signal
import sys
import time
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

import psutil

from tests.support.paths import PROJECT_ROOT
from tests.support.site import wait_until


class Probe:
    """The test and the workers communicate through files in `directory`."""

    def __init__(self, directory):
        self.directory = Path(directory)

    def attach(self, site):
        """Make `site` run its commands through probed_worker.py, and return it."""
        site.executable = self.directory / "wixlib"
        command = shlex.join([sys.executable, "-m", "tests.deployment.chaos.probed_worker"])
        site.executable.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        site.executable.chmod(0o700)
        site.environment |= {"PROBE_DIRECTORY": str(self.directory), "PYTHONPATH": str(PROJECT_ROOT)}
        return site

    def set_patterns(self, block="", kill=""):
        """Select steps by glob patterns on their keys."""
        for action, pattern in {"block": block, "kill": kill}.items():
            (self.directory / "temp").write_text(pattern)
            (self.directory / "temp").replace(self.directory / action)

    def reset_run_counts(self):
        (self.directory / "runs").write_text("")

    def get_run_counts(self):
        return Counter((self.directory / "runs").read_text().split())

    def wait_until_blocked(self, count=1):
        """Wait for `count` steps that are computed but not yet saved, and return their PIDs."""

        def get_blocked_pids():
            pids = [int(path.suffix[1:]) for path in self.directory.glob("blocked.*")]
            pids = sorted(filter(psutil.pid_exists, pids))
            return len(pids) >= count and pids

        return wait_until(get_blocked_pids, description=f"{count} blocked steps")

    def unblock_process(self, pid):
        (self.directory / f"blocked.{pid}").unlink()

    def wrap_step(self, run_step):
        def run_probed_step(plan, key, outputs):
            with (self.directory / "runs").open("a") as runs:
                print(key, file=runs)
            if self._is_selected("kill", key):
                os.kill(os.getpid(), signal.SIGKILL)
            output = run_step(plan, key, outputs)
            if self._is_selected("block", key):
                (marker := self.directory / f"blocked.{os.getpid()}").touch()
                while marker.exists() and self._is_selected("block", key):
                    time.sleep(0.05)
                marker.unlink(missing_ok=True)
            return output

        return run_probed_step

    def _is_selected(self, action, key):
        return fnmatch(key, (self.directory / action).read_text())
