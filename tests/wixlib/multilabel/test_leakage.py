"""The experiment's splits and folds, on tables with dependent rows or leaking columns."""

import numpy as np
import pandas as pd
import pytest

from tests.wixlib.multilabel.factories import LABELS, make_dataset
from wixlib.errors import InputError
from wixlib.experiments import run_locally
from wixlib.multilabel import AutoBlend, MultiLabelPlan, find_labels, hamming_loss
from wixlib.tables import Table, load_table

pytestmark = pytest.mark.usefixtures("small_forests")


def make_frame(X, Y, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**dict(zip(LABELS, Y.T, strict=True)), **columns)


def make_plan(frame, **options):
    return MultiLabelPlan(Table.from_frame(frame), LABELS, **{"learners": ["mlknn"], **options})


def make_subjects(row_count, noise, rate=0.5):
    """Return 100 subjects of `row_count` similar rows, whose labels are independent of the features."""
    rng, subjects = np.random.default_rng(0), np.arange(100).repeat(row_count)
    X = rng.normal(size=(100, 5))[subjects] + noise * rng.normal(size=(len(subjects), 5))
    return X, (rng.random((100, 3)) < rate).astype(int)[subjects], subjects


@pytest.mark.parametrize("source", ["copies", "detected", "ignored", "named"])
def test_plan_keeps_groups_on_one_side_of_split_and_folds(source):
    X, Y, subjects = make_subjects(8, 0 if source == "copies" else 0.05)
    columns = {"copies": {}, "named": {"batch": subjects}}.get(source, {"patient_id": subjects})
    options = {"ignored": {"ignore": ["patient_id"]}, "named": {"group_column": "batch"}}.get(source, {})
    plan = make_plan(make_frame(X, Y, **columns), **options)
    parts = np.full(len(Y), -1)
    parts[plan.design.train_rows] = plan.design.folds
    assert set(parts) == {-1, *range(5)} and (pd.Series(parts).groupby(subjects).nunique() == 1).all()
    summary = run_locally(plan).summary
    low, high = summary["models"]["mlknn"]["hamming_loss_ci95"]
    assert summary["columns"] == 5 and summary["hamming_loss"] > 0.4 and high - low > 0.15


def test_plan_holds_out_latest_rows_of_serially_dependent_table():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(400, 5)).cumsum(axis=0), rng.integers(2, size=(20, 3)).repeat(20, axis=0)
    frame = make_frame(X, Y, date=pd.date_range("2020-01-01", periods=400))
    design = make_plan(frame).design
    assert design.train_rows.max() < design.test_rows.min() and (np.diff(design.folds) >= 0).all()
    assert make_plan(frame, time_column="none").design.data.structure.is_independent


def test_plan_leaves_out_copy_of_label_unless_included():
    X, Y = make_dataset()
    frame = make_frame(X, Y, tag=np.where(Y[:, 1], "a", "b"))
    report = run_locally(make_plan(frame, learners=["c45"]))
    assert list(report.summary["leaks"]) == ["tag"] and report.summary["by_label"]["calm"]["precision"] < 1
    assert any("Left out “tag”" in finding for finding in report.findings)
    included = run_locally(make_plan(frame, learners=["c45"], include=["tag"])).summary
    assert included["by_label"]["calm"]["precision"] == 1
    with pytest.raises(InputError, match="Cannot include “calm”"):
        make_plan(frame, include=["calm"])


def test_plan_leaves_out_copy_of_rare_label():
    X, Y = make_dataset()
    Y[:, 1] = np.arange(len(Y)) < 7
    assert list(make_plan(make_frame(X, Y, tag=Y[:, 1])).design.data.leaks) == ["tag"]


def test_plan_names_word_that_matches_rare_label():
    rng = np.random.default_rng(0)
    X, Y = (rng.random((300, 220)) < 0.05).astype(int), rng.integers(2, size=(300, 3))
    Y[:, 1] = X[:, 7]
    data = make_plan(make_frame(X, Y)).design.data
    assert not data.leaks and any("“x7” may be a copy of a rare label" in note for note in data.notes)


@pytest.mark.parametrize("seed", range(3))
def test_plan_keeps_few_copies_on_one_side_of_split_and_folds(seed):
    rng, rows = np.random.default_rng(0), np.arange(1018) % 1000
    frame = make_frame(rng.normal(size=(1000, 5))[rows], rng.integers(2, size=(1000, 3))[rows])
    design = make_plan(frame, seed=seed).design
    parts = np.full(len(rows), -1)
    parts[design.train_rows] = design.folds
    assert (parts[:18] == parts[1000:]).all() and len(design.train_rows) + len(design.test_rows) == len(rows)


def test_plan_version_1_keeps_rows_columns_and_split_of_stored_steps():
    X, Y, _ = make_subjects(2, 0)
    frame = make_frame(X, Y, tag=Y[:, 1])
    frame.loc[:7, "happy"] = None
    design = make_plan(frame, learners=["all"], version=1).design
    assert design.test_rows.tolist() == sorted(np.random.default_rng(0).permutation(192)[:48])
    assert "tag" in design.data.kinds and "chain" not in design.learners and len(design.imputers) == 4


def test_plan_reports_from_step_outputs_without_scores():
    plan, outputs = make_plan(make_frame(*make_dataset()), version=1), {}
    for step in (step for stage in plan.stages() for step in stage):
        outputs[step.key] = plan.run(step.key, outputs)
    del outputs["score:mlknn:gaussian"]["scores:mlknn"]
    summary = plan.report(outputs).summary
    assert summary["micro_f1"] > 0.5 and summary["ranking_loss"] is None


def test_autoblend_with_groups_does_not_memorize_subjects():
    X, Y, subjects = make_subjects(8, 0.05, rate=0.2)
    probabilities = AutoBlend(n_jobs=1).fit(X[:600], Y[:600], subjects[:600]).predict_proba(X[600:])
    assert hamming_loss(Y[600:], probabilities > 0.5) <= Y[600:].mean() + 0.03
    assert np.mean((probabilities - Y[600:]) ** 2) < Y[600:].var() + 0.03


@pytest.mark.slow
@pytest.mark.parametrize("part", ["train", "test"])
@pytest.mark.parametrize("name", ["emotions", "flags", "mediamill", "medical", "yeast"])
def test_plan_keeps_columns_and_random_split_of_mulan_sets(data_directory, name, part):
    table = load_table(data_directory / "multilabel" / f"{name}-{part}.arff")
    labels = find_labels(table, (data_directory / "multilabel" / f"{name}.xml").read_bytes())
    data = MultiLabelPlan(table, labels).design.data
    assert data.structure.is_independent and not data.leaks
    if part == "train":
        test = load_table(data_directory / "multilabel" / f"{name}-test.arff", reference=table)
        assert len(MultiLabelPlan(table, labels, test=test).design.train_rows) == len(table.frame)
