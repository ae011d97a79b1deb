"""The output of a file format's reader, before column kinds are inferred."""

from dataclasses import dataclass, field

lazy import pandas as pd
lazy import pyarrow as pa

from wixlib.errors import InputError
from wixlib.tables.messages import quote
from wixlib.tables.names import require_unique
from wixlib.tables.schema import ChunkedArray, Kind


@dataclass
class RawTable:
    columns: dict[str, ChunkedArray]  # strings, numbers or timestamps
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    header_cells: dict[str, str] = field(default_factory=dict)  # column name -> original header text
    relation: str = ""
    separator: str | None = None  # None for Parquet, ARFF and data frames
    decimal: str | None = None
    assume_thousands: bool = False
    is_workbook: bool = False  # numeric cells use a decimal point, whichever mark the text cells use
    owns_buffers: bool = False  # no other object has the columns' memory, so parsing may reuse it
    # Declared by the file's own schema, by column name:
    kinds: dict[str, Kind] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)
    day_first: dict[str, bool] = field(default_factory=dict)
    unparsed_rows: dict[str, list[int]] = field(default_factory=dict)

    @property
    def row_count(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> RawTable:
        raw, names = cls({}), require_unique(list(map(str, frame.columns)))
        for name, (_, series) in zip(names, frame.items(), strict=True):
            raw.columns[name] = convert_to_arrow(series)
            if isinstance(series.dtype, pd.CategoricalDtype):
                raw.kinds[name] = Kind.NOMINAL
                raw.categories[name] = [text for text in series.cat.categories if isinstance(text, str)]
        return raw

    def rename_columns(self, names: list[str]) -> None:
        new_names = dict(zip(self.columns, names, strict=True))
        for attribute in ("columns", "kinds", "categories", "day_first", "unparsed_rows"):
            setattr(
                self, attribute, {new_names[name]: value for name, value in getattr(self, attribute).items()}
            )


def convert_to_arrow(series: pd.Series) -> pa.ChunkedArray:
    try:
        cells = pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError:  # mixed numbers and strings
        cells = pa.array(series.astype("str"), from_pandas=True)
    cells = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
    return simplify_type(cells, str(series.name))


def simplify_type(cells: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """Cast any flat Arrow type to strings, numbers or timestamps."""
    dtype, types, string_types = cells.type, pa.types, (pa.string(), pa.large_string())
    if types.is_nested(dtype):
        raise InputError(f"Column {quote(name)} holds lists or records. Flatten it or remove it.")
    if types.is_dictionary(dtype):
        return (
            cells if dtype.value_type in string_types else simplify_type(cells.cast(dtype.value_type), name)
        )
    if types.is_timestamp(dtype) or types.is_date(dtype):
        return cells.cast(pa.timestamp("us"), safe=False)
    if types.is_duration(dtype):
        return pa.chunked_array([cells.to_pandas().dt.total_seconds()])
    if types.is_null(dtype) or types.is_floating(dtype):
        return cells.cast(pa.float64())
    if types.is_integer(dtype) or dtype in string_types:
        return cells
    texts = cells.to_pandas().map(_format_value, na_action="ignore").astype("str")
    return pa.chunked_array([pa.array(texts, pa.large_string())])


def _format_value(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
