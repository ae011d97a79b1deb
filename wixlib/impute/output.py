"""The filled table as a file: the source's text, with each fill spelled like the rest of its column."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd

from wixlib.tables import Kind, SourceCells, Table, to_csv_bytes, write_table
from wixlib.tables.cells import FORMULA_PREFIX
from wixlib.tables.numerals import UNIT_SYMBOLS, format_number
from wixlib.tables.writer import PARQUET_SUFFIXES

IMPUTATION_COLUMN = "imputation"
_NUMBER = re.compile(
    rf"\s*[-+−(]?(?P<prefix>[{UNIT_SYMBOLS}] ?)?\s*[-+−(]?"
    rf"(?P<digits>\d[\d.,'’ ]*?|[.,]\d+)(?P<suffix> ?[{UNIT_SYMBOLS}])?[-)\s]*"
)
_EXPONENTIAL = re.compile(r"\s*[-+]?\d(?:[.,](?P<fraction>\d+))?(?P<mark>[eE])[-+]?\d+\s*")


def write_filled(path: Path, table: Table, filled: Sequence[Table], cells: SourceCells | None) -> None:
    """Write one filled copy of `table`, or several below each other."""
    if path.suffix.lower() not in PARQUET_SUFFIXES:
        write_table(
            _format_tables(table, filled, cells),
            path,
            separator=_get_separator(cells),
            header=_has_header(cells),
        )
    elif len(filled) == 1:
        path.write_bytes(restore_unparsed_cells(table, filled[0], cells).to_parquet())
    else:
        write_table(
            _stack_frames([restore_unparsed_cells(table, copy, cells).frame for copy in filled]), path
        )


def restore_unparsed_cells(table: Table, filled: Table, cells: SourceCells | None) -> Table:
    """Convert each column with a cell such as ``<0.5`` to text, which a column of numbers cannot hold."""
    if cells is None or not table.unparsed_rows:
        return filled
    frame, formatted = filled.frame.copy(deep=False), _format_integers(filled)
    for name, rows in table.unparsed_rows.items():
        texts = formatted[name].astype("str")
        texts.iloc[rows] = cells.frame[name].iloc[rows].astype("str").to_numpy()
        frame[name] = texts
    return replace(filled, frame=frame, unparsed_rows={})


def format_filled_csv(table: Table, filled: Sequence[Table], cells: SourceCells | None) -> bytes:
    """Return the content that `write_filled` gives a .csv file."""
    return to_csv_bytes(
        _format_tables(table, filled, cells), separator=_get_separator(cells), header=_has_header(cells)
    )


def _get_separator(cells: SourceCells | None) -> str:
    return cells.separator if cells and cells.separator in ";|" else ","


def _has_header(cells: SourceCells | None) -> bool:
    return cells is None or cells.header is not None


def _format_tables(table: Table, filled: Sequence[Table], cells: SourceCells | None) -> pd.DataFrame:
    frames = [_fill_cells(table, copy, cells) if cells else _format_integers(copy) for copy in filled]
    return frames[0] if len(frames) == 1 else _stack_frames(frames)


def _stack_frames(frames: list[pd.DataFrame]) -> pd.DataFrame:
    stacked, name = pd.concat(frames, ignore_index=True), IMPUTATION_COLUMN
    while name in stacked.columns:
        name += "_"
    numbers = pd.Series(np.repeat(np.arange(1, len(frames) + 1), len(frames[0])), name=name)
    return pd.concat([numbers, stacked], axis=1)


def _format_integers(table: Table) -> pd.DataFrame:
    """An integer column with missing values is stored as floats, which would be written as 7.0."""
    return pd.DataFrame(
        {
            name: column.map(format_number, na_action="ignore")
            if column.dtype.kind == "f" and table.kinds[name] != Kind.CONTINUOUS
            else column
            for name, column in table.frame.items()
        }
    )


def _fill_cells(table: Table, filled: Table, cells: SourceCells) -> pd.DataFrame:
    columns = {}
    for name, texts in cells.frame.items():
        # The writer escapes formulas again.
        texts = (
            texts.str.replace(f"^'({FORMULA_PREFIX})", r"\1", regex=True) if texts.dtype == "str" else texts
        )
        missing = table.frame[name].isna().to_numpy()
        if (is_filled := missing & filled.frame[name].notna().to_numpy()).any():
            fills = filled.frame[name][is_filled].tolist()
            if filled.kinds[name].is_numeric:
                fills = _format_numbers(
                    fills, texts[~missing].iloc[:1000].astype("str").tolist(), cells.decimal
                )
            array = texts.to_numpy(object, copy=True)
            array[is_filled] = fills
            texts = pd.Series(array, texts.index)
        columns[name] = texts
    return pd.DataFrame(columns).set_axis(cells.header or list(columns), axis=1)


def _format_numbers(numbers: list[float], examples: list[str], decimal: str) -> list[str]:
    """Use the unit, thousands separator and fixed decimal places of `examples`."""
    matches = [match for match in map(_NUMBER.fullmatch, examples) if match]
    exponential = [match for match in map(_EXPONENTIAL.fullmatch, examples) if match]
    if len(exponential) > len(matches):
        precision = max(len(match["fraction"] or "") for match in exponential)
        return [f"{number:.{precision}{exponential[0]['mark']}}".replace(".", decimal) for number in numbers]
    prefix, suffix = (mode([match[part] or "" for match in matches] or [""]) for part in ("prefix", "suffix"))
    digits = [match["digits"] for match in matches]
    if any(re.search(r",(\d\d?|\d{4,})$", text) for text in digits):  # the file may mix both marks
        decimal = ","
    widths = {len(text.partition(decimal)[2]) for text in digits}
    min_decimals = widths.pop() if len(widths) == 1 else 0
    groups = (re.match(r"\d{1,3}(\D)\d{3}(?!\d)", text.partition(decimal)[0]) for text in digits)
    thousands = next((match[1] for match in groups if match), "")
    texts = []
    for number in numbers:
        whole, _, fraction = np.format_float_positional(abs(number)).partition(".")
        whole, fraction = f"{int(whole):,}".replace(",", thousands), fraction.ljust(min_decimals, "0")
        texts.append(f"{'-' * (number < 0)}{prefix}{whole}{decimal * bool(fraction)}{fraction}{suffix}")
    return texts
