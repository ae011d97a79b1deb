"""Create, update and delete studies."""

from collections.abc import Collection
from copy import copy
from itertools import chain, count
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model, Q

from crowd.models import Study
from crowd.models.studies import DESIGN_FIELDS, STUDY_FIELDS
from crowd.selectors.dry_runs import get_dry_run_design
from crowd.selectors.studies import can_delete_study, get_deletion_blocker, get_locked_settings
from crowd.services.ledger import delete_recruitment
from crowd.services.study_states import lock_study
from crowd.validators import validate_settings
from models_app.errors import ConflictError
from models_app.jobs.states import end_job
from models_app.models import Dataset, ExpertDrawing, Job, Problem
from models_app.permissions import require_owner
from models_app.selectors.problems import get_simulation_jobs, is_outdated
from models_app.selectors.rounds import DRY_RUN_SEQUENCE
from models_app.services.cleanup import delete_jobs
from models_app.services.phis import update_model_counts
from models_app.services.problems import PROBLEM_FIELDS, reset_problem, start_preparation, validate_problem
from models_app.storage import delete_files_on_commit


def create_study(dataset: Dataset, owner: Any, *, name: str = "", **fields: Any) -> Study:
    """Create a draft study, and start the job that selects its plots."""
    problem = Problem(dataset=dataset, **{key: fields.pop(key) for key in PROBLEM_FIELDS if key in fields})
    validate_settings(vars(problem) | fields)
    _require_visible(owner, fields.get("excluded_studies", []))
    validate_problem(problem)
    with transaction.atomic():
        problem.save()
        start_preparation(problem, owner)
        name = name or _get_default_name(dataset)
        return Study.objects.create(name=name, owner=owner, problem=problem, **fields)


def get_or_create_expert_study(dataset: Dataset, owner: Any, target: str, positive: str = "") -> Study:
    """Return the owner's latest study of `target` that has their drawings or is a draft, or a new one."""
    studies = Study.objects.filter(
        owner=owner, problem__dataset=dataset, problem__target=target, problem__positive=positive
    ).order_by("-pk")
    return (
        studies.filter(problem__expert_drawings__source=ExpertDrawing.Source.RESEARCHER).first()
        or studies.filter(state=Study.State.DRAFT).first()
        or create_study(dataset, owner, target=target, positive=positive)
    )


def _require_visible(user: Any, study_ids: Collection[int]) -> None:
    """Excluding a study reveals who took part in it."""
    visible_ids = Study.objects.visible_to(user).filter(pk__in=study_ids).values_list("pk", flat=True)
    if unknown_ids := set(study_ids).difference(visible_ids):
        raise ValidationError({"excluded_studies": f"No study of yours has the ID {min(unknown_ids)}."})


def _get_default_name(dataset: Dataset) -> str:
    existing_names = set(Study.objects.filter(problem__dataset=dataset).values_list("name", flat=True))
    numbered_names = (f"{dataset.name[:190]} ({number})" for number in count(2))
    return next(name for name in chain([dataset.name], numbered_names) if name not in existing_names)


def update_study(study: Study, user: Any, **values: Any) -> bool:
    """Apply `values`, and return whether a job is selecting the plots again.

    A locked setting is accepted if its value is unchanged, and so is a stored value that exceeds a limit.
    """
    problem_changes = _get_changes(study.problem, PROBLEM_FIELDS, values)
    if "target" in problem_changes:
        problem_changes.setdefault("positive", values.get("positive", ""))
    study_changes = _get_changes(study, STUDY_FIELDS + DESIGN_FIELDS, values)
    validate_settings(problem_changes | study_changes)
    _require_visible(user, {*study_changes.get("excluded_studies", ())} - {*study.excluded_studies})
    if problem_changes:
        candidate = copy(study.problem)
        vars(candidate).update(problem_changes)
        validate_problem(candidate, study.problem.ignore)  # reads a file, so outside the transaction
        problem_changes = _get_changes(study.problem, PROBLEM_FIELDS, vars(candidate))
    with transaction.atomic():
        lock_study(study)
        with update_model_counts(study.problem):
            locked = get_locked_settings(study)
            for name in [*problem_changes, *study_changes]:
                if name in locked:
                    raise ConflictError(
                        f"“{name.replace('_', ' ').capitalize()}” cannot change. {locked[name]}"
                    )
            previous_design = get_dry_run_design(study)
            vars(study).update(study_changes)
            study.save(update_fields=study_changes)
            if get_dry_run_design(study) != previous_design:
                _delete_dry_run(study)
            is_restarted = bool(problem_changes) or ("target" not in locked and is_outdated(study.problem))
            if is_restarted:
                _restart_preparation(study, user, problem_changes)
    return is_restarted


def refresh_studies(dataset: Dataset, user: Any) -> None:
    """Select the plots again from the dataset's new table, in each study whose plots are not locked."""
    for study in Study.objects.filter(problem__dataset=dataset).select_related("problem__dataset"):
        with transaction.atomic():
            lock_study(study)
            with update_model_counts(study.problem):
                # A preparation that is running or has failed used the previous table.
                is_current = study.problem.is_ready and not is_outdated(study.problem)
                if not is_current and "target" not in get_locked_settings(study):
                    _restart_preparation(study, user, {})


def _get_changes(instance: Model, fields: tuple[str, ...], values: dict[str, Any]) -> dict[str, Any]:
    return {key: values[key] for key in fields if key in values and values[key] != getattr(instance, key)}


def discard_plots(study: Study) -> None:
    """Undo the preparation of a study whose plots are not locked. The caller holds the locks."""
    study.visits.filter(preview=True).delete()
    study.simulated_participants.all().delete()
    reset_problem(study.problem)


def _restart_preparation(study: Study, user: Any, changes: dict[str, Any]) -> None:
    problem = study.problem
    discard_plots(study)
    vars(problem).update(changes)
    problem.save(update_fields=changes)
    start_preparation(problem, user)


def delete_simulated_models(study: Study) -> int:
    """Cancel dry runs, delete their models and return the count. Experiments keep their own copies."""
    with update_model_counts(study.problem):
        deleted_count = _delete_dry_run(study)
    if is_outdated(study.problem):
        refresh_studies(study.problem.dataset, study.owner)
    return deleted_count


def _delete_dry_run(study: Study) -> int:
    for job in get_simulation_jobs(study.problem).filter(state__in=Job.ACTIVE_STATES):
        end_job(job, Job.State.CANCELLED)
    deleted_count = study.problem.phis.filter(simulated=True, task=None).only("pk").delete()[0]
    # Unlike startswith, regex is case-sensitive on SQLite.
    study.problem.rounds.filter(sequence__regex=f"^{DRY_RUN_SEQUENCE}").delete()
    study.simulated_participants.all().delete()
    return deleted_count


@transaction.atomic
def delete_study(study: Study, user: Any) -> None:
    """Delete the study with its visits, models, jobs and files. The dataset is kept."""
    if not can_delete_study(study, user):
        require_owner(user, study.problem.dataset, "delete another researcher's study")
    lock_study(study)
    problem = study.problem
    with update_model_counts(problem):
        if reason := get_deletion_blocker(study):
            raise ConflictError(f"“{study}” cannot be deleted. {reason}")
        delete_recruitment(study)
        study.visits.all().delete()
        problem.phis.only("pk").delete()
        reset_problem(problem)
    jobs = Job.objects.filter(dataset=problem.dataset_id)
    delete_jobs(jobs.filter(Q(arguments__problem_id=problem.pk) | Q(arguments__study_id=study.pk)))
    delete_files_on_commit(study.archive_file)
    study.delete()
    problem.delete()
