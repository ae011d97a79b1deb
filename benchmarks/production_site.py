"""The site on its own PostgreSQL and Redis, on loopback, with a study of generated data."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from subprocess import Popen
from typing import Any

import pandas as pd
import psutil
from sklearn.datasets import make_classification

from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis
from tests.support.site import wait_until


def make_frame() -> pd.DataFrame:
    rows, labels = make_classification(
        4000, 20, n_informative=6, n_redundant=14, class_sep=1.5, random_state=0
    )
    return pd.DataFrame(rows).add_prefix("column_").assign(label=labels)


@contextmanager
def start_production_study(
    model_count: int, **study_fields: Any
) -> Iterator[tuple[Deployment, dict[str, Any]]]:
    """One web process, no training worker yet, and `model_count` simulated models."""
    with (
        redirect_stdout(sys.stderr),  # the site's log
        tempfile.TemporaryDirectory() as home,
        Postgres(log_line_prefix="%n %p ") as postgres,
        Redis() as redis,
        Deployment(home, postgres, redis) as site,
    ):
        site.start_command(
            "worker", "--queue", "payments", "--queue", "imports", "--beat", "--concurrency", "1"
        )
        dataset = site.upload_dataset(make_frame())
        study = site.open_study(dataset, "label", places=10_000, **study_fields)
        site.run_job(f"studies/{study['id']}/simulate/", json={"models": model_count})
        yield site, study


def start_trainer(site: Deployment, core: int) -> Popen[bytes]:
    before = len(site.get_queue_workers("training"))
    trainer = site.start_command("worker", "--queue", "training", "--concurrency", "1")
    wait_until(lambda: len(site.get_queue_workers("training")) > before, description="the training worker")
    pin_to_core(trainer, core)
    return trainer


def pin_to_core(parent_process: Popen[bytes], core: int) -> None:
    """Set the CPU affinity of a process tree to the available core with this index."""
    cores = [psutil.Process().cpu_affinity()[core]]
    for process in get_process_tree(parent_process):
        for thread in process.threads():
            with suppress(psutil.NoSuchProcess):
                psutil.Process(thread.id).cpu_affinity(cores)


def get_process_tree(parent_process: Popen[bytes]) -> list[psutil.Process]:
    parent = psutil.Process(parent_process.pid)
    return [parent, *parent.children(recursive=True)]


def get_cpu_seconds(parent_process: Popen[bytes]) -> float:
    """Return the CPU time of a process tree, including children that have exited."""
    seconds = 0.0
    for process in get_process_tree(parent_process):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds
