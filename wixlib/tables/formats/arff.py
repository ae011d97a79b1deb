"""Weka's ARFF format, dense and sparse, including the Mulan, MEKA and KEEL variants."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from wixlib.errors import InputError
from wixlib.tables import limits
from wixlib.tables.cells import clean_text, normalize_category
from wixlib.tables.formats.arrow_csv import parse_csv
from wixlib.tables.formats.text import TextFile
from wixlib.tables.messages import format_list, pluralize, quote
from wixlib.tables.names import require_unique
from wixlib.tables.numerals import cast_plain_numbers
from wixlib.tables.raw import RawTable
from wixlib.tables.schema import Kind

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.+)", re.I)
VALUE = re.compile(rf"""\s*+({QUOTED}|(?!['"])[^,%]*+)\s*+(,|%.*|$)""")
TOKEN = re.compile(rf"{QUOTED}|\S+")
SPARSE_VALUE = re.compile(rf"""\s*+(\d{{1,9}})\s++({QUOTED}|(?!['"])[^,}}]*+)\s*+([,}}])""")
WEIGHT = re.compile(r",\s*+\{\s*+[\d.]++\s*+\}$")
ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class Attribute:
    name: str
    type: str  # numeric, nominal, date or string
    categories: tuple[str, ...] = ()
    day_first: bool = False

    @property
    def default(self) -> str:
        """The value of this attribute where a sparse row omits it."""
        return self.categories[0] if self.categories else "0" if self.type == "numeric" else ""


def is_arff(text: TextFile) -> bool:
    return bool(re.match(r"@(relation|attribute)\b", next(_read_content_lines(text), (0, ""))[1], re.I))


def read_arff(text: TextFile, temp_directory: Path) -> RawTable:
    lines = _read_content_lines(text)
    relation, attributes, data_line = _parse_header(lines)
    names = require_unique([attribute.name for attribute in attributes])
    limits.check_shape(text.line_count - data_line, len(names))
    path = temp_directory / "arff.csv"
    notes = _convert_to_csv(lines, attributes, path)
    table = parse_csv(
        path, names, [attribute.name for attribute in attributes if attribute.type == "numeric"]
    )
    raw = RawTable(dict(zip(names, table.columns, strict=True)), notes, relation=relation, decimal=".")
    for attribute in attributes:
        name, cells = attribute.name, raw.columns[attribute.name]
        if attribute.type == "date":
            raw.kinds[name], raw.day_first[name] = Kind.DATE, attribute.day_first
        elif attribute.type == "numeric" and cells.type == pa.string() and cast_plain_numbers(cells) is None:
            raw.kinds[name] = Kind.CONTINUOUS
        elif attribute.type == "nominal" and _check_categories(attribute, cells):
            raw.kinds[name], raw.categories[name] = Kind.NOMINAL, list(attribute.categories)
    return raw


def _read_content_lines(text: TextFile) -> Lines:
    stripped = enumerate(map(str.strip, text.read_lines()), 1)
    return ((line_number, line) for line_number, line in stripped if line and line[0] != "%")


def _parse_header(lines: Lines) -> tuple[str, list[Attribute], int]:
    relation = ""
    attributes: list[Attribute] = []
    for line_number, line in lines:
        keyword = line.split(maxsplit=1)[0].lower()
        if keyword == "@data" and attributes:
            return relation, attributes, line_number
        if keyword == "@relation":
            remainder = line[len(keyword) :].strip()
            relation = _unquote(quoted[0] if (quoted := re.match(QUOTED, remainder)) else remainder)
        elif match := ATTRIBUTE.match(line):
            attributes.append(_parse_attribute(_unquote(match[1]), match[2], line_number, lines))
            limits.check_shape(0, len(attributes))
        elif keyword not in ("@inputs", "@input", "@outputs", "@output"):  # KEEL's additions
            raise InputError(f"Line {line_number} is not an ARFF @attribute or @data line: {quote(line)}.")
    raise InputError("The ARFF file has no @data line.")


def _parse_attribute(name: str, declaration: str, line_number: int, lines: Lines) -> Attribute:
    if declaration.startswith("{"):
        parts, size = [declaration], 0
        while "}" not in parts[-1] and (next_line := next(lines, None)):
            parts.append(next_line[1])
            limits.check_line_length(size := size + len(next_line[1]))
        match = re.match(rf"\{{((?:{QUOTED}|[^}}])*+)\}}", " ".join(parts))
        if not match:
            raise InputError(f"Line {line_number} does not close its list of values with “}}”.")
        values = clean_text(pa.array(_parse_dense_row(match[1], line_number), pa.string())).to_pylist()
        return Attribute(name, "nominal", tuple(dict.fromkeys(value for value in values if value)))
    type_name = re.split(r"[\s\[%]", declaration.lower())[0]
    if type_name in ("numeric", "real", "integer"):
        return Attribute(name, "numeric")
    if type_name in ("date", "string"):
        return Attribute(name, type_name, day_first=bool(re.search("d.*M", declaration[4:])))
    raise InputError(
        f"Line {line_number}: {quote(name)} has the type {quote(type_name)}, "
        "not numeric, nominal, date or string."
    )


def _convert_to_csv(lines: Lines, attributes: list[Attribute], path: Path) -> list[str]:
    width, defaults, has_weights = len(attributes), [attribute.default for attribute in attributes], False
    # Copying a line would lose the difference between a missing value and the declared category '?'.
    special_characters = "'\"%{" + "?" * any("?" in attribute.categories for attribute in attributes)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer, size = csv.writer(file), 0
        for line_number, line in lines:
            if line.endswith("}") and (weight := WEIGHT.search(line)):
                line, has_weights = line[: weight.start()], True
            if line.count(",") == width - 1 and not any(
                character in line for character in special_characters
            ):
                file.write(line + "\n")
                continue
            cells = (
                _parse_sparse_row(line, defaults, line_number)
                if line[0] == "{"
                else _parse_dense_row(line, line_number)
            )
            if len(cells) == 1 < width:
                cells = [_unquote(token) for token in TOKEN.findall(line)]
            if len(cells) != width and not (len(cells) == width + 1 and cells.pop() == ""):
                raise InputError(
                    f"Line {line_number} does not have one value for each of the "
                    f"{pluralize(width, 'attribute')}: {quote(line)}."
                )
            limits.check_line_length(length := writer.writerow(cells))
            limits.check_uncompressed_size(size := size + length, limits.MAX_BYTES)
    return ["The rows have weights, which Wixlib does not use."] if has_weights else []


def _parse_dense_row(line: str, line_number: int) -> list[str]:
    values, offset = [], 0
    while match := VALUE.match(line, offset):
        values.append(_unquote(match[1]))
        if match[2] != ",":
            return values
        offset = match.end()
    raise InputError(f"Line {line_number} has a quotation mark inside a value: {quote(line)}.")


def _parse_sparse_row(line: str, defaults: list[str], line_number: int) -> list[str]:
    cells, offset = defaults.copy(), 1
    while (match := SPARSE_VALUE.match(line, offset)) and int(match[1]) < len(cells):
        cells[int(match[1])], offset = _unquote(match[2]), match.end()
        if match[3] == "}":
            return cells
    if line[offset:].strip() == "}":
        return cells
    raise InputError(
        f"Line {line_number} must list indices from 0 to {len(cells) - 1}, each with a value, "
        f"in braces: {quote(line[offset:])}."
    )


def _unquote(text: str) -> str:
    """Return "" for a missing value, which is a question mark without quotes."""
    text = text.strip()
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return "" if text == "?" else text
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), text[1:-1])


def _check_categories(attribute: Attribute, cells: pa.ChunkedArray) -> bool:
    """Return whether the column has any value. Raise InputError for an undeclared category."""
    values = set(clean_text(pc.unique(cells)).to_pylist()) - {"", "?"}.difference(attribute.categories)
    if undeclared := values.difference(attribute.categories):
        keys = set(map(normalize_category, attribute.categories))
        if undeclared := {text for text in undeclared if normalize_category(text) not in keys}:
            raise InputError(
                f"Column {quote(attribute.name)} has undeclared values: {format_list(sorted(undeclared))}."
            )
    return bool(values)
