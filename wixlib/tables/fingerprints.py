"""Row hashes that do not depend on row order, column order, column kinds or file format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
lazy import pandas as pd

from wixlib.errors import InputError
from wixlib.tables.cells import normalize_category
from wixlib.tables.columns import as_numbers
from wixlib.tables.messages import format_list
from wixlib.tables.names import match_names

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_DIGESTS = re.compile(r"[0-9a-f]*")
_DIGEST_LENGTH = 16


@dataclass(frozen=True)
class RowFingerprints:
    """A multiset of rows, each identified by a 64-bit hash of its cells in `columns`.

    Drawings files store these, so the hash function must never change.
    """

    columns: tuple[str, ...]
    digests: bytes  # big-endian and sorted

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, columns: Sequence[str]) -> RowFingerprints:
        return cls(tuple(columns), np.sort(hash_rows(rows, columns)).astype(">u8").tobytes())

    def __len__(self) -> int:
        return len(self.digests) // 8

    def match_rows(self, frame: pd.DataFrame, preferred: np.ndarray) -> np.ndarray:
        """Return a mask of the rows of `frame` that these fingerprints identify.

        Identical rows are interchangeable, so a fingerprint matches only as many rows as it was stored for,
        starting with those at the indices `preferred`.
        """
        columns = match_names(self.columns, frame.columns)
        if absent := [name for name in columns if name not in frame]:
            raise InputError(
                f"The drawings identify their training rows by {format_list(absent)}, which this table "
                "lacks. Add the columns to the table; they can be ignored as features."
            )
        counts = pd.Series(np.frombuffer(self.digests, ">u8").astype(np.uint64)).value_counts()
        order = np.argsort(~np.isin(np.arange(len(frame)), preferred), kind="stable")
        hashes = pd.Series(hash_rows(frame, columns)[order])
        mask = np.empty(len(frame), bool)
        mask[order] = hashes.groupby(hashes).cumcount() < hashes.map(counts)
        return mask

    def to_dict(self) -> dict[str, Any]:
        return {"columns": list(self.columns), "fingerprints": self.digests.hex()}

    @classmethod
    def from_dict(cls, stored: object) -> RowFingerprints:
        match stored:
            case {"columns": [_, *_] as columns, "fingerprints": str(digests)} if (
                all(isinstance(name, str) for name in columns)
                and _DIGESTS.fullmatch(digests)
                and len(digests) % _DIGEST_LENGTH == 0
            ):
                return cls(tuple(columns), bytes.fromhex(digests))
        raise InputError(
            "Invalid training rows: expected “columns”, a list of names, and “fingerprints”, "
            f"{_DIGEST_LENGTH} hexadecimal digits per row."
        )


def hash_rows(frame: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Return a uint64 per row. The number 1 and the category "1.0" hash alike."""
    hashes = np.zeros(len(frame), np.uint64)
    for name in columns:
        hashes = (hashes ^ _encode_cells(frame[name])) + np.uint64(0x9E3779B97F4A7C15)
        # The SplitMix64 finalizer.
        hashes = (hashes ^ (hashes >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        hashes = (hashes ^ (hashes >> 27)) * np.uint64(0x94D049BB133111EB)
        hashes ^= hashes >> 31
    return hashes


def _encode_cells(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "biufM":
        return _encode_numbers(as_numbers(column))
    codes, values = pd.factorize(column)
    keys = [normalize_category(str(value)) for value in values]
    numbers = np.array([*(float(key) if _NUMBER.fullmatch(key) else np.nan for key in keys), np.nan])
    encoded = _encode_numbers(numbers)
    for index in np.flatnonzero(np.isnan(numbers[:-1])):
        encoded[index] = int.from_bytes(blake2b(keys[index].encode(), digest_size=8).digest())
    return encoded[codes]


def _encode_numbers(numbers: np.ndarray) -> np.ndarray:
    """Return the IEEE 754 bits, with one representation for zero and one for a missing value."""
    return np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64)
