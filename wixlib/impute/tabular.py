"""An imputer for columns that have names and kinds, and its serialization."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from wixlib.errors import InputError
from wixlib.experiments.plan import Output, dump_output, load_output
from wixlib.impute.base import NumericImputer
from wixlib.impute.gaussian import GaussianImputer
from wixlib.impute.methods import make_imputer
from wixlib.impute.mixed import MixedImputer, set_categories
from wixlib.impute.normal import Normal
from wixlib.impute.polynomials import Ranking
from wixlib.tables import Kind, Split, as_categories, as_numbers
from wixlib.tables.messages import format_list, format_option

FORMAT_VERSION = 1
_TUPLE_ATTRIBUTES: dict[str, type] = {"curves_": Ranking, "surfaces_": Ranking, "normal_": Normal}
_NESTED_PREFIX = "gaussian_/"


@dataclass(frozen=True)
class FittedImputer:
    """A fitted imputer for named columns, which can be stored with a predictor.

    Attributes
    ----------
    method : str
        One of `METHODS`.
    kinds : dict of str to Kind
        The columns that it reads and imputes: the numeric ones, then the nominal ones.
    imputer : NumericImputer or None
        None if `kinds` is empty.
    """

    method: str
    kinds: dict[str, Kind]
    imputer: NumericImputer | None

    @classmethod
    def fit(cls, frame: pd.DataFrame, kinds: Mapping[str, Kind], method: str = "gaussian") -> Self:
        """Fit on the continuous and integer columns in `kinds`, and for "mixed" on the nominal ones too."""
        imputer = make_imputer(method)
        nominal = select_nominal_kinds(frame, kinds) if isinstance(imputer, MixedImputer) else {}
        kinds = select_numeric_kinds(frame, kinds) | nominal
        return cls(method, kinds, imputer.fit(extract_inputs(frame, kinds)) if kinds else None)

    def fill(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return an imputed copy. Integer columns are rounded; columns outside `kinds` pass through."""
        return self.fill_with_sources(frame)[0]

    def fill_with_sources(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """Also return, by column, each cell's `FillSource`."""
        if self.imputer is None:
            return frame.copy(), {}
        values = self.imputer.extract_values(extract_inputs(frame, self.kinds))
        filled, sources = self.imputer.fill_numbers(values)
        return self._write_fills(frame, values, filled), dict(zip(self.kinds, sources.T, strict=True))

    def draw(self, frame: pd.DataFrame, seed: int) -> Iterator[pd.DataFrame]:
        """Yield copies of the training rows `frame` that are completed by posterior draws, without end."""
        assert isinstance(self.imputer, MixedImputer)
        values = self.imputer.extract_values(extract_inputs(frame, self.kinds))
        for drawn in self.imputer.draw_numbers(values, np.random.default_rng(seed)):
            yield self._write_fills(frame, values, drawn)

    def _write_fills(self, frame: pd.DataFrame, values: np.ndarray, filled: np.ndarray) -> pd.DataFrame:
        columns, categories = dict(frame.items()), iter(getattr(self.imputer, "categories_", ()))
        for (name, kind), missing, column in zip(
            self.kinds.items(), np.isnan(values).T, filled.T, strict=True
        ):
            choices = np.array(next(categories) if kind == Kind.NOMINAL else (), object)
            if not missing.any():
                continue
            if kind == Kind.NOMINAL:
                columns[name] = set_categories(frame[name], missing, choices[column[missing].astype(int)])
            else:
                is_rounded = missing & (kind == Kind.INTEGER)
                columns[name] = pd.Series(
                    np.where(is_rounded, column.round() + 0.0, column), frame.index
                )  # + 0.0 turns -0 into 0
        return pd.DataFrame(columns)

    def to_bytes(self) -> bytes:
        """Serialize as an npz archive of arrays and JSON, without pickle."""
        entries: Output = {"format": FORMAT_VERSION, "method": self.method, "kinds": self.kinds}
        return dump_output(entries | (_get_state(self.imputer) if self.imputer else {}))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            if sum(entry.file_size for entry in ZipFile(io.BytesIO(data)).infolist()) > len(data):
                raise ValueError("the archive's entries are larger than the archive")
            entries = load_output(data)
            if (version := entries["format"]) == FORMAT_VERSION:
                kinds = {name: Kind(kind) for name, kind in entries["kinds"].items()}
                if not kinds:
                    return cls(entries["method"], kinds, None)
                imputer = _set_state(make_imputer(entries["method"]), entries)
                # Impute two rows, so that inconsistent arrays fail on loading instead of at prediction time.
                imputer.fill_numbers(np.where(np.eye(2, len(kinds), dtype=bool), np.nan, 0))
                return cls(entries["method"], kinds, imputer)
        except (BadZipFile, LookupError, ValueError, TypeError, AttributeError, MemoryError) as error:
            raise InputError("This is not a saved imputer, or it is damaged.") from error
        raise InputError(f"This imputer is stored in format {version}; Wixlib reads format {FORMAT_VERSION}.")


def _get_state(imputer: NumericImputer) -> Output:
    entries: Output = {}
    for name, value in vars(imputer).items():
        if name in _TUPLE_ATTRIBUTES:
            entries |= {f"{name}.{field}": array for field, array in value._asdict().items()}
        elif isinstance(value, GaussianImputer):
            entries |= {_NESTED_PREFIX + key: item for key, item in _get_state(value).items()}
        elif name.endswith("_"):
            entries[name] = value
    return entries


def _set_state[Imputer: NumericImputer](imputer: Imputer, entries: Output) -> Imputer:
    for name, value in entries.items():
        if name.endswith("_") and name.isidentifier() and not name.startswith("_"):
            setattr(imputer, name, value)
    for name, tuple_class in _TUPLE_ATTRIBUTES.items():
        if fields := {key.partition(".")[2]: entries[key] for key in entries if key.startswith(f"{name}.")}:
            setattr(imputer, name, tuple_class(**fields))
    if isinstance(imputer, MixedImputer):
        nested = {
            key.removeprefix(_NESTED_PREFIX): entries[key]
            for key in entries
            if key.startswith(_NESTED_PREFIX)
        }
        imputer.gaussian_ = _set_state(GaussianImputer(), nested)
    return imputer


def select_numeric_kinds(frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    return {name: kind for name, kind in kinds.items() if kind.is_numeric and frame[name].notna().any()}


def select_nominal_kinds(frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    """Skip a column in which no value repeats, so that no row receives another row's code."""
    return {
        name: kind
        for name, kind in kinds.items()
        if kind == Kind.NOMINAL and as_categories(frame[name]).dropna().duplicated().any()
    }


def extract_inputs(frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> np.ndarray | pd.DataFrame:
    """Return the columns in `kinds` as an array, or as a frame if any is nominal."""
    if absent := [name for name in kinds if name not in frame]:
        raise InputError(
            f"These rows lack the column {absent[0]!r}, which the imputer was fitted on. "
            f"Add it, or exclude it with {format_option('ignore')}.",
            field="ignore",
        )
    columns = [
        as_categories(frame[name]).array if kind == Kind.NOMINAL else as_numbers(frame[name], kind)
        for name, kind in kinds.items()
    ]
    return (
        pd.DataFrame(dict(enumerate(columns))) if Kind.NOMINAL in kinds.values() else np.column_stack(columns)
    )


def impute_split(split: Split, method: str = "gaussian") -> tuple[Split, FittedImputer]:
    """Impute every part of `split`. The imputer sees only the training rows, without their labels."""
    # A predictor cannot tell a censored cell from an empty one, so the whole column is left to the learner.
    kinds = {name: kind for name, kind in split.kinds.items() if name not in split.unparsed_columns}
    fitted = FittedImputer.fit(split.train, kinds, method)
    note = f"Missing values were filled by the {method} imputer, fitted on the training rows only."
    if split.unparsed_columns:
        note += (
            f" Not filled, because some cells hold text: {format_list(split.unparsed_columns)}. "
            f"If that text means missing, add it to {format_option('missing')}."
        )
    train, heldout = fitted.fill(split.train), fitted.fill(split.heldout)
    unused = split.unused and replace(split.unused, frame=fitted.fill(split.unused.frame))
    return replace(split, train=train, heldout=heldout, unused=unused, notes=[*split.notes, note]), fitted
