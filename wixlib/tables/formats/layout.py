"""Detection of a delimited file's separator, column names and first data row."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

from wixlib.errors import InputError
from wixlib.tables import limits, names
from wixlib.tables.formats.headers import detect_header
from wixlib.tables.formats.text import Record, TextFile, read_records
from wixlib.tables.messages import pluralize, quote
from wixlib.tables.numerals import is_number
from wixlib.tables.schema import ReadOptions, Schema

# In order of preference: a semicolon file with decimal commas splits evenly on commas too.
SEPARATORS = "\t;|,"
MAX_HEAD_LINES, MAX_HEAD_CHARACTERS = 300, 300_000


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    header: Record | None
    skip_lines: int  # number of lines before the first data row
    header_end: int  # the last line of the header; only blank rows are between it and the data
    sample: list[Record]  # the first rows of data
    notes: list[str]


def detect_layout(text: TextFile, options: ReadOptions, schema: Schema) -> Layout:
    skip_lines = options.skip_rows or 0
    head, separator = _read_head(text, skip_lines), options.separator
    if head and (declaration := re.fullmatch(r'"?sep=(.)"?[,;\s]*', head[0])) and declaration[1].isascii():
        separator, head[0] = separator or declaration[1], "\n"
    separator = separator or _detect_separator(head)
    rows = [
        Record(row.line + skip_lines, row.last_line + skip_lines, row.cells)
        for row in read_records(head, separator, check_quotes=False)
    ]
    if not rows:
        raise InputError(f"The file is empty{' below the skipped rows' * bool(skip_lines)}.")
    limits.check_shape(0, max(len(row.cells) for row in rows))
    width, notes = _get_modal_width(rows)[0], []
    if options.header is not False and _has_row_names(
        rows, width, [head[row.line - skip_lines - 1] for row in rows]
    ):
        rows[0].cells.insert(0, "")
        options = replace(options, header=True, skip_rows=skip_lines)
        notes.append("The header has one field fewer than the rows, so the first column holds row names.")
    header, start = detect_header(rows, width, options, list(schema))
    body = rows[start:]
    notes += [
        f"Line {row.line} was not read as data: {quote(', '.join(row.values))}."
        for row in rows[:start]
        if row is not header
    ]
    if len(notes) > 3:
        notes[2:] = [f"Skipped {pluralize(len(notes) - 2, 'more line')} above the table."]
    if header:
        columns = names.parse_header_names(_align_header_cells(header, body))
    else:
        columns = names.generate_names(len(body[0].cells))
        notes.append("The first row is data, not a header, so the columns are named by position.")
    skip_lines = body[0].line - 1 if body else rows[-1].last_line
    return Layout(
        separator,
        columns,
        header,
        skip_lines,
        rows[start - 1].last_line if start else skip_lines,
        body,
        notes,
    )


def _read_head(text: TextFile, skip_lines: int) -> list[str]:
    head, size = [], 0
    for line in islice(text.read_lines(), skip_lines, skip_lines + MAX_HEAD_LINES):
        head.append(line)
        size += len(line)
        if size > (MAX_HEAD_CHARACTERS if len(head) > 30 else 2 * limits.MAX_LINE_BYTES):
            break
    return head


def _detect_separator(head: list[str]) -> str:
    consistency = {}
    for separator in SEPARATORS:
        if any(separator in line for line in head):
            rows = list(read_records(head, separator, check_quotes=False))
            width, fraction = _get_modal_width(rows)
            if width > 1 and not (separator == "," and _is_single_decimal_column(rows)):
                consistency[separator] = fraction
    best = max(consistency, key=consistency.__getitem__, default=None)
    if best is None or (best == "\t" and consistency[best] < 1):  # columns aligned with tabs and spaces
        rows = list(read_records(head, " ", check_quotes=False))
        width, fraction = _get_modal_width(rows)
        last = rows[-1].cells if rows else []
        if width > 1 < len(last) and any(map(is_number, last)) and (best is None or fraction == 1):
            return " "
    if best:
        return best
    # Assume one column, unless the first line has a separator that the other lines lack.
    return next((separator for separator in SEPARATORS if head and separator in head[0]), "\t")


def _has_row_names(rows: list[Record], width: int, lines: list[str]) -> bool:
    """R's write.table starts each row with a quoted name or a row number, which has no header cell."""
    header, *body = rows
    if len(header.cells) != width - 1 or not body or any(len(row.cells) != width for row in body[:-1]):
        return False
    row_names = [row.cells[0] for row in body]
    is_quoted = width > 2 and all(line.startswith('"') for line in lines) and len(set(row_names)) == len(body)
    is_numbered = row_names == [str(number) for number in range(1, len(body) + 1)]
    # An empty last cell in every row is a trailing separator.
    return (
        (is_quoted or is_numbered)
        and not any(map(is_number, header.cells))
        and any(row.cells[-1] for row in body)
    )


def _is_single_decimal_column(rows: list[Record]) -> bool:
    return (
        len(rows[0].cells) == 1
        and " " not in rows[0].cells[0]
        and all(len(row.cells) <= 2 and is_number(",".join(row.cells)) for row in rows[1:])
    )


def _get_modal_width(rows: list[Record]) -> tuple[int, float]:
    """Return the most frequent field count, and the fraction of rows that have it."""
    widths = Counter(len(row.cells) for row in rows if not row.is_comment)
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    return width, widths[width] / (widths.total() or 1)


def _align_header_cells(header: Record, body: list[Record]) -> list[str]:
    """Allow a trailing separator on the header only, or on the data rows only."""
    first, *others = header.cells
    cells = [first.removeprefix("# ") if len(first.split()) == 2 else first, *others]
    rows = [row.cells for row in body if not row.is_comment]
    if rows and all(len(row) == len(cells) + 1 and not row[-1].strip() for row in rows):
        return [*cells, ""]
    if rows and not cells[-1].strip() and all(len(row) == len(cells) - 1 for row in rows):
        return cells[:-1]
    return cells
