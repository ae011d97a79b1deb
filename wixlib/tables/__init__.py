"""Reading and writing tables, column kinds, and the split into training and held-out rows."""

from wixlib.tables.cells import normalize_category
from wixlib.tables.columns import as_categories, as_numbers
from wixlib.tables.dependence import detect_structure
from wixlib.tables.fingerprints import RowFingerprints
from wixlib.tables.leakage import Leak, detect_label_leaks, detect_leaks, find_leaks
from wixlib.tables.reader import SourceCells, load_cells, load_table, read_table
from wixlib.tables.schema import Kind, ParseDefaults, ReadOptions, Schema
from wixlib.tables.split import LabeledRows, Split
from wixlib.tables.splitter import split_table
from wixlib.tables.structure import NO_COLUMN, AmbiguityError, RowStructure
from wixlib.tables.table import Table
from wixlib.tables.writer import to_csv_bytes, write_table

__all__ = [
    "NO_COLUMN",
    "AmbiguityError",
    "Kind",
    "LabeledRows",
    "Leak",
    "ParseDefaults",
    "ReadOptions",
    "RowFingerprints",
    "RowStructure",
    "Schema",
    "SourceCells",
    "Split",
    "Table",
    "as_categories",
    "as_numbers",
    "detect_label_leaks",
    "detect_leaks",
    "detect_structure",
    "find_leaks",
    "load_cells",
    "load_table",
    "normalize_category",
    "read_table",
    "split_table",
    "to_csv_bytes",
    "write_table",
]
