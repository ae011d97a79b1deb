"""CSV and Parquet output that the reader restores exactly."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy import pyarrow as pa

from wixlib.errors import InputError
from wixlib.tables.cells import FORMULA_PREFIX, match_regex
from wixlib.tables.messages import quote
from wixlib.tables.storage import dump_frame

WHITESPACE = r"[\s\pZ\x0b\x1c-\x1f\x85]*"
SIGNED_NUMBER = r"-+|[+-][$€£¥₹]?[\d., ]*([eE][+-]?\d+)? ?[$€£¥₹%]?"  # bare signs are common class names
PARQUET_SUFFIXES = {".parquet", ".pq"}
UNSUPPORTED_SUFFIXES = {".xlsx", ".xls", ".ods", ".arff", ".json"}


def to_csv_bytes(
    table: pd.DataFrame | Sequence[str],
    rows: Iterable[Sequence[Any]] = (),
    *,
    separator: str = ",",
    header: bool = True,
) -> bytes:
    """Serialize a frame, or a header and `rows`, as UTF-8 CSV with spreadsheet formulas escaped."""
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(list(rows), columns=list(table), dtype=object)
    _write_csv(table, buffer := io.BytesIO(), separator, header)
    return buffer.getvalue()


def write_table(
    frame: pd.DataFrame, path: str | Path, *, separator: str | None = None, header: bool = True
) -> None:
    """Write Parquet, TSV or CSV according to the suffix of `path`. Text may add .gz, .bz2, .xz or .zip."""
    check_output_suffix(path := Path(path))
    if path.suffix.lower() in PARQUET_SUFFIXES:
        path.write_bytes(dump_frame(frame, {}))
    else:
        is_tsv = ".tsv" in map(str.lower, path.suffixes[-2:])
        _write_csv(frame, path, "\t" if is_tsv else separator or ",", header=header)


def check_output_suffix(path: Path) -> None:
    if (suffix := path.suffix.lower()) in UNSUPPORTED_SUFFIXES:
        raise InputError(f"Wixlib does not write {quote(suffix)} files. Use .csv, .tsv or .parquet.")


def _write_csv(
    frame: pd.DataFrame, output: Path | io.BytesIO, separator: str = ",", header: bool = True
) -> None:
    columns = enumerate(frame.reset_index(drop=True).items())
    escaped = pd.DataFrame({index: _escape_formulas(series) for index, (_, series) in columns})
    if len(escaped.columns) and (is_empty := escaped.isna().all(axis=1)).any():
        escaped[0] = escaped[0].astype(object).mask(is_empty, "NaN")  # the reader skips empty rows
    names = header and _escape_formulas(pd.Series(map(str, frame.columns), dtype="str")).tolist()
    # With one column, an unquoted semicolon or space would be detected as the separator.
    quoting = csv.QUOTE_NONNUMERIC if len(frame.columns) == 1 else csv.QUOTE_MINIMAL
    # With CRLF as the terminator, the csv module quotes cells that contain either character.
    escaped.to_csv(output, sep=separator, header=names, index=False, quoting=quoting, lineterminator="\r\n")


def _escape_formulas(series: pd.Series) -> pd.Series:
    if series.dtype.kind in "biufmM":
        return series
    texts = series.astype("str")
    cells = pa.array(texts).fill_null("")
    is_formula = match_regex(cells, f"^{WHITESPACE}{FORMULA_PREFIX}")
    is_formula[is_formula] = ~match_regex(
        cells.filter(is_formula), f"^{WHITESPACE}({SIGNED_NUMBER}){WHITESPACE}$"
    )
    return texts.mask(is_formula, "'" + texts) if is_formula.any() else texts
