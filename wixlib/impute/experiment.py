"""The imputation experiment: hide observed cells, impute them with each method, and report the errors."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from wixlib.errors import InputError
from wixlib.experiments import Output, Outputs, Report, ReportTable, Step
from wixlib.experiments.report import Cell
from wixlib.impute.base import FillSource, count_sources
from wixlib.impute.evaluation import BASELINE_NAMES, MIN_CLASS_ROWS, DownstreamTask, impute_with_baseline
from wixlib.impute.figures import build_figures, find_best_fits
from wixlib.impute.filling import draw_tables, impute_table
from wixlib.impute.methods import METHODS, REPORT_ORDER, make_imputer, validate_experiment
from wixlib.impute.output import format_filled_csv, restore_unparsed_cells
from wixlib.impute.tabular import extract_inputs, select_nominal_kinds
from wixlib.tables import SourceCells, Table
from wixlib.tables.messages import pluralize

MAX_ROWS = 10_000  # KNNImputer is quadratic in the number of rows
Scores = dict[str, dict[str, Any]]
_COSTS = {"surface": 10, "knn": 10, "iterative": 100}


class ImputationPlan:
    """Compare imputers with scikit-learn's baselines, and impute the table. Run it with `run_locally`.

    Parameters
    ----------
    table : Table
    methods : sequence of str, default=METHODS
        The imputers to compare. The first also imputes the table's own missing values.
    hide : float, default=0.1
        Fraction of the observed cells to hide, at most 0.9.
    target : str, optional
        Column that a learner predicts from the imputed rows. No imputer reads it.
    column : str, optional
        Column whose curve and surface are plotted.
    iterative : bool, default=False
        Whether to add `IterativeImputer`, which is slow.
    ignore : collection of str, default=()
        Other columns that no imputer reads.
    no_target : bool, default=False
        As in `fill_table`.
    imputations : int, optional
        The number of tables to draw for the file imputations.csv, as in `draw_tables`.
    group_column, time_column, include : optional
        As in `split_table`, for the learner's split.
    load_source : callable, optional
        Returns `load_cells` of the table's file, so that filled.csv keeps the text of the observed cells.
    seed : int, default=0
    """

    def __init__(
        self,
        table: Table,
        *,
        methods: Sequence[str] = METHODS,
        hide: float = 0.1,
        target: str | None = None,
        column: str | None = None,
        iterative: bool = False,
        ignore: Collection[str] = (),
        no_target: bool = False,
        imputations: int | None = None,
        group_column: str | None = None,
        time_column: str | None = None,
        include: Collection[str] = (),
        load_source: Callable[[], tuple[Table, SourceCells | None]] | None = None,
        seed: int = 0,
    ) -> None:
        self.table, self.hide, self.seed = table, hide, seed
        self.methods = list(dict.fromkeys(methods))
        if not self.methods:
            raise InputError(f"methods must include at least one of {', '.join(METHODS)}.", field="methods")
        for method in self.methods:
            make_imputer(method)
        if not 0 < hide <= 0.9:
            raise InputError(f"hide must be above 0 and at most 0.9, not {hide:g}.", field="hide")
        if not 0 <= seed < 2**32:
            raise InputError(f"seed must be an integer from 0 to {2**32 - 1}, not {seed}.", field="seed")
        self.compared = [*self.methods, "mean", "knn", *(["iterative"] if iterative else [])]
        self.target = table.find_column(target) if target else None
        self.column = table.find_column(column) if column else None
        ignore = list(map(table.find_column, ignore))
        self.excluded = ignore + ([self.target] if self.target else [])
        self.fill_options: dict[str, Any] = {"target": self.target, "no_target": no_target, "ignore": ignore}
        self.imputations, self.load_source = imputations, load_source or (lambda: (table, None))

        self.row_indices = np.sort(np.random.default_rng(seed).permutation(len(table.frame))[:MAX_ROWS])
        sample = Table(table.frame.iloc[self.row_indices].reset_index(drop=True), table.kinds)
        self.names = validate_experiment(
            sample.describe(),
            len(sample.frame),
            column=self.column,
            imputations=imputations,
            **self.fill_options,
        )
        self.truth = np.asarray(
            extract_inputs(sample.frame, {name: table.kinds[name] for name in self.names})
        )
        included = {name: kind for name, kind in table.kinds.items() if name not in self.excluded}
        self.categories = sample.frame[list(select_nominal_kinds(sample.frame, included))]
        self.downstream = None
        if self.target:
            self.downstream = DownstreamTask.from_table(
                sample,
                self.target,
                [*self.names, *self.categories],
                seed,
                group_column=group_column or None,
                time_column=time_column or None,
                include=list(map(table.find_column, include)),
            )
        if self.downstream and set(self.names) <= set(self.downstream.excluded):
            raise InputError(
                f"No numeric column is left for the learner. {self.downstream.notes[-1]}", field="include"
            )

    @cached_property
    def hidden_mask(self) -> np.ndarray:
        """The observed cells to hide. Every column keeps at least one."""
        draws = np.asarray(np.random.default_rng([self.seed, 1]).random(self.truth.shape))
        draws[np.isnan(self.truth)] = np.nan
        count = math.ceil(round(self.hide * np.count_nonzero(draws >= 0), 6))
        draws[np.nanargmax(draws, axis=0), np.arange(draws.shape[1])] = np.nan
        smallest = np.sort(draws[draws >= 0])[:count]
        return draws <= smallest[-1]

    @cached_property
    def hidden_categories(self) -> pd.DataFrame:
        """The nominal columns, with the same fraction of cells hidden."""
        return self.categories.mask(
            np.random.default_rng([self.seed, 2]).random(self.categories.shape) < self.hide
        )

    def stages(self) -> list[list[Step]]:
        steps = [
            Step("fill", f"Filling the table by {self.methods[0]}", _COSTS.get(self.methods[0], 1)),
            Step("structure", "Ranking each column's predictors", _COSTS["surface"]),
        ]
        if self.imputations:
            steps.append(Step("draw", f"Drawing {self.imputations} imputations", 2 * self.imputations))
        for method in self.compared:
            name, cost = BASELINE_NAMES.get(method, method), _COSTS.get(method, 1)
            steps.append(Step(f"recover:{method}", f"Recovering hidden cells by {name}", cost))
            if self.downstream:
                steps.append(Step(f"learn:{method}", f"Training a learner after {name}", cost + 5))
        if self.downstream:
            steps.append(Step("learn:unhidden", "Training a learner with nothing hidden", 5))
        return [steps]

    def run(self, key: str, outputs: Outputs) -> Output:
        step_type, _, method = key.partition(":")
        if step_type == "fill":
            table, cells = self.load_source()
            result = impute_table(table, self.methods[0], **self.fill_options)
            csv = format_filled_csv(table, [result.table], cells)
            parquet = restore_unparsed_cells(table, result.table, cells).to_parquet()
            return {"table": parquet, "csv": csv, "notes": result.notes}
        if step_type == "draw" and self.imputations:
            table, cells = self.load_source()
            tables = draw_tables(table, self.imputations, seed=self.seed, **self.fill_options)
            return {"csv": format_filled_csv(table, tables, cells)}
        if step_type == "structure":
            return find_best_fits(self.truth, self.names.index(self.column) if self.column else None)
        return self._score_recovery(method) if step_type == "recover" else self._score_downstream(method)

    def report(self, outputs: Outputs) -> Report:
        return build_report(self, outputs)

    def _score_recovery(self, method: str) -> Output:
        values = np.where(self.hidden_mask, np.nan, self.truth)
        if method in ("gaussian", "mixed"):  # exclude Numba's load time from the measurement
            make_imputer(method).fit(np.array([[0, 1], [1, 0], [2, np.nan]]))
        start, accuracy = time.thread_time(), None
        if method in BASELINE_NAMES:
            filled, sources = impute_with_baseline(method, values), None
        else:
            inputs = self._add_categories(method, values, self.hidden_categories)
            imputer = make_imputer(method).fit(inputs)
            incomplete = imputer.extract_values(inputs)
            filled, sources = imputer.fill_numbers(incomplete)
            if incomplete.shape != values.shape:
                truth = imputer.extract_values(self._add_categories(method, values, self.categories))
                is_hidden = np.isnan(incomplete) & ~np.isnan(truth)
                if hidden_count := np.count_nonzero(is_hidden):  # code 0 is the most frequent category
                    accuracy = [
                        np.count_nonzero((codes == truth) & is_hidden) / hidden_count for codes in (filled, 0)
                    ]
            filled, sources = filled[:, : len(self.names)], sources[:, : len(self.names)]
        return {
            "seconds": time.thread_time() - start,
            "category_accuracy": accuracy,
            "errors": np.abs(filled - self.truth)[self.hidden_mask],
            "sources": None if sources is None else count_sources(sources[self.hidden_mask]),
        }

    def _score_downstream(self, method: str) -> Output:
        assert self.downstream
        values, categories = np.where(self.hidden_mask, np.nan, self.truth), self.hidden_categories
        if method == "unhidden":
            method, values, categories = self.methods[0], self.truth, self.categories
        values = values[:, [name not in self.downstream.excluded for name in self.names]]
        if method in BASELINE_NAMES:
            filled = impute_with_baseline(method, values[self.downstream.train], values)
        else:
            inputs = self._add_categories(
                method, values, categories.drop(columns=self.downstream.excluded, errors="ignore")
            )
            imputer = make_imputer(method).fit(inputs.iloc[self.downstream.train])
            filled = imputer.fill_numbers(imputer.extract_values(inputs))[0][:, : values.shape[1]]
        return {"score": self.downstream.score(filled)}

    @staticmethod
    def _add_categories(method: str, values: np.ndarray, categories: pd.DataFrame) -> pd.DataFrame:
        frame = pd.concat([pd.DataFrame(values), *[categories] * (method == "mixed")], axis=1)
        return frame.set_axis(range(frame.shape[1]), axis=1)


def build_report(plan: ImputationPlan, outputs: Outputs) -> Report:
    columns = np.nonzero(plan.hidden_mask)[1]
    ranges = np.nanmax(plan.truth, axis=0) - np.nanmin(plan.truth, axis=0)
    errors = {method: outputs[f"recover:{method}"]["errors"] / ranges[columns] for method in plan.compared}
    scores: Scores = {
        method: {
            "rmse": float(np.sqrt(np.mean(error**2))),
            "mae": float(error.mean()),
            "seconds": outputs[f"recover:{method}"]["seconds"],
            "sources": outputs[f"recover:{method}"]["sources"],
            "learner": outputs[f"learn:{method}"]["score"] if plan.downstream else None,
        }
        for method, error in errors.items()
    }
    order = [scores[method]["rmse"] for method in REPORT_ORDER if method in scores]
    summary = {
        "method": plan.methods[0],
        "left_out": plan.excluded,
        "rows": len(plan.row_indices),
        "columns": len(plan.names),
        "hidden_cells": len(columns),
        "seed": plan.seed,
        "best": min(scores, key=lambda method: scores[method]["rmse"]),
        "report_order_holds": all(a < b for a, b in pairwise(order)) if len(order) == 3 else None,
        "methods": scores,
        "learner": plan.downstream
        and {
            "target": plan.target,
            "measure": plan.downstream.metric,
            "test_rows": len(plan.downstream.test),
            "unhidden": outputs["learn:unhidden"]["score"],
        },
    }
    fill, notes = outputs["fill"], [*(plan.downstream.notes if plan.downstream else ())]
    if accuracy := outputs.get("recover:mixed", {}).get("category_accuracy"):
        scores["mixed"]["category_accuracy"] = accuracy[0]
        notes.append(
            f"mixed recovered {accuracy[0]:.1%} of the hidden categories, "
            f"against {accuracy[1]:.1%} for the most frequent one."
        )
    if plan.target and not plan.downstream:
        notes.append(f"No learner was trained: a class of {plan.target} has under {MIN_CLASS_ROWS} rows.")
    files = {"filled.parquet": lambda: fill["table"]}
    # The output of a step that an older release ran has only the table.
    files["filled.csv"] = lambda: (
        fill.get("csv") or format_filled_csv(plan.table, [Table.from_parquet(fill["table"])], None)
    )
    if plan.imputations:
        files["imputations.csv"] = lambda: outputs["draw"]["csv"]
    best_fits, labeled_errors = outputs["structure"], {_get_label(name): errors[name] for name in errors}
    return Report(
        summary,
        findings=[*_build_findings(summary, len(plan.table.frame)), *notes, *fill.get("notes", ())],
        tables=[
            _build_scores_table(summary),
            _build_fallbacks_table(scores),
            _build_predictors_table(plan, best_fits),
        ],
        figures=build_figures(plan.names, best_fits, labeled_errors),
        files=files,
    )


def _get_label(method: str) -> str:
    return BASELINE_NAMES.get(method, method)


def _build_findings(summary: dict[str, Any], row_count: int) -> list[str]:
    scores, best = summary["methods"], summary["best"]
    cells = pluralize(summary["hidden_cells"], "hidden cell")
    if best == "mean":
        findings = [f"No method recovered the {cells} better than the column mean."]
    else:
        findings = [
            f"{_get_label(best)} recovered the {cells} best: RMSE {scores[best]['rmse']:.4f} of a "
            f"column's range, against {scores['mean']['rmse']:.4f} for the column mean."
        ]
    if summary["report_order_holds"] is not None:
        errors = ", ".join(f"{method} {scores[method]['rmse']:.4f}" for method in REPORT_ORDER)
        verdict = "holds" if summary["report_order_holds"] else "does not hold"
        findings.append(
            f"Yu and Huang's order, surface before error before correlation, {verdict}: {errors}."
        )
    if learner := summary["learner"]:
        findings.append(
            f"A learner of {learner['target']} scores {learner['measure']} {learner['unhidden']:.3f} "
            f"with nothing hidden, {scores[summary['method']]['learner']:.3f} after {summary['method']} "
            f"and {scores['mean']['learner']:.3f} after the column mean."
        )
    if summary["rows"] < row_count:
        findings.append(
            f"The methods were compared on a random {summary['rows']:,} of the {row_count:,} rows. "
            "The filled table has them all."
        )
    return findings


def _build_scores_table(summary: dict[str, Any]) -> ReportTable:
    fields = {"rmse": "RMSE", "mae": "Mean L1 error", "seconds": "CPU seconds"}
    note = "Errors are fractions of each column's range, before integer columns are rounded."
    if learner := summary["learner"]:
        fields["learner"] = f"Learner's {learner['measure']}"
        note += (
            " The learner is extra trees on the numeric columns. It and its imputer are fitted on 70% of the "
            f"rows and scored once on the other {learner['test_rows']:,}, so small differences are noise."
        )
    ranked = sorted(summary["methods"].items(), key=lambda entry: entry[1]["rmse"])
    rows = [[_get_label(method), *(score[field] for field in fields)] for method, score in ranked]
    return ReportTable("methods", "Recovering hidden cells", ["Method", *fields.values()], rows, note, [0], 4)


def _build_fallbacks_table(scores: Scores) -> ReportTable:
    return ReportTable(
        "fallbacks",
        "Sources of the imputed values",
        ["Method", *(source.name.replace("_", " ").capitalize() for source in FillSource)],
        [[method, *score["sources"].values()] for method, score in scores.items() if score["sources"]],
        "Counts of hidden cells. A row that lacks the best predictors falls back from left to right.",
    )


def _build_predictors_table(plan: ImputationPlan, best_fits: Output) -> ReportTable:
    def format_fit(fit: dict | None) -> list[Cell]:
        return [", ".join(plan.names[i] for i in fit["predictors"]), fit["rmse"]] if fit else [None, None]

    deviations = np.nanstd(plan.truth, axis=0)
    columns = zip(plan.names, deviations, best_fits["curve"], best_fits["surface"], strict=True)
    return ReportTable(
        "predictors",
        "Best predictors of each column",
        ["Column", "Standard deviation", "Best curve", "Curve RMSE", "Best surface", "Surface RMSE"],
        [
            [name, float(deviation), *format_fit(curve), *format_fit(surface)]
            for name, deviation, curve, surface in columns
        ],
        "Fitting errors in each column's own units, with nothing hidden.",
        decimals=4,
    )
