"""Text files: encoding detection, conversion to UTF-8, and row-by-row parsing with line numbers."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
lazy import chardet

from wixlib.errors import InputError
from wixlib.tables import limits
from wixlib.tables.messages import format_option

BLOCK_SIZE = 1024**2
SAMPLE_SIZE = 50_000
NON_ASCII_BYTES = re.compile(rb"[\x80-\xff]|\0[^\0]\0")  # the second form is UTF-16
# A table has few words. Without a prior, España and £5 score slightly higher in other code pages.
PRIORS: dict[str | None, float] = {"cp1252": 0.01}
FORMAT_ERROR = "This is not a table in any format Wixlib reads. Save it as CSV, Excel or Parquet."

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_BYTES))


@dataclass
class TextFile:
    path: Path
    line_count: int = 0
    last_quote_offset: int = -1  # in bytes
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_path(cls, path: Path, temp_directory: Path, encoding: str | None = None) -> TextFile:
        """Scan the file at `path`, or a UTF-8 copy of it if it has another encoding."""
        notes, option = [], format_option("encoding")
        if not encoding:
            encoding = _detect_encoding(path)
            if not encoding.startswith("utf"):
                notes.append(f"The text was read as {encoding}. If characters look wrong, set {option}.")
        try:
            if not codecs.lookup(encoding).name.startswith("utf-8"):
                source_path, path = path, temp_directory / "utf-8"
                with source_path.open(encoding=encoding, newline="") as source, path.open("wb") as output:
                    while block := source.read(BLOCK_SIZE):
                        output.write(block.encode())
            return replace(cls.scan(path), notes=notes)
        except UnicodeError:
            raise InputError(f"The file is not {encoding} text. Set {option}.", field="encoding") from None

    @classmethod
    def scan(cls, path: Path) -> TextFile:
        """Count lines and check the limits. Raise UnicodeDecodeError unless the file is UTF-8."""
        text, decoder, line_length, trailing_count = cls(path), codecs.getincrementaldecoder("utf-8")(), 0, 0
        with path.open("rb") as file:
            head = file.read(4096)
            file.seek(0)
            while block := file.read(BLOCK_SIZE):
                if not block.isascii() or decoder.getstate()[0]:
                    decoder.decode(block, final=len(block) < BLOCK_SIZE)
                newline = b"\n" if b"\n" in block else b"\r"
                text.line_count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(newline)))
                if b'"' in block:
                    text.last_quote_offset = file.tell() - len(block) + block.rfind(b'"')
                limits.check_line_length(
                    line_length + (block.find(newline) if newline in block else len(block))
                )
                line_length = len(block) - block.rfind(newline) - 1 + (0 if newline in block else line_length)
                trailing_count = block[-256:].count(newline, len(block[-256:].rstrip()))
                limits.check_shape(text.line_count - 1, 0)
        if len(re.findall(rb"[\x02-\x08\x0e-\x19]", head)) > len(head) / 50:
            raise InputError(FORMAT_ERROR)
        text.line_count += 1 - trailing_count
        return text

    def get_line_offset(self, line_index: int) -> int:
        """Return the offset in bytes at which a line starts."""
        with self.path.open(encoding="utf-8", newline="") as file:
            return sum(len(line.encode()) for line in islice(file, line_index))

    def read_lines(self) -> Iterator[str]:
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            yield from file


def _detect_encoding(path: Path) -> str:
    matches = chardet.detect_all(
        _read_non_ascii_lines(path),
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        compat_names=False,
    )
    encoding = max(matches, key=lambda match: match["confidence"] + PRIORS.get(match["encoding"], 0))[
        "encoding"
    ]
    if not encoding:
        raise InputError(f"{FORMAT_ERROR} For text, set {format_option('encoding')}.", field="encoding")
    return encoding


def _read_non_ascii_lines(path: Path) -> bytes:
    """Return a sample with the header. In a large table, the only such line may be the last."""
    sample = b""
    with path.open("rb") as file:
        first_line = file.readline(SAMPLE_SIZE)
        while len(sample) < SAMPLE_SIZE and (block := file.read(SAMPLE_SIZE) + file.readline(BLOCK_SIZE)):
            if not block.isascii() or b"\0" in block:
                sample += b"".join(filter(NON_ASCII_BYTES.search, block.splitlines(keepends=True)))
    return first_line + sample if sample or NON_ASCII_BYTES.search(first_line) else b""


@dataclass(frozen=True, slots=True)
class Record:
    line: int
    last_line: int
    cells: list[str]

    @property
    def values(self) -> list[str]:
        """The non-empty cells, stripped."""
        return [cell.strip() for cell in self.cells if cell.strip()]

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and self.cells[0].startswith(("# ", "##", "```", "// ", "% "))


def read_records(
    lines: Iterable[str],
    separator: str,
    skip_lines: int = 0,
    *,
    check_quotes: bool = True,
    keep_blank: bool = False,
) -> Iterator[Record]:
    """Yield the rows. A space as `separator` matches any run of spaces and tabs."""
    row_lines: list[str] = []

    def generate_lines() -> Iterator[str]:
        for index, line in enumerate(lines):
            if index >= skip_lines:
                row_lines.append(line.replace("\t", " ").strip() + "\n" if separator == " " else line)
                yield row_lines[-1]

    last_line = skip_lines
    try:
        for cells in csv.reader(generate_lines(), delimiter=separator, skipinitialspace=True):
            if check_quotes and len(row_lines) > 1:  # a multi-line cell, or an unclosed quote
                list(csv.reader(row_lines, delimiter=separator, skipinitialspace=True, strict=True))
            first_line, last_line = last_line + 1, last_line + len(row_lines)
            row_lines.clear()
            if keep_blank or any(cell.strip() not in ("", "\x1a") for cell in cells):
                yield Record(first_line, last_line, cells)
    except csv.Error:
        raise InputError(
            f"Line {last_line + 1} opens a quotation mark that is not closed at the end of its cell. "
            'Close it, or write a quotation mark inside a quoted cell as "".'
        ) from None
