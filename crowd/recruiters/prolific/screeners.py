"""Translating screeners, written one per line as `title: selection`, into Prolific's filters."""

from collections.abc import Mapping
from datetime import date
from difflib import get_close_matches
from math import isfinite
from typing import Any

from wixlib.errors import InputError

type Filter = dict[str, Any]

BOUND_PARSERS: dict[str, Any] = {
    "integer": int,
    "float": float,
    "date": lambda text: date.fromisoformat(text).isoformat(),
}


def parse_screeners(text: str, definitions: list[Filter]) -> list[Filter]:
    """`definitions` is Prolific's list of filters. A line names one by its title or its ID."""
    by_id = {definition["filter_id"]: definition for definition in definitions}
    titles = {filter_id: definition["title"] for filter_id, definition in by_id.items()}
    filters = []
    for line in filter(None, map(str.strip, text.splitlines())):
        name, _, selection = line.partition(":")
        definition = by_id[find_key(name, titles, "a screener on Prolific")]
        if definition["type"] == "range":
            selected: Filter = {"selected_range": parse_range(selection, definition)}
        else:
            choices, description = definition["choices"], f"a choice of “{definition['title']}”"
            labels = selection.strip("; ").split(";")
            selected = {"selected_values": [find_key(label, choices, description) for label in labels]}
        filters.append({"filter_id": definition["filter_id"], **selected})
    return filters


def find_key(name: str, labels: Mapping[str, str], description: str) -> str:
    """Return the key whose label is `name`, ignoring case, or else `name` if it is a key."""
    name = name.strip()
    keys = {label.strip().casefold(): key for key, label in labels.items()}
    if key := keys.get(name.casefold(), name if name in labels else ""):
        return key
    similar = [f"“{labels[keys[label]]}”" for label in get_close_matches(name.casefold(), keys, cutoff=0.3)]
    hint = f" Did you mean {' or '.join(similar)}?" if similar else ""
    raise InputError(f"“{name[:80]}” is not {description}.{hint}", field="screeners")


def parse_range(selection: str, definition: Filter) -> Filter:
    lower, separator, upper = map(str.strip, selection.partition(".."))
    parse_bound = BOUND_PARSERS[definition["data_type"]]
    try:
        bounds = {name: parse_bound(text) for name, text in (("lower", lower), ("upper", upper)) if text}
    except ValueError:
        bounds = {}
    values = list(bounds.values())
    is_finite = all(isfinite(value) for value in values if isinstance(value, float))
    if not (separator and values and is_finite and values == sorted(values)):
        raise InputError(
            f"“{definition['title']}” takes a range as LOWER..UPPER, of which one may be omitted. "
            f"Its limits are {definition.get('min')} and {definition.get('max')}.",
            field="screeners",
        )
    return bounds


def check_distinct(filters: list[Filter]) -> None:
    filter_ids = [entry["filter_id"] for entry in filters if entry["filter_id"] not in ("and", "or")]
    for filter_id in filter_ids:
        if filter_ids.count(filter_id) > 1:
            raise InputError(f"The screener {filter_id} is set more than once.", field="screeners")


def add_blocklist(filters: list[Filter], study_ids: list[str]) -> None:
    """Exclude the participants of `study_ids`, besides those that `filters` already excludes."""
    blocklist = next((entry for entry in filters if entry["filter_id"] == "previous_studies_blocklist"), None)
    if blocklist:
        blocklist["selected_values"] = list(dict.fromkeys([*blocklist["selected_values"], *study_ids]))
    elif study_ids:
        filters.append({"filter_id": "previous_studies_blocklist", "selected_values": study_ids})
