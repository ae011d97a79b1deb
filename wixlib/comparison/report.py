"""The comparison's JSON summary and files."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from scipy.special import log_softmax
from sklearn.metrics import confusion_matrix, roc_auc_score

from wixlib.boosting.calibration import predict_labels, to_logits
from wixlib.boosting.inputs import DrawnInputs, iterate_chunks
from wixlib.comparison.arms import CONTROL_ARM, SCORECARD_ARM
from wixlib.comparison.figures import (
    plot_arms,
    plot_contributions,
    plot_curve,
    plot_verdict,
)
from wixlib.comparison.findings import describe_comparison, list_findings
from wixlib.comparison.predictions import PREDICTIONS_STEM, export_predictions
from wixlib.comparison.recipe import PredictorTrainer, export_predictor
from wixlib.comparison.repeats import summarise_repeats
from wixlib.comparison.results import Results, Setup
from wixlib.comparison.statistics import AccuracyMetric, average_over_classes
from wixlib.comparison.tables import Summary, build_tables
from wixlib.comparison.verdict import describe_verdict
from wixlib.experiments import Report, ReportFigure
lazy from wixlib.boxes import BoxScorecard

SUMMARY_RULE_COUNT = 12  # the scorecard's table has every rule

_PLOT_FUNCTIONS = {
    "verdict": plot_verdict,
    "arms": plot_arms,
    "curve": plot_curve,
    "contributions": plot_contributions,
}


def build_report(results: Results, trainer: PredictorTrainer) -> Report:
    scorecard = None
    if SCORECARD_ARM in results.arms:
        scorecard = BoxScorecard.from_json(json.loads(results.outputs[SCORECARD_ARM]["model"]))
    summary = _build_summary(results, scorecard)
    summary["predictor_scores"] = trainer.compute_scores(results)
    summary["findings"] = list_findings(results, summary)
    tables = {table.key: table for table in build_tables(results, summary, scorecard) if table.rows}
    figures = [
        ReportFigure(key, tables[key].title, partial(plot, summary, tables[key].title))
        for key, plot in _PLOT_FUNCTIONS.items()
        if key in tables
    ]
    return Report(summary, summary["findings"], list(tables.values()), figures, _list_files(results, trainer))


def _build_summary(results: Results, scorecard: BoxScorecard | None) -> Summary:
    setup, split, drawings = results.setup, results.setup.split, results.setup.drawings
    runs = [results.summarise_run(), *(results.outputs[f"repeat-{n}"] for n in range(1, setup.repeat_count))]
    predictions = predict_labels(results.arms[results.predictor_arm].margins)
    return {
        "train_rows": len(split.train),
        "test_rows": len(split.heldout),
        "dims_used": len(drawings.columns),
        "models": len(drawings.models),
        "drawn_by": drawings.drawn_by if drawings.models else None,
        "metric": "balanced_accuracy" if setup.is_balanced_metric else "accuracy",
        "arms": {name: _summarise_arm(results, name) for name in results.arms},
        "comparisons": _list_comparisons(results),
        "verdict": results.verdict,
        "scorecard": scorecard and _summarise_scorecard(scorecard),
        "blend_weight": results.blend_weight,
        "confusion": confusion_matrix(
            split.heldout_labels, predictions, labels=range(len(split.classes))
        ).tolist(),
        "repeats": summarise_repeats(runs, setup.can_repeat_split) if len(runs) > 1 else None,
        "encoding": setup.selection.encoding,
        "curve": [{"models": n, **_summarise_accuracy(results, mask)} for n, mask in results.curve.items()],
        "contributions": [
            {
                "model": model_id,
                "x": model.x,
                "y": model.y,
                "accuracy": model.accuracy if model.is_measured else None,
                "stated_accuracy": None if model.is_measured else model.accuracy,
                "share": float(importance),
            }
            for model_id, model, importance in zip(
                setup.model_ids, drawings.models, results.importances, strict=False
            )
        ],
        "predictor": results.predictor_arm,
        "majority_share": results.majority_fraction,
        "target": split.target,
        "classes": list(split.classes),
        "protocol": setup.protocol,
        "learner": setup.learner,
        "search": setup.search if setup.learner == "xgboost" else "grid",
        "imputer": setup.imputer.method if setup.imputer else None,
        "group_column": split.group_column or None,
        "time_column": split.time_column or None,
        "seed": setup.seed,
        "notes": split.notes,
    }


def _list_comparisons(results: Results) -> list[Summary]:
    paired_tests = [
        {
            "first": comparison.first,
            "second": comparison.second,
            "test": "paired",
            "difference": comparison.test.difference,
            "ci95": [comparison.test.low, comparison.test.high],
            "p_value": comparison.test.p_value,
            "adjusted_p": comparison.adjusted_p,
            "clear": comparison.is_significant,
            "sentence": describe_comparison(comparison),
        }
        for comparison in results.comparisons
    ]
    if not (verdict := results.verdict):
        return paired_tests
    randomisation_test = {
        "first": SCORECARD_ARM,
        "second": CONTROL_ARM,
        "test": "randomisation",
        "difference": verdict["difference"],
        "ci95": verdict["difference_ci95"],
        "p_value": verdict["p_value"],
        "adjusted_p": verdict["p_value"],  # it is the primary test, outside Holm's family
        "clear": verdict["clear"],
        "sentence": describe_verdict(verdict),
    }
    return [*paired_tests, randomisation_test]


def _summarise_scorecard(scorecard: BoxScorecard) -> Summary:
    rules = scorecard.get_rules()
    return {
        "intercept": np.ravel(scorecard.intercept_).tolist(),
        "rule_count": len(rules),
        "top_rules": rules.head(SUMMARY_RULE_COUNT).to_dict("records"),
    }


def _summarise_accuracy(results: Results, is_correct: np.ndarray) -> Summary:
    return {
        "accuracy": results.metric.compute_mean(is_correct),
        "ci95": results.metric.compute_interval(is_correct),
    }


def _summarise_arm(results: Results, name: str) -> Summary:
    arm, labels = results.arms[name], results.setup.split.heldout_labels
    params = {member: results.outputs[member]["setting"] for member in arm.weights}
    return _summarise_accuracy(results, arm.is_correct) | {
        "auc": average_over_classes(roc_auc_score, labels, log_softmax(to_logits(arm.margins), axis=0).T),
        "balanced_accuracy": AccuracyMetric(labels).compute_mean(arm.is_correct),
        "cv_accuracy": arm.cv_accuracy,
        "columns": sum(map(results.setup.count_columns, arm.weights)),
        "params": params if len(params) > 1 else next(iter(params.values())),
    }


def _list_files(results: Results, trainer: PredictorTrainer) -> dict[str, Callable[[], bytes]]:
    setup = results.setup
    files: dict[str, Callable[[], bytes]] = {
        "predictor.zip": partial(trainer.export_predictor, results),
        f"{PREDICTIONS_STEM}.parquet": partial(export_predictions, results),
        "drawings.json": lambda: json.dumps(setup.drawings.to_json(), allow_nan=False).encode(),
    }
    if SCORECARD_ARM in results.arms:
        priors = setup.split.class_priors
        manifest = {"weights": [1.0], "intercepts": np.log(priors).tolist(), "thresholds": priors.tolist()}
        members = [results.outputs[SCORECARD_ARM]]
        files["scorecard.zip"] = partial(
            export_predictor, setup, SCORECARD_ARM, manifest, members, setup.split.train
        )
    if setup.drawings.models:
        inputs = DrawnInputs(setup.drawings, setup.selection.encoding or "paper")
        files["matrix.csv"] = partial(_export_matrix, csv.CSVWriter, setup, inputs)
        files["matrix.parquet"] = partial(_export_matrix, parquet.ParquetWriter, setup, inputs)
    return files


def _export_matrix(writer_class: Callable[..., Any], setup: Setup, inputs: DrawnInputs) -> bytes:
    """Write the M×N matrix, training rows first, each row with its subset name and its label."""
    split, models = setup.split, setup.drawings.models
    suffixes = [""] if len(inputs.nominal_mask) == len(models) else [f"_{name}" for name in split.classes]
    feature_fields = [
        (f"{'simulated' if model.simulated else 'model'}_{model_id}{suffix}", pa.float32())
        for model_id, model in zip(setup.model_ids, models, strict=True)
        for suffix in suffixes
    ]
    schema = pa.schema([("rows", pa.string()), ("label", pa.int8()), *feature_fields])
    subsets = [("train", split.train, split.train_labels), ("heldout", split.heldout, split.heldout_labels)]
    sink = pa.BufferOutputStream()
    with writer_class(sink, schema) as writer:
        for name, frame, labels in subsets:
            for chunk in iterate_chunks(frame, len(feature_fields)):
                features = np.asfortranarray(inputs.transform(chunk)).T
                writer.write_table(pa.table([[name] * len(chunk), labels[chunk.index], *features], schema))
    return sink.getvalue().to_pybytes()
