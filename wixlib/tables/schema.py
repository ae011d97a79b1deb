"""What is known about a file before it is parsed: column kinds, read options and training-file defaults."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

lazy import pandas as pd
lazy import pyarrow as pa

from wixlib.errors import InputError
from wixlib.tables.messages import format_option, quote

CHARACTER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "pipe": "|",
                   "point": "."}  # fmt: skip

# For the fields of dataclasses, which would otherwise import pandas and Arrow as they are defined.
type DataFrame = pd.DataFrame
type Array = pa.Array
type ChunkedArray = pa.ChunkedArray


class Kind(StrEnum):
    """The type of a column."""

    CONTINUOUS = "continuous"
    INTEGER = "integer"
    NOMINAL = "nominal"
    DATE = "date"
    IDENTIFIER = "identifier"
    TEXT = "text"
    EMPTY = "empty"

    @property
    def is_numeric(self) -> bool:
        return self in (Kind.CONTINUOUS, Kind.INTEGER)

    @property
    def is_usable(self) -> bool:
        """Whether plots and models accept a column of this kind as a feature."""
        return self not in (Kind.IDENTIFIER, Kind.TEXT, Kind.EMPTY)


Schema = Mapping[str, Kind | Sequence[str]]
"""Maps each training column to its kind or, for a nominal column, to its categories."""


def parse_kind(text: str) -> Kind:
    try:
        return Kind(str(text).strip().lower())
    except ValueError:
        message = f"{quote(text)} is not a kind of column. Choose from {', '.join(Kind)}."
        raise InputError(message, field="kinds") from None


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for the reader. An option that is None or blank is detected from the file."""

    header: bool | None = None  # whether the first row holds column names
    separator: str | None = None  # one ASCII character, or a key of CHARACTER_NAMES
    decimal: str | None = None  # "." or ","
    encoding: str | None = None
    sheet: str | None = None  # a worksheet, or a member of a zip archive
    day_first: bool | None = None  # whether 01/02/2024 is 1 February
    skip_rows: int | None = None  # number of lines above the table
    missing: Sequence[str] = ()  # additional missing-value tokens
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # by column name or position
    not_missing: Sequence[str] = ()  # default missing-value tokens to read as values

    def __post_init__(self) -> None:
        separator, decimal = (
            CHARACTER_NAMES.get((name or "").lower(), name or None) for name in (self.separator, self.decimal)
        )
        if separator and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
            raise build_option_error("separator", "one character, “tab” or “space”", separator)
        if decimal not in (None, ".", ","):
            raise build_option_error("decimal", "“.” or “,”", decimal)
        if self.skip_rows is not None and self.skip_rows < 0:
            raise build_option_error("skip_rows", "0 or more", self.skip_rows)
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError, ValueError:
            raise build_option_error("encoding", "a text encoding such as cp1252", self.encoding) from None
        missing, not_missing = (
            tuple(str(token).strip() for token in ([tokens] if isinstance(tokens, str) else tokens or ()))
            for tokens in (self.missing, self.not_missing)
        )
        if conflicts := set(missing) & set(not_missing):
            raise build_option_error("not_missing", "tokens that are not in “missing”", min(conflicts))
        vars(self).update(  # the dataclass is frozen
            separator=separator,
            decimal=decimal,
            missing=missing,
            not_missing=not_missing,
            kinds={name: parse_kind(kind) for name, kind in (self.kinds or {}).items()},
        )


@dataclass(frozen=True)
class FormatOptions(ReadOptions):
    """The user's options, plus what the caller requires of a file format's reader."""

    keep_text: bool = False  # numbers in delimited text stay strings, which is slower
    keep_all_rows: bool = False  # blank rows and footers are data, so that output rows match input rows
    scale_percentages: bool = True


def build_option_error(name: str, expected: str, actual: object) -> InputError:
    return InputError(f"Set {format_option(name)} to {expected}, not {quote(actual)}.", field=name)


@dataclass(frozen=True)
class ParseDefaults:
    """Conventions of a training file, applied where a test file or new rows are ambiguous.

    Stored under the metadata key ``"habits"``, with the field names as keys.
    """

    missing: list[str] = field(default_factory=list)  # user-supplied tokens, such as -999
    decimal_comma: bool = False
    day_first: dict[str, bool] = field(default_factory=dict)  # by column name
    layouts: list[list[str]] = field(default_factory=list)  # accepted column orders for a headerless file
    not_missing: list[str] = field(default_factory=list)
    ranges: dict[str, list[float]] = field(default_factory=dict)  # each numeric column's minimum and maximum
    # Whether a workbook's 90% is 90, as in text. Tables stored without this key hold 0.9.
    scale_percentages: bool = True

    def for_prediction(self, targets: Collection[str], columns: Collection[str]) -> ParseDefaults:
        """Accept headerless rows that have all `columns`, or all except `targets`."""
        return replace(self, layouts=[list(columns), [name for name in columns if name not in targets]])

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> ParseDefaults:
        stored = metadata.get("habits", {})
        return cls(
            list(map(str, stored.get("missing", ()))),
            bool(stored.get("decimal_comma")),
            dict(stored.get("day_first", {})),
            [list(map(str, names)) for names in stored.get("layouts", ())],
            list(map(str, stored.get("not_missing", ()))),
            {name: [float(low), float(high)] for name, (low, high) in dict(stored.get("ranges", {})).items()},
            bool(stored.get("scale_percentages")),
        )


NO_PARSE_DEFAULTS = ParseDefaults()
