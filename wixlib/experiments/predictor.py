"""The base class of predictors and their file format: a zip archive with a manifest.json."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from wixlib.errors import InputError
from wixlib.json_parsing import check_json_depth
from wixlib.tables import Kind, ParseDefaults, Table
from wixlib.tables.names import select_columns
from wixlib.tables.schema import Schema

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2 * 1024**3

_KIND_NAMES = {"boxes": "two-class", "multilabel": "multi-label"}  # by the manifest's "kind"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


class BasePredictor:
    """Selects the columns in `kinds` by name, in any order. Accepts missing values and unseen categories."""

    kinds: Schema
    parse_defaults: ParseDefaults

    def get_schema(self) -> Schema:
        """Return the training schema, so that `load_table` can parse new rows with it."""
        return self.kinds

    def _select_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the required columns of `frame`, parsed like the training rows."""
        columns = select_columns(frame, self.kinds)
        return Table.from_frame(columns, self.kinds, self.parse_defaults).frame if len(frame) else columns


def read_schema(manifest: Mapping[str, Any]) -> Schema:
    return {name: kind if isinstance(kind, list) else Kind(kind) for name, kind in manifest["kinds"].items()}


def write_predictor(
    kind: str, manifest: Mapping[str, Any], files: Mapping[str, Any], compress_level: int | None = None
) -> bytes:
    """Return a zip archive of manifest.json and `files`, whose values are bytes or strings."""
    manifest_json = json.dumps({"format": FORMAT_VERSION, "kind": kind, **manifest}, indent=1)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {"manifest.json": manifest_json, **files}.items():
            # ZipInfo's default timestamp is constant, which makes the archive reproducible.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compress_level)
    return buffer.getvalue()


@contextmanager
def open_predictor(
    source: str | Path | bytes, expected_kind: str | None = None
) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    """Yield the manifest and the archive. Read errors inside the block are raised as InputError too."""
    try:
        with zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"The predictor unpacks to over {MAX_UNPACKED_BYTES >> 30} GB, the limit.")
            for entry in archive.infolist():
                if entry.filename.endswith(".json"):
                    check_json_depth(archive.read(entry))
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] != FORMAT_VERSION or manifest["kind"] not in _KIND_NAMES:
                raise InputError("This predictor was saved by another version of Wixlib. Upgrade to open it.")
            if expected_kind not in (None, manifest["kind"]):
                raise InputError(
                    f"This is a {_KIND_NAMES[manifest['kind']]} predictor. "
                    "Open it with wixlib.predictors.load_predictor."
                )
            yield manifest, archive
    except InputError:
        raise
    except (*_ZIP_ERRORS, KeyError, TypeError, ValueError) as error:
        raise InputError(
            "The file is not a Wixlib predictor, or it is damaged. Pass the predictor.zip of an experiment."
        ) from error
