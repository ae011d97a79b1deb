from functools import partial

import pytest
from django.db import transaction

from models_app.models import CounterStripe, Problem
from models_app.models.counters import STRIPE_COUNT, increment_counter
from tests.support.drawing import run_concurrently


@pytest.fixture
def problem(dataset):
    return Problem.objects.create(dataset=dataset, target="churn")


@pytest.mark.parametrize("start", [0, 5, STRIPE_COUNT, 1000])
def test_increment_counter_continues_from_initial_value(problem, start):
    CounterStripe.objects.create_counter(start, problem=problem, kind="issued")
    assert [increment_counter(problem.pk, "issued") for _ in range(40)] == list(range(start, start + 40))
    assert increment_counter(problem.pk, "issued", round_number=1) == 0
    assert CounterStripe.objects.sum_by_kind() == {"issued": start + 41}


def test_concurrent_increments_return_distinct_indices(transactional_db, problem):
    count = STRIPE_COUNT + 8
    indices = run_concurrently([transaction.atomic(partial(increment_counter, problem.pk, "issued"))] * count)
    assert len(set(indices)) == CounterStripe.objects.sum_by_kind()["issued"] == count
    while len(indices) <= max(indices):  # later calls return the indices that were skipped
        indices.append(increment_counter(problem.pk, "issued"))
    assert sorted(indices) == list(range(len(indices)))
