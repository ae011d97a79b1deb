"""Serialization of a data frame and its JSON metadata as one Parquet file."""

import io
import json
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from wixlib.errors import InputError
from wixlib.json_parsing import parse_json

FORMAT_VERSION = 1
METADATA_KEY = b"wixlib"


def dump_frame(frame: pd.DataFrame, metadata: dict[str, Any]) -> bytes:
    table, buffer = pa.Table.from_pandas(frame, preserve_index=False), io.BytesIO()
    pq.write_table(
        table.replace_schema_metadata({METADATA_KEY: json.dumps({"format": FORMAT_VERSION, **metadata})}),
        buffer,
        compression={name: _select_codec(table[name]) for name in table.column_names},
        use_dictionary=[field.name for field in table.schema if pa.types.is_dictionary(field.type)],
        write_statistics=False,
        write_batch_size=65536,
    )
    return buffer.getvalue()


def _select_codec(column: pa.ChunkedArray) -> str:
    """Non-integer floats barely compress, and compressing them doubles the write time."""
    sample = column[:1000].to_numpy() if pa.types.is_floating(column.type) else np.zeros(0)
    return "none" if np.count_nonzero(sample > np.floor(sample)) > 900 else "snappy"


def read_metadata(schema: pa.Schema) -> dict[str, Any]:
    """Return the metadata of `dump_frame`, or {} if another program wrote the file."""
    metadata = parse_json((schema.metadata or {}).get(METADATA_KEY, b"{}"))
    if metadata and (version := metadata.get("format")) != FORMAT_VERSION:
        raise InputError(f"This table is stored in format {version}; Wixlib reads format {FORMAT_VERSION}.")
    return metadata


def load_frame(data: bytes) -> tuple[pd.DataFrame, dict[str, Any]]:
    table = pq.ParquetFile(pa.BufferReader(data)).read()
    return table.to_pandas(), read_metadata(table.schema)
