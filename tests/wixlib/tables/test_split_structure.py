import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold

from tests.wixlib.tables.generators import (
    NULL_GENERATORS,
    make_discrete,
    make_noise,
    make_panel,
    make_patients,
    make_random_walks,
    split_frame,
)
from wixlib.errors import InputError
from wixlib.tables import AmbiguityError, Kind, RowFingerprints, Split, Table, detect_structure, split_table


def assert_disjoint(split, get_keys):
    """No key is on both sides of the split, of a fold, or of a fold or hold-out of all labeled rows."""
    assert not set(get_keys(split.train)) & set(get_keys(split.heldout))
    rows = split.get_labeled_rows()
    folds, all_folds = split.create_folds(5, 0), rows.structure.create_folds(rows.labels, 5, 0)
    assert sorted(np.concatenate([valid for _, valid in folds])) == list(range(len(split.train)))
    assert len(folds) == len(all_folds) == 5
    keys = np.asarray(get_keys(rows.frame))
    for train, valid in (*folds, *all_folds, rows.structure.hold_out(rows.labels, 0)):
        assert not set(keys[train]) & set(keys[valid])


def get_patients(frame):
    return frame["x0"].astype(int)


@pytest.mark.parametrize("protocol", ["guided", "paper"])
@pytest.mark.parametrize("copied_fraction", [1, 0.3])
@pytest.mark.parametrize("has_identifier", [False, True])
def test_copies_stay_on_one_side(protocol, copied_fraction, has_identifier):
    frame = make_noise()
    frame = pd.concat([frame, frame.sample(frac=copied_fraction, random_state=0)])
    split = split_frame(frame.assign(id=range(len(frame))) if has_identifier else frame, protocol=protocol)
    assert_disjoint(split, lambda rows: rows["x0"])
    assert len(split.heldout) > 0.2 * len(frame)
    assert len(set(split.train_groups)) == split.train["x0"].nunique()


def test_copies_with_their_own_dates_stay_on_one_side():
    frame = pd.concat([make_noise()] * 2).assign(exported=pd.date_range("2020-01-01", periods=800))
    assert_disjoint(split_frame(frame), lambda rows: rows["x0"])


def test_oversampled_minority_class_stays_on_one_side():
    frame = make_noise(row_count=2000).assign(y=np.arange(2000) < 20)
    assert_disjoint(split_frame(pd.concat([frame, frame[:20], frame[:20]])), lambda rows: rows["x0"])


def test_copies_of_a_discrete_table_stay_on_one_side():
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(300, 9)), columns=list("abcdefghy"))
    split = split_frame(pd.concat([frame, frame]))
    train = set(split.train.assign(y=split.train_labels).itertuples(index=False))
    assert not train & set(split.heldout.assign(y=split.heldout_labels).itertuples(index=False))


def test_incidental_copies_leave_the_training_rows_unchanged():
    frame = make_noise()
    frame = pd.concat([frame, frame[:8]])
    split, paper = split_frame(frame), split_frame(frame, protocol="paper")
    assert split.train.equals(paper.train)
    assert paper.train_groups is None
    assert_disjoint(split, lambda rows: rows["x0"])


@pytest.mark.parametrize("name", ["patient_id", "PatientID", "subject", "id", "clinic_id", "code"])
@pytest.mark.parametrize("is_ignored", [False, True])
def test_subjects_stay_on_one_side(name, is_ignored):
    split = split_frame(make_patients(name=name), ignore=[name] * is_ignored)
    assert (split.group_column, list(split.kinds)) == (name, ["x0", "x1", "x2", "x3"])
    assert_disjoint(split, get_patients)
    assert np.ptp(np.bincount(split.train_labels)) == 0


@pytest.mark.parametrize("kind", [Kind.IDENTIFIER, Kind.TEXT, Kind.NOMINAL])
def test_subject_is_detected_in_any_kind_and_with_varying_labels(kind):
    table = Table.from_frame(make_patients().assign(y=make_noise(1, 1200)["y"]))
    assert_disjoint(split_table(table.with_kinds({"patient_id": kind}), "y"), get_patients)


def test_inconclusive_subject_requires_group_column():
    frame = make_patients(name="batch")
    frame["y"] ^= np.random.default_rng(1).random(len(frame)) < 0.08
    with pytest.raises(AmbiguityError, match="“batch”") as error:
        split_frame(frame)
    assert (error.value.field, error.value.columns) == ("group_column", ["batch"])
    assert_disjoint(split_frame(frame, group_column="batch"), get_patients)
    assert split_frame(frame, group_column="none").train_groups is None
    assert "batch" in split_frame(frame, group_column="batch", include=["batch"]).kinds


def test_subjects_numbered_by_class_are_detected():
    frame = make_patients(name="cow")
    assert split_frame(frame.assign(y=frame["cow"] < 1050)).group_column == "cow"


@pytest.mark.parametrize(("patient_count", "flip_probability"), [(15, 0), (100, 0.2)])
def test_near_copies_under_any_name_require_group_column(patient_count, flip_probability):
    frame = make_patients(name="cow", patient_count=patient_count, spread=0.1)
    frame["y"] ^= np.random.default_rng(1).random(len(frame)) < flip_probability
    with pytest.raises(AmbiguityError, match="“cow” may identify a subject"):
        split_frame(frame)


def test_nested_subjects_use_the_coarsest_and_crossed_subjects_are_ambiguous():
    frame = make_patients()
    assert split_frame(frame.assign(session_id=np.arange(1200) // 3)).group_column == "patient_id"
    with pytest.raises(AmbiguityError) as error:
        split_frame(frame.assign(device_id=np.arange(1200) % 50))
    assert error.value.columns == ["patient_id", "device_id"]


def test_group_column_that_separates_the_classes_is_rejected():
    frame = make_noise()
    with pytest.raises(InputError, match="cannot put enough rows") as error:
        split_frame(frame.assign(site=frame["y"]), group_column="site")
    assert error.value.field == "group_column"


@pytest.mark.parametrize("seed", range(3))
def test_serially_dependent_labels_are_split_by_time(seed):
    split = split_frame(make_random_walks(seed), ignore=["date"] * (seed == 1))
    assert (split.time_column, "date" in split.kinds) == ("date", False)
    assert split.train["x0"].max() < split.heldout["x0"].min()
    for train, valid in split.create_folds(5, seed):
        period = split.train["x0"][valid]
        assert not split.train["x0"][train].between(period.min(), period.max()).any()
    assert len(set(split.train_groups)) == 20


@pytest.mark.parametrize("seed", range(3))
def test_interleaved_series_are_split_by_time(seed):
    split = split_frame(make_panel(seed))
    assert split.time_column == "date"
    assert split.train["x0"].max() < split.heldout["x0"].min()


@pytest.mark.parametrize("name", ["day", "time", "date"])
def test_numbered_or_incomplete_times_require_time_column(name):
    frame = make_random_walks()
    times = frame.pop("date").mask(frame.index % 5 == 0) if name == "date" else frame.index
    with pytest.raises(AmbiguityError) as error:
        split_frame(frame.drop(columns="date", errors="ignore").assign(**{name: times}))
    assert (error.value.field, error.value.columns) == ("time_column", [name])


def test_weak_serial_dependence_requires_time_column():
    frame = make_random_walks(switch_probability=0.34)
    with pytest.raises(AmbiguityError) as error:
        split_frame(frame)
    assert (error.value.field, error.value.columns) == ("time_column", ["date"])
    assert split_frame(frame, time_column="none").train_groups is None
    split = split_frame(frame.assign(step=frame["x0"] // 10), time_column="step")
    assert split.train["x0"].max() // 10 < split.heldout["x0"].min() // 10


def test_visit_dates_of_a_subject_are_not_serial_dependence():
    frame = make_patients().assign(date=pd.date_range("2020-01-01", periods=1200))
    assert split_frame(frame).time_column == ""


def test_group_and_time_columns_both_apply():
    frame = make_patients().assign(month=np.arange(1200) % 12)
    split = split_frame(frame, time_column="month", include=["month"])
    assert_disjoint(split, get_patients)
    assert split.train["month"].max() < split.heldout["month"].min()


def test_rows_that_a_test_table_repeats_are_not_trained_on():
    frame = make_noise()
    test = Table.from_frame(pd.concat([frame[:50], make_noise(1, 50)]))
    split = split_frame(frame, test=test)
    assert (len(split.heldout), set(split.train["x0"]) & set(split.heldout["x0"])) == (100, set())
    assert len(split.get_labeled_rows().labels) == len(frame)
    rows = Split.from_bytes(split.to_bytes()).get_labeled_rows(independent_of_test=True)
    assert set(rows.frame["x0"]) == set(frame["x0"][50:])
    with pytest.raises(InputError, match="test file repeats"):
        split_frame(frame, test=Table.from_frame(frame))


def test_subjects_of_a_test_table_are_not_trained_on():
    frame = make_patients()
    is_test = (frame.index % 2 == 0) & (frame.index < 300)
    split = split_frame(frame[~is_test], test=Table.from_frame(frame[is_test]))
    assert_disjoint(split, get_patients)
    assert len(set(split.heldout_groups)) == 25


def test_test_table_from_the_same_period_is_ambiguous():
    frame = make_random_walks()
    with pytest.raises(AmbiguityError, match="same period"):
        split_frame(frame[:900], test=Table.from_frame(frame[900:]))
    frame = frame.sort_values("date")
    assert split_frame(frame[:900], test=Table.from_frame(frame[900:])).time_column == "date"


@pytest.mark.parametrize("seed", range(8))
def test_chance_matches_with_a_test_table_exclude_nothing(seed):
    frame = make_discrete(seed)
    split = split_frame(frame[::2], test=Table.from_frame(frame[1::2]))
    assert len(split.train) == 2 * frame[::2]["y"].value_counts().min()


@pytest.mark.parametrize("name", NULL_GENERATORS)
def test_tables_without_structure_are_split_at_random(name):
    for seed in range(8):
        frame = NULL_GENERATORS[name](seed)
        split = split_frame(frame)
        assert (split.train_structure, split.leaks, split.unused) == (None, [], None)
        assert len(split.kinds) == frame.shape[1] - 1


def test_folds_of_independent_rows_are_stratified():
    split = split_frame(make_noise())
    expected = StratifiedKFold(5, shuffle=True, random_state=3).split(split.train, split.train_labels)
    np.testing.assert_equal(split.create_folds(5, 3), list(expected))


@pytest.mark.parametrize("columns", [["y"], ["x1", "x2"]])
def test_detect_structure_takes_a_matrix_of_outcomes(columns):
    for frame, expected in (
        (make_patients(name="site_id"), ["site_id"]),
        (make_random_walks(), ["date"]),
        (make_noise(), []),
    ):
        structure = detect_structure(
            Table.from_frame(frame), ["x0", "x3"], frame[columns].to_numpy(), target_names=columns
        )
        assert structure.columns == expected
        assert 0.2 < len(structure.hold_out(None, 0)[1]) / len(frame) < 0.3


@pytest.mark.parametrize("make_frame", [make_noise, make_patients, make_random_walks])
def test_fingerprinted_rows_are_never_held_out(make_frame):
    frame = make_frame()
    first = split_frame(frame, train_rows=200)
    fingerprints = RowFingerprints.from_dict(first.fingerprints.to_dict())
    assert split_frame(frame, train_rows=200, fingerprints=fingerprints).train.equals(first.train)
    changed = (
        frame.sample(frac=1, random_state=5).iloc[:, ::-1].assign(extra=1.5).rename(columns={"x2": "X2"})
    )
    for train_rows in (50, 200, 2000):
        split = split_frame(changed, ignore=["x1"], train_rows=train_rows, fingerprints=fingerprints, seed=1)
        assert not set(first.train["x0"]) & set(split.heldout["x0"])
        assert len(set(first.train["x0"]) & set(split.train["x0"])) == min(200, train_rows)


def test_fingerprints_match_each_of_identical_rows_once_in_any_kind():
    frame = make_discrete()
    first = split_frame(frame)
    table = Table.from_frame(frame).with_kinds({"x0": Kind.NOMINAL, "y": Kind.NOMINAL})
    split = split_table(table, "y", fingerprints=first.fingerprints, train_rows=len(first.train) & ~1, seed=1)
    assert len(split.heldout) in (len(first.heldout), len(first.heldout) - 1)
    assert first.fingerprints.match_rows(table.frame, np.arange(0)).sum() == len(first.train)
    with pytest.raises(InputError, match="“x0”, which this table lacks"):
        split_frame(frame.drop(columns="x0"), fingerprints=first.fingerprints)


def test_fingerprint_format_is_stable():
    frame = pd.DataFrame(
        {"size": [1.5, None], "town": ["Ulm", "2"], "day": pd.to_datetime(["2024-01-02", None])}
    )
    assert (
        RowFingerprints.from_rows(frame, list(frame)).to_dict()["fingerprints"]
        == "740cb755fd53a353ad307878a14af4e2"
    )


@pytest.mark.parametrize(
    "stored",
    [
        None,
        {"columns": [], "fingerprints": ""},
        {"columns": [1], "fingerprints": ""},
        {"columns": ["a"], "fingerprints": "abc"},
    ],
)
def test_malformed_fingerprints_are_rejected(stored):
    with pytest.raises(InputError, match="Invalid training rows"):
        RowFingerprints.from_dict(stored)
