import contextlib
import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.wixlib.tables.helpers import CLEAN_CSV, assert_tables_equal, load_content, to_list
from tests.wixlib.tables.test_formats import ARFF, get_clean_rows, make_workbook
from wixlib.errors import InputError
from wixlib.tables import Table, load_table, to_csv_bytes, write_table

WORDS = st.text("bcxé東 ,;\t\n\"'=+@-", min_size=1, max_size=8).filter(lambda text: set(text) & set("bcxé東"))
CELLS = [
    st.floats(-1e15, 1e15) | st.none(),
    st.integers(-(10**14), 10**14),
    WORDS | st.none(),
    st.datetimes().filter(lambda moment: moment.year >= 1000) | st.none(),
]


@st.composite
def tables(draw):
    rows, kinds = draw(st.integers(1, 12)), draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
    columns = {
        f"field {index}": draw(st.lists(cells, min_size=rows, max_size=rows))
        for index, cells in enumerate(kinds)
    }
    return Table.from_frame(pd.DataFrame(columns))


@pytest.mark.slow
@settings(max_examples=150)
@given(tables())
def test_csv_and_parquet_round_trip(table):
    assert_tables_equal(load_content(to_csv_bytes(table.frame)), table)
    assert_tables_equal(load_content(table.to_parquet()), table)
    assert_tables_equal(Table.from_parquet(table.to_parquet()), table)


@given(tables(), st.sampled_from(",;\t|"), st.sampled_from(["utf-8-sig", "utf-16"]), st.sampled_from([0, 1]))
def test_csv_dialects_round_trip(table, separator, encoding, quoting):
    frame = table.frame.assign(last=3)
    text = frame.to_csv(sep=separator, index=False, quoting=quoting, lineterminator="\r\n")
    assert_tables_equal(load_content(text.encode(encoding)), load_content(to_csv_bytes(frame)))


SAMPLES = [
    CLEAN_CSV.encode(),
    (ARFF + "1,2,None,?\n{0 1}\n").encode(),
    load_content(CLEAN_CSV).to_parquet(),
    make_workbook(a=get_clean_rows()),
]


@pytest.mark.slow
@settings(max_examples=300)
@given(
    st.sampled_from(SAMPLES),
    st.floats(0, 1),
    st.integers(0, 40),
    st.binary(max_size=4) | WORDS.map(str.encode),
)
def test_corrupt_file_loads_or_raises_input_error(content, position, deleted_count, patch):
    index = int(position * len(content))
    with contextlib.suppress(InputError):
        table = load_content(content[:index] + patch + content[index + deleted_count :])
        assert list(table.frame) == list(table.kinds)


def test_csv_escapes_formulas():
    cells = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "\t=1", "'=1", "-1", "+", -5, None]
    written = to_csv_bytes(["=name", "n"], [[cell, 1] for cell in cells])
    first_cells = [row[0] for row in csv.reader(io.StringIO(written.decode()))]
    assert first_cells == [
        "'=name",
        "'=1+1",
        "'@SUM(A1)",
        "'+cmd|x",
        "'-2+3",
        "'\t=1",
        "''=1",
        "-1",
        "+",
        "-5",
        "",
    ]
    assert to_list(load_content(written).frame["=name"])[:4] == cells[:4]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.csv.zip", "a.PARQUET"])
def test_write_table_round_trips_by_suffix(tmp_path, name):
    write_table(load_content(CLEAN_CSV).frame, tmp_path / name)
    assert_tables_equal(load_table(tmp_path / name), load_content(CLEAN_CSV))


def test_write_table_rejects_unsupported_suffix(tmp_path):
    with pytest.raises(InputError, match="does not write"):
        write_table(load_content(CLEAN_CSV).frame, tmp_path / "a.xlsx")


def test_multi_block_table_is_ordered_and_writable():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=60_000), "n": rng.integers(9, size=60_000)})
    frame["word"] = rng.choice(["a, b", "c"], 60_000)
    table = load_content(to_csv_bytes(frame))
    assert_tables_equal(table, Table.from_frame(frame))
    table.frame.loc[0, "x"] = 1
    assert frame["x"][0] != 1
