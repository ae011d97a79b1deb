"""Read and validate an untrusted study archive, without storing anything."""

import math
import zlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
from rest_framework.serializers import Serializer

from crowd.services.archives.records import (
    FORMAT_VERSION,
    MANIFEST_KIND,
    PART_NAMES,
    ArchiveRecord,
    SplitRecord,
    get_split_prefix,
)
from models_app.models import ExpertDrawing, Pair
from models_app.selectors.problems import load_pair
from models_app.services.cleanup import sanitize_json
from wixlib.boxes import Drawings, Plot
from wixlib.boxes.models import prefix_errors
from wixlib.errors import InputError
from wixlib.impute import FittedImputer
from wixlib.json_parsing import parse_json
from wixlib.tables import Kind, LabeledRows, RowStructure, Split, Table
from wixlib.tables.formats.parquet import read_parquet
from wixlib.tables.limits import check_uncompressed_size

MAX_JSON_BYTES = 2048 * 2**20  # an adaptive drawing takes about 8 KB
INVALID_ARCHIVE = "This is not a study archive from Wixlib, or it is damaged."
# What zipfile and the parsers raise on corrupt or malformed content.
_PARSE_ERRORS = (
    *(BadZipFile, zlib.error, EOFError, RuntimeError),
    *(LookupError, TypeError, ValueError, AttributeError, OverflowError),
)


@dataclass(frozen=True)
class Archive:
    record: dict[str, Any]
    table: Table
    test_table: Table | None
    splits: dict[int, Split]  # by number; 0 is the study's current split
    imputers: dict[int, bytes]


def read_archive(file: IO[bytes]) -> Archive:
    """Return the validated contents of `file`, or raise InputError."""
    try:
        with ZipFile(file) as archive:
            entries = archive.infolist()
            check_uncompressed_size(
                sum(entry.file_size for entry in entries), sum(entry.compress_size for entry in entries)
            )
            return _read_members(archive)
    except InputError:
        raise
    except _PARSE_ERRORS as error:
        raise InputError(f"{INVALID_ARCHIVE} Export and download it again.") from error


def _read_members(archive: ZipFile) -> Archive:
    manifest = _read_json(archive, "manifest.json")
    _require(manifest["kind"] == MANIFEST_KIND, f"The kind in manifest.json is not “{MANIFEST_KIND}”.")
    if manifest["format"] != FORMAT_VERSION:
        raise InputError(f"The format in manifest.json is not {FORMAT_VERSION}. Upgrade Wixlib to import it.")
    record = _read_record(archive, "study.json", ArchiveRecord)
    earlier_problems = filter(
        None, (comparison.get("earlier_problem") for comparison in record["comparisons"])
    )
    problems = {0: record["problem"]} | {problem["number"]: problem for problem in earlier_problems}
    splits = {number: _read_split(archive, get_split_prefix(number), record) for number in problems}
    _require(
        splits[0].target == record["problem"]["target"], "split.json and study.json have different targets."
    )
    _validate_drawings(record, splits)
    imputers = {
        number: archive.read(f"{get_split_prefix(number)}imputer.npz") if problem.get("imputer") else b""
        for number, problem in problems.items()
    }
    for imputer in filter(None, imputers.values()):
        FittedImputer.from_bytes(imputer)
    test_table = _read_table(archive, "test.parquet") if "test.parquet" in archive.namelist() else None
    return Archive(record, _read_table(archive, "table.parquet"), test_table, splits, imputers)


def _read_record(archive: ZipFile, name: str, schema_class: type[Serializer]) -> dict[str, Any]:
    schema = schema_class(data=_read_json(archive, name))
    with prefix_errors(f"{INVALID_ARCHIVE} "):
        schema.is_valid()
    _require(not schema.errors, f"{name} has invalid values in: {', '.join(schema.errors)}.")
    return schema.validated_data


def _read_json(archive: ZipFile, name: str) -> Any:
    if archive.getinfo(name).file_size > MAX_JSON_BYTES:
        raise InputError(f"The archive's {name} exceeds the limit of {MAX_JSON_BYTES >> 20} MB.")
    return sanitize_json(
        parse_json(archive.read(name), parse_float=_parse_finite, parse_constant=_parse_finite)
    )


def _parse_finite(text: str) -> float:
    _require(math.isfinite(number := float(text)), f"It contains {number}, which is not finite.")
    return number


def _read_table(archive: ZipFile, name: str) -> Table:
    with TemporaryDirectory(prefix="wixlib-") as directory:
        path = Path(archive.extract(name, directory))
        read_parquet(path)  # only to apply the size limits of an upload
        table = Table.from_parquet(path.read_bytes())
    _require(
        all(_matches_kind(table.frame[column], kind) for column, kind in table.kinds.items())
        and list(table.kinds) == list(table.frame)
        and all(isinstance(note, str) for note in table.notes)
        and len(table.frame) > 0,
        f"{name} is empty or does not match its metadata.",
    )
    return table


def _matches_kind(column: pd.Series, kind: Kind) -> bool:
    if kind.is_numeric:
        return column.dtype.kind in "iuf" and not np.isinf(column).any()
    return {Kind.NOMINAL: column.dtype == "category", Kind.DATE: column.dtype.kind == "M"}.get(kind, True)


def _read_split(archive: ZipFile, prefix: str, record: dict[str, Any]) -> Split:
    if prefix or "split.json" in archive.namelist():
        metadata = _read_record(archive, f"{prefix}split.json", SplitRecord)
    else:  # exported by 0.1.0
        metadata = {key: record["problem"][key] for key in ("target", "classes", "notes")}
        metadata |= {"positive_rate": record["positive_rate"], "structures": [{}, {}]}
    target, class_count, structures = metadata["target"], len(metadata["classes"]), metadata["structures"]
    prior_count = len(metadata.get("multiclass_priors", ()))
    _require(prior_count == (class_count if class_count > 2 else 0), "The classes and their priors differ.")
    tables = [_read_table(archive, f"{prefix}{name}.parquet") for name in PART_NAMES[: len(structures)]]
    kinds = {name: kind for name, kind in tables[0].kinds.items() if name != target}
    _require(all(kind.is_usable for kind in kinds.values()), "training.parquet has an unusable column.")
    parts = []
    for table, structure in zip(tables, structures, strict=True):
        _require(table.kinds == tables[0].kinds, "The parts of a split have different columns.")
        labels = table.frame[target]
        _require(bool(labels.isin(range(class_count)).all()), "The target has a value that is not a class.")
        rows = RowStructure.from_dict(structure, len(labels))
        parts.append(LabeledRows(table.frame[list(kinds)], labels.to_numpy(np.int8), rows))
    unused_count = sum(len(part.labels) for part in parts[2:])
    _require(metadata.get("test_overlap_count", 0) <= unused_count, "test_overlap_count is out of range.")
    return Split.from_parts(parts, kinds, tables[0].parse_defaults, metadata)


def _validate_drawings(record: dict[str, Any], splits: dict[int, Split]) -> None:
    """Check the references between records, and that every pair and model applies to its split."""
    pairs, phis, split = record["pairs"], record["models"], splits[0]
    protocol = record["problem"].setdefault("protocol", "guided")
    _require(any(pair["round_id"] is None for pair in pairs), "It has no pair outside of a round.")
    for pair in pairs:
        in_range = pair["round_id"] is None or pair["round_id"] < len(record["rounds"])
        _require(in_range, "A pair has a round index that is out of range.")
        with prefix_errors(f"{INVALID_ARCHIVE} "):
            loaded = load_pair(Pair(**pair))
            Plot.of(split, loaded.x, loaded.y, protocol, loaded.conditions).restore_task(loaded.task, 0)
    for phi in phis:
        pair, model = pairs[phi["pair_id"]], phi["model"]
        _require((pair["x"], pair["y"]) == (model.x, model.y), "A model's columns differ from its pair's.")
        _require(model.coverage is not None, "A model has no coverage.")
    for task in (task for visit in record["visits"] for task in visit["tasks"]):
        pair_index = task["pair_id"] if task["phi_id"] is None else phis[task["phi_id"]]["pair_id"]
        _require(task["pair_id"] == pair_index < len(pairs), "A task's pair differs from its model's.")
    for index, drawing in enumerate(record["expert_drawings"]):
        model, is_own = drawing["model"], drawing["source"] == ExpertDrawing.Source.RESEARCHER
        _require(
            drawing["parent_id"] is None or drawing["parent_id"] < index, "A drawing precedes its parent."
        )
        _require(model.used and model.coverage is not None, "An expert drawing is unused or has no coverage.")
        _require(not is_own or model.origin == "researcher", "A researcher's drawing is not marked as one.")
    model_lists = [(split, [row["model"] for row in (*phis, *record["expert_drawings"])])]
    for comparison in record["comparisons"]:
        indices = comparison["model_indices"]
        in_range = all(index is None or index < len(phis) for index in indices)
        _require(in_range, "A comparison has a model index that is out of range.")
        _require(len(indices) == len(comparison["models"]), "A comparison has unequal places and models.")
        excluded_models = comparison.get("cohort", {}).get("excluded_models", [])
        model_lists.append((splits[get_split_number(comparison)], comparison["models"] + excluded_models))
    for split, models in model_lists:
        with prefix_errors(f"{INVALID_ARCHIVE} "):
            Drawings.load(Drawings.of(split, models).to_json())


def get_split_number(comparison: dict[str, Any]) -> int:
    return comparison.get("earlier_problem", {}).get("number", 0)


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(f"{INVALID_ARCHIVE} {message}")
