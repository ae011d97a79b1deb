"""Simulated studies, and the power that is estimated from them."""

import numpy as np
import pytest

from tests.wixlib.boxes.factories import create_interaction_split, create_noise_split, hold_out_rows
from wixlib.boxes import choose_pairs, simulate_drawing
from wixlib.errors import InputError
from wixlib.studies import power
from wixlib.studies.conditions import compare_conditions
from wixlib.studies.simulation import Design, SimulatedStudy


@pytest.fixture(scope="module")
def split():
    return create_interaction_split()


def test_simulated_study_assigns_blocks_and_limits_points(split):
    calls = []

    def draw(task, seed, ability):
        calls.append((len(task.shown), ability))
        return simulate_drawing(task, seed, ability)

    design = Design({"all": None, "few": 40}, plot_count=3)
    study = SimulatedStudy(split, "adaptive", choose_pairs(split, "adaptive"), design, draw=draw)
    study.add_blocks(3)
    conditions = [run.condition for run in study.participants]
    assert [set(conditions[index : index + 2]) for index in (0, 2, 4)] == [{"all", "few"}] * 3
    for run in study.participants:
        point_counts, abilities = zip(*(calls.pop(0) for _ in run.scores), strict=True)
        assert (max(point_counts) <= 40, len(set(abilities))) == (run.condition == "few", 1)
    for name, sequence in study.sequences.items():
        own = [drawing for run in study.participants if run.condition == name for drawing in run.drawings]
        assert [planned.point.drawing_count for planned in sequence.rounds] == [5]
        assert all(drawing.round in (None, *sequence.rounds) for drawing in own)


def test_simulated_study_counts_plots_given_up(split):
    design = Design({"": None}, plot_count=2)
    study = SimulatedStudy(split, "guided", choose_pairs(split, "guided"), design, draw=lambda *_: None)
    study.add_blocks()
    assert (study.task_count, study.get_skills()) == (5, {"": [0]})


@pytest.mark.slow
def test_condition_power_matches_fresh_studies(split):
    pool, design = choose_pairs(split, "guided", count=3), Design({"a": None, "b": None}, plot_count=1)
    fresh = SimulatedStudy(split, "guided", pool, design, seed=1)
    fresh.add_blocks(120)
    first, second = map(np.array, fresh.get_skills().values())
    difference, rng = first.std(), np.random.default_rng(0)
    curve = power.estimate_condition_power(split, "guided", pool, design, difference)
    studies = [{"a": rng.choice(first, 10) + difference, "b": rng.choice(second, 10)} for _ in range(200)]
    actual = np.mean([compare_conditions(study)["clear"] for study in studies])
    assert curve.powers[curve.participant_counts.index(20)] == pytest.approx(actual, abs=0.1)
    assert 0.3 < actual < 0.8


@pytest.mark.slow
def test_verdict_power_grows_with_difference_and_size(split, monkeypatch):
    monkeypatch.setattr(power, "MAX_DRAWINGS", 12)
    arguments = split, "adaptive", choose_pairs(split, "adaptive"), Design({"": None}, plot_count=5)
    null, large = (power.estimate_verdict_power(*arguments, difference) for difference in (0, 0.5))
    assert max(null.powers) < 0.1 < large.powers[0] < large.powers[-1]


def test_verdict_power_rejects_table_without_signal(monkeypatch):
    monkeypatch.setattr(power, "MAX_DRAWINGS", 10)
    split = hold_out_rows(create_noise_split(0), 1000)
    with pytest.raises(InputError, match="cannot be estimated"):
        power.estimate_verdict_power(
            split, "guided", choose_pairs(split, "guided"), Design({"": None}, 5), 0.3
        )


def test_power_curve_rounds_required_count_up_to_blocks():
    curve = power.PowerCurve([12, 30, 60], [0.3, 0.6, 0.9], 180, 0, block_size=3)
    assert [curve.get_required_count(value) for value in (0.2, 0.8, 0.95)] == [12, 51, None]
