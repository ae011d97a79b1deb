"""Filling a whole table: which cells change, which columns may predict them, and at what precision."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from wixlib.errors import InputError
from wixlib.impute.base import FillSource
from wixlib.impute.methods import (
    METHODS,
    find_label_candidates,
    validate_imputation_count,
    validate_target_choice,
)
from wixlib.impute.tabular import FittedImputer
from wixlib.tables import Kind, Table, detect_leaks, limits
from wixlib.tables.inference import MAX_CODED_CATEGORIES
from wixlib.tables.messages import format_list, format_option, pluralize

MAX_DECIMALS = 15


@dataclass(frozen=True)
class FillResult:
    table: Table
    method: str  # "mean" if no filled cell had a predictor
    notes: list[str]  # the last of table.notes


def fill_table(
    table: Table,
    method: str = METHODS[0],
    fit_on: Table | None = None,
    *,
    target: str | None = None,
    no_target: bool = False,
    ignore: Collection[str] = (),
) -> Table:
    """Return `table` with its missing values imputed at each column's precision, and notes on them.

    Parameters
    ----------
    table : Table
    method : str, default="mixed"
        One of `METHODS`.
    fit_on : Table, optional
        The training table. Defaults to `table`.
    target : str, optional
        A column to predict later. It is neither read nor imputed, and a column that gives it away predicts
        no fill. Without it, a column that could be a class label predicts no fill.
    no_target : bool, default=False
        Whether no column will be predicted later, so that every column may predict fills.
    ignore : collection of str, default=()
        Other columns that are neither read nor imputed.
    """
    return impute_table(table, method, fit_on, target=target, no_target=no_target, ignore=ignore).table


def impute_table(
    table: Table,
    method: str,
    fit_on: Table | None = None,
    *,
    target: str | None,
    no_target: bool,
    ignore: Collection[str],
) -> FillResult:
    train = fit_on or table
    kinds, withheld = _select_columns(train, target, no_target, ignore)
    # New rows may lack a nominal column, such as the label.
    skipped = {*withheld, *(name for name in kinds.keys() - table.kinds if kinds[name] == Kind.NOMINAL)}
    predictors = {name: kind for name, kind in kinds.items() if name not in skipped}
    fitted = FittedImputer.fit(train.frame, predictors, method)
    frame, sources = fitted.fill_with_sources(table.frame)
    filled_columns, used_kinds = {name: frame[name] for name in sources}, dict(fitted.kinds)
    # Each withheld column has a model of its own, so that it is filled but fills no other column.
    for name in withheld:
        if (
            name in table.kinds
            and table.frame[name].hasnans
            and (method == "mixed" or kinds[name].is_numeric)
        ):
            fitted = FittedImputer.fit(train.frame, predictors | {name: kinds[name]}, method)
            frame, column_sources = fitted.fill_with_sources(table.frame)
            if name in column_sources:
                filled_columns[name], sources[name], used_kinds[name] = (
                    frame[name],
                    column_sources[name],
                    kinds[name],
                )
    filled = _apply_fills(table, train, filled_columns, used_kinds)
    is_filled = {name: (table.frame[name].isna() & filled.frame[name].notna()).to_numpy() for name in sources}
    filled_count = sum(int(mask.sum()) for mask in is_filled.values())
    mean_count = sum(
        int(np.count_nonzero(sources[name][mask] == FillSource.MEAN)) for name, mask in is_filled.items()
    )
    fallback = "only the column's mean or most frequent category"
    values, columns = (
        pluralize(filled_count, "missing value"),
        pluralize(sum(bool(mask.any()) for mask in is_filled.values()), "column"),
    )
    if not filled_count:
        notes = ["No values were filled."]
    elif mean_count == filled_count:
        method, notes = (
            "mean",
            [f"Filled {values} in {columns} with {fallback}: no other column could predict them."],
        )
    else:
        notes = [f"Filled {values} in {columns} with the {method} imputer."]
        notes += [f"{mean_count:,} of them had no predictor, and got {fallback}."] * bool(mean_count)
    if withheld and filled_count:
        advice = f"For better fills, set {format_option('target')} or {format_option('no_target')}."
        reason = "could give the target away." if target else f"could be a class label. {advice}"
        notes.append(f"No fill was predicted from {format_list(withheld)}, which {reason}")
    if labels := [name for name in withheld if not target and np.any(is_filled.get(name))]:
        notes.append(
            f"Filled {format_list(labels)} too. If one is the label, name it with {format_option('target')}: "
            "a model would be scored on filled labels."
        )
    notes += _describe_remaining(filled, kinds)
    return FillResult(replace(filled, notes=[*table.notes, *notes]), method, notes)


def draw_tables(
    table: Table,
    count: int = 20,
    *,
    target: str | None = None,
    no_target: bool = False,
    ignore: Collection[str] = (),
    seed: int = 0,
) -> list[Table]:
    """Return `count` copies of `table` whose missing values are posterior draws of `MixedImputer`.

    The other parameters are those of `fill_table`. If a column could be a class label, `target` or
    `no_target` is required. For pooled estimates, set `no_target`: the draws are unrelated to any column
    that is outside the model.
    """
    kinds, withheld = _select_columns(table, target, no_target, ignore)
    validate_imputation_count(count, [] if target else withheld)
    limits.check_shape(count * len(table.frame), len(table.kinds))
    fitted = FittedImputer.fit(
        table.frame, {name: kinds[name] for name in kinds if name not in withheld}, "mixed"
    )
    if not fitted.kinds:
        raise InputError("The table has no numeric or nominal column to impute.")
    return [
        _apply_fills(table, table, {name: frame[name] for name in fitted.kinds}, fitted.kinds)
        for frame in islice(fitted.draw(table.frame, seed), count)
    ]


def count_decimals(column: pd.Series) -> int | None:
    """Return the decimal places that nine in ten distinct values need, or None if they were never rounded."""
    distinct = column.dropna().iloc[:20_000].to_numpy(float)
    distinct = np.unique(distinct[np.abs(distinct) < 1e15])
    for decimals in range(MAX_DECIMALS + 1):
        if np.count_nonzero(distinct.round(decimals) == distinct) >= 0.9 * len(distinct):
            return decimals
    return None


def _select_columns(
    table: Table, target: str | None, no_target: bool, ignore: Collection[str]
) -> tuple[dict[str, Kind], list[str]]:
    """Return the columns to fill, and those among them that must predict no fill."""
    validate_target_choice(target, no_target)
    target = target and table.find_column(target)
    excluded = {target, *map(table.find_column, ignore)}
    kinds = {name: kind for name, kind in table.kinds.items() if name not in excluded}
    usable = {name: kind for name, kind in kinds.items() if kind.is_numeric or kind == Kind.NOMINAL}
    if not target:
        candidates = (
            []
            if no_target
            else find_label_candidates(Table(table.frame, usable).describe(), len(table.frame))
        )
        return kinds, candidates
    labels, classes = table.frame[target].factorize(sort=True)
    if not 2 <= len(classes) <= MAX_CODED_CATEGORIES:
        return kinds, []
    # `include` turns a doubtful column into a result instead of an error.
    leaks = detect_leaks(table.frame, usable, labels, list(map(str, classes)), include=usable)
    return kinds, [leak.column for leak in leaks]


def _apply_fills(
    table: Table, train: Table, filled: Mapping[str, pd.Series], kinds: Mapping[str, Kind]
) -> Table:
    """Round the fills, and discard those in cells that hold an unparsed value."""
    columns = dict(table.frame.items())
    for name, column in filled.items():
        if not (missing := columns[name].isna().to_numpy()).any():
            continue
        if kinds[name].is_numeric and (decimals := count_decimals(train.frame[name])) is not None:
            column = column.mask(missing, column.round(decimals) + 0.0)
        is_unparsed = np.zeros(len(column), bool)
        is_unparsed[table.unparsed_rows.get(name, [])] = True
        columns[name] = column.mask(is_unparsed)
    # A column that is empty in `table` takes its kind from the training table.
    restored_kinds = {name: kind for name, kind in kinds.items() if table.kinds[name] == Kind.EMPTY}
    return replace(table, frame=pd.DataFrame(columns), kinds=table.kinds | restored_kinds)


def _describe_remaining(table: Table, included: Collection[str]) -> list[str]:
    notes, unparsed_counts = [], {name: len(rows) for name, rows in table.unparsed_rows.items()}
    remaining = (
        table.frame.isna().sum().sub(pd.Series(unparsed_counts, dtype=int), fill_value=0)[list(table.kinds)]
    )
    if names := remaining.index[remaining > 0].tolist():
        labels = [f"{name} ({table.kinds[name] if name in included else 'excluded'})" for name in names]
        columns = ", ".join(labels[:6]) + (f" and {len(labels) - 6} more" if len(labels) > 6 else "")
        notes.append(f"Kept {pluralize(int(remaining.sum()), 'missing value')} in {columns}.")
    if unparsed_counts:
        notes.append(
            f"Kept {pluralize(sum(unparsed_counts.values()), 'cell')} of {format_list(unparsed_counts)} "
            f"unchanged, because they hold a value. To fill them, list it in {format_option('missing')}."
        )
    return notes
