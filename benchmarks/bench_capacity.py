"""Server cost per participant on PostgreSQL and Redis, mostly as CPU time, which load affects little."""

import re
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import psycopg
import uvloop

from benchmarks.drawing_load import (
    SAVES_PER_PLOT,
    SCORE_INTERVAL_SECONDS,
    SCORES_PER_PLOT,
    SCORES_PER_SAVE,
    Participant,
    run_for_all,
)
from benchmarks.measure import Measurement
from benchmarks.production_site import (
    get_cpu_seconds,
    get_process_tree,
    pin_to_core,
    start_production_study,
    start_trainer,
)
from tests.support.deployment import Deployment, get_job_id
from tests.support.site import wait_until

REQUESTS_PER_SECOND = {
    "score": 1 / SCORE_INTERVAL_SECONDS,
    "save": 1 / SCORE_INTERVAL_SECONDS / SCORES_PER_SAVE,
    "submit": 1 / SCORE_INTERVAL_SECONDS / SCORES_PER_PLOT,
}
WRITE_COUNTERS_QUERY = (
    "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint, pg_current_wal_insert_lsn() - '0/0'"
)
METRICS = {"web CPU": "ms", "database CPU": "ms", "writing transactions": "", "database log": "KB"}
SHARED_ROW_LOCK_PATTERN = re.compile(
    r'FROM "{0}" .* FOR .*UPDATE|UPDATE "{0}"'.format(
        "(crowd_(study|recruitment)|models_app_(problem|round))"
    )
)


def run(participant_count: int = 200) -> Iterator[Measurement]:
    with start_production_study(model_count=100, plots_per_visit=20) as (site, study):
        measurements = uvloop.run(measure_site(site, study["id"], study["link"], participant_count))
    yield from measurements


async def measure_site(site: Deployment, study: int, link: str, participant_count: int) -> list[Measurement]:
    participants = [Participant(link) for _ in range(participant_count)]
    await submit_drawings(await prepare_drawings(participants))  # warms the process
    return [
        *await measure_request_costs(site, participants),
        *measure_footprint(site),
        await measure_shared_locks(site, participants),
        await measure_cpu_sharing(site, study, participants),
    ]


async def prepare_drawings(participants: list[Participant]) -> list[Participant]:
    """Save a drawing for each participant, and return those who can submit theirs."""
    for action in (Participant.start_task, Participant.score, Participant.save):
        await run_for_all(participants, action)
    return [participant for participant in participants if participant.passes]


async def submit_drawings(participants: list[Participant]) -> None:
    await run_for_all(participants, Participant.close_task)


def read_counters(site: Deployment) -> list[float]:
    """Return the counters in the order of METRICS."""
    [[transactions, log]] = site.query_rows(WRITE_COUNTERS_QUERY)
    cpu = [1000 * get_cpu_seconds(command) for command in (site.web_process, site.postgres.process)]
    return [*cpu, transactions, int(log) / 1000]


async def measure_request_costs(site: Deployment, participants: list[Participant]) -> list[Measurement]:
    """Measure the requests of one plot."""
    costs: dict[str, list[float]] = {}

    @contextmanager
    def record_cost(name: str, count: int) -> Iterator[None]:
        before = read_counters(site)
        yield
        costs[name] = [(end - start) / count for start, end in zip(before, read_counters(site), strict=True)]

    await run_for_all(participants, Participant.start_task)
    for action, count in ((Participant.score, SCORES_PER_PLOT), (Participant.save, SAVES_PER_PLOT)):
        with record_cost(action.__name__, count * len(participants)):
            await run_for_all(participants, action, count)
    passing = [participant for participant in participants if participant.passes]
    with record_cost("submit", len(passing)):
        start_time = time.perf_counter()
        await submit_drawings(passing)
        measurements = [
            Measurement("submits, one web process", len(passing) / (time.perf_counter() - start_time), "/s")
        ]
    for index, (metric, unit) in enumerate(METRICS.items()):
        measurements += [Measurement(f"{metric}: {name}", cost[index], unit) for name, cost in costs.items()]
        cost_per_second = sum(rate * costs[name][index] for name, rate in REQUESTS_PER_SECOND.items())
        measurements.append(Measurement(f"{metric}: per participant and second", cost_per_second, unit))
    return measurements


def measure_footprint(site: Deployment) -> Iterator[Measurement]:
    yield Measurement(
        "memory: a web process",
        max(process.memory_info().rss for process in get_process_tree(site.web_process)) / 1e6,
        "MB",
    )
    ports = {
        connection.laddr.port
        for process in get_process_tree(site.web_process)
        for connection in process.net_connections()
        if connection.raddr and connection.raddr.port == site.postgres.port
    }
    yield Measurement("database connections: a web process", len(ports))
    backends = site.query_rows(
        f"SELECT pid FROM pg_stat_activity WHERE client_port = ANY(ARRAY{list(ports)})"
    )
    private_bytes = statistics.mean(psutil.Process(pid).memory_full_info().uss for [pid] in backends)
    yield Measurement("memory: a database connection", private_bytes / 1e6, "MB")
    shared = sum(process.memory_full_info().pss for process in get_process_tree(site.worker_processes[0]))
    yield Measurement(
        "memory: the scheduler, with a process each for payments and imports", shared / 1e6, "MB"
    )


async def measure_shared_locks(site: Deployment, participants: list[Participant]) -> Measurement:
    """Measure the wall time for which serial submissions lock a shared row, from PostgreSQL's log."""
    passing = await prepare_drawings(participants)
    with psycopg.connect(site.postgres.url, autocommit=True) as database:
        database.execute("ALTER SYSTEM SET log_min_duration_statement = 0")
        database.execute("SELECT pg_reload_conf()")
        for participant in passing:
            await participant.close_task()
        database.execute("ALTER SYSTEM RESET log_min_duration_statement")
        database.execute("SELECT pg_reload_conf()")
    locked_at: dict[str, float] = {}
    lock_durations = []
    log = (site.postgres.directory / "server.log").read_text()
    for ended, process, statement in re.findall(r"^([\d.]+) (\d+) LOG: +duration: (.*)", log, re.MULTILINE):
        if SHARED_ROW_LOCK_PATTERN.search(statement):
            locked_at.setdefault(process, float(ended))
        elif statement.endswith("COMMIT") and process in locked_at:
            lock_durations.append(float(ended) - locked_at.pop(process))
    milliseconds = 1000 * sum(lock_durations) / len(passing)
    name = f"mean shared lock time of {len(passing)} submits, with {len(lock_durations)} locks"
    return Measurement(name, milliseconds, "ms", target="≤ 1 s / 300", met=milliseconds <= 1000 / 300)


async def measure_cpu_sharing(site: Deployment, study: int, participants: list[Participant]) -> Measurement:
    """Saturate one core with both the web server and a training worker."""
    trainer = start_trainer(site, core=0)
    job = get_job_id(site.call_api("POST", f"studies/{study}/compare/", json={"search": "grid"}))
    wait_until(lambda: site.call_api("GET", f"jobs/{job}/")["progress"], description="training to begin")
    pin_to_core(site.web_process, core=0)
    web, training = get_cpu_seconds(site.web_process), get_cpu_seconds(trainer)
    await run_for_all(participants, Participant.score, 100)
    web, training = get_cpu_seconds(site.web_process) - web, get_cpu_seconds(trainer) - training
    site.call_api("POST", f"jobs/{job}/cancel/")  # raises if the job ended during the measurement
    return Measurement(
        "the web server's fraction of a core beside training", 100 * web / (web + training), "%"
    )
