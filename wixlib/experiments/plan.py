"""An experiment as stages of independent steps, which threads or Celery workers run in any order."""

import io
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_limits
lazy from joblib import cpu_count

from wixlib.experiments.report import Report
from wixlib.progress import ProgressCallback, ignore_progress

Output = dict[str, Any]
"""The result of a step. Each value is a NumPy array (not of dtype object), bytes or JSON data."""

Outputs = Mapping[str, Output]


@dataclass(frozen=True)
class Step:
    key: str  # running jobs store step keys and outputs, so both must be stable across releases
    label: str
    weight: float = 1.0  # expected relative cost; the most expensive steps of a stage start first


class Plan(Protocol):
    """Construction must be cheap and deterministic: every worker builds the plan from the same inputs."""

    def stages(self) -> Sequence[Sequence[Step]]:
        """Return the steps by stage. A step may read only the outputs of earlier stages."""

    def run(self, key: str, outputs: Outputs, /) -> Output:
        """Run one step. Must be thread-safe and single-threaded, so that the core count changes no result."""

    def report(self, outputs: Outputs, /) -> Report:
        """Build the report from the outputs of all steps."""


def run_step(plan: Plan, key: str, outputs: Outputs) -> Output:
    # The OpenMP limit is thread-local, so it is set in the thread that runs the step.
    with _get_threadpool_controller(len(sys.modules)).limit(limits=1, user_api="openmp"):
        return plan.run(key, outputs)


@lru_cache(maxsize=1)
def _get_threadpool_controller(module_count: int) -> ThreadpoolController:
    """Finding the loaded libraries takes 10 ms. Only an import adds one, so `module_count` is the key."""
    return ThreadpoolController()


def run_locally(
    plan: Plan,
    progress: ProgressCallback = ignore_progress,
    *,
    cores: int | None = None,
    on_output: Callable[[str, Output], None] | None = None,
) -> Report:
    """Run all steps of a plan in a thread pool and return its report.

    Parameters
    ----------
    plan : Plan
        A `ComparisonPlan`, `ImputationPlan` or `MultiLabelPlan`.
    progress : callable, optional
        Called after each step with the completed fraction and the step's label.
    cores : int, optional
        The number of threads, by default one per core. It does not affect the results.
    on_output : callable, optional
        Called after each step with its key and output.
    """
    stages = plan.stages()
    total_weight = sum(step.weight for stage in stages for step in stage)
    completed_weight = 0.0
    outputs: dict[str, Output] = {}
    pool = ThreadPoolExecutor(cores or cpu_count())
    try:
        with threadpool_limits(1, user_api="blas"):
            for stage in stages:
                previous_outputs = dict(outputs)
                futures = {
                    pool.submit(run_step, plan, step.key, previous_outputs): step
                    for step in sorted(stage, key=lambda step: -step.weight)
                }
                for future in as_completed(futures):
                    step = futures[future]
                    # Serialize, so that a local run sees the same values as a Celery run.
                    outputs[step.key] = load_output(dump_output(future.result()))
                    if on_output:
                        on_output(step.key, outputs[step.key])
                    completed_weight += step.weight
                    progress(completed_weight / total_weight, step.label)
            return plan.report(outputs)
    finally:
        pool.shutdown(cancel_futures=True)


def dump_output(output: Output) -> bytes:
    arrays: dict[str, Any] = {}
    for name, value in output.items():
        if isinstance(value, np.ndarray):
            arrays[f"array:{name}"] = value
        elif isinstance(value, bytes | bytearray):
            arrays[f"bytes:{name}"] = np.frombuffer(value, np.uint8)
        else:
            arrays[f"json:{name}"] = np.frombuffer(json.dumps(value).encode(), np.uint8)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def load_output(content: bytes) -> Output:
    output: Output = {}
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        for key, array in arrays.items():
            value_type, _, name = key.partition(":")
            if value_type == "array":
                output[name] = array
            else:
                output[name] = array.tobytes() if value_type == "bytes" else json.loads(array.tobytes())
    return output
