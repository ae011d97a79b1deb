"""Date parsing. Times with a UTC offset are converted to UTC.

`pandas.to_datetime` accepts one exact format, but a column may mix spellings, or dates with and without a
time. So PATTERNS extracts the date fields, in groups named after their strptime directives, for pandas.
"""

import re

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from wixlib.errors import InputError
from wixlib.tables.cells import match_regex, normalize_unicode
from wixlib.tables.messages import format_option, quote

DATE_DTYPE = "datetime64[us]"
NAT = np.datetime64("NaT", "us")
MONTH = (
    "(?P<b>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DAY, YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<Y>\d{4}|\d\d)"
TIME = (
    r"(?:(?:t|:|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<meridiem>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<offset_hour>\d\d):?(?P<offset_minute>\d\d)?)?)?"
)
PATTERNS = [
    f"^{pattern}{TIME}$"
    for pattern in (
        r"(?P<Y>\d{4})[-/.年](?P<m>\d\d?)[-/.月](?P<d>\d\d?)日?",
        rf"(?P<left>\d\d?)[-/](?P<right>\d\d?)[-/]{YEAR}",
        r"(?P<left>\d\d?)(?P<dot>\.) ?(?P<right>\d\d?)\. ?(?P<Y>\d{4})",
        r"(?P<left>\d\d)(?P<dot>\.)(?P<right>\d\d)\.(?P<Y>\d\d)",  # stricter: 1.2.10 is a version number
        rf"{WEEKDAY}{DAY}[-/ ]?{MONTH},?[-/ ]?{YEAR}",
        rf"{WEEKDAY}{MONTH}[-/ ]{DAY},?[-/ ]{YEAR}",
        rf"{MONTH}[-/ ]?(?P<Y>\d{{4}})",
        r"(?P<Y>(?:19|20)\d\d)-(?P<m>0[1-9]|1[0-2])",
        r"(?P<Y>(?:19|20)\d\d)m(?P<m>0?[1-9]|1[0-2])",  # Stata
    )
]
ANY_DATE = re.compile(re.sub(r"P<\w+>", ":", "|".join(PATTERNS)), re.IGNORECASE)
type Groups = dict[str, pa.Array]


def is_date(text: str) -> bool:
    return bool(ANY_DATE.match(text))


def parse_dates(
    texts: pa.Array, column: str, day_first: bool | None, default_day_first: bool | None
) -> tuple[np.ndarray, bool | None]:
    """Return the dates (NaT if invalid) and whether dates like 01/02/2024 were read with the day first.

    The order is never guessed: it comes from `texts`, else `day_first`, else `default_day_first`.
    """
    dates, detected_day_first = np.full(len(texts), NAT), None
    texts, indices = normalize_unicode(texts, "NFKC"), np.arange(len(texts))
    for pattern in PATTERNS:
        matches = pc.extract_regex(texts, f"(?i){pattern}")
        if not (is_match := matches.is_valid().to_numpy(zero_copy_only=False)).any():
            continue
        groups = dict(zip(matches.type.names, matches.filter(is_match).flatten(), strict=True))
        if "left" in groups:
            default = day_first if day_first is not None else "dot" in groups or default_day_first
            is_day_first = _detect_day_first(groups, texts.filter(is_match), default, column)
            detected_day_first = detected_day_first if "dot" in groups else is_day_first
            groups |= dict(
                zip("dm" if is_day_first else "md", (groups["left"], groups["right"]), strict=True)
            )
        dates[indices[is_match]] = _parse_days(groups) + _parse_times(groups)
        texts, indices = texts.filter(~is_match), indices[~is_match]
    return dates, detected_day_first


def find_future_short_year(texts: pa.Array, dates: np.ndarray) -> int | None:
    """Return the index of a two-digit year that was read as over ten years ahead, such as a birth in 54."""
    is_ahead = dates > np.datetime64("now") + np.timedelta64(3653, "D")
    is_ahead[is_ahead] = ~match_regex(texts.filter(is_ahead), r"^[^:]*\d{4}")
    return int(is_ahead.argmax()) if is_ahead.any() else None


def are_seasons(texts: pa.Array) -> bool:
    """Whether values like 2010-11 are pairs of consecutive years, not months."""
    matches = (re.fullmatch(r"\d\d(\d\d)-(\d\d)", text) for text in texts[:200].to_pylist())
    return len(texts) > 1 and all(match and (int(match[1]) + 1) % 100 == int(match[2]) for match in matches)


def convert_numbers_to_dates(numbers: np.ndarray) -> np.ndarray:
    """Interpret each number, by its magnitude, as a year, a spreadsheet serial day, YYYYMMDD or Unix time."""
    dates = np.full(len(numbers), NAT)
    for low, high, epoch, seconds in ((3000, 100_000, "1899-12-30", 86400), (1e8, 1e10, "1970-01-01", 1)):
        mask = (numbers >= low) & (numbers < high)
        dates[mask] = np.datetime64(epoch, "us") + _to_timedelta(numbers[mask] * seconds)
    digits = np.where((numbers >= 1000) & (numbers < 3000), numbers * 10_000 + 101, numbers)
    mask = (digits >= 1e7) & (digits < 3e7)
    dates[mask] = pd.to_datetime(digits[mask].astype(np.int64).astype(str), format="%Y%m%d", errors="coerce")
    return dates


def _detect_day_first(groups: Groups, texts: pa.Array, default: bool | None, column: str) -> bool | None:
    left, right = _to_floats(groups["left"]), _to_floats(groups["right"])
    smaller, larger = np.minimum(left, right), np.maximum(left, right)
    is_invalid = (smaller > 12) | (larger > 31)
    if is_invalid.mean() > 0.5:
        return True  # codes such as 20-45-77 are invalid in either order
    day_first, month_first = (left > 12) & ~is_invalid, (right > 12) & ~is_invalid
    if day_first.any() and month_first.any():
        raise InputError(
            f"Column {quote(column)} has the day first in {quote(texts[day_first.argmax()])} and the month "
            f"first in {quote(texts[month_first.argmax()])}. Use one order, or set {format_option('kind')} "
            "to text.",
            field="kinds",
        )
    if day_first.any() or month_first.any():
        return bool(day_first.any())
    if default is None and (is_ambiguous := (smaller > 0) & (smaller < larger) & (larger <= 12)).any():
        raise InputError(
            f"In column {quote(column)}, {quote(texts[is_ambiguous.argmax()])} could have the day or the "
            f"month first. Set {format_option('day_first')}.",
            field="day_first",
        )
    return default


def _parse_days(groups: Groups) -> np.ndarray:
    directives = [name for name in "Ymbd" if name in groups]
    fields = [pc.utf8_slice_codeunits(groups[name], 0, 3 if name == "b" else 4) for name in directives]
    texts = pc.binary_join_element_wise(*fields, pa.scalar("-", fields[0].type)).to_pandas()
    date_format = "-".join(f"%{name}" for name in directives)
    is_short_year, days = match_regex(groups["Y"], r"^\d\d$"), np.full(len(texts), NAT)
    for mask, year in ((~is_short_year, "%Y"), (is_short_year, "%y")):
        days[mask] = pd.to_datetime(texts[mask], format=date_format.replace("%Y", year), errors="coerce")
    return np.where(days >= np.datetime64("0001-01-01"), days, NAT)  # pandas accepts the year 0


def _parse_times(groups: Groups) -> np.ndarray:
    """Return the time since midnight UTC. Unlike strptime, accept 24:00 and omitted fields."""
    hour, minute, second = (_to_floats(groups[name]) for name in ("hour", "minute", "second"))
    is_am, is_pm = (match_regex(groups["meridiem"], f"(?i){letter}") for letter in "ap")
    offset_minute = _to_floats(groups["offset_minute"])
    offset = _to_floats(groups["offset_hour"]) * 60 + offset_minute
    is_valid = (hour < np.where(is_am, 13, 24)) | ((hour == 24) & (minute + second == 0) & ~is_am & ~is_pm)
    is_valid &= (minute < 60) & (second < 60 + (minute == 59)) & (offset <= 14 * 60) & (offset_minute < 60)
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    minutes = hour * 60 + minute + np.where(match_regex(groups["sign"], "-"), offset, -offset)
    return np.where(is_valid, _to_timedelta(minutes * 60 + second), np.timedelta64("NaT", "us"))


def _to_timedelta(seconds: np.ndarray) -> np.ndarray:
    return np.rint(seconds * 1e6).astype(np.int64).astype("timedelta64[us]")


def _to_floats(digits: pa.Array) -> np.ndarray:
    return pc.cast(pc.utf8_lpad(digits, 1, "0"), pa.float64()).to_numpy(zero_copy_only=False)
