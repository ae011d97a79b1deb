"""Write a study to a zip file of Parquet, JSON and npz members."""

import json
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from django.db import transaction
from django.db.models import Prefetch, Sum
from django.urls import reverse

from crowd.models import DrawingTask, Study
from crowd.selectors.redaction import Redactor
from crowd.services.archives.reader import read_archive
from crowd.services.archives.records import (
    FORMAT_VERSION,
    MANIFEST_KIND,
    MAX_COMPARISONS,
    MAX_MODELS,
    PART_NAMES,
    ArchiveRecord,
    SplitRecord,
    get_split_prefix,
)
from crowd.services.study_states import lock_study
from models_app.errors import ConflictError
from models_app.models import CounterStripe, Experiment, Job
from models_app.selectors.datasets import get_source_dataset, read_table
from models_app.selectors.experiments import export_report
from models_app.selectors.problems import is_outdated, read_training_split
from models_app.services.experiments import get_library_versions
from models_app.storage import delete_files_on_commit, read_file, save_file
from wixlib.errors import InputError
from wixlib.progress import ProgressCallback
from wixlib.tables import Kind, Split, Table
from wixlib.tables.limits import check_file_size
from wixlib.tables.messages import pluralize

OPTIONAL_INPUT_KEYS = ("provenance", "cohort", "manual_exclusion_count")  # of a comparison
EXPORT_HINT = "The other exports, and a backup of the site, still hold the study's data."


def run_export(job: Job, progress: ProgressCallback) -> dict[str, Any]:
    study = Study.objects.select_related("problem__dataset").filter(pk=job.arguments["study_id"]).first()
    if study is None or not study.problem.is_ready:
        raise ConflictError("The study was changed or deleted before its archive was written.")
    with TemporaryFile() as file:
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            _write_members(study, archive, job.arguments.get("all_columns", False), progress)
        progress(0.7, "Checking that the archive can be imported")
        _require_importable(file)
        filename = save_file("archives", file)
    with transaction.atomic():
        lock_study(study)
        obsolete_file = study.archive_file if study.archive_job == job else filename  # the newest export wins
        delete_files_on_commit(obsolete_file)
        Study.objects.filter(pk=study.pk, archive_job=job).update(archive_file=filename)
    return {"study_id": study.pk, "page": reverse("study-results", args=[study.pk])}


def _require_importable(file: IO[bytes]) -> None:
    try:
        check_file_size(file.tell())
        read_archive(file)
    except InputError as error:
        raise ConflictError(
            f"No archive was written, because an import would refuse it: {error} {EXPORT_HINT}"
        ) from error


def _write_members(study: Study, archive: ZipFile, all_columns: bool, progress: ProgressCallback) -> None:
    problem, dataset = study.problem, get_source_dataset(study.problem.dataset)
    comparisons = list(problem.experiments.filter(report__isnull=False).order_by("pk")[: MAX_COMPARISONS + 1])
    if len(comparisons) > MAX_COMPARISONS:
        raise ConflictError(f"An archive holds at most {MAX_COMPARISONS:,} comparisons. Delete some first.")
    for noun, rows in (("models", problem.phis), ("workers", study.visits.filter(preview=False))):
        if rows.count() > MAX_MODELS:  # before they are loaded
            raise ConflictError(f"An archive holds at most {MAX_MODELS:,} {noun}. {EXPORT_HINT}")
    manifest = {"format": FORMAT_VERSION, "kind": MANIFEST_KIND, "versions": get_library_versions()}
    archive.writestr("manifest.json", _encode_json(manifest))
    progress(0.1, "Writing the rows")
    # A comparison that predates a change of plots has another split, which is numbered from 1.
    imputer_files = {problem.split_file: problem.imputer_file} | {
        experiment.inputs["split_file"]: experiment.inputs["imputer_file"] for experiment in comparisons
    }
    used_columns: set[str] = set()
    for number, (split_file, imputer_file) in enumerate(imputer_files.items()):
        split, prefix = Split.from_bytes(read_file(split_file)), get_split_prefix(number)
        _write_split(archive, prefix, split)
        if imputer_file:
            archive.writestr(f"{prefix}imputer.npz", read_file(imputer_file))
        used_columns.update(split.kinds, [split.target, split.group_column, split.time_column])
    for name, filename in (("table.parquet", dataset.table_file), ("test.parquet", dataset.test_file)):
        if filename:
            table = read_table(filename)
            archive.writestr(
                name, (table if all_columns else _select_columns(table, used_columns)).to_parquet()
            )
    progress(0.5, "Writing the models")
    record = ArchiveRecord(_collect_objects(study, comparisons, list(imputer_files)))
    archive.writestr("study.json", _encode_json(record.data))
    for number, experiment in enumerate(comparisons, 1):
        archive.writestr(f"reports/{number}.json", export_report(experiment))


def _write_split(archive: ZipFile, prefix: str, split: Split) -> None:
    parts = split.list_parts()
    for name, part in zip(PART_NAMES, parts, strict=False):
        frame = part.frame.copy(deep=False)
        frame[split.target] = part.labels.astype("int64")
        table = Table(frame, split.kinds | {split.target: Kind.INTEGER}, parse_defaults=split.parse_defaults)
        archive.writestr(f"{prefix}{name}.parquet", table.to_parquet())
    record = SplitRecord(split.get_metadata() | {"structures": [part.structure.to_dict() for part in parts]})
    archive.writestr(f"{prefix}split.json", _encode_json(record.data))


def _select_columns(table: Table, names: set[str]) -> Table:
    kinds = {name: kind for name, kind in table.kinds.items() if name in names}
    if not kinds:
        raise ConflictError(
            "The dataset no longer has this study's columns. Export it with the unused columns."
        )
    if not (omitted_count := len(table.kinds) - len(kinds)):
        return table
    # The reader's notes quote cells, so they are omitted too.
    note = f"The archive omitted {pluralize(omitted_count, 'column')} that its study did not use."
    return replace(table, frame=table.frame[list(kinds)], kinds=kinds, notes=[note])


def _describe_earlier_problem(experiment: Experiment, number: int) -> dict[str, Any]:
    settings = experiment.inputs["study"]
    return {
        "number": number,
        "protocol": experiment.parameters["protocol"],
        "imputer": settings["imputer"],
        "seed": settings["split_seed"],
        "ignore": settings["left_out"],
        "data_hash": experiment.data_hash,
    }


def _collect_objects(study: Study, comparisons: list[Experiment], split_files: list[str]) -> dict[str, Any]:
    """Return the input of `ArchiveRecord`. Foreign keys become list indices, so never save these objects."""
    problem, redactor = study.problem, Redactor(study)
    tasks = Prefetch("tasks", DrawingTask.objects.order_by("pk"))
    queryset = study.visits.filter(preview=False).prefetch_related(tasks, "attention_tasks").order_by("pk")
    visits = list(queryset.iterator(2000))  # a prefetch has a parameter per visit, and SQLite limits those
    # Models are read after tasks. One submitted in between is omitted, like its task's new state.
    exported_ids = {task.phi_id for visit in visits for task in visit.tasks.all()}
    submitted_ids = set(DrawingTask.objects.filter(visit__study=study).values_list("phi", flat=True))
    phis = [p for p in problem.phis.order_by("pk") if p.pk in exported_ids or p.pk not in submitted_ids]
    pairs, rounds = list(problem.pairs.all()), list(problem.rounds.order_by("pk"))
    round_indices: dict[int | None, int] = {row.pk: index for index, row in enumerate(rounds)}
    issued = problem.counter_stripes.filter(kind=CounterStripe.Kind.ISSUED).values_list(
        "sequence", "round_number"
    )
    issued_counts = {(sequence, number): total for sequence, number, total in issued.annotate(Sum("value"))}
    for row in rounds:
        vars(row)["issued_count"] = issued_counts.get((row.sequence, row.number), 0)
    for pair in pairs:
        pair.round_id = round_indices.get(pair.round_id)
    pair_indices = {pair.pk: index for index, pair in enumerate(pairs)}
    phi_indices: dict[int | None, int] = {phi.pk: index for index, phi in enumerate(phis)}
    for phi in phis:
        phi.pair_id, phi.exclusion = pair_indices[phi.pair_id], redactor.redact_text(phi.exclusion)
    for visit in visits:
        visit.exclusion = redactor.redact_text(visit.exclusion)
        visit.answers = redactor.redact_answers(visit.answers)
        for task in visit.tasks.all():
            task.pair_id, task.phi_id = pair_indices[task.pair_id], phi_indices.get(task.phi_id)
    expert_drawings = list(problem.expert_drawings.all())
    drawing_indices: dict[int | None, int] = {row.pk: index for index, row in enumerate(expert_drawings)}
    for drawing in expert_drawings:
        drawing.parent_id = drawing_indices.get(drawing.parent_id)
    return {
        "dataset": get_source_dataset(problem.dataset).name,
        "study": study,
        "problem": problem,
        "positive_rate": read_training_split(problem.training_file).positive_rate,
        "uses_table": not is_outdated(problem),
        "rounds": rounds,
        "pairs": pairs,
        "models": phis,
        "expert_drawings": expert_drawings,
        "visits": visits,
        "simulated_participants": list(study.simulated_participants.all()),
        "comparisons": [
            {
                "name": experiment.name,
                "seed": experiment.seed,
                "parameters": {
                    key: value for key, value in experiment.parameters.items() if value is not None
                },
                "models": json.loads(read_file(experiment.inputs["models_file"])),
                "model_indices": [phi_indices.get(pk) for pk in experiment.inputs["model_ids"]],
            }
            | {key: value for key, value in experiment.inputs.items() if key in OPTIONAL_INPUT_KEYS}
            | ({"earlier_problem": _describe_earlier_problem(experiment, number)} if number else {})
            for experiment in comparisons
            for number in [split_files.index(experiment.inputs["split_file"])]
        ],
    }


def _encode_json(data: Any) -> bytes:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode()
