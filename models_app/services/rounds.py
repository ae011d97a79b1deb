"""Adaptive rounds: assigning their plots, and the job that plans the next one.

Each sequence of a problem has its own rounds, which read only its own drawings. All share the pool.
"""

import math
import zlib
from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import Max, QuerySet, Subquery

from models_app.errors import ConflictError
from models_app.jobs.kinds import PLAN_ROUND
from models_app.models import CounterStripe, Dataset, Job, Pair, Problem, Round
from models_app.models.counters import increment_counter
from models_app.selectors.problems import get_pool_ids, load_pair, read_training_split
from models_app.selectors.rounds import DRY_RUN_SEQUENCE
from models_app.statements import Select, update_row
from wixlib import boxes
from wixlib.boxes import DrawnModel, get_batch_size, get_pair_index, get_protocol, plan_round

ISSUED = CounterStripe.Kind.ISSUED


def _filter_newest_round(problem_id: int, sequence: str) -> QuerySet[Round]:
    rounds = Round.objects.filter(problem=problem_id, sequence=sequence)
    return Round.objects.filter(pk=Subquery(rounds.order_by("-number").values("pk")[:1]))


def _filter_idle_round(problem_id: int, sequence: str) -> QuerySet[Round]:
    """Filter for the newest round unless its successor is being planned, with the sequence's model count."""
    stripes = CounterStripe.objects.filter(problem=problem_id, sequence=sequence).model_counts()
    rounds = _filter_newest_round(problem_id, sequence).exclude(job__state__in=Job.ACTIVE_STATES)
    return rounds.annotate(model_count=stripes.sum_as_subquery())


_select_idle_round = Select(_filter_idle_round, "pk", "drawing_count", "model_count")
_select_newest_pairs = Select(
    lambda problem_id, sequence: _filter_newest_round(problem_id, sequence).order_by("pairs__rank"),
    *("number", "pairs"),
)


def claim_pair(problem: Problem, seen_pair_ids: Collection[int], sequence: str = "") -> int:
    """Return the id of a random plot of the newest round or, if none is left, of the pool. It never waits."""
    if not (rows := _select_newest_pairs(problem.pk, sequence)):
        _get_first_round(problem, sequence)
    elif pair_ids := [pair_id for _, pair_id in rows if pair_id]:
        number = rows[0][0]
        if (index := increment_counter(problem.pk, ISSUED, sequence, number)) < len(pair_ids):
            seed = zlib.crc32(f"{sequence}:{number}".encode(), problem.seed)
            return pair_ids[get_pair_index(len(pair_ids), index, seed)]
    seed = zlib.crc32(sequence.encode(), problem.seed)
    return select_pool_pair(problem, seen_pair_ids, increment_counter(problem.pk, ISSUED, sequence), seed)


def select_pool_pair(
    problem: Problem, seen_pair_ids: Collection[int], task_index: int, seed: int | None
) -> int:
    """Return the id of the pool's pair for `task_index` or, if that was seen, of the next unseen one."""
    pool_ids = get_pool_ids(problem)
    index = get_pair_index(len(pool_ids), task_index, seed)
    return next(pk for pk in pool_ids[index:] + pool_ids[:index] if pk not in seen_pair_ids)


def start_round_if_due(problem: Problem, sequence: str) -> None:
    """Queue the next round once a batch of drawings has arrived.

    Call it after committing a model or a round: of two concurrent transactions, the later then sees both.
    """
    if not get_protocol(problem.protocol).adaptive or not (round_id := _find_due_round(problem, sequence)):
        return
    with transaction.atomic():
        # Whoever holds the lock is queueing the same job, or deleting the round.
        newest = Round.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=round_id).first()
        if newest and _find_due_round(problem, sequence) == round_id:
            dataset = Dataset.objects.select_related("owner").only("name", "owner").get(pk=problem.dataset_id)
            problem.dataset = dataset
            title = f"Choose the plots of round {newest.number + 1} for {problem}"
            job = PLAN_ROUND.start(title, dataset.owner, dataset, problem_id=problem.pk, round_id=round_id)
            update_row(newest, {"job": job.pk})


def _find_due_round(problem: Problem, sequence: str) -> int | None:
    for round_id, drawing_count, model_count in _select_idle_round(problem.pk, sequence):
        if model_count >= drawing_count + get_batch_size(drawing_count):
            return round_id
    return None


def run_round(job: Job) -> Problem | None:
    """Plan the round after the one in the job's arguments. Return its problem, unless that was deleted."""
    previous = Round.objects.select_related("problem").filter(pk=job.arguments["round_id"]).first()
    if previous is None:
        return None
    problem, sequence, number = previous.problem, previous.sequence, previous.number + 1
    phis = list(problem.phis.filter(sequence=sequence).order_by("pk").values_list("model", "exclusion"))
    models = [DrawnModel.from_json(model) for model, exclusion in phis if not exclusion]
    simulated = bool(models) and all(model.simulated for model in models)  # a rehearsal
    models = [model for model in models if model.simulated == simulated]
    pool = list(map(load_pair, problem.pool))
    planned = plan_round(read_training_split(problem.training_file), pool, models, number, problem.seed)
    with transaction.atomic():
        if not Problem.objects.select_for_update(no_key=True).filter(pk=problem.pk).first():
            return None
        if not problem.rounds.filter(sequence=sequence, number=number).exists():
            _save_round(problem, sequence, planned, len(phis), simulated)
            CounterStripe.objects.create_counter(
                problem=problem, kind=ISSUED, sequence=sequence, round_number=number
            )
    start_round_if_due(problem, sequence)
    return problem


def save_dry_run_rounds(
    problem: Problem, sequence: str, rounds: Sequence[boxes.Round]
) -> dict[int, list[Pair]]:
    """Return each round's pairs by number, storing the new rounds. The caller holds the problem's lock."""
    _get_first_round(problem, sequence)
    stored = problem.rounds.filter(sequence=sequence).prefetch_related("pairs")
    pairs = {row.number: list(row.pairs.all()) for row in stored}
    for planned in rounds:
        if planned.number not in pairs:
            pairs[planned.number] = _save_round(problem, sequence, planned, planned.point.drawing_count, True)
        elif [load_pair(pair).task for pair in pairs[planned.number]] != [
            pair.task for pair in planned.pairs
        ]:
            raise ConflictError(
                "This dry run cannot continue the earlier one. Clear the simulated models first."
            )
    return pairs


def save_pairs(problem: Problem, pairs: Sequence[boxes.Pair], round_row: Round | None = None) -> list[Pair]:
    """Store `pairs` after the problem's existing ones. The caller holds the problem's lock."""
    first_rank = problem.pairs.aggregate(rank=Max("rank", default=-1))["rank"] + 1
    return Pair.objects.bulk_create(
        Pair(
            problem=problem,
            round=round_row,
            rank=rank,
            x=pair.x,
            y=pair.y,
            score=pair.score,
            conditions=[condition.to_json() for condition in pair.conditions],
            sample=pair.task and pair.task.to_json(),
        )
        for rank, pair in enumerate(pairs, first_rank)
    )


def _get_first_round(problem: Problem, sequence: str) -> Round:
    class_count = len(problem.classes)
    defaults = {
        "loss": math.log(class_count),
        "accuracy": 1 / class_count,
        "simulated": sequence.startswith(DRY_RUN_SEQUENCE),
    }
    return problem.rounds.get_or_create(sequence=sequence, number=0, defaults=defaults)[0]


def _save_round(
    problem: Problem, sequence: str, planned: boxes.Round, drawing_count: int, simulated: bool
) -> list[Pair]:
    row = problem.rounds.create(
        sequence=sequence,
        number=planned.number,
        drawing_count=drawing_count,
        loss=planned.point.loss,
        accuracy=planned.point.accuracy,
        simulated=simulated,
    )
    return save_pairs(problem, planned.pairs, row)
