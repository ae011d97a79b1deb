"""New splits of a comparison's rows, and the spread of its scores over repeats with other seeds."""

from dataclasses import replace
from typing import Any

import numpy as np

from wixlib.experiments import ReportTable
from wixlib.tables import Split
from wixlib.tables.sampling import RowSampler


def resample_split(split: Split, protocol: str, seed: int) -> Split:
    """Split the same labelled rows again, by the same rules. A test table stays the held-out rows."""
    rows = split.get_labeled_rows(independent_of_test=True)
    test_overlap = np.zeros(len(rows.labels), bool) if split.has_test_table else None
    sampler = RowSampler(
        rows.labels, split.classes, rows.structure, len(split.train), seed, protocol == "paper", test_overlap
    )
    train_indices, heldout_indices, _ = sampler.sample_rows()
    return replace(select_rows(split, train_indices, heldout_indices), fingerprints=None)


def select_rows(split: Split, train_indices: np.ndarray, heldout_indices: np.ndarray) -> Split:
    """Return a split with other parts, given as indices into its labelled rows."""
    rows, fields = split.get_labeled_rows(), dict[str, Any]()
    parts = {"train": train_indices} | ({} if split.has_test_table else {"heldout": heldout_indices})
    for name, indices in parts.items():
        part = rows.take(indices)
        structure = None if part.structure.is_independent else part.structure
        fields |= {name: part.frame, f"{name}_labels": part.labels, f"{name}_structure": structure}
    unused_indices = np.setdiff1d(np.arange(len(rows.labels)), np.append(train_indices, heldout_indices))
    return replace(split, **fields, unused=rows.take(unused_indices) if len(unused_indices) else None)


def summarise_repeats(runs: list[dict[str, Any]], has_new_splits: bool) -> dict[str, Any]:
    """Each run has its `seed`, `accuracy` by arm and the verdict's `p_value` and `clear`."""
    arms = {}
    for name in dict.fromkeys(name for run in runs for name in run["accuracy"]):
        values = [run["accuracy"][name] for run in runs if name in run["accuracy"]]
        deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
        arms[name] = {"mean": float(np.mean(values)), "sd": deviation, "min": min(values), "max": max(values)}
    return {"count": len(runs), "new_splits": has_new_splits, "arms": arms, "runs": runs}


def describe_repeats(repeats: dict[str, Any]) -> str:
    count, runs = repeats["count"], repeats["runs"]
    deviation = max(arm["sd"] or 0 for arm in repeats["arms"].values())
    text = f"Over {count} repeats, an arm's standard deviation was at most {100 * deviation:.1f} points"
    if any(run["p_value"] for run in runs):
        text += f", and the drawn boxes beat random ones in {sum(run['clear'] for run in runs)}"
    if repeats["new_splits"]:
        return f"{text}. Each repeat has a new split and a new simulated crowd."
    return (
        f"{text}. The drawings cannot be repeated, nor the split, since they were made on its training rows. "
        "Only the folds, the learners' seeds and the random boxes changed, so a new study would vary more."
    )


def build_repeats_table(repeats: dict[str, Any], suffix: str) -> ReportTable:
    return ReportTable(
        "repeats",
        f"Spread over {repeats['count']} repeats{suffix}",
        ["Arm", "Mean", "Standard deviation", "Minimum", "Maximum"],
        [[name, *arm.values()] for name, arm in repeats["arms"].items()],
        "The other tables and the predictor are those of the first repeat.",
    )
