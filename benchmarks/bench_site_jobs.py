"""How long an API client waits for jobs on the default set-up, at the usual size and at ten times."""

import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench_commands import generate_table
from benchmarks.bench_features import COLUMN_COUNT, MAX_GROWTH, ROW_COUNT, WRITERS
from benchmarks.measure import Measurement, time_call
from tests.support.deployment import Deployment, get_job_id
from tests.support.site import wait_until


def run() -> Iterator[Measurement]:
    with (
        redirect_stdout(sys.stderr),  # the site's log
        TemporaryDirectory() as directory,
        Deployment(Path(directory, "home")) as site,
    ):
        site.start_command("worker")
        # The first size loads the modules and the compiled code.
        _, usual, large = (dict(time_jobs(site, Path(directory), scale)) for scale in (0.1, 1, 10))
    for name, seconds in large.items():
        description, is_met = (
            f"{name}: {usual[name]:.1f} s, and at ten times",
            seconds <= MAX_GROWTH * usual[name],
        )
        yield Measurement(description, seconds, "s", target=f"≤ {MAX_GROWTH}×", met=is_met)


def time_jobs(site: Deployment, directory: Path, scale: float) -> Iterator[tuple[str, float]]:
    """Yield each job's name, and the seconds from its request to its end."""

    def time_job(path: str, **request: object) -> float:
        return time_call(partial(site.run_job, path, **request))[0]

    frame = generate_table(int(scale * ROW_COUNT), COLUMN_COUNT)
    for suffix, write_file in WRITERS.items():
        write_file(frame, path := directory / f"{len(frame)}.{suffix}")
        yield f"upload .{suffix}", time_job("datasets/", files={"file": (path.name, path.read_bytes())})
    dataset = {"dataset": site.upload_dataset(frame)["id"]}
    imputation = {"methods": ["mixed"], "imputations": 5, "no_target": True}
    yield "5 imputations", time_job("experiments/imputation/", json=dataset | imputation)
    chain = {"labels": ["y", "z"], "learners": ["chain"], "tune": False}
    yield "classifier chain", time_job("experiments/multilabel/", json=dataset | chain)

    seconds, study = time_call(
        partial(site.run_job, "studies/", json=dataset | {"target": "y", "ignore": ["z"]})
    )
    yield "create a study", seconds
    study_path = f"studies/{study['id']}/"
    yield "plan against random boxes", time_job(f"{study_path}plan/", json={})
    yield "simulate 60 drawings", time_job(f"{study_path}simulate/", json={})

    start_time = time.perf_counter()
    job_id = get_job_id(site.call_api("POST", f"{study_path}compare/", json={}))

    def has_verdict_and_scorecard() -> bool:
        findings = " ".join(site.call_api("GET", f"jobs/{job_id}/")["result"].get("findings", ()))
        return "random boxes" in findings and "The scorecard" in findings

    wait_until(has_verdict_and_scorecard, description="the early findings")
    yield "a comparison's verdict and scorecard", time.perf_counter() - start_time
    assert site.wait_for_job(job_id) == ("done", "")
    yield "the whole comparison", time.perf_counter() - start_time
