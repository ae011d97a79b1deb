"""Prolific's asynchronous bulk requests."""

from decimal import Decimal

import pytest
from django.utils import timezone

from crowd.models import Payment, Recruitment
from crowd.services.payments import settle_payment
from crowd.services.reconciliation import reconcile_recruitments
from tests.support.factories import make_study
from tests.support.recruiting import ProlificScenario, advance_hours
from wixlib_site.backup.loader import reset_stale_state

pytestmark = pytest.mark.recruiters

REWARD_AND_BONUS = [("reward", "1.50"), ("bonus", "0.30")]


def submit_tasks(scenario, count):
    return [scenario.submit(scenario.complete_task()) for _ in range(count)]


def get_bonus_states():
    return list(Payment.objects.filter(kind="bonus").order_by("pk").values_list("state", flat=True))


def test_bonus_is_paid_only_once_listed(prolific):
    prolific.launch()
    prolific.fake.delay_seconds = 3600
    submit_tasks(prolific, 1)
    reconcile_recruitments()
    reconcile_recruitments()
    assert (get_bonus_states(), prolific.get_spending().paid_participant_count) == (["processing"], 0)
    advance_hours(2)
    reconcile_recruitments()
    assert get_bonus_states() == ["doubt"]
    prolific.fake.delay_seconds = 0
    reconcile_recruitments()
    assert (get_bonus_states(), prolific.get_transfers()) == (["paid"], REWARD_AND_BONUS)
    assert prolific.fake.call_counts["pay_bonus"] == 1


def test_refused_participants_fail_and_others_are_paid_in_one_request(prolific):
    prolific.launch(places=7)
    participants = submit_tasks(prolific, 7)
    prolific.fake.unpayable_ids = {participants[1].external_id, participants[5].external_id}
    reconcile_recruitments()
    assert get_bonus_states() == ["paid", "failed", "paid", "paid", "paid", "failed", "paid"]
    assert prolific.fake.call_counts["pay_bonus"] == 1
    failed = Payment.objects.filter(state="failed").earliest("pk")
    assert failed.note == "Prolific refused: csv_bonuses: … cannot be paid."
    assert failed.allowed_actions == ["paid", "retry", "void"]
    prolific.fake.unpayable_ids = set()
    settle_payment(failed, prolific.owner, "retry")
    reconcile_recruitments()
    assert prolific.get_transfers(participants[1]) == REWARD_AND_BONUS


def test_two_studies_never_have_concurrent_bonus_requests(prolific):
    other = ProlificScenario(make_study(prolific.study.problem.dataset, plots_per_visit=2), prolific.fake)
    for scenario in (prolific, other):
        scenario.launch(places=1)
    for scenario in (prolific, other):
        submit_tasks(scenario, 1)
    prolific.fake.delay_seconds = 3600
    reconcile_recruitments()
    assert sorted(get_bonus_states()) == ["due", "processing"]
    prolific.fake.delay_seconds = 0
    reconcile_recruitments()
    reconcile_recruitments()
    assert (get_bonus_states(), prolific.fake.concurrent_bonus_count) == (["paid", "paid"], 0)


def test_bonus_waits_for_lease_of_another_study(prolific):
    other = ProlificScenario(make_study(prolific.study.problem.dataset), prolific.fake)
    prolific.launch()
    other.launch()
    submit_tasks(prolific, 1)
    Recruitment.objects.filter(study=other.study).update(bonus_leased_at=timezone.now())
    reconcile_recruitments()
    assert (get_bonus_states(), prolific.fake.call_counts["prepare_bonus"]) == (["due"], 0)


def test_earlier_manual_bonus_of_same_amount_is_not_counted(prolific):
    prolific.launch()
    [participant] = submit_tasks(prolific, 1)
    prolific.fake.pay_bonus(prolific.fake.submissions[participant.assignment_id], Decimal("0.30"))
    prolific.fake.delay_seconds = 3600
    reconcile_recruitments()
    assert get_bonus_states() == ["processing"]
    prolific.fake.delay_seconds = 0
    reconcile_recruitments()
    assert (get_bonus_states(), prolific.get_transfers()) == (
        ["paid"],
        [("bonus", "0.30"), *REWARD_AND_BONUS],
    )


def test_unattributed_bonus_waits_for_researcher(prolific):
    prolific.launch()
    [participant] = submit_tasks(prolific, 1)
    prolific.fake.run_auto_approval()
    prolific.fake.pay_bonus(prolific.fake.submissions[participant.assignment_id], Decimal("0.30"))
    reconcile_recruitments()
    reconcile_recruitments()
    assert (get_bonus_states(), prolific.fake.call_counts["pay_bonus"]) == (["doubt"], 0)
    settle_payment(Payment.objects.get(kind="bonus"), prolific.owner, "retry")
    reconcile_recruitments()
    assert (get_bonus_states(), prolific.fake.call_counts["pay_bonus"]) == (["paid"], 1)


def test_restore_waits_for_bonuses_that_are_not_listed_yet(prolific):
    prolific.launch()
    [sent] = submit_tasks(prolific, 1)
    prolific.fake.delay_seconds = 3600
    reconcile_recruitments()
    Payment.objects.filter(kind="bonus").update(state="due", attempt_count=0, attempted_at=None)
    reset_stale_state(timezone.now())
    [unsent] = submit_tasks(prolific, 1)
    advance_hours(0.9)
    reconcile_recruitments()
    assert (get_bonus_states(), prolific.fake.call_counts["pay_bonus"]) == (["due", "due"], 1)
    prolific.fake.delay_seconds = 0
    advance_hours(0.2)
    reconcile_recruitments()
    assert get_bonus_states() == ["doubt", "paid"]
    assert prolific.get_transfers(sent) == prolific.get_transfers(unsent) == REWARD_AND_BONUS


def test_outage_puts_one_batch_in_doubt(prolific):
    prolific.launch(places=4)
    prolific.fake.faults.scheduled["pay_bonus"] = ["lost_request"] * 2
    for _ in range(2):
        submit_tasks(prolific, 2)
        reconcile_recruitments()
    assert get_bonus_states() == ["doubt", "doubt", "due", "due"]


def test_bulk_approval_is_confirmed_by_import(prolific):
    prolific.launch(places=10)
    submit_tasks(prolific, 10)
    reconcile_recruitments()
    assert set(prolific.get_ledger()) == {("reward", "processing"), ("bonus", "due")}
    reconcile_recruitments()
    calls = [prolific.fake.call_counts[name] for name in ("approve_in_bulk", prolific.APPROVE, "pay_bonus")]
    assert (calls, {state for _, state in prolific.get_ledger()}) == ([1, 0, 1], {"paid"})
    assert sorted(prolific.get_transfers()) == sorted(REWARD_AND_BONUS * 10)


def test_ineffective_bulk_approval_fails_with_reason(prolific):
    prolific.launch(places=10)
    submit_tasks(prolific, 10)
    prolific.fake.balance = Decimal(0)
    reconcile_recruitments()
    advance_hours(0.1)
    reconcile_recruitments()
    rewards = Payment.objects.filter(kind="reward").values_list("state", "note")
    assert set(rewards) == {("failed", "Prolific refused: Insufficient funds.")}
