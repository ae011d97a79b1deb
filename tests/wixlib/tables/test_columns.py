import numpy as np
import pandas as pd
import pytest

from tests.wixlib.tables.helpers import (
    CLEAN_CSV,
    get_load_error,
    load_column,
    load_content,
    make_column_csv,
    to_list,
)
from wixlib.errors import InputError
from wixlib.tables import Kind, Table, as_categories, as_numbers
from wixlib.tables.cells import MISSING_TOKENS

INCOMES = [1000 + row * 7919 % 9973 for row in range(100)]


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["1.0", "2", "3e2"], "integer", [1, 2, 300]),
        (["1,234.5", "12", "1,000,000"], "continuous", [1234.5, 12, 1e6]),
        (["1.234,5", "12", "1.000"], "continuous", [1234.5, 12, 1000]),
        (["1 234,5", "−2,5"], "continuous", [1234.5, -2.5]),
        (["1'234.5", "12,34,567"], "continuous", [1234.5, 1234567]),
        (["1.234", "2.345"], "continuous", [1.234, 2.345]),
        (["$1,200.50", "-$3", "($7)"], "continuous", [1200.5, -3, -7]),
        (["45%", "2.5 %"], "continuous", [45, 2.5]),
        (["1.5", "inf", "-Infinity", "1e999"], "continuous", [1.5, None, None, None]),
        (["1", " ", "?", "None", "null", "-", "#DIV/0!", "."], "integer", [1] + [None] * 7),
        (["1", "2", "about 3", "4", "5"], "integer", [1, 2, None, 4, 5]),
        (["0", "1", "2", "3+", "3+"], "nominal", ["0", "1", "2", "3+", "3+"]),
        (["01234", "90210", "01234"], "nominal", ["01234", "90210", "01234"]),
        (["9007199254740993", "9007199254740992"], "nominal", ["9007199254740993", "9007199254740992"]),
        (["5", "1" + "0" * 30, "7"], "continuous", [5, 1e30, 7]),
        (["None", "Brick", "NA", "-"], "nominal", ["None", "Brick", None, "-"]),
        (["NA", "DE", "FR", ""], "nominal", ["NA", "DE", "FR", None]),
        (["NA", "EMEA", "APAC"], "nominal", ["NA", "EMEA", "APAC"]),
        (["NA", "YES", "NO"], "nominal", [None, "YES", "NO"]),
        (["AA", "Aa", "aa"], "nominal", ["AA", "Aa", "aa"]),
        (["TRUE", "false", "TRUE", "True"], "nominal", ["TRUE", "false", "TRUE", "TRUE"]),
        (["1.2.10", "1.3.11"], "nominal", ["1.2.10", "1.3.11"]),
        (["20-45-77", "30-96-12"], "nominal", ["20-45-77", "30-96-12"]),
        (["2010-11", "2011-12"], "nominal", ["2010-11", "2011-12"]),
        (["A", "a", "B", "A+", "a+"], "nominal", ["A", "a", "B", "A+", "a+"]),
        (["Y", "y", "N", "Y"], "nominal", ["Y", "Y", "N", "Y"]),
        (["3.1", "3.10", "3.2", "4"], "nominal", ["3.1", "3.10", "3.2", "4"]),
        (["3.1", "3.10", "3.05"], "continuous", [3.1, 3.1, 3.05]),
        (["4E2", "5E1", "4E2"], "nominal", ["4E2", "5E1", "4E2"]),
        (["+15555550100", "+15555550101"], "nominal", ["+15555550100", "+15555550101"]),
        (["$ -", "12.50-", "$ 3.25", "(1.75)"], "continuous", [0, -12.5, 3.25, -1.75]),
        (["7", ".a", ".Z", "._"], "integer", [7, None, None, None]),
        (["30%", "0.3", "5%"], "nominal", ["30%", "0.3", "5%"]),
        (["30%", "0", "5%"], "integer", [30, 0, 5]),
        (["$5", "€5", "6"], "nominal", ["$5", "€5", "6"]),
        (["", "NA"], "empty", [None, None]),
    ],
)
def test_column_parses_cell_formats(cells, kind, expected):
    assert load_column(cells) == (kind, expected)


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-03-25",
        "2024/3/25",
        "25/03/2024",
        "3/25/24",
        "25.03.2024",
        "25 Mar 2024",
        "25-MAR-24",
        "March 25, 2024",
        "Mon, 25th March 2024",
        "25mar2024",
        "25MAR2024:00:00:00",
        "2024年3月25日",
        "2024-03-24 24:00",
        "2024-03-25T00:00:00Z",
        "2024-03-25 02:00:00.000+02:00",
        "3/25/2024 12:00 AM",
    ],
)
def test_dates_parse_each_format(spelling):
    assert load_column([spelling, "n/a"]) == ("date", [pd.Timestamp("2024-03-25"), None])


def test_dates_use_one_order_per_column():
    assert load_column(["01/02/2024", "13/02/2024"])[1][0] == pd.Timestamp("2024-02-01")
    assert load_column(["01/02/2024", "02/13/2024 1:30 pm"])[1] == list(
        map(pd.Timestamp, ["2024-01-02", "2024-02-13 13:30"])
    )
    assert "day first in “13/02/2024”" in get_load_error(make_column_csv(["13/02/2024", "02/13/2024"]))


def test_ambiguous_dates_require_day_first():
    cells = ["01/02/2024", "03/04/2024"]
    assert "“day first” option" in get_load_error(make_column_csv(cells))
    assert load_column(cells, day_first=True)[1][0] == pd.Timestamp("2024-02-01")
    assert load_column(cells, day_first=False)[1][0] == pd.Timestamp("2024-01-02")


def test_invalid_date_becomes_missing_with_note():
    table = load_content(make_column_csv(["2023-02-30", *["2023-02-28"] * 9]))
    assert table.frame["x"].isna().sum() == 1
    assert "“2023-02-30” (first in row 1)" in table.notes[0]


@pytest.mark.parametrize("time", ["24:30", "24:00:01", "13:00 AM", "10:61", "10:00:60", "10:00+25:00"])
def test_invalid_time_is_not_repaired(time):
    table = load_content(make_column_csv([*["2023-02-28 10:00"] * 9, f"2023-02-28 {time}"]))
    assert table.unparsed_rows == {"x": [9]}


def test_two_digit_year_far_ahead_adds_note():
    assert (
        "“1/25/67” was read as the year 2067"
        in load_content(make_column_csv(["1/25/67", "1/25/99"])).notes[0]
    )
    assert load_content(make_column_csv(["1/25/2067", "1/25/21"])).notes == []


def test_mostly_censored_column_is_not_numeric():
    table = load_content(make_column_csv(["<LOD"] * 200 + INCOMES[:40]))
    assert (table.kinds["x"], table.frame["x"].count()) == ("nominal", 240)
    assert "“<LOD” (first in row 1)" in table.notes[0]


@pytest.mark.parametrize(
    ("cells", "example"),
    [
        ([*INCOMES, *(f"{row}kg" for row in range(9))], "“0kg”"),
        ([*INCOMES, "0042"], "“0042”"),
        ([f"2024-W{week}" for week in range(1, 50)], "“2024-W1”"),
        ([*pd.date_range("2024", periods=50).date, *(f"day{row}" for row in range(9))], "“day0”"),
        (range(1, 101), "count the rows"),
    ],
)
def test_identifier_that_resembles_numbers_or_dates_adds_note(cells, example):
    table = load_content(make_column_csv(cells))
    assert table.kinds["x"] == "identifier"
    assert example in table.notes[0]


def test_choice_lists_beside_decimal_points_are_nominal():
    table = load_content('height,choices\n1.75,"2,4"\n1.6,4\n1.82,"1,2"\n')
    assert to_list(table.frame["choices"]) == ["2,4", "4", "1,2"]


@pytest.mark.parametrize("token", sorted(MISSING_TOKENS | {"unknown", "-", ".a"}))
def test_not_missing_option_disables_each_default_token(token):
    assert load_column(["wild", token], not_missing=[token]) == ("nominal", ["wild", token])
    table = load_content(make_column_csv([*INCOMES, token]), not_missing=[token])
    assert table.unparsed_rows == {"x": [100]}


def test_ambiguous_comma_requires_decimal_or_other_column():
    cells = ["1,234", "2,500"]
    assert "“decimal” option" in get_load_error(make_column_csv(cells))
    assert load_column(cells, decimal=",")[1] == [1.234, 2.5]
    assert load_column(cells, decimal=".")[1] == [1234, 2500]
    assert to_list(load_content("x;y\n1,234;0,5\n2,500;1\n").frame["x"]) == [1.234, 2.5]
    assert to_list(load_content("x;y\n1.234;0,5\n2.500;1\n").frame["x"]) == [1234, 2500]
    assert to_list(load_content("x;y\n1,234;0.5\n2,500;1\n").frame["x"]) == [1234, 2500]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("income", INCOMES, "integer"),
        ("unnamed_3", INCOMES, "integer"),
        ("Unnamed: 0", INCOMES, "identifier"),
        ("paid", INCOMES, "integer"),
        ("year", range(1900, 2000), "integer"),
        ("mass", [income / 7 for income in INCOMES], "continuous"),
        ("store_id", [row % 9 for row in range(100)], "integer"),
        ("customerID", INCOMES, "identifier"),
        ("entry", range(1, 101), "identifier"),
        ("card", [4 * 10**18 + income for income in INCOMES], "identifier"),
        ("code", [f"A{income}" for income in INCOMES], "identifier"),
        ("remark", [f"It came {income} days late" for income in INCOMES], "text"),
        ("town", [f"Town {row % 40}" for row in range(100)], "nominal"),
        ("pay", [*INCOMES, *["refused"] * 30], "integer"),
        ("diagnosis", [*INCOMES, *[f"V{row}" for row in range(8)]] * 3, "nominal"),
    ],
)
def test_kind_inference_separates_identifiers_and_text(name, cells, kind):
    assert load_column(cells, name)[0] == kind


@pytest.mark.parametrize(
    ("last", "kind", "value"),
    [("oops", "continuous", None), ("2,5", "continuous", 2.5), (" 7 ", "continuous", 7)],
)
def test_column_parses_late_irregular_cell(last, kind, value):
    actual, cells = load_column([*["1.5", "2.25"] * 15_000, last])
    assert (actual, cells[0], cells[-1]) == (kind, 1.5, value)


def test_column_preserves_digits_of_late_codes():
    assert load_column([*["5"] * 3000, "9007199254740993"], "id")[1][-1] == "9007199254740993"
    assert load_column([*["90210"] * 3000, "00501"])[1][-2:] == ["90210", "00501"]


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["1.50", "2.5"], "text", ["1.50", "2.5"]),
        (["1", "2.0", ""], "nominal", ["1", "2", None]),
        (["007", "12"], "integer", [7, 12]),
        (["1", "a", "b", "2"], "continuous", [1, None, None, 2]),
        (["45376", "20240325", "1711324800"], "date", [pd.Timestamp("2024-03-25")] * 3),
    ],
)
def test_kinds_option_overrides_inference(cells, kind, expected):
    assert load_column(cells, kinds={"x": kind}) == (kind, expected)


def test_missing_option_adds_tokens():
    assert load_column(["5", "-999.0", "7"], missing=["-999"]) == ("integer", [5, None, 7])
    assert load_column(["NA", "DE", "FR"], missing=["NA"])[1] == [None, "DE", "FR"]


def test_with_kinds_converts_and_restores():
    table = load_content(CLEAN_CSV)
    changed = table.with_kinds({"Age ": "nominal", "3": Kind.TEXT, "joined": "nominal"})
    assert to_list(changed.frame["age"])[:3] == ["31", "45", None]
    assert changed.frame["joined"][0] == "2023-05-21"
    assert (changed.kinds["city"], table.kinds["city"]) == ("text", "nominal")
    restored = changed.with_kinds(table.kinds)
    pd.testing.assert_frame_equal(restored.frame, table.frame)


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"city": "continuous"}, "should hold numbers"),
        ({"income": "integer"}, "non-integer"),
        ({"age": "date"}, "should hold dates"),
        ({"age": "empty"}, "not empty"),
    ],
)
def test_with_kinds_rejects_impossible_conversion(kinds, message):
    with pytest.raises(InputError, match=message):
        load_content(CLEAN_CSV).with_kinds(kinds)


def test_describe_summarizes_column():
    assert load_content(CLEAN_CSV).describe()[0] == {
        "name": "age",
        "kind": "integer",
        "missing": 1,
        "distinct": 5,
        "examples": ["31", "45", "52"],
    }


def test_from_frame_accepts_all_dtypes():
    frame = pd.DataFrame(
        {
            0: [1, "2", None],
            "flag": [True, False, True],
            "count": pd.array([1, None, 3], "Int64"),
            "when": pd.to_datetime(["2024-01-01 01:00+01:00"] * 3),
            "group": pd.Categorical([2, 1, 2]),
            "ratio": np.array([0.5, np.inf, 1], "float32"),
            "nothing": [None] * 3,
        },
        index=[7, 8, 9],
    )
    table = Table.from_frame(frame)
    assert list(table.kinds.values()) == [
        "integer",
        "nominal",
        "integer",
        "date",
        "nominal",
        "continuous",
        "empty",
    ]
    assert to_list(table.frame.iloc[1]) == [2, "False", None, pd.Timestamp("2024-01-01"), "1", None, None]
    assert frame["ratio"][8] == np.inf


def test_as_numbers_and_as_categories_accept_mixed_types():
    np.testing.assert_array_equal(
        as_numbers(pd.Series([" 1.5", 2, None, "NA"]), Kind.CONTINUOUS), [1.5, 2, np.nan, np.nan]
    )
    np.testing.assert_array_equal(as_numbers(pd.Series(["1970-01-03", None]), Kind.DATE), [2, np.nan])
    np.testing.assert_array_equal(as_numbers(pd.Series(pd.Categorical(["1", "0"])), Kind.NOMINAL), [1, 0])
    assert to_list(as_categories(pd.Series([1, 1.0, "1", None, " a "]))) == ["1", "1", "1", None, "a"]
    assert to_list(as_categories(pd.Series([1.0, np.nan, 2.5]))) == ["1", None, "2.5"]
    assert to_list(as_categories(pd.Series(["YES", "NA"]), known=["yes", "NA"])) == ["yes", "NA"]
    assert (
        len(as_numbers(pd.Series([], dtype=object), Kind.DATE))
        == len(as_categories(pd.Series([], dtype="str")))
        == 0
    )
    with pytest.raises(InputError, match="“age” should hold numbers, but has “old”"):
        as_numbers(pd.Series(["old", "3"], name="age"), Kind.INTEGER)


def test_reference_supplies_names_and_kinds():
    train = load_content("code,country,size,answer\n1,NA,1,yes\n2,DE,2,no\n3+,FR,3,no\n")
    new = load_content("Code,country ,size,answer\n2.0,NA,2.5,Yes.\n", reference=train)
    assert new.frame.iloc[0].to_dict() == {"code": "2", "country": "NA", "size": 2.5, "answer": "yes"}
    assert (
        len(load_content("low,big\n", reference=load_content("low,big\nlow,big\n", header=False)).frame) == 1
    )
    assert list(load_content("1,DE,4,no\n", reference=train).kinds) == list(train.kinds)
    assert load_content("size,answer\n,\n1,\n", reference=train).kinds["answer"] == "nominal"
    assert "“size” should hold numbers" in get_load_error("code,size\n1,big\n", reference=train)


def test_target_file_joins_columns():
    data = "1 2 \n3 4 \n5 6 \n"
    assert to_list(load_content(data, target_file="1\n-1\n1\n").frame["target"]) == [1, -1, 1]
    assert to_list(load_content(data, target_file="ill\nyes\nno\nyes\n").frame["ill"]) == ["yes", "no", "yes"]
    assert "3 rows, but its target file has 2" in get_load_error(data, target_file="1\n-1\n")
    assert "different values" in get_load_error("id,x\n1,5\n2,6\n", target_file="id,y\n2,0\n1,1\n")


@pytest.mark.parametrize(
    "cells",
    [["AB", "Ab", "aB", "ab"], ["mW", "MW"], ["0015aBc", "0015ABC"], ["250.0", "250.00", "V58.1", "E11"]],
)
def test_codes_that_differ_on_purpose_stay_distinct(cells):
    table = load_content(make_column_csv(cells * 3))
    assert to_list(table.frame["x"]) == cells * 3
    assert to_list(load_content(make_column_csv(cells), reference=table).frame["x"]) == cells


def test_words_with_an_inner_capital_are_unified():
    assert load_column(["PayPal", "PayPal", "paypal", "cash"])[1] == ["PayPal"] * 3 + ["cash"]


@pytest.mark.parametrize("word", ["none", "n.d.", "<LOD"])
def test_column_that_is_mostly_one_word_is_nominal(word):
    kind, values = load_column([word] * 490 + INCOMES)
    assert (kind, values[0]) == ("nominal", word)


def test_not_missing_matches_a_numeric_token_in_any_case():
    assert load_content(make_column_csv(["Unknown", *INCOMES]), not_missing=["unknown"]).unparsed_rows == {
        "x": [0]
    }


@pytest.mark.parametrize("cells", [INCOMES, [f"0{income}" for income in INCOMES]])
def test_numbers_under_an_identifier_name_are_set_aside_with_a_note(cells):
    table = load_content(make_column_csv(cells, "index"))
    assert table.kinds["index"] == Kind.IDENTIFIER
    assert f"“{cells[0]}”" in table.notes[0] and "identifier" in table.notes[0]
