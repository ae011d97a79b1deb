"""The binary files of Stata, SPSS, SAS and R."""

import re
import warnings
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import pyreadstat
lazy import rdata

from wixlib.errors import InputError
from wixlib.tables import limits
from wixlib.tables.messages import format_list, format_option
from wixlib.tables.names import parse_header_names
from wixlib.tables.raw import RawTable
from wixlib.tables.schema import ReadOptions

# By the suffix of pyreadstat's function: the program, and the file's signature.
FORMATS = {
    "dta": ("Stata", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0"),
    "sav": ("SPSS", rb"\$FL[23]@"),
    "por": ("SPSS", rb"(?s:.{40})ASCII SPSS PORT FILE"),
    "sas7bdat": ("SAS", rb"\0{12}\xc2\xea\x81\x60"),
    "xport": ("SAS", rb"HEADER RECORD\*{7}LIB"),
    "r": ("R", rb"(RD[XAB][23]\n)?(X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\r?\n[23]\r?\n\d{6})"),
}


def find_package_format(head: bytes) -> str | None:
    return next((name for name, (_, signature) in FORMATS.items() if re.match(signature, head)), None)


def read_package_file(path: Path, file_format: str, options: ReadOptions) -> RawTable:
    try:
        frame = (
            _read_r_file(path, options)
            if file_format == "r"
            else _read_with_readstat(path, file_format, options)
        )
    except InputError:
        raise
    except Exception as error:  # on a damaged file, both libraries raise many built-in types
        raise InputError(
            f"The {FORMATS[file_format][0]} file cannot be read ({error}). Save it as CSV."
        ) from None
    limits.check_shape(*frame.shape)
    return RawTable.from_frame(frame.set_axis(parse_header_names(list(map(str, frame.columns))), axis=1))


def _read_with_readstat(path: Path, file_format: str, options: ReadOptions) -> pd.DataFrame:
    """A column whose values all have distinct labels becomes nominal. Declared missing codes are missing."""
    read = getattr(pyreadstat, f"read_{file_format}")
    arguments = {"encoding": options.encoding} if options.encoding and file_format != "por" else {}
    _, metadata = read(path, metadataonly=True, **arguments)
    limits.check_shape(metadata.number_rows or 0, metadata.number_columns)
    max_rows = min(limits.MAX_ROWS, limits.MAX_CELLS // max(metadata.number_columns, 1))
    frame, metadata = read(path, row_limit=max_rows + 1, **arguments)  # some formats declare no row count
    for name, labels in metadata.variable_value_labels.items():
        if len(set(labels.values())) == len(labels) and frame[name].dropna().isin(labels).all():
            used = [label for value, label in labels.items() if (frame[name] == value).any()]
            frame[name] = pd.Categorical(frame[name].map(labels), used)
    for name in frame.columns[frame.dtypes.eq(object)]:
        if isinstance(next(iter(frame[name].dropna()), None), date):
            frame[name] = pd.to_datetime(frame[name])
    return frame


def _read_r_file(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Read an rds file, or one data frame of an RData file. No R code is run."""
    constructors: dict[Any, Any] = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(np.ma.filled(days.astype(float), np.nan), unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(np.ma.filled(seconds.astype(float), np.nan), unit="s"),
    }
    with warnings.catch_warnings(action="ignore"):  # about subclasses of data.frame, such as a tibble
        content = rdata.conversion.convert(
            rdata.parser.parse_data(path.read_bytes()),
            constructors,
            default_encoding=options.encoding or "utf-8",
        )
    objects = content if isinstance(content, dict) else {options.sheet: content}
    frames = {name: value for name, value in objects.items() if isinstance(value, pd.DataFrame)}
    if not frames:
        raise InputError("The R file holds no data frame.")
    if options.sheet in frames or (len(frames) == 1 and not options.sheet):
        return frames.get(options.sheet, next(iter(frames.values())))
    raise InputError(
        f"The R file has the data frames {format_list(frames)}. Select one with {format_option('sheet')}.",
        field="sheet",
    )
