import json

from tests.wixlib.tables.helpers import CLEAN_CSV
from wixlib_site.cli import main


def run_inspect(tmp_path, content, *options):
    (path := tmp_path / "people.csv").write_text(content, "utf-8")
    return main(["inspect", str(path), *options])


def test_inspect_prints_json(tmp_path, capsys):
    assert run_inspect(tmp_path, CLEAN_CSV, "--json", "--kind", "city=text", "--missing", "31") == 0
    output = json.loads(capsys.readouterr().out)
    assert output["rows"] == 6
    assert [(column["name"], column["kind"], column["missing"]) for column in output["columns"]][:3] == [
        ("age", "integer", 2),
        ("income", "continuous", 1),
        ("city", "text", 0),
    ]


def test_inspect_prints_table_and_notes(tmp_path, capsys):
    assert run_inspect(tmp_path, "Customers\n" + CLEAN_CSV) == 0
    output = capsys.readouterr()
    assert "6 rows, 5 columns" in output.out
    assert "Zürich" in output.out
    assert "Line 1 was not read as data: “Customers”" in output.err


def test_inspect_accepts_flag_named_in_error(tmp_path, capsys):
    dates = "day,n\n01/02/2024,1\n"
    assert run_inspect(tmp_path, dates) == 2
    assert "people.csv: In column “day”" in capsys.readouterr().err
    assert run_inspect(tmp_path, dates, "--day-first") == 0
    assert "2024-02-01" in capsys.readouterr().out
