"""Parquet files, from Wixlib or from any other program."""

from pathlib import Path

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from wixlib.errors import InputError
from wixlib.tables import limits, storage
from wixlib.tables.names import parse_header_names
from wixlib.tables.raw import RawTable, simplify_type
from wixlib.tables.schema import Kind, parse_kind


def read_parquet(path: Path) -> RawTable:
    try:
        with pq.ParquetFile(path) as file:
            metadata, schema = file.metadata, file.schema_arrow
        limits.check_shape(metadata.num_rows, metadata.num_columns)
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        limits.check_uncompressed_size(sum(group.total_byte_size for group in groups), path.stat().st_size)
        names = parse_header_names(schema.names)
        for name, column in zip(names, schema.empty_table().columns, strict=True):
            simplify_type(column, name)  # reject nested types before decompressing
        # Read strings as dictionaries: a small file can repeat one long string in every row.
        text_types = (pa.string(), pa.large_string(), pa.binary())
        text_columns = [field.name for field in schema if field.type in text_types]
        with pq.ParquetFile(path, read_dictionary=text_columns) as file:
            table = file.read()
        stored = storage.read_metadata(schema)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The Parquet file is damaged or truncated ({error}).") from None
    raw, stored_kinds = RawTable({}), stored.get("kinds", {})
    for name, field, column in zip(names, schema, table.columns, strict=True):
        if name.startswith("__index_level_"):  # a pandas index
            continue
        raw.columns[name] = simplify_type(column, name)
        if rows := stored.get("unparsed_rows", {}).get(field.name):
            # Another program may have kept the metadata while it changed the rows.
            is_missing = column.is_null(nan_is_null=True).to_numpy()
            raw.unparsed_rows[name] = [row for row in rows if 0 <= row < len(column) and is_missing[row]]
        if field.name in stored_kinds:
            raw.kinds[name] = parse_kind(stored_kinds[field.name])
        if pa.types.is_dictionary(field.type) and raw.kinds.setdefault(name, Kind.NOMINAL) == Kind.NOMINAL:
            values = column.combine_chunks().dictionary.to_pylist()
            raw.categories[name] = [text for text in values if isinstance(text, str)]
    return raw
