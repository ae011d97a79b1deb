"""The entry points for reading files, shared by uploads, commands and the Python API."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

lazy import pandas as pd
lazy import pyarrow as pa

from wixlib.errors import InputError
from wixlib.progress import ProgressCallback, ignore_progress
from wixlib.tables.formats import read_raw_table
from wixlib.tables.formats.compression import Source
from wixlib.tables.messages import format_list, pluralize
from wixlib.tables.names import generate_names, match_names, normalize_name, parse_position
from wixlib.tables.raw import RawTable
from wixlib.tables.schema import (
    NO_PARSE_DEFAULTS,
    DataFrame,
    FormatOptions,
    ParseDefaults,
    ReadOptions,
    Schema,
)
from wixlib.tables.table import Table, parse_table


class SchemaProvider(Protocol):
    """A training table, or a predictor that was fitted on one."""

    @property
    def parse_defaults(self) -> ParseDefaults: ...
    def get_schema(self) -> Schema: ...


def read_table(path: Source, *, target_file: Source | None = None, **options: Any) -> pd.DataFrame:
    r"""Read a table in any supported format as a data frame, with notes in ``attrs["notes"]``.

    Parameters
    ----------
    path, target_file : str, Path or binary file
        As `source` and `target_file` in `load_table`.
    **options
        The fields of `ReadOptions`.

    Examples
    --------
    >>> from io import BytesIO
    >>> read_table(BytesIO(b"price;sold\n1,50;yes\n2,25;no\n"))["price"].tolist()
    [1.5, 2.25]
    """
    table = load_table(path, ReadOptions(**options), target_file=target_file)
    table.frame.attrs["notes"] = table.notes
    return table.frame


def load_table(
    source: Source,
    options: ReadOptions | None = None,
    *,
    name: str = "",
    target_file: Source | None = None,
    reference: SchemaProvider | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Table:
    """Read a file as a `Table`. Raise InputError if it is ambiguous or corrupt.

    Parameters
    ----------
    source : str, Path or binary file
        The format is detected from the content.
    options : ReadOptions, optional
    name : str, optional
        File name for error messages.
    target_file : str, Path or binary file, optional
        Additional columns for the same rows.
    reference : Table or predictor, optional
        Supplies column names, kinds, categories and parse defaults for a test file or new rows.
        With a predictor, blank rows and footers are kept, so that there is one prediction per row.
    progress : callable, optional
    """
    options, schema, defaults = _resolve_reference(reference, options or ReadOptions())
    has_text_override = not all(kind.is_numeric for kind in options.kinds.values())
    has_text_tokens = bool(options.not_missing or defaults.not_missing)
    format_options = FormatOptions(
        **vars(options),
        keep_text=target_file is not None or defaults.decimal_comma or has_text_override or has_text_tokens,
        keep_all_rows=reference is not None and not isinstance(reference, Table),
        scale_percentages=defaults.scale_percentages,
    )
    with _prefix_errors(source, name):
        raw = _read_source(source, format_options, schema, progress, target_file)
        table = _parse_with_schema(raw, options, schema, defaults, progress)
    pa.default_memory_pool().release_unused()
    progress(1, "Read the table")
    return table


@dataclass(frozen=True)
class SourceCells:
    """The text of a delimited file or a workbook, for writing it back unchanged."""

    frame: DataFrame  # has the rows and column names of the parsed table
    header: list[str] | None  # the original header cells
    separator: str
    decimal: str


def load_cells(
    source: Source,
    options: ReadOptions | None = None,
    *,
    target_file: Source | None = None,
    reference: Table | None = None,
) -> tuple[Table, SourceCells | None]:
    """Return the table and its unparsed cells, which are None for a format with typed columns."""
    options, schema, defaults = _resolve_reference(reference, options or ReadOptions())
    with _prefix_errors(source):
        format_options = FormatOptions(
            **vars(options), keep_text=True, scale_percentages=defaults.scale_percentages
        )
        raw = _read_source(source, format_options, schema, ignore_progress, target_file)
        frame = pa.table(raw.columns).to_pandas() if raw.separator else None
        table = _parse_with_schema(raw, options, schema, defaults, ignore_progress)
    if frame is None or not raw.separator:
        return table, None
    header = [raw.header_cells.get(name, name) for name in frame.columns] if raw.has_header else None
    frame.columns = table.frame.columns
    decimal = "." if raw.is_workbook else raw.decimal or "."
    return table, SourceCells(frame, header, raw.separator, decimal)


def _resolve_reference(
    reference: SchemaProvider | None, options: ReadOptions
) -> tuple[ReadOptions, Schema, ParseDefaults]:
    if reference is None:
        return options, {}, NO_PARSE_DEFAULTS
    if isinstance(reference, Table):  # both files share `options`, whose positions refer to the training file
        kinds = {
            reference.find_column(name) if parse_position(name, len(reference.kinds)) else name: kind
            for name, kind in options.kinds.items()
        }
        options = replace(options, kinds=kinds)
    return options, reference.get_schema(), reference.parse_defaults


def _parse_with_schema(
    raw: RawTable, options: ReadOptions, schema: Schema, defaults: ParseDefaults, progress: ProgressCallback
) -> Table:
    if schema:
        raw.rename_columns(_align_names(raw, list(schema), defaults.layouts))
        # `options.kinds` may name a training column that new rows do not have.
        absent = set(map(normalize_name, schema)) - set(map(normalize_name, raw.columns))
        kinds = {name: kind for name, kind in options.kinds.items() if normalize_name(name) not in absent}
        options = replace(options, kinds=kinds)
    return parse_table(raw, options, schema, defaults, progress)


@contextmanager
def _prefix_errors(source: Source, name: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.with_prefix(
            name or (Path(source).name if isinstance(source, str | Path) else "")
        ) from None


def _read_source(
    source: Source,
    options: FormatOptions,
    schema: Schema,
    progress: ProgressCallback = ignore_progress,
    target_file: Source | None = None,
) -> RawTable:
    with TemporaryDirectory(prefix="wixlib-") as temp_directory:
        raw = read_raw_table(source, Path(temp_directory), options, schema, progress)
    if not raw.row_count:
        raise InputError("The file has column names but no rows.")
    if target_file is not None:
        _join_target_file(raw, target_file, options, schema)
    return raw


def _join_target_file(raw: RawTable, source: Source, options: ReadOptions, schema: Schema) -> None:
    with _prefix_errors(source, "In the target file"):
        target = _read_source(source, FormatOptions(encoding=options.encoding, keep_text=True), schema)
    if target.row_count != raw.row_count:
        raise InputError(
            f"The table has {pluralize(raw.row_count, 'row')}, but its target file has {target.row_count:,}. "
            "Both must have the same rows in the same order."
        )
    if not target.has_header:
        target.rename_columns(
            generate_names(count, "target") if (count := len(target.columns)) > 1 else ["target"]
        )
    if conflicts := [
        name for name, cells in target.columns.items() if not cells.equals(raw.columns.get(name, cells))
    ]:
        raise InputError(
            f"The table and its target file both have {format_list(conflicts)}, with different values. "
            "Put the rows in the same order, or rename the column."
        )
    raw.columns |= target.columns
    raw.kinds |= target.kinds
    raw.categories |= target.categories
    raw.notes += target.notes


def _align_names(raw: RawTable, known: list[str], layouts: list[list[str]]) -> list[str]:
    names = next((names for names in (*layouts, known) if len(names) == len(raw.columns)), None)
    if not raw.has_header and not names and layouts:
        raise InputError(
            f"The file has no header and {pluralize(len(raw.columns), 'column')}. Add a header, or supply "
            f"the training table's {len(layouts[0]):,} columns in order; target columns may be omitted."
        )
    if raw.has_header or not names:
        return match_names(raw.columns, known)
    if names != list(raw.columns):
        raw.notes.append("The file has no header, so its columns were taken in the training table's order.")
    return names
