from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.wixlib.boxes.factories import create_edge_case_split, create_noise_split, create_split
from wixlib.boxes import (
    PROTOCOLS,
    BoxFeatures,
    Drawings,
    Plot,
    choose_pairs,
    generate_simulated_drawings,
    random_like,
    simulate_crowd,
    simulate_drawing,
)
from wixlib.boxes.simulation import select_best_random_boxes


def simulate_drawings(split, protocol="guided", count=20):
    return Drawings.of(split, simulate_crowd(split, protocol, choose_pairs(split, protocol), count, seed=1))


@pytest.fixture(scope="module")
def xor_split():
    x, y = np.random.default_rng(0).normal(size=(2, 2000))
    return create_split({"x": x, "y": y}, (x > 0) ^ (y > 0))


def test_simulation_finds_planted_pattern_with_varied_skill(xor_split):
    drawings = simulate_drawings(xor_split, count=40)
    accuracies = [model.accuracy for model in drawings.models]
    assert len(accuracies) == 40 and drawings.drawn_by == "simulated"
    assert np.mean(accuracies) > 0.85 and np.ptp(accuracies) > 0.08
    votes = BoxFeatures(drawings, "signed").fit_transform(xor_split.train).sum(axis=1)
    assert np.mean((votes > 0) == xor_split.train_labels) > 0.95


def test_simulation_uses_only_participant_interface(xor_split):
    task = Plot.of(xor_split, "x", "y", "guided").task(3)
    public_task = SimpleNamespace(
        get_view=task.get_view,
        bar=task.bar,
        snap_boxes=task.snap_boxes,
        goal=task.goal,
    )
    boxes = simulate_drawing(public_task, 7)
    assert boxes == simulate_drawing(task, 7) != simulate_drawing(task, 8)
    assert task.goal.passes(task.bar(boxes))


def test_simulation_is_prefix_stable_and_replayable():
    split = create_edge_case_split()
    pairs = choose_pairs(split, "guided")
    few, many = (list(generate_simulated_drawings(split, "guided", pairs, count, 4)) for count in (5, 15))
    assert many[: len(few)] == few
    assert sum(drawing.model.used for drawing in many) == 15
    for drawing in few:
        pair = pairs[drawing.pair_index]
        task = Plot.of(split, pair.x, pair.y, "guided").task(drawing.task_seed)
        assert task.finish(drawing.boxes, simulated=True) == drawing.model


def test_random_like_matches_box_counts_with_lower_accuracy(xor_split):
    drawn = simulate_drawings(xor_split)
    control = random_like(drawn, xor_split, "guided", seed=0)
    assert [(m.x, m.y, len(m.boxes)) for m in control.models] == [
        (m.x, m.y, len(m.boxes)) for m in drawn.models
    ]
    assert control.drawn_by == "simulated"
    assert np.mean([m.accuracy for m in control.models]) < np.mean([m.accuracy for m in drawn.models]) - 0.1
    assert control == random_like(drawn, xor_split, "guided", 0) != random_like(drawn, xor_split, "guided", 1)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_simulation_is_independent_of_heldout_rows(protocol):
    split, other = create_edge_case_split(), create_edge_case_split(seed=1)
    changed = replace(split, heldout=other.train, heldout_labels=other.train_labels)
    assert simulate_drawings(split, protocol).to_json() == simulate_drawings(changed, protocol).to_json()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_simulation_handles_tiny_single_column_table(protocol):
    split = create_split({"x": np.arange(24)}, np.arange(24) >= 12)
    drawings = simulate_drawings(split, protocol, 5)
    assert drawings.columns == ["x"]
    votes = BoxFeatures(drawings, "signed").fit_transform(split.train).sum(axis=1)
    assert votes[0] < 0 < votes[-1]


@pytest.mark.parametrize(("protocol", "min_rate", "max_rate"), [("guided", 0, 0.05), ("paper", 0.85, 1)])
@pytest.mark.slow
def test_acceptance_rate_of_validation_overfitting_on_noise(protocol, min_rate, max_rate):
    used = []
    for seed in range(20):
        split, rng = create_noise_split(seed), np.random.default_rng(seed)
        for pair in choose_pairs(split, protocol, count=15):
            task = Plot.of(split, pair.x, pair.y, protocol).task(int(rng.integers(10**6)))
            used.append(task.finish(select_best_random_boxes(task, 20, rng)).used)
    assert min_rate <= np.mean(used) <= max_rate


@pytest.mark.slow
def test_hidden_test_rejects_most_simulated_drawings_on_noise():
    used = []
    for seed in range(10):
        split = create_noise_split(seed, column_count=40)
        drawings = generate_simulated_drawings(split, "guided", choose_pairs(split, "guided"), 10, seed)
        used += [drawing.model.used for drawing in drawings]
    assert len(used) > 200 and np.mean(used) <= 0.06
