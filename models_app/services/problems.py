"""Preparing a problem: from a dataset and a target to a stored split and its ranked pairs."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from django.db import transaction

from models_app.jobs.kinds import PREPARE_PROBLEM
from models_app.jobs.states import end_job
from models_app.models import Job, Problem
from models_app.selectors import datasets
from models_app.selectors.problems import get_split_options
from models_app.services.cleanup import delete_unreferenced_files, sanitize_json
from models_app.services.rounds import save_pairs
from models_app.storage import delete_files, save_atomically
from wixlib.boxes import Pair, choose_pairs
from wixlib.boxes.pairs import MAX_POOL_SIZE, pick_pairs
from wixlib.errors import InputError
from wixlib.progress import ProgressCallback, ignore_progress
from wixlib.tables import NO_COLUMN, Kind, RowFingerprints, Split, split_table
from wixlib.tables.dependence import validate_structure_column
from wixlib.tables.messages import quote
from wixlib.tables.splitter import validate_included_columns
from wixlib.tables.target import TargetClasses
lazy from wixlib.impute import impute_split

# The settings that determine the plots, on which every drawing depends.
PROBLEM_FIELDS: tuple[str, ...] = (
    *("target", "positive", "ignore", "include", "keep_leaks", "group_column", "time_column"),
    *("protocol", "imputer", "train_rows", "pair_count", "picked_pairs", "seed"),
)
FILE_FIELDS = ("training_file", "split_file", "imputer_file")
RESULT_FIELDS = (*FILE_FIELDS, "data_hash", "classes", "training_count", "heldout_count", "notes", "leaks")


@dataclass(frozen=True)
class Preparation:
    split: Split
    imputer_bytes: bytes
    pairs: list[Pair]
    fields: dict[str, Any]  # of the problem, besides those from `save_split`


def validate_problem(problem: Problem, previously_ignored: Collection[str] = ()) -> None:
    """Reject invalid settings before a job starts. A filled copy supplies the default imputer.

    The table need not have the columns in `previously_ignored` any more.
    """
    problem.imputer = problem.imputer or problem.dataset.filled_by
    source = datasets.get_source_dataset(problem.dataset)
    datasets.require_columns(
        source, [name for name in problem.ignore if name not in previously_ignored], "ignore"
    )
    datasets.require_columns(source, problem.include, "include")
    kinds = {column["name"]: Kind(column["kind"]) for column in source.columns}
    validate_included_columns(problem.include, kinds, {problem.target, *problem.ignore})
    for field in ("group_column", "time_column"):
        if (name := getattr(problem, field)) not in ("", NO_COLUMN):
            datasets.require_columns(source, [name], field)
            validate_structure_column(name, kinds[name], field, [problem.target])
    TargetClasses.from_column(datasets.read_target_column(source, problem.target), problem.positive)
    if problem.ignore and set(datasets.get_usable_columns(source)) <= {problem.target, *problem.ignore}:
        raise InputError("Every column is left out. Keep at least one besides the target.", field="ignore")
    usable = set(datasets.get_usable_columns(source)) - {problem.target, *problem.ignore}
    _validate_picked_pairs(problem.picked_pairs, usable)


def _validate_picked_pairs(pairs: list[list[str]], column_names: Collection[str]) -> None:
    if len(pairs) > MAX_POOL_SIZE:
        raise InputError(f"Pick at most {MAX_POOL_SIZE} pairs, got {len(pairs):,}.", field="picked_pairs")
    for index, pair in enumerate(pairs):
        if len(pair) != 2:
            reason = f"must have 2 columns, got {len(pair)}"
        elif absent := [name for name in pair if name not in column_names]:
            reason = f"has {quote(absent[0])}, which the table lacks, leaves out or has as its target"
        elif set(pair) in map(set, pairs[:index]):
            reason = "repeats an earlier one"
        else:
            continue
        raise InputError(f"Hand-picked pair {index + 1} {reason}.", field="picked_pairs")


def start_preparation(problem: Problem, owner: Any) -> None:
    title = f"Choose plots for {problem}"
    problem.job = PREPARE_PROBLEM.start(title, owner, problem.dataset, problem_id=problem.pk)
    problem.save(update_fields=["job"])


def reset_problem(problem: Problem) -> None:
    """Undo the preparation of a problem that has no models. Call inside a transaction."""
    if problem.job:
        end_job(problem.job, Job.State.CANCELLED)
    delete_unreferenced_files(problem.dataset_id, [getattr(problem, field) for field in FILE_FIELDS])
    problem.pairs.all().delete()
    problem.rounds.all().delete()
    problem.counter_stripes.all().delete()
    for field in RESULT_FIELDS:
        setattr(problem, field, getattr(Problem(), field))
    problem.save(update_fields=RESULT_FIELDS)


def run_preparation(job: Job, progress: ProgressCallback) -> dict[str, int]:
    # A change of settings supersedes this job with a newer one.
    if problem := Problem.objects.filter(pk=job.arguments["problem_id"], job=job).first():
        prepare_problem(problem, progress)
    return job.arguments


def prepare_problem(problem: Problem, progress: ProgressCallback = ignore_progress) -> None:
    save_preparation(problem, compute_preparation(problem, progress))


def compute_preparation(
    problem: Problem, progress: ProgressCallback, fingerprints: RowFingerprints | None = None
) -> Preparation:
    """The rows that `fingerprints` identify are never held out."""
    progress(0.1, "Splitting the rows")
    source = datasets.get_source_dataset(problem.dataset)
    table, test = datasets.read_table(source.table_file), datasets.read_test_table(source.test_file)
    split = split_table(table, test=test, fingerprints=fingerprints, **get_split_options(problem))
    fields = {"data_hash": source.data_hash, "leaks": sanitize_json([asdict(leak) for leak in split.leaks])}
    imputer_bytes = b""
    if problem.imputer:
        split, imputer = impute_split(split, problem.imputer)
        imputer_bytes = imputer.to_bytes()
    progress(0.5, "Ranking pairs of columns")
    if problem.picked_pairs:
        _validate_picked_pairs(problem.picked_pairs, split.kinds)
        pairs = pick_pairs(split, problem.protocol, problem.picked_pairs, problem.seed)
    else:
        pairs = choose_pairs(split, problem.protocol, count=problem.pair_count, seed=problem.seed)
    return Preparation(split, imputer_bytes, pairs, fields)


def save_preparation(problem: Problem, preparation: Preparation) -> None:
    """Do nothing if the problem is already prepared, or if a newer job has superseded `problem.job`."""
    fields = save_split(preparation.split, preparation.imputer_bytes)
    with transaction.atomic():
        unprepared = Problem.objects.filter(pk=problem.pk, job=problem.job_id, training_file="")
        if is_updated := unprepared.update(**fields, **preparation.fields):
            save_pairs(problem, preparation.pairs)
    if is_updated:
        problem.refresh_from_db()
    else:
        delete_files(*(fields[field] for field in FILE_FIELDS))


def save_split(split: Split, imputer_bytes: bytes) -> dict[str, Any]:
    """Store the split and a copy without the held-out rows, and return `Problem` fields."""
    with save_atomically("problems") as save:
        return {
            "split_file": save(split.to_bytes()),
            "training_file": save(split.keep_training_rows().to_bytes()),
            "imputer_file": save(imputer_bytes) if imputer_bytes else "",
            "classes": sanitize_json(list(split.classes)),
            "training_count": len(split.train),
            "heldout_count": len(split.heldout),
            "notes": sanitize_json(split.notes),
        }
