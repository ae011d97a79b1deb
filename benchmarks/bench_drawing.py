"""The drawing task on the default set-up. The participants are scripts, on the same machine as the server."""

import asyncio
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin

import uvloop

from benchmarks.baseline import BASELINE_NAME
from benchmarks.drawing_load import (
    CONCURRENCY,
    SAVES_PER_PLOT,
    SCORES_PER_PLOT,
    SCORES_PER_SAVE,
    Action,
    Participant,
    run_crowd,
    run_for_all,
)
from benchmarks.drawing_page import measure_page
from benchmarks.drawing_site import BaselineDeployment, serve_study
from benchmarks.measure import Measurement, time_call
from benchmarks.production_site import get_cpu_seconds, get_process_tree
from tests.support.deployment import Deployment
from tests.support.participant_client import ParticipantClient

PLOT_COUNT = 3  # the first one only warms the processes


def run() -> Iterator[Measurement]:
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        yield from compare_costs(runner)
        for participant_count in (600, 1000):
            yield from measure_latency(runner, participant_count)
    with serve_study("adaptive") as (_, link):
        (client := ParticipantClient(link)).join()
        client.begin()
        measurements = list(measure_page(urljoin(link, f"/draw/?visit={client.token}")))
    yield from measurements  # outside the block, which redirects stdout


def compare_costs(runner: asyncio.Runner, participant_count: int = 32) -> Iterator[Measurement]:
    """Alternate between the versions, plot by plot, under the protocol that both have."""
    with serve_study("guided") as current, serve_study("guided", BaselineDeployment) as baseline:
        crowds = [
            (site, [Participant(link) for _ in range(participant_count)])
            for site, link in (current, baseline)
        ]
        costs = [[runner.run(measure_plot(*crowd)) for crowd in crowds] for _ in range(PLOT_COUNT)][1:]
    for name in costs[0][0]:
        cost, peer_cost = (statistics.mean(plot[index][name] for plot in costs) for index in (0, 1))
        yield Measurement(
            f"web CPU: {name}", cost, "ms", peer_cost, BASELINE_NAME, "≥ 3×", 3 * cost <= peer_cost
        )


async def measure_plot(site: Deployment, participants: list[Participant]) -> dict[str, float]:
    """Return the web server's CPU milliseconds for each request of one plot, and for all of them."""

    async def measure_action(group: list[Participant], action: Action, round_count: int) -> float:
        start_seconds = sum(map(time.clock_gettime, clocks))
        await run_for_all(group, action, round_count)
        return 1000 * (sum(map(time.clock_gettime, clocks)) - start_seconds) / len(group) / round_count

    clocks = [get_cpu_clock(process.pid) for process in get_process_tree(site.web_process)]
    await run_for_all(participants, Participant.start_task)
    score = save = 0.0
    for _ in range(SAVES_PER_PLOT):  # in the order in which a page sends them
        score += await measure_action(participants, Participant.score, SCORES_PER_SAVE) / SAVES_PER_PLOT
        save += await measure_action(participants, Participant.save, 1) / SAVES_PER_PLOT
    passing = [participant for participant in participants if participant.passes]
    submit = await measure_action(passing, Participant.close_task, 1)
    await run_for_all(
        [participant for participant in participants if not participant.passes], Participant.close_task
    )
    total = SCORES_PER_PLOT * score + SAVES_PER_PLOT * save + submit
    return {"score": score, "save": save, "submit": submit, "one participant's minute": total}


def get_cpu_clock(pid: int) -> int:
    """Return the ID of a process's CPU clock on Linux. `get_cpu_seconds` has a resolution of only 10 ms."""
    return ~pid << 3 | 2


def measure_latency(
    runner: asyncio.Runner, participant_count: int, seconds: float = 20
) -> Iterator[Measurement]:
    with serve_study("adaptive") as (site, link):
        with ThreadPoolExecutor(CONCURRENCY) as executor:
            participants = list(executor.map(Participant, [link] * participant_count))
        for action in (Participant.start_task, Participant.score, Participant.save):  # the steady state
            runner.run(run_for_all(participants, action))

        def read_cpu_seconds() -> list[float]:
            return [*map(get_cpu_seconds, site.processes), time.process_time()]

        before = read_cpu_seconds()
        # An overloaded server needs longer than `seconds` for the requests.
        duration, (latencies, error_count) = time_call(lambda: runner.run(run_crowd(participants, seconds)))
        loads = [(end - start) / duration for start, end in zip(before, read_cpu_seconds(), strict=True)]
    label = f"{participant_count} participants"
    p95 = compute_p95([latency for kind in latencies.values() for latency in kind])
    yield Measurement(f"{label}: p95", p95, "ms", target="< 100 ms", met=p95 < 100)
    for kind, times in latencies.items():
        yield Measurement(f"{label}: p95 of {len(times)} {kind}s", compute_p95(times), "ms")
    yield Measurement(f"{label}: errors", error_count, target="0", met=not error_count)
    for name, load in zip(("web server", "workers", "load generator"), loads, strict=True):
        yield Measurement(f"{label}: {name}", load, "cores")


def compute_p95(seconds: list[float]) -> float:
    return 1000 * statistics.quantiles(seconds, n=20, method="inclusive")[-1]
