"""Run steps on an idle core, ahead of the stage or the plan that needs their outputs."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from threadpoolctl import threadpool_limits
lazy from joblib import cpu_count

from wixlib.experiments.plan import Output, Outputs, Plan, Step, dump_output, load_output, run_step
from wixlib.experiments.report import Report


class Prefetcher:
    """A queue of steps for one background thread. Steps with the same key must have the same output."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._pool = pool
        self._futures: dict[str, Future[Output]] = {}
        self._outputs: dict[str, Output] = {}

    def submit_steps(self, plan: Plan, keys: Iterable[str]) -> None:
        """Queue the steps `keys`, unless there is only one core. Each may read only those queued earlier."""
        for key in keys if cpu_count() > 1 else ():
            if key not in self._futures:
                self._futures[key] = self._pool.submit(self._run_step, plan, key)

    def wrap_plan(self, plan: Plan) -> Plan:
        """Return `plan` with the prefetched outputs. Its first request for one cancels the waiting steps."""
        return _PrefetchedPlan(plan, self._futures)

    def _run_step(self, plan: Plan, key: str) -> Output:
        self._outputs[key] = load_output(dump_output(run_step(plan, key, self._outputs)))
        return self._outputs[key]


@dataclass(frozen=True)
class _PrefetchedPlan:
    plan: Plan
    futures: dict[str, Future[Output]]

    def stages(self) -> Sequence[Sequence[Step]]:
        return self.plan.stages()

    def run(self, key: str, outputs: Outputs) -> Output:
        if key in self.futures:
            for future in reversed(self.futures.values()):  # so that no step starts without its inputs
                future.cancel()
            if not self.futures[key].cancelled():
                return self.futures[key].result()
        return self.plan.run(key, outputs)

    def report(self, outputs: Outputs) -> Report:
        return self.plan.report(outputs)


@contextmanager
def start_prefetcher() -> Iterator[Prefetcher]:
    pool = ThreadPoolExecutor(1)
    with threadpool_limits(1, user_api="blas"):
        try:
            yield Prefetcher(pool)
        finally:
            pool.shutdown(cancel_futures=True)
