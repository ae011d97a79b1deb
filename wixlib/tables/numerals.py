"""Parsing of formatted numbers: 1234.5, 1,234.5, 1.234,5, 1 234,5, $12, 45% and (7)."""

import re
from collections.abc import Iterable

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from wixlib.tables.cells import MISSING_TOKENS, match_regex, normalize_unicode

MAX_EXACT_INTEGER = 2**53  # float64 rounds larger integers
CURRENCY_SYMBOLS = "$€£¥₹"
UNIT_SYMBOLS = f"{CURRENCY_SYMBOLS}%"
# Accounting notation, as (pattern, replacement): "$ -" is zero, and "(7)" and "520.47-" are negative.
REWRITES = (
    (rf"^(?:[{CURRENCY_SYMBOLS}] *- *|- *[{CURRENCY_SYMBOLS}])$", "0"),
    (rf"^([^{UNIT_SYMBOLS}]*?) *[{UNIT_SYMBOLS}] *", r"\1"),
    (r"^\((\d.*)\)$", r"-\1"),
    (r"^(\d[\d., '’]+\d)-$", r"-\1"),
)


def _compile_number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{thousands}]\d\d)*[{thousands}]\d{{3}}|(?:[{thousands} '’]\d{{3}})+)"
    return re.compile(rf"^[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?$")


POINT_NUMBER = _compile_number_pattern(".", ",")
COMMA_NUMBER = _compile_number_pattern(",", ".")


def is_number(text: str) -> bool:
    if POINT_NUMBER.match(text):  # the common case needs no rewriting
        return True
    text = text.replace("−", "-")
    if not text[-1:].isdigit() or not text[0].isdigit():
        for pattern, replacement in REWRITES:
            text = re.sub(pattern, replacement, text.strip())
    is_infinite = text.lower().lstrip("+-") in ("inf", "infinity")
    return bool(POINT_NUMBER.match(text) or COMMA_NUMBER.match(text) or is_infinite)


def detect_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that `cells` use, "" if they use both, or None if every cell is ambiguous."""
    marks = {
        "." if POINT_NUMBER.match(cell) else ","
        for cell in cells
        if ("." in cell or "," in cell) and bool(POINT_NUMBER.match(cell)) != bool(COMMA_NUMBER.match(cell))
    }
    return "" if len(marks) == 2 else next(iter(marks), None)


def cast_plain_numbers(texts: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Fast path: cast to float64, or return None unless every cell is missing or an unformatted number."""
    try:
        _trim_and_cast(texts.slice(0, 50))  # a failing cast is slow, so try a sample first
        try:
            pc.cast(texts.slice(0, 1000), pa.float64())
            return pc.cast(texts, pa.float64())
        except pa.ArrowInvalid:
            return _trim_and_cast(texts)
    except pa.ArrowInvalid:
        return None


def _trim_and_cast(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = pc.ascii_trim_whitespace(texts)
    is_missing = pc.is_in(texts, pa.array(MISSING_TOKENS, texts.type))
    return pc.cast(pc.if_else(is_missing, pa.scalar(None, texts.type), texts), pa.float64())


def has_leading_zeros(texts: pa.Array | pa.ChunkedArray) -> bool:
    is_candidate = pc.and_(pc.less(texts, "1"), pc.greater(pc.binary_length(texts), 1))
    return bool(pc.any(pc.match_substring_regex(texts.filter(is_candidate), r"^\s*0\d+\s*$")).as_py())


def parse_numbers(texts: pa.Array, decimal: str | None) -> tuple[np.ndarray, str]:
    """Return the numbers (NaN if invalid) and the first text whose value depends on `decimal`, or ""."""
    numerals = pc.replace_substring(normalize_unicode(texts, "NFKC"), "−", "-")
    for pattern, replacement in REWRITES:
        numerals = pc.replace_substring_regex(numerals, pattern, replacement, max_replacements=1)
    fits_point, fits_comma = (match_regex(numerals, regex.pattern) for regex in (POINT_NUMBER, COMMA_NUMBER))
    needs_point, needs_comma = (fits_point & ~fits_comma).any(), (fits_comma & ~fits_point).any()
    ambiguous_text = ""
    if needs_point != needs_comma:
        decimal = "." if needs_point else ","
    elif (is_ambiguous := fits_point & fits_comma & match_regex(numerals, ",")).any():
        ambiguous_text = texts[int(is_ambiguous.argmax())].as_py()
    digits = pc.if_else(
        fits_comma & match_regex(numerals, "[.,]") & (~fits_point | (decimal == ",")),
        pc.replace_substring(pc.replace_substring_regex(numerals, "[. '’]", ""), ",", "."),
        pc.replace_substring_regex(numerals, "[, '’]", ""),
    )
    is_valid = fits_point | fits_comma | match_regex(numerals, r"(?i)^[+-]?inf(inity)?$")
    numbers = pc.cast(pc.if_else(is_valid, digits, pa.scalar(None, digits.type)), pa.float64())
    return numbers.to_numpy(zero_copy_only=False, writable=True), ambiguous_text


def find_mixed_units(texts: pa.Array, numbers: np.ndarray) -> list[str]:
    """Return one text per unit if there are several. A bare number conflicts only with a percentage."""
    texts = texts.filter(np.abs(numbers) > 0)
    matches = pc.extract_regex(texts, f"(?P<unit>[{UNIT_SYMBOLS}]|$)")
    symbols = pc.struct_field(matches, "unit")
    units = pc.unique(symbols).to_pylist()
    units = [unit for unit in units if unit or "%" in units]
    return [texts[pc.index(symbols, unit).as_py()].as_py() for unit in units] if len(units) > 1 else []


def format_number(number: float) -> str:
    return str(int(number)) if number % 1 == 0 and abs(number) < 1e21 else repr(number)
