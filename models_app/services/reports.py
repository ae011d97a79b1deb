"""Running an experiment: building its plan, and saving the report."""

import json
from dataclasses import asdict, replace
from functools import partial
from typing import cast

from django.template.defaultfilters import pluralize

from models_app.models import Experiment, Job
from models_app.selectors.datasets import get_source_dataset, read_table, read_test_table
from models_app.services.cleanup import sanitize_json
from models_app.services.experiments import get_library_versions, get_report_files
from models_app.services.imports import read_upload_cells
from models_app.storage import delete_files, read_file, save_atomically
from wixlib.boxes import Drawings, DrawnModel
from wixlib.experiments import Plan, Report
from wixlib.tables import ReadOptions, Split
lazy from wixlib.boosting import ComparisonPlan
lazy from wixlib.experiments.figures import render_figure
lazy from wixlib.impute import FittedImputer, ImputationPlan
lazy from wixlib.multilabel import MultiLabelPlan
lazy from wixlib.studies.report import add_cohort, add_manual_exclusions

REPORT_FORMAT_VERSION = 1


def build_plan(experiment: Experiment) -> Plan:
    inputs, options = experiment.inputs, {"seed": experiment.seed, **experiment.parameters}
    if experiment.kind == Experiment.Kind.IMPUTATION:
        # The filled file repeats the upload's text. A later import may have replaced a target file.
        uploads = inputs.get("uploads", {})
        if uploads and uploads.items() <= get_source_dataset(experiment.dataset).uploads.items():
            options["load_source"] = partial(
                read_upload_cells, uploads, ReadOptions(**inputs["read_options"])
            )
        return ImputationPlan(read_table(inputs["table_file"]), **options)
    if experiment.kind == Experiment.Kind.MULTILABEL:
        test = read_test_table(inputs["test_file"])
        plan_version = inputs.get("plan_version", 1)
        return MultiLabelPlan(read_table(inputs["table_file"]), test=test, version=plan_version, **options)
    split = Split.from_bytes(read_file(inputs["split_file"]))
    documents = json.loads(read_file(inputs["models_file"]))
    models = [
        replace(DrawnModel.from_json(model), id=pk)
        for pk, model in zip(experiment.reported_model_ids, documents, strict=True)
    ]
    imputer = FittedImputer.from_bytes(read_file(inputs["imputer_file"])) if inputs["imputer_file"] else None
    return ComparisonPlan(split, Drawings.of(split, models), imputer=imputer, **options)


def save_report(job: Job, report: Report) -> dict[str, int]:
    if exclusion_count := job.experiment.inputs.get("manual_exclusion_count"):
        report = add_manual_exclusions(report, exclusion_count)
    if cohort := job.experiment.inputs.get("cohort"):
        excluded_models = list(map(DrawnModel.from_json, cohort["excluded_models"]))
        report = add_cohort(
            report, cohort, cast(ComparisonPlan, build_plan(job.experiment)).setup, excluded_models
        )
    if provenance := job.experiment.inputs.get("provenance"):
        report = _add_provenance(report, **provenance)
    with save_atomically("experiments") as save:
        figures = [
            {"key": figure.key, "title": figure.title}
            | {suffix: save(render_figure(figure, suffix)) for suffix in ("svg", "png")}
            for figure in report.figures
        ]
        # A CSV file is many times larger than its Parquet equivalent, so it is generated on download.
        # Only filled.csv holds more than its equivalent: the text of the observed cells.
        files = {
            name: save(get_content())
            for name, get_content in report.files.items()
            if name == "filled.csv"
            or not (name.endswith(".csv") and name.removesuffix(".csv") + ".parquet" in report.files)
        }
    document = {
        "format": REPORT_FORMAT_VERSION,
        "summary": report.summary,
        "findings": report.findings,
        "tables": [asdict(table) for table in report.tables],
        "figures": figures,
        "files": files,
    }
    pending = Experiment.objects.filter(job=job, report__isnull=True)
    if not pending.update(report=sanitize_json(document), versions=get_library_versions()):
        delete_files(*get_report_files(document))
    return {"experiment_id": job.experiment.pk}


def _add_provenance(report: Report, look_number: int, imported_count: int, unknown_rows: bool) -> Report:
    """Add what only the site knows: how often the held-out rows were scored, and what was imported."""
    findings = [
        f"The researcher has looked at the held-out rows {look_number:,} time{pluralize(look_number)}, "
        "counting this comparison."
    ]
    if look_number > 1:
        findings[0] += " Drawings that were changed after a look may be tuned to them, and score too high."
    if imported_count:
        findings.append(
            f"Models imported from a file: {imported_count:,}. Their accuracies were measured again."
        )
    if unknown_rows:
        findings[-1] += (
            " A file did not identify the rows that it was drawn on. If any is held out here, the drawn "
            "arms' scores are optimistic."
        )
    findings = [report.findings[0], *findings, *report.findings[1:]]
    summary = report.summary | {"heldout_looks": look_number, "findings": findings}
    return replace(report, summary=summary, findings=findings)
