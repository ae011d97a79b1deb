"""Idle memory of all of the site's processes, beside version 0.1.0. Needs Linux.

PSS divides a shared page among its processes, so its sum is the memory in use. RSS counts it in each.
"""

import sqlite3
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx
import psutil
from joblib import cpu_count
from sklearn.datasets import load_breast_cancer

from benchmarks.baseline import BASELINE_NAME
from benchmarks.drawing_site import BaselineDeployment
from benchmarks.measure import Measurement
from tests.support.demo import run_demo
from tests.support.deployment import Deployment
from tests.support.participant_client import ParticipantClient
from tests.support.site import wait_until

IDLE_SECONDS = 40  # every periodic task runs, and pool processes exit 30 s after their last job
SAMPLE_COUNT = 5
PARTICIPANT_COUNT = 10  # each has a connection, so that every web process gets some


class Usage(NamedTuple):
    pss: float
    rss: float
    process_count: int


def sample_usage(home: Path) -> Usage:
    """Sum over the processes that run in `home`."""
    sizes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if Path(process.cwd()) == home:
                sizes.append(process.memory_full_info())
    return Usage(sum(size.pss for size in sizes) / 1e6, sum(size.rss for size in sizes) / 1e6, len(sizes))


def measure_idle_usage(home: Path) -> Usage:
    time.sleep(IDLE_SECONDS)
    samples = []
    for _ in range(SAMPLE_COUNT):
        samples.append(sample_usage(home))
        time.sleep(1)
    return statistics.median_low(samples)


def run_participants(link: str) -> None:
    for _ in range(PARTICIPANT_COUNT):
        with closing(ParticipantClient(link, retry_timeout=60)) as participant:
            participant.join()
            participant.begin()
            participant.score([])
            participant.save([])


def measure_demo(site_class: type[Deployment], home: Path) -> dict[str, Usage]:
    """A first start trains the examples, so the freshly started demo is a second start."""
    bin_directory = Path(site_class(home).executable).parent
    with run_demo(bin_directory, home) as links, httpx.Client(follow_redirects=True) as client:
        client.get(links["Dashboard"], timeout=60)
        wait_until(lambda: not count_active_jobs(next(home.rglob("wixlib.sqlite3"))), 900)
        client.get(links["A comparison"], timeout=60).raise_for_status()
        run_participants(links["Draw"])
        after_work = measure_idle_usage(home)
    with run_demo(bin_directory, home):
        return {"freshly started": measure_idle_usage(home), "idle after work": after_work}


def count_active_jobs(database_path: Path) -> int:
    with closing(sqlite3.connect(database_path, timeout=60)) as connection:
        return connection.execute("SELECT count(*) FROM models_app_job WHERE ended_at IS NULL").fetchone()[0]


def measure_site(site_class: type[Deployment], home: Path) -> dict[str, Usage]:
    with site_class(home, process_count=min(cpu_count(), 8)) as site:
        site.start_command("worker")
        fresh = measure_idle_usage(home)
        study = site.open_study(site.upload_dataset(load_breast_cancer(as_frame=True).frame), "target")
        run_participants(study["link"])
        site.run_job(f"studies/{study['id']}/simulate/", json={"models": 6})
        comparison = {"drawn_by": "simulated", "arms": ["raw_all", "soft"]}
        site.wait_for_report(site.call_api("POST", f"studies/{study['id']}/compare/", json=comparison))
        return {"freshly started": fresh, "idle after work": measure_idle_usage(home)}


def run() -> Iterator[Measurement]:
    for name, measure in {"`serve` and `worker`": measure_site, "`demo`": measure_demo}.items():
        with (
            redirect_stdout(sys.stderr),  # the sites' logs
            TemporaryDirectory() as home,
            TemporaryDirectory() as peer_home,
            ThreadPoolExecutor() as pool,
        ):
            usages, peer_usages = pool.map(
                measure, [Deployment, BaselineDeployment], [Path(home), Path(peer_home)]
            )
        for state, usage in usages.items():
            peer = peer_usages[state]
            for metric, size, peer_size in (("PSS", usage.pss, peer.pss), ("RSS", usage.rss, peer.rss)):
                met = size <= peer_size / 2
                yield Measurement(
                    f"{name}, {state}: {metric}", size, "MB", peer_size, BASELINE_NAME, "≥ 2×", met
                )
            yield Measurement(
                f"{name}, {state}: processes", usage.process_count, "", peer.process_count, BASELINE_NAME
            )
