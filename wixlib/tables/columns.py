"""Conversion of one raw column to values of a single kind."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from wixlib.errors import InputError
from wixlib.tables import dates, inference, numerals
from wixlib.tables.cells import (
    NO_QUANTITY_TOKENS,
    NUMERIC_MISSING_TOKENS,
    build_categorical,
    match_regex,
    match_tokens,
    unify_spellings,
)
from wixlib.tables.inference import DistinctValues, is_mostly_valid
from wixlib.tables.messages import format_list, format_option, pluralize, quote
from wixlib.tables.raw import convert_to_arrow
from wixlib.tables.schema import Kind

ParsedColumn = tuple[Any, Kind]


@dataclass
class ColumnParser:
    name: str
    kind: Kind | None = None  # inferred if None
    coerce: bool = False  # the user set `kind`, so invalid cells become missing
    training_categories: Sequence[str] = ()
    declared_categories: Sequence[str] = ()  # from the file's own schema; kept exactly
    decimal: str | None = None
    assume_thousands: bool = False  # read an ambiguous 1,234 as 1234 instead of raising
    day_first: bool | None = None
    default_day_first: bool | None = None  # the training file's order; parse() sets it to this column's
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    training_range: Sequence[float] = ()
    is_first_column: bool = False
    owns_buffers: bool = False  # the result may reuse the memory of the cells
    # Set by parse():
    notes: list[str] = field(default_factory=list)
    unparsed_rows: list[int] = field(default_factory=list)  # not missing, but neither a number nor a date
    value_range: list[float] = field(default_factory=list)
    _text_reason: str = ""  # why a column that resembles numbers or dates is text
    _is_text_notable: bool = False  # whether to report the reason for a nominal column too

    def parse(self, cells: pa.ChunkedArray) -> ParsedColumn:
        keep_text = self.kind in (Kind.NOMINAL, Kind.TEXT)
        if pa.types.is_timestamp(cells.type) and self.kind in (None, Kind.DATE):
            return self._build_date_column(cells.to_numpy().astype(dates.DATE_DTYPE))
        if not keep_text and (numbers := self._cast_to_numbers(cells)) is not None:
            return self._build_numeric_column(numbers)
        categories = [*self.training_categories, *self.declared_categories]
        values = DistinctValues.from_cells(
            cells, self.missing, keep=[*categories, *self.not_missing], detect_na=not categories
        )
        if not keep_text and not len(values.texts):
            return self._build_numeric_column(np.full(len(cells), np.nan))
        if (
            not keep_text
            and self.kind != Kind.IDENTIFIER
            and (parsed := self._parse_numbers_or_dates(values))
        ):
            return parsed
        return self._build_text_column(values)

    def _cast_to_numbers(self, cells: pa.ChunkedArray) -> np.ndarray | None:
        """Fast path for numeric types and unformatted numbers. Return None if the cast could lose digits."""
        if self.owns_buffers and (numbers := _view_as_numpy(cells)) is not None:
            return numbers
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            numbers = _copy_to_numpy(cells)
            return None if pa.types.is_integer(cells.type) and _exceeds_precision(numbers) else numbers
        if cells.type not in (pa.string(), pa.large_string()) or self.not_missing:
            return None
        if self.decimal == "," and pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        if (floats := numerals.cast_plain_numbers(cells)) is None:
            return None
        numbers, may_be_codes = _copy_to_numpy(floats), self.kind in (None, Kind.IDENTIFIER)
        if may_be_codes and (
            _exceeds_precision(numbers) or numerals.has_leading_zeros(cells) or _needs_code_check(cells)
        ):
            return None
        return numbers

    def _parse_numbers_or_dates(self, values: DistinctValues) -> ParsedColumn | None:
        """Return None if the column holds text."""
        tokens = NUMERIC_MISSING_TOKENS.difference(map(str.lower, self.not_missing))
        values = values.filter(~match_tokens(pc.utf8_lower(values.texts), tokens))
        # Words such as "none" do not count for or against a kind, unless they are most of the column.
        is_neutral = match_tokens(pc.utf8_lower(values.texts), NO_QUANTITY_TOKENS)
        is_neutral &= self.kind is not None or values.counts[is_neutral].sum() <= values.counts.sum() / 2
        texts, counts = values.texts.filter(~is_neutral), values.counts[~is_neutral]
        sample = texts[: inference.SAMPLE_SIZE].to_pylist()
        if self.kind is None:
            if not any(numerals.is_number(text) or dates.is_date(text) for text in sample):
                if _has_mostly_digit_prefixes(texts, counts) and not inference.is_identifier_name(self.name):
                    self._text_reason = f"{format_list(sample[:3])} are neither numbers nor dates"
                return None
            if len(codes := inference.find_codes(self.name, texts, self.decimal)):
                self._text_reason = f"cells such as {format_list(codes[:3])} are codes, not quantities"
                self._is_text_notable = not numerals.has_leading_zeros(codes)
                return None
        numbers, ambiguous_text = numerals.parse_numbers(values.texts, self.decimal)
        is_number = ~np.isnan(numbers)
        if self.kind == Kind.DATE:
            return self._parse_dates(values, numbers, is_neutral)
        if self.kind is None and not is_mostly_valid(counts, is_number[~is_neutral]):
            if (
                counts[: len(sample)] @ np.array(list(map(dates.is_date, sample)))
                > counts[: len(sample)].sum() / 2
            ):
                return self._parse_dates(values, numbers, is_neutral)
            self._explain_text(values, is_number, "number")
            return None
        if examples := numerals.find_mixed_units(values.texts, numbers):
            self._text_reason, self._is_text_notable = f"{format_list(examples)} have different units", True
            if self.kind is None:
                return None
            self._add_note(f"{self._text_reason}, which were ignored.")
        if ambiguous_text and not self.decimal:
            comma, option = f"the comma in {quote(ambiguous_text)}", format_option("decimal")
            if not self.assume_thousands:
                raise InputError(
                    f"In column {quote(self.name)}, {comma} could mark thousands or decimals. "
                    f"Set {option} to “.” for thousands, or to “,” for decimals.",
                    field="decimal",
                )
            self._add_note(f"{comma} was read as thousands; {option} changes that.")
        self._check_invalid_cells(values, is_number, is_neutral, "number")
        return self._build_numeric_column(values.expand(numbers, np.nan))

    def _parse_dates(
        self, values: DistinctValues, numbers: np.ndarray, is_neutral: np.ndarray
    ) -> ParsedColumn | None:
        parsed, day_first = dates.parse_dates(values.texts, self.name, self.day_first, self.default_day_first)
        is_date = ~np.isnat(parsed)
        if self.kind == Kind.DATE:
            parsed = np.where(np.isnan(numbers), parsed, dates.convert_numbers_to_dates(numbers))
        elif dates.are_seasons(values.texts):
            return None
        elif not is_mostly_valid(values.counts[~is_neutral], is_date[~is_neutral]):
            self._explain_text(values, is_date, "date")
            return None
        self._check_invalid_cells(values, ~np.isnat(parsed), is_neutral, "date")
        if (
            index := dates.find_future_short_year(values.texts, np.where(is_date, parsed, dates.NAT))
        ) is not None:
            self._add_note(
                f"{quote(values.texts[index])} was read as the year {parsed[index].astype('datetime64[Y]')}. "
                "If that is the wrong century, write the years with four digits."
            )
        self.default_day_first = day_first
        return self._build_date_column(values.expand(parsed, dates.NAT))

    def _explain_text(self, values: DistinctValues, is_valid: np.ndarray, expected: str) -> None:
        self._text_reason = f"there is no {expected} in {_describe_cells(values, ~is_valid)}"
        self._is_text_notable = is_valid.sum() > inference.MAX_CODED_CATEGORIES

    def _check_invalid_cells(
        self, values: DistinctValues, is_valid: np.ndarray, is_neutral: np.ndarray, expected: str
    ) -> None:
        """Record and note the invalid cells if the column can keep its kind. Otherwise raise InputError."""
        if is_valid.all():
            return
        examples = _describe_cells(values, ~is_valid)
        counts, is_counted_valid = values.counts[~is_neutral], is_valid[~is_neutral]
        is_tolerated = is_counted_valid.all() or inference.has_few_errors(counts, is_counted_valid)
        if not (is_tolerated or (self.coerce and is_valid.any())):
            raise InputError(
                f"Column {quote(self.name)} should hold {expected}s, but has {examples}. "
                f"Correct the cells or, for a file, add these values to {format_option('missing')}.",
                field="missing",
            )
        self.unparsed_rows = np.flatnonzero(values.expand(~is_valid, False)).tolist()
        cell_count = pluralize(len(self.unparsed_rows), "cell")
        self._add_note(
            f"{cell_count} with no {expected} counted as missing, but will not be filled: {examples}."
        )

    def _build_numeric_column(self, numbers: np.ndarray) -> ParsedColumn:
        if self.missing:
            sentinels, _ = numerals.parse_numbers(pa.array(self.missing), self.decimal)
            numbers[np.isin(numbers, sentinels)] = np.nan
        observed = numbers
        if not (is_finite := np.isfinite(numbers)).all():
            if infinite_count := np.count_nonzero(np.isinf(numbers)):
                self._add_note(f"{pluralize(int(infinite_count), 'infinite value')} counted as missing.")
                self.unparsed_rows += np.flatnonzero(np.isinf(numbers)).tolist()
                numbers[~is_finite] = np.nan
            observed = numbers[is_finite]
        if self.kind == Kind.DATE:
            parsed = dates.convert_numbers_to_dates(numbers)
            if len(invalid := np.flatnonzero(np.isnat(parsed) & is_finite)):
                example = (
                    f"{quote(numerals.format_number(float(numbers[invalid[0]])))} in row {invalid[0] + 1:,}"
                )
                raise InputError(f"Column {quote(self.name)} should hold dates, but has {example}.")
            return parsed, Kind.DATE
        if not len(observed):
            return numbers, self.kind or Kind.EMPTY
        self.value_range = [float(observed.min()), float(observed.max())]
        self._check_range(numbers)
        is_exact = max(map(abs, self.value_range)) < numerals.MAX_EXACT_INTEGER
        is_integer = is_exact and _are_integers(observed[:100]) and _are_integers(observed)
        if self.kind == Kind.INTEGER and self.coerce and not is_integer:
            message = f"Column {quote(self.name)} has non-integer values. Set its kind to continuous."
            raise InputError(message, field="kinds")
        if self.kind == Kind.CONTINUOUS or not is_integer:
            return numbers, Kind.IDENTIFIER if self.kind == Kind.IDENTIFIER else Kind.CONTINUOUS
        is_identifier = self.kind == Kind.IDENTIFIER or (
            self.kind is None
            and inference.is_integer_identifier(self.name, observed, is_first_column=self.is_first_column)
        )
        if is_identifier and self.kind is None:
            is_named = inference.is_identifier_name(self.name)
            reason = "rarely repeat, under an identifier's name" if is_named else "count the rows"
            examples = format_list(observed[:3].astype(int))
            self._note_inferred_kind(f"{examples} and so on {reason}", Kind.IDENTIFIER)
        kind = Kind.IDENTIFIER if is_identifier else Kind.INTEGER
        return numbers.astype(np.int64) if observed is numbers else numbers, kind

    def _check_range(self, numbers: np.ndarray) -> None:
        """Note the values that are further outside the training range than that range is wide."""
        if not self.training_range or self.kind == Kind.IDENTIFIER:
            return
        low, high = self.training_range
        margin = high - low or max(abs(high), 1)
        if len(rows := np.flatnonzero((numbers < low - margin) | (numbers > high + margin))):
            self._add_note(
                f"{pluralize(len(rows), 'value')} far outside the training range of {low:g} to {high:g}, "
                f"such as {numbers[rows[0]]:g} in row {rows[0] + 1:,}. Check the unit."
            )

    def _build_date_column(self, values: np.ndarray) -> ParsedColumn:
        if self.kind is None and np.isnat(values).all():
            return np.full(len(values), np.nan), Kind.EMPTY
        return values, Kind.DATE

    def _build_text_column(self, values: DistinctValues) -> ParsedColumn:
        kind = self.kind or inference.infer_text_kind(self.name, values)
        if self._text_reason and (not kind.is_usable or self._is_text_notable):
            self._note_inferred_kind(self._text_reason, kind)
        if kind != Kind.NOMINAL:
            return values.to_strings(), kind
        texts, known = values.texts.to_pylist(), self.training_categories or self.declared_categories
        unified = unify_spellings(texts, values.counts, known)
        declared = unify_spellings(
            list(self.declared_categories), np.ones(len(self.declared_categories)), known
        )
        changes = [
            f"{quote(old)} as {quote(new)}" for old, new in zip(texts, unified, strict=True) if old != new
        ]
        if changes:
            self._add_note(f"read {', '.join(changes[:3])}{' and so on' * (len(changes) > 3)}.")
        if "NA" in texts and "NA" not in (
            *self.training_categories,
            *self.declared_categories,
            *self.not_missing,
        ):
            self._add_note(
                f"“NA” was read as a category. If it is not, add it to {format_option('missing')}."
            )
        if self.training_categories and (unseen := sorted(set(unified).difference(known))):
            self._add_note(f"the training rows do not have {format_list(unseen, 3)}.")
        return build_categorical(values.codes, unified, list(dict.fromkeys(declared))), kind

    def _note_inferred_kind(self, reason: str, kind: Kind) -> None:
        self._add_note(f"{reason}, so its kind is {kind}; {format_option('kind')} changes that.")

    def _add_note(self, text: str) -> None:
        self.notes.append(f"Column {quote(self.name)}: {text}")


def _describe_cells(values: DistinctValues, mask: np.ndarray) -> str:
    first_row = values.expand(mask, False).argmax() + 1
    return f"{format_list(values.texts.filter(mask), 3)} (first in row {first_row:,})"


def _has_mostly_digit_prefixes(texts: pa.Array, counts: np.ndarray) -> bool:
    """Whether a digit precedes any letter in most cells."""
    # Compiling \PL takes longer than parsing a short column, so the cheap test comes first.
    return all(
        counts[match_regex(texts, pattern)].sum() > counts.sum() / 2 for pattern in (r"\d", r"^\PL*\d")
    )


def _needs_code_check(cells: pa.ChunkedArray) -> bool:
    sample = [(cell or "").strip() for cell in cells[: inference.SAMPLE_SIZE].to_pylist()]
    lines = "\n".join(sample) + "\n"
    may_collide = len(cells) > len(sample) or not {f"{cell}0" for cell in sample if cell}.isdisjoint(sample)
    return inference.may_be_codes(lines) or (may_collide and inference.may_be_sections(lines))


def _view_as_numpy(cells: pa.ChunkedArray) -> np.ndarray | None:
    """Return a writable view, or None unless `cells` is one float64 buffer without nulls."""
    if cells.num_chunks != 1 or cells.null_count or cells.type != pa.float64():
        return None
    chunk = cells.chunk(0)
    numbers = np.frombuffer(chunk.buffers()[1], count=len(chunk), offset=8 * chunk.offset)
    return numbers if numbers.flags.writeable else None


def _copy_to_numpy(cells: pa.ChunkedArray) -> np.ndarray:
    """NumPy's allocator is faster to fill than Arrow's memory pool, and releases freed memory."""
    chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in cells.chunks]
    return np.concatenate([np.empty(0), *chunks], dtype=np.float64)


def _are_integers(numbers: np.ndarray) -> bool:
    return bool((np.rint(numbers) == numbers).all())


def _exceeds_precision(numbers: np.ndarray) -> bool:
    magnitude = max(np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0))
    return bool(magnitude >= numerals.MAX_EXACT_INTEGER)


def as_numbers(series: pd.Series, kind: Kind = Kind.CONTINUOUS) -> np.ndarray:
    """Convert to float64, with NaN if missing and dates as days since 1970. Raise InputError for text."""
    dtype = series.dtype
    if dtype.kind in "biuf":
        numbers = series.to_numpy(np.float64, na_value=np.nan, copy=True)
        numbers[np.isinf(numbers)] = np.nan
        return numbers
    if isinstance(dtype, np.dtype) and dtype.kind == "M":
        values = series.to_numpy()
    else:
        kind = Kind.DATE if kind == Kind.DATE or dtype.kind == "M" else Kind.CONTINUOUS
        values, _ = ColumnParser(str(series.name), kind).parse(convert_to_arrow(series))
    return (values - np.datetime64(0, "s")) / np.timedelta64(1, "D") if values.dtype.kind == "M" else values


def as_categories(series: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    """Convert to string categories, merging 1, 1.0 and "1", and using the spellings in `known`."""
    is_converted = isinstance(series.dtype, pd.CategoricalDtype) and series.cat.categories.dtype == "str"
    if is_converted and (not len(known) or set(known).issuperset(series.cat.categories)):
        return series
    parser = ColumnParser(str(series.name), Kind.NOMINAL, training_categories=list(known))
    return pd.Series(parser.parse(convert_to_arrow(series))[0], series.index, name=series.name)
