"""Saving accepted models Φ, drawn or simulated, and maintaining each problem's model counts."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

from django.db import transaction
from django.db.models import Case, Count, Sum, Value, When

from models_app.errors import ConflictError
from models_app.jobs.kinds import SIMULATE_DRAWERS
from models_app.models import CounterStripe, Job, Pair, Phi, Problem
from models_app.models.counters import increment_counter
from models_app.selectors.problems import get_task, load_pair, read_training_split, require_prepared
from models_app.selectors.rounds import DRY_RUN_SEQUENCE
from models_app.services.rounds import save_dry_run_rounds
from models_app.statements import insert_row
from wixlib.boxes import Box, DrawnModel, Round, generate_simulated_drawings, get_protocol
from wixlib.boxes.simulation import SimulatedDrawing
from wixlib.errors import InputError
from wixlib.progress import ProgressCallback, ignore_progress

Kind = CounterStripe.Kind
MAX_SIMULATED_MODELS = 10_000


def build_phi(pair: Pair, seed: int, boxes: Sequence[Box], model: DrawnModel, **fields: Any) -> Phi:
    """Return an unsaved `Phi`."""
    return Phi(
        problem_id=pair.problem_id,
        pair=pair,
        task_seed=seed,
        boxes=[box.to_json() for box in boxes],
        model=model.to_json(),
        accuracy=model.accuracy,
        coverage=cast(float, model.coverage),  # None only for a model that was not drawn on a task
        used=model.used,
        simulated=model.simulated,
        **fields,
    )


def score_phi(pair: Pair, seed: int, boxes: Sequence[Box], simulated: bool = False, **fields: Any) -> Phi:
    """Return an unsaved `Phi`, with the score of `boxes` on the task's test rows."""
    return build_phi(pair, seed, boxes, get_task(pair, seed).finish(boxes, simulated), **fields)


@transaction.atomic(savepoint=False)
def save_phi(phi: Phi) -> Phi:
    """Store and count a model. After the commit, the caller runs `start_round_if_due`."""
    increment_counter(phi.problem_id, Kind.SIMULATED if phi.simulated else Kind.PARTICIPANT, phi.sequence)
    insert_row(phi)
    return phi


@contextmanager
def update_model_counts(problem: Problem) -> Iterator[None]:
    """Lock and refresh `problem` in a transaction for bulk changes, and recount its models on exit."""
    with transaction.atomic():
        try:
            problem.refresh_from_db(from_queryset=Problem.objects.select_for_update(no_key=True))
        except Problem.DoesNotExist:
            raise ConflictError("The study has been deleted.") from None
        yield
        # `save_phi` does not take the lock. One statement sees both its model and its increment, or neither.
        kind = Case(When(simulated=True, then=Value(Kind.SIMULATED)), default=Value(Kind.PARTICIPANT))
        actual = problem.phis.values_list(kind, "sequence").annotate(total=Count("pk"))
        stored = problem.counter_stripes.model_counts().values_list("kind", "sequence")
        differences = Counter[tuple[str, str]]()
        for name, sequence, total in actual.union(stored.annotate(total=-Sum("value")), all=True):
            differences[name, sequence] += total
        for (name, sequence), difference in differences.items():
            if difference:
                increment_counter(problem.pk, name, sequence, amount=difference)
        vars(problem).pop("model_counts", None)


def start_simulation(problem: Problem, owner: Any, count: int | None = None) -> Job:
    """Raise the number of used simulated models to `count`. Repeating the call adds none."""
    require_prepared(problem)
    count = get_protocol(problem.protocol).default_model_count if count is None else count
    if not 1 <= count <= MAX_SIMULATED_MODELS:
        raise InputError(f"Simulate between 1 and {MAX_SIMULATED_MODELS:,} models, not {count:,}.")
    title = f"Simulate {count:,} models of {problem}"
    return SIMULATE_DRAWERS.start(title, owner, problem.dataset, problem_id=problem.pk, count=count)


def run_simulation(job: Job, progress: ProgressCallback) -> dict[str, int]:
    problem = Problem.objects.filter(pk=job.arguments["problem_id"]).first()
    if problem is None or not problem.is_ready:
        raise ConflictError("The study was changed or deleted before the simulation began.")
    return {"problem_id": problem.pk, "used": simulate_models(problem, job.arguments["count"], progress)}


def simulate_models(problem: Problem, count: int, progress: ProgressCallback = ignore_progress) -> int:
    """Return the number of used models."""
    pool, training_file = list(problem.pool), problem.training_file
    split, protocol = read_training_split(training_file), get_protocol(problem.protocol)
    rounds: list[Round] = []
    drawings, used_count = [], 0
    for drawing in generate_simulated_drawings(
        split, protocol, list(map(load_pair, pool)), count, problem.seed, on_round=rounds.append
    ):
        drawings.append((DRY_RUN_SEQUENCE, drawing))
        used_count += drawing.model.used
        progress(used_count / count, f"Simulated {used_count} of {count} models")
    save_simulated_drawings(problem, training_file, pool, drawings, {DRY_RUN_SEQUENCE: rounds})
    return used_count


def save_simulated_drawings(
    problem: Problem,
    training_file: str,
    pool: Sequence[Pair],
    drawings: Sequence[tuple[str, SimulatedDrawing]],
    rounds: Mapping[str, Sequence[Round]],
) -> None:
    """Store the new ones of `drawings` and `rounds`, which are both keyed by their sequence."""
    with update_model_counts(problem):
        if problem.training_file != training_file:
            raise ConflictError("The study's plots were changed during the simulation. Start it again.")
        round_pairs = {}
        if get_protocol(problem.protocol).adaptive:
            round_pairs = {name: save_dry_run_rounds(problem, name, rounds[name]) for name in rounds}
        phis = []
        for sequence, drawing in drawings:
            pair = (round_pairs[sequence][drawing.round.number] if drawing.round else pool)[
                drawing.pair_index
            ]
            phis.append(build_phi(pair, drawing.task_seed, drawing.boxes, drawing.model, sequence=sequence))
        Phi.objects.bulk_create(phis, ignore_conflicts=True, batch_size=500)
