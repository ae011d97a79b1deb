"""One large comparison on two training workers and on one, each pinned to a core, on PostgreSQL and Redis."""

from collections.abc import Iterator
from typing import Any

from benchmarks.measure import Measurement, compare_times
from benchmarks.production_site import get_cpu_seconds, start_production_study, start_trainer
from tests.support.deployment import Deployment, get_job_id

WARM_UP = {"arms": ["raw_all"], "grid": {"learning_rate": [0.3], "max_depth": [2], "n_estimators": [10]}}


def run(model_count: int = 200) -> Iterator[Measurement]:
    with start_production_study(model_count) as (site, study):
        path = f"studies/{study['id']}/compare/"
        trainers = [start_trainer(site, core) for core in (0, 1)]
        # A worker imports its libraries once, and not for each experiment.
        for started in [site.call_api("POST", path, json=WARM_UP) for _ in trainers]:
            site.wait_for_report(started)

        two_worker_seconds, shared_report = time_comparison(site, path)
        site.kill_process(trainers.pop())
        cpu = get_cpu_seconds(trainers[0])
        one_worker_seconds, report = time_comparison(site, path)
        cpu = get_cpu_seconds(trainers[0]) - cpu
        memory = site.get_pool_processes("training")[0].memory_info().rss
    assert shared_report == report, "the numbers depend on how many workers there are"
    yield compare_times(
        f"a comparison of {model_count} models on two workers",
        two_worker_seconds,
        one_worker_seconds,
        "one worker",
        1.8,
    )
    yield Measurement("its CPU time on one worker", cpu, "s")
    yield Measurement("memory of a training process after it", memory / 1e6, "MB")


def time_comparison(site: Deployment, path: str) -> tuple[float, dict[str, Any]]:
    """Return the seconds from the request to the report, and the report."""
    started = site.call_api("POST", path, json={})
    site.wait_for_job(job := get_job_id(started), timeout=1800)
    duration = site.query_value(f"SELECT ended_at - created_at FROM models_app_job WHERE id = {job}")
    return duration.total_seconds(), site.wait_for_report(started)
