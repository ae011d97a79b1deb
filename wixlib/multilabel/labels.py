"""Detection and parsing of a table's label columns."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import ParseError

import numpy as np
from defusedxml import ElementTree
from numpy.typing import NDArray
lazy import pandas as pd

from wixlib.errors import InputError
from wixlib.tables import Kind, Table, as_categories, normalize_category
from wixlib.tables.messages import format_list, format_option, quote
from wixlib.tables.names import match_names

MAX_LABELS = 5000
MAX_XML_BYTES = 5 * 2**20

_LABEL_VALUES = dict.fromkeys(["1", "yes", "y", "true", "t"], 1.0)
_LABEL_VALUES |= dict.fromkeys(["0", "no", "n", "false", "f"], 0.0)


def find_labels(table: Table, labels: bytes | Sequence[str] | None = None) -> list[str]:
    """Return the names of the label columns, and check that they are binary.

    `labels` is the content of a Mulan XML file, or a list of names, 1-based positions and ranges such as
    "3-8". If it is None, the labels are given by `-C n` in the relation name of a MEKA file.
    """
    if isinstance(labels, bytes):
        names = _parse_mulan_xml(table, labels)
    elif labels is None:
        names = _parse_meka_relation(table)
    else:
        entries = [labels] if isinstance(labels, str) else labels
        names = list(dict.fromkeys(name for entry in entries for name in _resolve_entry(table, str(entry))))
    if not 1 <= len(names) <= MAX_LABELS:
        raise InputError(f"Expected 1 to {MAX_LABELS:,} label columns, not {len(names):,}.")
    parse_labels(table.frame, names)
    return names


def is_label_value(text: str) -> bool:
    return normalize_category(text) in _LABEL_VALUES


def parse_labels(frame: pd.DataFrame, names: Sequence[str]) -> NDArray:
    """Return the named columns as a matrix of 1, 0 and NaN (unknown)."""
    return np.column_stack([_parse_label(frame[name]) for name in names])


def _parse_label(column: pd.Series) -> NDArray:
    categorical = as_categories(column).cat.remove_unused_categories().array
    texts = categorical.categories.tolist()
    if invalid_values := [text for text in texts if not is_label_value(text)]:
        raise InputError(
            f"The label {quote(column.name)} contains {format_list(invalid_values, 3)}. "
            "Expected 0 and 1, no and yes, or false and true."
        )
    return np.array([*(_LABEL_VALUES[normalize_category(text)] for text in texts), np.nan])[categorical.codes]


def _resolve_entry(table: Table, entry: str) -> list[str]:
    range_match = re.fullmatch(r"\s*(\d+)-(\d+|last)\s*", entry)
    if not range_match or entry.strip() in table.kinds:
        return [table.find_column(entry)]
    names = list(table.kinds)
    first, last = sorted(names.index(table.find_column(bound)) for bound in range_match.groups())
    return names[first : last + 1]


def _parse_mulan_xml(table: Table, xml: bytes) -> list[str]:
    if len(xml) > MAX_XML_BYTES:
        raise InputError(f"The label file is over {MAX_XML_BYTES >> 20} MB, the limit for a Mulan XML file.")
    try:
        root = ElementTree.fromstring(xml.lstrip() if xml.lstrip().startswith(b"<?") else xml)
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"The label file is not valid XML: {error}.") from error
    declared_names = [element.get("name", "") for element in root.findall(".//{*}label")]
    if not declared_names:
        raise InputError('The label file names no labels. Expected one <label name="…"/> element per label.')
    names = set(match_names(declared_names, table.kinds))
    if missing := sorted(names.difference(table.kinds)):
        raise InputError(
            f"The label file names {format_list(missing)}, which the table lacks. Pass this table's XML file."
        )
    return [name for name in table.kinds if name in names]


def _parse_meka_relation(table: Table) -> list[str]:
    names = list(table.kinds)
    count_match = re.search(r"(?:^|[\s:])-[Cc]\s+(-?\d{1,9})", table.relation)
    advice = f"Set {format_option('labels')} to the label columns or a Mulan XML file."
    if not count_match:
        binary = [name for name in names if table.kinds[name] != Kind.EMPTY and _is_label(table.frame[name])]
        hint = f" Columns that could be labels: {format_list(binary, 12)}." if binary else ""
        raise InputError(f"The file does not declare its label columns. {advice}{hint}")
    # Weka's filters append their names to the relation without updating -C.
    if re.search(r"attribute\.(Remove|Reorder)\b", table.relation[count_match.end() :]):
        raise InputError(f"The columns were rearranged after the file declared its labels. {advice}")
    count = int(count_match[1])
    if not 0 < abs(count) < len(names):
        raise InputError(f"The file declares -C {count}, but it has {len(names):,} columns. {advice}")
    return names[:count] if count > 0 else names[count:]


def _is_label(column: pd.Series) -> bool:
    try:
        return column.iloc[:1000].nunique() <= 2 and _parse_label(column).size > 0
    except InputError:
        return False
