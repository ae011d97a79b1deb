"""Stopping a launched recruitment when more drawings stop helping."""

import pytest

from crowd.models import Study
from crowd.services.reconciliation import reconcile_recruitments
from crowd.services.study_states import open_study
from crowd.testing.rehearsal import simulate_visit
from tests.support.factories import make_study, run_pending_jobs

pytestmark = [pytest.mark.recruiters, pytest.mark.slow]


@pytest.fixture
def study(study, dataset):
    """Depends on the base fixture, which grants the permission to spend money."""
    return make_study(dataset, protocol="adaptive", plots_per_visit=3, stop_at_plateau=True)


def test_plateau_stops_recruiting_and_pays_started_participant(platform):
    study = platform.study
    platform.launch(places=40)
    started = platform.accept_task()
    started.visit = platform.start_visit(started.query)
    for _ in range(35):
        participant = platform.accept_task()
        participant.visit = platform.start_visit(participant.query)
        simulate_visit(participant.visit, minutes=5)
        platform.submit(participant)
        run_pending_jobs()
        study.refresh_from_db()
        if study.state != Study.State.OPEN:
            break
    assert study.state == Study.State.PAUSED and study.plateau_paused_at
    reconcile_recruitments()
    assert platform.count_free_slots() == 0

    simulate_visit(started.visit, minutes=5)
    platform.submit(started)
    reconcile_recruitments()
    assert platform.get_transfers(started)[0] == ("reward", "1.50")
    assert platform.get_spending().paid_participant_count == study.visits.count() < 40

    open_study(study)
    reconcile_recruitments()
    assert platform.count_free_slots() == 40 - study.visits.count()
