import bz2
import gzip
import lzma
import pickle
import random
import re
import unicodedata

import pytest

from tests.wixlib.tables.helpers import CLEAN_CSV, assert_tables_equal, get_load_error, load_content, to_list
from wixlib.errors import InputError
from wixlib.tables import columns
from wixlib.tables.formats import arrow_csv, delimited

HEADER, *ROWS = CLEAN_CSV.splitlines(keepends=True)
BODY = "".join(ROWS)
SEMICOLONS = CLEAN_CSV.replace(",", ";")
QUOTED = re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN_CSV)

EQUIVALENT_FILES = {
    "byte-order mark": CLEAN_CSV.encode("utf-8-sig"),
    "utf-16": CLEAN_CSV.replace(",", "\t").encode("utf-16"),
    "utf-16 with no mark": CLEAN_CSV.encode("utf-16-le"),
    "windows": CLEAN_CSV.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN_CSV),
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "cr": CLEAN_CSV.replace("\n", "\r"),
    "doubled cr": CLEAN_CSV.replace("\n", "\r\r\n"),
    "no last newline": CLEAN_CSV.strip(),
    "dos end mark": CLEAN_CSV + "\x1a",
    "semicolons": SEMICOLONS,
    "pipes": CLEAN_CSV.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "stated separator": "sep=;\n" + SEMICOLONS,
    "quotes": QUOTED,
    "padding": CLEAN_CSV.replace(",", " , "),
    "padded quotes": QUOTED.replace(",", " , "),
    "one padded quote": CLEAN_CSV.replace(",São Paulo,2023-07", ',  "São Paulo",2023-07'),
    "separator after every line": CLEAN_CSV.replace("\n", ",\n"),
    "separator after rows": HEADER + BODY.replace("\n", ",\n"),
    "separator after the header": HEADER.replace("\n", ",\n") + BODY,
    "blank first column": "".join("," + line for line in [HEADER, *ROWS]),
    "empty rows": "\n\n" + HEADER + "\n" + ROWS[0] + ",,,,\n  \n" + "".join(ROWS[1:]) + ",,,,\n",
    "title": "Customers\n\n" + CLEAN_CSV,
    "padded title": "Customers,,,,\nExported,2024,,,\n,,,,\n" + CLEAN_CSV,
    "title with commas": "Customers, north, 2024\n" + CLEAN_CSV,
    "title with a comma over semicolons": "Customers, 2024\n" + SEMICOLONS,
    "comments": "# from the shop\n" + HEADER + ROWS[0] + "# checked\n" + "".join(ROWS[1:]),
    "commented header": "# " + CLEAN_CSV,
    "group names": "person,,place,,outcome\n" + CLEAN_CSV,
    "generic names above": "X1,X2,X3,X4,Y\n" + CLEAN_CSV,
    "units": HEADER + "years,EUR,,,\n" + BODY,
    "totals": CLEAN_CSV + "Total,11632.0,,,\n",
    "totals and means": CLEAN_CSV + "Total,11632.0,,,\nMean,2326.4,,,\n",
    "qualtrics": HEADER
    + "Your age?,Income,city,Since,Leaving?\n"
    + '"{""ImportId"":""QID1""}",' * 4
    + "x\n"
    + BODY,
    "descriptions": HEADER + "Your age?,Your pay?,city,Since,churn\n" + BODY,
    "trailing nul": CLEAN_CSV.replace("17,yes", "17,yes\0"),
    "utf-16 big-endian": CLEAN_CSV.encode("utf-16-be"),
    "source line": CLEAN_CSV + "Source: the shop,,,,\n",
    "joined files": HEADER + "".join(ROWS[:3]) + HEADER + "".join(ROWS[3:]),
    "class spellings": CLEAN_CSV.replace("30,yes", "30,Yes ").replace("17,yes", "17,yes."),
    "missing spellings": CLEAN_CSV.replace("\n,980", "\nN/A,980").replace("28,,", "28,-,"),
    "gz": gzip.compress(CLEAN_CSV.encode()),
    "bz2": bz2.compress(CLEAN_CSV.encode()),
    "xz": lzma.compress(CLEAN_CSV.encode()),
}


def test_load_table_infers_kinds_of_clean_csv():
    table = load_content(CLEAN_CSV)
    assert list(table.kinds.values()) == ["integer", "continuous", "nominal", "date", "nominal"]
    assert to_list(table.frame["age"]) == [31, 45, None, 52, 28, 39]
    assert to_list(table.frame["city"])[:2] == ["Zürich", "São Paulo"]
    assert table.notes == []


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_load_table_reads_dialect_like_clean_csv(variant):
    assert_tables_equal(load_content(EQUIVALENT_FILES[variant]), load_content(CLEAN_CSV))


@pytest.mark.parametrize(
    ("variant", "expected_note"),
    [
        ("title", "Customers"),
        ("units", "years"),
        ("totals", "Total"),
        ("joined files", "1 repeated header"),
        ("windows", "cp1252"),
        ("class spellings", "“Yes” as “yes”"),
    ],
)
def test_load_table_notes_skipped_content(variant, expected_note):
    assert expected_note in " ".join(load_content(EQUIVALENT_FILES[variant]).notes)


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1252", ["Zürich", "Oslo"]),
        ("cp1252", ["café", "tea"]),
        ("cp1252", ["Müller’s – €5", "España"]),
        ("cp1252", ["£5", "µg/L"]),
        ("cp1250", ["Plzeň", "Třebíč"]),
        ("cp1257", ["Rīga", "Liepāja"]),
        ("cp874", ["เชียงใหม่", "ขอนแก่น"]),
        ("cp1251", ["Москва", "Новосибирск"]),
        ("cp932", ["東京タワー", "おおさか"]),
        ("gbk", ["北京市", "上海市"]),
    ],
)
def test_encoding_detects_windows_code_pages(encoding, cities):
    text = "size,city\n" + "".join(f"{row},{cities[row % 2]}\n" for row in range(20))
    assert to_list(load_content(text.encode(encoding)).frame["city"])[:2] == cities


def test_encoding_option_overrides_detection():
    assert load_content("n,city\n1,Łódź\n".encode("cp1250"), encoding="cp1250").frame["city"][0] == "Łódź"


def test_encoding_detects_late_non_ascii_character():
    text = "size,city\n" + "1234,Oslo\n" * 120_000 + "5,Málaga\n"
    assert load_content(text.encode("cp1252")).frame["city"].iloc[-1] == "Málaga"


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1.5,2,a\n2.5,3,b\n0.5,4,a\n", ["column_1", "column_2", "column_3"], 3),
        ("1,2,3\n4,5,6\n7,8,9\n", ["column_1", "column_2", "column_3"], 3),
        ("1 2.5  3 \n4\t5.5 6 \n", ["column_1", "column_2", "column_3"], 2),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"], 2),
        ("low,big,no\nlow,small,yes\nhigh,big,no\n", ["column_1", "column_2", "column_3"], 3),
        ("?,,a\n1,2,b\n3,4,a\n5,6,b\n", ["column_1", "column_2", "column_3"], 4),
        ("|1x3 Cross validator\n25, a, no\n38, b, no\n", ["column_1", "column_2", "column_3"], 2),
        ("price,size,buy\nlow,small,yes\nlow,big,no\n", ["price", "size", "buy"], 2),
        ("a,b,c\nb,a,a\nc,c,b\nb,a,a\n", ["a", "b", "c"], 3),
        ("a,,,b,\n1,2,3,4,5\n6,7,8,9,0\n", ["a", "unnamed_2", "unnamed_3", "b", "unnamed_5"], 2),
        ("x,y\n<0.1,<0.1\n" + "5,7\n" * 9, ["x", "y"], 10),
        ("x y\n1 2\n3 4\n", ["x", "y"], 2),
        ("0,1,2\n0.5,0.1,7\n0.2,0.3,9\n", ["0", "1", "2"], 2),
        ("0,1,2,target\n0.5,0.1,7,1\n0.2,0.3,9,0\n", ["0", "1", "2", "target"], 2),
        ("country,2019,2020\nPeru,5,4\nChad,7,2\n", ["country", "2019", "2020"], 2),
        ("#,name,# of pets\n1,Al,2\n2,Bo,0\n", ["#", "name", "# of pets"], 2),
        ("# of pets,age\n1,20\n2,30\n", ["# of pets", "age"], 2),
        ("% done,age\n1,20\n2,30\n", ["% done", "age"], 2),
        (",value\n0,1.5\n1,2.5\n", ["unnamed_1", "value"], 2),
        ("city\nNew York\nSan Jose\nNew York\n", ["city"], 3),
        ("weight\n1,5\n2,25\n3\n", ["weight"], 3),
        ("age,city\n30,Oslo\n", ["age", "city"], 1),
        ("a,b\nNA,NA\n1,2\n3,4\n", ["a", "b"], 3),
        ("age,city\nabc,Oslo\n" + "30,Oslo\n" * 9, ["age", "city"], 10),
        ('"two\nlines",b\n1,2\n3,4\n', ["two lines", "b"], 2),
        ("method,error,time\nknn,0.31,4\nforest,0.25,9\nmean,0.52,\n", ["method", "error", "time"], 3),
        ("method,error\nknn,0.31\nforest,0.25\nmean,0.28\n", ["method", "error"], 2),
        ("shop,sales\nOslo,$1.50\nRome,$2.25\nTotal,$3.75\n", ["shop", "sales"], 2),
        ("x,y\n<LOD,<LOD\n" + "5,7\n" * 9, ["x", "y"], 10),
        ('"mpg" "gears"\n"Fiat 128" 32.4 4\n"Volvo" 21.4 4\n', ["unnamed_1", "mpg", "gears"], 2),
        ("mpg\tgears\n1\t32.4\t4\n2\t21.4\t4\n", ["unnamed_1", "mpg", "gears"], 2),
        ("kind,n\nPart,1\nWhole,2\nTotal,7\n", ["kind", "n"], 3),
    ],
)
def test_header_detection(text, names, rows):
    table = load_content(text)
    assert (list(table.kinds), len(table.frame)) == (names, rows)


def test_ambiguous_header_requires_option():
    text = "mass,17,3\n1.5,2,8\n2.5,3,1\n3.5,9,4\n4.5,1,1\n5.5,0,2\n"
    assert "“header” option" in get_load_error(text)
    assert list(load_content(text, header=True).kinds) == ["mass", "17", "3"]
    assert len(load_content(text, header=False).frame) == 6


def test_skip_rows_and_separator_override_detection():
    table = load_content("a:b\nc:d\n1:2\n3:4\n", separator=":", skip_rows=1)
    assert table.frame.to_dict("list") == {"c": [1, 3], "d": [2, 4]}


def test_quoted_cells_keep_separators_line_breaks_and_quotes():
    table = load_content('n,said\n1,"a, b"\n2,"two\nlines"\n3,"a ""word"""\n4,5\'10"\n')
    assert to_list(table.frame["said"]) == ["a, b", "two\nlines", 'a "word"', "5'10\""]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN_CSV.replace(",2022-11-30", ""), "Line 5 has 4 fields, but the header has 5"),
        (CLEAN_CSV.replace("4100.75", "4,100.75"), "Line 5 has 6 fields"),
        (CLEAN_CSV.replace("30,yes", "30,yes,"), "Line 5 has 6 fields"),
        (CLEAN_CSV.replace("31,", ""), "Line 2 has 4 fields"),
        ("Title\n\n" + CLEAN_CSV + "40,12", "Line 10 has 2 fields"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "Line 2 has 3 fields, but the header has 2"),
        ("a,b,c\n1,2\n4,5\n7,8\n", "Line 2 has 2 fields, but the header has 3"),
        ("a,b,c\n1\n4\n7\n", "Line 2 has 1 field, but the header has 3"),
        ("a,b\n1,2\n3\n4\n5\n", "Line 3 has 1 field"),
        ("1,2\n3,4,5\n6,7,8\n9,1,2\n", "but the first row has 2"),
        ('a,b\n1,"x\ny"\n2\n3,z\n4,z\n', "Line 4 has 1 field"),
        (CLEAN_CSV.replace("08,no", '08,"no'), "Line 3 opens a quotation mark"),
        (CLEAN_CSV.replace("08,no", '08,"no').replace("04,no", '04,"no'), "Line 3 opens a quotation mark"),
        (CLEAN_CSV.replace("income", "age "), "Duplicate column names: “age” (columns 1 and 2)"),
        ("", "empty"),
        (" \n\n", "empty"),
        (HEADER, "no rows"),
        (b"%PDF-1.7\n1 0 obj", "a PDF document"),
        ("<!DOCTYPE html><p>Sign in</p>", "a web page"),
        ('[{"a": 1}]', "JSON"),
        ("-1 3:0.5 10:1\n+1 2:7\n", "LIBSVM"),
        (b"ARROW1\0\0\xff", "Feather"),
        (bytes(range(256)) * 9, "not a table"),
        (gzip.compress(CLEAN_CSV.encode())[:-20], "damaged or truncated"),
    ],
)
def test_malformed_file_error_names_cause(content, message):
    assert message in get_load_error(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separator": "ab"}, "one character"),
        ({"decimal": "x"}, "“decimal”"),
        ({"encoding": "rot13"}, "such as cp1252, not “rot13”"),
        ({"encoding": "ascii"}, "not ascii text"),
        ({"skip_rows": -1}, "0 or more"),
        ({"missing": "NA", "not_missing": "NA"}, "“not missing”"),
        ({"skip_rows": 99}, "empty below"),
        ({"kinds": {"age": "big"}}, "not a kind"),
        ({"kinds": {"incme": "text"}}, "Did you mean “income”"),
    ],
)
def test_read_options_reject_invalid_values(options, message):
    assert message in get_load_error(CLEAN_CSV, **options)


@pytest.mark.parametrize(
    ("content", "options", "field"),
    [
        ("day,n\n01/02/2024,1\n", {}, "day_first"),
        ("x;y\n1,234;5\n2,500;6\n", {}, "decimal"),
        ("mass,17,3\n1.5,2,8\n2.5,3,1\n3.5,9,4\n", {}, "header"),
        ("a,b\n1,2\n3\n4,5\n", {}, "separator"),
        ("x\n1\n2\n", {"target_file": "city\nZürich\nOslo\n", "encoding": "ascii"}, "encoding"),
        (CLEAN_CSV, {"skip_rows": -1}, "skip_rows"),
        ("", {}, None),
    ],
)
def test_input_error_field_names_the_option(content, options, field):
    with pytest.raises(InputError) as error_info:
        load_content(content, **options)
    assert error_info.value.field == field
    assert pickle.loads(pickle.dumps(error_info.value.with_prefix("a.csv"))).field == field


@pytest.mark.parametrize("block_size", [1, 2, 3, 5, 2**18])
@pytest.mark.parametrize(("short", "long"), [("1.1", "1.10"), ("12.34", "12.340")])
@pytest.mark.parametrize("row_count", [3, 300])
def test_section_number_in_last_cell_is_kept(short, long, row_count, block_size, monkeypatch):
    monkeypatch.setattr(arrow_csv, "SCAN_BLOCK_SIZE", block_size)
    table = load_content("count,section\n" + f"5,{short}\n7,2.5\n" * row_count + f"6,{long}")
    assert set(table.frame["section"]) == {short, long, "2.5"}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n", "mixed"])
@pytest.mark.parametrize("last_cell", ["5", "", "-nan", "1.5 kg", "9007199254740993", "5,6"])
def test_file_parsed_in_parts_equals_file_parsed_whole(newline, last_cell, monkeypatch):
    rng = random.Random(0)
    lines = ["\ufeffExported on Monday", "", "size,colour,count"]
    lines += [
        f"{rng.choice([rng.random(), 'NA', ''])},{rng.choice(['red', 'grün'])},{i}" for i in range(9000)
    ]
    lines.append(f"0.5,red,{last_cell}")
    content = "".join(line + (rng.choice("\n\r") if newline == "mixed" else newline) for line in lines)
    load = get_load_error if "," in last_cell else load_content
    expected = load(content)
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 1)
    monkeypatch.setattr(arrow_csv, "BLOCKS_PER_PART", 1)
    actual = load(content)
    if "," in last_cell:
        assert actual == expected
    else:
        assert_tables_equal(actual, expected)
        assert actual.notes == expected.notes
        assert len(actual.frame) == 9001


@pytest.mark.parametrize("seed", range(10))
def test_conversion_while_parsing_matches_conversion_of_text(seed, monkeypatch):
    rng = random.Random(seed)
    pools = [
        ["1.1", "2.5", "3", "1.10", "2.50"],
        ["1.5", "2.25", "NA", "nan", "", "?"],
        ["7", "12", "007", "-3"],
        ["3", "4", "9007199254740993"],
        ["2E3", "4E5", "", "1.5"],
    ]
    selected_pools = [rng.sample(pool, rng.randint(2, len(pool))) for pool in rng.choices(pools, k=6)]
    rows = [["red", *map(rng.choice, selected_pools)] for _ in range(rng.choice([5, 40, 250]))]
    content = "a,b,c,d,e,f,g\n" + "".join(",".join(row) + "\n" for row in rows)
    actual = load_content(content, header=True)
    monkeypatch.setattr(delimited, "find_numeric_columns", lambda *args: [])
    monkeypatch.setattr(columns, "_needs_code_check", lambda cells: True)
    assert_tables_equal(actual, load_content(content, header=True))


def test_wide_table_matches_its_narrow_part():
    header = [f"{name}_{index}" for index in range(250) for name in HEADER.strip().split(",")]
    wide = load_content("\n".join([",".join(header), *(",".join([row.strip()] * 250) for row in ROWS)]))
    narrow = load_content(",".join(header[-5:]) + "\n" + BODY)
    assert wide.frame.shape == (6, 1250)
    assert wide.frame.iloc[:, -5:].equals(narrow.frame)
    assert wide.describe()[-5:] == narrow.describe()
