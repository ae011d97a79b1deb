"""Shared benchmark types. Each `bench_*` module has a `run()` that yields measurements."""

import os
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA_DIRECTORY = Path(
    os.environ.get("WIXLIB_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data")
)


@dataclass(frozen=True)
class Measurement:
    name: str
    value: float
    unit: str = ""
    peer_value: float | None = None
    peer_name: str = ""
    target: str = ""
    met: bool | None = None  # None if there is no target

    @property
    def ratio(self) -> float | None:
        """The improvement factor over the peer. For times and sizes, a lower value is better."""
        if not self.peer_value or not self.value:
            return None
        ratio = self.value / self.peer_value
        return 1 / ratio if self.unit in {"s", "ms", "MB"} else ratio


def time_call[Result](
    function: Callable[[], Result], repeat_count: int = 1, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Result]:
    """Return the minimum duration in seconds, by default of wall time, and the last result."""
    durations = []
    for _ in range(repeat_count):
        start = clock()
        result = function()
        durations.append(clock() - start)
    return min(durations), result


def time_cpu[Result](function: Callable[[], Result], repeat_count: int = 1) -> tuple[float, Result]:
    """Like `time_call`, in CPU time of all threads and of the child processes that exited."""
    return time_call(
        function,
        repeat_count,
        lambda: time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]),
    )


def compare_times(
    name: str, seconds: float, peer_seconds: float, peer_name: str, min_ratio: float
) -> Measurement:
    met = peer_seconds / seconds >= min_ratio
    return Measurement(name, seconds, "s", peer_seconds, peer_name, f"≥ {min_ratio:g}×", met)
