"""Cell text: cleaning, missing-value tokens and category spellings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from string import ascii_lowercase

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

MISSING_TOKENS = frozenset(
    ["", "?", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>", "\\N", "NaN", "nan", "NAN", "NaT",
     "-nan", "-NaN", "NULL", "null", "Null", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!",
     "#NULL!"]
)  # fmt: skip
# Missing only among numbers or dates, in any case. Stata and SAS write .a to .z and ._
NUMERIC_MISSING_TOKENS = frozenset(
    ["-", "--", "---", "–", "—", ".", "..", "...", "*", "missing", "unknown"]
    + [f".{letter}" for letter in ascii_lowercase + "_"]
    + [token.lower() for token in MISSING_TOKENS]
)
# These may mean zero or "not detected". They leave a column numeric, but are never imputed.
NO_QUANTITY_TOKENS = frozenset(["none", "nil", "n.d."])
MAX_CACHED_CATEGORIES = 30
BINARY_LETTERS = ({"y", "n"}, {"t", "f"}, {"m", "f"})
ZERO_FRACTION = re.compile(r"^(-?\d+)\.0+$")
MIXED_CASE_CODE = re.compile(
    r"(?=.{2,4}$|[^\W\d]*\d\w*$).*[a-z][A-Z]"
)  # short or with a digit, unlike PayPal
FORMULA_PREFIX = r"'*[=+\-@]"
INVISIBLE_CHARACTERS = "[\0\u200b\u2060\ufeff]|\x1b\\[[0-9;]*m"


def clean_text(texts: pa.Array) -> pa.Array:
    """Remove padding, invisible characters and the apostrophe that escapes a spreadsheet formula."""
    if not pc.all(pc.ascii_is_printable(texts)).as_py():
        texts = pc.replace_substring_regex(texts, INVISIBLE_CHARACTERS, "")
        texts = normalize_unicode(pc.replace_substring_regex(texts, "[\u00a0\u2009\u202f]", " "), "NFC")
    texts = pc.utf8_trim_whitespace(texts)
    if pc.any(pc.starts_with(texts, "'")).as_py():
        texts = pc.replace_substring_regex(texts, f"^'({FORMULA_PREFIX})", r"\1")
    return texts


def normalize_unicode(texts: pa.Array, form: str) -> pa.Array:
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    # pyarrow.compute.utf8_normalize does not compose accents.
    return pa.array([text and unicodedata.normalize(form, text) for text in texts.to_pylist()], texts.type)  # type: ignore[arg-type]


def match_regex(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def match_tokens(texts: pa.Array, tokens: Collection[str]) -> np.ndarray:
    return pc.is_in(texts, pa.array(tokens, texts.type)).to_numpy(zero_copy_only=False)


def is_na_a_category(other_values: list[str]) -> bool:
    """Whether `NA` among `other_values` is a region code (Namibia, North America), not a missing value."""
    if {"EMEA", "APAC", "LATAM"}.intersection(other_values):
        return True
    return len(other_values) >= 2 and all(re.fullmatch("[A-Z]{2}", text) for text in other_values)


def normalize_category(text: str) -> str:
    """Return a key shared by spellings of one category: `Yes`, `yes ` and `yes.`, or `1`, `+1` and `1.0`."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if len(text) == 2 and text[0].lower() == text[1].lower():
        return text  # the genotypes AA, Aa and aa differ only by case
    if integer := re.fullmatch(r"\+?(-?\d+)(?:\.0*)?", text):
        return integer[1]
    return (text.removesuffix(".") or text).casefold()


def unify_spellings(texts: list[str], counts: np.ndarray, known: Sequence[str] = ()) -> list[str]:
    """Map each text to its category's spelling in `known`, or else to the most frequent spelling."""
    keys = [normalize_category(text) for text in texts]
    spellings = {normalize_category(text): text for text in reversed(known)}
    if not any(letters == set(keys) for letters in BINARY_LETTERS):  # the grades A and a are distinct
        keys = [
            key if key in spellings or sum(map(str.isalpha, key)) != 1 else text.removesuffix(".")
            for text, key in zip(texts, keys, strict=True)
        ]
    # Spreadsheets and pandas drop the leading zeros of a code.
    code_counts = Counter(text.lstrip("0") for text in known if text.isdecimal())
    codes = {
        text.lstrip("0"): text for text in known if text.isdecimal() and code_counts[text.lstrip("0")] == 1
    }
    spellings |= {key: codes[key.lstrip("0")] for key in keys if key.isdecimal() and key.lstrip("0") in codes}
    for index in sorted(range(len(texts)), key=lambda i: (-counts[i], texts[i] != keys[i], texts[i])):
        spellings.setdefault(keys[index], ZERO_FRACTION.sub(r"\1", texts[index]))
    distinct_keys = _find_distinct_keys(texts, keys).difference(map(normalize_category, known))
    exact = {*known, *(text for text, key in zip(texts, keys, strict=True) if key in distinct_keys)}
    return [text if text in exact else spellings[key] for text, key in zip(texts, keys, strict=True)]


def _find_distinct_keys(texts: list[str], keys: list[str]) -> set[str]:
    """Return the keys whose spellings differ on purpose: mW and MW, or the codes 250.0 and 250.00."""
    pairs = list(zip(texts, keys, strict=True))
    decimal_counts = Counter(key for text, key in pairs if ZERO_FRACTION.fullmatch(text))
    return {key for text, key in pairs if decimal_counts[key] > 1 or MIXED_CASE_CODE.match(text)}


def build_categorical(codes: np.ndarray, texts: list[str], declared: Sequence[str] = ()) -> pd.Categorical:
    """`codes` index `texts`, which may contain duplicates. A code of -1 is a missing value."""
    categories = [*declared, *sorted(set(texts).difference(declared), key=get_natural_sort_key)]
    indices = {text: index for index, text in enumerate(categories)}
    new_codes = np.array([*(indices[text] for text in texts), -1], np.min_scalar_type(-len(categories) - 1))
    create_dtype = _create_cached_dtype if len(categories) <= MAX_CACHED_CATEGORIES else _create_dtype
    return pd.Categorical.from_codes(new_codes[codes], dtype=create_dtype(tuple(categories)), validate=False)


def _create_dtype(categories: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(categories, dtype="str"))


_create_cached_dtype = lru_cache(maxsize=256)(_create_dtype)  # the columns of a wide table repeat categories


def get_natural_sort_key(text: str) -> tuple[float, str]:
    """Sort numbers by value, before all other text."""
    return (float(text) if re.fullmatch(r"[+-]?\d+(\.\d+)?", text) else np.inf, text)
