"""Job kinds, and the registry in which each app's `tasks.py` binds them to handlers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db import transaction

from models_app.jobs.broker import enqueue_job
from models_app.models import Dataset, Job, JobStep, Queue

# Keys of the engine's own steps. No plan's step key starts with "@".
FIRST_STEP_KEY = "@start"
LAST_STEP_KEY = "@finish"


@dataclass(frozen=True)
class JobKind:
    """A stored name and a queue. With `has_plan`, a job fans out into the steps of a `Plan`."""

    name: str
    queue: Queue
    has_plan: bool = field(default=False, kw_only=True)

    @transaction.atomic
    def start(self, title: str, owner: Any, dataset: Dataset | None, **arguments: Any) -> Job:
        """Create a job, and enqueue it after commit. `arguments` must be JSON-serializable."""
        job = Job.objects.create(
            kind=self.name, queue=self.queue, title=title, owner=owner, dataset=dataset, arguments=arguments
        )
        key = FIRST_STEP_KEY if self.has_plan else LAST_STEP_KEY
        JobStep.objects.create(job=job, key=key, label="Starting", stage=0)
        enqueue_job(job)
        return job


type RunFunction = Callable[[Job, Any], dict[str, Any] | None]


class JobHandler(NamedTuple):
    run: RunFunction
    build_plan: Callable[[Job], Any] | None


HANDLERS: dict[str, JobHandler] = {}


def register_handler(kind: JobKind, run: RunFunction, build_plan: Callable[[Job], Any] | None = None) -> None:
    """Bind `kind` to its code. `run` must be idempotent, and returns the job's result as JSON data.

    Without a plan, `run(job, progress)` does all the work. With one, `build_plan(job)` returns a
    `wixlib.experiments.Plan`, and `run(job, report)` saves its report after the last step.
    """
    HANDLERS[kind.name] = JobHandler(run, build_plan)


IMPORT_DATASET = JobKind("import_dataset", Queue.IMPORTS)
SAVE_FILLED = JobKind("save_filled", Queue.IMPORTS)
CHECK_TARGET = JobKind("check_target", Queue.IMPORTS)
PREDICT_FILE = JobKind("predict_file", Queue.IMPORTS)
PREPARE_PROBLEM = JobKind("prepare_problem", Queue.IMPORTS)
SIMULATE_DRAWERS = JobKind("simulate_drawers", Queue.IMPORTS)
PLAN_ROUND = JobKind("plan_round", Queue.IMPORTS)
RUN_EXPERIMENT = JobKind("run_experiment", Queue.TRAINING, has_plan=True)
