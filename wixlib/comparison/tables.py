"""The tables of a comparison's report."""

from typing import Any

import numpy as np

from wixlib.boosting.choices import LEARNERS
from wixlib.comparison.arms import CONTROL_ARM, DRAWN_BY_CHOICES, SCORECARD_ARM
from wixlib.comparison.figures import (
    get_metric_label,
)
from wixlib.comparison.findings import IMBALANCE_THRESHOLD
from wixlib.comparison.repeats import build_repeats_table
from wixlib.comparison.results import Results
from wixlib.experiments import ReportTable
from wixlib.experiments.report import Cell
lazy from wixlib.boxes import BoxScorecard

type Summary = dict[str, Any]

INTERVAL_COLUMNS = ("95% low", "95% high")


def _get_bounds(entry: Summary) -> list[Cell]:
    return entry["ci95"] or [None, None]


def build_tables(results: Results, summary: Summary, scorecard: BoxScorecard | None) -> list[ReportTable]:
    setup, arms, tests, curve = results.setup, summary["arms"], summary["comparisons"], summary["curve"]
    # A table or figure may be exported alone, so each title states the provenance.
    suffix = f", drawn by {DRAWN_BY_CHOICES[summary['drawn_by']]}" if summary["models"] else ""
    metric_label, metrics = get_metric_label(summary), {"auc": "AUC"}
    if not setup.is_balanced_metric and results.majority_fraction > IMBALANCE_THRESHOLD:
        metrics["balanced_accuracy"] = "Balanced accuracy"
    training = "Fitted" if list(arms) == [SCORECARD_ARM] else f"Learner: {LEARNERS[setup.learner]}, tuned"
    table_2_rows = []
    if {"raw_used", "paper"} <= arms.keys():
        sizes = [summary["train_rows"], summary["test_rows"], summary["dims_used"]]
        table_2_rows = [[*sizes, arms["raw_used"]["accuracy"], summary["models"], arms["paper"]["accuracy"]]]
    ranked_models = sorted(
        zip(setup.drawings.models, summary["contributions"], strict=False), key=lambda pair: -pair[1]["share"]
    )
    accuracy_columns = {
        key: label
        for key, label in {"accuracy": "Test accuracy", "stated_accuracy": "Stated accuracy"}.items()
        if any(entry[key] is not None for entry in summary["contributions"])
    }
    return [
        ReportTable(
            "arms",
            f"Held-out {metric_label.lower()}{suffix}",
            ["Arm", "Input", metric_label, *INTERVAL_COLUMNS, *metrics.values()],
            [
                [
                    name,
                    setup.selection.describe_arm(name),
                    arm["accuracy"],
                    *_get_bounds(arm),
                    *map(arm.get, metrics),
                ]
                for name, arm in arms.items()
            ],
            f"{training} on {summary['train_rows']:,} rows and scored on "
            f"{summary['test_rows']:,}. The saved predictor takes its inputs from {summary['predictor']}.",
            marked=[list(arms).index(summary["predictor"])],
        ),
        ReportTable(
            "table-2",
            f"The paper's Table 2 row{suffix}",
            ["M′", "M−M′", "D′", "Data", "N", "Features"],
            table_2_rows,
            "M′ training rows, M−M′ held-out rows, D′ columns drawn on, N models. "
            "Data is the accuracy of raw_used, and Features that of paper.",
        ),
        *([build_repeats_table(summary["repeats"], suffix)] if summary["repeats"] else []),
        *([_build_verdict_table(summary["verdict"], suffix)] if summary["verdict"] else []),
        _build_predictor_table(summary["predictor_scores"], suffix),
        ReportTable(
            "confusion",
            f"Confusion matrix of {summary['predictor']}{suffix}",
            ["Actual class", *(f"Predicted {name}" for name in summary["classes"])],
            [[name, *counts] for name, counts in zip(summary["classes"], summary["confusion"], strict=True)],
            "Held-out rows, predicted under equal class priors.",
        ),
        *([_build_scorecard_table(scorecard, suffix)] if scorecard else []),
        ReportTable(
            "tests",
            f"Tests{suffix}",
            ["Arm", "Against", "Difference", *INTERVAL_COLUMNS, "p", "Adjusted p"],
            [
                [t["first"], t["second"], t["difference"], *_get_bounds(t), t["p_value"], t["adjusted_p"]]
                for t in tests
            ],
            f"The test against {CONTROL_ARM} is the randomisation test, and its difference is in log loss "
            "per drawing. The others are paired on the held-out rows and Holm-adjusted; they do not cover "
            "the variance of the training rows or the drawings.",
            marked=[index for index, test in enumerate(tests) if test["clear"]],
        ),
        ReportTable(
            "curve",
            f"Accuracy against the number of models{suffix}",
            ["Models", metric_label, *INTERVAL_COLUMNS],
            [[point["models"], point["accuracy"], *_get_bounds(point)] for point in curve if len(curve) > 1],
            f"The {summary['encoding']} arm on the earliest models, at the setting chosen for all of them.",
        ),
        ReportTable(
            "contributions",
            f"Each model's contribution{suffix}",
            ["Model", "x", "y", "Boxes", *accuracy_columns.values(), "Share"],
            [
                [
                    entry["model"],
                    model.x,
                    model.y,
                    len(model.boxes),
                    *map(entry.get, accuracy_columns),
                    entry["share"],
                ]
                for model, entry in ranked_models
            ],
            f"Normalised importance in the {summary['encoding']} arm. Correlated models divide a share."
            + " A stated accuracy came with the drawing and is not verified."
            * ("stated_accuracy" in accuracy_columns),
        ),
        ReportTable(
            "settings",
            f"Settings chosen by cross-validation{suffix}",
            ["Arm", "Columns", "Setting", "Cross-validated accuracy"],
            _list_setting_rows(results),
            "These accuracies are optimistic for the drawn arms, whose drawings were made on the same rows.",
        ),
    ]


def _build_verdict_table(verdict: Summary, suffix: str) -> ReportTable:
    labels = {"random": "random boxes", "crowd": "the drawings", "machine": "the machine drawer"}
    return ReportTable(
        "verdict",
        f"Between chance and the machine drawer{suffix}",
        ["Boxes", "Gain per drawing", "Scorecard's balanced accuracy", "Scorecard's log loss"],
        [
            [label, *(verdict[key][name] for key in ("gain", "accuracy", "log_loss"))]
            for name, label in labels.items()
        ],
        f"The first {verdict['drawings']:,} drawings, on {verdict['rows']:,} held-out rows. Gain is the "
        "decrease in log loss from adding one drawing to those of earlier rounds. Random boxes pass the same "
        f"gate on the same plots. The interval resamples {verdict['resampled']}.",
        decimals=4,
        marked=[1],
    )


def _build_predictor_table(scores: Summary, suffix: str) -> ReportTable:
    columns = {"threshold": "Threshold", "accuracy": "Accuracy", "precision": "Precision", "recall": "Recall"}
    columns |= {"pr_auc": "PR-AUC", "auc": "AUC", "train_rows": "Trained on", "test_rows": "Scored on"}
    keys = [key for key in columns if scores[key] is not None]
    return ReportTable(
        "predictor",
        f"The predictor's recipe on unseen rows{suffix}",
        [columns[key] for key in keys],
        [[scores[key] for key in keys]],
        f"The saved predictor has the same members ({', '.join(scores['members'])}), weights and "
        f"threshold, and is trained on all {scores['saved_train_rows']:,} labelled rows."
        + " Precision, recall and the areas are means over the classes."
        * (scores["threshold"] is None),
    )


def _build_scorecard_table(scorecard: BoxScorecard, suffix: str) -> ReportTable:
    rules = scorecard.get_rules()
    weight_columns = [name for name in rules if name.startswith("weight_")] or ["weight"]
    columns = ["rule", "label", *weight_columns, "support", "drawing", "box"]
    intercepts = np.ravel(scorecard.intercept_).tolist()
    return ReportTable(
        "scorecard",
        f"Scorecard{suffix}",
        [name[0].upper() + name[1:].replace("_", " ", 1) for name in columns],
        [["every row", None, *intercepts, 1.0, None, None], *rules[columns].to_dict("split")["data"]],
        "A row's log odds, under equal class priors, are the sum of the weights of the rules that it "
        "matches. Support is the fraction of training rows that match.",
    )


def _list_setting_rows(results: Results) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for name, arm in results.arms.items():
        for member in arm.weights if name != SCORECARD_ARM else ():
            output = results.outputs[member]
            params = ", ".join(f"{key} {value:g}" for key, value in output["setting"].items())
            label = name if len(arm.weights) == 1 else f"{name}: {member}"
            rows.append([label, results.setup.count_columns(member), params, output["accuracy"]])
    return rows
