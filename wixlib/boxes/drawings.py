"""A set of drawn models, and the JSON drawings format."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from wixlib.boxes.geometry import MAX_CLASSES, is_finite_number
from wixlib.boxes.models import DrawnModel, prefix_errors, validate_fields
from wixlib.boxes.scales import Scale, fit_rank_scale
from wixlib.boxes.sides import Interval, Presence, parse_name
from wixlib.errors import InputError
from wixlib.json_parsing import check_json_depth
from wixlib.tables import Kind, RowFingerprints, Split, as_numbers, normalize_category

FORMAT_VERSIONS = (1, 2)  # 2 adds conditions and more than two classes
MAX_BYTES = 100 * 2**20
MAX_KNOTS = 2000
KIND_NAMES = {Kind.CONTINUOUS: "numbers", Kind.DATE: "dates", Kind.NOMINAL: "categories"}


@dataclass(frozen=True)
class Drawings:
    """The used models of a study. Build one with `Drawings.of` or `Drawings.load`.

    Attributes
    ----------
    classes : tuple of str
        From 2 to 8 names. Of two, the negative class is first.
    models : tuple of DrawnModel
        In the order of the feature matrix.
    axes : mapping of str to Scale
        Rank scales of the numeric columns, for the soft encoding.
    table_columns : tuple of str
        The training table's columns, which name the columns of an array.
    fingerprints : RowFingerprints or None
        Identifies the training rows, so that no later split holds them out.
    """

    classes: tuple[str, ...]
    models: tuple[DrawnModel, ...]
    axes: Mapping[str, Scale] = field(default_factory=dict, compare=False, repr=False)
    table_columns: tuple[str, ...] = field(default=(), repr=False)
    fingerprints: RowFingerprints | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, split: Split, models: Iterable[DrawnModel]) -> Drawings:
        """Collect the used `models`, and fit their axes on the training rows of `split`."""
        drawings = cls(split.classes, tuple(model for model in models if model.used))
        for name in drawings.columns:
            if name not in split.kinds:
                raise InputError(f"The drawings use the column “{name}”, which the training rows lack.")
        axes = drawings.fit_axes(split.train)
        return cls(split.classes, drawings.models, axes, tuple(split.train.columns), split.fingerprints)

    @classmethod
    def load(cls, source: Drawings | Mapping[str, Any] | bytes | str | PathLike[str]) -> Drawings:
        """Load from a path, bytes or a parsed document. An error names the model and box."""
        if isinstance(source, Drawings):
            return source
        document = _read_json(source) if isinstance(source, bytes | str | PathLike) else source
        with prefix_errors("In the drawings, "):
            validate_fields(document, ("format", "classes", "models"), ("axes", "columns"))
            if (version := document["format"]) not in FORMAT_VERSIONS:
                raise InputError(f"“format” must be the number 1 or 2, got {version!r}.")
            classes = _parse_classes(document["classes"])
            columns = document.get("columns", [])
            if not isinstance(columns, list) or not all(isinstance(name, str) for name in columns):
                raise InputError("“columns” must be a list of column names.")
            simulated = document.get("drawn_by") == "simulated"
            models = _parse_models(document["models"], classes, simulated, version)
            rows = document.get("fingerprints")
            fingerprints = None if rows is None else RowFingerprints.from_dict(rows)
            drawings = cls(
                classes, models, _parse_axes(document.get("axes", {})), tuple(columns), fingerprints
            )
            drawings.infer_kinds()  # raises on conflicting types
        return drawings

    def to_json(self) -> dict[str, Any]:
        """Use format 1 unless a release that reads only that format would misread the file."""
        needs_format_2 = len(self.classes) > 2 or any(model.conditions for model in self.models)
        document = {
            "format": 2 if needs_format_2 else 1,
            "classes": list(self.classes),
            "drawn_by": self.drawn_by,
            "models": [model.to_json() for model in self.models],
            "columns": list(self.table_columns),
            "axes": {
                name: {"values": scale.knots.tolist(), "positions": scale.positions.tolist()}
                for name, scale in self.axes.items()
            },
        }
        return document | {"fingerprints": self.fingerprints.to_dict()} if self.fingerprints else document

    def strip_provenance(self) -> Drawings:
        """Return a copy without the tasks and training rows, which prediction does not need."""
        models = tuple(replace(model, task=None) for model in self.models)
        return replace(self, models=models, fingerprints=None)

    def count_features(self, encoding: str) -> int:
        """Return the width of the feature matrix."""
        is_per_class = len(self.classes) > 2 and encoding != "paper"
        return len(self.models) * (len(self.classes) if is_per_class else 1)

    @property
    def columns(self) -> list[str]:
        """The D′ columns that were drawn on, in order of first use."""
        return list(dict.fromkeys(name for model in self.models for name in model.columns))

    @property
    def drawn_by(self) -> str:
        return get_drawn_by(model.origin for model in self.models)

    def infer_kinds(self) -> dict[str, Kind]:
        """Infer column types from the boxes, omitting columns that are only tested for missingness."""
        kinds: dict[str, Kind] = {}
        for model in self.models:
            for name, side in model.sides:
                if isinstance(side, Presence):
                    continue
                kind = Kind.NOMINAL
                if isinstance(side, Interval):
                    kind = Kind.DATE if side.is_date else Kind.CONTINUOUS
                if kinds.setdefault(name, kind) != kind:
                    raise InputError(
                        f"some boxes treat “{name}” as {KIND_NAMES[kinds[name]]} and others as "
                        f"{KIND_NAMES[kind]}. Use one type for each column."
                    )
        return kinds

    def fit_axes(self, frame: pd.DataFrame) -> dict[str, Scale]:
        """Return a rank scale for each numeric column: the stored one, or else one fitted on `frame`."""
        return {
            name: self.axes.get(name) or fit_rank_scale(as_numbers(frame[name], kind))
            for name, kind in self.infer_kinds().items()
            if kind != Kind.NOMINAL
        }


def get_drawn_by(origins: Iterable[str]) -> str:
    """Return the models' one origin. Several are "mixed" if one is simulated, and otherwise "pooled"."""
    distinct = set(origins) or {"people"}
    return distinct.pop() if len(distinct) == 1 else "mixed" if "simulated" in distinct else "pooled"


def get_class_index(label: str, classes: tuple[str, ...]) -> int:
    if label in classes:
        return classes.index(label)
    matches = [
        index for index, name in enumerate(classes) if normalize_category(name) == normalize_category(label)
    ]
    if len(matches) != 1:
        raise InputError(f"the label “{label}” is not a class. Use “{'” or “'.join(classes)}”.")
    return matches[0]


def _read_json(source: bytes | str | PathLike[str]) -> Any:
    if not isinstance(source, bytes):
        try:
            with Path(source).open("rb") as file:
                source = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot open the drawings “{str(source)[:200]}”: {error.strerror}.") from None
    if len(source) > MAX_BYTES:
        raise InputError(f"The drawings are larger than the limit of {MAX_BYTES >> 20} MB.")
    check_json_depth(source)
    try:
        return json.loads(source)
    except UnicodeDecodeError:
        raise InputError("The drawings are not Unicode text. Save the file as UTF-8.") from None
    except ValueError as error:
        raise InputError(f"The drawings are not valid JSON: {error}.") from None


def _parse_classes(classes: Any) -> tuple[str, ...]:
    names = [parse_name(name, "a class") for name in classes] if isinstance(classes, list | tuple) else []
    if not 2 <= len(set(names)) == len(names) <= MAX_CLASSES:
        raise InputError(
            f"“classes” must list two different classes, the negative one first, or up to {MAX_CLASSES}."
        )
    return tuple(names)


def _parse_models(
    entries: Any, classes: tuple[str, ...], simulated: bool, version: int
) -> tuple[DrawnModel, ...]:
    if not isinstance(entries, list | tuple):
        raise InputError("“models” must be a list.")
    models = []
    for number, entry in enumerate(entries, 1):
        with prefix_errors(f"model {number}: "):
            models.append(DrawnModel.from_json(entry, simulated, version))
            for box in models[-1].boxes:
                get_class_index(box.label, classes)
    return tuple(model for model in models if model.used)


def _parse_axes(axes: Any) -> dict[str, Scale]:
    if not isinstance(axes, dict):
        raise InputError("“axes” must be an object, or omitted.")
    scales = {}
    for name, axis in axes.items():
        values, positions = (
            axis.get(key) if isinstance(axis, dict) else None for key in ("values", "positions")
        )
        if not (
            _is_knot_list(values)
            and _is_knot_list(positions)
            and len(axis["values"]) == len(axis["positions"])
            and 0 <= axis["positions"][0] <= axis["positions"][-1] <= 1
        ):
            raise InputError(
                f"the axis of “{name}” needs ascending “values” and equally many ascending “positions” in "
                "[0, 1]. Omit it to have it fitted on the training rows."
            )
        scales[name] = Scale(np.array(values, float), np.array(positions, float))
    return scales


def _is_knot_list(knots: Any) -> bool:
    is_list = isinstance(knots, list) and 2 <= len(knots) <= MAX_KNOTS
    return is_list and all(map(is_finite_number, knots)) and knots == sorted(knots)
