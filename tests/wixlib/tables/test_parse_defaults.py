"""Test files and rows to predict are read as the training file was."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.wixlib.tables.helpers import get_load_error, load_content, to_list
from wixlib.predictors import load_predictor, predict_frame
from wixlib.tables import Split, Table, split_table
from wixlib_site.cli import main

HEADER = "amount;joined;branch;country;sold\n"
TRAINERS = {
    "boxes": "compare --target sold --models 3 --arms raw_all --learner linear --save-predictor",
    "multilabel": "multilabel --labels sold --learner mlknn --no-tune --save",
}


def make_training_csv():
    rng = np.random.default_rng(0)
    lines = []
    for row in range(160):
        amount, month = rng.uniform(0, 2000), rng.integers(1, 13)
        branch, country = rng.choice(["007", "012"]), rng.choice(["NA", "DE", "FR"])
        sold = amount / 1000 + month / 6 + (branch == "007") + (country == "NA") > 3
        written = f"{amount:.1f}".replace(".", ",") if row % 20 else "-999"
        lines.append(f"{written};{row % 28 + 1:02}/{month:02}/2024;{branch};{country};{int(sold)}\n")
    return HEADER + "".join(lines)


@pytest.fixture(scope="module")
def train():
    return load_content(make_training_csv(), missing=["-999"])


def load_first_row(line, reference, **options):
    return to_list(load_content(HEADER + line, reference=reference, **options).frame.iloc[0])[:4]


def test_defaults_resolve_ambiguous_cells(train):
    february, january = pd.Timestamp("2024-02-01"), pd.Timestamp("2024-01-02")
    assert load_first_row("1.234;01/02/2024;7;NA;", train) == [1234, february, "007", "NA"]
    assert load_first_row("-999;01/02/2024;012;DE;", train, day_first=False) == [None, january, "012", "DE"]


def test_unambiguous_cells_override_defaults(train):
    assert load_first_row("1.25;01/22/2024;012;DE;", train)[:2] == [1.25, pd.Timestamp("2024-01-22")]
    assert load_content("amount,country\n1.234,DE\n", reference=train).frame["amount"][0] == 1.234
    assert load_content('amount,country\n"1,234",DE\n', reference=train).frame["amount"][0] == 1.234


def test_defaults_omit_undetermined_date_order():
    for dates in "2024-03-25", "03/03/2024", "25.03.2024":
        reference = load_content(f"joined,n\n{dates},1\n")
        assert "day or the month" in get_load_error("joined,n\n01/02/2024,1\n", reference=reference)


def test_unseen_category_adds_note(train):
    assert load_content(HEADER + "1;;012;UK;", reference=train).notes == [
        "Column “country”: the training rows do not have “UK”."
    ]


def test_value_far_outside_training_range_adds_note(train):
    assert load_content(HEADER + "2500;;012;DE;", reference=train).notes == []
    (note,) = load_content(HEADER + "1;;012;DE;\n90000;;012;DE;", reference=train).notes
    assert "“amount”: 1 value far outside the training range" in note
    assert "90000 in row 2" in note


def test_not_missing_option_applies_to_new_rows():
    reference = load_content("n,gene\n1,wild\n2,het\n", not_missing=["null"])
    assert load_content("n,gene\n1,null\n", reference=reference).frame["gene"][0] == "null"


@pytest.mark.parametrize(
    ("body", "amounts"),
    [
        ("\n1;;7;DE;\n;;;;\n\n2;;7;DE;\n;;;;\n\n\n", [None, 1, None, None, 2, None]),
        ("1;;7;DE;\n\n2;;7;DE;\n", [1, None, 2]),
        ("1;;7;DE;\r\r\n" * 5, [1] * 5),
    ],
)
def test_predictor_reference_keeps_blank_rows(train, body, amounts):
    predictor = SimpleNamespace(get_schema=train.get_schema, parse_defaults=train.parse_defaults)
    assert to_list(load_content(HEADER + body, reference=predictor).frame["amount"]) == amounts


def test_defaults_survive_serialization(train):
    assert Table.from_parquet(train.to_parquet()).parse_defaults == train.parse_defaults
    parse_defaults = train.parse_defaults.for_prediction(["sold"], train.kinds)
    assert Split.from_bytes(split_table(train, "sold").to_bytes()).parse_defaults == parse_defaults


@pytest.mark.parametrize("kind", TRAINERS)
def test_predictor_applies_training_defaults(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text(make_training_csv())
    assert main([*TRAINERS[kind].split(), "p.zip", "train.csv", "--missing=-999"]) == 0
    predictor = load_predictor("p.zip")
    expected = pd.DataFrame(
        {"amount": [np.nan, 1234], "joined": pd.to_datetime(["2024-12-01", "2024-02-11"])}
    )
    expected = expected.assign(branch="007", country="NA")

    (tmp_path / "new.csv").write_text(HEADER + "-999;01/12/2024;7;NA;\n1.234;11/02/2024;7;NA;\n")
    assert main(["predict", "p.zip", "new.csv", "--out", "out.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("out.csv"), predict_frame(predictor, expected).astype(float))

    predict = getattr(predictor, "predict_proba", predictor.predict)
    raw_rows = expected.assign(amount=[-999, 1234], joined=[20241201, 20240211], branch=7)
    pd.testing.assert_frame_equal(predict(raw_rows), predict(expected))


def test_kinds_positions_refer_to_training_file():
    kinds = {"last": "nominal", "2": "continuous"}
    reference = load_content("x,y,answer\n1.5,2,1\n2.5,3,0\n", kinds=kinds)
    assert load_content("y,x\n3,1.5\n", reference=reference, kinds=kinds).kinds == {
        "y": "continuous",
        "x": "continuous",
    }


@pytest.mark.parametrize("kind", TRAINERS)
def test_predictor_aligns_headerless_rows(kind, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    numbers = np.random.default_rng(0).normal(size=(60, 3))
    rows = pd.DataFrame(np.column_stack([numbers[:, 0] > 0, numbers]).round(2))
    rows.to_csv("train.csv", header=False, index=False)
    assert main([*TRAINERS[kind].replace("sold", "1").split(), "p.zip", "train.csv", "--ignore", "4"]) == 0

    def predict_columns(columns):
        rows[columns].to_csv("new.csv", header=False, index=False)
        exit_code = main(["predict", "p.zip", "new.csv", "--out", "out.csv"])
        return capsys.readouterr().err if exit_code else (tmp_path / "out.csv").read_text()

    assert predict_columns([0, 1, 2, 3]) == predict_columns([1, 2, 3]) == predict_columns([1, 2])
    assert "no header and 5 columns" in predict_columns([3, 0, 1, 2, 3])
