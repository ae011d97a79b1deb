"""The bonus, which is judged on test rows at submission."""

from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from crowd.models import DrawingTask, Payment, Recruitment
from crowd.services.drafts import save_draft
from crowd.services.recruitments import launch_recruitment
from models_app.selectors.problems import get_task
from tests.support.drawing import FULL_BOX, DrawingSession, get_entry_path, update_study
from tests.support.factories import make_dataset, make_study
from wixlib.boxes import PROTOCOLS, Plot, choose_pairs
from wixlib.boxes.protocols import HIDDEN_TEST_ALPHA
from wixlib.tables import Table, split_table


def launch_study(study, bonus_bar, plot_count=1):
    update_study(study, plots_per_visit=plot_count, effort_seconds=0, effort_edits=0)
    pay = {"reward": Decimal("1.00"), "bonus": Decimal("0.25"), "bonus_bar": bonus_bar}
    draft = save_draft(study, study.owner, "open_link", places=40, minutes=5, **pay)
    launch_recruitment(draft, study.owner, confirm_budget=draft.budget, link="http://127.0.0.1/")
    study.refresh_from_db()


def get_ledger():
    return sorted(Payment.objects.values_list("kind", "amount"))


def make_noise_frame(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((1200, 7)), columns=list("abcdefg"))
    return frame.assign(churn=rng.choice(["no", "yes"], len(frame)))


def select_boxes_by_probing(get_accuracy):
    """Keep each labelled grid cell that scores above chance on its own, which takes 50 calls."""
    spans = [[index / 5, (index + 1) / 5] for index in range(5)]
    candidates = [{"label": label, "x": x, "y": y} for x in spans for y in spans for label in (0, 1)]
    return [box for box in candidates if (get_accuracy([box]) or 0) > 0.5]


def fetch_accuracy(session, path, boxes):
    return session.request("post", path, {"boxes": boxes}).json()["accuracy"]


def make_noise_study(owner, protocol):
    dataset = make_dataset(owner, make_noise_frame(0))
    return make_study(dataset, protocol=protocol, pair_count=20)  # an adaptive pair repeats its rows


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("bonus_bar", "expected"), [(60, True), (100, False)])
def test_bonus_result_follows_each_submission_and_is_paid(client, dataset, protocol, bonus_bar, expected):
    study = make_study(dataset, protocol=protocol)
    launch_study(study, bonus_bar, plot_count=2)
    assert "dots that the score bars never count" in client.get(get_entry_path(study)).text
    session = DrawingSession.start(study)
    assert session.screen["bonus_result"] is None
    for _ in range(2):
        task = session.task
        result = session.complete_task()["bonus_result"]
        task.refresh_from_db()
        assert (result["earned"], task.earned_bonus) == (expected, expected)
        assert f"{int(100 * task.phi.accuracy + 1e-9)}%" in result["message"]
    assert get_ledger() == [("bonus", Decimal("0.50"))] * expected + [("reward", Decimal("1.00"))]


def test_bonus_needs_coverage_under_paper_protocol(dataset):
    launch_study(study := make_study(dataset, protocol="paper"), bonus_bar=51)
    session = DrawingSession.start(study)
    session.save_passing_drawing()
    sample = get_task(session.task.pair, session.task.seed)
    session.save(
        next(
            [box]
            for box in session.task.boxes
            if sample.goal.passes(sample.bar([box]))
            and (score := sample.score_test([box])).accuracy == 1
            and score.coverage < 0.3
        )
    )
    result = session.submit().json()["bonus_result"]
    assert not result["earned"] and "it covered" in result["message"]


def test_study_launched_with_bar_rule_keeps_its_terms(client, study):
    launch_study(study, bonus_bar=60)
    Recruitment.objects.update(bonus_uses_test_rows=False)
    assert "with the accuracy bar at 60% or more" in client.get(get_entry_path(study)).text
    session = DrawingSession.start(study)
    assert session.complete_task()["bonus_result"] is None
    assert DrawingTask.objects.get().earned_bonus is None
    assert get_ledger() == [("bonus", Decimal("0.25")), ("reward", Decimal("1.00"))]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_giving_up_on_every_plot_reaches_paid_ending(researcher, protocol):
    launch_study(study := make_noise_study(researcher, protocol), bonus_bar=70, plot_count=2)
    session = DrawingSession.start(study)
    while (screen := session.give_up().json())["task"]:
        pass
    assert screen["ending"]["code"] and get_ledger() == [("reward", Decimal("1.00"))]


@pytest.mark.slow
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_probing_score_endpoint_on_noise_rarely_earns_bonus(researcher, protocol):
    """Twenty plots of one table can show only a gross failure. The next test measures the rate."""
    bonus_bar, plot_count = 52, 20
    launch_study(study := make_noise_study(researcher, protocol), bonus_bar)
    for _ in range(plot_count):
        session = DrawingSession.start(study)
        path = f"tasks/{session.task.pk}/score/"
        session.save(select_boxes_by_probing(partial(fetch_accuracy, session, path)))
        assert session.submit().status_code == 200
    assert DrawingTask.objects.filter(bar_accuracy__gte=bonus_bar / 100).count() >= 0.9 * plot_count
    assert Payment.objects.filter(kind="bonus").count() <= binom.isf(0.01, plot_count, HIDDEN_TEST_ALPHA)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_probing_earns_bonus_on_at_most_5_percent_of_noise_plots(protocol):
    outcomes = []
    for seed in range(30):
        split = split_table(
            Table.from_frame(make_noise_frame(seed)),
            "churn",
            protocol=protocol,
            group_column="none",
            time_column="none",
        )
        for index, pair in enumerate(choose_pairs(split, protocol, count=10)):
            task = Plot.of(split, pair.x, pair.y, protocol).restore_task(pair.task, index)
            boxes = select_boxes_by_probing(lambda boxes, task=task: task.bar(boxes).accuracy)
            outcomes.append(task.earns_bonus(boxes, 0.52))
    assert len(outcomes) == 300 and np.mean(outcomes) <= 0.05


def test_adaptive_board_shows_goal_that_submission_enforces(dataset):
    session = DrawingSession.start(make_study(dataset, protocol="adaptive"))
    board, sample = session.screen["board"], get_task(session.task.pair, session.task.seed)
    assert 0.5 < board["min_accuracy"] < sample.machine_score.accuracy
    assert 0.3 < board["min_coverage"] < sample.machine_score.coverage
    session.save([FULL_BOX])
    assert f"more than {board['min_accuracy']:.0%}" in session.submit().json()["error"]["message"]
    session.save([box.to_json() for box in sample.machine_boxes])
    assert session.submit().status_code == 200
