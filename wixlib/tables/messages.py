"""Formatting helpers for error messages and notes."""

from collections.abc import Iterable


def quote(value: object) -> str:
    text = str(value)
    return f"“{text if len(text) <= 60 else text[:57] + '…'}”"


def format_list(items: Iterable[object], max_items: int = 6) -> str:
    items = list(items)
    shown = ", ".join(map(quote, items[:max_items]))
    return shown if len(items) <= max_items else f"{shown} and {len(items) - max_items:,} more"


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_option(name: str) -> str:
    """Name an option in a way that identifies the form field, the API key and the command-line flag."""
    return f"the “{name.replace('_', ' ')}” option"
