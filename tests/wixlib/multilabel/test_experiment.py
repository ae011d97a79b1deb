import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.wixlib.multilabel.factories import LABELS
from wixlib.errors import InputError
from wixlib.experiments import run_locally
from wixlib.experiments.figures import render_figure
from wixlib.impute import FittedImputer
from wixlib.multilabel import (
    LEARNERS,
    MultiLabelPlan,
    MultiLabelPredictor,
    MultiLabelSVM,
    hamming_loss,
)
from wixlib.multilabel.experiment import families
from wixlib.predictors import load_predictor
from wixlib.tables import Table


def run_plan(frame, test=None, cores=1, **options):
    test = None if test is None else Table.from_frame(test)
    options["include"] = ["genre"]  # it determines `loud`
    return run_locally(MultiLabelPlan(Table.from_frame(frame), LABELS, test=test, **options), cores=cores)


@pytest.mark.slow
def test_plan_builds_all_report_tables(songs):
    report = run_plan(songs, cores=2)
    summary, tables = (
        json.loads(json.dumps(report.summary, allow_nan=False)),
        {t.key: t for t in report.tables},
    )
    assert (summary["train_rows"], summary["test_rows"], list(summary["models"])) == (120, 40, list(LEARNERS))
    assert all(
        model["hamming_loss"] < summary["constant"]["hamming_loss"] for model in summary["models"].values()
    )
    for family, size in {"mlknn": 13, "c45-rakel": 4, "forest-rakel": 15, "svm": 12}.items():
        table, means = (
            tables[f"grid-{family}"],
            [entry["hamming_loss"]["mean"] for entry in summary["grids"][family]],
        )
        assert len(table.rows) == size and all(isinstance(cell, float) for cell in table.rows[0][-5:-1])
        assert min(means[row] for row in table.marked) == min(means)
    imputers = [imputer for learner, imputer, *_ in tables["svm-by-imputer"].rows if learner == "SVM for F1"]
    assert imputers == ["Gaussian", "Surface", "Curve, by error", "Curve, by correlation"]
    assert list(summary["models"]["vote"]["weights"]) == ["svm-hamming", "svm-f1", "forest-rakel"]
    assert len(tables["blends"].rows) == 4 and len(tables["recommendations"].rows) == 3
    assert summary["recommendations"]["time"] == min(
        LEARNERS, key=lambda name: summary["models"][name]["seconds"]
    )
    assert summary["recommendations"]["hamming_loss"] == summary["learner"]
    assert b"forest-rakel" in render_figure(report.figures[0], "svg")


def test_plan_selection_is_independent_of_test_rows(songs):
    test = songs[120:]
    other = test.assign(happy=1 - test.happy, calm=1 - test.calm, echo=test.echo * 50)
    options = {"learners": ["mlknn", "c45", "linear"], "members": ["mlknn", "c45"]}
    first, second = (run_plan(songs[:120], rows, **options) for rows in (test, other))
    assert second.summary["hamming_loss"] > first.summary["hamming_loss"] + 0.3
    for key in "grids", "learner":
        assert first.summary[key] == second.summary[key]
    assert first.summary["models"]["linear"]["weights"] == second.summary["models"]["linear"]["weights"]
    assert first.files["predictor.zip"]() == second.files["predictor.zip"]()


def test_plan_fits_imputers_on_fold_training_rows(songs, monkeypatch):
    seen, fit = [], FittedImputer.fit
    monkeypatch.setattr(
        FittedImputer, "fit", lambda frame, *rest: seen.append(set(frame.index)) or fit(frame, *rest)
    )
    run_plan(songs, learners=["mlknn"], keep_predictor=False)
    *folds, training = seen
    assert len(training) == 120
    assert sorted(row for fold in folds for row in training ^ fold) == sorted(training)


def test_plan_is_independent_of_core_count(songs):
    one, two, other = (
        run_plan(songs, cores=n, learners=["forest"], seed=seed) for n, seed in ((1, 3), (2, 3), (1, 4))
    )
    assert one.summary["grids"] == two.summary["grids"] != other.summary["grids"]
    assert one.files["predictor.zip"]() == two.files["predictor.zip"]()


@pytest.mark.parametrize(
    "learner", ["auto-f1", "mlknn", "c45-powerset", "forest-rakel", "chain", "svm", "svm-powerset", "pla"]
)
def test_plan_saves_the_scored_model(songs, learner):
    report = run_plan(songs[:120], songs[120:], learners=[learner], tune=False)
    predicted = load_predictor(report.files["predictor.zip"]()).predict(songs[120:])
    assert list(predicted) == LABELS and predicted.index.equals(songs.index[120:])
    assert hamming_loss(songs[LABELS][120:], predicted) == report.summary["hamming_loss"] < 0.2
    written = pd.read_csv(io.BytesIO(report.files["predictions.csv"]()))
    assert written[LABELS].to_numpy().tolist() == predicted.to_numpy().tolist()
    probabilities = written.drop(columns=LABELS).to_numpy()
    assert np.mean((probabilities - songs[LABELS][120:].to_numpy()) ** 2) < 0.15


def test_plan_excludes_and_reports_unlabelled_rows(songs):
    songs.loc[:7, LABELS] = songs.loc[8:27, "calm"] = None
    report = run_plan(songs, songs.drop(columns=LABELS), learners=["mlknn"])
    assert (report.summary["train_rows"], report.summary["test_rows"]) == (114, 38)
    assert "Excluded 8 rows of the table with unknown labels." in report.findings
    assert "Used only the known labels of 20 partly labelled rows of the table." in report.findings
    assert len(report.files["predictions.csv"]().splitlines()) == 161


def test_plan_reports_kernel_approximation(songs, monkeypatch):
    monkeypatch.setattr(
        families, "MultiLabelSVM", lambda *args, **kwargs: MultiLabelSVM(*args, memory_mb=0.05, **kwargs)
    )
    report = run_plan(songs, learners=["svm"], tune=False)
    assert report.summary["kernel_landmarks"] == 57
    assert any("approximated on 57 landmark rows" in finding for finding in report.findings)
    predicted = MultiLabelPredictor.load(report.files["predictor.zip"]()).predict(songs)
    assert hamming_loss(songs[LABELS], predicted) < 0.1


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        (lambda songs: songs[:9], {}, "9 rows with a known label"),
        (lambda songs: songs[LABELS], {}, "no numeric, nominal or date column"),
        (
            lambda songs: songs.assign(loud=songs.loud.replace(0, np.nan)),
            {},
            "“loud” has empty cells and no 0",
        ),
        (lambda songs: songs, {"learners": ["knn"]}, "Unknown learner 'knn'"),
        (lambda songs: songs, {"imputers": ["mean"]}, "one of gaussian"),
        (lambda songs: songs, {"members": ["pla"]}, "'pla' is a blend"),
        (lambda songs: songs, {"seed": -1}, "seed must be an integer"),
    ],
)
def test_plan_rejects_invalid_input_on_construction(songs, transform, options, message):
    with pytest.raises(InputError, match=message):
        MultiLabelPlan(Table.from_frame(transform(songs)), LABELS, **options)


@pytest.mark.slow
def test_plan_runs_every_learner_on_ten_rows(songs):
    assert list(run_plan(songs[:10], imputers=["gaussian"]).summary["models"]) == list(LEARNERS)


def test_plan_step_keys_and_output_names_are_stable(songs):
    # Jobs that are running during an upgrade have stored these.
    plan, outputs = MultiLabelPlan(Table.from_frame(songs), LABELS, learners=["mlknn"]), {}
    for step in (step for stage in plan.stages() for step in stage):
        outputs[step.key] = plan.run(step.key, outputs)
    assert {key: sorted(output) for key, output in outputs.items()} == {
        **{f"fill:gaussian:{split}": ["cells"] for split in (*range(5), "heldout")},
        **{f"grid:mlknn:gaussian:{fold}": ["predicted"] for fold in range(5)},
        "score:mlknn:gaussian": ["facts:mlknn", "predicted:mlknn", "scores:mlknn"],
        "predictor": ["archive", "landmarks"],
    }


def test_plan_names_columns_whose_censored_cells_are_imputed(songs):
    def list_findings(frame):
        return [
            text for text in run_plan(frame, learners=["mlknn"], tune=False).findings if "censored" in text
        ]

    levels = pd.Series(np.linspace(1, 2, len(songs))).sample(frac=1, random_state=0, ignore_index=True)
    assert not list_findings(songs.assign(level=levels.mask(levels < 1.03)))
    (finding,) = list_findings(songs.assign(level=levels.astype(str).mask(levels < 1.03, "<1.03")))
    assert "cells of “level” that" in finding
