"""Size limits for tables. Each is checked before the memory that it guards is allocated."""

from wixlib.errors import InputError

MAX_BYTES = 2 * 1024**3
MAX_UNCOMPRESSED_BYTES = 4 * 1024**3
MAX_RATIO = 200  # real tables compress 3 to 30 times
RATIO_FREE_BYTES = 128 * 1024**2  # MAX_RATIO does not apply below this uncompressed size
MAX_LINE_BYTES = 4 * 1024**2
MAX_ROWS = 10_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 100_000_000
MAX_SHEET_CELLS = 25_000_000  # a worksheet is loaded whole and takes several times a table's memory


def check_file_size(size: int) -> None:
    if size > MAX_BYTES:
        limit = _format_size(MAX_BYTES)
        raise InputError(f"The file is over the limit of {limit}. Compress it, or use a sample of its rows.")


def check_uncompressed_size(size: int, compressed_size: int) -> None:
    if size > MAX_UNCOMPRESSED_BYTES:
        limit = _format_size(MAX_UNCOMPRESSED_BYTES)
        raise InputError(f"The file unpacks to more than the limit of {limit}. Use a sample of its rows.")
    if size > max(RATIO_FREE_BYTES, MAX_RATIO * compressed_size):
        raise InputError(
            f"The file unpacks to more than the limit of {MAX_RATIO} times its size. Use uncompressed CSV."
        )


def check_shape(row_count: int, column_count: int) -> None:
    for unit, count, limit in (
        ("rows", row_count, MAX_ROWS),
        ("columns", column_count, MAX_COLUMNS),
        ("cells", row_count * column_count, MAX_CELLS),
    ):
        if count > limit:
            raise InputError(f"The table has more than the limit of {limit:,} {unit}. Use a subset of it.")


def check_line_length(length: int) -> None:
    if length > MAX_LINE_BYTES:
        limit = _format_size(MAX_LINE_BYTES)
        raise InputError(f"A line is longer than the limit of {limit}. Write one row per line.")


def _format_size(size: int) -> str:
    return f"{size / 1024**3:g} GB" if size >= 1024**3 else f"{size / 1024**2:g} MB"
