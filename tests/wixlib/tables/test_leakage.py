from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from tests.wixlib.tables.generators import make_noise, make_patients, split_frame
from wixlib.errors import InputError
from wixlib.tables import AmbiguityError, Table, detect_label_leaks, find_leaks

FRAME = make_noise(row_count=600)
LABELS, RANDOM = FRAME["y"].to_numpy(), np.random.default_rng(1).random(600)
LEAKS = {
    "copy": LABELS,
    "renamed": np.where(LABELS, "paid", "open"),
    "finer": np.where(LABELS, np.where(RANDOM < 0.5, "paid", "refunded"), "open"),
    "partly missing": np.where(RANDOM < 0.5, LABELS, np.nan),
    "jittered": LABELS + RANDOM / 10,
    "amount": LABELS * RANDOM,
    "present": np.where(LABELS & (RANDOM < 0.3), RANDOM, np.nan),
    "missing": np.where(LABELS & (RANDOM < 0.3), np.nan, RANDOM),
}


@pytest.mark.parametrize("name", LEAKS)
def test_leak_is_left_out_unless_included(name):
    frame = FRAME.assign(suspect=LEAKS[name])
    split = split_frame(frame)
    assert [(leak.column, leak.left_out) for leak in split.leaks] == [("suspect", True)]
    assert "suspect" not in split.get_labeled_rows().frame
    assert "Left out “suspect”" in split.notes[-1]
    split = split_frame(frame, include=["Suspect"])
    assert (split.leaks[0].left_out, list(find_leaks(split))) == (False, ["suspect"])
    assert "suspect" in split.train


def test_strong_columns_stay_and_are_reported():
    frame = FRAME.assign(
        cut=RANDOM - LABELS,
        vote=LABELS ^ (RANDOM < 0.045),
        rare=pd.Categorical([f"v{row}" for row in range(600)]),
        sparse=np.where(RANDOM < 0.05, RANDOM, np.nan),
    )
    split = split_frame(frame)
    assert (split.leaks, "cut" in find_leaks(split)) == ([], True)
    assert "Column “cut” may give the target away" in " ".join(split.notes)
    assert find_leaks(replace(split, heldout=None, heldout_labels=None)) == find_leaks(split)


@pytest.mark.parametrize("positive", ["0", "1", "2", None])
def test_iris_keeps_its_measurements_and_loses_a_copy_of_the_species(positive):
    frame = load_iris(as_frame=True).frame.rename(columns={"target": "y"})
    split = split_frame(
        frame.assign(code=frame["y"] + 1, name=frame["y"].map("abc".__getitem__)), positive=positive
    )
    assert (len(split.kinds), [leak.column for leak in split.leaks]) == (4, ["code", "name"])


def test_near_copy_requires_include_or_ignore():
    frame = FRAME.assign(flag=LABELS ^ (np.arange(600) < 12))
    with pytest.raises(AmbiguityError) as error:
        split_frame(frame)
    assert (error.value.field, error.value.columns) == ("include", ["flag"])
    assert "flag" in split_frame(frame, include=["flag"]).kinds
    assert "flag" not in split_frame(frame, ignore=["flag"]).kinds


def test_table_of_leaks_alone_is_rejected():
    with pytest.raises(InputError, match="No column is left") as error:
        split_frame(pd.DataFrame({"copy": LABELS, "y": LABELS}))
    assert error.value.field == "include"


def test_presence_in_a_few_subjects_is_not_a_leak():
    frame = make_patients()
    patients = frame.loc[frame["y"] == 1, "patient_id"].unique()[:5]
    assert split_frame(frame.assign(dose=frame["x1"].where(frame["patient_id"].isin(patients)))).leaks == []


def test_detect_label_leaks_finds_a_copy_of_any_label():
    labels = np.column_stack([LABELS, RANDOM < 0.1])
    table = Table.from_frame(FRAME.drop(columns="y").assign(copy=labels[:, 1]))
    (leak,) = detect_label_leaks(table.frame, table.kinds, labels, ["calm", "loud"])
    assert (leak.column, "“loud”" in leak.reason) == ("copy", True)
