"""Import a drawings file into a study, without holding out a row that the drawings were made on."""

from dataclasses import replace
from typing import Any

import numpy as np
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.urls import reverse
lazy import pandas as pd

from crowd.job_kinds import IMPORT_DRAWINGS
from crowd.models import Study
from crowd.selectors.studies import get_locked_settings
from crowd.services.studies import discard_plots
from crowd.services.study_states import lock_study
from models_app.errors import ConflictError
from models_app.models import ExpertDrawing, Job, Problem
from models_app.selectors import datasets
from models_app.selectors.expert_drawings import get_imported_drawings
from models_app.selectors.problems import is_outdated, read_training_split, require_prepared
from models_app.services.cleanup import sanitize_json
from models_app.services.phis import update_model_counts
from models_app.services.problems import Preparation, compute_preparation, save_preparation
from models_app.storage import delete_files, read_file, save_file
from wixlib.boxes import Drawings
from wixlib.boxes.drawings import MAX_BYTES
from wixlib.boxes.imports import (
    align_drawings,
    has_other_rows,
    have_different_axes,
    measure_drawings,
    validate_drawings,
)
from wixlib.errors import InputError
from wixlib.progress import ProgressCallback
from wixlib.tables import Split

MAX_IMPORTED_DRAWINGS = 2000


def start_drawings_import(study: Study, user: Any, file: File) -> Job:
    """Validate the file against the study, and start the job that imports it."""
    require_prepared(study.problem)
    content = file.read(MAX_BYTES + 1)
    try:
        _validate_file(Drawings.load(content), study.problem)
    except InputError as error:
        raise InputError(str(error), field="file") from None
    title, upload = f"Import the drawings in {file.name}", save_file("uploads", content)
    return IMPORT_DRAWINGS.start(title, user, study.problem.dataset, study_id=study.pk, upload=upload)


def _validate_file(drawings: Drawings, problem: Problem) -> None:
    split = read_training_split(problem.training_file)
    max_count = MAX_IMPORTED_DRAWINGS - get_imported_drawings(problem).count()
    if not 1 <= len(drawings.models) <= max_count:
        raise InputError(
            f"Expected 1 to {max_count:,} used models in the file, got {len(drawings.models):,}."
        )
    validate_drawings(drawings, split)
    if not drawings.fingerprints and have_different_axes(drawings, align_drawings(drawings, split)):
        raise InputError(
            "These drawings were made on other training rows, which the file does not identify, so they "
            "could be held out here. Export the drawings again, or use the seed and size of their study."
        )


def run_drawings_import(job: Job, progress: ProgressCallback) -> dict[str, Any]:
    study = Study.objects.with_problem().filter(pk=job.arguments["study_id"]).first()
    upload = job.arguments["upload"]
    if study is None or not study.problem.is_ready:
        raise ConflictError("The study was changed or deleted before the drawings were imported.")
    if "imported_count" not in job.arguments:
        if not default_storage.exists(upload):
            raise InputError("The uploaded file no longer exists. Upload it again.")
        _import_drawings(study, Drawings.load(read_file(upload)), job, progress)
    delete_files(upload)
    page = reverse("study-imported-drawings", args=[study.pk])
    return {"study_id": study.pk, "imported_count": job.arguments["imported_count"], "page": page}


def _import_drawings(study: Study, drawings: Drawings, job: Job, progress: ProgressCallback) -> None:
    problem, preparation = study.problem, None
    training_file, split = problem.training_file, read_training_split(problem.training_file)
    if _needs_new_split(drawings, problem, split):
        _require_unlocked(study)
        preparation = compute_preparation(problem, progress, drawings.fingerprints)
        split = preparation.split
    progress(0.7, "Measuring the drawings")
    rows = [
        ExpertDrawing(
            problem=problem,
            source=ExpertDrawing.Source.IMPORTED,
            # A participant of the file must not be taken for the participant of this study with that number.
            model=sanitize_json(
                replace(model, id=None, participant=model.participant and f"I{model.participant}").to_json()
            ),
            has_unknown_rows=drawings.fingerprints is None,
        )
        for model in measure_drawings(drawings, split, problem.protocol)
    ]
    _save_drawings(study, rows, training_file, preparation, job)


@transaction.atomic
def _save_drawings(
    study: Study, rows: list[ExpertDrawing], training_file: str, preparation: Preparation | None, job: Job
) -> None:
    """Skip the drawings that an earlier import stored, so that a repeated upload or job adds none."""
    lock_study(study)
    with update_model_counts(study.problem):
        if study.problem.training_file != training_file:
            raise ConflictError("The study's plots were changed during the import. Retry it.")
        if preparation:
            _require_unlocked(study)
            discard_plots(study)
            save_preparation(study.problem, preparation)
        stored = [_get_identity(row) for row in get_imported_drawings(study.problem)]
        created = ExpertDrawing.objects.bulk_create(row for row in rows if _get_identity(row) not in stored)
    job.arguments["imported_count"] = len(created)
    job.save(update_fields=["arguments"])


def _get_identity(drawing: ExpertDrawing) -> list[Any]:
    return [drawing.model.get(key) for key in ("x", "y", "conditions", "boxes", "participant")]


def _needs_new_split(drawings: Drawings, problem: Problem, split: Split) -> bool:
    """Return whether the drawings were made on a row of the table that is not one of the training rows."""
    fingerprints = drawings.fingerprints
    if fingerprints is None or fingerprints == split.fingerprints:
        return False
    if is_outdated(problem):  # the current table does not tell which rows are held out
        return True
    source = datasets.get_source_dataset(problem.dataset)
    frame = datasets.read_table(source.table_file).frame
    if test := datasets.read_test_table(source.test_file):
        combined = pd.concat([frame, test.frame], ignore_index=True)
        if fingerprints.match_rows(combined, np.arange(len(frame)))[len(frame) :].any():
            raise InputError("These drawings were made on rows of the dataset's test file.")
    return has_other_rows(fingerprints, split, frame)


def _require_unlocked(study: Study) -> None:
    if reason := get_locked_settings(study).get("target"):
        raise ConflictError(
            "These drawings were made on rows that this study holds out, and its split cannot change. "
            f"{reason} A new study can import them."
        )


def delete_imported_drawings(study: Study) -> int:
    """Return the count. Experiments keep their own copies."""
    with update_model_counts(study.problem):
        return get_imported_drawings(study.problem).delete()[0]


def get_latest_import(study: Study) -> Job | None:
    jobs = Job.objects.filter(dataset=study.problem.dataset_id, kind=IMPORT_DRAWINGS.name)
    return jobs.filter(arguments__study_id=study.pk).order_by("pk").last()
