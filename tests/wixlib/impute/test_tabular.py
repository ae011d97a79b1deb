import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.wixlib.impute.factories import make_people_table
from wixlib.errors import InputError
from wixlib.experiments.plan import dump_output, load_output
from wixlib.impute import METHODS, FittedImputer, fill_table, impute_split
from wixlib.tables import Kind, Table, load_table, split_table


def test_fill_table_keeps_kinds_and_adds_notes():
    table = make_people_table()
    filled = fill_table(table)
    assert filled.kinds == table.kinds
    assert (filled.frame.age % 1 == 0).all()
    pd.testing.assert_frame_equal(filled.frame.where(table.frame.notna()), table.frame, check_exact=True)
    assert filled.notes[0] == "Filled 44 missing values in 3 columns with the mixed imputer."
    assert fill_table(table, "gaussian").notes[-1] == "Kept 11 missing values in city (nominal)."


@pytest.mark.parametrize("classes", [["no", "yes"], [0, 1], [1, 2, 3]])
@pytest.mark.parametrize("method", ["mixed", "gaussian"])
def test_fill_table_predicts_nothing_from_possible_label(classes, method):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(classes), size=300)
    frame = pd.DataFrame(
        {"x": codes + rng.normal(0, 0.5, 300), "z": rng.normal(size=300), "size": codes // 2}
    )
    frame = frame.mask(rng.random(frame.shape) < 0.3)

    def fill_features(labels, **options):
        table = Table.from_frame(frame.assign(label=np.array(classes)[labels]))
        return fill_table(table, method, **options).frame[list(frame)]

    filled = fill_features(codes)
    assert filled.notna().all(axis=None)
    pd.testing.assert_frame_equal(filled, fill_features(rng.permutation(codes)))
    if method == "mixed" or classes[0] != "no":
        assert not filled.equals(fill_features(codes, no_target=True))


def test_fill_table_predicts_nothing_from_copy_of_target():
    people = make_people_table().frame
    table = Table.from_frame(people.assign(letter=people.churn.map({"no": "kept", "yes": "left"})))
    expected = fill_table(Table.from_frame(people), target="churn").frame
    pd.testing.assert_frame_equal(fill_table(table, target="churn").frame[list(people)], expected)


def test_fill_table_keeps_unparsed_cells_after_storage():
    table = Table.from_frame(pd.DataFrame({"x": range(40), "y": ["<1", None, *np.arange(2, 40) / 4]}))
    for stored in Table.from_parquet(table.to_parquet()), load_table(io.BytesIO(table.to_parquet())):
        assert fill_table(stored).frame.y[:2].fillna(-1).tolist() == [-1, 0.5]


def test_fill_table_excludes_ignored_column():
    table = make_people_table()
    without = Table.from_frame(table.frame.drop(columns="age"))
    filled = fill_table(table, ignore=["age"]).frame
    pd.testing.assert_series_equal(filled.age, table.frame.age)
    pd.testing.assert_series_equal(filled.income, fill_table(without).frame.income)


def test_fill_table_imputes_empty_column_from_training():
    new = Table.from_frame(pd.DataFrame({"age": [30, 60], "income": np.nan, "rent": [900, 1800]}))
    filled = fill_table(new, fit_on=make_people_table())
    assert filled.frame.income.tolist() == pytest.approx([3000, 6000], abs=60)
    assert filled.kinds["income"] == Kind.CONTINUOUS
    with pytest.raises(InputError, match="lack the column 'rent'"):
        fill_table(Table.from_frame(new.frame.drop(columns="rent")), fit_on=make_people_table())


def test_fill_table_keeps_empty_column():
    table = Table.from_frame(make_people_table().frame.assign(unknown=np.nan))
    assert fill_table(table).frame.unknown.isna().all()


def test_impute_split_fits_on_training_rows_only():
    split = split_table(make_people_table(), "churn")
    filled, fitted = impute_split(split)
    other, other_fitted = impute_split(replace(split, heldout=split.heldout.assign(rent=1e6)))
    pd.testing.assert_frame_equal(other.train, filled.train)
    np.testing.assert_array_equal(other_fitted.imputer.regressions_, fitted.imputer.regressions_)
    assert split.heldout.income.isna().any()
    assert filled.heldout.income.notna().all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "columns", [["age", "income", "rent"], ["age"], ["city"], ["city", "income", "churn"]], ids="+".join
)
def test_fitted_imputer_serialization_round_trips(method, columns):
    table = Table.from_frame(make_people_table().frame[columns])
    fitted = FittedImputer.fit(table.frame, table.kinds, method)
    loaded = FittedImputer.from_bytes(fitted.to_bytes())
    assert (loaded.method, loaded.kinds) == (method, fitted.kinds)
    pd.testing.assert_frame_equal(loaded.fill(table.frame), fitted.fill(table.frame), check_exact=True)


def test_fitted_imputer_rejects_corrupt_or_newer_data():
    table = make_people_table()
    stored = FittedImputer.fit(table.frame, table.kinds).to_bytes()
    parts = load_output(stored)
    for broken in (stored[:200], b"", dump_output(parts | {"normal_.precision": np.eye(2)})):
        with pytest.raises(InputError, match="damaged"):
            FittedImputer.from_bytes(broken)
    with pytest.raises(InputError, match="format 2"):
        FittedImputer.from_bytes(dump_output(parts | {"format": 2}))


def test_impute_split_leaves_column_with_censored_cells_unfilled():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.random(200), "y": rng.integers(2, size=200)})
    frame["lead"] = frame["dose"].astype("str").mask(frame["dose"] < 0.3, "<LOD")
    frame.loc[:19, "dose"] = None
    split = split_table(Table.from_frame(frame), "y")
    filled, fitted = impute_split(split, "mixed")
    assert split.train["lead"].hasnans and filled.train["lead"].equals(split.train["lead"])
    assert list(fitted.kinds) == ["dose"] and not filled.train["dose"].hasnans
    assert "“lead”" in filled.notes[-1]
