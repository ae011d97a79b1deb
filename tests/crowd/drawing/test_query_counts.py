"""The number of statements in the requests that every participant repeats."""

from contextlib import contextmanager

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from crowd.services.drawing_tasks import save_edits, submit_task
from models_app.errors import ConflictError
from models_app.selectors.problems import get_pair
from models_app.services.phis import score_phi
from tests.support.drawing import update_study
from tests.support.factories import make_study
from tests.support.studies import save_drawing, start_visit, submit_drawing


@contextmanager
def assert_max_statements(max_count):
    with CaptureQueriesContext(connection) as queries:
        yield
    statements = [query["sql"] for query in queries if "SAVEPOINT" not in query["sql"]]
    assert len(statements) <= max_count, "\n".join(statements)


@pytest.mark.parametrize("protocol", ["adaptive", "guided"])
def test_save_and_submit_have_bounded_statement_counts(dataset, protocol):
    study = make_study(dataset, protocol=protocol, plots_per_visit=3)
    visit = start_visit(study)
    submit_drawing(visit)
    for pair in study.problem.pool:
        get_pair(study.problem, pair.pk)
    for max_count, expected_stage in ((13, "drawing"), (13, "finished")):
        task_id, revision = save_drawing(visit)
        with assert_max_statements(2):
            save_edits(visit.key, task_id, "tab", revision, [], 1, {"mouse": 1})
        with assert_max_statements(max_count):
            assert submit_task(visit.key, task_id, revision, 1)["stage"] == expected_stage


def test_submit_reads_current_settings(study):
    visit = start_visit(study)
    submit_drawing(visit)
    update_study(study, effort_edits=77)
    assert submit_task(visit.key, *save_drawing(visit), 0)["task"]["effort_edits"] == 77


def test_save_during_a_submit_is_not_submitted_with_the_earlier_score(study, monkeypatch):
    """A submit scores the saved drawing before it takes the lock."""
    visit = start_visit(study)
    task_id, revision = save_drawing(visit)

    def score_and_save(pair, seed, boxes, simulated):
        edit = {"seconds": 2, "boxes": [box.to_json() for box in boxes[::-1]]}
        save_edits(visit.key, task_id, "tab", revision, [edit], 2)
        return score_phi(pair, seed, boxes, simulated)

    monkeypatch.setattr("crowd.services.drawing_tasks.score_phi", score_and_save)
    with pytest.raises(ConflictError, match="another tab"):
        submit_task(visit.key, task_id, revision + 1, 1)
    assert not study.problem.phis.exists()
