import io
import json
from dataclasses import replace
from threading import Event
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from xgboost import XGBClassifier

from tests.wixlib.comparison.factories import (
    PLAN_OPTIONS,
    SMALL_GRID,
    create_churn_table,
    create_split,
    run_comparison,
)
from wixlib.boosting import ComparisonPlan, Predictor, simulated_crowd
from wixlib.boosting.choices import LEARNERS
from wixlib.boxes import BoxFeatures, Drawings
from wixlib.comparison import pipeline
from wixlib.comparison.arms import ARMS
from wixlib.comparison.findings import estimate_overlap, list_leak_warnings
from wixlib.errors import InputError
from wixlib.experiments import run_locally
from wixlib.experiments.figures import render_figure
from wixlib.experiments.prefetch import start_prefetcher
from wixlib.tables import Table, split_table


def test_all_arms_recover_planted_model(report, split):
    summary = json.loads(json.dumps(report.summary, allow_nan=False))
    assert list(summary["arms"]) == list(ARMS)
    assert (summary["train_rows"], summary["test_rows"]) == (len(split.train), len(split.heldout))
    assert (summary["models"], summary["drawn_by"]) == (16, "simulated")
    for name, arm in summary[
        "arms"
    ].items():  # the generating model allows an accuracy of 0.82 and an AUC of 0.87
        assert arm["ci95"][0] < arm["accuracy"] < arm["ci95"][1]
        if name != "paper":  # which discards the class
            assert (arm["accuracy"], arm["auc"]) == pytest.approx((0.82, 0.87), abs=0.07)
    assert [point["models"] for point in summary["curve"]] == [1, 2, 4, 8, 16]
    assert summary["curve"][-1]["accuracy"] == summary["arms"]["soft"]["accuracy"]
    assert sum(model["share"] for model in summary["contributions"]) == pytest.approx(1)
    top_model = max(summary["contributions"], key=lambda model: model["share"])
    assert {top_model["x"], top_model["y"]} & {"age", "city"}


def test_tables_and_figures_state_provenance(report):
    tables = {table.key: table for table in report.tables}
    summary, arms = report.summary, report.summary["arms"]
    sizes = [summary["train_rows"], summary["test_rows"], summary["dims_used"]]
    assert tables["table-2"].rows == [[*sizes, arms["raw_used"]["accuracy"], 16, arms["paper"]["accuracy"]]]
    assert all(len(row) == len(table.columns) for table in report.tables for row in table.rows)
    assert all("simulated drawers" in table.title for table in report.tables)
    assert [figure.key for figure in report.figures] == ["verdict", "arms", "curve", "contributions"]
    assert all(b"simulated" in render_figure(figure, "svg") for figure in report.figures)


def test_matrix_files_match_exported_drawings(report, split):
    rows = pd.concat([split.train, split.heldout])
    features = BoxFeatures(json.loads(report.files["drawings.json"]()), "soft").fit_transform(rows)
    for name, read in [("matrix.csv", pd.read_csv), ("matrix.parquet", pd.read_parquet)]:
        matrix = read(io.BytesIO(report.files[name]()))
        np.testing.assert_allclose(matrix.filter(like="simulated_"), features, atol=1e-7)
        np.testing.assert_array_equal(matrix.label[matrix.rows == "heldout"], split.heldout_labels)


@pytest.mark.parametrize("protocol", ["adaptive", "paper"])
@pytest.mark.slow
def test_training_is_independent_of_heldout_labels(protocol):
    train, test = create_churn_table(1200)[0], create_churn_table(300, seed=1)[0]
    shuffled = test.assign(churn=np.random.default_rng(0).permutation(test.churn))
    original, permuted = (
        run_comparison(
            create_split(train, test=Table.from_frame(rows)), protocol=protocol, arms=ARMS, models=8
        )
        for rows in (test, shuffled)
    )
    # Pairs, boxes and their accuracies; then the chosen arm, its trees, blend and calibration.
    assert original.files["drawings.json"]() == permuted.files["drawings.json"]()
    assert original.files["predictor.zip"]() == permuted.files["predictor.zip"]()
    first, second = (
        pd.read_parquet(io.BytesIO(report.files["matrix.parquet"]())) for report in (original, permuted)
    )
    assert first.drop(columns="label").equals(second.drop(columns="label"))
    for name, arm in original.summary["arms"].items():
        other = permuted.summary["arms"][name]
        assert (arm["params"], arm["cv_accuracy"]) == (other["params"], other["cv_accuracy"])
    assert original.summary["arms"]["raw_all"]["auc"] > 0.7 > 0.6 > permuted.summary["arms"]["raw_all"]["auc"]
    assert ("classes are imbalanced" in original.findings[-2]) == (protocol == "paper")
    assert "Balanced accuracy" in original.tables[0].columns


def test_training_is_independent_of_heldout_values(report, split):
    shifted = split.heldout.assign(
        age=split.heldout.age * 3, income=np.nan, city=pd.Categorical(["Kyiv"] * len(split.heldout))
    )
    other = run_comparison(replace(split, heldout=shifted))
    assert other.files["scorecard.zip"]() == report.files["scorecard.zip"]()
    assert other.tables[-1] == report.tables[-1]  # each arm's setting and cross-validated accuracy


@pytest.mark.slow
def test_distributed_steps_match_serial_result(report, split, drawings, monkeypatch):
    merged_stages = ComparisonPlan(split, drawings, **PLAN_OPTIONS).stages()
    monkeypatch.setattr(pipeline, "MIN_DISTRIBUTED_CELLS", 0)
    plan = ComparisonPlan(split, drawings, **PLAN_OPTIONS)
    keys = [step.key for stage in plan.stages() for step in stage]
    assert len(set(keys)) == len(keys) > 3 * sum(map(len, merged_stages))
    # Each step runs on a new plan instance, as on a remote worker.
    plan.run = lambda key, outputs: ComparisonPlan(split, drawings, **PLAN_OPTIONS).run(key, outputs)
    fractions = []
    assert (
        run_locally(plan, lambda fraction, _: fractions.append(fraction), cores=3).summary == report.summary
    )
    assert np.diff(fractions[2:]).max() < 0.1  # the first stage has the verdict, which is one step


def test_prefetched_steps_run_once_and_preserve_report(report, split, drawings, monkeypatch):
    monkeypatch.setattr("wixlib.experiments.prefetch.cpu_count", lambda: 2)
    raw_plan, plan = (ComparisonPlan(split, d, **PLAN_OPTIONS) for d in (Drawings.of(split, []), drawings))
    keys, has_started, run_raw_step = raw_plan.list_raw_keys(), Event(), raw_plan.run
    raw_plan.run = lambda key, outputs: (key == keys[-1] and has_started.set()) or run_raw_step(key, outputs)
    plan.run = Mock(wraps=plan.run)
    with start_prefetcher() as prefetcher:
        prefetcher.submit_steps(raw_plan, keys)
        prefetcher.submit_steps(plan, plan.list_first_arm_keys())
        assert has_started.wait(120)
        assert run_locally(prefetcher.wrap_plan(plan)).summary == report.summary
    assert {"raw_all", "predictor-tune-kernel"} <= set(keys)
    executed_keys = [call.args[0] for call in plan.run.call_args_list]
    assert sorted(executed_keys + keys) == sorted(step.key for stage in plan.stages() for step in stage)


def test_paper_protocol_matches_grid_search_cv():
    split = create_split(create_churn_table()[0], protocol="paper")
    drawings = simulated_crowd(split, "paper", 8)
    plan = ComparisonPlan(split, drawings, protocol="paper", grid=SMALL_GRID)
    arms = run_locally(plan).summary["arms"]
    assert list(arms) == ["raw_used", "paper", "random_boxes"]
    features = BoxFeatures(drawings, "paper").fit(split.train)
    reference = GridSearchCV(XGBClassifier(n_jobs=1), SMALL_GRID, cv=plan.cross_validation.folds)
    reference.fit(features.transform(split.train), split.train_labels)
    assert arms["paper"]["params"] == reference.best_params_
    assert arms["paper"]["accuracy"] == reference.score(
        features.transform(split.heldout), split.heldout_labels
    )


@pytest.mark.parametrize(
    ("requested", "expected"),
    [
        (["raw_all"], ["raw_all"]),
        ("signed, raw_all", ["raw_all", "signed", "random_boxes"]),
        (["soft_plus_raw"], ["soft", "soft_plus_raw", "random_boxes"]),
        (["random_boxes"], ["soft", "random_boxes"]),
        (["scorecard"], ["scorecard"]),
    ],
)
def test_arm_selection_adds_control_and_preserves_scores(requested, expected, report, split, drawings):
    summary = run_comparison(split, drawings, arms=requested).summary
    assert list(summary["arms"]) == expected
    assert summary["arms"][expected[0]] == report.summary["arms"][expected[0]]
    assert any(test["second"] == "random_boxes" for test in summary["comparisons"]) == (
        expected != ["raw_all"]
    )


@pytest.mark.parametrize(
    ("drawn_by", "expected", "models", "message"),
    [
        (None, "people", 5, "from people. Those from simulated drawers (11) were left out"),
        ("simulated", "simulated", 11, "say nothing about people. Those from people (5) were left out"),
        ("mixed", "mixed", 16, "from people (5) and from simulated drawers (11) are pooled"),
    ],
)
def test_drawn_by_pools_models_only_when_mixed(drawn_by, expected, models, message, split, drawings):
    both = [replace(model, simulated=index >= 5) for index, model in enumerate(drawings.models)]
    report = run_comparison(split, Drawings.of(split, both), drawn_by=drawn_by, arms=["signed"])
    assert (report.summary["drawn_by"], report.summary["models"]) == (expected, models)
    assert len(json.loads(report.files["drawings.json"]())["models"]) == models
    assert message in report.findings[1]


def test_contributions_credit_informative_model(split):
    def create_model(x, side):
        return {
            "x": x,
            "y": "Noise",
            "accuracy": 0.7,
            "boxes": [{"label": "yes", "x": side, "y": [None, None]}],
        }

    document = {
        "format": 1,
        "classes": ["no", "yes"],
        "models": [create_model("income", [0, 3000]), create_model("AGE", [0, 34])],
    }
    report = run_comparison(split, Drawings.load(document), arms=["paper"])
    assert (report.summary["drawn_by"], report.summary["dims_used"]) == ("people", 3)
    assert report.summary["contributions"][1]["share"] > 0.9
    assert report.summary["curve"][0]["accuracy"] < 0.6 < report.summary["curve"][1]["accuracy"]
    assert "Going from 1 to 2 models raised accuracy" in report.findings[-2]
    assert [(m["accuracy"], m["stated_accuracy"]) for m in report.summary["contributions"]] == [
        (None, 0.7)
    ] * 2
    assert "Stated accuracy" in report.tables[-2].columns
    assert not any("other training rows" in finding for finding in report.findings)


def test_findings_warn_of_unidentified_other_split_and_included_leak(drawings):
    frame = create_churn_table()[0]
    split = create_split(frame.assign(refund=frame.churn == "yes"), include=["refund"], seed=5)
    report = run_comparison(split, replace(drawings, fingerprints=None), arms=["paper"])
    assert "“refund” may leak the target" in report.findings[1]
    assert "made on other training rows" in report.findings[2]


@pytest.mark.parametrize("arms", [["scorecard"], ["soft"]])
def test_early_findings_warn_of_included_leak(drawings, arms):
    frame = create_churn_table()[0]
    split = create_split(frame.assign(refund=frame.churn == "yes"), include=["refund"])
    plan = ComparisonPlan(split, drawings, arms=arms)
    findings = [finding for step in plan.stages()[0] for finding in plan.run(step.key, {})["findings"]]
    assert sum("“refund” may leak the target" in finding for finding in findings) == 1


def test_plan_never_scores_drawings_training_rows(split, drawings):
    other = create_split(create_churn_table()[0], seed=5)
    actual = ComparisonPlan(other, drawings).setup.split
    is_drawn = other.heldout.noise.isin(split.train.noise)
    assert 0 < is_drawn.sum() == len(actual.unused.labels)
    assert actual.heldout.noise.tolist() == other.heldout.noise[~is_drawn].tolist()


def test_other_split_is_detected_on_low_cardinality_columns():
    frame = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (600, 2)), columns=["a", "b"])
    own, other = (create_split(frame.assign(y=frame.a > frame.b), "y", seed=seed) for seed in (0, 1))
    drawings = replace(Drawings.load(simulated_crowd(own, "guided", 2).to_json()), fingerprints=None)
    assert not ComparisonPlan(own, drawings).setup.is_from_other_split
    assert ComparisonPlan(other, drawings).setup.is_from_other_split


def test_findings_warn_of_overlap_above_baseline_only():
    train, independent = (
        create_churn_table(600, seed)[0].replace({"city": {"NA": "Windhoek"}}) for seed in (0, 1)
    )
    split = create_split(train)
    overlapping = replace(
        split, heldout=train[list(split.kinds)], heldout_labels=(train.churn == "yes").to_numpy()
    )
    [warning] = list_leak_warnings(overlapping)
    assert f"about {len(overlapping.train) / 600:.0%} of the held-out rows repeat a training row" in warning
    for columns in (list(train), ["age", "city", "churn"], ["city", "churn"]):
        assert (
            estimate_overlap(create_split(train[columns], test=Table.from_frame(independent[columns]))) == 0
        )


def test_significant_difference_includes_caveat(split):
    box = {"label": "yes", "x": [None, None], "y": [None, None]}
    model = {"x": "age", "y": "city", "accuracy": 0.5, "boxes": [box]}
    uninformative = Drawings.load({"format": 1, "classes": ["no", "yes"], "models": [model]})
    findings = run_comparison(split, uninformative, arms=["raw_used", "paper"]).findings
    assert "less accurate than the columns that were drawn on" in findings[2]
    assert "sampling variance of the held-out rows only" in findings[-2]


def test_empty_drawings_run_only_raw_all(split):
    report = run_comparison(split, Drawings.of(split, []))
    assert (list(report.summary["arms"]), report.summary["models"]) == (["raw_all"], 0)
    assert report.findings[1:-1] == [
        "No drawing became a used model, so there are no features to compare and only raw_all was run."
    ]


def test_null_data_gives_no_significant_difference():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(3000, 8)), columns=list("abcdefgh")).assign(
        y=rng.integers(0, 2, 3000)
    )
    summary = run_comparison(
        create_split(frame, "y", train_rows=600, protocol="paper"), protocol="paper", arms=ARMS
    ).summary
    assert all(abs(arm["accuracy"] - 0.5) < 0.035 for arm in summary["arms"].values())
    assert len(summary["comparisons"]) == 4 + bool(summary["blend_weight"])
    assert not any(test["clear"] for test in summary["comparisons"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arms": ["sotf"]}, "no arm 'sotf'"),
        ({"arms": []}, "at least one arm"),
        ({"learner": "forest"}, "no learner 'forest'"),
        ({"search": "bayes"}, "no search 'bayes'"),
        ({"repeats": 0}, "repeats must be from 1 to 100"),
        ({"drawn_by": "people"}, "None of these drawings came from people"),
    ],
)
def test_plan_rejects_invalid_options(options, message, split, drawings):
    with pytest.raises(InputError, match=message):
        ComparisonPlan(split, drawings, **options)


def test_plan_rejects_drawings_on_ignored_column(drawings):
    with pytest.raises(InputError, match="“age”, which this table lacks, ignores"):
        ComparisonPlan(create_split(create_churn_table()[0], ignore=["age"]), drawings)


@settings(max_examples=12)
@example(0, 33, "perceptron")  # an odd row count, so positive_rate is not 0.5
@given(st.integers(0, 10**6), st.integers(20, 60), st.sampled_from(list(LEARNERS)))
@pytest.mark.slow
def test_comparison_gives_valid_report_and_predictor_on_tiny_edge_case_tables(seed, rows, learner):
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % 2
    frame = pd.DataFrame(
        {
            "signal": labels + rng.normal(0, rng.choice([0.01, 1]), rows),
            "constant": 1.0,
            "huge": rng.choice([-1e300, 0.5, 1e300], rows),
            "sparse": np.where(rng.random(rows) < 0.1, 2.5, np.nan),
            "seldom": np.where(rng.random(rows) < 0.1, "a", None),
            "y": labels,
        }
    )
    split = split_table(Table.from_frame(frame), "y", seed=seed)
    report = run_comparison(split, models=3, learner=learner, seed=seed)
    summary = json.loads(json.dumps(report.summary, allow_nan=False))
    assert summary["predictor_scores"]["saved_train_rows"] == rows
    assert Predictor.load(report.files["predictor.zip"]()).predict(frame).probability.between(0, 1).all()


def test_auc_and_balanced_accuracy_match_saved_scorecard(report, split):
    predictor = Predictor.load(report.files["scorecard.zip"]())
    probability = predictor.predict(split.heldout).probability.to_numpy()
    negatives, positives = (probability[split.heldout_labels == label] for label in (0, 1))
    arm = report.summary["arms"][predictor.arm]
    assert arm["auc"] == pytest.approx((np.sign(positives[:, None] - negatives).mean() + 1) / 2)
    recalls = np.mean(negatives <= predictor.positive_rate), np.mean(positives > predictor.positive_rate)
    assert arm["accuracy"] == arm["balanced_accuracy"] == pytest.approx(np.mean(recalls))
    assert len(split.train) + report.summary["test_rows"] == 2500


def test_auc_is_none_for_single_class_heldout_rows(split, drawings):
    mask = split.heldout_labels == 1
    positives = replace(
        split, heldout=split.heldout[mask].reset_index(drop=True), heldout_labels=split.heldout_labels[mask]
    )
    arm = run_comparison(positives, drawings, arms=["raw_all"]).summary["arms"]["raw_all"]
    assert (arm["auc"], arm["balanced_accuracy"]) == (None, arm["accuracy"])


def test_step_keys_and_output_keys_match_stored_jobs(split, drawings, monkeypatch):
    monkeypatch.setattr(pipeline, "MIN_DISTRIBUTED_CELLS", 0)
    plan = ComparisonPlan(split, drawings, arms=["raw_all"], **PLAN_OPTIONS)
    outputs = {}
    for stage in plan.stages():
        outputs |= {step.key: plan.run(step.key, outputs) for step in stage}
    trial_keys = [f"raw_all-heat{stage}-part0-fold{fold}" for stage in (0, 1) for fold in range(5)]
    assert {key: set(output) for key, output in outputs.items() if "predictor" not in key} == {
        "raw_all-inputs": {"matrix", "nominal", "inputs"},
        **{key: {"settings", "margins"} for key in trial_keys},
        "raw_all": {"setting", "accuracy", "margins", "inputs", "model", "importance", "heldout"},
    }


@pytest.mark.slow
def test_report_completes_job_that_lacks_newer_steps(report, split, drawings):
    plan, outputs = ComparisonPlan(split, drawings, **PLAN_OPTIONS), {}
    for step in (step for stage in plan.stages() for step in stage):
        if not step.key.startswith(("predictor", "verdict", "scorecard", "curve")):
            outputs[step.key] = plan.run(step.key, outputs)
    assert plan.report(outputs).summary == report.summary


def test_scorecard_arm_trains_no_xgboost_model(split, drawings, monkeypatch):
    monkeypatch.delattr("xgboost.Booster")
    report = run_comparison(split, drawings, arms=["scorecard"])
    assert Predictor.load(report.files["predictor.zip"]()).arm == "scorecard"
    assert report.summary["predictor_scores"]["auc"] > 0.8


def test_report_uses_study_ids(split, drawings):
    models = [replace(model, id=100 + index) for index, model in enumerate(drawings.models[:3])]
    report = run_comparison(split, Drawings.of(split, models), arms=["signed", "scorecard"])
    assert [entry["model"] for entry in report.summary["contributions"]] == [100, 101, 102]
    assert {rule["drawing"] for rule in report.summary["scorecard"]["top_rules"]} == {100, 101, 102}
    assert report.files["matrix.csv"]().startswith(b'"rows","label","simulated_100"')


def test_blend_of_weight_zero_is_stated_and_not_tested(split):
    box = {"label": "yes", "x": [0, None], "y": [None, None]}
    model = {"x": "noise", "y": "income", "accuracy": 0.5, "boxes": [box]}
    drawings = Drawings.load({"format": 1, "classes": ["no", "yes"], "models": [model]})
    report = run_comparison(split, drawings, arms=["soft_plus_raw", "raw_all"])
    assert report.summary["blend_weight"] == 0
    assert "soft_plus_raw" not in [test["first"] for test in report.summary["comparisons"]]
    assert "gave the drawings 0% of its weight, so it is the raw model" in report.findings[2]


@pytest.mark.parametrize("is_simulated", [True, False])
def test_repeats_resample_split_for_simulated_drawings_only(is_simulated, split, drawings):
    drawings = Drawings.of(split, [replace(model, simulated=is_simulated) for model in drawings.models[:4]])
    report = run_comparison(split, drawings, arms=["scorecard"], repeats=3)
    repeats = report.summary["repeats"]
    values = [run["accuracy"]["scorecard"] for run in repeats["runs"]]
    assert values[0] == report.summary["arms"]["scorecard"]["accuracy"]
    assert len(set(values)) == (3 if is_simulated else 1)
    assert repeats["arms"]["scorecard"]["sd"] == pytest.approx(np.std(values, ddof=1))
    assert ("drawings cannot be repeated" in report.findings[-2]) != is_simulated


@pytest.mark.slow
def test_repeats_folds_and_predictor_keep_subjects_together():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(100), 12)
    frame = pd.DataFrame(
        rng.normal(size=(100, 4))[subjects] + rng.normal(0, 0.05, (1200, 4)), columns=[*"abcd"]
    )
    frame = frame.assign(patient=subjects, y=rng.integers(2, size=100)[subjects])
    split = create_split(frame, "y", group_column="patient")
    summary = run_comparison(split, Drawings.of(split, []), repeats=2).summary
    arm = summary["arms"]["raw_all"]
    assert arm["ci95"][0] < 0.5 < arm["ci95"][1]
    assert max(arm["cv_accuracy"], summary["repeats"]["arms"]["raw_all"]["max"]) < 0.7
    assert summary["predictor_scores"]["auc"] < 0.75


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.slow
def test_three_classes_give_confusion_matrix_and_probability_per_class(learner):
    frame, labels = load_wine(return_X_y=True, as_frame=True)
    split = create_split(frame.assign(y=np.array([*"abc"])[labels]), "y")
    report = run_comparison(split, models=6, protocol="adaptive", learner=learner)
    summary = json.loads(json.dumps(report.summary, allow_nan=False))
    assert min(summary["arms"][name]["accuracy"] for name in ("raw_all", "soft_plus_raw")) > 0.85
    confusion = np.array(summary["confusion"])
    assert confusion.sum(axis=1).tolist() == np.bincount(split.heldout_labels).tolist()
    recalls = confusion.diagonal() / confusion.sum(axis=1)
    assert recalls.mean() == pytest.approx(summary["arms"][summary["predictor"]]["accuracy"])
    assert all(len(row) == len(table.columns) for table in report.tables for row in table.rows)
    assert pd.read_csv(io.BytesIO(report.files["matrix.csv"]())).shape[1] == 2 + 3 * summary["models"]
    for name in ("scorecard.zip", "predictor.zip"):
        predictor = Predictor.load(report.files[name]())
        predictions = predictor.predict(frame)
        assert list(predictions) == ["prediction", "probability_a", "probability_b", "probability_c"]
        np.testing.assert_allclose(predictions.iloc[:, 1:].sum(axis=1), 1)
        assert np.mean(predictions.prediction == np.array([*"abc"])[labels]) > 0.85
    with pytest.raises(InputError, match="needs two classes"):
        predictor.predict(frame, threshold=0.3)
