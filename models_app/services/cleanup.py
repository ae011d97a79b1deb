"""Deleting jobs and unreferenced files, and sanitizing JSON before it is stored."""

import math
from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from models_app.models import Dataset, Experiment, Job, JobStep, Problem
from models_app.models.experiments import INPUT_FILE_KEYS
from models_app.storage import delete_files, delete_files_on_commit


def delete_jobs(jobs: QuerySet[Job]) -> None:
    delete_files_on_commit(*JobStep.objects.filter(job__in=jobs).values_list("output", flat=True))
    jobs.delete()


def delete_unreferenced_files(dataset_id: Any, names: Iterable[str]) -> None:
    """After commit, delete those files to which no dataset, problem or experiment refers."""

    def delete() -> None:
        # Filled copies share their source's files.
        source_id = (
            Dataset.objects.filter(pk=dataset_id).values_list("source", flat=True).first() or dataset_id
        )
        datasets = Dataset.objects.filter(Q(pk=source_id) | Q(source=source_id))
        problems = Problem.objects.filter(dataset__in=datasets)
        experiments = Experiment.objects.filter(dataset__in=datasets)
        references = [
            *datasets.values_list("table_file", "test_file"),
            *problems.values_list("split_file", "imputer_file"),
            *experiments.values_list(*(f"inputs__{key}" for key in INPUT_FILE_KEYS)),
        ]
        delete_files(*set(names).difference(*references))

    transaction.on_commit(delete, robust=True)


def sanitize_json(value: Any) -> Any:
    """Replace NaN and infinity, which JSON lacks, and NUL, which PostgreSQL rejects."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {sanitize_json(key): sanitize_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [sanitize_json(item) for item in value]
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value
