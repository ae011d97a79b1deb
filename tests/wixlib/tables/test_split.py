from dataclasses import is_dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wixlib.errors import InputError
from wixlib.tables import Split, Table, split_table


def make_table(labels, **columns):
    rows = len(labels)
    return Table.from_frame(pd.DataFrame({"offset": np.arange(rows) + 0.5, **columns, "y": labels}))


@given(st.integers(10, 200), st.integers(10, 200), st.integers(10, 300), st.integers(0, 9))
def test_paper_split_is_balanced_disjoint_and_labeled(no, yes, train_rows, seed):
    table = make_table(["no"] * no + ["yes"] * yes)
    split = split_table(table, "y", train_rows=train_rows, protocol="paper", seed=seed)
    balanced = 2 * min(no, yes)
    assert len(split.train) == min(train_rows, balanced * 3 // 4)
    assert (
        len({*split.train["offset"], *split.heldout["offset"]})
        == len(split.train) + len(split.heldout)
        == balanced
    )
    for rows, labels in ((split.train, split.train_labels), (split.heldout, split.heldout_labels)):
        assert abs(2 * int(labels.sum()) - len(labels)) <= 1
        assert list(rows["offset"] > no) == list(labels)
    assert split.positive_rate == pytest.approx(yes / (no + yes))


@given(st.lists(st.integers(10, 80), min_size=2, max_size=8), st.integers(24, 300), st.integers(0, 9))
def test_split_balances_training_rows_and_holds_out_all_others(sizes, train_rows, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    table = make_table(labels)
    split = split_table(table, "y", train_rows=train_rows, seed=seed)
    assert split.classes == tuple(map(str, range(len(sizes))))
    assert np.ptp(np.bincount(split.train_labels)) <= 1
    assert split.class_priors == pytest.approx(np.array(sizes) / len(labels))
    assert (len(split.train) + len(split.heldout), split.unused) == (len(labels), None)
    paper = split_table(table, "y", train_rows=train_rows, protocol="paper", seed=seed)
    assert paper.train.equals(split.train)
    for rows in (split.get_labeled_rows(), paper.get_labeled_rows()):
        assert sorted(rows.frame["offset"]) == list(table.frame["offset"])
        assert list(labels[rows.frame["offset"].astype(int)]) == list(rows.labels)
        assert rows.frame[: len(split.train)].equals(split.train)


def test_split_depends_only_on_seed():
    table = make_table(["a", "b", "b"] * 40)
    first = split_table(table, "y").train
    assert first.equals(split_table(table, "y", positive="b").train)
    assert not first.equals(split_table(table, "y", seed=1).train)


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [
        ("Yes", "No", "Yes"),
        (1, 0, "1"),
        (1.0, -1.0, "1"),
        (10, 9, "10"),
        (True, False, "True"),
        ("good", "bad", "bad"),
        (">50K", "<=50K", ">50K"),
        ("spam", "not spam", "spam"),
        ("+", "-", "+"),
    ],
)
def test_split_selects_default_positive_class(common, rare, positive):
    assert split_table(make_table([common] * 30 + [rare] * 12), "last").classes[1] == positive


def test_positive_selects_one_class_against_the_rest():
    table = make_table(["red", "green", "blue"] * 20)
    assert split_table(table, "y").classes == ("blue", "green", "red")
    split = split_table(table, "y", positive="Red ")
    assert (split.classes, len(split.train) + len(split.heldout)) == (("not red", "red"), 60)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a"] * 30, {}, "only one value, “a”"),
        ([None] * 30, {}, "no values"),
        (["a"] * 30 + ["b"] * 3, {}, "too few rows: 30 “a” and 3 “b”"),
        ([0, 1] * 20, {"positive": "2"}, "no value “2”"),
        ([0, 1] * 20, {"ignore": ["offset"]}, "No column is left"),
        ([0, 1] * 20, {"ignore": ["ofset"]}, "mean “offset”"),
        (list("abcdefghi") * 20, {}, "9 values, and at most 8 .*“positive” option"),
        (np.arange(50) % 10, {}, "has 10 values.* Merge some"),
        (np.arange(50) / 7, {}, "looks continuous.* bins it"),
        (list("ab") * 20 + ["c"], {}, "20 “a”, 20 “b” and 1 “c”.* Merge classes"),
        (list("abcdefgh") * 20, {"train_rows": 10}, "24 or more for 8 classes"),
        ([0, 1] * 20, {"include": ["y"]}, "cannot be included"),
        ([0, 1] * 20, {"group_column": "y"}, "it is a target"),
        ([0, 1] * 20, {"time_column": "ofset"}, "mean “offset”"),
        ([0, 1] * 20, {"train_rows": 0}, "“train rows” option"),
    ],
)
def test_split_rejects_invalid_input(labels, options, message):
    with pytest.raises(InputError, match=message):
        split_table(make_table(labels), "y", **options)


def test_split_notes_excluded_rows_and_columns():
    table = make_table([0, 1, 1, None] * 20, id=range(80), blank=[None] * 80)
    split = split_table(table, "y")
    assert list(split.train) == list(split.kinds) == ["offset"]
    for expected_note in (
        "20 rows with no target",
        "20 “0” and 40 “1”; the training rows are balanced",
        "identifiers: “id”",
        "“blank”",
    ):
        assert expected_note in " ".join(split.notes)


def test_split_keeps_all_test_rows_without_leakage():
    table = make_table(["no", "yes"] * 30, town=["a", "b", "c"] * 20)
    test = make_table(["No.", "No.", "No.", "YES", None], town=["A", "z", "b", "b", "b"])
    split = split_table(table, "y", test=test)
    assert (len(split.train), list(split.heldout_labels)) == (60, [0, 0, 0, 1])
    assert list(split.heldout["town"]) == ["a", "z", "b", "b"]
    assert list(split.train["town"].cat.categories) == ["a", "b", "c"]
    assert "1 test row with no target" in " ".join(split.notes)
    assert "would score 75.0%" in " ".join(split.notes)
    other = split_table(table, "y", test=make_table(["yes"] * 9, town=["q"] * 9))
    assert other.train.equals(split.train)
    assert (other.classes, other.positive_rate) == (split.classes, split.positive_rate)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (make_table([0, 1], size=[1, 2]), "has “0”, “1”, but the training file's has “no”, “yes”"),
        (make_table(["no"], length=[1]), "lacks .* “size”. It has “length”"),
        (make_table([None], size=[1]), "no values in the target"),
        (make_table(["no"], size=["big"]), "test file: Column “size” should hold numbers"),
    ],
)
def test_split_rejects_mismatched_test_table(test, message):
    with pytest.raises(InputError, match=message):
        split_table(make_table(["no", "yes"] * 20, size=[1, 2, 3, 4] * 10), "y", test=test)


@pytest.mark.parametrize(
    "options", [{}, {"protocol": "paper"}, {"group_column": "ward", "time_column": "day"}]
)
def test_split_serialization_round_trips(options):
    dates = pd.date_range("2024-01-01", periods=200)
    labels = [0, 1, 2, 2] * 50
    table = make_table(
        labels, town=["b", None, "a", "a", "b"] * 40, day=dates, ward=np.arange(200) // 7, copy=labels
    )
    split = split_table(table, "y", **options)
    assert_equal_fields(Split.from_bytes(split.to_bytes()), split)
    training = Split.from_bytes(split.keep_training_rows().to_bytes())
    assert len(training.get_labeled_rows().labels) == len(split.train)


def assert_equal_fields(actual, expected):
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected)
    elif is_dataclass(expected):
        for name, value in vars(expected).items():
            assert_equal_fields(getattr(actual, name), value)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        assert actual == expected
