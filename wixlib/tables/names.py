"""Column names: generation, validation and lookup."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

lazy import pandas as pd
lazy import pyarrow as pa

from wixlib.errors import InputError
from wixlib.tables.cells import clean_text
from wixlib.tables.messages import format_list, quote


def generate_names(count: int, prefix: str = "column") -> list[str]:
    return [f"{prefix}_{position}" for position in range(1, count + 1)]


def is_generated_name(name: str) -> bool:
    return bool(re.fullmatch(r"(column|unnamed)_\d+", name))


def parse_header_names(cells: Sequence[str]) -> list[str]:
    cells = clean_text(pa.array(cells, pa.string())).to_pylist()
    return require_unique([" ".join(cell.split()) or f"unnamed_{i}" for i, cell in enumerate(cells, 1)])


def require_unique(names: list[str]) -> list[str]:
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        first, second, *_ = (position for position, name in enumerate(names, 1) if name == duplicates[0])
        raise InputError(f"Duplicate column names: {format_list(duplicates)} (columns {first} and {second}).")
    return names


def normalize_name(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def find_column(names: Sequence[str], query: str | int) -> str:
    """Look up `query` as an exact name, then ignoring case and spacing, then as a position."""
    if (query := str(query)) in names:
        return query
    key = normalize_name(query)
    matches = [name for name in names if normalize_name(name) == key]
    if len(matches) == 1:
        return matches[0]
    if not matches and (position := parse_position(query, len(names))):
        return names[position - 1]
    names_by_key = {normalize_name(name): name for name in names}
    similar = matches or [names_by_key[match] for match in difflib.get_close_matches(key, names_by_key)]
    hint = (
        f"Did you mean {format_list(similar)}?" if similar else f"The columns are {format_list(names, 12)}."
    )
    raise InputError(
        f"There is no column {quote(query)}. {hint} Positions 1 to {len(names)} and “last” work too."
    )


def parse_position(query: str | int, column_count: int) -> int:
    """Return the 1-based position for a number, "first" or "last". Return 0 if `query` is not a position."""
    key, aliases = normalize_name(str(query)), {"first": 1, "last": column_count, "-1": column_count}
    position = aliases.get(key, int(key[:9]) if key.isdecimal() else 0)
    return position if position <= column_count else 0


def match_names(names: Iterable[str], known: Iterable[str]) -> list[str]:
    """Replace each name by the one in `known` that differs from it only in case or spacing."""
    names, known = list(names), set(known)
    unmatched = {normalize_name(name): name for name in sorted(known.difference(names))}
    return [name if name in known else unmatched.pop(normalize_name(name), name) for name in names]


def select_columns(frame: pd.DataFrame, known: Collection[str]) -> pd.DataFrame:
    """Return the training columns `known` of `frame`, in the training order and spelling."""
    names = match_names(map(str, frame.columns), known)
    counts = Counter(names)
    if absent := [name for name in known if not counts[name]]:
        raise InputError(
            f"These rows lack columns that the predictor needs: {format_list(absent)}. "
            "Add them, with empty cells for missing values."
        )
    if duplicates := [name for name in known if counts[name] > 1]:
        raise InputError(f"These rows have more than one column called {quote(duplicates[0])}. Keep one.")
    return frame.set_axis(names, axis=1)[list(known)]
