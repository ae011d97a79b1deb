import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.wixlib.impute.factories import make_correlated_data, make_people_table
from wixlib.errors import InputError
from wixlib.experiments import run_locally
from wixlib.experiments.figures import render_figure
from wixlib.impute import METHODS, ImputationPlan, fill_table, make_imputer
from wixlib.tables import Table


@pytest.fixture(scope="module")
def report():
    return run_locally(
        ImputationPlan(make_people_table(), target="churn", column="income", iterative=True), cores=1
    )


def test_report_scores_methods_on_same_cells(report):
    summary = json.loads(json.dumps(report.summary, allow_nan=False))
    scores = summary["methods"]
    assert list(scores) == [*METHODS, "mean", "knn", "iterative"]
    assert summary["hidden_cells"] == 57
    assert all(sum(scores[method]["sources"].values()) == 57 for method in METHODS)
    assert scores["gaussian"]["rmse"] < scores["mean"]["rmse"] / 2
    assert all(score["learner"] > 0.85 for score in scores.values())
    assert [row[1] for row in report.tables[0].rows] == sorted(score["rmse"] for score in scores.values())


def test_report_error_matches_imputer(report):
    plan = ImputationPlan(make_people_table())
    filled = make_imputer("surface").fit_transform(np.where(plan.hidden_mask, np.nan, plan.truth))
    fractions = (filled - plan.truth) / (np.nanmax(plan.truth, axis=0) - np.nanmin(plan.truth, axis=0))
    assert report.summary["methods"]["surface"]["mae"] == pytest.approx(
        np.abs(fractions[plan.hidden_mask]).mean()
    )


def test_report_lists_best_predictors(report):
    name, _, curve, error, surface, _ = report.tables[2].rows[1]
    assert (name, curve, surface) == ("income", "age", "age, rent")
    assert error == pytest.approx(50, rel=0.15)
    svgs = {figure.key: render_figure(figure, "svg").decode() for figure in report.figures}
    assert "IterativeImputer" in svgs["errors"]
    assert all(">income<" in svgs[key] for key in ("correlations", "curve", "surface"))


def test_report_files_impute_only_missing_cells(report):
    stored = Table.from_parquet(report.files["filled.parquet"]())
    pd.testing.assert_frame_equal(stored.frame, fill_table(make_people_table(), target="churn").frame)
    assert report.files["filled.csv"]().decode("utf-8-sig").splitlines()[0] == "age,income,rent,city,churn"


def test_plan_excludes_numeric_target():
    table = make_people_table()
    shuffled = replace(table, frame=table.frame.assign(rent=table.frame.rent.to_numpy()[::-1]))
    first, second = (
        run_locally(ImputationPlan(each, methods=["gaussian"], target="rent")) for each in (table, shuffled)
    )
    assert first.summary["learner"]["measure"] == "R²"
    assert first.summary["methods"]["gaussian"]["rmse"] == second.summary["methods"]["gaussian"]["rmse"]
    incomes = [Table.from_parquet(each.files["filled.parquet"]()).frame.income for each in (first, second)]
    pd.testing.assert_series_equal(*incomes)


def test_plan_samples_long_table_but_imputes_all_rows(monkeypatch):
    monkeypatch.setattr("wixlib.impute.experiment.MAX_ROWS", 50)
    report = run_locally(ImputationPlan(make_people_table(), methods=["error"]))
    assert any("a random 50 of the 200 rows" in finding for finding in report.findings)
    assert Table.from_parquet(report.files["filled.parquet"]()).frame.income.count() == 200


@pytest.mark.parametrize("rows", [2, 5])
def test_plan_reports_on_tiny_table(rows):
    report = run_locally(
        ImputationPlan(Table.from_frame(pd.DataFrame(make_correlated_data(rows, 2))), hide=0.9)
    )
    assert report.summary["hidden_cells"] == 2 * rows - 2
    assert all(render_figure(figure, "png").startswith(b"\x89PNG") for figure in report.figures)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hide": 10}, "hide must be above 0"),
        ({"hide": float("nan")}, "hide must be above 0"),
        ({"methods": []}, "at least one"),
        ({"methods": ["magic"]}, "Unknown imputer 'magic'"),
        ({"column": "city"}, "no curve"),
        ({"ignore": ["age", "rent"]}, "two numeric columns"),
        ({"column": "age", "target": "age"}, "no curve"),
        ({"seed": -1}, "seed"),
    ],
)
def test_plan_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        ImputationPlan(make_people_table(), **options)


def test_learner_split_keeps_subjects_together_and_drops_leaks():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(60), 8)
    labels = rng.permutation(60)[subjects] % 2
    frame = pd.DataFrame(
        rng.normal(size=(60, 4))[subjects] + rng.normal(0, 0.05, (480, 4)), columns=list("abcd")
    )
    table = Table.from_frame(frame.assign(patient_id=subjects, copy=labels * 7, label=labels))
    plan = ImputationPlan(table, methods=["mixed"], target="label")
    assert not set(subjects[plan.downstream.train]) & set(subjects[plan.downstream.test])
    assert plan.downstream.excluded == ["patient_id", "copy"]
    assert plan.run("learn:mixed", {})["score"] < 0.8


def test_plan_requires_enough_labeled_rows():
    with pytest.raises(InputError, match="needs 20 labelled rows"):
        ImputationPlan(make_people_table(row_count=12), target="churn")


def test_unlabelled_latest_rows_are_not_serial_dependence():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 3))).add_prefix("x")
    frame["date"], frame["y"] = pd.date_range("2020-01-01", periods=400), rng.integers(2, size=400)
    downstream = ImputationPlan(Table.from_frame(frame.assign(y=frame["y"][:250])), target="y").downstream
    assert not downstream.notes and downstream.test.min() < downstream.train.max()
