"""The findings, tables, figure and files of the report."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any

lazy from matplotlib.figure import Figure

from wixlib.experiments.report import Cell, Report, ReportFigure, ReportTable
from wixlib.multilabel.experiment.choices import BLEND_METHODS, IMPUTERS, LEARNERS
from wixlib.multilabel.experiment.families import FAMILIES
from wixlib.multilabel.experiment.selection import ModelSelection
from wixlib.multilabel.experiment.summary import METRIC_KEYS, build_summary
from wixlib.multilabel.metrics import FURTHER_METRICS, METRICS
from wixlib.multilabel.predictor import MultiLabelPredictor
from wixlib.tables import Table, to_csv_bytes
from wixlib.tables.messages import format_list, pluralize

Summary = dict[str, Any]
Rows = list[list[Cell]]

_CRITERIA = {"time": "Time is critical", "hamming_loss": "Hamming loss is critical", "f1": "F1 is critical"}
_MARKERS = {"auto": "*", "mlknn": "o", "c45": "^", "forest": "v", "svm": "s", "chain": "P"}
_SCORE_TITLES = list(METRICS.values())
_PARAMETER_TITLES = {
    "s": "Smoothing",
    "confidence": "Confidence",
    "n_estimators": "Trees",
    "max_features": "Columns per split",
    "sharpness": "Sharpness",
}


def build_report(selection: ModelSelection, test: Table | None) -> Report:
    summary = build_summary(selection)
    summary["findings"] = _build_findings(selection, summary)
    files: dict[str, Callable[[], bytes]] = {}
    if "predictor" in selection.outputs:
        archive = selection.outputs["predictor"]["archive"]
        files["predictor.zip"] = lambda: archive
        if test is not None:
            load = partial(MultiLabelPredictor.load, archive)
            files["predictions.csv"] = lambda: to_csv_bytes(load().predict(test.frame, probabilities=True))
    tables = [
        _build_learner_table(summary),
        _build_metric_table(summary),
        _build_recommendation_table(summary),
        *(
            _build_grid_table(family, entries, selection.design.fold_count)
            for family, entries in summary["grids"].items()
        ),
        _build_imputer_table(summary),
        _build_blend_table(summary),
        _build_member_table(summary),
        _build_label_table(summary),
    ]
    figure = ReportFigure("error-against-time", "Error against time", partial(_draw_error_by_time, summary))
    return Report(summary, summary["findings"], [table for table in tables if table.rows], [figure], files)


def _build_findings(selection: ModelSelection, summary: Summary) -> list[str]:
    design, data, baseline = selection.design, selection.design.data, summary["constant"]
    test_count = summary["test_rows"]
    findings = [
        f"{LEARNERS[summary['learner']]} scores a Hamming loss of {summary['hamming_loss']:.4f} and an F1 of "
        f"{summary['f1']:.4f} on {pluralize(test_count, 'test row')}. The constant baseline, which "
        f"predicts the most frequent labels, scores {baseline['hamming_loss']:.4f} and {baseline['f1']:.4f}."
    ]
    if len(design.requested_learners) > 1:
        for criterion, name in summary["recommendations"].items():
            findings.append(f"{_CRITERIA[criterion]}: use {name} ({LEARNERS[name]}).")
    if summary["kernel_landmarks"]:
        findings.append(
            "The kernel matrix would exceed the memory limit, so it was approximated on "
            f"{summary['kernel_landmarks']:,} landmark rows, with any SVM fitted by least squares."
        )
    if summary["imputer"]:
        cells = pluralize(int(design.missing_mask.sum()), "missing numeric value")
        findings.append(f"The {summary['imputer']} imputer, fitted on training rows, filled {cells}.")
        if names := [name for name in data.numeric_columns if data.table.unparsed_rows.get(name)]:
            findings.append(
                f"It also filled the cells of {format_list(names)} that hold text, such as a censored value, "
                "as if they were empty. To keep what they say, replace the text by a number."
            )
    elif not data.is_imputable and data.features[data.numeric_columns].isna().any(axis=None):
        findings.append("The table has too many numeric columns to impute, so the learners received NaN.")
    if unseen_labels := list(compress(summary["labels"], ~(selection.labels == 1).any(axis=0))):
        findings.append(f"No training row has {format_list(unseen_labels)}, so no learner can predict that.")
    if "predictor" in selection.outputs:
        row_count = data.table_row_count
        learner = LEARNERS[summary["learner"]]
        findings.append(f"The predictor is {learner}, trained on all {row_count:,} labelled rows.")
    return findings + data.notes


def _get_scores(model: Summary) -> list[Cell]:
    return [model[key] for key in METRIC_KEYS.values()]


def _build_learner_table(summary: Summary) -> ReportTable:
    rows: Rows = []
    for name, model in summary["models"].items():
        row = [LEARNERS[name]]
        for key in METRIC_KEYS.values():
            row += [model[key], max(abs(bound - model[key]) for bound in model[f"{key}_ci95"])]
        rows.append([*row, model["seconds"]])
    loss, f1 = _get_scores(summary["constant"])
    return ReportTable(
        "learners",
        f"Scores on the {summary['scored_on']}",
        ["Learner", "Hamming loss", "Loss ±", "F1", "F1 ±", "Seconds"],
        [*rows, ["Constant baseline", loss, None, f1, None, None]],
        f"{summary['test_rows']:,} rows not used for imputation, tuning or blending; ± spans a 95% interval. "
        "Seconds are the CPU time to fit with the selected parameters and predict those rows.",
        [list(summary["models"]).index(summary["learner"])],
        decimals=4,
    )


def _build_metric_table(summary: Summary) -> ReportTable:
    models = summary["models"]
    return ReportTable(
        "metrics",
        f"Further metrics on the {summary['scored_on']}",
        ["Learner", *FURTHER_METRICS.values()],
        [[LEARNERS[name], *(model[key] for key in FURTHER_METRICS)] for name, model in models.items()],
        "Lower is better for ranking loss only. It and average precision rank each row's labels by "
        "probability, or by margin for SVMs and blends.",
        [list(models).index(summary["learner"])],
        decimals=4,
    )


def _build_recommendation_table(summary: Summary) -> ReportTable:
    models, columns = summary["models"], ["When", "Use", *_SCORE_TITLES, "Seconds"]
    rows: Rows = [
        [_CRITERIA[criterion], LEARNERS[name], *_get_scores(models[name]), models[name]["seconds"]]
        for criterion, name in summary["recommendations"].items()
        if len(models) > 1
    ]
    note = (
        "Selected by cross-validation on the training rows, so another learner may score better on the "
        f"{summary['scored_on']}. For time: the fastest learner that beats the constant baseline."
    )
    return ReportTable("recommendations", "Recommendations", columns, rows, note, decimals=4)


def _build_grid_table(family: str, entries: list[Summary], fold_count: int) -> ReportTable:
    rows: Rows = [
        [
            *(f"{value:g}" for value in entry["settings"].values()),
            *(entry[key][name] for key in METRIC_KEYS.values() for name in ("mean", "deviation")),
            ", ".join(METRICS[metric] for metric in entry["best_for"]),
        ]
        for entry in entries
    ]
    return ReportTable(
        f"grid-{family}",
        f"{FAMILIES[family].title}: {fold_count}-fold cross-validation",
        [
            *(_PARAMETER_TITLES.get(name, name) for name in entries[0]["settings"]),
            *(title + suffix for title in _SCORE_TITLES for suffix in ("", " SD")),
            "Best for",
        ],
        rows,
        "Mean and standard deviation over the folds. The score of the selected parameters is optimistic.",
        [index for index, entry in enumerate(entries) if entry["best_for"]],
        decimals=4,
    )


def _build_imputer_table(summary: Summary) -> ReportTable:
    rows: Rows = [
        [LEARNERS[entry["learner"]], IMPUTERS.get(entry["imputer"], "None needed"), *_get_scores(entry)]
        for entry in summary["svm_by_imputer"]
    ]
    note = f"Each is tuned with its own imputer, then scored on the {summary['scored_on']}."
    if not summary["imputer"]:
        note = "No numeric values were imputed, so there are no imputers to compare."
    columns = ["Learner", "Imputer", *_SCORE_TITLES]
    return ReportTable("svm-by-imputer", "SVM by imputer", columns, rows, note, decimals=4)


def _build_blend_table(summary: Summary) -> ReportTable:
    columns, rows = ["Blend", "Weights", "Bias", *_SCORE_TITLES], []
    for name, model in summary["models"].items():
        if name in BLEND_METHODS:
            weights = ", ".join(f"{member} {weight:.2f}" for member, weight in model["weights"].items())
            rows.append([LEARNERS[name], weights, f"{model['bias']:.2f}", *_get_scores(model)])
    note = f"Weights are fitted on out-of-fold predictions, and scores are from the {summary['scored_on']}."
    return ReportTable("blends", "Blends", columns, rows, note, decimals=4)


def _build_member_table(summary: Summary) -> ReportTable:
    weights = (model["weights"] for name, model in summary["models"].items() if name.startswith("auto"))
    rows: Rows = [[name.capitalize(), weight] for name, weight in next(weights, {}).items()]
    return ReportTable("auto-members", "AutoBlend's members", ["Member", "Weight"], rows, decimals=2)


def _build_label_table(summary: Summary) -> ReportTable:
    rows: Rows = [[label, *scores.values()] for label, scores in summary["by_label"].items()]
    title, columns = f"{LEARNERS[summary['learner']]}, by label", ["Label", "Support", "Precision", "Recall"]
    return ReportTable("labels", title, columns, rows, f"On the {summary['scored_on']}.")


def _get_error(scores: Summary, key: str) -> float:
    return 1 - scores[key] if key == "f1" else scores[key]


def _draw_error_by_time(summary: Summary, figure: Figure) -> None:
    models, panels = summary["models"], figure.subplots(1, 2, sharex=True)
    seconds = {name: max(model["seconds"], 1e-3) for name, model in models.items()}
    for axes, (metric, key) in zip(panels, METRIC_KEYS.items(), strict=True):
        for name, model in models.items():
            marker, error = _MARKERS.get(name.partition("-")[0], "D"), _get_error(model, key)
            axes.plot(seconds[name], error, marker, markersize=10 if marker == "*" else 6, label=name)
        axes.axhline(_get_error(summary["constant"], key), color="grey", linestyle="--", label="baseline")
        axes.set(xscale="log", xlabel="Seconds to train and predict")
        axes.set_ylabel(METRICS[metric] if metric == "hamming" else "1 − F1")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(axis="x", which="minor", labelbottom=False)
    panels[0].set_xlim(min(seconds.values()) / 3.2, max(seconds.values()) * 3.2)
    handles, names = panels[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=4, fontsize="small")
