"""Reading stored reports, and tabulating several experiments side by side."""

import json
from collections.abc import Sequence
from typing import Any

from models_app.models import Experiment, Phi
from models_app.selectors.expert_drawings import render_model
from models_app.selectors.problems import get_task
from models_app.storage import read_file
from wixlib.experiments import ReportTable
from wixlib.experiments.report import get_numeric_column_mask


def get_report_tables(experiment: Experiment) -> list[ReportTable]:
    return [ReportTable(**table) for table in experiment.report["tables"]] if experiment.report else []


def get_rule_cards(experiment: Experiment) -> list[dict[str, Any]]:
    """Return the scorecard's strongest rules, with the plot of each drawing that still exists."""
    scorecard = experiment.report and experiment.report["summary"].get("scorecard")
    cards = [dict(rule) for rule in scorecard["top_rules"]] if scorecard else []
    phis = Phi.objects.filter(problem=experiment.problem_id).select_related("pair__problem")
    local_ids = dict(zip(experiment.reported_model_ids, experiment.inputs.get("model_ids", []), strict=True))
    expert_cards = [card for card in cards if isinstance(card["drawing"], str)]
    phi_cards = [card for card in cards if card not in expert_cards]
    phi_by_id = phis.in_bulk([local_ids.get(card["drawing"], 0) for card in phi_cards])
    for card in phi_cards:
        if phi := phi_by_id.get(local_ids.get(card["drawing"], 0)):
            card["model_id"] = phi.pk
            view = get_task(phi.pair, phi.task_seed).get_view()
            card["plot_json"] = json.dumps({"view": view, "boxes": [phi.boxes[card["box"] - 1]]})
    if expert_cards:
        _add_expert_plots(experiment, expert_cards)
    return cards


def _add_expert_plots(experiment: Experiment, cards: list[dict[str, Any]]) -> None:
    """Plot the experiment's own copy of each drawing, because the researcher may have edited it since."""
    problem, inputs = experiment.problem, experiment.inputs
    documents = {document.get("id"): document for document in json.loads(read_file(inputs["models_file"]))}
    for card in cards:
        card["is_expert"] = True
        if problem and problem.split_file == inputs["split_file"]:
            view, boxes = render_model(problem, documents[card["drawing"]], card["box"])
            card["plot_json"] = json.dumps({"view": view, "boxes": boxes})


def export_report(experiment: Experiment) -> bytes:
    """Return report.json: the report with its provenance."""
    report = experiment.report or {}
    document = {
        "format": report["format"],
        "name": experiment.name,
        "kind": experiment.kind,
        "seed": experiment.seed,
        "parameters": experiment.parameters,
        "data_hash": experiment.data_hash,
        "study_settings": experiment.inputs.get("study"),
        "drawn_by": experiment.inputs.get("drawn_by"),
        "model_ids": experiment.inputs.get("model_ids", []),
        "versions": experiment.versions,
        **{key: report[key] for key in ("summary", "findings", "tables")},
    }
    return json.dumps(document, indent=1, ensure_ascii=False).encode()


def describe_settings(experiment: Experiment) -> dict[str, str]:
    """Return the experiment's inputs and parameters as display text, by label."""
    settings = {"Dataset": experiment.dataset.name, "Data hash": experiment.data_hash[:12]}
    if experiment.problem_id:
        settings["Models"] = f"{len(experiment.inputs['model_ids']):,}"
        settings["Drawn by"] = experiment.inputs["drawn_by"]
    settings["Seed"] = str(experiment.seed)
    for name, value in (experiment.inputs.get("study", {}) | experiment.parameters).items():
        if value not in (None, "", []):
            settings[name.replace("_", " ").capitalize()] = _format_value(value)
    return settings


def build_settings_table(experiments: Sequence[Experiment]) -> ReportTable:
    rows = _join_columns([describe_settings(experiment) | experiment.versions for experiment in experiments])
    differing_indices = [index for index, row in enumerate(rows) if len(set(row[1:])) > 1]
    headers = ["Setting", *_get_headers(experiments)]
    return ReportTable("settings", "Settings", headers, rows, "Marked rows differ.", differing_indices)


def build_score_tables(experiments: Sequence[Experiment]) -> list[ReportTable]:
    """Return one table per metric in the experiments' first tables, with one column per experiment."""
    metrics: dict[tuple[str, str], list[dict[str, Any]]] = {}
    decimals = 0
    for experiment_index, experiment in enumerate(experiments):
        for table in get_report_tables(experiment)[:1]:
            decimals = max(decimals, table.decimals)
            for index, is_numeric in enumerate(get_numeric_column_mask(table)):
                if is_numeric and index:
                    key = (table.columns[0], table.columns[index])
                    columns = metrics.setdefault(key, [{} for _ in experiments])
                    columns[experiment_index] = {str(row[0]): row[index] for row in table.rows}
    headers = _get_headers(experiments)
    return [
        ReportTable(f"scores-{number}", metric, [label, *headers], _join_columns(columns), decimals=decimals)
        for number, ((label, metric), columns) in enumerate(metrics.items(), start=1)
    ]


def _get_headers(experiments: Sequence[Experiment]) -> list[str]:
    return [f"No. {experiment.display_id}" for experiment in experiments]


def _join_columns(columns: list[dict[str, Any]]) -> list[list[Any]]:
    """Outer-join the columns on their keys, in order of first appearance."""
    keys = dict.fromkeys(key for column in columns for key in column)
    return [[key, *(column.get(key) for column in columns)] for key in keys]


def _format_value(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return "; ".join(f"{key} {_format_value(item)}" for key, item in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
