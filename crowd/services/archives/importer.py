"""Create a dataset and a study from an archive. Comparisons are rerun, so no stored result is trusted."""

from copy import copy
from functools import partial
from typing import Any

from django.core.files.storage import default_storage
from django.db import IntegrityError, transaction
from django.urls import reverse

from crowd.models import AttentionTask, DrawingTask, SimulatedParticipant, Study, Visit
from crowd.services.archives.reader import INVALID_ARCHIVE, Archive, get_split_number, read_archive
from crowd.validators import find_limit_errors
from models_app.models import CounterStripe, Dataset, ExpertDrawing, Job, Pair, Phi, Problem, Round
from models_app.services.cleanup import sanitize_json
from models_app.services.experiments import create_comparison
from models_app.services.imports import save_tables
from models_app.services.phis import build_phi, update_model_counts
from models_app.services.problems import FILE_FIELDS, save_split
from models_app.storage import delete_files, open_file
from wixlib.boxes import parse_boxes
from wixlib.errors import InputError
from wixlib.progress import ProgressCallback

BATCH_SIZE = 500
DELETED_MODEL_ID = 0  # in a comparison's inputs, for a model that the study no longer has


def run_import(job: Job, progress: ProgressCallback) -> dict[str, Any]:
    upload = job.arguments["upload"]
    if job.dataset_id is None:
        if not default_storage.exists(upload):
            raise InputError(
                job.arguments.get("refusal", "The uploaded file no longer exists. Upload it again.")
            )
        try:
            progress(0.1, "Validating the archive")
            with open_file(upload) as file:
                archive = read_archive(file)
            progress(0.6, "Storing the study")
            _save_archive(archive, job)
        except InputError as error:
            # The file is deleted, so a retry could not find the reason again.
            arguments = job.arguments | {
                "refusal": sanitize_json(str(error).encode(errors="replace").decode())
            }
            Job.objects.filter(pk=job.pk).update(arguments=arguments)
            delete_files(upload)
            raise
    delete_files(upload)
    job.refresh_from_db()
    study_id = job.arguments["study_id"]
    return {"study_id": study_id, "page": reverse("study-detail", args=[study_id])}


def _save_archive(archive: Archive, job: Job) -> None:
    table_fields = save_tables(archive.table, archive.test_table)
    split_fields = {
        number: save_split(split, archive.imputers[number]) for number, split in archive.splits.items()
    }
    unused_files = [table_fields["table_file"], table_fields["test_file"]]
    unused_files += [fields[name] for fields in split_fields.values() for name in FILE_FIELDS]
    try:
        with transaction.atomic():
            # Setting job.dataset in the same transaction makes a repeated run a no-op.
            if Job.objects.select_for_update().filter(pk=job.pk, dataset=None).first():
                record = archive.record
                dataset = Dataset.objects.create(name=record["dataset"], owner=job.owner, **table_fields)
                problem = _create_problem(record, dataset, split_fields[0])
                study = _create_study(archive, problem, split_fields, job.owner)
                arguments = job.arguments | {"study_id": study.pk}
                Job.objects.filter(pk=job.pk).update(dataset=dataset, arguments=arguments)
                # An earlier split serves only comparisons, which do not read its training file.
                unused_files = [fields["training_file"] for number, fields in split_fields.items() if number]
    except IntegrityError as error:
        raise InputError(f"{INVALID_ARCHIVE} It lists a model, a round or a task twice.") from error
    finally:
        delete_files(*unused_files)


def _create_problem(record: dict[str, Any], dataset: Dataset, split_fields: dict[str, Any]) -> Problem:
    problem = Problem(dataset=dataset, **record["problem"] | split_fields)
    if record["uses_table"]:  # omitting columns changes the table's hash
        problem.data_hash = dataset.data_hash
    problem.heldout_look_count = max(problem.heldout_look_count, len(record["comparisons"]))
    problem.notes += [
        f"The archive's {name} setting is outside the current limits. {error.messages[0]}"
        for name, error in find_limit_errors(record["problem"] | record["study"]).items()
    ]
    problem.save()
    return problem


def _create_study(archive: Archive, problem: Problem, split_fields: dict[int, Any], owner: Any) -> Study:
    record = archive.record
    create_counter = partial(
        CounterStripe.objects.create_counter, problem=problem, kind=CounterStripe.Kind.ISSUED
    )
    for fields in record["rounds"]:
        if issued_count := fields.pop("issued_count"):
            create_counter(issued_count, sequence=fields["sequence"], round_number=fields["number"])
    if not record["rounds"]:
        create_counter(sum(len(visit["tasks"]) for visit in record["visits"]))
    rounds = Round.objects.bulk_create(Round(problem=problem, **fields) for fields in record["rounds"])
    round_ids = {index: row.pk for index, row in enumerate(rounds)}
    pairs = Pair.objects.bulk_create(
        Pair(problem=problem, rank=rank, **pair | {"round_id": round_ids.get(pair["round_id"])})
        for rank, pair in enumerate(record["pairs"])
    )
    with update_model_counts(problem):
        phis = Phi.objects.bulk_create((_build_phi(pairs, **phi) for phi in record["models"]), BATCH_SIZE)
    study = Study(owner=owner, problem=problem, **record["study"])
    if study.state == Study.State.OPEN:  # an import must not admit participants
        study.state = Study.State.PAUSED
    study.reserved_slot_count = sum(visit.get("state") == Visit.State.FINISHED for visit in record["visits"])
    study.visit_number_offset = max((visit.get("number", 0) for visit in record["visits"]), default=0)
    study.save()
    _create_visits(record["visits"], study, pairs, phis)
    _create_expert_drawings(record["expert_drawings"], problem)
    SimulatedParticipant.objects.bulk_create(
        (SimulatedParticipant(study=study, **fields) for fields in record["simulated_participants"]),
        BATCH_SIZE,
    )
    for comparison in record["comparisons"]:
        ids = [DELETED_MODEL_ID if index is None else phis[index].pk for index in comparison["model_indices"]]
        models = [(pk, model.to_json()) for pk, model in zip(ids, comparison["models"], strict=True)]
        snapshot = copy(problem)
        if number := get_split_number(comparison):
            split_settings = {"target": archive.splits[number].target, "leaks": []}
            vars(snapshot).update(comparison["earlier_problem"] | split_fields[number] | split_settings)
        experiment = create_comparison(
            snapshot,
            owner,
            models,
            comparison["name"],
            comparison["seed"],
            comparison["parameters"],
            comparison.get("provenance"),
        )
        # The rerun names its models as the archived report does. 0.1.0 stored no id with a model.
        experiment.inputs["original_model_ids"] = [
            model.id or pk or None for pk, model in zip(ids, comparison["models"], strict=True)
        ]
        if cohort := comparison.get("cohort"):
            excluded_models = [model.to_json() for model in cohort["excluded_models"]]
            experiment.inputs["cohort"] = cohort | {"excluded_models": excluded_models}
        if exclusion_count := comparison.get("manual_exclusion_count"):
            experiment.inputs["manual_exclusion_count"] = exclusion_count
        experiment.save(update_fields=["inputs"])
    return study


def _build_phi(pairs: list[Pair], pair_id: int, task_seed: int, boxes: Any, **fields: Any) -> Phi:
    return build_phi(pairs[pair_id], task_seed, parse_boxes(boxes), **fields)


def _create_expert_drawings(records: list[dict[str, Any]], problem: Problem) -> None:
    ids: dict[int | None, int] = {}
    for index, record in enumerate(records):
        fields = record | {"parent_id": ids.get(record["parent_id"]), "model": record["model"].to_json()}
        ids[index] = ExpertDrawing.objects.create(problem=problem, **fields).pk


def _create_visits(records: list[dict[str, Any]], study: Study, pairs: list[Pair], phis: list[Phi]) -> None:
    visits, tasks, attention_tasks = [], [], []
    for record in records:
        fields = {
            key: value for key, value in record.items() if key not in ("number", "tasks", "attention_tasks")
        }
        visit = Visit(study=study, stored_number=record.get("number"), **fields)
        if visit.state == Visit.State.WORKING:  # its token is valid only on the exporting installation
            visit.state = Visit.State.EXPIRED
        visits.append(visit)
        attention_tasks += [AttentionTask(visit=visit, **task) for task in record.get("attention_tasks", ())]
        for task in record["tasks"]:
            phi_id = None if task["phi_id"] is None else phis[task["phi_id"]].pk
            foreign_keys = {"pair_id": pairs[task["pair_id"]].pk, "phi_id": phi_id}
            tasks.append(DrawingTask(visit=visit, **task | foreign_keys))
    Visit.objects.bulk_create(visits, BATCH_SIZE)
    DrawingTask.objects.bulk_create(tasks, BATCH_SIZE)
    AttentionTask.objects.bulk_create(attention_tasks, BATCH_SIZE)
