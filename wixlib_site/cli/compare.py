"""wixlib compare: run a comparison on a table file."""

import argparse
import gc
import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from wixlib.boosting.choices import LEARNERS, SEARCHES
from wixlib.boxes import DEFAULT_PROTOCOL, PROTOCOLS, Drawings
from wixlib.comparison.arms import ARMS, BLEND_ARM, DRAWN_BY_CHOICES, ArmSelection, validate_repeat_count
from wixlib.errors import InputError
from wixlib.experiments import Output, Report, run_locally
from wixlib.experiments.prefetch import start_prefetcher
from wixlib.impute import METHODS
from wixlib.progress import ProgressCallback
from wixlib.tables import load_table, split_table, to_csv_bytes
from wixlib_site.cli.outputs import validate_output_paths
from wixlib_site.cli.read_options import add_read_options, build_read_options, print_notes
from wixlib_site.cli.split_options import add_split_options, get_split_options
from wixlib_site.cli.terminal import print_report, sanitize_text, show_progress
lazy from wixlib.boosting import ComparisonPlan, simulated_crowd
lazy from wixlib.experiments.figures import render_figure
lazy from wixlib.impute import impute_split

MAIN_TABLES = ("arms", "table-2", "repeats")  # printed; the others are saved by --save-report
REPORT_FILES = [
    *("predictor.zip", "scorecard.zip", "drawings.json", "summary.json", "matrix.csv", "matrix.parquet"),
    "heldout.parquet",
    *(f"{key}.csv" for key in (*MAIN_TABLES, "verdict", "predictor", "confusion", "scorecard", "tests")),
    *(f"{key}.csv" for key in ("curve", "contributions", "settings")),
    *(f"{key}.svg" for key in ("verdict", "arms", "curve", "contributions")),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE")
    add(
        "--target",
        required=True,
        metavar="COLUMN",
        help="the column to predict: a name, a position or 'last'",
    )
    add("--positive", metavar="VALUE", help="the target's positive class")
    add("--ignore", action="append", default=[], metavar="COLUMN", help="a column to leave out; repeatable")
    add("--test", type=Path, metavar="FILE", help="rows to score on, instead of a held-out part of FILE")
    add("--target-file", type=Path, metavar="FILE", help="the target, where it has a file of its own")
    add("--test-target-file", type=Path, metavar="FILE", help="the same for --test")
    add("--train-rows", type=int, default=2000, metavar="N", help="balanced training rows (default 2000)")
    add("--protocol", choices=PROTOCOLS, default=DEFAULT_PROTOCOL, help=f"default: {DEFAULT_PROTOCOL}")
    source_group = parser.add_mutually_exclusive_group()
    source_group.add_argument("--models", type=int, metavar="N", help="number of models to simulate")
    source_group.add_argument(
        "--drawings", type=Path, metavar="FILE", help="use these drawings and simulate none"
    )
    add(
        "--drawn-by",
        choices=DRAWN_BY_CHOICES,
        help="whose drawings to use when the file has both (default people)",
    )
    add("--arms", metavar="A,B", help=f"any of {', '.join(ARMS)}")
    add("--learner", choices=LEARNERS, default="xgboost")
    add("--search", choices=SEARCHES, help="default: pilot, race or grid, by protocol")
    add("--impute", choices=METHODS, nargs="?", const="mixed", help="fill missing values first")
    add("--repeats", type=int, default=1, metavar="N", help="repeat with N seeds and report the spread")
    add("--seed", type=int, default=0, metavar="N")
    add("--json", action="store_true", help="print one JSON object")
    add("--save-predictor", type=Path, metavar="FILE", help="write the predictor, a zip archive")
    add("--save-drawings", type=Path, metavar="FILE", help="write the drawings as JSON")
    add("--save-report", type=Path, metavar="DIRECTORY", help="write every table, figure and file")
    add_split_options(parser)
    add_read_options(parser)


def run(options: argparse.Namespace) -> None:
    selection = ArmSelection.from_names(options.arms, options.protocol)  # validates before the slow steps
    validate_repeat_count(options.repeats)
    gc.set_threshold(100_000)  # by default, scanning the imported modules takes 5% of a short run
    output_paths = {"predictor.zip": options.save_predictor, "drawings.json": options.save_drawings}
    inputs = [options.file, options.test, options.target_file, options.test_target_file, options.drawings]
    validate_output_paths(output_paths.values(), inputs=inputs)
    if options.test_target_file and not options.test:
        raise InputError("--test-target-file requires --test, the rows that it labels.")
    if options.save_report:
        options.save_report.mkdir(parents=True, exist_ok=True)
        validate_output_paths([options.save_report / name for name in REPORT_FILES], inputs=inputs)
    with show_progress() as progress:
        report = _run_comparison(options, selection, progress)
    for name, path in output_paths.items():
        if path:
            path.write_bytes(report.files[name]())
    if options.save_report:
        _save_report(report, options.save_report)
    keys = {*MAIN_TABLES, *(["confusion"] if len(report.summary["classes"]) > 2 else [])}
    print_report(replace(report, tables=[t for t in report.tables if t.key in keys]), as_json=options.json)


def _run_comparison(
    options: argparse.Namespace, selection: ArmSelection, progress: ProgressCallback
) -> Report:
    progress(0, f"Reading {options.file.name}")
    drawings = Drawings.load(options.drawings) if options.drawings else None
    read_options = build_read_options(options)
    table = load_table(options.file, read_options, target_file=options.target_file)
    test = None
    if options.test:
        test = load_table(options.test, read_options, target_file=options.test_target_file, reference=table)
    print_notes(table, test)
    split = split_table(
        table,
        options.target,
        positive=options.positive,
        ignore=options.ignore,
        test=test,
        train_rows=options.train_rows,
        protocol=options.protocol,
        fingerprints=drawings.fingerprints if drawings else None,
        seed=options.seed,
        **get_split_options(options),
    )
    imputer = None
    if options.impute:
        split, imputer = impute_split(split, options.impute)
    for note in split.notes:
        print(sanitize_text(note).plain, file=sys.stderr)

    create_plan = partial(
        ComparisonPlan,
        split,
        protocol=options.protocol,
        arms=options.arms,
        learner=options.learner,
        search=options.search,
        drawn_by=options.drawn_by,
        imputer=imputer,
        repeats=options.repeats,
        seed=options.seed,
    )
    # The simulation and the verdict use one core, so another starts on the steps that need neither.
    with start_prefetcher() as prefetcher:
        if drawings is None:
            if BLEND_ARM in selection.arms:
                raw_plan = create_plan(Drawings.of(split, []))
                prefetcher.submit_steps(raw_plan, raw_plan.list_raw_keys())
            drawings = simulated_crowd(
                split,
                options.protocol,
                options.models,
                options.seed,
                lambda fraction, message: progress(fraction / 10, message),
            )
        plan = create_plan(drawings)
        prefetcher.submit_steps(plan, plan.list_first_arm_keys())
        return run_locally(
            prefetcher.wrap_plan(plan),
            lambda fraction, message: progress(0.1 + 0.9 * fraction, message),
            on_output=_print_findings,
        )


def _print_findings(_: str, output: Output) -> None:
    for finding in output.get("findings", ()):
        print(sanitize_text(finding).plain, file=sys.stderr, flush=True)


def _save_report(report: Report, directory: Path) -> None:
    for name, export in report.files.items():
        (directory / name).write_bytes(export())
    for table in report.tables:
        (directory / f"{table.key}.csv").write_bytes(to_csv_bytes(table.columns, table.rows))
    for figure in report.figures:
        (directory / f"{figure.key}.svg").write_bytes(render_figure(figure, "svg"))
    (directory / "summary.json").write_text(json.dumps(report.summary, indent=1), encoding="utf-8")
