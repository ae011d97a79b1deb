"""The demo on an empty data directory, then a backup and a restore of its data."""

import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.measure import Measurement, time_call
from tests.support.demo import run_demo
from tests.support.paths import WIXLIB_EXECUTABLE
from tests.support.site import wait_until


def run() -> Iterator[Measurement]:
    with TemporaryDirectory() as temp_directory:
        directory, start = Path(temp_directory), time.perf_counter()
        with (
            run_demo(Path(WIXLIB_EXECUTABLE).parent, directory) as links,
            httpx.Client(follow_redirects=True) as client,
        ):
            yield Measurement("`wixlib demo` prints its links", time.perf_counter() - start, "s")
            client.get(links["Dashboard"])
            wait_until(lambda: "Table 2 row" in client.get(links["A comparison"]).text)
            seconds = time.perf_counter() - start
            yield Measurement(
                "Its first comparison is on the page", seconds, "s", target="< 60 s", met=seconds < 60
            )
        for command, home in (("backup", ".wixlib"), ("restore", "restored")):
            line = [WIXLIB_EXECUTABLE, command, str(directory / "backup.zip")]
            environment = os.environ | {"WIXLIB_HOME": str(directory / home)}
            seconds, _ = time_call(partial(subprocess.check_output, line, env=environment))
            yield Measurement(f"`wixlib {command}` of the demo's data", seconds, "s")
