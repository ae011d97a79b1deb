import datetime
import gzip
import io
import re
import struct
import zipfile
from dataclasses import replace

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata

from tests.wixlib.tables.helpers import CLEAN_CSV, assert_tables_equal, get_load_error, load_content, to_list
from wixlib import read_table
from wixlib.errors import InputError
from wixlib.tables import ParseDefaults, Table, limits, load_cells

ARFF = """% a comment
@RELATION 'Songs: -C 1'
@attribute happy {0,1}
@attribute 'beats per minute' NUMERIC % measured
@attribute mood { 'up, up', None,
   "it\\'s", NA, unused }
@attribute made date "dd/MM/yyyy"
@data
"""


def make_workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def make_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zip_file:
        for name, content in files.items():
            zip_file.writestr(name, content)
    return buffer.getvalue()


def get_clean_rows():
    frame = load_content(CLEAN_CSV).frame
    return [list(frame), *(to_list(row) for row in frame.itertuples(index=False))]


def test_workbook_matches_csv():
    shifted = [[], [None, "Customers"], *([None, *row] for row in get_clean_rows())]
    table = load_content(make_workbook(about=[["Read me"]], data=shifted))
    assert_tables_equal(table, load_content(CLEAN_CSV))
    assert "Read sheet “data”, not “about”" in table.notes[0]
    assert "Line 2 was not read as data" in table.notes[1]


def test_workbook_with_two_tables_requires_sheet():
    book = make_workbook(train=get_clean_rows(), test=get_clean_rows()[:4])
    assert "“train”, “test”. Select one with the “sheet” option" in get_load_error(book)
    assert len(load_content(book, sheet="Test").frame) == 3
    assert "no sheet “other”" in get_load_error(book, sheet="other")


def test_workbook_preserves_cell_types():
    rows = [
        ["zip", "ok", "seen", "ticket"],
        ["007", True, datetime.datetime.fromisoformat("2024-01-02 03:04"), 24160],
        ["010", False, None, "PC 17"],
    ]
    assert to_list(load_content(make_workbook(data=rows)).frame.iloc[0]) == [
        "007",
        "True",
        pd.Timestamp("2024-01-02 03:04"),
        "24160",
    ]


def test_workbook_numbers_ignore_decimal_mark():
    rows = [["stored", "typed"], [1.234, "0,5"], [2.345, "1,5"]]
    assert load_content(make_workbook(data=rows)).frame.to_dict("list") == {
        "stored": [1.234, 2.345],
        "typed": [0.5, 1.5],
    }
    assert to_list(load_content(make_workbook(data=rows), decimal=",").frame["stored"]) == [1.234, 2.345]


def make_percent_workbook(row_count):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row, cells in enumerate([["rate", "label"], *[[0.07, 0.5]] * row_count], 3):
        for column, (cell, code) in enumerate(zip(cells, ["0.0%", '0.0"%"'], strict=True), 2):
            book.active.cell(row, column, cell).number_format = code
    book.save(buffer)
    return buffer.getvalue()


def test_workbook_percentages_match_csv():
    assert_tables_equal(
        load_content(make_percent_workbook(600)), load_content("rate,label\n" + "7.0%,0.5\n" * 600)
    )


def test_workbook_percentages_keep_scale_of_older_training_table():
    reference = replace(
        load_content("rate,label\n0.5,1.5\n"), parse_defaults=ParseDefaults.from_metadata({"habits": {}})
    )
    assert load_content(make_percent_workbook(2), reference=reference).frame["rate"][0] == 0.07


@pytest.mark.parametrize("file_format", ["dta", "sav", "por", "xport", "rds", "rda"])
def test_statistical_package_file_matches_csv(file_format, tmp_path):
    frame = pd.DataFrame({"AGE": [31, None, 45], "SCORE": [0.5, 1.5, 2.5], "CITY": ["Oslo", "Rome", "Oslo"]})
    if file_format in ("rds", "rda"):
        frame = frame.astype({"CITY": "category"})
        getattr(rdata, f"write_{file_format}")(
            tmp_path / "file", frame if file_format == "rds" else {"people": frame}
        )
    else:
        getattr(pyreadstat, f"write_{file_format}")(frame, tmp_path / "file")
    content = (tmp_path / "file").read_bytes()
    assert_tables_equal(load_content(content), load_content(frame.to_csv(index=False)))
    assert re.search("cannot be read|damaged", get_load_error(content[: 100 if file_format != "rds" else 60]))


@pytest.mark.parametrize(
    ("r_class", "type_code", "cells"),
    [
        ("Date", 14, struct.pack(">dQ", 19807, 0x7FF00000000007A2)),
        ("Date", 13, struct.pack(">ii", 19807, -(2**31))),
        ("POSIXct", 14, struct.pack(">dQ", 1711324800, 0x7FF00000000007A2)),
        ("POSIXct", 13, struct.pack(">ii", 1711324800, -(2**31))),
    ],
)
def test_r_file_reads_dates_stored_as_doubles_or_integers(r_class, type_code, cells):
    """rdata writes no dates, so this builds R's serialization of one column with a date and NA."""

    def pack(*integers):
        return struct.pack(f">{len(integers)}i", *integers)

    def pack_text(text):
        return pack(0x40009, len(text)) + text.encode()

    def pack_attribute(name, value):
        return (
            pack(0x402, 1)
            + pack_text(name)
            + (pack(16, 1) + pack_text(value) if type(value) is str else value)
        )

    column = pack(0x300 + type_code, 2) + cells + pack_attribute("class", r_class) + pack(254)
    attributes = {"names": "seen", "class": "data.frame", "row.names": pack(13, 2, -(2**31), -2)}
    content = b"X\n" + pack(2, 0x40300, 0x20300, 0x313, 1) + column
    content += b"".join(pack_attribute(*item) for item in attributes.items()) + pack(254)
    assert to_list(load_content(content).frame["seen"]) == [pd.Timestamp("2024-03-25"), None]


@pytest.mark.parametrize("max_column_count", [0, 80])
def test_large_table_equals_small_table(max_column_count, monkeypatch):
    expected = load_content(CLEAN_CSV, kinds={"churn": "text"})
    monkeypatch.setattr("wixlib.tables.table.MAX_COPIED_CELLS", 0)
    monkeypatch.setattr("wixlib.tables.table.MAX_UNCONSOLIDATED_COLUMNS", max_column_count)
    assert_tables_equal(load_content(CLEAN_CSV, kinds={"churn": "text"}), expected)


def test_large_table_does_not_share_memory_with_its_source(monkeypatch):
    monkeypatch.setattr("wixlib.tables.table.MAX_COPIED_CELLS", 0)
    source = pd.DataFrame({"size": [1.5, 2.5], "count": [3, 4], "day": pd.to_datetime(["2024-03-25"] * 2)})
    expected, frame = source.copy(), Table.from_frame(source).frame
    frame.iloc[0] = [0.5, 9, pd.Timestamp("2020-01-01")]
    pd.testing.assert_frame_equal(source, expected)


@pytest.mark.parametrize("file_format", ["dta", "sav"])
def test_statistical_package_file_applies_complete_labels(file_format, tmp_path):
    frame = pd.DataFrame({"answer": [1, 2, 1], "scale": [1, 4, 7], "seen": [datetime.date(2024, 3, 25)] * 3})
    labels = {"answer": {1: "Agree", 2: "N/A"}, "scale": {1: "low", 7: "high"}}
    getattr(pyreadstat, f"write_{file_format}")(frame, tmp_path / "file", variable_value_labels=labels)
    assert to_list(read_table(tmp_path / "file").iloc[1]) == ["N/A", 4, pd.Timestamp("2024-03-25")]


def test_arff_keeps_declared_question_mark():
    table = load_content(
        "@relation r\n@attribute reply {ok,'?'}\n@attribute n numeric\n@data\n'?',1\n?,?\nok,3\n"
    )
    assert to_list(table.frame["reply"]) == ["?", None, "ok"]


def test_limits_reject_large_sparse_arff_before_parsing():
    header = "".join(f"@attribute a{index} numeric\n" for index in range(10_000))
    assert "100,000,000 cells" in get_load_error(f"@relation r\n{header}@data\n" + "{0 1}\n" * 20_000)


def test_workbook_rejects_corrupt_or_empty_file():
    assert "damaged" in get_load_error(make_workbook(data=get_clean_rows())[:-100])
    assert "damaged" in get_load_error(b"\xd0\xcf\x11\xe0" + bytes(600))
    assert "empty" in get_load_error(make_workbook())


def test_zip_selects_table_member():
    assert_tables_equal(
        load_content(make_zip({"d/a.csv": CLEAN_CSV, "__MACOSX/d/._a.csv": "x", "README.txt": "Hi"})),
        load_content(CLEAN_CSV),
    )
    assert_tables_equal(
        load_content(make_zip({"a.xlsx": make_workbook(data=get_clean_rows())})), load_content(CLEAN_CSV)
    )
    both = make_zip({"train.csv": CLEAN_CSV, "test.csv": "a,b\n1,2\n"})
    assert "several files: “train.csv”, “test.csv”" in get_load_error(both)
    assert list(load_content(both, sheet="test.csv").kinds) == ["a", "b"]


def test_parquet_reads_pandas_output():
    table = load_content(CLEAN_CSV)
    assert_tables_equal(load_content(table.frame.to_parquet()), table)
    assert_tables_equal(
        load_content(table.frame.astype({"city": "str"}).set_axis([5, 3, 9, 1, 0, 2]).to_parquet()), table
    )
    assert "lists or records" in get_load_error(pd.DataFrame({"a": [[1], [2]]}).to_parquet())
    assert "damaged" in get_load_error(table.to_parquet()[:-30])


def test_arff_dense_matches_sparse():
    dense = load_content(
        ARFF + "1,120.5,'up, up',01/02/2024\n0, 0, None, ? % quiet\n0,?,'it\\'s',?\n1,0,NA,?,{2}\n"
    )
    sparse = load_content(
        ARFF + '{0 1, 1 120.5, 3 01/02/2024}\n{2 None}\n{1 ?, 2 "it\'s"}\n{0 1,2 NA}, {2}\n'
    )
    assert_tables_equal(dense, sparse)
    assert dense.relation == "Songs: -C 1"
    assert list(dense.kinds.values()) == ["nominal", "continuous", "nominal", "date"]
    assert to_list(dense.frame["mood"]) == ["up, up", "None", "it's", "NA"]
    assert dense.frame["made"][0] == pd.Timestamp("2024-02-01")
    assert "weights" in dense.notes[0]


def test_arff_categories_survive_serialization():
    table = load_content(ARFF + "{}\n")
    for stored in (type(table).from_parquet(table.to_parquet()), load_content(table.to_parquet())):
        assert list(stored.frame["mood"].cat.categories) == ["up, up", "None", "it's", "NA", "unused"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF + "1,2,None\n", "Line 9 does not have one value for each of the 4 attributes"),
        (ARFF + "1,2,'None,?\n", "Line 9 has a quotation mark"),
        (ARFF + "{7 1}\n", "indices from 0 to 3"),
        (ARFF + "{0 1, 1 2\n", "Line 9"),
        (ARFF + "2,2,None,?\n", "“happy” has undeclared values: “2”"),
        (ARFF + "1,fast,None,?\n", "should hold numbers"),
        (ARFF, "no rows"),
        (ARFF.replace("@data", ""), "no @data"),
        (ARFF.replace("NUMERIC", "relational"), "the type “relational”"),
    ],
)
def test_arff_rejects_malformed_file(content, message):
    assert message in get_load_error(content)


def test_read_table_accepts_paths_and_streams(tmp_path):
    (path := tmp_path / "not really.gz").write_text(CLEAN_CSV, "utf-8")
    assert read_table(path, kinds={"age": "text"})["age"][0] == "31"
    assert "no number counted as missing" in read_table(io.BytesIO(b"n\n1\n2\nx\n3\n4\n")).attrs["notes"][0]
    with pytest.raises(InputError, match=r"absent\.csv: There is no such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a directory"):
        read_table(tmp_path)


def test_load_cells_returns_unparsed_text():
    table, cells = load_cells(io.BytesIO(b";b\n1,50;NA\n\n2,0;x\n"))
    assert cells.frame.to_numpy().tolist() == [["1,50", "NA"], ["2,0", "x"]]
    assert (cells.header, cells.separator, cells.decimal) == (["", "b"], ";", ",")
    assert to_list(table.frame["unnamed_1"]) == [1.5, 2]


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_BYTES", 50, "over the limit"),
        ("MAX_ROWS", 3, "3 rows"),
        ("MAX_COLUMNS", 3, "3 columns"),
        ("MAX_CELLS", 20, "20 cells"),
    ],
)
@pytest.mark.parametrize("file_format", ["csv", "xlsx", "parquet", "arff"])
def test_limits_hold_in_every_format(monkeypatch, file_format, limit, value, message):
    content = {
        "csv": CLEAN_CSV,
        "xlsx": make_workbook(data=get_clean_rows()),
        "parquet": load_content(CLEAN_CSV).to_parquet(),
        "arff": ARFF + "{}\n" * 6,
    }[file_format]
    monkeypatch.setattr(limits, limit, value)
    assert message in get_load_error(content)


def test_limits_are_inclusive(monkeypatch):
    for limit, value in {"MAX_ROWS": 6, "MAX_COLUMNS": 5, "MAX_CELLS": 30}.items():
        monkeypatch.setattr(limits, limit, value)
    assert load_content(CLEAN_CSV).frame.shape == (6, 5)


def test_limits_reject_decompression_bombs(monkeypatch):
    monkeypatch.setattr(limits, "RATIO_FREE_BYTES", 1024**2)
    zeros = b"0,0\n" * 1024**2
    for bomb in (gzip.compress(zeros), make_zip({"a.csv": zeros}), make_zip({"xl/workbook.xml": zeros})):
        assert "200 times its size" in get_load_error(bomb)
    assert "2 compression layers" in get_load_error(
        gzip.compress(gzip.compress(gzip.compress(CLEAN_CSV.encode())))
    )
    assert "line is longer" in get_load_error(b"a" * 5 * 1024**2)


def test_limits_reject_oversized_sheet_dimensions():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(buffer)
    assert "row 1,048,576 and column 16,384" in get_load_error(buffer.getvalue())


def test_limits_reject_parquet_dictionary_expansion():
    buffer = io.BytesIO()
    column = pa.DictionaryArray.from_arrays(pa.array([0] * 100_000), ["long " * 20_000])
    pq.write_table(pa.table({"a": column}), buffer, store_schema=False)
    assert "unpacks to more than" in get_load_error(buffer.getvalue(), kinds={"a": "text"})
