import argparse
import json
from pathlib import Path

from rich.console import Console
from threadpoolctl import threadpool_limits

from wixlib import impute
from wixlib.errors import InputError
from wixlib.experiments import Report, run_locally
from wixlib.impute.filling import impute_table
from wixlib.impute.output import write_filled
from wixlib.progress import ProgressCallback
from wixlib.tables import Table, load_cells, load_table
from wixlib_site.cli.outputs import validate_output_paths
from wixlib_site.cli.read_options import add_read_options, build_read_options
from wixlib_site.cli.split_options import add_split_options, get_split_options
from wixlib_site.cli.terminal import print_report, sanitize_text, show_progress
lazy from wixlib.experiments.figures import render_figure  # Matplotlib is slow to import


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="the table")
    add("--out", type=Path, metavar="FILE", help="where to write the filled table: .csv, .tsv or .parquet")
    add("--method", choices=impute.METHODS, default=impute.METHODS[0], help="default: %(default)s")
    add("--target", metavar="COLUMN", help="a column to predict later: it is neither read nor filled")
    add("--no-target", action="store_true", help="no column will be predicted, so all may predict fills")
    add("--ignore", action="append", default=[], metavar="COLUMN", help="a column to skip; repeatable")
    add("--fit-on", type=Path, metavar="FILE", help="fit on this training table instead of from FILE")
    add("--imputations", type=int, metavar="N", help="write N tables of posterior draws, for pooling")
    add("--seed", type=int, metavar="N", help="seed for the draws and the hidden cells (default 0)")
    add("--json", action="store_true", help="print one JSON object")
    add = parser.add_argument_group("comparing the methods").add_argument
    add("--compare", action="store_true", help="hide observed cells and score every method on them")
    add("--hide", type=float, metavar="FRACTION", help="the fraction of observed cells to hide (default 0.1)")
    add("--iterative", action="store_true", default=None, help="add IterativeImputer, which is slow")
    add("--figures", type=Path, metavar="DIRECTORY", help="where to save the figures as PNG")
    add("--column", metavar="COLUMN", help="the column to plot the curve and surface of")
    add_split_options(parser)
    add_read_options(parser)


def run(options: argparse.Namespace) -> None:
    _validate_options(options)
    validate_output_paths(table=options.out, inputs=[options.file, options.fit_on])

    with show_progress() as progress:
        progress(0, f"Reading {options.file.name}")
        read_options = build_read_options(options)
        training = load_table(options.fit_on, read_options) if options.fit_on else None
        table, cells = load_cells(options.file, read_options, reference=training)
        report = _run_comparison(table, options, progress) if options.compare else None
        if options.out:
            progress(0.3, "Imputing missing values")
            filled, method, notes = _fill_table(table, training, options)
            progress(0.9, f"Writing {options.out.name}")
            write_filled(options.out, table, filled, cells)

    for note in table.notes + (notes if options.json and not report else []):
        Console(stderr=True).print(sanitize_text(note), style="dim")
    if report:
        print_report(report, as_json=options.json)
    elif options.json:
        before, after = (int(each.frame.isna().sum().sum()) for each in (table, filled[0]))
        print(
            json.dumps({"method": method, "rows": len(table.frame), "filled": before - after, "left": after})
        )
    else:
        for line in [*notes, f"Wrote {options.out}."]:
            Console().print(sanitize_text(line))


def _validate_options(options: argparse.Namespace) -> None:
    has_draws = options.imputations is not None
    if not options.out and (has_draws or not options.compare):
        raise InputError(
            "Give --out FILE to write the filled table, or --compare alone to score the methods."
        )
    if has_draws and (options.fit_on or options.method != "mixed"):
        raise InputError("--imputations draws from the mixed model of FILE. Remove --fit-on and --method.")
    if (options.seed or 0) < 0:
        raise InputError(f"--seed must be 0 or more, not {options.seed}.")
    if options.compare and options.fit_on:
        raise InputError("--compare works on one table. Run it on the training table, without --fit-on.")
    names = [
        "hide",
        "iterative",
        "figures",
        "column",
        *get_split_options(options),
        *["seed"] * (not has_draws),
    ]
    for name in () if options.compare else names:
        if getattr(options, name) not in (None, []):
            raise InputError(f"--{name.replace('_', '-')} applies only to the comparison. Add --compare.")


def _fill_table(
    table: Table, training: Table | None, options: argparse.Namespace
) -> tuple[list[Table], str, list[str]]:
    """Return the filled tables, the method used, and notes."""
    columns = {"target": options.target, "no_target": options.no_target, "ignore": options.ignore}
    with threadpool_limits(1):  # as in a job, so that the site writes the same digits
        if options.imputations is None:
            result = impute_table(table, options.method, training, **columns)
            return [result.table], result.method, result.notes
        tables = impute.draw_tables(table, options.imputations, seed=options.seed or 0, **columns)
    return (
        tables,
        options.method,
        [f"Drew {len(tables)} tables, numbered in the first column. Analyse each, then pool the results."],
    )


def _run_comparison(table: Table, options: argparse.Namespace, progress: ProgressCallback) -> Report:
    names = ("hide", "iterative", "column", "seed", "target", "no_target", "ignore")
    arguments = {name: getattr(options, name) for name in names} | get_split_options(options)
    plan = impute.ImputationPlan(
        table,
        methods=[options.method, *impute.METHODS],
        **{name: value for name, value in arguments.items() if value is not None},
    )
    if options.figures:
        options.figures.mkdir(parents=True, exist_ok=True)
    report = run_locally(plan, progress)
    if options.figures:
        for figure in report.figures:
            (options.figures / f"{figure.key}.png").write_bytes(render_figure(figure, "png"))
    return report
