import argparse
import gc
import json

from wixlib.experiments.report import ReportTable
from wixlib.tables import load_table
from wixlib_site.cli.read_options import add_read_options, build_read_options, print_notes
from wixlib_site.cli.terminal import print_table, replace_control_characters, show_progress

MAX_ALIGNED_COLUMNS = 1000  # Rich takes about a millisecond per row


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a CSV, Excel, Parquet, ARFF, R, SAS, SPSS or Stata file")
    parser.add_argument("--target-file", metavar="FILE", help="a separate file with the target column")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_read_options(parser)


def run(options: argparse.Namespace) -> None:
    gc.set_threshold(100_000)  # by default, scanning the columns' objects takes 10% of a wide table's time
    with show_progress() as progress:
        table = load_table(
            options.file, build_read_options(options), target_file=options.target_file, progress=progress
        )
        columns = table.describe()
    if options.json:
        print(json.dumps({"rows": len(table.frame), "columns": columns, "notes": table.notes}))
        return
    keys = ["kind", "missing", "distinct"]
    rows = [
        [str(position), column["name"], *(column[key] for key in keys), ", ".join(column["examples"])]
        for position, column in enumerate(columns, 1)
    ]
    title = f"{len(table.frame):,} rows, {len(columns):,} columns"
    header = ["#", "column", *keys, "examples"]
    if len(rows) <= MAX_ALIGNED_COLUMNS:
        print_table(ReportTable("columns", title, header, rows))
    else:
        print(
            title,
            *(replace_control_characters("  ".join(map(str, row))) for row in [header, *rows]),
            sep="\n",
        )
    print_notes(table)
