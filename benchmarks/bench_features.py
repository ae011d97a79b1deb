"""The library's features at the usual size and at ten times, in CPU time on one core."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyreadstat
import rdata
from threadpoolctl import threadpool_limits

from benchmarks.bench_commands import generate_table
from benchmarks.measure import Measurement, time_cpu
from wixlib.boxes import BoxScorecard, Drawings, Pair, choose_pairs, plan_round
from wixlib.boxes.imports import measure_drawings
from wixlib.boxes.simulation import simulated_crowd
from wixlib.comparison.verdict import compute_verdict
from wixlib.expert import ExpertWorkspace
from wixlib.impute import MixedImputer, draw_tables
from wixlib.multilabel import ClassifierChain
from wixlib.notebook import DrawingWidget
from wixlib.studies.conditions import compare_conditions
from wixlib.studies.power import estimate_condition_power, estimate_verdict_power
from wixlib.studies.simulation import Design
from wixlib.tables import Split, Table, load_table, split_table

ROW_COUNT, COLUMN_COUNT, TRAINING_ROW_COUNT, DRAWING_COUNT = 5000, 30, 2000, 60
PLANNER_COLUMN_COUNT = 5  # the planner simulates 2,400 drawings whatever the table's size
MAX_GROWTH = 13
WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "rds": lambda frame, path: rdata.write_rds(path, frame),
}

type Calls = dict[str, Callable[[], object]]


def run() -> Iterator[Measurement]:
    with threadpool_limits(1), TemporaryDirectory() as directory:
        for list_calls in (
            list_drawing_calls,
            partial(list_drawing_calls, class_count=4),
            partial(list_table_calls, Path(directory)),
        ):
            sizes = [list_calls(scale) for scale in (0.1, 1, 10)]  # the first loads modules and compiled code
            for name in sizes[0]:
                _, usual, large = (time_cpu(calls[name])[0] for calls in sizes)
                description = f"{name}: {usual:.3f} s, and at ten times"
                yield Measurement(
                    description, large, "s", target=f"≤ {MAX_GROWTH}×", met=large <= MAX_GROWTH * usual
                )
        split = create_split(1, column_count=PLANNER_COLUMN_COUNT)
        arguments = split, "adaptive", choose_pairs(split, "adaptive"), Design({"a": None, "b": None}, 5)
        for estimate, difference in ((estimate_condition_power, 0.1), (estimate_verdict_power, 0.25)):
            yield Measurement(estimate.__name__, time_cpu(partial(estimate, *arguments, difference))[0], "s")


def create_table(scale: float, class_count: int = 2, column_count: int = COLUMN_COUNT) -> Table:
    """A sixth of the columns are nominal. The target is `y`."""
    frame = generate_table(int(scale * ROW_COUNT), column_count)
    categories = {
        name: pd.qcut(frame[name], 4, labels=list("abcd")) for name in frame.columns[: column_count // 6]
    }
    return Table.from_frame(
        frame.assign(**categories, y=(frame["y"] + 2 * frame["z"]) % class_count).drop(columns="z")
    )


def create_split(scale: float, class_count: int = 2, column_count: int = COLUMN_COUNT) -> Split:
    table = create_table(scale, class_count, column_count)
    return split_table(table, "y", train_rows=int(scale * TRAINING_ROW_COUNT), protocol="adaptive")


@cache
def simulate_usual_study(class_count: int) -> tuple[Split, list[Pair], Drawings]:
    split = create_split(1, class_count)
    return split, choose_pairs(split, "adaptive"), simulated_crowd(split, models=DRAWING_COUNT)


def list_drawing_calls(scale: float, class_count: int = 2) -> Calls:
    """`scale` multiplies the rows, or else what the name says."""
    split, (usual_split, pool, drawings) = create_split(scale, class_count), simulate_usual_study(class_count)
    training = split.train, split.train_labels
    if class_count > 2:
        return {f"scorecard, {class_count} classes": lambda: BoxScorecard(drawings).fit(*training)}
    repeated = replace(drawings, models=tuple(islice(cycle(drawings.models), int(scale * DRAWING_COUNT))))
    scorecard, workspace = BoxScorecard(drawings).fit(*training), ExpertWorkspace(split)
    skills = dict(zip("ab", np.random.default_rng(0).random((2, int(50 * scale))).tolist(), strict=True))
    return {
        "a round": lambda: plan_round(split, pool, drawings.models, 1),
        "a round, by drawings": lambda: plan_round(usual_split, pool, repeated.models, 1),
        "scorecard": lambda: BoxScorecard(drawings).fit(*training),
        "scorecard, by drawings": lambda: BoxScorecard(repeated).fit(
            usual_split.train, usual_split.train_labels
        ),
        "scorecard of 30 rules": lambda: BoxScorecard(drawings, 30).fit(*training),
        "scorecard predictions": lambda: scorecard.predict_proba(split.heldout),
        "scorecard explanations": lambda: scorecard.explain(split.train),
        "verdict": lambda: compute_verdict(split, drawings, "adaptive"),
        "drawings import, by drawings": lambda: measure_drawings(repeated, usual_split, "adaptive"),
        "expert scorecard and suggestions": lambda: workspace.suggest_pairs(
            workspace.fit_scorecard(drawings.models[:10])
        ),
        "test of two conditions of 50, by participants": lambda: compare_conditions(skills),
    }


def list_table_calls(directory: Path, scale: float) -> Calls:
    table, numbers = create_table(scale), generate_table(int(scale * ROW_COUNT), COLUMN_COUNT)
    paths = {suffix: directory / f"{len(numbers)}.{suffix}" for suffix in WRITERS}
    for suffix, path in paths.items():
        WRITERS[suffix](numbers, path)
    return {
        "split, with detection of groups, time and leaks": lambda: split_table(table, "y"),
        "opening the notebook widget": lambda: DrawingWidget(table.frame, "y"),
        "MixedImputer": lambda: MixedImputer().fit_transform(table.frame),
        "5 imputations": lambda: draw_tables(table, 5, no_target=True),
        "classifier chain": lambda: ClassifierChain().fit(
            numbers.iloc[:, :-2].fillna(0), numbers.iloc[:, -2:]
        ),
        **{f"reading .{suffix}": partial(load_table, path) for suffix, path in paths.items()},
    }
