"""Copying a source to disk and decompressing it, within the size limits."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, Any

from wixlib.errors import InputError
from wixlib.tables import limits
from wixlib.tables.messages import format_list, format_option
from wixlib.tables.schema import FormatOptions

Source = str | Path | IO[bytes]
Opener = Callable[[IO[bytes]], Any]

ZIP_SIGNATURE = b"PK\x03\x04"
STREAM_OPENERS: dict[bytes, Opener] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".data", ".dat", ".arff", ".parquet", ".xlsx", ".xls", ".gz",
                  ".bz2", ".dta", ".sav", ".por", ".sas7bdat", ".xpt", ".rds", ".rda", ".rdata"}  # fmt: skip
CORRUPTION_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError,
                     UnicodeError)  # fmt: skip
MAX_LAYERS = 2
BLOCK_SIZE = 1024**2


def read_signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def decompress_source(
    source: Source, temp_directory: Path, options: FormatOptions
) -> tuple[Path, FormatOptions]:
    """Return the uncompressed file's path, and `options` without `sheet` if that selected a zip member."""
    path = _ensure_file(source, temp_directory / "source")
    compressed_size = path.stat().st_size
    for layer in range(MAX_LAYERS + 1):
        head, output_path = read_signature(path), temp_directory / f"layer-{layer}"
        opener = next(
            (opener for signature, opener in STREAM_OPENERS.items() if re.match(signature, head)), None
        )
        try:
            if opener:
                _decompress_stream(opener, path, output_path, compressed_size)
            elif head.startswith((ZIP_SIGNATURE, b"PK\x05\x06")):
                with zipfile.ZipFile(path) as archive:
                    if "xl/workbook.xml" in archive.namelist():
                        limits.check_uncompressed_size(
                            sum(member.file_size for member in archive.infolist()), compressed_size
                        )
                        return path, options
                    member, options = _select_member(archive, options)
                    limits.check_uncompressed_size(member.file_size, compressed_size)
                    with open_member(archive, member) as stream:
                        _copy_stream(
                            stream,
                            output_path,
                            lambda size: limits.check_uncompressed_size(size, compressed_size),
                        )
            else:
                return path, options
        except CORRUPTION_ERRORS as error:
            raise InputError(f"The compressed file is damaged or truncated ({error}).") from None
        path = output_path
    raise InputError(f"The file has more than the limit of {MAX_LAYERS} compression layers.")


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise InputError("The zip archive is encrypted. Extract it first.")
    # For other methods, zipfile decompresses a whole block at once, without a size limit.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("The zip archive uses a method other than deflate. Extract it first.")
    return archive.open(member)


def _decompress_stream(opener: Opener, path: Path, output_path: Path, compressed_size: int) -> None:
    """Check the ratio on the bytes read so far, so that a large decompression bomb fails early."""
    file_size = path.stat().st_size
    with path.open("rb") as file, opener(file) as stream:
        _copy_stream(
            stream,
            output_path,
            lambda size: limits.check_uncompressed_size(size, compressed_size * file.tell() // file_size),
        )


def _ensure_file(source: Source, temp_path: Path) -> Path:
    if not isinstance(source, str | os.PathLike):
        if isinstance(source, io.TextIOBase):
            raise InputError("Open the file in binary mode, or give its path.")
        return _copy_stream(source, temp_path, limits.check_file_size)
    path = Path(source).expanduser()
    if path.is_file():
        limits.check_file_size(path.stat().st_size)
        return path
    if path.is_dir() or not path.exists():
        raise InputError(f"{path} is a directory." if path.is_dir() else f"There is no such file as {path}.")
    with path.open("rb") as pipe:
        return _copy_stream(pipe, temp_path, limits.check_file_size)


def _copy_stream(stream: IO[bytes], path: Path, check_size: Callable[[int], None]) -> Path:
    with path.open("wb") as file:
        while block := stream.read(BLOCK_SIZE):
            check_size(file.tell() + len(block))
            file.write(block)
    return path


def _select_member(archive: zipfile.ZipFile, options: FormatOptions) -> tuple[zipfile.ZipInfo, FormatOptions]:
    files = {
        PurePosixPath(member.filename): member
        for member in archive.infolist()
        if not member.is_dir() and not re.search(r"(^|/)(\.[^/]|__MACOSX)", member.filename)
    }
    if {"mimetype", "[Content_Types].xml"} & set(map(str, files)):
        raise InputError("This office document format is not supported. Save the table as CSV or xlsx.")
    if matches := [path for path in files if options.sheet in (str(path), path.name)]:
        return files[matches[0]], replace(options, sheet=None)
    tables = [path for path in files if path.suffix.lower() in TABLE_SUFFIXES] or list(files)
    if not tables:
        raise InputError("The archive is empty.")
    if len(tables) > 1:
        raise InputError(
            f"The archive holds several files: {format_list(tables)}. "
            f"Select one with {format_option('sheet')}.",
            field="sheet",
        )
    return files[tables[0]], options
