"""The results as sentences, none of which claims more than its test supports."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from wixlib.boosting.calibration import predict_labels
from wixlib.comparison.arms import BLEND_ARM, DRAWN_BY_CHOICES, ORIGINS, SCORECARD_ARM
from wixlib.comparison.repeats import describe_repeats
from wixlib.comparison.results import Comparison, Results, Setup
from wixlib.comparison.statistics import ALPHA, PairedTest, compute_wilson_interval
from wixlib.comparison.verdict import describe_verdict
from wixlib.tables import Split, as_numbers, find_leaks
from wixlib.tables.messages import format_list
lazy from wixlib.boxes import BoxScorecard

IMBALANCE_THRESHOLD = 0.55  # majority fraction above which accuracy alone misleads
EARLY_RULE_COUNT = 3
OVERLAP_SAMPLE_ROWS = 10_000
OVERLAP_TOLERANCE = 0.05  # a test file's different class prior can shift the baseline duplicate rate

_ARM_DESCRIPTIONS = {
    "raw_used": "the columns that were drawn on",
    "raw_all": "all the raw columns",
    "paper": "the paper's features",
    "signed": "signed features",
    "soft": "soft features",
    BLEND_ARM: "soft features blended with the raw columns",
    SCORECARD_ARM: "the scorecard's rules",
}


def list_findings(results: Results, summary: dict[str, Any]) -> list[str]:
    """Return the result, then warnings, provenance, paired tests and the rest."""
    setup = results.setup
    findings = [describe_verdict(results.verdict) if results.verdict else _describe_best_arm(summary)]
    findings += list_leak_warnings(setup.split)
    if setup.is_from_other_split:
        findings.append(
            "These drawings were made on other training rows, which their file does not identify. If any of "
            "those are held out here, the drawn arms' scores are optimistic: export the drawings again, or "
            "use the seed, training size and imputer of their study."
        )
    findings.append(_describe_provenance(setup))
    if results.blend_weight is not None:
        effect = "" if results.blend_weight else ", so it is the raw model and is not tested against it"
        findings.append(
            f"The blend {BLEND_ARM} gave the drawings {results.blend_weight:.0%} of its weight{effect}."
        )
    findings += map(describe_comparison, results.comparisons)
    if summary["repeats"]:
        findings.append(describe_repeats(summary["repeats"]))
    elif any(comparison.is_significant for comparison in results.comparisons):
        findings.append(
            "The tests between arms cover the sampling variance of the held-out rows only. Other training "
            "rows or drawings may change the result, so use repeats before relying on a difference."
        )
    if len(results.curve) > 1:
        findings.append(_describe_curve(results))
    if not setup.is_balanced_metric and results.majority_fraction > IMBALANCE_THRESHOLD:
        findings.append(
            f"The held-out classes are imbalanced: the majority baseline is {results.majority_fraction:.3f}. "
            "The arms assume equal class priors, so compare their balanced accuracy."
        )
    return [*findings, _describe_predictor(summary["predictor_scores"])]


def describe_scorecard(scorecard: BoxScorecard, margins: np.ndarray, results: Results) -> list[str]:
    """Return the score of the held-out `margins` and the strongest rules. No step output is read."""
    setup, rules = results.setup, scorecard.get_rules()
    accuracy = results.metric.compute_mean(predict_labels(margins) == setup.split.heldout_labels)
    findings = [
        f"The scorecard of {len(rules):,} rules, drawn by {DRAWN_BY_CHOICES[setup.drawings.drawn_by]}, has a "
        f"held-out {'balanced ' * setup.is_balanced_metric}accuracy of {accuracy:.3f}."
    ]
    for rule in rules.head(EARLY_RULE_COUNT).to_dict("records"):
        label = setup.split.classes[1] if len(setup.split.classes) == 2 else rule["label"]
        findings.append(f"Rule: {rule['weight']:+.2f} for “{label}” if {rule['rule']}.")
    return findings


def _describe_best_arm(summary: dict[str, Any]) -> str:
    arm = summary["arms"][summary["predictor"]]
    return (
        f"{_ARM_DESCRIPTIONS[summary['predictor']].capitalize()} gave a held-out "
        f"{summary['metric'].replace('_', ' ')} of {arm['accuracy']:.3f} (95% interval "
        f"{arm['ci95'][0]:.3f} to {arm['ci95'][1]:.3f})."
    )


def _describe_predictor(scores: dict[str, Any]) -> str:
    source = (
        "it"
        if scores["train_rows"] == scores["saved_train_rows"]
        else (f"the same recipe trained on {scores['train_rows']:,} of them")
    )
    threshold = "" if scores["threshold"] is None else f" at its threshold of {scores['threshold']:.3g}"
    return (
        f"The saved predictor is trained on all {scores['saved_train_rows']:,} labelled rows. On "
        f"{scores['test_rows']:,} unseen rows, {source} had accuracy {scores['accuracy']:.3f}, precision "
        f"{scores['precision']:.3f} and recall {scores['recall']:.3f}{threshold}."
    )


def list_leak_warnings(split: Split) -> list[str]:
    reasons = []
    if leaks := find_leaks(split):
        reasons.append(f"{format_list(leaks)} may leak the target")
    if fraction := estimate_overlap(split):
        reasons.append(f"about {fraction:.0%} of the held-out rows repeat a training row")
    return [f"These scores may be optimistic, because {reason}." for reason in reasons]


def estimate_overlap(split: Split) -> float:
    """Return the fraction of held-out rows that duplicate a training row.

    Return 0 unless it clearly exceeds the duplicate rate within the training rows, which is the baseline.
    """
    train_hashes = _hash_rows(split.train, split)
    sample = split.heldout.iloc[:: 1 + len(split.heldout) // OVERLAP_SAMPLE_ROWS]
    is_duplicate = _hash_rows(sample, split).isin(train_hashes).to_numpy()
    lower_bound, _ = compute_wilson_interval(is_duplicate)
    _, baseline = compute_wilson_interval(train_hashes.duplicated(keep=False).to_numpy())
    return float(is_duplicate.mean()) if lower_bound > baseline + OVERLAP_TOLERANCE else 0.0


def _hash_rows(frame: pd.DataFrame, split: Split) -> pd.Series:
    # One missing value turns an integer column into floats, which would hash differently.
    columns = {
        name: as_numbers(frame[name], kind) if kind.is_numeric else frame[name].array
        for name, kind in split.kinds.items()
    }
    return pd.util.hash_pandas_object(pd.DataFrame(columns), index=False)


def describe_comparison(comparison: Comparison) -> str:
    first, second = _ARM_DESCRIPTIONS[comparison.first], _ARM_DESCRIPTIONS[comparison.second]
    evidence = _format_test(comparison.test, comparison.adjusted_p, "adjusted p")
    if not comparison.is_significant:
        return f"The held-out rows show no clear difference between {first} and {second} ({evidence})."
    direction = "more" if comparison.test.difference > 0 else "less"
    return f"{first.capitalize()} were {direction} accurate than {second} ({evidence})."


def _format_test(test: PairedTest, p_value: float, p_label: str) -> str:
    difference, low, high = (f"{100 * value:+.1f}" for value in (test.difference, test.low, test.high))
    p_text = "< 0.001" if p_value < 0.001 else f"= {p_value:.3f}"
    return f"{difference} points, 95% interval {low} to {high}, {p_label} {p_text}"


def _describe_provenance(setup: Setup) -> str:
    models = setup.drawings.models
    if not models:
        return "No drawing became a used model, so there are no features to compare and only raw_all was run."
    counts = Counter(model.origin for model in models)
    parts = [f"from {DRAWN_BY_CHOICES[origin]} ({counts[origin]:,})" for origin in ORIGINS if counts[origin]]
    subject = "The one model" if len(models) == 1 else f"All {len(models):,} models"
    text = {
        "people": f"{subject} came from people.",
        "simulated": f"{subject} came from simulated drawers, so these figures say nothing about people.",
        "researcher": f"{subject} came from the researcher, not from a crowd.",
    }.get(setup.drawings.drawn_by, f"As requested, models {' and '.join(parts)} are pooled.")
    for origin, count in setup.omitted_counts.items():
        text += f" Those from {DRAWN_BY_CHOICES[origin]} ({count:,}) were left out."
    return text


def _describe_curve(results: Results) -> str:
    *_, half_count, full_count = results.curve
    test = results.metric.compare(results.curve[full_count], results.curve[half_count])
    effect = (
        "made no clear difference to"
        if test.p_value >= ALPHA
        else "raised"
        if test.difference > 0
        else "lowered"
    )
    evidence = _format_test(test, test.p_value, "p")
    return f"Going from {half_count:,} to {full_count:,} models {effect} accuracy ({evidence})."
