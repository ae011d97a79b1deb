from decimal import Decimal

import pytest
from django.db import transaction

from crowd.models import Payment, Recruitment
from crowd.selectors.payments import get_spending_by_currency
from crowd.selectors.recruitments import get_alert_messages
from crowd.services.payments import retry_failed_payments, settle_payment
from crowd.services.reconciliation import reconcile_recruitments
from models_app.errors import ConflictError
from tests.support.recruiting import advance_hours

pytestmark = pytest.mark.recruiters

REWARD_AND_BONUS = [("reward", "1.50"), ("bonus", "0.30")]
ALL_PAID = [("reward", "paid"), ("bonus", "paid")]


def test_payment_waits_for_submission_and_is_sent_once(platform):
    platform.launch()
    participant = platform.complete_task()
    reconcile_recruitments()
    assert (platform.get_transfers(), platform.fake.call_counts[platform.APPROVE]) == ([], 0)
    platform.submit(participant)
    reconcile_recruitments()
    reconcile_recruitments()
    assert (platform.get_transfers(participant), platform.get_ledger()) == (REWARD_AND_BONUS, ALL_PAID)
    spending = platform.get_spending()
    assert (spending.paid, spending.paid_participant_count) == (10_000 - platform.fake.balance, 1)


@pytest.mark.parametrize(
    ("accuracies", "bonus"),
    [((0.694, 0.51), None), ((0.695, None), "0.30"), ((0.7, 1.0), "0.60"), ((1, 1, 1), "0.60")],
)
def test_bonus_uses_displayed_accuracy_up_to_cap(mturk, accuracies, bonus):
    mturk.launch()
    Recruitment.objects.update(bonus_uses_test_rows=False)  # as launched by 0.1.0
    mturk.submit(mturk.complete_task(accuracies))
    reconcile_recruitments()
    assert dict(mturk.get_transfers()).get("bonus") == bonus


def test_import_reads_every_page_of_submissions(platform):
    platform.fake.page_size = 2
    platform.launch(places=6)
    for _ in range(6):
        platform.submit(platform.complete_task(accuracies=()))
    reconcile_recruitments()
    assert (len(platform.get_transfers()), platform.recruitment.last_error) == (6, "")


@pytest.mark.parametrize("step", ["APPROVE", "BONUS"])
def test_payment_with_lost_response_is_settled_by_polling(platform, step):
    operation = getattr(platform, step)
    platform.launch()
    platform.submit(platform.complete_task())
    platform.fake.faults.scheduled[operation] = ["lost_response"]
    reconcile_recruitments()
    assert Payment.objects.filter(state="doubt").count() == 1
    reconcile_recruitments()
    assert (platform.get_transfers(), platform.get_ledger(), platform.fake.call_counts[operation]) == (
        REWARD_AND_BONUS,
        ALL_PAID,
        1,
    )


def test_lost_approval_is_retried_only_after_later_read(platform):
    platform.launch()
    platform.submit(platform.complete_task())
    platform.fake.faults.scheduled[platform.APPROVE] = ["lost_request"]
    reconcile_recruitments()
    reconcile_recruitments()
    assert platform.fake.call_counts[platform.APPROVE] == 1
    advance_hours(0.1)
    reconcile_recruitments()
    assert platform.get_transfers() == REWARD_AND_BONUS


def test_lost_mturk_bonus_is_retried_with_same_token(mturk, zero_doubt_seconds):
    mturk.launch()
    mturk.submit(mturk.complete_task())
    mturk.fake.faults.scheduled["SendBonus"] = ["lost_response"]
    reconcile_recruitments()
    record = mturk.fake.bonuses.pop()  # the platform's list lags behind
    reconcile_recruitments()
    mturk.fake.bonuses.append(record)
    reconcile_recruitments()
    assert (mturk.fake.call_counts["SendBonus"], mturk.get_transfers(), mturk.get_ledger()) == (
        2,
        REWARD_AND_BONUS,
        ALL_PAID,
    )
    assert Payment.objects.get(kind="bonus").key in mturk.fake.request_tokens


def test_prolific_bonus_in_doubt_is_not_retried_automatically(prolific):
    prolific.launch()
    prolific.submit(prolific.complete_task())
    prolific.fake.faults.scheduled["pay_bonus"] = ["lost_request"]
    reconcile_recruitments()
    bonus = Payment.objects.get(kind="bonus")
    with pytest.raises(ConflictError, match="may still go through"):
        settle_payment(bonus, prolific.owner, "retry")
    advance_hours(48)
    reconcile_recruitments()
    assert prolific.fake.call_counts["pay_bonus"] == 1
    assert [message for message, _ in get_alert_messages(prolific.owner)] == ["Churn: 1 payment is in doubt."]
    settle_payment(bonus, prolific.owner, "retry")
    reconcile_recruitments()
    with pytest.raises(ConflictError, match="Paid"):
        settle_payment(bonus, prolific.owner, "retry")
    assert (prolific.get_transfers(), get_alert_messages(prolific.owner)) == (REWARD_AND_BONUS, [])


def test_prolific_bonus_cannot_be_retried_within_bonus_delay(prolific):
    prolific.launch()
    participant = prolific.submit(prolific.complete_task())
    prolific.fake.faults.scheduled["pay_bonus"] = ["lost_response"]
    reconcile_recruitments()
    listed_bonuses = prolific.fake.submissions[participant.assignment_id]["bonus_payments"]
    delayed_bonus = listed_bonuses.pop()
    advance_hours(0.2)
    with pytest.raises(ConflictError, match="may still go through"):
        settle_payment(Payment.objects.get(kind="bonus"), prolific.owner, "retry")
    listed_bonuses.append(delayed_bonus)
    reconcile_recruitments()
    assert (prolific.get_transfers(), prolific.get_ledger()) == (REWARD_AND_BONUS, ALL_PAID)


def test_failed_bonus_preparation_leaves_payment_due(prolific):
    prolific.launch()
    prolific.submit(prolific.complete_task())
    prolific.fake.faults.scheduled["prepare_bonus"] = ["lost_response"]
    reconcile_recruitments()
    assert prolific.get_ledger()[1] == ("bonus", "due")
    reconcile_recruitments()
    assert prolific.get_transfers() == REWARD_AND_BONUS


def test_outage_puts_at_most_three_payments_in_doubt(mturk):
    mturk.launch(places=8)
    for _ in range(8):
        mturk.submit(mturk.complete_task())
    mturk.fake.faults.scheduled["SendBonus"] = ["lost_request"] * 8
    reconcile_recruitments()
    assert Payment.objects.filter(state="doubt").count() == 3


def test_throttling_only_delays_payment(platform):
    platform.launch()
    platform.submit(platform.complete_task())
    platform.fake.faults.scheduled = {platform.APPROVE: ["throttled"] * 2, platform.BONUS: ["throttled"] * 3}
    reconcile_recruitments()
    assert platform.get_ledger() == [("reward", "paid"), ("bonus", "due")]
    reconcile_recruitments()
    assert platform.get_transfers() == REWARD_AND_BONUS


def test_failed_payment_waits_for_manual_retry(platform):
    platform.launch()
    platform.submit(platform.complete_task())
    platform.fake.balance = Decimal(0)
    reconcile_recruitments()
    platform.fake.balance = Decimal(100)
    reconcile_recruitments()
    reward = Payment.objects.get(kind="reward")
    assert (reward.state, platform.get_transfers()) == ("failed", [])
    assert "nsufficient funds" in reward.note
    assert retry_failed_payments(platform.recruitment, platform.owner) == 1
    reconcile_recruitments()
    assert platform.get_transfers() == REWARD_AND_BONUS


def test_restored_database_does_not_repeat_payments(platform):
    platform.launch()
    platform.submit(platform.complete_task())
    reconcile_recruitments()
    Payment.objects.update(state="waiting", submission=None, attempt_count=0, attempted_at=None)
    platform.recruitment.submissions.all().delete()
    reconcile_recruitments()
    reconcile_recruitments()
    bonus_state = "paid" if platform.platform == "mturk" else "doubt"  # Prolific does not say who sent it
    assert platform.get_transfers() == REWARD_AND_BONUS
    assert platform.get_ledger() == [("reward", "paid"), ("bonus", bonus_state)]


def test_auto_approvals_are_recorded_in_ledger(platform):
    platform.launch()
    honest = platform.submit(platform.complete_task())
    platform.submit(platform.accept_task(), "invalid")
    platform.fake.run_auto_approval()
    reconcile_recruitments()
    assert (
        platform.get_transfers(honest),
        platform.get_review_queue(),
        platform.fake.call_counts[platform.APPROVE],
    ) == (
        REWARD_AND_BONUS,
        [],
        0,
    )
    spending = platform.get_spending()
    assert (spending.paid, spending.paid_participant_count) == (10_000 - platform.fake.balance, 2)
    assert spending.available >= 0


def test_spending_by_currency_counts_only_live_mode(mturk, outsider):
    mturk.launch()
    mturk.submit(mturk.complete_task())
    reconcile_recruitments()
    assert get_spending_by_currency(mturk.owner) == {}
    Recruitment.objects.update(mode="live")
    assert (get_spending_by_currency(mturk.owner), get_spending_by_currency(outsider)) == (
        {"USD": Decimal("2.16")},
        {},
    )


def test_payment_key_is_unique_when_primary_key_is_reused(mturk):
    mturk.launch()
    with transaction.atomic():  # the rollback simulates restoring a backup
        rolled_back = mturk.submit(mturk.complete_task())
        reconcile_recruitments()
        transaction.set_rollback(True)
    participant = mturk.submit(mturk.complete_task())
    reconcile_recruitments()
    assert (mturk.get_transfers(rolled_back), mturk.get_transfers(participant)) == (
        REWARD_AND_BONUS,
        REWARD_AND_BONUS,
    )
