from collections.abc import Iterable
from pathlib import Path

from wixlib.errors import InputError
from wixlib.tables.writer import check_output_suffix


def validate_output_paths(
    outputs: Iterable[Path | None] = (), *, inputs: Iterable[Path | None], table: Path | None = None
) -> None:
    """Raise InputError if an output path is not writable or collides with another path of the command."""
    if table:
        check_output_suffix(table)
    used_paths = {path.resolve() for path in inputs if path}
    for path in filter(None, [*outputs, table]):
        if path.resolve() in used_paths:
            raise InputError(f"Output path {path} would replace another file of this command.")
        if path.is_dir():
            raise InputError(f"Output path {path} is a directory; expected a file.")
        if not path.parent.is_dir():
            raise InputError(f"Output directory {path.parent} does not exist.")
        used_paths.add(path.resolve())
