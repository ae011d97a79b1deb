"""Starting and deleting experiments. Inputs are snapshotted at the start, so reruns are exact."""

import json
import platform
from collections.abc import Mapping
from copy import deepcopy
from importlib.metadata import version
from typing import Any

from django.db import transaction
from django.db.models import F
from django.template.defaultfilters import pluralize
lazy import xgboost  # for its version: the distribution is named xgboost or xgboost-cpu

from models_app.errors import ConflictError
from models_app.jobs.kinds import RUN_EXPERIMENT
from models_app.models import Dataset, Experiment, ExpertDrawing, Job, Problem
from models_app.models.experiments import INPUT_FILE_KEYS
from models_app.permissions import can_delete_experiment, require_owner
from models_app.selectors.datasets import get_source_dataset, require_columns
from models_app.selectors.problems import get_model_documents, partition_documents, require_prepared
from models_app.services.cleanup import delete_jobs, delete_unreferenced_files
from models_app.storage import save_file
from wixlib.boosting.choices import validate_grid_size
from wixlib.boxes import get_drawn_by
from wixlib.boxes.models import get_origin
from wixlib.errors import InputError
from wixlib.impute.methods import validate_experiment
from wixlib.multilabel import IMPUTERS
from wixlib.multilabel.experiment.choices import PLAN_VERSION
from wixlib.tables import NO_COLUMN
lazy from wixlib.boxes.references import MAX_DRAWINGS
lazy from wixlib.studies.report import Cohort

ORIGIN_ADJECTIVES = {
    "people": "crowd-drawn",
    "simulated": "simulated",
    "mixed": "real and simulated",
    "researcher": "researcher-drawn",
    "pooled": "crowd- and researcher-drawn",
}
MULTILABEL_METRICS = {"hamming": "Hamming loss", "f1": "F1"}


def start_comparison(
    problem: Problem,
    owner: Any,
    *,
    name: str = "",
    drawn_by: str | None = None,
    seed: int | None = None,
    cohort: Cohort | None = None,
    manual_exclusion_counts: Mapping[bool, int] | None = None,
    **parameters: Any,
) -> Experiment:
    """`parameters` are passed to `ComparisonPlan`. Participants that `cohort` excludes are left out.

    `manual_exclusion_counts` has the number of used models that the researcher excluded, by `Phi.simulated`.
    """
    require_prepared(problem)
    validate_grid_size(parameters.get("grid"))
    excluded = (
        {record["participant"] for record in cohort["participants"] if record["excluded"]} if cohort else ()
    )
    documents, excluded_documents = partition_documents(get_model_documents(problem, drawn_by), excluded)
    models = [(document["id"], document) for document in documents]
    parameters = {name: value for name, value in parameters.items() if value is not None}
    if drawn_by in ("mixed", "pooled"):
        parameters["drawn_by"] = drawn_by  # otherwise the plan keeps only the models of one origin
    labels = {pk for pk, _ in models}
    drawings = [drawing for drawing in problem.expert_drawings.defer("model") if drawing.label in labels]
    # Empty if every model is the researcher's or imported. The study's participants are then irrelevant.
    simulated_flags = {bool(model.get("simulated")) for pk, model in models if isinstance(pk, int)}
    exclusion_count = sum((manual_exclusion_counts or {}).get(flag, 0) for flag in simulated_flags)
    with transaction.atomic():
        provenance = {
            "look_number": _record_look(problem),
            "imported_count": sum(drawing.source == ExpertDrawing.Source.IMPORTED for drawing in drawings),
            "unknown_rows": any(drawing.has_unknown_rows for drawing in drawings),
        }
        seed = problem.seed if seed is None else seed
        experiment = create_comparison(
            problem, owner, models, name, seed, parameters, provenance if drawings else None
        )
        if cohort and simulated_flags:
            experiment.inputs["cohort"] = {**cohort, "excluded_models": excluded_documents[:MAX_DRAWINGS]}
        if exclusion_count:
            experiment.inputs["manual_exclusion_count"] = exclusion_count
        experiment.save(update_fields=["inputs"])
    return experiment


def _record_look(problem: Problem) -> int:
    """Count a comparison on the held-out rows, and return its number. Call inside a transaction."""
    rows = Problem.objects.filter(pk=problem.pk)
    rows.update(heldout_look_count=F("heldout_look_count") + 1)
    return rows.values_list("heldout_look_count", flat=True).get()


def create_comparison(
    problem: Problem,
    owner: Any,
    models: list[tuple[int | str, dict[str, Any]]],
    name: str,
    seed: int,
    parameters: dict[str, Any],
    provenance: dict[str, Any] | None = None,
) -> Experiment:
    """Start a comparison of `models`, which are (id, model JSON) pairs.

    `provenance` is for `_add_provenance`, if the researcher drew or imported any of them.
    """
    drawn_by = get_drawn_by(
        get_origin(model.get("simulated"), model.get("researcher")) for _, model in models
    )
    origin = ORIGIN_ADJECTIVES[drawn_by]
    if provenance and provenance["imported_count"] == len(models):
        origin = f"imported {origin}"
    description = f"{len(models):,} {origin} model{pluralize(len(models))}"
    return _create_experiment(
        name=name or f"{problem.target[:100]}: {description} against raw data",
        kind=Experiment.Kind.COMPARISON,
        owner=owner,
        dataset=problem.dataset,
        problem=problem,
        seed=seed,
        parameters={**parameters, "protocol": problem.protocol},
        data_hash=problem.data_hash,
        inputs={
            "split_file": problem.split_file,
            "imputer_file": problem.imputer_file,
            "models_file": save_file("experiments", json.dumps([model for _, model in models]).encode()),
            "model_ids": [pk for pk, _ in models],
            "drawn_by": drawn_by,
            **({"provenance": provenance} if provenance else {}),
            # Copied, because the settings become editable again when the simulated models are deleted.
            "study": {
                "target": problem.target,
                "positive": problem.classes[1] if len(problem.classes) == 2 else "",
                "left_out": [
                    *problem.ignore,
                    *(leak["column"] for leak in problem.leaks if leak["left_out"]),
                ],
                "imputer": problem.imputer,
                "training_rows": problem.training_count,
                "split_seed": problem.seed,
            },
        },
    )


def start_imputation(
    dataset: Dataset, owner: Any, *, name: str = "", seed: int = 0, **parameters: Any
) -> Experiment:
    """`parameters` are passed to `ImputationPlan`."""
    require_columns(dataset, filter(None, [parameters.get("target"), parameters.get("column")]))
    _validate_column_options(dataset, parameters)
    source = get_source_dataset(dataset)
    checked = parameters.keys() & {"target", "no_target", "column", "ignore", "imputations"}
    validate_experiment(source.columns, source.row_count, **{key: parameters[key] for key in checked})
    uploads = {role: upload for role, upload in source.uploads.items() if role in ("file", "target_file")}
    inputs = {"uploads": uploads, "read_options": source.options}
    return _create_table_experiment(
        Experiment.Kind.IMPUTATION, dataset, owner, name, seed, parameters, inputs
    )


def start_multilabel(
    dataset: Dataset, owner: Any, *, name: str = "", seed: int = 0, **parameters: Any
) -> Experiment:
    """`parameters` are passed to `MultiLabelPlan`. `labels` defaults to those that the file declares."""
    labels = parameters.pop("labels", None) or dataset.labels
    require_columns(dataset, labels)
    _validate_column_options(dataset, parameters)
    if not labels:
        raise InputError("Name the label columns, or add the Mulan XML file to the dataset.", field="labels")
    parameters = {key: value for key, value in parameters.items() if value not in ([], "")}
    if dataset.filled_by in IMPUTERS and not parameters.get("imputers"):
        parameters["imputers"] = [dataset.filled_by]
    parameters["labels"] = labels
    return _create_table_experiment(Experiment.Kind.MULTILABEL, dataset, owner, name, seed, parameters)


@transaction.atomic
def rerun_experiment(experiment: Experiment, owner: Any) -> Experiment:
    inputs = deepcopy(experiment.inputs)
    if experiment.problem:
        inputs.get("provenance", {})["look_number"] = _record_look(experiment.problem)
    fields = ("name", "kind", "dataset", "problem", "seed", "parameters", "data_hash")
    return _create_experiment(
        owner=owner, inputs=inputs, **{field: getattr(experiment, field) for field in fields}
    )


@transaction.atomic
def replace_experiment(experiment: Experiment, user: Any, **parameters: Any) -> Experiment:
    """Rerun a failed experiment with other `parameters`, and delete it if `user` may."""
    experiment.parameters |= parameters
    replacement = rerun_experiment(experiment, user)
    if can_delete_experiment(user, experiment):
        delete_experiment(experiment, user)
    return replacement


@transaction.atomic
def delete_experiment(experiment: Experiment, user: Any) -> None:
    if not can_delete_experiment(user, experiment):
        require_owner(user, experiment.dataset, "delete another researcher's experiment")
    job_ids = [experiment.job_id, *experiment.predictions.values_list("job", flat=True)]
    jobs = Job.objects.filter(pk__in=[pk for pk in job_ids if pk])
    if any(job.is_active for job in jobs.select_for_update()):
        raise ConflictError("This experiment has an active job. Cancel it first.")
    files = [experiment.inputs.get(key, "") for key in INPUT_FILE_KEYS]
    files += get_report_files(experiment.report) if experiment.report else []
    files += [name for row in experiment.predictions.values_list("upload", "result_file") for name in row]
    delete_unreferenced_files(experiment.dataset_id, files)
    experiment.delete()
    delete_jobs(jobs)


def get_library_versions() -> dict[str, str]:
    names = ("wixlib", "numpy", "pandas", "scipy", "scikit-learn", "numba")
    versions = {name: version(name) for name in names}
    return {"python": platform.python_version(), **versions, "xgboost": xgboost.__version__}


def get_report_files(document: dict[str, Any]) -> list[str]:
    figure_files = [figure[suffix] for figure in document["figures"] for suffix in ("svg", "png")]
    return [*document["files"].values(), *figure_files]


def _validate_column_options(dataset: Dataset, parameters: dict[str, Any]) -> None:
    require_columns(dataset, [*parameters.get("ignore", []), *parameters.get("include", [])])
    for field in ("group_column", "time_column"):
        if (name := parameters.get(field)) and name != NO_COLUMN:
            require_columns(dataset, [name], field)


def _create_table_experiment(
    kind: Experiment.Kind,
    dataset: Dataset,
    owner: Any,
    name: str,
    seed: int,
    parameters: dict[str, Any],
    inputs: dict[str, Any] | None = None,
) -> Experiment:
    source = get_source_dataset(dataset)
    return _create_experiment(
        name=name or f"{kind.label}: {dataset.name[:150]}",
        kind=kind,
        owner=owner,
        dataset=dataset,
        seed=seed,
        parameters=parameters,
        data_hash=source.data_hash,
        inputs={"table_file": source.table_file, "test_file": source.test_file, **(inputs or {})},
    )


@transaction.atomic
def _create_experiment(**fields: Any) -> Experiment:
    if fields["kind"] == Experiment.Kind.MULTILABEL:
        fields["inputs"] = fields["inputs"] | {"plan_version": PLAN_VERSION}
    job = RUN_EXPERIMENT.start(fields["name"], fields["owner"], fields["dataset"])
    return Experiment.objects.create(job=job, **fields)
