import json
import re

import numpy as np
import pandas as pd
import pytest

from tests.wixlib.comparison.factories import SMALL_GRID, create_churn_table
from wixlib.boosting import grid
from wixlib.comparison.arms import ARMS
from wixlib.errors import InputError
from wixlib.multilabel import MLkNN, MultiLabelPredictor
from wixlib.tables import Table
from wixlib_site.cli import main
from wixlib_site.cli.compare import REPORT_FILES


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(grid, "PAPER_GRID", SMALL_GRID)
    frame = create_churn_table(1200)[0].replace({"city": {"NA": "Windhoek"}})
    frame.to_csv("train.csv", index=False)
    frame.drop(columns="churn").head(200).assign(id=lambda rows: "c" + rows.index.astype(str)).to_csv(
        "new.csv", index=False
    )
    return tmp_path


@pytest.fixture
def run_cli(capsys):
    def run(line, status=0):
        assert main(line.split()) == status
        output = capsys.readouterr()
        return json.loads(output.out) if "--json" in line else output.err if status else output.out

    return run


COMPARE = "compare train.csv --target churn"


def test_compare_reproduces_result_from_saved_drawings(run_cli):
    first = run_cli(f"{COMPARE} --models 8 --seed 3 --json --save-drawings boxes.json")
    assert (list(first["arms"]), first["models"], first["drawn_by"]) == (list(ARMS), 8, "simulated")
    assert (first["protocol"], first["search"]) == ("adaptive", "pilot")
    second = run_cli(f"{COMPARE} --drawings boxes.json --seed 3 --json")
    assert second | {"notes": first["notes"]} == first
    other = run_cli(f"{COMPARE} --drawings boxes.json --seed 4 --arms scorecard --json")
    assert (other["arms"]["scorecard"], other["test_rows"]) == (
        first["arms"]["scorecard"],
        first["test_rows"],
    )


def test_compare_prints_verdict_and_scorecard_before_tuning(monkeypatch, capsys):
    def stop(*arguments):
        raise InputError("stopped")

    monkeypatch.setattr(grid.TreeLearner, "_create_factory", stop)
    assert main(f"{COMPARE} --models 4".split()) == 2
    output = " ".join(capsys.readouterr().err.split())
    assert "randomisation test, p = " in output
    assert re.search(r"simulated drawers, has a held-out balanced accuracy of 0\.\d+\. Rule: [+-]\d", output)


def test_compare_applies_split_options_and_repeats(run_cli):
    frame = pd.read_csv("train.csv")
    frame.assign(shop=frame.index % 60, copy=frame.churn).to_csv("train.csv", index=False)
    command = f"{COMPARE} --models 1 --arms raw_all --learner linear --json"
    summary = run_cli(f"{command} --group-column shop --time-column joined --repeats 2")
    assert (summary["group_column"], summary["time_column"], summary["repeats"]["count"]) == (
        "shop",
        "joined",
        2,
    )
    assert summary["arms"]["raw_all"]["accuracy"] < 0.9
    assert run_cli(f"{command} --include copy")["arms"]["raw_all"]["accuracy"] == 1


def test_compare_applies_options(run_cli):
    create_churn_table(1200, seed=1)[0].replace({"city": {"NA": "Windhoek"}}).to_csv("test.csv", index=False)
    summary = run_cli(
        f"{COMPARE} --positive no --ignore noise --ignore joined --test test.csv --train-rows 200 "
        "--protocol paper --models 4 --arms raw_all --learner linear --impute error --json"
    )
    assert (summary["classes"], summary["train_rows"], summary["test_rows"]) == (["yes", "no"], 200, 1200)
    assert (summary["protocol"], summary["learner"], summary["imputer"]) == ("paper", "linear", "error")
    assert {name: arm["columns"] for name, arm in summary["arms"].items()} == {"raw_all": 3}


@pytest.mark.slow
def test_compare_saves_report_and_usable_predictor(run_cli, directory):
    output = run_cli(f"{COMPARE} --models 8 --save-predictor churn.zip --save-report report")
    summary = json.loads((directory / "report/summary.json").read_text())
    assert f"{summary['arms']['soft']['accuracy']:.3f}" in output
    assert "Table 2" in output
    assert pd.read_csv("report/arms.csv")["Balanced accuracy"].tolist() == pytest.approx(
        [arm["accuracy"] for arm in summary["arms"].values()]
    )
    assert (directory / "report/predictor.zip").read_bytes() == (directory / "churn.zip").read_bytes()
    assert {path.name for path in (directory / "report").iterdir()} == set(REPORT_FILES) - {"repeats.csv"}

    run_cli("predict churn.zip new.csv --out default.csv --keep id --threshold 0.5")
    run_cli("predict churn.zip new.csv --out balanced.csv --threshold balanced")
    default, balanced = pd.read_csv("default.csv"), pd.read_csv("balanced.csv")
    assert list(default) == ["id", "prediction", "probability"]
    assert default.id.tolist() == [f"c{row}" for row in range(200)]
    assert np.mean(default.prediction == pd.read_csv("train.csv").churn.head(200)) > 0.8
    assert default.probability.equals(balanced.probability)
    assert (balanced.prediction == "yes").sum() > (default.prediction == "yes").sum()


def test_predict_loads_multilabel_predictor(run_cli, directory):
    frame = pd.read_csv("train.csv")[["age"]]
    table = Table.from_frame(frame.assign(young=frame.age < 35, old=frame.age > 60))
    (directory / "p.zip").write_bytes(MultiLabelPredictor.fit(MLkNN(k=3), table, ["young", "old"]).to_bytes())
    run_cli("predict p.zip new.csv --out out.csv --keep age")
    predictions = pd.read_csv("out.csv")
    assert predictions.young.tolist() == (predictions.age < 35).tolist()
    assert "has its own thresholds" in run_cli(
        "predict p.zip new.csv --out out.csv --threshold 0.3", status=2
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare train.csv --target chrun", "Did you mean “churn”"),
        (f"{COMPARE} --arms soft,hard", "no arm 'hard'"),
        (f"{COMPARE} --repeats 101", "repeats must be from 1 to 100"),
        ("predict p.zip new.csv --out out.csv --threshold half", "a probability from 0 to 1"),
        (f"{COMPARE} --models 0", "models must be from 1 to"),
        (f"{COMPARE} --save-predictor train.csv", "would replace"),
        (f"{COMPARE} --drawings drawings.json --save-report .", "would replace"),
        (f"{COMPARE} --save-predictor nowhere/p.zip", "nowhere"),
        ("predict train.csv new.csv --out out.csv", "not a Wixlib predictor"),
        ("predict p.zip new.csv --out new.csv", "would replace"),
        ("reproduce .", "none of the paper's sets"),
        ("reproduce . --sets iris", "no set 'iris'"),
    ],
)
def test_commands_reject_invalid_input_without_changing_files(line, message, run_cli, directory):
    before = {path: path.read_bytes() for path in directory.iterdir()}
    assert message in run_cli(line, status=2)
    assert {path: path.read_bytes() for path in directory.iterdir()} == before


@pytest.mark.slow
def test_reproduce_identifies_dataset_by_target_and_lists_missing_ones(run_cli, directory):
    (directory / "kaggle").mkdir()
    pd.read_csv("train.csv").rename(columns={"churn": "IsBadBuy"}).to_csv("kaggle/training.csv", index=False)
    summary = run_cli("reproduce . --models 4 --json")
    assert summary["absent"] == ["Madelon", "Homesite", "Melbourne", "Credit"]
    carvana = summary["sets"]["carvana"]
    assert (carvana["published"]["data"], carvana["published"]["features"]) == (0.521, 0.481)
    assert list(carvana["paper"]["arms"]) == ["raw_used", "paper", "random_boxes"]
    output = run_cli("reproduce . --models 4 --protocol guided")
    assert f"{carvana['guided']['arms']['soft']['accuracy']:.3f}" in output
    assert "0.521" in output


def test_reproduce_warns_of_leak_and_racing(run_cli):
    frame = pd.read_csv("train.csv")
    frame.assign(IsBadBuy=frame.churn).to_csv("training.csv", index=False)
    output = " ".join(run_cli("reproduce . --models 2 --protocol paper --search race").split())
    assert re.search("Carvana: [^.]*“churn”", output)
    assert "not over the paper's full grid" in output


@pytest.mark.slow
def test_reproduce_matches_published_credit_split(run_cli, data_directory, directory):
    (directory / "data").symlink_to(data_directory)
    credit = run_cli("reproduce data --sets credit --protocol paper --json")["sets"]["credit"]["paper"]
    assert (credit["train_rows"], credit["test_rows"], credit["models"]) == (2000, 18052, 156)
    assert credit["arms"]["raw_used"]["accuracy"] >= 0.75
    assert credit["arms"]["paper"]["accuracy"] >= 0.717
