"""Arrow's CSV parser, and the selection of columns that it can convert to numbers without loss."""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy import pyarrow.csv

from wixlib.tables import limits
from wixlib.tables.cells import MISSING_TOKENS
from wixlib.tables.formats.layout import Layout
from wixlib.tables.inference import may_be_codes, may_be_sections
from wixlib.tables.numerals import MAX_EXACT_INTEGER
from wixlib.tables.schema import Kind, Schema

SCAN_BLOCK_SIZE = 256 * 1024
BLOCKS_PER_PART = 8
MIN_PART_COUNT = 4  # a smaller file is parsed in one call
TOKEN_INDEX_BYTES = 2048  # about what Arrow allocates for each column to look up a few missing-value tokens
MAX_BATCHED_ROWS = 1000  # in a shorter table, a call for each column costs more than the column's values


def parse_csv(
    path: Path,
    names: Sequence[str],
    numeric: Sequence[str],
    *,
    separator: str = ",",
    offset: int = 0,
    decimal: str = ".",
    unquoted_line_count: int | None = None,
    block_size: int = 4 * limits.MAX_LINE_BYTES,
) -> pa.Table:
    """Read all columns as strings, or the `numeric` ones as floats if all of those convert exactly.

    The rows start at byte `offset`. Pass the file's `unquoted_line_count` if no row has a quotation mark.
    """
    string_types, size = dict.fromkeys(names, pa.string()), path.stat().st_size - offset
    if not size:
        return pa.schema(string_types).empty_table()
    block_size = max(block_size, 4096 * len(names))
    part_size = BLOCKS_PER_PART * block_size
    has_quotes = unquoted_line_count is None
    is_split = not has_quotes and size > MIN_PART_COUNT * part_size

    def read_with_types(types: dict[str, pa.DataType], null_values: list[str]) -> pa.Table:
        read_csv = partial(
            pyarrow.csv.read_csv,
            read_options=pyarrow.csv.ReadOptions(
                column_names=names, block_size=block_size, use_threads=not is_split
            ),
            parse_options=pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=has_quotes and '"', newlines_in_values=has_quotes
            ),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=types, null_values=null_values, decimal_point=decimal, check_utf8=False
            ),
        )
        if not is_split:
            with pa.OSFile(str(path)) as file:  # given a path, Arrow infers a compression from the suffix
                return read_csv(file.get_stream(offset, size))
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            parts = pool.map(read_csv, _read_parts(path, offset, part_size), buffersize=2 * pa.cpu_count())
            return _concatenate_parts(parts, pa.schema(types), unquoted_line_count or 0)

    try:
        null_values = _select_missing_tokens(path, len(names)) if numeric else []
        table = read_with_types(string_types | dict.fromkeys(numeric, pa.float64()), null_values)
        if not _has_rounded_integers(table):
            return table
        del table
    except pa.ArrowInvalid:
        if not numeric:  # a syntax error; otherwise it may be a failed conversion
            raise
    return read_with_types(string_types, [])


def _read_parts(path: Path, offset: int, part_size: int) -> Iterator[pa.Buffer]:
    """Yield the bytes from `offset` on, in parts of `part_size` that are extended to the end of a line."""
    with path.open("rb") as file:
        file.seek(offset)
        while part := file.read(part_size):
            yield pa.py_buffer(part + file.readline())


def _concatenate_parts(parts: Iterable[pa.Table], schema: pa.Schema, max_row_count: int) -> pa.Table:
    """Give each numeric column one buffer, with NaN for null, which the data frame can use without a copy."""
    numbers = {field.name: np.empty(max_row_count) for field in schema if field.type == pa.float64()}
    text_parts, row_count = [], 0
    for part in parts:
        start, row_count = row_count, row_count + part.num_rows
        if row_count > max_row_count:
            raise pa.ArrowInvalid(f"The file has more rows than its {max_row_count} lines.")
        for name, values in numbers.items():
            values[start:row_count] = part[name].to_numpy()
        text_parts.append(part.drop_columns(list(numbers)))
    texts = pa.concat_tables(text_parts)
    return pa.table(
        {
            name: pa.array(numbers[name][:row_count]) if name in numbers else texts[name]
            for name in schema.names
        }
    )


def _select_missing_tokens(path: Path, column_count: int) -> list[str]:
    """Arrow indexes the tokens once for each column, so a short, wide file gets only those that it has."""
    if path.stat().st_size > column_count * TOKEN_INDEX_BYTES:
        return [*MISSING_TOKENS]
    content = path.read_bytes()
    return [token for token in MISSING_TOKENS if token.encode() in content]


def find_numeric_columns(path: Path, layout: Layout, decimal: str, schema: Schema) -> list[str]:
    """Return the columns that start with plain numbers. Converting while parsing is fastest, but lossy."""
    number = rf" *-?(?:\d*[{decimal}]\d+|\d{{1,15}})(?:[eE][+-]?\d+)? *"
    match_column = re.compile(rf"(?:(?:{number}|{'|'.join(map(re.escape, MISSING_TOKENS))})\n)*+").fullmatch
    include_integers = not _may_have_leading_zeros(path, layout.separator)
    has_trailing_zeros = cache(lambda: _may_have_trailing_zeros(path))
    rows = [row.cells for row in layout.sample[:30] if len(row.cells) == len(layout.names)]
    return [
        name
        for name, cells in zip(layout.names, zip(*rows, strict=True), strict=False)
        if (not schema or schema.get(name) in (Kind.CONTINUOUS, Kind.INTEGER))
        and not MISSING_TOKENS.issuperset(cells)
        and match_column(text := "\n".join(cells) + "\n")
        and (include_integers or decimal in text)
        and (name in schema or not (may_be_codes(text) or (may_be_sections(text) and has_trailing_zeros())))
    ]


def _generate_blocks(path: Path) -> Iterator[np.ndarray]:
    """Yield the file's bytes between two newlines, in blocks that overlap by four."""
    with path.open("rb") as file:
        tail = b"\n"
        while block := file.read(SCAN_BLOCK_SIZE):
            yield np.frombuffer(text := tail + block, np.uint8)
            tail = text[-4:]
    yield np.frombuffer(tail + b"\n\n", np.uint8)


def _may_have_leading_zeros(path: Path, separator: str) -> bool:
    """Whether any field, or any word in one, starts with a zero and another digit."""
    for text in _generate_blocks(path):
        is_boundary = (text[:-2] <= ord('"')) | (text[:-2] == ord(separator))
        if (is_boundary & (text[1:-1] == ord("0")) & (text[2:] - ord("0") < 10)).any():
            return True
    return False


def _may_have_trailing_zeros(path: Path) -> bool:
    """Whether any number ends like 1.10 or 1.120, which a section number needs to be told from a decimal."""
    for text in _generate_blocks(path):
        is_last_zero = (text[:-1] == ord("0")) & (text[1:] - ord("0") >= 10)
        is_point = (text[:-4] == ord(".")) & (text[1:-3] - ord("1") < 9)
        if (is_point & (is_last_zero[2:-1] | (is_last_zero[3:] & (text[2:-2] - ord("0") < 10)))).any():
            return True
    return False


def _has_rounded_integers(table: pa.Table) -> bool:
    """Whether an integer column, which may hold identifiers, has a value that float64 rounds."""
    columns = [column for column in table.columns if pa.types.is_floating(column.type)]
    if table.num_rows <= MAX_BATCHED_ROWS:
        cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.float64())
        if _get_max_magnitudes(cells).max() < MAX_EXACT_INTEGER:
            return False
    for column in columns:
        sample = column[:100].to_numpy()
        if not (sample > np.floor(sample)).any() and any(
            MAX_EXACT_INTEGER <= magnitude < np.inf for magnitude in _get_max_magnitudes(column)
        ):
            return True
    return False


def _get_max_magnitudes(cells: pa.ChunkedArray) -> np.ndarray:
    """Return the absolute values of the minimum and the maximum."""
    return np.abs([bound or 0 for bound in pc.min_max(cells).as_py().values()])
