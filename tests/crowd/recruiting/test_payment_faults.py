"""1,000 assignments under lost responses, throttling, two reconcilers and processes killed mid-payment.

Bonuses are delayed, and both studies fill and are refilled after rejections.
"""

import json
import random
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from decimal import Decimal

import pytest
from django.db import connection, transaction

from crowd.models import Payment, Submission
from crowd.services.payments import settle_payment
from crowd.services.reconciliation import reconcile_recruitments
from crowd.services.reviews import review_submission
from crowd.testing.server import FAULT_NAMES, Faults
from tests.support.factories import make_study
from tests.support.paths import PROJECT_ROOT
from tests.support.recruiting import FEEDBACK, ProlificScenario, advance_hours, force_finish
from tests.support.site import wait_until

pytestmark = [
    pytest.mark.recruiters,
    pytest.mark.slow,
    pytest.mark.django_db(transaction=True),
    pytest.mark.timeout(900),
]

ASSIGNMENT_COUNTS = {"mturk": 600, "prolific": 400}
BEHAVIOR_WEIGHTS = {"honest": 82, "returns": 6, "never_submits": 4, "copies_answer": 5, "forges_ids": 3}


@contextmanager
def run_two_reconcilers(settings, crash_counts):
    arguments = [str(connection.settings_dict["NAME"]), json.dumps(settings.WIXLIB_RECRUITERS)]
    options = {"cwd": PROJECT_ROOT, "text": True} | dict.fromkeys(
        ("stdin", "stdout", "stderr"), subprocess.PIPE
    )
    command = [sys.executable, "-m", "tests.crowd.recruiting.crashing_reconciler"]
    processes = [subprocess.Popen([*command, seed, *arguments], **options) for seed in "12"]
    try:
        yield
    finally:
        outputs = [process.communicate() for process in processes]
    for stdout, stderr in outputs:
        assert stderr == ""
        crash_counts.update(stdout.split())


def send_participant(scenario, rng, expected_transfers):
    """Return whether the participant submitted on the platform."""
    behavior = rng.choices(list(BEHAVIOR_WEIGHTS), list(BEHAVIOR_WEIGHTS.values()))[0]
    if behavior == "forges_ids":
        with scenario.fake.lock:
            query = scenario.build_query(scenario.fake.generate_participant_id(), "INVENTED")
        force_finish(scenario.start_visit(query))
        return False
    if behavior == "copies_answer":
        scenario.submit(scenario.accept_task(), scenario.last_answer)
        return True
    accuracies = [rng.choice([0.6, 0.8]) for _ in range(2)]
    participant = scenario.accept_task() if behavior == "returns" else scenario.complete_task(accuracies)
    if behavior != "honest":
        with scenario.fake.lock:
            scenario.fake.return_assignment(participant.assignment_id)
        return False
    scenario.last_answer = scenario.get_answer(scenario.submit(participant))
    expected_transfers[participant.external_id, "reward", Decimal("1.50")] = 1
    if bonus_count := accuracies.count(0.8):
        expected_transfers[participant.external_id, "bonus", Decimal("0.30") * bonus_count] = 1
    return True


def are_all_submissions_imported():
    submissions = Submission.objects.filter(status__in=("submitted", "approved"))
    return submissions.count() == sum(ASSIGNMENT_COUNTS.values())


def are_all_payments_attempted():
    is_pending = Payment.objects.filter(state__in=("due", "processing")).exists()
    return are_all_submissions_imported() and not is_pending


def count_free_slots(scenario):
    with scenario.fake.lock:
        return scenario.count_free_slots()


def test_finished_participants_are_paid_exactly_once(mturk, fake_platforms, settings, zero_doubt_seconds):
    prolific = ProlificScenario(make_study(mturk.study.problem.dataset, plots_per_visit=2), fake_platforms[1])
    scenarios, rng, crash_counts = [mturk, prolific], random.Random(5), Counter()
    expected = {scenario: Counter() for scenario in scenarios}
    for scenario in scenarios:
        scenario.launch(reconcile=False, places=ASSIGNMENT_COUNTS[scenario.platform])
        scenario.fake.faults = Faults(throttled=0.08, lost_request=0.02, lost_response=0.04)
        scenario.last_answer = ""
    prolific.fake.faults.scheduled[prolific.BONUS] = ["lost_request"]  # guarantees one bonus in doubt
    for _ in range(50):
        if any(scenario.recruitment.listings.exclude(availability="open").exists() for scenario in scenarios):
            reconcile_recruitments()
    assert [count_free_slots(scenario) for scenario in scenarios] == list(ASSIGNMENT_COUNTS.values())
    assert [len(scenario.get_listings()) for scenario in scenarios] == [67, 1]

    prolific.fake.delay_seconds = 2

    def send_arrivals(arrivals):
        for index, scenario in enumerate(arrivals):
            while not send_participant(scenario, rng, expected[scenario]):
                pass
            if index % 20 == 0:
                assert scenario.get_spending().available >= 0

    arrivals = [scenario for scenario in scenarios for _ in range(ASSIGNMENT_COUNTS[scenario.platform])]
    rng.shuffle(arrivals)
    # Build a backlog first. Otherwise the reconcilers spend most of the test polling the platforms.
    with transaction.atomic():
        send_arrivals(arrivals[:800])
    with run_two_reconcilers(settings, crash_counts):
        send_arrivals(arrivals[800:])
        wait_until(are_all_submissions_imported, timeout=600, description="the import")
        assert list(map(count_free_slots, scenarios)) == [0, 0]
        in_review = Submission.objects.in_review().filter(status="submitted")
        queues = [list(in_review.filter(recruitment=scenario.recruitment)) for scenario in scenarios]
        assert min(map(len, queues)) > 5
        for scenario, queue in zip(scenarios, queues, strict=True):
            for submission in queue[2:]:
                review_submission(submission, scenario.owner, "reject", FEEDBACK)
        refill_counts = [len(queue) - 2 for queue in queues]
        wait_until(
            lambda: list(map(count_free_slots, scenarios)) == refill_counts,
            timeout=600,
            description="the refills",
        )
        for scenario, refill_count in zip(scenarios, refill_counts, strict=True):
            send_arrivals([scenario] * refill_count)
        wait_until(are_all_payments_attempted, timeout=600, description="the reconcilers")
    for scenario in scenarios:
        scenario.fake.faults = Faults()
    prolific.fake.delay_seconds = 0
    reconcile_recruitments()
    reconcile_recruitments()

    # Only Prolific bonuses whose request was lost remain, and only the researcher can retry those.
    owed = Payment.objects.filter(state__in=Payment.OWED_STATES)
    assert set(owed.values_list("recruitment__platform", "kind", "state")) == {("prolific", "bonus", "doubt")}
    advance_hours(1)
    for payment in owed:
        settle_payment(payment, mturk.owner, "retry")
    for _ in range(3):  # a run sends one batch
        reconcile_recruitments()

    assert min(crash_counts["before"], crash_counts["after"]) > 0
    for scenario in scenarios:
        fake, spending = scenario.fake, scenario.get_spending()
        assert min(fake.fault_counts[name] for name in FAULT_NAMES) > 10
        transfers = Counter(
            (transfer.external_id, transfer.kind, transfer.amount) for transfer in fake.transfers
        )
        assert transfers == expected[scenario]
        paid = scenario.recruitment.payments.filter(state="paid")
        assert Counter(paid.values_list("submission__external_id", "kind", "amount")) == expected[scenario]
        assert 10_000 - fake.balance == spending.paid <= spending.committed <= spending.budget
        fake.run_auto_approval()  # as if the researcher never opened the review queue
        assert 10_000 - fake.balance <= spending.budget
