"""The typed table, and its construction from a raw table."""

from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pandas.api.internals import create_dataframe_from_blocks

from wixlib.errors import InputError
from wixlib.progress import ProgressCallback, ignore_progress
from wixlib.tables.columns import ColumnParser, ParsedColumn
from wixlib.tables.inference import count_distinct
from wixlib.tables.messages import quote
from wixlib.tables.names import find_column
from wixlib.tables.numerals import format_number
from wixlib.tables.raw import RawTable
from wixlib.tables.schema import (
    NO_PARSE_DEFAULTS,
    DataFrame,
    Kind,
    ParseDefaults,
    ReadOptions,
    Schema,
    parse_kind,
)
from wixlib.tables.storage import dump_frame, load_frame

MAX_SERIAL_ROWS = 20_000  # longer tables are parsed in a thread pool
MAX_COPIED_CELLS = 10_000_000
MAX_COPIED_COLUMNS = 1000  # the DataFrame constructor is slow for each column
MAX_UNCONSOLIDATED_COLUMNS = 80  # pandas warns of fragmentation from 100 blocks
MAX_NOTES = 20
MAX_SHORT_ROWS = 300


@dataclass(frozen=True)
class Table:
    """A data frame with a `Kind` for each column.

    Attributes
    ----------
    frame : DataFrame
        Numbers are finite or NaN, nominal columns are string categoricals, and dates are datetime64.
    kinds : dict of str to Kind
    notes : list of str
        What the reader skipped or changed.
    relation : str
        The relation name of an ARFF file.
    parse_defaults : ParseDefaults
    unparsed_rows : dict of str to list of int
        By column, the rows that are missing in `frame` although the file has a value, such as ``<0.5``.

    Examples
    --------
    >>> Table.from_frame(pd.DataFrame({"age": ["31", "n/a"]})).kinds
    {'age': <Kind.INTEGER: 'integer'>}
    """

    frame: DataFrame
    kinds: dict[str, Kind]
    notes: list[str] = field(default_factory=list)
    relation: str = ""
    parse_defaults: ParseDefaults = NO_PARSE_DEFAULTS
    unparsed_rows: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, schema: Schema | None = None, defaults: ParseDefaults = NO_PARSE_DEFAULTS
    ) -> Table:
        """Parse `frame`, inferring the kind of each column that is not in `schema`."""
        return parse_table(RawTable.from_frame(frame), ReadOptions(), schema or {}, defaults)

    def with_kinds(self, kinds: Mapping[str, Kind]) -> Table:
        """Return the table with columns converted to `kinds`. Raise InputError if one cannot be."""
        requested = {self.find_column(name): parse_kind(kind) for name, kind in kinds.items()}
        if not (changed := {name: kind for name, kind in requested.items() if kind != self.kinds[name]}):
            return self
        raw = RawTable.from_frame(self.frame[list(changed)])
        raw.unparsed_rows = self.unparsed_rows
        parsed = parse_table(raw, ReadOptions(kinds=changed), {}, NO_PARSE_DEFAULTS)
        frame = self.frame.copy(deep=False)
        for name in changed:
            frame[name] = parsed.frame[name].array
        day_first = self.parse_defaults.day_first | parsed.parse_defaults.day_first
        ranges = self.parse_defaults.ranges | parsed.parse_defaults.ranges
        return replace(
            self,
            frame=frame,
            kinds=self.kinds | parsed.kinds,
            notes=self.notes + parsed.notes,
            parse_defaults=replace(self.parse_defaults, day_first=day_first, ranges=ranges),
            unparsed_rows=self.unparsed_rows | parsed.unparsed_rows,
        )

    def find_column(self, name_or_position: str | int) -> str:
        return find_column(list(self.kinds), name_or_position)

    def get_schema(self) -> Schema:
        return {
            name: list(self.frame[name].cat.categories) if kind == Kind.NOMINAL else kind
            for name, kind in self.kinds.items()
        }

    def describe(self) -> list[dict[str, Any]]:
        summaries = {}
        if len(self.frame) <= MAX_SHORT_ROWS:  # a Series per column costs more than a short column's values
            numbers = self.frame.select_dtypes("number")
            summaries = dict(
                zip(
                    numbers.columns.tolist(),
                    map(_summarize_list, numbers.to_numpy(float).T.tolist()),
                    strict=True,
                )
            )
        columns = []
        for name, kind in self.kinds.items():
            observed_count, distinct_count, examples = summaries.get(name) or _summarize_series(
                self.frame[name]
            )
            counts = {"missing": len(self.frame) - observed_count, "distinct": distinct_count}
            columns.append(
                {"name": name, "kind": kind.value, **counts, "examples": [text[:80] for text in examples]}
            )
        return columns

    def to_parquet(self) -> bytes:
        metadata: dict[str, Any] = {"kinds": self.kinds, "notes": self.notes, "relation": self.relation}
        metadata |= {"habits": asdict(self.parse_defaults), "unparsed_rows": self.unparsed_rows}
        return dump_frame(self.frame, metadata)

    @classmethod
    def from_parquet(cls, data: bytes) -> Table:
        frame, metadata = load_frame(data)
        kinds = {name: Kind(kind) for name, kind in metadata["kinds"].items()}
        defaults, unparsed_rows = ParseDefaults.from_metadata(metadata), metadata.get("unparsed_rows", {})
        # A filled table stores a column with a cell such as <0.5 as text.
        text_kinds = {name: Kind.TEXT for name in frame.select_dtypes("str") if kinds[name].is_usable}
        table = cls(frame, kinds | text_kinds, [], metadata["relation"], defaults, unparsed_rows)
        return replace(table.with_kinds({name: kinds[name] for name in text_kinds}), notes=metadata["notes"])


def _summarize_list(values: list[float]) -> tuple[int, int, list[str]]:
    observed = [value for value in values if value == value]
    distinct = list(dict.fromkeys(observed))
    return len(observed), len(distinct), list(map(format_number, distinct[:3]))


def _summarize_series(series: pd.Series) -> tuple[int, int, list[str]]:
    """Return the counts of observed and of distinct values, and the first three of those."""
    if series.dtype.kind in "iuf":
        observed = (values := series.to_numpy())[~np.isnan(values)]
        distinct_count = count_distinct(observed)
        examples = [format_number(number) for number in pd.unique(observed[:1000])[:3].tolist()]
    elif isinstance(series.dtype, pd.CategoricalDtype):
        observed = (codes := series.array.codes)[codes >= 0]
        distinct_count = count_distinct(observed)
        examples = [str(series.dtype.categories[code]) for code in pd.unique(observed[:1000])[:3].tolist()]
    else:
        observed = series.dropna()
        distinct_count = observed.nunique()
        examples = observed.iloc[:1000].drop_duplicates().iloc[:3].astype("str").tolist()
    return len(observed), distinct_count, examples


def parse_table(
    raw: RawTable,
    options: ReadOptions,
    schema: Schema,
    defaults: ParseDefaults,
    progress: ProgressCallback = ignore_progress,
) -> Table:
    """Parse every column. Columns are removed from `raw` as they are parsed, to limit peak memory."""
    names, row_count = list(raw.columns), raw.row_count
    overrides = {find_column(names, name): kind for name, kind in options.kinds.items()}
    # The options take precedence over the training file's tokens.
    missing = [token for token in defaults.missing if token not in options.not_missing] + [*options.missing]
    not_missing = [token for token in (*defaults.not_missing, *options.not_missing) if token not in missing]
    missing, not_missing = list(dict.fromkeys(missing)), list(dict.fromkeys(not_missing))
    options = replace(options, kinds=overrides, missing=missing, not_missing=not_missing)
    parsers = [_create_parser(name, raw, options, schema, defaults) for name in names]

    def parse_column(parser: ColumnParser) -> ParsedColumn:
        values, kind = parser.parse(raw.columns.pop(parser.name))
        if overrides.get(parser.name) == Kind.EMPTY != kind:
            message = f"Column {quote(parser.name)} is not empty. To exclude it, set its kind to text."
            raise InputError(message, field="kinds")
        return values, kind

    columns, kinds = {}, {}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        results = (
            pool.map(parse_column, parsers) if row_count > MAX_SERIAL_ROWS else map(parse_column, parsers)
        )
        for index, (name, result) in enumerate(zip(names, results, strict=True)):
            columns[name], kinds[name] = result
            if index % (len(names) // 20 + 1) == 0:
                progress(0.7 + 0.3 * index / len(names), "Inferring column kinds")
                if row_count * len(names) > MAX_COPIED_CELLS:
                    pa.default_memory_pool().release_unused()
    notes = [note for parser in parsers for note in parser.notes]
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"Other columns have {len(notes) - MAX_NOTES:,} more such notes."]
    frame = _build_frame(columns, row_count)
    day_first = {p.name: p.default_day_first for p in parsers if p.default_day_first is not None}
    detected = ParseDefaults(
        missing,
        (options.decimal or raw.decimal) == ",",
        day_first,
        not_missing=not_missing,
        ranges={p.name: p.value_range for p in parsers if p.value_range and kinds[p.name].is_numeric},
        scale_percentages=defaults.scale_percentages,
    )
    unparsed_rows = {p.name: p.unparsed_rows + raw.unparsed_rows.get(p.name, []) for p in parsers}
    unparsed_rows = {name: rows for name, rows in unparsed_rows.items() if rows}
    return Table(frame, kinds, raw.notes + notes, raw.relation, detected, unparsed_rows)


def _build_frame(columns: dict[str, Any], row_count: int) -> pd.DataFrame:
    """Consolidate `columns` by dtype, unless they are few and long, without holding two copies."""
    names, index = list(columns), pd.RangeIndex(row_count)
    if row_count * len(names) <= MAX_COPIED_CELLS and len(names) <= MAX_COPIED_COLUMNS:
        return pd.DataFrame(columns, index, copy=True)
    if len(names) <= MAX_UNCONSOLIDATED_COLUMNS:
        return pd.DataFrame(columns, index, copy=False)
    blocks, indices_by_dtype = [], defaultdict(list)
    for column_index, values in enumerate(columns.values()):
        if isinstance(values, np.ndarray):
            indices_by_dtype[values.dtype].append(column_index)
        else:
            blocks.append((values, np.array([column_index])))
    for dtype, column_indices in indices_by_dtype.items():
        block = np.empty((len(column_indices), row_count), dtype)
        for row, column_index in zip(
            block[::-1], column_indices[::-1], strict=True
        ):  # a heap shrinks at its end
            row[:] = columns.pop(names[column_index])
        blocks.append((block, np.array(column_indices)))
    return create_dataframe_from_blocks(blocks, index, pd.Index(names))


def _create_parser(
    name: str, raw: RawTable, options: ReadOptions, schema: Schema, defaults: ParseDefaults
) -> ColumnParser:
    entry, cells = schema.get(name, Kind.EMPTY), raw.columns[name]
    training_kind, categories = (Kind(entry), ()) if isinstance(entry, str) else (Kind.NOMINAL, entry)
    kind = options.kinds.get(name, raw.kinds.get(name) if training_kind == Kind.EMPTY else training_kind)
    file_decimal = options.decimal or raw.decimal
    decimal = file_decimal or ("," if defaults.decimal_comma and raw.separator else None)
    # In a workbook or a comma-separated file, 1.234 has a decimal point unless its column has commas.
    prefer_point = raw.is_workbook or (not file_decimal and raw.separator == ",")
    if decimal == "," and prefer_point and cells.type == pa.string():
        decimal = "," if pc.any(pc.match_substring(cells, ",")).as_py() else "."
    return ColumnParser(
        name,
        kind=None if kind == Kind.EMPTY else kind,
        coerce=name in options.kinds,
        training_categories=categories,
        declared_categories=raw.categories.get(name, ()),
        decimal=decimal,
        assume_thousands=raw.assume_thousands,
        day_first=raw.day_first.get(name, options.day_first),
        default_day_first=defaults.day_first.get(name),
        missing=options.missing,
        not_missing=options.not_missing,
        training_range=defaults.ranges.get(name, ()),
        owns_buffers=raw.owns_buffers,
        is_first_column=name == next(iter(raw.columns)),
    )
