"""File format detection. Workbooks and ARFF files are converted to CSV, so that one parser serves all."""

import re
from pathlib import Path

from wixlib.errors import InputError
from wixlib.progress import ProgressCallback
from wixlib.tables.formats.arff import is_arff, read_arff
from wixlib.tables.formats.compression import ZIP_SIGNATURE, Source, decompress_source, read_signature
from wixlib.tables.formats.delimited import read_delimited
from wixlib.tables.formats.parquet import read_parquet
from wixlib.tables.formats.statistical import find_package_format, read_package_file
from wixlib.tables.formats.text import TextFile
from wixlib.tables.formats.workbook import read_workbook
from wixlib.tables.raw import RawTable
from wixlib.tables.schema import FormatOptions, Schema

XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
UNSUPPORTED_SIGNATURES = {
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"SQLite format 3\0": "an SQLite database",
    rb"Rar!\x1a|7z\xbc\xaf|\x28\xb5\x2f\xfd": "an archive other than zip, gz, bz2 or xz",
    rb"(?s:.{257})ustar[\0 ]": "a tar archive",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table)": "a web page or XML",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"|\s*\[\s*\[': "JSON",
    rb"version https://git-lfs": "a Git LFS pointer",
    rb"ARROW1\0|FEA1": "an Arrow or Feather file",
    rb"\x89HDF|MATLAB \d": "an HDF5 or MATLAB file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"Obj\x01|ORC[\0-\x08\x11]": "an Avro or ORC file",
    # A label, then index:value pairs. The lookahead excludes times of day.
    rb"(#.*\n)*[-+.,\d]*(?! +\d\d:[0-5]\d\s)( +(qid|\d+):[-+.\deE]++)++(\s*[#\r\n]|[ \d:]*\Z)": "LIBSVM data",
}


def read_raw_table(
    source: Source,
    directory: Path,
    options: FormatOptions,
    schema: Schema,
    progress: ProgressCallback,
) -> RawTable:
    progress(0, "Opening the file")
    path, options = decompress_source(source, directory, options)
    head = read_signature(path)
    for signature, description in UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, head):
            raise InputError(
                f"This is {description}, which Wixlib does not read. Save the table as CSV, Excel or Parquet."
            )
    progress(0.1, "Reading the rows")
    if head.startswith(b"PAR1\x15"):
        return read_parquet(path)
    if package_format := find_package_format(head):
        return read_package_file(path, package_format, options)
    if head.startswith((ZIP_SIGNATURE, XLS_SIGNATURE)):
        return read_workbook(path, directory, options, schema)
    text = TextFile.from_path(path, directory, options.encoding)
    progress(0.2, "Reading the rows")
    raw = read_arff(text, directory) if is_arff(text) else read_delimited(text, directory, options, schema)
    raw.notes[:0] = text.notes
    return raw
