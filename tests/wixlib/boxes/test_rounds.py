from dataclasses import replace

import numpy as np
import pytest

from tests.wixlib.boxes.factories import (
    create_interaction_split,
    create_noise_split,
    create_split,
    hold_out_rows,
)
from wixlib.boxes import (
    Box,
    BoxScorecard,
    CurvePoint,
    Drawings,
    choose_pairs,
    generate_simulated_drawings,
    has_plateaued,
    plan_round,
    simulate_drawing,
)
from wixlib.boxes.conditions import RowSelector
from wixlib.boxes.rounds import MAX_DEPTH, MIN_NESTED_ROWS
from wixlib.boxes.simulation import restore_task, simulated_crowd

SPLIT = create_interaction_split()


@pytest.fixture(scope="module")
def drawings():
    return list(generate_simulated_drawings(SPLIT, "adaptive", choose_pairs(SPLIT, "adaptive"), 25))


def test_rounds_find_interaction_that_one_round_misses():
    a, b, c = np.random.default_rng(0).uniform(-1, 1, (3, 3000))
    split = hold_out_rows(create_split({"a": a, "b": b, "c": c}, (a > -0.4) ^ (b > -0.4) ^ (c > -0.4)), 2000)
    scorecards = (BoxScorecard(simulated_crowd(split, protocol, 25)) for protocol in ("adaptive", "guided"))
    adaptive, guided = (
        scorecard.fit(split.train, split.train_labels).score(split.heldout, split.heldout_labels)
        for scorecard in scorecards
    )
    assert adaptive > guided + 0.03


def test_nested_tasks_sample_only_rows_inside_conditions(drawings):
    nested = [drawing.model for drawing in drawings if drawing.model.conditions]
    assert nested
    for model in nested:
        task, mask = (
            restore_task(SPLIT, model, "adaptive", 0),
            RowSelector(SPLIT.train).select_rows(model.conditions),
        )
        assert mask[[*task.shown, *task.validation, *task.test]].all()
        assert mask.sum() >= MIN_NESTED_ROWS and len(model.conditions) <= MAX_DEPTH


def test_exported_drawings_replay_exactly_on_learnable_tasks(drawings):
    used = [drawing for drawing in drawings if drawing.model.used]
    loaded = Drawings.load(Drawings.of(SPLIT, [drawing.model for drawing in used]).to_json())
    for drawing, model in zip(used, loaded.models, strict=True):
        task = restore_task(SPLIT, model, "adaptive", 0)
        assert task.is_learnable and task.finish(drawing.boxes, simulated=True) == model


def test_goal_rejects_half_plot_box_and_admits_simulated_drawers(drawings):
    tasks = [restore_task(SPLIT, drawing.model, "adaptive", 0) for drawing in drawings]
    halves = [[Box(label, (0, 0.5), (0, 1))] for label in (0, 1)]
    assert np.mean([any(task.goal.passes(task.bar(half)) for half in halves) for task in tasks]) <= 0.15
    assert np.mean([simulate_drawing(task, seed) is not None for seed, task in enumerate(tasks)]) >= 0.8


def test_plan_round_ignores_heldout_rows_and_hidden_test_results(drawings):
    pool, models = choose_pairs(SPLIT, "adaptive"), [drawing.model for drawing in drawings[:10]]
    changed = replace(SPLIT, heldout_labels=1 - SPLIT.heldout_labels)
    expected = plan_round(SPLIT, pool, models, 2)
    assert expected.pairs and expected.point.drawing_count == 10
    assert plan_round(changed, pool, [replace(model, used=False) for model in models], 2) == expected


def test_repeated_drawings_reach_plateau(drawings):
    pool, models = choose_pairs(SPLIT, "adaptive"), [drawing.model for drawing in drawings[:5]]
    assert has_plateaued([plan_round(SPLIT, pool, models * count, 1).point for count in (4, 8)])


def test_noise_table_has_plots_that_can_be_finished():
    split = create_noise_split(0)
    pool = choose_pairs(split, "adaptive")
    assert len(pool) == 10
    assert len(list(generate_simulated_drawings(split, "adaptive", pool, 5))) >= 20


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        ([], False),
        ([0.6, 0.6], False),
        ([0.6, 0.6, 0.599], True),
        ([0.6, 0.6, 0.59], False),
        ([0.6, 0.5, 0.6, 0.51], True),
    ],
)
def test_has_plateaued_requires_twenty_drawings_without_improvement(losses, expected):
    assert has_plateaued([CurvePoint(10 * n, loss, 0.7) for n, loss in enumerate(losses, 1)]) == expected
