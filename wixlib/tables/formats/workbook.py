"""Excel workbooks, xlsx and xls."""

import csv
import io
import re
import zipfile
from dataclasses import replace
from decimal import Decimal
from itertools import chain, repeat
from pathlib import Path

lazy import openpyxl
lazy import python_calamine as calamine
lazy import xlrd

from wixlib.errors import InputError
from wixlib.tables import limits
from wixlib.tables.formats.compression import (
    BLOCK_SIZE,
    CORRUPTION_ERRORS,
    ZIP_SIGNATURE,
    open_member,
    read_signature,
)
from wixlib.tables.formats.delimited import read_delimited
from wixlib.tables.formats.text import TextFile
from wixlib.tables.messages import format_list, format_option, quote
from wixlib.tables.names import normalize_name
from wixlib.tables.numerals import format_number
from wixlib.tables.raw import RawTable
from wixlib.tables.schema import FormatOptions, Schema

CELL_ROW = re.compile(rb"""r\s*=\s*["'][A-Za-z]*(\d{1,12})""")
CELL_COLUMN = re.compile(rb"""r\s*=\s*["']([A-Za-z]{1,7})\d""")
PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
FORMAT_SAMPLE_ROWS = 500


def read_workbook(path: Path, temp_directory: Path, options: FormatOptions, schema: Schema) -> RawTable:
    tsv_path = temp_directory / "sheet.csv"
    try:
        if read_signature(path).startswith(ZIP_SIGNATURE):
            _check_dimensions(path)
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as workbook:
            sheet, notes = _select_sheet(workbook, options.sheet)
            percent_columns = (
                _find_percent_cells(path, sheet.name, notes) if options.scale_percentages else []
            )
            _convert_to_tsv(sheet, percent_columns, tsv_path)
    except calamine.PasswordError:
        raise InputError("The workbook has a password. Save a copy without one.") from None
    except BaseException as error:
        # A damaged file can make the Rust library panic, which Python sees as a BaseException.
        if (
            not isinstance(error, (calamine.CalamineError, *CORRUPTION_ERRORS))
            and type(error).__name__ != "PanicException"
        ):
            raise
        raise InputError("The file is damaged, or is not an Excel workbook.") from None
    raw = read_delimited(
        TextFile.scan(tsv_path), temp_directory, replace(options, separator="\t", keep_text=True), schema
    )
    return replace(raw, notes=notes + raw.notes, separator=",", is_workbook=True)


def _check_dimensions(path: Path) -> None:
    """Calamine allocates the whole bounding rectangle, so one distant cell could take gigabytes."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            max_row, max_column, tail, size = 0, 0, b"", 0
            # Read past the declared size to detect an archive that understates it.
            declared_size, member.file_size = member.file_size, member.file_size + 1
            with open_member(archive, member) as stream:
                while block := stream.read(BLOCK_SIZE):
                    if (size := size + len(block)) > declared_size:
                        raise zipfile.BadZipFile
                    block, tail = tail + block, block[-64:]
                    max_row = max([max_row, *map(int, set(CELL_ROW.findall(block)))])
                    max_column = max(
                        [max_column, *map(_parse_column_letters, set(CELL_COLUMN.findall(block)))]
                    )
                    if max_row * max_column > limits.MAX_SHEET_CELLS:
                        raise InputError(
                            f"A sheet reaches row {max_row:,} and column {max_column:,}, which is over the "
                            f"limit of {limits.MAX_SHEET_CELLS:,} cells for a workbook. Save it as CSV."
                        )


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))


def _select_sheet(
    workbook: calamine.CalamineWorkbook, requested: str | None
) -> tuple[calamine.CalamineSheet, list[str]]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if requested:
        names_by_key = {str(position): name for position, name in enumerate(names, 1)} | {
            normalize_name(name): name for name in names
        }
        if normalize_name(str(requested)) not in names_by_key:
            raise InputError(
                f"There is no sheet {quote(requested)}. "
                f"Set {format_option('sheet')} to one of {format_list(names)}.",
                field="sheet",
            )
        return workbook.get_sheet_by_name(
            names_by_key[normalize_name(str(requested))], load_merged_cells=False
        ), []
    visible = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    largest, sizes = None, {}
    for name in visible:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        sizes[name] = sheet.height * sheet.width
        if sizes[name] > (sizes[largest.name] if largest else 0):
            largest = sheet
    if largest is None:
        raise InputError("The workbook is empty.")
    # Notes and legends are much smaller than the table. Sheets of similar size are ambiguous.
    if len(tables := [name for name in visible if sizes[name] > sizes[largest.name] / 5]) > 1:
        raise InputError(
            f"The workbook has tables on sheets {format_list(tables)}. "
            f"Select one with {format_option('sheet')}.",
            field="sheet",
        )
    others = [name for name in visible if sizes[name] and name != largest.name]
    note = f"Read sheet {quote(largest.name)}, not {format_list(others)}; see {format_option('sheet')}."
    return largest, [note] if others else []


def _find_percent_cells(path: Path, sheet_name: str, notes: list[str]) -> list[set[int]]:
    """Return, for each of the first rows, the indices of the columns that are displayed as percentages."""
    try:
        formats = _read_number_formats(path, sheet_name)
    except Exception:  # these parsers are stricter than Calamine, and have no common exception class
        notes.append("The cell formats could not be read, so a cell displayed as 45% is 0.45.")
        return []
    return [
        {index for index, code in enumerate(row) if "%" in FORMAT_LITERAL.sub("", code or "")}
        for row in formats
    ]


def _read_number_formats(path: Path, sheet_name: str) -> list[list[str | None]]:
    """Calamine does not report formats."""
    if not read_signature(path).startswith(ZIP_SIGNATURE):
        with xlrd.open_workbook(path, io.StringIO(), formatting_info=True, on_demand=True) as book:
            sheet = book.sheet_by_name(sheet_name)
            return [
                [
                    book.format_map[book.xf_list[cell.xf_index].format_key].format_str
                    for cell in sheet.row(index)
                ]
                for index in range(min(sheet.nrows, FORMAT_SAMPLE_ROWS))
            ]
    with zipfile.ZipFile(path) as archive:  # openpyxl is slow, so skip a workbook without such a style
        if "xl/styles.xml" not in archive.namelist() or not PERCENT_STYLE.search(
            archive.read("xl/styles.xml")
        ):
            return []
    with path.open("rb") as file:
        worksheet = openpyxl.load_workbook(file, read_only=True, keep_links=False)[sheet_name]
        worksheet.reset_dimensions()
        return [
            [cell.number_format for cell in row] for row in worksheet.iter_rows(max_row=FORMAT_SAMPLE_ROWS)
        ]


def _convert_to_tsv(sheet: calamine.CalamineSheet, percent_columns: list[set[int]], path: Path) -> None:
    """Keep the empty rows above the table, so that line numbers equal the sheet's row numbers."""
    if not sheet.height or not sheet.start:
        raise InputError(f"Sheet {quote(sheet.name)} is empty.")
    first_column = sheet.start[1]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer, size = csv.writer(file, delimiter="\t"), 0
        # The rows below the sample have the formats of its second half.
        row_formats = chain(percent_columns, repeat(set().union(*percent_columns[FORMAT_SAMPLE_ROWS // 2 :])))
        for row, columns in zip(sheet.iter_rows(), row_formats, strict=False):
            cells = [format_number(cell) if type(cell) is float else cell for cell in row]
            for index in (column - first_column for column in columns):
                if 0 <= index < len(row) and type(row[index]) in (int, float):
                    cells[index] = f"{Decimal(f'{row[index]:.15g}').scaleb(2):f}%"
            size += writer.writerow(cells)
            limits.check_uncompressed_size(size, limits.MAX_BYTES)  # all cells can share one long string
