"""The extent of a box on one column, in the column's units, and its JSON forms."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np
lazy import pandas as pd

from wixlib.boxes.geometry import is_finite_number, is_within
from wixlib.boxes.scales import datetime_to_days, days_to_datetime, format_date
from wixlib.errors import InputError
from wixlib.tables import as_categories, normalize_category

SIDE_SYNTAX = '[low, high] with null for an open side, {"values": […]}, {"except": […]} or {"missing": true}'

_normalize_cached = lru_cache(maxsize=4096)(normalize_category)


@dataclass(frozen=True)
class Interval:
    """A closed interval of numbers, or of dates as days since 1970. An open side is infinite."""

    low: float
    high: float
    missing: bool = False
    is_date: bool = False

    def contains(self, values: np.ndarray) -> np.ndarray:
        return is_within(values, self.low, self.high) | (np.isnan(values) & self.missing)

    def to_json(self) -> Any:
        bounds = [
            None if math.isinf(bound) else days_to_datetime(bound).isoformat() if self.is_date else bound
            for bound in (self.low, self.high)
        ]
        return {"range": bounds, "missing": True} if self.missing else bounds

    def describe(self, column: str) -> tuple[str, int]:
        """Return the test on `column` as text, and the number of comparisons in it."""
        low, high = (
            ""
            if math.isinf(bound)
            else format_date(bound)
            if self.is_date
            else repr(bound).removesuffix(".0")
            for bound in (self.low, self.high)
        )
        text = (
            f"{low} ≤ {column} ≤ {high}" if low and high else f"{column} {'≥' if low else '≤'} {low or high}"
        )
        return f"({text} or missing)" if self.missing else text, bool(low) + bool(high)


@dataclass(frozen=True)
class Categories:
    """The categories in `names` or, if `inverted`, all others, including unseen ones."""

    names: tuple[str, ...]
    inverted: bool = False
    missing: bool = False
    exact: bool = False  # spelling matters, because the column has distinct categories such as A and a

    def contains(self, names: np.ndarray) -> np.ndarray:
        """`names` are category names, with None for a missing value."""
        get_key = get_key_function(self.exact)
        members = set(map(get_key, self.names))
        return np.array(
            [self.missing if name is None else (get_key(name) in members) != self.inverted for name in names]
        )

    def to_json(self) -> Any:
        flags = {name: True for name in ("missing", "exact") if getattr(self, name)}
        return {"except" if self.inverted else "values": list(self.names), **flags}

    def describe(self, column: str) -> tuple[str, int]:
        names = self.names[0] if len(self.names) == 1 else f"in {{{', '.join(self.names)}}}"
        text = f"{column} is {'not ' * self.inverted}{names}"
        return f"({text} or missing)" if self.missing else text, 1


@dataclass(frozen=True)
class Presence:
    """All present values, missing values, or both. It applies to a column of any type."""

    present: bool
    missing: bool

    def contains(self, values: np.ndarray) -> np.ndarray:
        return np.where(pd.isna(values), self.missing, self.present)

    def to_json(self) -> Any:
        return Interval(-math.inf, math.inf, self.missing).to_json() if self.present else {"missing": True}

    def describe(self, column: str) -> tuple[str, int]:
        if self.present and self.missing:
            return "", 0
        return f"{column} is {'present' if self.present else 'missing'}", 1


type Side = Interval | Categories | Presence


def parse_name(value: Any, subject: str) -> str:
    """Normalise a class or category as the table reader does, so that 1, 1.0 and "1" are equal."""
    if isinstance(value, str) and value.strip():
        return value
    if isinstance(value, bool) or is_finite_number(value):
        return str(as_categories(pd.Series([value])).iloc[0])
    raise InputError(f"{subject} must be a non-empty string or a number.")


def get_key_function(exact: bool) -> Callable[[str], str]:
    """Return the function whose equal results mean the same category."""
    return str if exact else _normalize_cached


def parse_side(side: Any) -> Side:
    if isinstance(side, list | tuple):
        return _parse_range(side, missing=False)
    keys = set(side) - {"missing", "exact"} if isinstance(side, dict) else {""}
    if len(keys) > 1 or not keys <= {"range", "values", "except"}:
        raise InputError(f"must be {SIDE_SYNTAX}.")
    for flag in ("missing", "exact"):
        if not isinstance(side.get(flag, False), bool):
            raise InputError(f"has a non-boolean “{flag}”.")
    missing = side.get("missing", False)
    if not keys:
        if not missing:
            raise InputError(f"is empty. Expected {SIDE_SYNTAX}.")
        return Presence(present=False, missing=True)
    (key,) = keys
    if not isinstance(side[key], list | tuple):
        raise InputError(f"has a “{key}” that is not a list.")
    if key == "range":
        return _parse_range(side[key], missing)
    names = tuple(parse_name(name, "has a category that") for name in side[key])
    return Categories(names, key == "except", missing, side.get("exact", False))


def _parse_range(bounds: list[Any] | tuple[Any, ...], missing: bool) -> Side:
    if len(bounds) != 2:
        raise InputError(f"must be {SIDE_SYNTAX}.")
    date_flags = {isinstance(bound, str) for bound in bounds if bound is not None}
    if not date_flags:
        return Presence(present=True, missing=missing)
    low, high = _parse_bound(bounds[0], -math.inf), _parse_bound(bounds[1], math.inf)
    if len(date_flags) > 1:
        raise InputError("mixes a date with a number.")
    if low > high:
        raise InputError(f"is inverted: low {bounds[0]} > high {bounds[1]}.")
    return Interval(low, high, missing, date_flags.pop())


def _parse_bound(bound: Any, default: float) -> float:
    if bound is None:
        return default
    if is_finite_number(bound):
        return float(bound)
    try:
        timestamp = datetime.fromisoformat(bound if "-" in bound else "")  # "20240131" is ambiguous
        timestamp = timestamp.astimezone(UTC).replace(tzinfo=None) if timestamp.tzinfo else timestamp
    except TypeError, ValueError, OverflowError:
        raise InputError(
            f"has the invalid bound {str(bound)[:40]!r}. Expected a finite number without quotes, a date "
            'such as "2024-01-31", null for an open side, or {"values": […]} for categories.'
        ) from None
    return datetime_to_days(timestamp)
