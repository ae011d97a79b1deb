"""The researcher's workspace: what it shows, and what its validation score depends on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from wixlib.boxes import Condition, Drawings, DrawnModel
from wixlib.boxes.sides import Interval
from wixlib.comparison.plan import ComparisonPlan
from wixlib.comparison.verdict import compute_verdict
from wixlib.errors import InputError
from wixlib.expert import ExpertWorkspace
from wixlib.tables import Table, split_table


def make_workspace(class_count=3, row_count=600, seed=0, is_null=False):
    """Column "a" determines the class, unless `is_null`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((row_count, 4)).round(4), columns=list("abcd"))
    noisy = rng.random(row_count) if is_null else (frame["a"] + rng.normal(0, 0.1 / class_count, row_count))
    frame["class"] = [f"c{int(value * class_count)}" for value in np.clip(noisy, 0, 0.999)]
    return ExpertWorkspace(split_table(Table.from_frame(frame), "class", keep_leaks=True, seed=seed))


def draw_bands(workspace):
    count = len(workspace.split.classes)
    boxes = [{"label": k, "x": [k / count, (k + 1) / count], "y": [None, None]} for k in range(count)]
    return workspace.finish_drawing(workspace.create_task("a", "b"), boxes, 0)


@pytest.mark.parametrize("class_count", [2, 3, 8])
def test_scorecard_validates_planted_signal(class_count):
    workspace = make_workspace(class_count, 1200)
    assert workspace.fit_scorecard([]).validation.accuracy == 1 / class_count
    scorecard = workspace.fit_scorecard([draw_bands(workspace)])
    assert scorecard.validation.accuracy > 0.8
    assert np.sum(scorecard.validation.confusion) == workspace.reserved.sum()
    assert len(scorecard.rules) == class_count


def test_validation_stays_at_chance_when_boxes_memorise_noise():
    fitted, validated = [], []
    for seed in range(4):
        workspace, models = make_workspace(2, 160, seed, is_null=True), []
        for x, y in ["ab", "cd", "ac", "bd", "ad", "bc"]:
            task = workspace.create_task(x, y)
            points = np.random.default_rng(seed).permutation(task.get_view()["points"])[:30].tolist()
            boxes = [
                {"label": int(label), "x": [px - 0.04, px + 0.04], "y": [py - 0.04, py + 0.04]}
                for px, py, label in points
            ]
            models.append(workspace.finish_drawing(task, boxes, 0))
        scorecard = workspace.fit_scorecard(models)
        fitted.append(1 - scorecard.error_count / scorecard.fitted_count)
        validated.append(scorecard.validation.accuracy)
    assert np.mean(fitted) > 0.7
    assert np.mean(validated) == pytest.approx(0.5, abs=0.08)


def test_reserved_labels_change_only_validation():
    workspace = make_workspace()
    labels = workspace.split.train_labels
    altered = ExpertWorkspace(workspace.split)
    altered.split = replace(
        altered.split, train_labels=np.where(workspace.reserved, (labels + 1) % 3, labels)
    )
    model = draw_bands(workspace)
    expected, actual = workspace.fit_scorecard([model]), altered.fit_scorecard([model])
    assert actual.rules == expected.rules
    assert np.array_equal(actual.error_mask, expected.error_mask)
    assert actual.validation.accuracy < 0.2
    task = workspace.create_task("a", "b")
    assert not workspace.reserved[np.r_[task.shown, task.validation, np.flatnonzero(actual.error_mask)]].any()


def test_board_marks_and_isolates_errors():
    workspace = make_workspace()
    scorecard, task = workspace.fit_scorecard([draw_bands(workspace)]), workspace.create_task("c", "d")
    board, errors = (workspace.build_board(task, scorecard, flag) for flag in (False, True))
    assert 0 < len(board["errors"]) == len(errors["plot"]["points"]) == scorecard.error_count
    expected_labels = [board["plot"]["points"][index][2] for index in board["errors"]]
    assert [label for *_, label in errors["plot"]["points"]] == expected_labels


def test_suggestions_follow_errors():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((2000, 5)), columns=list("abcde"))
    frame["class"] = np.where(frame.a < 0.4, 0, np.where((frame.c > 0.5) ^ (frame.d > 0.5), 1, 2))
    workspace = ExpertWorkspace(split_table(Table.from_frame(frame), "class", keep_leaks=True))
    box = {"label": 0, "x": [None, 1 / 3], "y": [None, None]}
    scorecard = workspace.fit_scorecard([workspace.finish_drawing(workspace.create_task("a", "b"), [box], 0)])
    assert set(workspace.suggest_pairs(scorecard)[0]) == {"c", "d"}


def test_create_task_rejects_region_without_rows():
    with pytest.raises(InputError):
        make_workspace().create_task("a", "b", [Condition("a", "b", Interval(2, 3), Interval(0, 1))])


def test_render_model_restores_drawn_boxes():
    workspace = make_workspace()
    task, boxes = workspace.create_task("a", "b"), [{"label": 2, "x": [0.2, 0.7], "y": [0.4, None]}]
    assert workspace.render_model(workspace.finish_drawing(task, boxes, 0))[1] == list(task.snap_boxes(boxes))


@pytest.mark.parametrize(
    ("drawn_by", "expected", "count"),
    [(None, "people", 1), ("researcher", "researcher", 1), ("pooled", "pooled", 2), ("mixed", "mixed", 2)],
)
def test_comparison_pools_researcher_only_on_request(drawn_by, expected, count):
    workspace = make_workspace()
    own = draw_bands(workspace)
    models = [own, replace(own, researcher=False), replace(own, researcher=False, simulated=True)]
    drawings = Drawings.load(Drawings.of(workspace.split, models).to_json())
    selected = ComparisonPlan(workspace.split, drawings, drawn_by=drawn_by).setup.drawings
    assert (selected.drawn_by, len(selected.models)) == (expected, count)
    assert DrawnModel.from_json(own.to_json()) == own


def test_verdict_accepts_nested_plot_of_one_class():
    workspace = make_workspace()
    region = Condition("a", "b", Interval(0, 0.1), Interval(0, 1))
    task = workspace.create_task("c", "d", [region])
    assert task.chance == 1
    nested = workspace.finish_drawing(task, [{"label": 0, "x": [0.2, 0.8], "y": [None, None]}], 1)
    drawings = Drawings.of(workspace.split, [draw_bands(workspace), nested])
    assert compute_verdict(workspace.split, drawings, "adaptive")["accuracy"]["crowd"] > 0.8
