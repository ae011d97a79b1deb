"""wixlib reproduce: print the paper's Table 2 beside Wixlib's results."""

import argparse
from pathlib import Path
from typing import Any

from wixlib.boosting.choices import SEARCHES, validate_choice
from wixlib.comparison.paper import PAPER_SETS, TRAIN_ROWS, PaperSet
from wixlib.errors import InputError
from wixlib.experiments import Report, ReportTable, run_locally
from wixlib.experiments.report import Cell
from wixlib.progress import ProgressCallback
from wixlib.tables import Split
from wixlib_site.cli.terminal import print_report, show_progress
lazy from wixlib.boosting import ComparisonPlan, simulated_crowd
lazy from wixlib.comparison.findings import list_leak_warnings

DRAWN_ARM_BY_PROTOCOL = {"paper": "paper", "guided": "soft"}  # the drawn arm of each protocol


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "directory",
        type=Path,
        metavar="DATA_DIRECTORY",
        help="contains any of the paper's sets, directly or one level down",
    )
    add("--sets", metavar="A,B", default=",".join(PAPER_SETS), help=f"any of {', '.join(PAPER_SETS)}")
    add("--protocol", choices=DRAWN_ARM_BY_PROTOCOL, help="run this one only")
    add("--models", type=int, metavar="N", help="default: as many as the paper had for each set")
    add("--search", choices=SEARCHES, help="'race' is much faster than the full grid of the paper's protocol")
    add("--seed", type=int, default=0, metavar="N")
    add("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> None:
    requested_sets = [
        PAPER_SETS[validate_choice(PAPER_SETS, name.strip().lower(), "set")]
        for name in options.sets.split(",")
    ]
    if not options.directory.is_dir():
        raise InputError(f"Directory {options.directory} does not exist.")
    protocols = [options.protocol] if options.protocol else list(DRAWN_ARM_BY_PROTOCOL)
    with show_progress() as progress:
        splits = {}
        for dataset in requested_sets:
            progress(0, f"Looking for {dataset.name}")
            if tables := dataset.load_tables(options.directory):
                splits[dataset] = {
                    name: dataset.create_split(*tables, name, options.seed) for name in protocols
                }
        if not splits:
            names = ", ".join(
                dataset.patterns[-1].replace("?", "-").rstrip("*") for dataset in requested_sets
            )
            raise InputError(
                f"{options.directory} contains none of the paper's sets. Expected file names: {names}."
            )
        runs = [(dataset, protocol) for dataset in splits for protocol in protocols]
        summaries: dict[PaperSet, dict[str, Any]] = {dataset: {} for dataset in splits}
        for index, (dataset, protocol) in enumerate(runs):

            def report_progress(
                fraction: float, message: str, index: int = index, name: str = dataset.name
            ) -> None:
                progress((index + fraction) / len(runs), f"{name}: {message}")

            summaries[dataset][protocol] = _run_comparison(
                dataset, splits[dataset][protocol], protocol, options, report_progress
            )
    missing_names = [dataset.name for dataset in requested_sets if dataset not in splits]
    print_report(
        _build_report(summaries, missing_names, _list_warnings(splits, protocols, options.search)),
        as_json=options.json,
    )


def _list_warnings(
    splits: dict[PaperSet, dict[str, Split]], protocols: list[str], search: str | None
) -> list[str]:
    """Return the caveats that the table does not show."""
    warnings = [
        f"{dataset.name}: {text}" for dataset in splits for text in _list_leaks(splits[dataset][protocols[0]])
    ]
    if search not in (None, "grid") and "paper" in protocols:
        warnings.append(f"The paper rows were tuned by the {search} search, not over the paper's full grid.")
    return warnings


def _list_leaks(split: Split) -> list[str]:
    return [*(leak.note for leak in split.leaks if leak.left_out), *list_leak_warnings(split)]


def _run_comparison(
    dataset: PaperSet, split: Split, protocol: str, options: argparse.Namespace, progress: ProgressCallback
) -> dict[str, Any]:
    progress(0, "Simulating drawers")
    drawings = simulated_crowd(
        split, protocol, dataset.models if options.models is None else options.models, options.seed
    )
    arms = ["raw_used", DRAWN_ARM_BY_PROTOCOL[protocol]]
    plan = ComparisonPlan(
        split, drawings, protocol=protocol, arms=arms, search=options.search, seed=options.seed
    )
    return run_locally(plan, progress).summary


def _build_report(
    summaries: dict[PaperSet, dict[str, Any]], missing_names: list[str], warnings: list[str]
) -> Report:
    rows: list[list[Cell]] = []
    summary = {}
    for dataset, runs in summaries.items():
        published = {
            "train_rows": TRAIN_ROWS,
            "test_rows": dataset.heldout_row_count,
            "dims_used": dataset.dims_used,
            "data": dataset.data,
            "models": dataset.models,
            "features": dataset.features,
        }
        summary[dataset.name.lower()] = {"published": published, **runs}
        rows.append([dataset.name, "published", *published.values(), None])
        for protocol, run in runs.items():
            data, features, control = (
                run["arms"].get(arm, {}).get("accuracy")
                for arm in ("raw_used", DRAWN_ARM_BY_PROTOCOL[protocol], "random_boxes")
            )
            sizes = [run["train_rows"], run["test_rows"], run["dims_used"]]
            rows.append(["", protocol, *sizes, data, run["models"], features, control])
    table = ReportTable(
        "table-2",
        "The paper's Table 2 beside ours",
        ["Set", "Run", "M′", "M−M′", "D′", "Data", "N", "Features", "Random"],
        rows,
        "People drew the published models; simulated drawers drew ours. Features are the paper's under its "
        "protocol and soft under the guided one. Random encodes random boxes on the same pairs likewise.",
    )
    findings = [f"Not found: {', '.join(missing_names)}."] if missing_names else []
    return Report(
        {"drawn_by": "simulated", "sets": summary, "absent": missing_names}, warnings + findings, [table]
    )
