"""A split into balanced training rows and held-out rows, and its stored form."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
lazy import pandas as pd

from wixlib.tables.columns import as_categories
from wixlib.tables.fingerprints import RowFingerprints
from wixlib.tables.leakage import Leak
from wixlib.tables.schema import NO_PARSE_DEFAULTS, DataFrame, Kind, ParseDefaults
from wixlib.tables.storage import dump_frame, load_frame
from wixlib.tables.structure import IndexPair, RowStructure


@dataclass(frozen=True)
class LabeledRows:
    frame: DataFrame
    labels: np.ndarray
    structure: RowStructure

    def take(self, indices: np.ndarray) -> LabeledRows:
        frame = self.frame.iloc[indices].reset_index(drop=True)
        return LabeledRows(frame, self.labels[indices], self.structure.take(indices))


@dataclass(frozen=True)
class Split:
    """The M′ balanced training rows and the held-out rows, with the feature columns only.

    Attributes
    ----------
    train, heldout : DataFrame
    train_labels, heldout_labels : ndarray
        Indices into `classes`.
    classes : tuple of str
        Two to eight names. Of two, the second is the positive class.
    positive_rate : float
        The last class's fraction of the labeled rows. `class_priors` has every class's.
    train_structure, heldout_structure : RowStructure or None
        None if the rows are independent.
    unused : LabeledRows or None
        The labeled rows in neither part.
    leaks : list of Leak
    fingerprints : RowFingerprints or None
        Identifies the training rows in the original table, and any rows that earlier drawings were made on.
    has_test_table : bool
        Whether the held-out rows come from a separate table.
    test_overlap_count : int
        The number of rows, at the end of `unused`, that share a subject with a test row or that one copies.
    reserves_test_rows : bool
        Whether the hidden test's training rows are kept out of pair ranking. False if stored by 0.1.0.
    unparsed_columns : list of str
        The features with a cell such as ``<0.5``, which `impute_split` must not overwrite. Not serialized.
    """

    train: DataFrame
    train_labels: np.ndarray
    heldout: DataFrame
    heldout_labels: np.ndarray
    kinds: dict[str, Kind]
    target: str
    classes: tuple[str, ...]
    positive_rate: float = 0.5
    notes: list[str] = field(default_factory=list)
    parse_defaults: ParseDefaults = NO_PARSE_DEFAULTS
    multiclass_priors: tuple[float, ...] = ()  # empty for two classes
    train_structure: RowStructure | None = None
    heldout_structure: RowStructure | None = None
    unused: LabeledRows | None = None
    leaks: list[Leak] = field(default_factory=list)
    fingerprints: RowFingerprints | None = None
    has_test_table: bool = False
    test_overlap_count: int = 0
    reserves_test_rows: bool = True
    unparsed_columns: list[str] = field(default_factory=list)

    @property
    def class_priors(self) -> np.ndarray:
        if len(self.classes) == 2:
            return np.array([1 - self.positive_rate, self.positive_rate])
        return np.array(self.multiclass_priors or [1 / len(self.classes)] * len(self.classes))

    @property
    def train_groups(self) -> np.ndarray | None:
        """An integer per training row that dependent rows share, or None if all are independent."""
        return _get_clusters(self.train_structure)

    @property
    def heldout_groups(self) -> np.ndarray | None:
        return _get_clusters(self.heldout_structure)

    @property
    def group_column(self) -> str:
        return self.train_structure.group_column if self.train_structure else ""

    @property
    def time_column(self) -> str:
        return self.train_structure.time_column if self.train_structure else ""

    def create_folds(self, fold_count: int, seed: int) -> list[IndexPair]:
        """Return (training, validation) indices into `train`, which can be passed as `cv` to scikit-learn."""
        structure = self.train_structure or RowStructure(len(self.train))
        return structure.create_folds(self.train_labels, fold_count, seed)

    def get_labeled_rows(self, *, independent_of_test: bool = False) -> LabeledRows:
        """Return every labeled row of the table, the training rows first. A test table is not part of it.

        With `independent_of_test`, omit the rows that would leak a test table's labels.
        """
        parts = self.list_parts()
        if independent_of_test and self.test_overlap_count:
            parts[-1] = parts[-1].take(np.arange(len(parts[-1].labels) - self.test_overlap_count))
        if self.has_test_table:
            del parts[1]
        parts = [part for part in parts if len(part.labels)]
        frame = pd.concat([part.frame for part in parts], ignore_index=True)
        groups, times = (
            None if arrays[0] is None else np.concatenate(arrays)
            for arrays in ([getattr(part.structure, key) for part in parts] for key in ("groups", "times"))
        )
        return LabeledRows(
            extract_features(frame, self.kinds),
            np.concatenate([part.labels for part in parts]),
            replace(parts[0].structure, row_count=len(frame), groups=groups, times=times),
        )

    def keep_training_rows(self) -> Split:
        """Return a split that has no other row, for code that must not see them."""
        return replace(
            self,
            heldout=extract_features(self.heldout.iloc[:0], self.kinds),
            heldout_labels=self.heldout_labels[:0],
            heldout_structure=None,
            unused=None,
            test_overlap_count=0,
        )

    def to_bytes(self) -> bytes:
        """Serialize as the training part's length (8 bytes), followed by one Parquet file for each part."""
        train, *others = self.list_parts()
        files = [_dump_rows(part, {}) for part in others]
        metadata = self.get_metadata() | {"kinds": self.kinds, "habits": asdict(self.parse_defaults)}
        first = _dump_rows(train, metadata | ({"heldout_length": len(files[0])} if self.unused else {}))
        return b"".join([len(first).to_bytes(8), first, *files])

    @classmethod
    def from_bytes(cls, data: bytes) -> Split:
        start = 8 + int.from_bytes(data[:8])
        train, metadata = _load_rows(data[8:start])
        end = start + metadata.get("heldout_length", len(data))
        others = [_load_rows(part)[0] for part in (data[start:end], data[end:]) if part]
        kinds = {name: Kind(kind) for name, kind in metadata["kinds"].items()}
        return cls.from_parts([train, *others], kinds, ParseDefaults.from_metadata(metadata), metadata)

    def get_metadata(self) -> dict[str, Any]:
        """Return JSON data for `from_parts`. A key that 0.1.0 lacked is present only if it has a value."""
        optional = {
            "multiclass_priors": self.multiclass_priors,
            "leaks": [asdict(leak) for leak in self.leaks],
            "training_rows": self.fingerprints and self.fingerprints.to_dict(),
            "has_test_table": self.has_test_table,
            "test_overlap_count": self.test_overlap_count,
            "reserves_test_rows": self.reserves_test_rows,
        }
        required = {key: getattr(self, key) for key in ("target", "classes", "positive_rate", "notes")}
        return required | {key: value for key, value in optional.items() if value}

    @classmethod
    def from_parts(
        cls,
        parts: Sequence[LabeledRows],
        kinds: dict[str, Kind],
        defaults: ParseDefaults,
        metadata: Mapping[str, Any],
    ) -> Split:
        """The inverse of `list_parts` and `get_metadata`."""
        train, heldout, *unused = parts
        fingerprints = metadata.get("training_rows")
        return cls(
            train.frame,
            train.labels,
            heldout.frame,
            heldout.labels,
            kinds,
            metadata["target"],
            tuple(metadata["classes"]),
            metadata["positive_rate"],
            metadata["notes"],
            defaults,
            multiclass_priors=tuple(metadata.get("multiclass_priors", ())),
            train_structure=drop_if_independent(train.structure),
            heldout_structure=drop_if_independent(heldout.structure),
            unused=unused[0] if unused else None,
            leaks=[Leak(**leak) for leak in metadata.get("leaks", ())],
            fingerprints=RowFingerprints.from_dict(fingerprints) if fingerprints else None,
            has_test_table=metadata.get("has_test_table", False),
            test_overlap_count=metadata.get("test_overlap_count", 0),
            reserves_test_rows=metadata.get("reserves_test_rows", False),
        )

    def list_parts(self) -> list[LabeledRows]:
        """Return the training rows, the held-out rows and, if there are any, the unused rows."""
        parts = [
            LabeledRows(frame, labels, structure or RowStructure(len(labels)))
            for frame, labels, structure in (
                (self.train, self.train_labels, self.train_structure),
                (self.heldout, self.heldout_labels, self.heldout_structure),
            )
        ]
        return [*parts, self.unused] if self.unused else parts


def _get_clusters(structure: RowStructure | None) -> np.ndarray | None:
    clusters = structure.clusters if structure else None
    return None if clusters is None or len(np.unique(clusters)) == len(clusters) else clusters


def drop_if_independent(structure: RowStructure) -> RowStructure | None:
    return None if structure.is_independent else structure


def _dump_rows(rows: LabeledRows, metadata: dict[str, Any]) -> bytes:
    digits = (np.asarray(rows.labels, np.int8) + ord("0")).tobytes().decode()
    structure = {} if rows.structure.is_independent else {"structure": rows.structure.to_dict()}
    return dump_frame(rows.frame, metadata | {"labels": digits} | structure)


def _load_rows(data: bytes) -> tuple[LabeledRows, dict[str, Any]]:
    frame, metadata = load_frame(data)
    labels = np.frombuffer(metadata["labels"].encode(), np.int8) - ord("0")
    structure = RowStructure.from_dict(metadata.get("structure", {}), len(labels))
    return LabeledRows(frame, labels, structure), metadata


def extract_features(rows: pd.DataFrame, kinds: dict[str, Kind]) -> pd.DataFrame:
    """Drop unused categories, so that the training rows reveal nothing about the held-out rows."""
    columns = dict(rows[list(kinds)].reset_index(drop=True).items())
    for name, kind in kinds.items():
        if kind == Kind.NOMINAL:
            columns[name] = as_categories(columns[name]).cat.remove_unused_categories()
    return pd.DataFrame(columns)
