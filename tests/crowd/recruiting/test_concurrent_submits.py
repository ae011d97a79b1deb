"""Concurrent submits in one study. Row locks exist only in the run on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from functools import partial

import pytest
from django.db import connection, transaction

from crowd.models import Participant, Payment, Recruitment, Study, Visit
from crowd.services.drawing_tasks import assign_first_task, submit_task
from crowd.services.exclusions import exclude_participant
from crowd.services.ledger import adjust_reward
from crowd.services.studies import delete_simulated_models
from models_app.models import Job, Pair, Problem, Round
from models_app.services.phis import simulate_models
from tests.support.drawing import run_concurrently
from tests.support.factories import make_study
from tests.support.recruiting import RecruitmentScenario, force_expire
from tests.support.studies import save_drawing, submit_drawing

VISIT_COUNT = 8
pytestmark = pytest.mark.usefixtures("transactional_db")


def start_visits(scenario, external_ids):
    visits = [scenario.start_visit({"pid": str(external_id)}) for external_id in external_ids]
    for visit in visits:
        assign_first_task(visit)
    return visits


def prepare_submits(visits):
    return [partial(submit_task, visit.key, *save_drawing(visit), 0) for visit in visits]


@contextmanager
def lock_rows(*models):
    with ExitStack() as stack:
        if connection.features.has_select_for_update:
            stack.enter_context(transaction.atomic())
            for model in models:
                list(model.objects.select_for_update(no_key=True))
        yield


@pytest.mark.parametrize("protocol", ["adaptive", "guided"])
def test_submits_do_not_wait_for_shared_rows(dataset, protocol):
    scenario = RecruitmentScenario(make_study(dataset, protocol=protocol, plots_per_visit=2))
    scenario.launch(places=VISIT_COUNT, id_parameter="pid", bonus=Decimal(0))
    visits = start_visits(scenario, range(VISIT_COUNT))
    for expected_stage in ("drawing", "finished"):
        submits = prepare_submits(visits)
        with ThreadPoolExecutor(1) as pool, lock_rows(Study, Problem, Pair, Round, Recruitment):
            screens = pool.submit(run_concurrently, submits).result(timeout=60)
        assert [screen["stage"] for screen in screens] == [expected_stage] * VISIT_COUNT
    assert Problem.objects.get().participant_model_count == 2 * VISIT_COUNT
    assert scenario.get_ledger() == [("reward", "due")] * VISIT_COUNT
    spending = scenario.get_spending()
    assert (spending.owed, spending.reserved) == (Decimal("1.50") * VISIT_COUNT, 0)


def test_submits_keep_counts_exclusions_rewards_and_rounds_exact(dataset):
    scenario = RecruitmentScenario(make_study(dataset, protocol="adaptive", plots_per_visit=1))
    scenario.launch(places=VISIT_COUNT, id_parameter="pid", bonus=Decimal(0))
    simulate_models(scenario.study.problem, 2)
    visits = start_visits(scenario, range(VISIT_COUNT))
    actions = [
        partial(delete_simulated_models, scenario.study),
        partial(exclude_participant, visits[0], "Careless"),
        partial(adjust_reward, scenario.recruitment, Decimal("1.00")),
    ]
    run_concurrently([*prepare_submits(visits), *actions])
    problem = Problem.objects.get()
    assert (problem.participant_model_count, problem.simulated_model_count) == (VISIT_COUNT, 0)
    assert [phi.task.visit for phi in problem.phis.exclude(exclusion="")] == visits[:1]
    assert [payment.amount for payment in Payment.objects.all()] == [1] * VISIT_COUNT
    assert [job.kind for job in Job.objects.active()] == ["plan_round"]


def test_visits_of_one_id_that_finish_concurrently_are_paid_once(dataset):
    scenario = RecruitmentScenario(make_study(dataset, plots_per_visit=2))
    scenario.launch(places=VISIT_COUNT, id_parameter="pid", bonus=Decimal(0))
    visits = []
    for _ in range(4):  # an expired visit does not block its ID, and resumes with its next save
        visits += start_visits(scenario, ["same"])
        submit_drawing(visits[-1])
        force_expire(visits[-1])
    submits = prepare_submits(visits)
    assert Participant.objects.filter(funds_reserved=True, visit__state=Visit.State.WORKING).count() == 4
    run_concurrently(submits)
    assert sorted(scenario.get_ledger()) == [("reward", "due")] + [("reward", "void")] * 3
