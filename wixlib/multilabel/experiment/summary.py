"""The results as JSON data, from which the findings, tables and figure are built."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wixlib.multilabel.experiment.choices import BLEND_METHODS, get_family, get_metric
from wixlib.multilabel.experiment.selection import ModelSelection
from wixlib.multilabel.metrics import (
    FURTHER_METRICS,
    Metric,
    compute_further_metrics,
    example_f1,
    hamming_loss,
    score_labels,
    score_rows,
)

METRIC_KEYS: dict[Metric, str] = {"hamming": "hamming_loss", "f1": "f1"}
_SCORERS = {"hamming": hamming_loss, "f1": example_f1}


def build_summary(selection: ModelSelection) -> dict[str, Any]:
    design = selection.design
    y_test, best_learner = design.data.labels[design.test_rows], selection.select_learner(design.optimize)
    models = {name: _summarize_model(selection, name, y_test) for name in design.learners}
    tuned_families = dict.fromkeys(family for family, _ in design.runs if design.tune and family != "auto")
    label_scores = score_labels(y_test, selection.get_test_predictions(best_learner))
    fits = [*models.values(), selection.outputs.get("predictor", {})]
    return {
        "train_rows": len(design.train_rows),
        "test_rows": len(design.test_rows),
        "scored_on": "test file" if design.has_test_file else "held-out rows",
        "columns": len(design.data.kinds),
        "labels": design.data.label_names,
        "group_column": design.data.structure.group_column or None,
        "time_column": design.data.structure.time_column or None,
        "leaks": design.data.leaks,
        "imputer": design.imputers[0] if design.missing_mask.any() else None,
        "optimize": design.optimize,
        "seed": design.seed,
        "learner": best_learner,
        **{key: models[best_learner][key] for key in (*METRIC_KEYS.values(), *FURTHER_METRICS)},
        "models": models,
        "constant": {
            key: _SCORERS[metric](y_test, np.broadcast_to(selection.fit_baseline(metric), y_test.shape))
            for metric, key in METRIC_KEYS.items()
        },
        "recommendations": {"time": selection.select_fastest_learner()}
        | {key: selection.select_learner(metric) for metric, key in METRIC_KEYS.items()},
        "grids": {family: _summarize_grid(selection, family) for family in tuned_families},
        "svm_by_imputer": [
            {"learner": name, "imputer": imputer if design.missing_mask.any() else None}
            | _compute_scores(y_test, selection.get_test_predictions(name, imputer), design.test_clusters)
            for name in design.learners
            for family, imputer in design.runs
            if family == get_family(name) and family.startswith("svm")
        ],
        "by_label": {
            label: {"rows": int(support), "precision": _to_json(precision), "recall": _to_json(recall)}
            for label, precision, recall, support in zip(design.data.label_names, *label_scores, strict=True)
        },
        "kernel_landmarks": max(fit.get("landmarks") or 0 for fit in fits) or None,
    }


def _to_json(score: float) -> float | None:
    return None if np.isnan(score) else float(score)


def _compute_scores(y_true: NDArray, y_pred: NDArray, clusters: NDArray | None) -> dict[str, Any]:
    codes = np.arange(len(y_true)) if clusters is None else np.unique_inverse(clusters).inverse_indices
    scores: dict[str, Any] = {}
    for metric, key in METRIC_KEYS.items():
        mean, row_scores = _SCORERS[metric](y_true, y_pred), score_rows(metric, y_true, y_pred)
        sums = np.bincount(codes, row_scores - row_scores.mean())
        margin = float(1.96 * sums.std(ddof=1) * len(sums) ** 0.5 / len(codes)) if len(sums) > 1 else 1.0
        scores |= {key: mean, f"{key}_ci95": [max(mean - margin, 0.0), min(mean + margin, 1.0)]}
    return scores


def _summarize_model(selection: ModelSelection, learner: str, y_test: NDArray) -> dict[str, Any]:
    y_pred = selection.get_test_predictions(learner)
    scores = _compute_scores(y_test, y_pred, selection.design.test_clusters)
    scores |= compute_further_metrics(y_test, y_pred, selection.get_test_scores(learner))
    if learner not in BLEND_METHODS:
        return scores | {"settings": selection.select_params(learner), **selection.get_metadata(learner)}
    weights, bias = selection.fit_weights(learner)
    members = dict(zip(selection.design.get_members(learner), weights.tolist(), strict=True))
    return scores | {"seconds": selection.get_seconds(learner), "weights": members, "bias": bias}


def _summarize_grid(selection: ModelSelection, family: str) -> list[dict[str, Any]]:
    design, entries, learners = selection.design, [], selection.design.get_learners(family)
    best_indices = {get_metric(name, design.optimize): selection.select_grid_index(name) for name in learners}
    for index, predictions in enumerate(selection.get_grid_predictions(family)):
        entry: dict[str, Any] = {"settings": design.get_grid(family)[index]}
        for metric, key in METRIC_KEYS.items():
            row_scores = score_rows(metric, selection.labels, predictions)
            fold_means = np.bincount(design.folds, row_scores) / np.bincount(design.folds)
            entry[key] = {"mean": float(row_scores.mean()), "deviation": float(fold_means.std(ddof=1))}
        entry["best_for"] = [metric for metric, best_index in best_indices.items() if best_index == index]
        entries.append(entry)
    return entries
