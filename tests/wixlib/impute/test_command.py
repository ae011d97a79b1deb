import csv
import json
import re

import pandas as pd
import pytest

from tests.wixlib.impute.factories import make_people_table
from wixlib.impute import METHODS, fill_table
from wixlib.tables import Table, load_table
from wixlib_site.cli import main


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_people_table().frame.to_csv("people.csv", index=False)
    return tmp_path


def run_impute(directory, rows, *options, separator=","):
    with (directory / "in.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    assert main(["impute", "in.csv", "--out", "out.csv", *options]) == 0
    with (directory / "out.csv").open(newline="") as file:
        return list(csv.reader(file, delimiter=separator))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_command_output_matches_fill_table(method, out, capsys):
    assert main(["impute", "people.csv", "--method", method, "--out", out, "--json"]) == 0
    counts = {"filled": 44, "left": 0} if method == "mixed" else {"filled": 33, "left": 11}
    assert json.loads(capsys.readouterr().out) == {"method": method, "rows": 200, **counts}
    expected = fill_table(load_table("people.csv"), method).frame
    pd.testing.assert_frame_equal(load_table(out).frame, expected, check_dtype=False, check_exact=True)


def test_command_preserves_observed_cell_text(directory):
    rows = [["", "zip", "Age ", "price", "share", "when", "note"]]
    for i, note in enumerate(["NA", "-5", " pad "] * 8):
        numbers = [f"{20 + i}", f"${1000 + 100 * i:,.2f}", f"{i / 2:.1f}%"]
        rows.append([f"{i}", f"0{1000 + i % 3}", *numbers, f"{i + 1:02}/04/2020", note])
    rows[3][2], rows[5][3], rows[7][4] = "NA", "", "?"
    written = run_impute(directory, rows, "--ignore", "note")
    assert written[3][2] == "22"
    assert (written[5][3], written[7][4]) == ("$1,400.00", "3.0%")
    frame = load_table("out.csv").frame
    assert frame.price[4] == pytest.approx(1400, abs=0.01)
    assert frame.share[6] == pytest.approx(frame.share[2] * 3, rel=1e-4)
    written[3][2], written[5][3], written[7][4] = "NA", "", "?"
    assert written == rows


def test_command_preserves_csv_dialect(directory):
    rows = [[f"{i},50", f"-{2 * i + 1},25"] for i in range(20)]
    rows[5][1] = ""
    written = run_impute(directory, rows, separator=";")
    whole, _, fraction = written[5][1].partition(",")
    assert float(f"{whole}.{fraction}") == pytest.approx(-11.25, abs=1e-3)
    written[5][1] = ""
    assert written == rows


def test_command_keeps_cells_that_hold_an_answer(directory):
    rows = [["dose", "level", "balance", "formula"]]
    rows += [[f"{i}", f"{i * 1.25:.2f}", f"-${i + 1}.50", "'=1+1"] for i in range(60)]
    rows[2][1], rows[3][1], rows[4][1], rows[5][2], rows[9][1] = "<0.5", ">200", "nil", "$ -", ""
    written = run_impute(directory, rows)
    assert re.fullmatch(r"(9|10)\.\d\d", written[9][1])
    written[9][1] = ""
    assert written == rows
    assert run_impute(directory, rows, "--missing", "nil")[4][1] != "nil"


def test_command_reports_fills_without_predictors(directory, capsys):
    rows = [["day", "sales"], *([f"2024-03-{i + 1:02}", f"{10 * i}" * (i != 4)] for i in range(9))]
    assert run_impute(directory, rows, "--json")[5][1] == "40"
    output = capsys.readouterr()
    assert json.loads(output.out)["method"] == "mean"
    assert "only the column's mean" in " ".join(output.err.split())


def test_command_stacks_multiple_imputations(directory):
    assert main(["impute", "people.csv", "--imputations", "3", "--no-target", "--out", "out.csv"]) == 0
    source, stacked = pd.read_csv("people.csv"), pd.read_csv("out.csv")
    assert stacked.notna().all(axis=None)
    assert stacked.pop("imputation").tolist() == [1] * 200 + [2] * 200 + [3] * 200
    assert stacked.groupby(stacked.index % 200).income.nunique().gt(1).equals(source.income.isna())


def test_command_excludes_target(directory):
    rows = [["x", "y"], *([f"{i}.5", f"{i}.25"] for i in range(20))]
    rows[1][0] = rows[2][1] = ""
    written = run_impute(directory, rows, "--target", "y")
    assert (float(written[1][0]), written[2][1]) == (pytest.approx(10.5), "")


def test_command_fits_on_training_file(directory):
    rows = [["rent", "Income", "age", "note"], ["900", "", "30", "a"], ["1800", "", "60", "b"]]
    written = run_impute(directory, rows, "--fit-on", "people.csv", "--target", "churn")
    assert [float(row[1]) for row in written[1:]] == pytest.approx([3000, 6000], abs=60)
    assert [row[3] for row in written] == ["note", "a", "b"]


@pytest.mark.slow
def test_command_compare_prints_scores_and_saves_figures(directory, capsys):
    line = "impute people.csv --compare --hide 0.2 --method error --figures pictures --out out.csv --json"
    assert main(line.split()) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["method"], summary["hidden_cells"]) == ("error", 114)
    assert {path.stem for path in directory.glob("pictures/*.png")} == {
        "errors",
        "correlations",
        "curve",
        "surface",
    }
    assert load_table("out.csv").frame.income.notna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Give --out"),
        ("--out people.csv", "would replace"),
        ("--out out.csv --hide 0.2", "Add --compare"),
        ("--out out.csv --target chrun", "chrun"),
        ("--compare --fit-on people.csv", "one table"),
        ("--out out.csv --imputations 5", "could be a class label"),
        ("--out out.csv --imputations 1 --no-target", "from 2 to 100"),
        ("--out out.csv --target churn --no-target", "not both"),
        ("--out out.csv --group-column city", "Add --compare"),
        ("--out out.xlsx", "does not write"),
    ],
)
def test_command_rejects_invalid_options_without_writing(options, message, directory, capsys):
    before = (directory / "people.csv").read_bytes()
    assert main(["impute", "people.csv", *options.split()]) == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert [path.read_bytes() for path in directory.iterdir()] == [before]


def test_command_keeps_censored_cells_in_parquet(directory):
    rows = [["dose", "lead"], *([3 * i, 2 * i + 0.5] for i in range(40))]
    rows[1][1], rows[11][1] = "<0.5", ""
    run_impute(directory, rows)
    assert main(["impute", "in.csv", "--out", "out.parquet"]) == 0
    assert pd.read_parquet("out.parquet")["lead"][[0, 1, 10]].tolist() == ["<0.5", "2.5", "20.5"]
    expected = load_table("out.csv")
    for table in (load_table("out.parquet"), Table.from_parquet((directory / "out.parquet").read_bytes())):
        pd.testing.assert_frame_equal(table.frame, expected.frame)
        assert (table.kinds, table.unparsed_rows) == (expected.kinds, {"lead": [0]})


def test_command_writes_fills_in_the_usual_notation_of_their_column(directory):
    rows = [["dose", "mass", "cost"], *([3 * i, f"{i * 1.37e-19:.2e}", 2 * i] for i in range(1, 41))]
    rows[1][2], rows[10][2], rows[20][1] = "$2", "", ""
    written = run_impute(directory, rows)
    assert (written[10][2], written[20][1]) == ("20", "2.74e-18")


def test_command_names_a_filled_column_that_could_be_the_label(directory, capsys):
    rows = [["dose", "outcome"], *([3 * i, ["ill", "well", ""][i % 3]] for i in range(30))]
    run_impute(directory, rows)
    assert "Filled “outcome” too" in capsys.readouterr().out
