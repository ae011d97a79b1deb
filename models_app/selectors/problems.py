"""A problem's plots, tasks and models. Stored files are immutable, so their names are cache keys."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any

from django.db.models import BigIntegerField, QuerySet
from django.db.models.functions import Coalesce

from models_app.errors import ConflictError
from models_app.jobs.kinds import SIMULATE_DRAWERS
from models_app.models import ExpertDrawing, Job, Pair, Phi, Problem
from models_app.models.jobs import JobQuerySet
from models_app.selectors.datasets import get_source_dataset
from models_app.statements import SelectObjects
from models_app.storage import read_file
from wixlib import boxes
from wixlib.boxes import Condition, Drawings, DrawnModel, Plot, Task, TaskRecord, parse_conditions
from wixlib.boxes.models import get_origin
from wixlib.boxes.task import PlotFactory
from wixlib.comparison.arms import DRAWN_BY_CHOICES, select_origins
from wixlib.errors import InputError
from wixlib.tables import Split

MODEL_SOURCES = DRAWN_BY_CHOICES | {
    "imported": "the authors of imported files",
    "pooled": "people, the researcher and the authors of imported files together",
}
DEFAULT_SOURCES = ("people", "researcher", "imported", "simulated")

_select_pair = SelectObjects(
    lambda pk: Pair.objects.filter(pk=pk).order_by(), "*", "problem__training_file", "problem__protocol"
)


def require_prepared(problem: Problem) -> None:
    if not problem.is_ready:
        raise ConflictError("The study's plots are not ready yet.")


def get_split_options(problem: Problem) -> dict[str, Any]:
    """Return the JSON-serializable arguments of `split_table`, apart from the tables."""
    names = ("target", "positive", "include", "keep_leaks", "group_column", "time_column", "train_rows")
    column_names = set(problem.dataset.column_names)
    return {name: getattr(problem, name) for name in (*names, "protocol", "seed")} | {
        "ignore": [name for name in problem.ignore if name in column_names]
    }


def is_outdated(problem: Problem) -> bool:
    """Whether the dataset has been read again, with a different result, since the problem was prepared."""
    return problem.is_ready and problem.data_hash != get_source_dataset(problem.dataset).data_hash


@lru_cache(maxsize=8)
def read_training_split(training_file: str) -> Split:
    return Split.from_bytes(read_file(training_file))


def load_pair(pair: Pair) -> boxes.Pair:
    record = None if pair.sample is None else TaskRecord.from_json(pair.sample)
    return boxes.Pair(pair.x, pair.y, pair.score, parse_conditions(pair.conditions), record)


def get_pair(problem: Problem, pair_id: int) -> Pair:
    """Return an instance that all threads share. It must not be modified."""
    return _read_pair(problem.training_file, pair_id)


def get_pool_ids(problem: Problem) -> tuple[int, ...]:
    """Return the IDs of `problem.pool`, by rank."""
    return _read_pool_ids(problem.training_file, problem.pk) if problem.is_ready else ()


@lru_cache(maxsize=1024)
def _read_pair(training_file: str, pair_id: int) -> Pair:
    """A pair is immutable, and a new preparation replaces `training_file` together with the pairs."""
    return _select_pair(pair_id)[0]


@lru_cache(maxsize=64)
def _read_pool_ids(training_file: str, problem_id: int) -> tuple[int, ...]:
    return tuple(Problem(pk=problem_id).pool.values_list("pk", flat=True))


def get_task(pair: Pair, seed: int) -> Task:
    return _build_task(pair.problem.training_file, pair.problem.protocol, load_pair(pair), seed)


def get_example_view(pair: Pair) -> dict[str, Any]:
    """Return the plot for task seed 0. Unless the pair stores its rows, other seeds sample others."""
    return get_task(pair, 0).get_view()


@lru_cache(maxsize=1024)
def _build_task(training_file: str, protocol: str, pair: boxes.Pair, seed: int) -> Task:
    return _build_plot(training_file, protocol, pair.x, pair.y, pair.conditions).restore_task(pair.task, seed)


@lru_cache(maxsize=512)
def _build_plot(training_file: str, protocol: str, x: str, y: str, conditions: tuple[Condition, ...]) -> Plot:
    return _get_plot_factory(training_file, protocol, conditions).create_plot(x, y, conditions)


@lru_cache(maxsize=16)
def _get_plot_factory(training_file: str, protocol: str, conditions: tuple[Condition, ...]) -> PlotFactory:
    """A factory keeps every axis that it fits, so each serves one value of `conditions`."""
    return PlotFactory(read_training_split(training_file), protocol)


def get_included_models(
    problem: Problem, drawn_by: str | None = None
) -> tuple[QuerySet[Phi], QuerySet[ExpertDrawing]]:
    """Return the used, unexcluded models of `drawn_by`, which defaults to the first source that has any."""
    if drawn_by and drawn_by not in MODEL_SOURCES:
        raise InputError(f"drawn_by must be one of: {', '.join(MODEL_SOURCES)}.", field="drawn_by")
    for source in [drawn_by] if drawn_by else DEFAULT_SOURCES:
        phis, drawings = select_models(problem, source)
        if phis.exists() or drawings.exists():
            return phis, drawings
    origins = {
        "people": " drawn by people",
        "simulated": " from simulated drawers",
        "researcher": " drawn by the researcher",
        "imported": " from a file",
    }
    raise ConflictError(f"This study has no used model{origins.get(drawn_by or '', '')} yet.")


def select_models(problem: Problem, source: str) -> tuple[QuerySet[Phi], QuerySet[ExpertDrawing]]:
    phis, drawings = problem.phis.filter(used=True, exclusion="").order_by("pk"), problem.expert_drawings
    match source:
        case "researcher":
            return phis.none(), drawings.filter(source=source)
        case "imported":  # a file may have several origins, which are not pooled unasked either
            flags = drawings.filter(source=source).values_list("pk", "model__simulated", "model__researcher")
            origins = {pk: get_origin(simulated, researcher) for pk, simulated, researcher in flags}
            selected = select_origins(origins.values())
            return phis.none(), drawings.filter(pk__in=[pk for pk in origins if origins[pk] in selected])
        case "pooled":
            return phis.filter(simulated=False), drawings.filter(model__simulated=False)
        case "mixed":
            return phis, drawings.none()
    return phis.filter(simulated=source == "simulated"), drawings.none()


def get_model_documents(problem: Problem, drawn_by: str | None = None) -> list[dict[str, Any]]:
    """Return the included models as JSON, with the id and participant number that the study shows."""
    participant = Coalesce("task__visit__stored_number", "task__visit", output_field=BigIntegerField())
    phis, drawings = get_included_models(problem, drawn_by)
    rows = phis.values_list("model", "pk", participant)
    documents = [
        model | {"id": pk, "participant": number or model.get("participant")} for model, pk, number in rows
    ]
    return documents + [drawing.document for drawing in drawings]


def partition_documents(
    documents: list[dict[str, Any]], excluded_participants: Collection[int | str]
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return the models of everyone else, then those of `excluded_participants`."""
    included = [model for model in documents if model.get("participant") not in excluded_participants]
    if not included:
        raise ConflictError("The study's exclusion rules exclude every used model.")
    return included, [model for model in documents if model.get("participant") in excluded_participants]


def get_drawings(
    problem: Problem, drawn_by: str | None = None, excluded_participants: Collection[int] = ()
) -> Drawings:
    documents, _ = partition_documents(get_model_documents(problem, drawn_by), excluded_participants)
    models = map(DrawnModel.from_json, documents)
    return Drawings.of(read_training_split(problem.training_file), list(models))


def get_simulation_jobs(problem: Problem) -> JobQuerySet:
    jobs = Job.objects.filter(dataset=problem.dataset_id, kind=SIMULATE_DRAWERS.name)
    return jobs.filter(arguments__problem_id=problem.pk).order_by("-pk")
