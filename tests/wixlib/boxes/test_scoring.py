import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from tests.wixlib.boxes.factories import (
    create_edge_case_split,
    create_split,
    find_smallest_box_naively,
    plot_boxes,
)
from wixlib.boxes import (
    MAX_BOXES,
    PROTOCOLS,
    BoxFeatures,
    Drawings,
    Goal,
    Plot,
    Score,
    get_protocol,
    parse_boxes,
)
from wixlib.boxes.protocols import compute_p_value
from wixlib.errors import InputError

SPLIT = create_edge_case_split()
columns = st.sampled_from(list(SPLIT.kinds))
tasks = st.builds(
    lambda x, y, protocol, seed: Plot.of(SPLIT, x, y, protocol).task(seed),
    columns,
    columns,
    st.sampled_from(list(PROTOCOLS)),
    st.integers(0, 9),
)
FULL_BOX = {"label": 1, "x": [None, None], "y": [None, None]}


def classify_points(task, boxes, rows):
    """Return (predicted label or None, true label) for each of `rows` at its plotted position."""
    snapped = [(box.label, box.x, box.y) for box in task.snap_boxes(boxes)]
    points = replace(task, shown=rows).get_view()["points"]
    return [((find_smallest_box_naively(snapped, x, y) or [None])[0], label) for x, y, label in points]


@given(tasks, plot_boxes)
@settings(max_examples=150)
@pytest.mark.slow
def test_score_matches_reference_on_plotted_points(task, boxes):
    model = task.finish(boxes)
    for rows, score in ((task.validation, task.bar(boxes)), (task.test, model)):
        covered = [
            predicted == label
            for predicted, label in classify_points(task, boxes, rows)
            if predicted is not None
        ]
        assert score.accuracy == (sum(covered) / len(covered) if covered else None)
        assert score.coverage == len(covered) / len(rows)


@given(tasks, plot_boxes.filter(len))
@settings(max_examples=300)
@pytest.mark.slow
def test_exported_model_contains_plotted_rows(task, boxes):
    model = replace(task.finish(boxes), used=True, accuracy=0.75)
    drawings = Drawings.load(json.dumps(Drawings.of(SPLIT, [model]).to_json(), allow_nan=False).encode())
    assert drawings.models == (model,)
    expected = [
        {None: 0, 0: -0.75, 1: 0.75}[predicted]
        for predicted, _ in classify_points(task, boxes, np.arange(400))
    ]
    assert BoxFeatures(drawings, "signed").fit_transform(SPLIT.train)[:, 0].tolist() == expected
    assert np.isfinite(BoxFeatures(drawings, "soft").fit_transform(SPLIT.train)).all()


@given(tasks, plot_boxes)
def test_snap_boxes_is_idempotent(task, boxes):
    snapped = task.snap_boxes(boxes)
    assert task.snap_boxes(json.loads(json.dumps([box.to_json() for box in snapped]))) == snapped


def test_score_prefers_smallest_box_and_counts_points_once():
    x = np.tile([0, 1, 1, 2], 100)
    task = Plot.of(create_split({"x": x}, x == 1), "x", "x", "guided").task(0)
    small_box = {"label": 1, "x": [0.5, 0.5], "y": [0.2, 0.3]}  # inside the middle tie, so it takes all of it
    background = FULL_BOX | {"label": 0}
    assert task.bar([background] * 3) == Score(0.5, 1.0, 128, 64)
    assert task.bar([background, small_box]) == task.bar([small_box, background]) == Score(1.0, 1.0, 128, 128)
    assert task.finish([small_box]).boxes[0].to_json()["x"] == [0.5, 1.5]


@pytest.mark.parametrize(
    ("protocol", "correct", "covered", "message"),
    [
        ("paper", 0, 0, "Draw a box around some points."),
        ("paper", 1, 1, ""),
        ("paper", 25, 50, "Get more than 50% of the covered points right."),
        ("guided", 29, 29, "Cover at least 30% of the points."),
        ("guided", 16, 30, ""),
        (
            "guided",
            1,
            2,
            "Get more than 50% of the covered points right, and cover at least 30% of the points.",
        ),
    ],
)
def test_goal_passes_above_thresholds(protocol, correct, covered, message):
    score = Score.from_counts(correct, covered, 100)
    goal = Plot.of(SPLIT, "smooth", "ties", protocol).task(0).goal
    assert goal.describe_shortfall(score) == message
    assert goal.passes(score) == (not message)


def test_goal_is_relative_to_machine_score_in_whole_percentages():
    assert Goal.from_machine_score(Score.from_counts(81, 90, 100), 0.5) == Goal(0.74, 0.65)
    assert Goal.from_machine_score(Score.from_counts(30, 40, 100), 0.25) == Goal(0.55, 0.32)


@pytest.mark.parametrize(("covered", "expected"), [(50, 0.65), (72, 0.73), (95, 0.65)])
def test_goal_excludes_blind_box_only_if_machine_still_passes(covered, expected):
    machine, blind = Score.from_counts(81, 90, 100), Score.from_counts(covered, covered, 100)
    assert Goal.from_machine_score(machine, 0.5, [blind]).min_coverage == expected


@given(st.integers(1, 3000), st.floats(0, 1), st.integers(2, 8))
def test_p_value_matches_exact_binomial_test(covered, fraction, class_count):
    correct = round(covered * fraction)
    exact = binomtest(correct, covered, 1 / class_count, alternative="greater").pvalue
    assert compute_p_value(correct, covered, 1 / class_count) == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize(("protocol", "expected"), [("guided", False), ("paper", True)])
def test_hidden_test_does_not_apply_to_paper_protocol(protocol, expected):
    task = Plot.of(SPLIT, "smooth", "smooth", protocol).task(0)
    boxes = [{"label": 1, "x": [0.5, None], "y": [None, None]}]
    assert task.finish(boxes).used
    assert replace(task, test=task.test[task.plot.rows[2, task.test] == 0]).finish(boxes).used == expected
    assert not replace(task, goal=Goal(1, 1)).finish(boxes).used
    assert not task.finish([]).used


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_bonus_requires_test_accuracy_and_coverage(protocol):
    x = np.arange(400)
    task = Plot.of(create_split({"x": x}, x >= 200), "x", "x", protocol).task(0)
    wide, narrow = ([{"label": 1, "x": [low, None], "y": [None, None]}] for low in (0.4, 0.9))
    assert task.earns_bonus(wide, 0.7) and not task.earns_bonus(wide, 0.95)
    assert task.score_test(narrow).accuracy == 1 and not task.earns_bonus(narrow, 0.7)


def test_task_rejects_label_beyond_its_classes():
    with pytest.raises(InputError, match="must be 0 or 1"):
        Plot.of(SPLIT, "smooth", "ties", "guided").task(0).bar([FULL_BOX | {"label": 2}])


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        (FULL_BOX, "must be a list"),
        ([FULL_BOX] * (MAX_BOXES + 1), "at most 30"),
        ([FULL_BOX, 3], "Box 2 must be an object"),
        *(([FULL_BOX | {"label": label}], "unknown class") for label in (8, -1, True, "1", None, 1.0, [])),
        *(
            ([FULL_BOX | {"y": span}], "finite number or null")
            for span in ([float("nan"), 1], [0, float("inf")], [0], None, ["0", 1], [0, 10**400], [False, 1])
        ),
        ([FULL_BOX | {"x": [0.6, 0.4]}], "inverted"),
        ([FULL_BOX | {"x": [20, 35]}], "outside the plot"),
    ],
)
def test_parse_boxes_rejects_malformed_input(boxes, message):
    with pytest.raises(InputError, match=message):
        parse_boxes(boxes)


def test_parse_boxes_opens_sides_at_plot_edge():
    assert parse_boxes([{"label": 1, "x": [-3, 1], "y": [0, 1.2]}])[0].to_json() == FULL_BOX


def test_get_protocol_rejects_unknown_name():
    with pytest.raises(InputError, match="adaptive or guided or paper"):
        get_protocol("best")
