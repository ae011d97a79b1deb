"""The platform's own status: refills, pauses made elsewhere, reward changes and the real cost."""

import time
from datetime import timedelta
from decimal import Decimal
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from crowd.models import Listing, Payment
from crowd.selectors.recruitments import get_alert_messages
from crowd.services.reconciliation import reconcile_recruitments
from crowd.services.reviews import review_submission
from crowd.services.study_states import close_study, open_study, pause_study
from tests.support.recruiting import FEEDBACK, advance_hours

pytestmark = pytest.mark.recruiters


@pytest.fixture(params=["AWAITING REVIEW", "PAUSED"])
def filling_prolific(request, prolific):
    prolific.fake.full_status = request.param
    return prolific


def get_status_page(scenario, client):
    client.force_login(scenario.owner)
    return client.get(reverse("study-recruiting", args=[scenario.study.pk])).text


def fill_with_invalid_work(scenario):
    scenario.launch(places=2)
    return [scenario.submit(scenario.accept_task(), "invalid") for _ in range(2)]


def reject_first(scenario):
    review_submission(scenario.get_review_queue()[0], scenario.owner, "reject", FEEDBACK)
    reconcile_recruitments()


@pytest.mark.parametrize("is_seen_full", [True, False])
def test_full_prolific_study_restarts_after_return(filling_prolific, is_seen_full):
    participants = fill_with_invalid_work(filling_prolific)
    if is_seen_full:
        reconcile_recruitments()
        assert Listing.objects.get().availability == "full"
    filling_prolific.fake.return_assignment(participants[0].assignment_id)
    assert filling_prolific.count_free_slots() == 0
    reconcile_recruitments()
    assert (filling_prolific.count_free_slots(), Listing.objects.get().offered_slot_count) == (1, 1)


def test_rejected_slot_is_offered_again_once(platform):
    fill_with_invalid_work(platform)
    reconcile_recruitments()
    reject_first(platform)
    assert platform.count_free_slots() == 1
    reconcile_recruitments()
    assert (platform.count_free_slots(), platform.get_spending().available) == (1, 0)


def test_rejected_slot_waits_for_resume_and_is_not_offered_after_close(platform):
    fill_with_invalid_work(platform)
    pause_study(platform.study)
    reconcile_recruitments()
    reject_first(platform)
    assert platform.count_free_slots() == 0
    open_study(platform.study)
    reconcile_recruitments()
    assert platform.count_free_slots() == 1
    close_study(platform.study)
    reject_first(platform)
    assert platform.count_free_slots() == 0


def test_full_prolific_study_restarts_with_added_places(filling_prolific):
    fill_with_invalid_work(filling_prolific)
    filling_prolific.fake.faults.scheduled["transition_study"] = ["lost_request"]
    filling_prolific.extend(places=2)
    reconcile_recruitments()
    reconcile_recruitments()
    assert filling_prolific.count_free_slots() == 2


@pytest.mark.parametrize("status", ["PAUSED", "AWAITING REVIEW", "COMPLETED"])
def test_prolific_study_stopped_there_is_not_restarted(prolific, client, status):
    prolific.launch(places=3)
    for _ in range(4):  # more starts than places, but never full
        prolific.fake.return_assignment(prolific.accept_task().assignment_id)
        reconcile_recruitments()
    working = prolific.accept_task()
    [study] = prolific.get_listings()
    study["status"] = status
    reconcile_recruitments()
    prolific.fake.return_assignment(working.assignment_id)
    for change_state in (pause_study, open_study):
        change_state(prolific.study)
        reconcile_recruitments()
    page = get_status_page(prolific, client)
    assert (study["status"], "none on offer" in page, f"status {status}" in page) == (status, True, True)
    assert "on the platform" in get_alert_messages(prolific.owner)[0][0]


def test_prolific_study_paused_while_everyone_works_stays_paused(prolific):
    prolific.launch(places=2)
    participants = [prolific.accept_task() for _ in range(2)]
    reconcile_recruitments()
    prolific.get_listings()[0]["status"] = "PAUSED"
    reconcile_recruitments()
    prolific.fake.return_assignment(participants[0].assignment_id)
    prolific.extend(places=1)
    reconcile_recruitments()
    assert prolific.count_free_slots() == 0


def test_prolific_study_started_there_is_paused_again(prolific):
    prolific.launch()
    pause_study(prolific.study)
    reconcile_recruitments()
    prolific.get_listings()[0]["status"] = "ACTIVE"
    reconcile_recruitments()
    assert prolific.count_free_slots() == 0


def test_publishing_prolific_study_is_shown_then_stopped(prolific, client):
    prolific.fake.delay_seconds = 3600
    prolific.launch()
    assert "being published" in get_status_page(prolific, client)
    close_study(prolific.study)
    reconcile_recruitments()
    prolific.fake.delay_seconds = 0
    reconcile_recruitments()
    assert (prolific.get_listings()[0]["status"], Listing.objects.get().state) == ("COMPLETED", "stopped")


@pytest.mark.parametrize(("elapsed_days", "free_count", "availability"), [(30, 3, "open"), (2, 0, "held")])
def test_hit_is_renewed_only_at_end_of_lifetime(mturk, elapsed_days, free_count, availability):
    mturk.launch()
    advance_hours(24 * elapsed_days)
    mturk.get_listings()[0]["Expiration"] = time.time() - 1
    reconcile_recruitments()
    assert (mturk.count_free_slots(), Listing.objects.get().availability) == (free_count, availability)


def test_hit_that_expired_before_pause_is_renewed_on_resume(mturk):
    mturk.launch()
    advance_hours(24 * 30)
    mturk.get_listings()[0]["Expiration"] = time.time() - 1
    for change_state, free_count in ((pause_study, 0), (open_study, 3)):
        change_state(mturk.study)
        reconcile_recruitments()
        assert mturk.count_free_slots() == free_count


@pytest.mark.parametrize(
    ("state", "status", "free_count"),
    [("paused", "PAUSED", 1), ("live", "AWAITING REVIEW", 1), ("live", "PAUSED", 0)],
)
def test_upgraded_listing_restarts_unless_paused_on_prolific(prolific, state, status, free_count):
    prolific.fake.return_assignment(fill_with_invalid_work(prolific)[0].assignment_id)
    prolific.get_listings()[0]["status"] = status
    Listing.objects.update(state=state, remote_status="", availability="", restart_threshold=None)
    migration = import_module("crowd.migrations.0007_platform_status")
    migration.mark_own_pauses(apps, connection.schema_editor())
    reconcile_recruitments()
    assert prolific.count_free_slots() == free_count


def test_ledger_follows_raised_reward(prolific, client):
    prolific.launch(places=3)
    prolific.submit(prolific.complete_task())
    reconcile_recruitments()
    second = prolific.complete_task()
    prolific.fake.adjust_reward(prolific.get_listings()[0], 210)
    prolific.submit(second)
    reconcile_recruitments()
    rewards = Payment.objects.filter(kind="reward").values_list("amount", "state")
    assert list(rewards) == [(Decimal("2.10"), "paid")] * 2
    assert (
        prolific.get_spending().paid == prolific.recruitment.platform_cost == 10_000 - prolific.fake.balance
    )
    assert "$1.60 more than its budget" in get_status_page(prolific, client)
    prolific.extend()
    assert prolific.get_spending().available == 0


def test_freed_slot_is_not_offered_beyond_budget(prolific):
    participants = fill_with_invalid_work(prolific)
    prolific.fake.adjust_reward(prolific.get_listings()[0], 300)
    prolific.fake.return_assignment(participants[0].assignment_id)
    reconcile_recruitments()
    assert (prolific.count_free_slots(), Listing.objects.get().availability) == (0, "unfunded")
    prolific.extend()
    reconcile_recruitments()
    assert prolific.count_free_slots() == 1


@pytest.mark.parametrize("fee_rate", ["0.2", "0.4"])
def test_spending_follows_real_fees_and_manual_bonus_after_settlement(prolific, fee_rate):
    prolific.launch(budget=Decimal(20))
    prolific.fake.fee_rate = Decimal(fee_rate)
    participant = prolific.submit(prolific.complete_task())
    close_study(prolific.study)
    reconcile_recruitments()
    advance_hours(2)
    reconcile_recruitments()
    assert prolific.recruitment.settled_at
    assert prolific.get_spending().paid == 10_000 - prolific.fake.balance
    prolific.fake.pay_bonus(prolific.fake.submissions[participant.assignment_id], Decimal(5))
    reconcile_recruitments(prolific.study.pk)
    assert prolific.get_spending().paid == 10_000 - prolific.fake.balance


@pytest.mark.parametrize(("minutes", "is_underpaid"), [((5, 11, 90), False), ((5, 15, 90), True)])
def test_alert_appears_when_median_time_underpays(prolific, client, minutes, is_underpaid):
    prolific.launch(places=4)
    for duration in minutes:
        record = prolific.fake.submissions[prolific.submit(prolific.complete_task()).assignment_id]
        record["started_at"] = (timezone.now() - timedelta(minutes=duration)).isoformat()
    reconcile_recruitments()
    expected = (
        "Churn: At the median time of 15.0 min, the reward pays $6.00 an hour, under the minimum of $8.00. "
        "Adjust the reward on Prolific to at least $2.00."
    )
    assert [message for message, _ in get_alert_messages(prolific.owner)] == [expected] * is_underpaid
    client.force_login(prolific.owner)
    overview = client.get(reverse("study-detail", args=[prolific.study.pk])).text
    assert ("under the minimum" in overview) == is_underpaid
