"""`wixlib multilabel`: run the multi-label experiment on a file."""

import argparse
import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from wixlib.errors import InputError
from wixlib.experiments import run_locally
from wixlib.multilabel import IMPUTERS, LEARNERS, find_labels
from wixlib.multilabel.labels import MAX_XML_BYTES
from wixlib.multilabel.metrics import METRICS
from wixlib.tables import Table, load_table, to_csv_bytes, write_table
from wixlib.tables.names import select_columns
from wixlib_site.cli.outputs import validate_output_paths
from wixlib_site.cli.read_options import add_read_options, build_read_options, print_notes
from wixlib_site.cli.split_options import add_split_options, get_split_options
from wixlib_site.cli.terminal import print_report, show_progress
lazy from wixlib.experiments.figures import render_figure
lazy from wixlib.multilabel import MultiLabelPlan, MultiLabelPredictor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="the training rows")
    add("--test", type=Path, metavar="FILE", help="the test rows (default: a quarter of FILE)")
    add(
        "--labels",
        metavar="XML|COLUMNS",
        help="Mulan's XML file, or columns such as a,b,c or 73-78 (default: the XML next to FILE, or -C)",
    )
    add("--ignore", action="append", default=[], metavar="COLUMN", help="a column to exclude; repeatable")
    add_list = partial(add, type=_split_names, action="extend", metavar="NAME")
    add_list("--learner", help=f"auto (the default), all, or any of {', '.join(LEARNERS)}; repeatable")
    add("--members", type=_split_names, metavar="A,B", help="learners to blend (default: the report's)")
    add("--optimize", choices=METRICS, default="hamming", help="the metric to tune for (default: hamming)")
    add_list("--imputer", help=f"any of {', '.join(IMPUTERS)}; the SVMs try each, the rest use the first")
    add("--no-tune", dest="tune", action="store_false", help="skip the grids and use each learner's default")
    add("--predict", type=Path, metavar="FILE", help="rows to label")
    add("--out", type=Path, metavar="FILE", help="output file for the labels of --predict, or else of --test")
    add("--save", type=Path, metavar="FILE", help="output file for the predictor, for `wixlib predict`")
    add("--plot", type=Path, metavar="FILE", help="output .svg or .png file for error against time")
    add("--seed", type=int, default=0, metavar="N")
    add("--json", action="store_true", help="print one JSON object")
    add_split_options(parser)
    add_read_options(parser)


def _split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def run(options: argparse.Namespace) -> None:
    xml_path = _find_label_file(options.file, options.labels)
    _check_paths(options, xml_path)
    read_options = build_read_options(options)
    table = load_table(options.file, read_options)
    print_notes(table)
    labels = _resolve_labels(table, xml_path, options.labels)
    template = replace(table, parse_defaults=table.parse_defaults.for_prediction(labels, table.kinds))
    test = options.test and load_table(options.test, read_options, reference=template)
    new_rows = options.predict and load_table(options.predict, read_options, reference=template)
    print_notes(test, new_rows)
    if not new_rows and test and (options.out or not test.frame.filter(labels).notna().any(axis=None)):
        new_rows = test
    plan = MultiLabelPlan(
        table,
        labels,
        test=test,
        learners=options.learner or ["auto"],
        imputers=options.imputer,
        members=options.members,
        optimize=options.optimize,
        ignore=options.ignore,
        tune=options.tune,
        keep_predictor=bool(new_rows or options.save),
        seed=options.seed,
        **get_split_options(options),
    )
    if options.members and not any(map(plan.design.get_members, plan.design.learners)):
        raise InputError("--members requires a blend. Add --learner vote, linear or pla.")
    if new_rows:
        select_columns(new_rows.frame, plan.design.data.schema)  # report a missing column before training
    with show_progress() as progress:
        report = run_locally(plan, progress)
    if options.save:
        options.save.write_bytes(report.files["predictor.zip"]())
    if options.plot:
        options.plot.write_bytes(render_figure(report.figures[0], options.plot.suffix[1:].lower()))
    if new_rows:
        predictor = MultiLabelPredictor.load(report.files["predictor.zip"]())
        predictions = predictor.predict(new_rows.frame, probabilities=True)
        if options.out:
            write_table(predictions, options.out)
        else:
            report.summary["predictions"] = predictions[labels].to_numpy().tolist()
            report.summary["probabilities"] = predictions.drop(columns=labels).to_numpy().tolist()
    print_report(report, as_json=options.json, tables=None if options.learner else 2)
    if new_rows and not (options.out or options.json):
        print(f"\n{to_csv_bytes(predictions).decode('utf-8-sig')}", end="")
    for path in filter(None, (options.save, options.plot, options.out)):
        print(f"Wrote {path}", file=sys.stderr)


def _check_paths(options: argparse.Namespace, xml_path: Path | None) -> None:
    if options.out and not (options.predict or options.test):
        raise InputError("--out requires rows to label. Add --predict FILE.")
    if options.plot and options.plot.suffix.lower() not in (".svg", ".png"):
        raise InputError(f"--plot must end in .svg or .png, not {options.plot.name}.")
    inputs = [options.file, options.test, options.predict, xml_path]
    validate_output_paths([options.save, options.plot], inputs=inputs, table=options.out)


def _find_label_file(file: Path, labels_option: str | None) -> Path | None:
    """Return the XML file in --labels, or else a sibling such as emotions.xml for emotions-train.arff."""
    if labels_option is not None:
        return Path(labels_option) if labels_option.lower().endswith(".xml") else None
    siblings = {path.stem.lower(): path for path in sorted(file.parent.glob("*.[xX][mM][lL]"))}
    stems = [file.name[: match.start()].lower() for match in re.finditer(r"[-_. ]|$", file.name)]
    return next((siblings[stem] for stem in reversed(stems) if stem in siblings), None)


def _resolve_labels(table: Table, xml_path: Path | None, labels_option: str | None) -> list[str]:
    if xml_path is None:
        is_list = labels_option is not None and labels_option not in table.kinds
        return find_labels(table, _split_names(labels_option or "") if is_list else labels_option)
    try:
        with xml_path.open("rb") as stream:
            return find_labels(table, stream.read(MAX_XML_BYTES + 1))
    except InputError as error:
        raise InputError(f"{xml_path.name}: {error}") from None
