"""Delimited text. Arrow parses it; a file with irregular rows is first normalized row by row."""

import csv
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from wixlib.errors import InputError
from wixlib.tables import limits
from wixlib.tables.cells import clean_text
from wixlib.tables.dates import is_date
from wixlib.tables.formats.arrow_csv import find_numeric_columns, parse_csv
from wixlib.tables.formats.layout import Layout, detect_layout
from wixlib.tables.formats.text import TextFile, read_records
from wixlib.tables.messages import format_option, pluralize, quote
from wixlib.tables.names import is_generated_name
from wixlib.tables.numerals import detect_decimal_mark, is_number, parse_numbers
from wixlib.tables.raw import RawTable
from wixlib.tables.schema import FormatOptions, Schema

BLOCK_SIZE = 512 * 1024  # fits the CPU's cache; a longer line needs `_normalize_rows`
TOTAL_LABEL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt|average:?|mean:?", re.I)
FOOTNOTE = re.compile(r"(sources?|notes?)\s*:|[*©#]\s", re.I)


def read_delimited(text: TextFile, temp_directory: Path, options: FormatOptions, schema: Schema) -> RawTable:
    layout = detect_layout(text, options, schema)
    limits.check_shape(text.line_count - layout.skip_lines, len(layout.names))
    detected_decimal = detect_decimal_mark(cell.strip() for row in layout.sample for cell in row.cells[:200])
    decimal = options.decimal or detected_decimal or None
    numeric = [] if options.keep_text else find_numeric_columns(text.path, layout, decimal or ".", schema)
    notes = list(layout.notes)
    table = _parse_directly(text, layout, numeric, decimal or ".")
    if table is None or (options.keep_all_rows and table.num_rows != text.line_count - layout.header_end):
        normalized_path = temp_directory / "normalized.csv"
        notes += _normalize_rows(text, layout, normalized_path, keep_blank=options.keep_all_rows)
        table = parse_csv(normalized_path, layout.names, numeric, decimal=decimal or ".")
    table = _drop_blank_columns(table, has_header=layout.header is not None)
    if not options.keep_all_rows:
        table = _drop_footer(table, decimal, notes)
    return RawTable(
        dict(zip(table.column_names, table.columns, strict=True)),
        notes,
        has_header=layout.header is not None,
        header_cells=dict(zip(layout.names, layout.header.cells if layout.header else (), strict=False)),
        separator=layout.separator,
        decimal=decimal,
        owns_buffers=True,
        assume_thousands=layout.separator == "," and detected_decimal is None,
    )


def _parse_directly(text: TextFile, layout: Layout, numeric: list[str], decimal: str) -> pa.Table | None:
    """Fast path. Return None if the file needs `_normalize_rows`."""
    if layout.separator == " " or not layout.sample:
        return None
    offset = text.get_line_offset(layout.skip_lines)
    has_quotes = text.last_quote_offset >= offset  # often only the header is quoted
    try:
        table = parse_csv(
            text.path,
            layout.names,
            numeric,
            separator=layout.separator,
            offset=offset,
            decimal=decimal,
            unquoted_line_count=None if has_quotes else text.line_count,
            block_size=BLOCK_SIZE,
        )
    except pa.ArrowInvalid:
        return None
    texts = [column for column in table.columns if column.type == pa.string()]
    if has_quotes and (
        table.num_rows != text.line_count - layout.skip_lines  # an unclosed quote may span rows
        or any(map(_has_padded_quote, texts))
    ):
        return None
    return None if _may_have_empty_rows(table) or _repeats_header(table, layout) else table


def _has_padded_quote(column: pa.ChunkedArray) -> bool:
    """Arrow treats a quotation mark after leading spaces as part of the value."""
    padded = column.filter(pc.starts_with(column, " "))
    return bool(pc.any(pc.starts_with(pc.ascii_ltrim_whitespace(padded), '"')).as_py())


def _may_have_empty_rows(table: pa.Table) -> bool:
    is_empty = None
    for column in sorted(table.columns, key=lambda column: column.type == pa.string()):
        is_blank = (
            pc.equal(pc.utf8_trim_whitespace(column), "")
            if column.type == pa.string()
            else column.is_null(nan_is_null=True)
        )
        is_empty = is_blank if is_empty is None else pc.and_(is_empty, is_blank)
        if not pc.any(is_empty).as_py():
            return False
    return True


def _repeats_header(table: pa.Table, layout: Layout) -> bool:
    last = table.columns[-1]
    if not layout.header or last.type != pa.string():
        return False
    return bool(pc.any(pc.equal(pc.ascii_ltrim_whitespace(last), layout.header.cells[-1])).as_py())


def _normalize_rows(text: TextFile, layout: Layout, path: Path, *, keep_blank: bool) -> list[str]:
    """Write the data rows to `path` as standard CSV, and return notes on the skipped rows."""
    # An empty line after every row is a line ending, such as CR CR LF, and not a blank row.
    gaps = [below.line - row.last_line for row, below in pairwise(layout.sample)]
    keep_blank &= len(gaps) < 3 or min(gaps) == 1
    width, previous_line = len(layout.names), layout.header_end if keep_blank else layout.skip_lines
    row_count = header_count = comment_count = empty_count = 0
    header = layout.header.cells if layout.header and width > 1 else None
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for row in read_records(text.read_lines(), layout.separator, previous_line, keep_blank=keep_blank):
            empty_count, previous_line = empty_count + row.line - previous_line - 1, row.last_line
            if "".join(row.values) in ("", "\x1a"):
                if len(row.cells) == width or row.line <= text.line_count:  # not a trailing empty line
                    limits.check_shape(row_count := row_count + 1, width)
                    writer.writerow([""] * width)
            elif row.cells == header:
                header_count += 1
            elif len(row.cells) == width:
                limits.check_shape(row_count := row_count + 1, width)
                limits.check_line_length(writer.writerow(row.cells))
            elif row.is_comment:
                comment_count += 1
            else:
                reference = "the header" if layout.header else "the first row"
                raise InputError(
                    f"Line {row.line} has {pluralize(len(row.cells), 'field')}, but {reference} has "
                    f"{width:,}: {quote(layout.separator.join(row.cells))}. Add the missing fields, quote "
                    f"cells that contain the separator, or set {format_option('separator')} or "
                    f"{format_option('skip_rows')}.",
                    field="separator",
                )
    skipped = {"empty row": empty_count, "comment line": comment_count, "repeated header": header_count}
    return [f"Skipped {pluralize(count, description)}." for description, count in skipped.items() if count]


def _drop_blank_columns(table: pa.Table, *, has_header: bool) -> pa.Table:
    """Drop columns with no name and no values. Without a header, only the last column qualifies."""
    candidates = [name for name in table.column_names if is_generated_name(name)]
    candidates = (
        [name for name in candidates if name.startswith("unnamed")] if has_header else candidates[-1:]
    )
    blank = [name for name in candidates if _is_blank(table[name])]
    return table.drop_columns(blank) if len(blank) < table.num_columns else table


def _drop_footer(table: pa.Table, decimal: str | None, notes: list[str]) -> pa.Table:
    """Drop the trailing rows that are footnotes, or totals or means of the rows above."""
    labels: list[int] = []  # the column index of each candidate row's label, from the last row up
    while len(labels) < min(5, table.num_rows - 2) and table.num_columns > 1:
        if (index := _find_footer_label(_get_row(table, -1 - len(labels)))) is None:
            break
        labels.append(index)
    for count in range(len(labels), 0, -1):
        body = table.slice(0, table.num_rows - count)
        rows = [_get_row(table, -position) for position in range(1, count + 1)]
        if all(_is_summary(row, index, body, decimal) for row, index in zip(rows, labels, strict=False)):
            notes += [
                f"The last row was not read as data: {quote(', '.join(filter(None, row)))}." for row in rows
            ]
            return body
    if labels and TOTAL_LABEL.fullmatch(label := _get_row(table, -1)[labels[0]]):
        notes.append(
            f"The last row, {quote(label)}, is not a sum or mean of the others, so it was read as data."
        )
    return table


def _find_footer_label(row: list[str]) -> int | None:
    """Return the index of the first non-empty cell, if it labels a footnote or a row of numbers."""
    index = next((index for index, cell in enumerate(row) if cell), 0)
    label, others = row[index], list(filter(None, row[index + 1 :]))
    is_total = TOTAL_LABEL.fullmatch(label) and all(map(is_number, others))
    return index if is_total or (not others and FOOTNOTE.match(label)) else None


def _is_summary(row: list[str], label_index: int, body: pa.Table, decimal: str | None) -> bool:
    label, above = row[label_index], _get_row(body, -1)[label_index]
    if FOOTNOTE.match(label) or is_number(above) or is_date(above):
        return True
    if pc.any(pc.equal(pc.utf8_trim_whitespace(body.column(label_index)), label)).as_py():
        return False
    matches = []
    for cell, column in list(zip(row, body.columns, strict=True))[label_index + 1 : label_index + 40]:
        if not cell:
            continue
        if column.type == pa.string():
            numbers, _ = parse_numbers(
                clean_text(pa.concat_arrays([*column.chunks, pa.array([cell])])), decimal
            )
        else:
            numbers = np.append(column.to_numpy(), float(cell))
        value, observed = numbers[-1], numbers[:-1][np.isfinite(numbers[:-1])]
        if np.isfinite(value) and len(observed) and (observed != value).any():
            tolerance = 0.51 * 10.0 ** -len(np.format_float_positional(value).partition(".")[2]) + 1e-9 * abs(
                value
            )
            is_mean = abs(observed.mean() - value) <= min(tolerance, observed.std() / 10)
            matches.append(
                is_mean
                or abs(observed.sum() - value) <= max(1e-3 * abs(value), min(tolerance, observed.std() / 10))
            )
    return bool(matches) and 2 * sum(matches) >= len(matches)


def _get_row(table: pa.Table, index: int) -> list[str]:
    cells = (column[index].as_py() for column in table.columns)
    return ["" if cell is None or cell != cell else str(cell).strip() for cell in cells]


def _is_blank(column: pa.ChunkedArray) -> bool:
    if column.type != pa.string() or any(cell.strip() for cell in column[:20].to_pylist()):
        return False
    return bool(pc.all(pc.equal(pc.utf8_trim_whitespace(column), "")).as_py())
