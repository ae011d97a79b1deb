"""Assigning, saving, submitting and giving up tasks, and the edit log."""

import json
from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from crowd.drawing.edits import append_edits, replay
from crowd.models import DrawingTask, Visit
from models_app.models import Phi
from tests.support.drawing import FULL_BOX, LEFT_BOX, RIGHT_BOX, DrawingSession, run_concurrently
from tests.support.factories import make_study
from wixlib.boxes import Task, get_pair_index

DRAWINGS = st.lists(st.lists(st.sampled_from([LEFT_BOX, RIGHT_BOX, FULL_BOX]), max_size=5), max_size=6)


def replay_boxes(task):
    return [edit["boxes"] for edit in replay(task)]


def test_visit_yields_one_model_per_plot_and_stable_code(session):
    assert (session.screen["done"], session.screen["plots"]) == (0, 2)
    session.save_passing_drawing()
    task = session.task
    score = session.score(task.boxes).json()
    assert session.submit().json()["done"] == 1
    code = session.complete_visit()
    task.refresh_from_db()
    assert code == session.visit.code == session.screen["ending"]["code"] is not None
    assert (task.phi.boxes, task.phi.simulated, task.bar_accuracy) == (task.boxes, False, score["accuracy"])
    assert Phi.objects.count() == 2


def test_simulated_visit_creates_simulated_models(session):
    Visit.objects.update(simulated=True)
    session.complete_task()
    assert Phi.objects.get().simulated


def test_submit_rejects_failing_drawing_with_score_message(session):
    session.save([FULL_BOX])
    score, response = session.score([FULL_BOX]).json(), session.submit()
    assert (score["accuracy"], score["coverage"], score["passes"]) == (0.5, 1, False)
    assert (response.status_code, response.json()["error"]["message"]) == (409, score["missing"])
    assert not Phi.objects.exists()


@pytest.mark.parametrize("completed_count", [0, 1])
def test_concurrent_submits_create_one_model(transactional_db, session, completed_count):
    for _ in range(completed_count):
        session.complete_task()
    session.save_passing_drawing()
    responses = run_concurrently([partial(session.submit, session.task)] * 50)
    assert [response.status_code for response in responses] == [200] * 50
    screens = [(response.json()["done"], response.json()["ending"]) for response in responses]
    assert screens == [(completed_count + 1, session.screen["ending"])] * 50
    assert (Phi.objects.count(), DrawingTask.objects.count()) == (completed_count + 1, 2)


def test_gate_result_is_not_visible_to_participant(session, monkeypatch):
    finish = Task.finish

    def fail_gate(*args, **kwargs):
        return replace(finish(*args, **kwargs), accuracy=0.123456, used=False)

    monkeypatch.setattr(Task, "finish", fail_gate)
    assert session.complete_visit()
    assert list(Phi.objects.values_list("used", "accuracy")) == [(False, 0.123456)] * 2
    assert not any("0.123456" in body or "used" in body for body in session.response_bodies)


def test_give_up_requires_minimum_time_and_edits(session):
    assert "try this plot for" in session.give_up().json()["error"]["message"]
    first_task = session.task
    DrawingTask.objects.update(opened_at=timezone.now() - timedelta(seconds=30))
    session.save([LEFT_BOX], [])
    assert "1 more to go" in session.give_up().json()["error"]["message"]
    session.save([LEFT_BOX])
    screen = session.give_up().json()
    repeated_screen = session.request("post", f"tasks/{first_task.pk}/give-up/", {}).json()
    assert screen["done"] == 0
    assert repeated_screen["task"]["id"] == screen["task"]["id"] != first_task.pk
    assert session.submit(first_task).status_code == 409


@pytest.mark.parametrize(
    ("pair_count", "swap_count", "skip_count"), [(10, 3, 5), (6, 1, 5), (5, 0, 5), (2, 0, 2), (1, 0, 1)]
)
def test_giving_up_every_task_yields_code_without_repeated_pair(dataset, pair_count, swap_count, skip_count):
    session = DrawingSession.start(
        make_study(dataset, pair_count=pair_count, effort_seconds=0, effort_edits=0)
    )
    can_swap = []
    while task := session.screen["task"]:
        can_swap.append(task["can_swap"])
        session.give_up()
    assert can_swap == [True] * swap_count + [False] * skip_count
    assert len(set(session.visit.tasks.values_list("pair", flat=True))) == swap_count + skip_count
    assert session.screen["ending"]["code"]


def test_assignment_spreads_tasks_over_ranked_pairs(study):
    ranks = [DrawingSession.start(study).task.pair.rank for _ in range(20)]
    assert ranks == [get_pair_index(study.problem.pairs.count(), index, seed=0) for index in range(20)]
    assert len(set(ranks)) > 5


def test_save_stores_resent_edits_once(session):
    session.save([LEFT_BOX], base=0)
    assert session.save([LEFT_BOX], [LEFT_BOX, RIGHT_BOX], base=0).json() == {"revision": 2}
    assert session.save([LEFT_BOX], base=0).json() == {"revision": 2}  # the first request, delayed
    assert session.screen["task"]["boxes"] == [LEFT_BOX, RIGHT_BOX]
    assert replay_boxes(session.task) == [[LEFT_BOX], [LEFT_BOX, RIGHT_BOX]]


def test_stale_tab_can_neither_save_nor_submit(session):
    stale_task = session.task
    session.save_passing_drawing()
    boxes = session.task.boxes
    for response in (
        session.save([RIGHT_BOX], editor="other", base=0),
        session.submit(stale_task),
        session.save([], base=7),
    ):
        assert (response.status_code, "another tab" in response.text) == (409, True)
    assert session.task.boxes == boxes
    assert session.save([RIGHT_BOX], editor="other", base=1).json() == {"revision": 2}


def test_concurrent_saves_from_different_tabs_accept_one(transactional_db, session):
    saves = [partial(session.save, [LEFT_BOX] * count, editor=f"tab{count}", base=0) for count in range(1, 9)]
    statuses = [response.status_code for response in run_concurrently(saves)]
    assert sorted(statuses) == [200] + [409] * 7
    assert replay_boxes(session.task) == [[LEFT_BOX] * (statuses.index(200) + 1)]


def test_save_rejects_submitted_task(session):
    task = session.task
    session.complete_task()
    body = {"editor": "tab", "base": 1, "edits": [{"seconds": 0, "boxes": []}]}
    assert session.request("put", f"tasks/{task.pk}/drawing/", body).status_code == 409
    task.refresh_from_db()
    assert task.boxes == task.phi.boxes != []


def test_task_seconds_are_monotonic_and_bounded_by_age(session):
    DrawingTask.objects.update(opened_at=timezone.now() - timedelta(seconds=1000))
    session.save([LEFT_BOX], seconds=12.34)
    session.save([RIGHT_BOX], seconds=5)
    assert session.task.seconds == 12.3
    assert [edit["seconds"] for edit in replay(session.task)] == [12.3, 12.3]
    session.save(seconds=99_999)
    assert 1000 <= session.task.seconds < 2000


@given(st.lists(DRAWINGS, max_size=4))
def test_replay_returns_every_edit(batches):
    task = DrawingTask()
    for batch in filter(None, batches):
        log = append_edits(task.edits, task.boxes, [{"seconds": 1, "boxes": boxes} for boxes in batch])
        task.edits, task.boxes = json.loads(json.dumps(log)), batch[-1]
    assert replay_boxes(task) == [boxes for batch in batches for boxes in batch]


def test_append_edits_stores_only_changed_box():
    edit = {"seconds": 2, "boxes": [LEFT_BOX] * 10 + [RIGHT_BOX] + [LEFT_BOX] * 19}
    log = append_edits({}, [LEFT_BOX] * 30, [edit])
    assert log == {"format": 1, "steps": [[2, 10, 1, [1, 0.5, None, 0.25, 0.75]]]}


def test_full_log_stops_growing_and_replay_ends_on_final_drawing():
    edits = [{"seconds": index, "boxes": [[LEFT_BOX, RIGHT_BOX][index % 2]] * 30} for index in range(2000)]
    log = append_edits({}, [], edits)
    assert append_edits(log, [RIGHT_BOX] * 30, edits) == log
    assert len(json.dumps(log)) < 100_000
    assert replay_boxes(DrawingTask(edits=log, boxes=[FULL_BOX]))[-1] == [FULL_BOX]
