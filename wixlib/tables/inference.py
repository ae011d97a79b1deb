"""Heuristics that infer a column's kind from its name and its distinct values."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from wixlib.tables import limits
from wixlib.tables.cells import MISSING_TOKENS, clean_text, is_na_a_category, match_regex, match_tokens
from wixlib.tables.numerals import format_number
from wixlib.tables.schema import Array, Kind

SAMPLE_SIZE = 200
LOW_CARDINALITY = 30
MAX_CODED_CATEGORIES = 10  # more distinct numbers than this are probably measurements
IDENTIFIER_WORDS = {"id", "uid", "uuid", "guid", "identifier"}
IDENTIFIER_NAME = re.compile(
    "#|no|nr|row|index|idx|obs|key|serial|rownames|rownum|rowid|sno|phone|telephone|mobile|fax"
    "|(row|serial|record|case|account|customer|patient|subject|order|invoice|phone|sample code|sr|sl|s"
    "|user|client|passenger|member) ?(id|no|nr|num|number|#)"
)
# Spellings that conversion to a number would lose, if every cell has them: +447700900100 and the well 2E3.
CODE = r"\+\d{8,}|\d\d?E\d\d?"
SECTION_NUMBER = r"\d+(\.(0|[1-9]\d{0,2}))?"
MISSING_LINE = "|".join(map(re.escape, MISSING_TOKENS))
CODE_COLUMN = re.compile(rf"(?=\D*\d)(?:(?: *(?:{CODE}) *|{MISSING_LINE})\n)++")
SECTION_COLUMN = re.compile(rf"(?=[^.]*\.)(?:(?: *{SECTION_NUMBER} *|{MISSING_LINE})\n)++")
CHOICE_LIST = r"[1-9]\d?(,[1-9]\d?)*"


@dataclass(frozen=True)
class DistinctValues:
    """A dictionary-encoded text column, so that each distinct value is parsed once."""

    texts: Array
    counts: np.ndarray
    codes: np.ndarray  # per row, an index into `texts`, or -1 if missing

    @classmethod
    def from_cells(
        cls, cells: pa.ChunkedArray, missing: Sequence[str], keep: Collection[str], *, detect_na: bool
    ) -> DistinctValues:
        """Clean `cells` and drop missing values. A value in `keep` is missing only if it is in `missing`."""
        encoded = (
            cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
        ).combine_chunks()
        original = _cast_to_text(encoded.dictionary)
        texts, codes = clean_text(original), encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
        if not texts.equals(original):
            merged = pc.dictionary_encode(texts)
            texts, codes = merged.dictionary, np.append(merged.indices.to_numpy(), -1)[codes]
        counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
        mask = ~match_tokens(texts, MISSING_TOKENS.difference(keep).union(missing)) & (counts > 0)
        if detect_na and "NA" not in missing and (is_na := match_tokens(texts, {"NA"})).any():
            mask |= is_na & is_na_a_category(texts.filter(mask)[:SAMPLE_SIZE].to_pylist())
        return cls(texts, counts, codes).filter(mask)

    def filter(self, mask: np.ndarray) -> DistinctValues:
        """Keep the values selected by `mask`. Rows with any other value become missing."""
        if mask.all():
            return self
        new_codes = np.append(np.where(mask, np.cumsum(mask) - 1, -1), -1)
        return DistinctValues(self.texts.filter(mask), self.counts[mask], new_codes[self.codes])

    def expand(self, values: np.ndarray, fill_value: Any) -> np.ndarray:
        """Convert one value per distinct text to one value per row."""
        return np.append(values, fill_value)[self.codes]

    def to_strings(self) -> pd.api.extensions.ExtensionArray:
        # A small Parquet file can repeat one long string in every row.
        size = int(pc.binary_length(self.texts).to_numpy() @ self.counts)
        limits.check_uncompressed_size(size, limits.MAX_BYTES)
        return pd.array(self.texts.take(pa.array(self.codes, mask=self.codes < 0)), dtype="str")


def _cast_to_text(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        values = pa.array([format_number(number) for number in values.to_pylist()], pa.string())
    elif pa.types.is_timestamp(values.type):
        values = pa.array(pd.Series(values.to_numpy(zero_copy_only=False)).astype("str"))
    return values.cast(pa.large_string())


def is_identifier_name(name: str) -> bool:
    words = re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return (
        bool(words and IDENTIFIER_WORDS & {words[0], words[-1]})
        or name in ("unnamed_1", "Unnamed: 0")  # the row index, as R and pandas write it
        or bool(IDENTIFIER_NAME.fullmatch(" ".join(words)))
    )


def is_integer_identifier(name: str, integers: np.ndarray, *, is_first_column: bool) -> bool:
    """Incomes are distinct too, so require an identifier's name, or a first column that numbers the rows."""
    if is_identifier_name(name):
        return len(integers) > 1 and count_distinct(integers) >= 0.9 * len(integers)
    is_candidate = is_first_column and len(integers) >= 50 and integers[0] in (0, 1)
    return is_candidate and bool((np.diff(integers) == 1).all())


def may_be_codes(lines: str) -> bool:
    """Whether a column that starts with these plain numbers, one per line, needs `find_codes`."""
    return bool(CODE_COLUMN.fullmatch(lines))


def may_be_sections(lines: str) -> bool:
    """Whether such a column needs `find_codes` if it also has a number like 1.10."""
    return bool(SECTION_COLUMN.fullmatch(lines))


def find_codes(name: str, texts: pa.Array, decimal: str | None) -> pa.Array:
    """Return the texts that show a column of digits to hold codes, which conversion would merge or change."""

    def match_all(pattern: str) -> bool:
        return bool(match_regex(texts[:SAMPLE_SIZE], pattern).all() and match_regex(texts, pattern).all())

    is_long = match_regex(texts, r"^-?\d{16,}$")
    is_code = match_regex(texts, r"^0\d+$") | (is_long & (is_long.mean() > 0.9 or is_identifier_name(name)))
    if match_all(f"^({CODE})$"):
        return texts
    if match_all(f"^{SECTION_NUMBER}$"):  # 1.1 and 1.10
        shortened = pc.replace_substring_regex(texts, r"^(\d+\.[1-9]\d?)0$|.*", r"\1", max_replacements=1)
        is_code |= match_tokens(shortened, texts.to_pylist())
    if match_all(f"^{CHOICE_LIST}$") and (is_list := match_regex(texts, ",")).any():
        lists = [list(map(int, text.split(","))) for text in texts.filter(is_list).to_pylist()]
        # Where the comma is the decimal mark, half of all one-digit decimals would be in descending order.
        if decimal != "," or (
            len(lists) > 5 and all(items == sorted(set(items)) and items[-1] < 10 for items in lists)
        ):
            is_code |= is_list
    return texts.filter(is_code)


def count_distinct(numbers: np.ndarray) -> int:
    ordered = np.sort(numbers)
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(ordered))


def is_mostly_valid(counts: np.ndarray, is_valid: np.ndarray) -> bool:
    return bool(counts[is_valid].sum() > counts[~is_valid].sum()) and has_few_errors(counts, is_valid)


def has_few_errors(counts: np.ndarray, is_valid: np.ndarray) -> bool:
    """Whether the distinct values that failed to parse are entry errors, not categories such as `3+`."""
    valid, invalid = counts[is_valid], counts[~is_valid]
    if len(valid) > LOW_CARDINALITY:
        return len(invalid) <= 2 or (len(invalid) <= 5 and invalid.sum() <= 0.05 * valid.sum())
    is_rare = len(invalid) <= 5 and invalid.sum() <= max(1, 0.01 * valid.sum()) and valid.sum() >= 4
    return bool(invalid.sum() == 0 or is_rare)


def infer_text_kind(name: str, values: DistinctValues) -> Kind:
    distinct_count, observed_count = len(values.texts), values.counts.sum()
    if distinct_count >= 0.9 * observed_count and observed_count > 1 and is_identifier_name(name):
        return Kind.IDENTIFIER
    is_unique = distinct_count == observed_count >= max(10, len(values.codes) / 2)
    if distinct_count <= LOW_CARDINALITY and not is_unique:
        return Kind.NOMINAL
    mean_word_count = pc.mean(pc.count_substring(values.texts[:1000], " ")).as_py() + 1
    mean_length = pc.mean(pc.utf8_length(values.texts[:1000])).as_py()
    if distinct_count <= observed_count / (2 if mean_word_count < 6 else 10):
        return Kind.NOMINAL
    return Kind.IDENTIFIER if mean_word_count < 1.5 and mean_length <= 64 else Kind.TEXT
