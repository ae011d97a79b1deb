import numpy as np
import pytest

from tests.wixlib.boxes.factories import create_edge_case_split, create_interaction_split
from wixlib.boxes import Box, Drawings, Plot, choose_pairs, generate_simulated_drawings, score_references
from wixlib.boxes.references import score_random_drawings
from wixlib.boxes.simulation import draw_randomly, sample_random_bounds, simulated_crowd


def get_p_value(references):
    null = references.null_statistics
    return (1 + (null <= references.statistic).sum()) / (1 + len(null))


@pytest.mark.parametrize(
    ("split", "x", "y"),
    [(create_edge_case_split(), "town", "gappy"), (create_interaction_split(class_count=5), "a", "b")],
)
def test_score_random_drawings_matches_task(split, x, y):
    task = Plot.of(split, x, y, "guided").task(0)
    bounds = sample_random_bounds((60, 4), np.random.default_rng(0))
    _, validation, test = score_random_drawings(task, bounds)
    for index, sides in enumerate(bounds.tolist()):
        boxes = [Box(task.get_majority_label(Box(0, *side)), *side) for side in sides]
        for counts, score in ((validation, task.bar(boxes)), (test, task.score_test(boxes))):
            assert counts[:, index].tolist() == [score.correct, score.covered]


@pytest.mark.parametrize(("protocol", "class_count"), [("adaptive", 2), ("guided", 2), ("adaptive", 3)])
def test_simulated_crowd_beats_random_crowds(protocol, class_count):
    split = create_interaction_split(class_count=class_count)
    references = score_references(split, simulated_crowd(split, protocol, 15), protocol)
    assert get_p_value(references) <= 0.05
    random_loss = np.mean([score.loss for score in references.random])
    assert max(references.crowd.loss, references.machine.loss) < random_loss
    drawn_gain, machine_gain, random_gain = references.gains.mean(axis=0)
    assert min(drawn_gain, machine_gain) > random_gain > 0


@pytest.mark.slow
def test_gated_random_crowds_in_rounds_have_uniform_p_values():
    p_values = []
    for seed in range(12):
        split = create_interaction_split(seed, row_count=900)
        pool = choose_pairs(split, "adaptive")
        drawings = generate_simulated_drawings(split, "adaptive", pool, 10, seed, draw=draw_randomly)
        crowd = Drawings.of(split, [drawing.model for drawing in drawings])
        p_values.append(get_p_value(score_references(split, crowd, "adaptive", seed)))
    assert sum(p <= 0.05 for p in p_values) <= 2 and np.mean(p_values) > 0.3
