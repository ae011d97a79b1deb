"""Header detection: distinguishes the header from titles above it, units below it, and data."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from wixlib.errors import InputError
from wixlib.tables.cells import NO_QUANTITY_TOKENS, NUMERIC_MISSING_TOKENS
from wixlib.tables.dates import is_date
from wixlib.tables.formats.text import Record
from wixlib.tables.messages import format_option, quote
from wixlib.tables.names import is_generated_name, normalize_name
from wixlib.tables.numerals import is_number
from wixlib.tables.schema import ReadOptions

MAX_TITLE_ROWS = 100
UNINFORMATIVE_CELLS = NUMERIC_MISSING_TOKENS | NO_QUANTITY_TOKENS
MAX_SAMPLED_COLUMNS = 40  # inspected at each end of a wide table


@dataclass
class CellCounts:
    """The cells of one row, classified against the rest of their columns."""

    text: int = 0  # text in a numeric column
    numeric: int = 0  # numbers or dates in a numeric column
    repeated: int = 0  # text that occurs in other rows
    novel: int = 0  # unique text in a low-cardinality column
    other: int = 0


class ColumnProfile:
    def __init__(self, rows: list[Record], width: int) -> None:
        self.width = width
        indices = [index for index in range(width) if min(index, width - 1 - index) < MAX_SAMPLED_COLUMNS]
        rows = [row for row in rows if len(row.cells) == width]
        self.counts = {index: Counter(_normalize_cell(row.cells[index]) for row in rows) for index in indices}
        self.numeric_indices = set()
        for index in indices:
            lower_cells = [_normalize_cell(row.cells[index]) for row in rows[min(5, len(rows) // 2) :]]
            observed = [cell for cell in lower_cells if cell not in UNINFORMATIVE_CELLS]
            if observed and sum(map(_is_numeric, observed)) >= 0.7 * len(observed):
                self.numeric_indices.add(index)

    def classify_cells(self, row: Record) -> CellCounts:
        cells = CellCounts()
        for index, counts in self.counts.items():
            cell = _normalize_cell(row.cells[index]) if index < len(row.cells) else ""
            if cell in UNINFORMATIVE_CELLS:
                continue
            if index in self.numeric_indices:
                cells.numeric += _is_numeric(cell)
                cells.text += not _is_numeric(cell)
            elif counts[cell] > 1:
                cells.repeated += 1
            elif len(counts) <= counts.total() / 3:
                cells.novel += 1
            else:
                cells.other += 1
        return cells


def detect_header(
    rows: list[Record], width: int, options: ReadOptions, known: list[str]
) -> tuple[Record | None, int]:
    """Return the header, if any, and the index in `rows` of the first data row."""
    is_pinned = options.skip_rows is not None  # the table starts at rows[0]
    if options.header is not False and len(rows) > 2 and rows[2].cells[0].startswith('{"ImportId"'):
        return rows[0], 3  # Qualtrics writes names, question texts and import identifiers
    if options.header is not None and is_pinned:
        return (rows[0], 1) if options.header else (None, 0)
    profile = ColumnProfile(rows, width)
    # Without a header, the data starts at the first row that is not a title.
    start = 0 if is_pinned else next((i for i, row in enumerate(rows) if not _is_title(row, profile)), 0)
    if options.header is False:
        return None, start
    keys = set(map(normalize_name, known))
    expect_no_header = bool(known) and all(map(is_generated_name, known))
    for index, row in enumerate(rows[: 1 if is_pinned else MAX_TITLE_ROWS]):
        if is_pinned or _is_full_row(row, width):
            is_known = sum(normalize_name(cell) in keys for cell in row.cells) > min(len(keys), width) / 2
            if not is_known and expect_no_header and not profile.classify_cells(row).text:
                break  # the training file had no header either
            if is_known or _is_header(rows, index, profile, strict=options.header is None):
                return _skip_subheaders(rows, index, profile, may_be_title=not (is_pinned or is_known))
            break
        if len(row.cells) == width and profile.classify_cells(row).repeated:
            break  # a data row with many missing values
    if start and rows[start - 1].is_comment and len(rows[start - 1].cells) == width > 1:
        return rows[start - 1], start  # numpy.savetxt writes the header as a comment
    cells = profile.classify_cells(rows[start])
    # Accept a header of the wrong width, so that the mismatch with the data is reported.
    is_header = not cells.numeric and (len(rows[start].cells) != width or cells.text > cells.repeated + 1)
    return (rows[start], start + 1) if options.header or is_header else (None, start)


def _is_title(row: Record, profile: ColumnProfile) -> bool:
    if row.is_comment:
        return True
    if len(row.values) > 1 or profile.width == 1 or all(map(_is_numeric, row.values[0].split())):
        return False
    return len(row.cells) == 1 or (profile.width > 2 and profile.classify_cells(row).text == 1)


def _is_full_row(row: Record, width: int) -> bool:
    """Whether `row` has enough non-empty cells to be a header. An index column is often unnamed."""
    nonempty_count = len(row.values) + (not row.cells[0].strip())
    is_comment = (
        row.is_comment and len(row.cells[0].split()) > 1 and not re.match("# of ", row.cells[0], re.I)
    )
    has_width = len(row.cells) == width or (len(row.cells) == width + 1 and not row.cells[-1].strip())
    return has_width and nonempty_count > width / 2 and not is_comment


def _is_header(rows: list[Record], index: int, profile: ColumnProfile, *, strict: bool) -> bool:
    """With `strict`, raise InputError if the row is ambiguous."""
    row = rows[index]
    cells = profile.classify_cells(row)
    if not cells.numeric:
        if cells.text:
            return cells.text + cells.novel > cells.repeated or cells.repeated == 0 or cells.text > 1
        return cells.repeated <= (cells.novel + cells.other) / 2 and bool(cells.novel + cells.other)
    if cells.repeated and cells.repeated >= cells.text + cells.novel:
        return False
    if _is_numeric_header(row, cells, rows[index + 1 : index + 4]):
        return True
    if cells.text and (cells.text >= cells.numeric or cells.novel):
        return True
    if cells.text and strict:
        raise InputError(
            f"Line {row.line} ({quote(', '.join(row.values))}) could be column names or data. "
            f"Set {format_option('header')}.",
            field="header",
        )
    return False


def _is_numeric_header(row: Record, cells: CellCounts, below: list[Record]) -> bool:
    """Whether the row's numbers are column names: pandas' 0, 1, 2, years, or wavelengths."""
    numbers = _extract_sequence(row)
    if len(numbers) < max(2, cells.numeric):
        return False
    if (np.diff(numbers) == 1).all() and numbers[0] in (0, 1):
        has_floats_below = any("." in cell and _is_numeric(cell) for other in below for cell in other.cells)
        return len(numbers) > 5 or bool(cells.text or cells.novel) or (has_floats_below and numbers[0] == 0)
    are_years = bool(((numbers >= 1900) & (numbers <= 2100) & (numbers % 1 == 0)).all())
    if are_years and cells.other + cells.novel + cells.text:
        return not any(len(run := _extract_sequence(other)) and 1900 <= run[0] <= 2100 for other in below)
    return len(numbers) >= 10 and not any(len(_extract_sequence(other)) >= 10 for other in below)


def _extract_sequence(row: Record) -> np.ndarray:
    """Return the row's numbers if they are strictly monotonic, or else an empty array."""
    numbers = np.array([float(cell) for cell in row.values if re.fullmatch(r"\d{1,9}(\.\d+)?", cell)])
    return numbers if (np.diff(numbers) > 0).all() or (np.diff(numbers) < 0).all() else numbers[:0]


def _skip_subheaders(
    rows: list[Record], index: int, profile: ColumnProfile, *, may_be_title: bool
) -> tuple[Record, int]:
    """Skip rows of units or descriptions, and prefer descriptive names to X1, X2, X3."""
    header, start = rows[index], index + 1
    header_count = sum(row.cells == header.cells for row in rows)  # concatenated files repeat it
    for row in rows[start : start + 2]:
        # A description may equal its column's name. Text that recurs below, such as <LOD, is data.
        labels = ["" if cell == name else cell for cell, name in zip(row.cells, header.cells, strict=False)]
        cells = profile.classify_cells(replace(row, cells=labels) if any(labels) else row)
        is_data = any(
            re.fullmatch(r"[<>≤≥] ?[\w.]+", cell)
            or (cell not in UNINFORMATIVE_CELLS and counts[cell] > header_count)
            for position, counts in profile.counts.items()
            for cell in map(_normalize_cell, labels[position : position + 1])
        )
        has_labels = (
            cells.text > 1 or (cells.text == 1 and not cells.novel + cells.other) or set(row.values) == {"-"}
        )
        if (
            len(row.cells) != profile.width
            or cells.numeric
            or cells.repeated
            or is_data
            or not has_labels
            or row is rows[-1]
        ):
            break
        names = set(row.values)
        if may_be_title and (
            len(names) > len(set(header.values))
            or (_has_generic_names(header) and len(names) == profile.width)
        ):
            header = row
        start += 1
    return header, start


def _has_generic_names(row: Record) -> bool:
    numbered = sum(
        is_generated_name(cell) or bool(re.fullmatch(r"(?i)(x|v|var|col|column|unnamed:)? ?\d+", cell))
        for cell in row.values
    )
    return numbered >= 0.7 * len(row.values)


def _normalize_cell(cell: str) -> str:
    return cell.strip().lower()


def _is_numeric(cell: str) -> bool:
    """Whether `cell` is a number, a bound such as <0.1, or a date."""
    return is_number(cell.lstrip("<>=≤≥")) or is_date(cell)
