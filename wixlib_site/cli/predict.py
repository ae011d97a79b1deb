"""`wixlib predict`: apply a saved predictor to a file."""

import argparse
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from wixlib.boosting.choices import parse_threshold
from wixlib.predictors import load_predictor, predict_frame
from wixlib.tables import load_table, write_table
from wixlib_site.cli.outputs import validate_output_paths
from wixlib_site.cli.read_options import add_read_options, build_read_options, print_notes
from wixlib_site.cli.terminal import sanitize_text, show_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("predictor", type=Path, metavar="PREDICTOR", help="the predictor.zip of an experiment")
    add("file", type=Path, metavar="FILE", help="the rows to label")
    add("--out", type=Path, required=True, metavar="FILE", help="output file, in the row order of FILE")
    add("--keep", action="append", default=[], metavar="COLUMN", help="a column to copy to it; repeatable")
    add(
        "--threshold",
        metavar="P",
        help="the probability above which a row is positive, or 'balanced' (default: the stored one)",
    )
    add_read_options(parser)


@contextmanager
def _freeze_new_objects() -> Iterator[None]:
    """Exclude the objects created in the block from garbage collection: imported modules live until exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def run(options: argparse.Namespace) -> None:
    validate_output_paths(table=options.out, inputs=[options.predictor, options.file])
    threshold = parse_threshold(options.threshold)
    with _freeze_new_objects():
        predictor = load_predictor(options.predictor)

    with show_progress() as progress:
        progress(0, f"Reading {options.file.name}")
        table = load_table(options.file, build_read_options(options), reference=predictor)
        copied_columns = map(table.find_column, options.keep)
        predictions = predict_frame(predictor, table.frame, threshold, copied_columns, progress)
        write_table(predictions, options.out)
    print_notes(table)
    Console().print(sanitize_text(f"Wrote {options.out} (rows: {len(predictions):,})."))
