from collections import Counter

import pandas as pd
import pytest

from wixlib.tables import find_leaks, load_table, split_table

FILES = {
    "binary/madelon-train.csv.gz": (2000, {"integer": 501}),
    "binary/cs-training.csv.zip": (150_000, {"identifier": 1, "integer": 9, "continuous": 2}),
    "binary/unimelb_training.csv": (
        8708,
        {"identifier": 1, "integer": 153, "continuous": 6, "nominal": 69, "date": 1, "empty": 21},
    ),
    "binary/adult-train.csv": (32_561, {"integer": 6, "nominal": 9}),
    "binary/bank-additional.csv": (4119, {"integer": 5, "continuous": 5, "nominal": 11}),
    "binary/Telco-Customer-Churn.csv": (
        7043,
        {"identifier": 1, "integer": 2, "continuous": 2, "nominal": 16},
    ),
    "binary/phoneme.csv": (5404, {"continuous": 5, "integer": 1}),
    "binary/titanic3.xls": (1309, {"integer": 5, "continuous": 2, "nominal": 4, "text": 1, "identifier": 2}),
    "binary/default of credit card clients.xlsx": (30_000, {"identifier": 1, "integer": 24}),
    "binary/credit-g.arff": (1000, {"integer": 7, "nominal": 14}),
    "multilabel/Music.arff": (592, {"continuous": 71, "nominal": 6}),
    "multilabel/Music_missing_classes.arff": (592, {"continuous": 71, "empty": 6}),
    "multilabel/emotions-train.arff": (391, {"continuous": 69, "integer": 3, "nominal": 6}),
    "multilabel/flags-train.arff": (129, {"integer": 10, "nominal": 16}),
    "multilabel/mediamill-train.arff": (1500, {"continuous": 120, "nominal": 101}),
    "multilabel/medical-train.arff": (333, {"nominal": 1494}),
    "multilabel/yeast-train.arff": (1500, {"continuous": 103, "nominal": 14}),
}


@pytest.mark.parametrize("name", FILES)
def test_real_file_rows_and_kinds(data_directory, name):
    table = load_table(data_directory / name)
    assert (len(table.frame), Counter(table.kinds.values())) == FILES[name]


def test_credit_matches_pandas_and_paper_split(data_directory):
    path = data_directory / "binary/cs-training.csv.zip"
    table = load_table(path)
    expected = pd.read_csv(path).set_axis(table.frame.columns, axis=1)
    pd.testing.assert_frame_equal(table.frame, expected, check_exact=True)
    split = split_table(table, "SeriousDlqin2yrs", protocol="paper")
    assert (split.train.shape, split.heldout.shape, find_leaks(split)) == ((2000, 10), (18_052, 10), {})


@pytest.mark.parametrize(
    ("train", "test", "classes", "rows", "positives"),
    [
        ("madelon-train.csv.gz", "madelon-valid.csv.gz", ("-1", "1"), 600, 300),
        ("adult-train.csv", "adult-test.csv", ("<=50K", ">50K"), 16_281, 3846),
    ],
)
def test_split_uses_official_test_file(data_directory, train, test, classes, rows, positives):
    table, heldout = (load_table(data_directory / "binary" / name) for name in (train, test))
    split = split_table(table, "last", test=heldout)
    assert (split.classes, len(split.train), len(split.heldout)) == (classes, 2000, rows)
    assert split.heldout_labels.sum() == positives


def test_split_leaves_out_titanic_boat_and_body(data_directory):
    split = split_table(load_table(data_directory / "binary/titanic3.xls"), "survived")
    assert [leak.column for leak in split.leaks if leak.column not in split.kinds] == ["boat", "body"]
