import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from tests.wixlib.boxes.factories import create_edge_case_split, create_interaction_split
from wixlib.boxes import BoxFeatures, BoxScorecard, Drawings
from wixlib.boxes.logistic import fit_logistic, select_columns
from wixlib.boxes.scorecard import list_rules, match_rules
from wixlib.boxes.simulation import simulated_crowd
from wixlib.errors import InputError

NESTED = {
    "x": "age",
    "y": "town",
    "accuracy": 0.8,
    "id": 17,
    "conditions": [
        {"x": "age", "y": "income", "inside": {"x": [20, None], "y": [None, 3000]}},
        {"x": "pet", "y": "pet", "outside": {"x": {"values": ["cat"]}, "y": [None, None]}},
    ],
    "boxes": [{"label": "yes", "x": [None, 35], "y": {"except": ["Lyon", "Nice"], "missing": True}}],
}
DOCUMENT = {"format": 2, "classes": ["no", "yes"], "models": [NESTED]}
ROWS = pd.DataFrame(
    {
        "age": [25, 25, 25, 25, 30],
        "income": [1000, 5000, 1000, np.nan, 10],
        "town": ["Paris", "Paris", "Paris", "Paris", None],
        "pet": ["dog", "dog", "Cat ", "dog", None],
    }
)
MATCHES = [True, False, False, False, True]


@pytest.fixture(scope="module", params=[2, 4])
def fitted(request):
    split = create_interaction_split(class_count=request.param)
    return split, BoxScorecard(simulated_crowd(split, models=20)).fit(split.train, split.train_labels)


@pytest.mark.parametrize("class_count", [2, 5])
def test_fit_logistic_matches_scikit_learn(class_count):
    rng = np.random.default_rng(0)
    labels = rng.integers(class_count, size=500)
    matrix = rng.random((500, 30)) < 0.2 + 0.1 * (labels[:, None] == np.arange(30) % class_count)
    peer = LogisticRegression(alpha=4 / (1 + (class_count == 2)), tol=1e-8).fit(matrix, labels)
    actual = np.exp(fit_logistic(matrix, labels, class_count, 4).predict_log_proba(matrix))
    assert actual == pytest.approx(peer.predict_proba(matrix), abs=2e-3)


def test_scorecard_learns_interaction(fitted):
    split, scorecard = fitted
    assert scorecard.score(split.heldout, split.heldout_labels) > 0.78
    assert scorecard.predict_proba(split.heldout).sum(axis=1) == pytest.approx(1)


def test_explain_sums_to_decision_function(fitted):
    split, scorecard = fitted
    columns = ["weight"] if len(split.classes) == 2 else [f"weight_{name}" for name in split.classes]
    rows = split.heldout[:20]
    totals = [rules[columns].sum().to_numpy() + scorecard.intercept_ for rules in scorecard.explain(rows)]
    assert np.squeeze(totals) == pytest.approx(scorecard.decision_function(rows))
    assert scorecard.explain(rows[:0]) == []


def test_max_rules_keeps_most_of_the_accuracy(fitted):
    split, scorecard = fitted
    short = clone(scorecard).set_params(max_rules=15).fit(split.train, split.train_labels)
    assert len(short.get_rules()) == 15 < len(scorecard.rules_) / 4
    accuracy, full_accuracy = (s.score(split.heldout, split.heldout_labels) for s in (short, scorecard))
    assert accuracy > full_accuracy - 0.07


def test_select_columns_skips_duplicates():
    first, second, noise = np.random.default_rng(0).random((3, 600)) < [[0.5], [0.2], [0.5]]
    matrix = np.column_stack([first, first, noise, second])
    assert select_columns(matrix, (first | second).astype(int), 2, 2) == [0, 3]


def test_select_columns_prefers_signal_to_label_noise():
    rng = np.random.default_rng(0)
    signal = rng.random((8, 2000, 1)) < 0.5
    labels = (rng.logistic(size=2000) < 0.5 * (signal.sum(axis=0)[:, 0] - 4)).astype(int)
    copies = np.hstack(signal ^ (rng.random((8, 2000, 30)) < 0.03))  # each with 3% of its rows flipped
    selected = select_columns(np.hstack([*signal, copies]), labels, 2, 8)
    assert sum(index < 8 for index in selected) >= 7


def test_scorecard_fits_format_1_file_in_pipeline(tmp_path):
    box = {"label": "yes", "x": [20, 35], "y": [None, 3000]}
    model = {"x": "age", "y": "income", "accuracy": 0.75, "boxes": [box]}
    path = tmp_path / "drawings.json"
    path.write_text(json.dumps({"format": 1, "classes": ["no", "yes"], "models": [model]}))
    rows = pd.DataFrame({"age": [25, 50, 30, 30] * 9, "income": [1200, 1200, np.nan, 4000] * 9})
    labels = ["yes", "no", "yes", "no"] * 9
    imputer = SimpleImputer(strategy="median").set_output(transform="pandas")
    search = GridSearchCV(make_pipeline(imputer, BoxScorecard(path)), {"boxscorecard__max_rules": [1, None]})
    assert pickle.loads(pickle.dumps(search.fit(rows, labels))).predict(rows).tolist() == labels


def test_rule_text_selects_the_matching_rows(fitted):
    split, scorecard = fitted
    matches = match_rules(scorecard.rules_, split.heldout).T
    columns = {name: values.to_numpy() for name, values in split.heldout.items()}
    for text, expected in list(zip(scorecard.get_rules().rule, matches, strict=True))[::5]:
        expression = text.replace("≤", "<=").replace("≥", ">=")
        expression = re.sub(r"(\w) is present", r"\1 == \1", expression)
        assert (pd.eval(expression, local_dict=columns) == expected).all(), text


def test_scorecard_round_trips_through_json(fitted):
    split, scorecard = fitted
    loaded = BoxScorecard.from_json(json.loads(json.dumps(scorecard.to_json(), allow_nan=False)))
    assert loaded.predict_proba(split.heldout) == pytest.approx(scorecard.predict_proba(split.heldout))
    pd.testing.assert_frame_equal(loaded.get_rules(), scorecard.get_rules())


def test_scorecard_cross_validates_on_arrays_with_named_classes(fitted):
    split, scorecard = fitted
    names = np.array(split.classes)[split.train_labels]
    assert cross_val_score(scorecard, split.train.to_numpy(), names, cv=2).min() > 0.75


def test_get_rules_describes_nested_box_in_column_units():
    (rule,) = BoxScorecard(DOCUMENT).fit(ROWS, MATCHES).get_rules().itertuples()
    assert rule.rule == (
        "20 ≤ age ≤ 35 and income ≤ 3000 and (town is not in {Lyon, Nice} or missing) "
        "and not (pet is cat and pet is present)"
    )
    assert (rule.drawing, rule.box, rule.label, rule.support, rule.condition_count) == (17, 1, "yes", 0.4, 6)
    assert rule.weight > 0


@pytest.mark.parametrize("encoding", ["paper", "signed"])
def test_nested_box_applies_only_inside_conditions(encoding):
    assert (BoxFeatures(DOCUMENT, encoding).fit_transform(ROWS)[:, 0] != 0).tolist() == MATCHES


def test_soft_encoding_ignores_conditions():
    nested = Drawings.load(DOCUMENT)
    plain = replace(nested, models=(replace(nested.models[0], conditions=()),))
    actual, expected = (BoxFeatures(drawings, "soft").fit_transform(ROWS) for drawings in (nested, plain))
    assert expected[~np.array(MATCHES)].any()
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_match_rules_agrees_with_box_features():
    split = create_edge_case_split()
    rules = list_rules(simulated_crowd(split, "paper", 30).models)
    singles = Drawings.of(split, [replace(rule.model, boxes=(rule.region,), accuracy=1) for rule in rules])
    assert (match_rules(rules, split.train) == BoxFeatures(singles).fit_transform(split.train)).all()


def test_signed_encoding_has_one_feature_per_class():
    model = {"x": "age", "y": "age", "accuracy": 0.5, "boxes": [{"label": "b", "x": [0, 26], "y": [0, 26]}]}
    features = BoxFeatures({"format": 2, "classes": ["a", "b", "c"], "models": [model]}, "signed")
    assert features.fit_transform(ROWS[3:]).tolist() == [[-0.25, 0.5, -0.25], [0, 0, 0]]
    assert features.get_feature_names_out().tolist() == ["model_1_a", "model_1_b", "model_1_c"]


def test_drawings_use_format_2_only_if_required():
    nested = Drawings.load(DOCUMENT)
    plain = replace(nested, models=(replace(nested.models[0], conditions=()),))
    multiclass = replace(plain, classes=("no", "yes", "maybe"))
    assert [drawings.to_json()["format"] for drawings in (nested, plain, multiclass)] == [2, 1, 2]
    assert all(Drawings.load(drawings.to_json()) == drawings for drawings in (nested, plain, multiclass))


def test_format_1_annotations_under_newer_names_are_ignored():
    annotated = NESTED | {"conditions": "sunny", "task": {"name": "first"}, "participant": ["Ann"]}
    (model,) = Drawings.load(DOCUMENT | {"format": 1, "models": [annotated]}).models
    assert (model.conditions, model.task, model.participant) == ((), None, None)


@pytest.mark.parametrize("conditions", ["sunny", [3], [{"x": "a", "y": "b"}], [{"inside": {"x": 1, "y": 1}}]])
def test_drawings_reject_malformed_conditions(conditions):
    with pytest.raises(InputError, match=r"model 1: .*condition"):
        Drawings.load(DOCUMENT | {"models": [NESTED | {"conditions": conditions}]})


def test_is_measured_is_false_for_typed_or_edited_accuracy(fitted):
    document = fitted[1].drawings_.to_json()
    document["models"][0]["accuracy"] = 0.999
    assert [model.is_measured for model in Drawings.load(document).models[:2]] == [False, True]
    assert not Drawings.load(DOCUMENT).models[0].is_measured


@pytest.mark.parametrize(
    ("max_rules", "labels", "message"),
    [(0, MATCHES, "max_rules"), (None, [1] * 5, "one class"), (None, [0, 1, 0, 1, np.nan], "missing")],
)
def test_fit_rejects_invalid_input(max_rules, labels, message):
    with pytest.raises(InputError, match=message):
        BoxScorecard(DOCUMENT, max_rules).fit(ROWS, labels)
