import logging

import pytest
from django.apps import apps
from django.core import serializers

from crowd.models import Recruitment
from crowd.selectors.payments import build_payment_sheet
from crowd.selectors.recruitments import get_deletion_blocker
from crowd.services.admission import admit_participant
from crowd.services.ledger import delete_recruitment
from crowd.services.platform_ids import erase_platform_ids
from crowd.services.reconciliation import reconcile_recruitments
from crowd.services.reviews import review_submission
from crowd.services.study_states import close_study
from models_app.errors import ConflictError
from tests.support.recruiting import advance_hours, force_expire, force_finish

pytestmark = pytest.mark.recruiters


def find_tables_containing(text):
    models = [model for app in ("crowd", "models_app") for model in apps.get_app_config(app).get_models()]
    return {model.__name__ for model in models if text in serializers.serialize("json", model.objects.all())}


def close_and_reconcile(scenario):
    close_study(scenario.study)
    reconcile_recruitments()
    advance_hours(2)
    reconcile_recruitments()


def test_platform_ids_stay_in_two_tables_until_erased(platform, caplog):
    caplog.set_level(logging.WARNING)
    platform.launch()
    participant = platform.submit(platform.complete_task())
    confused = platform.accept_task()
    platform.submit(confused, confused.external_id)
    platform.fake.faults.scheduled[platform.BONUS] = ["lost_response"]
    reconcile_recruitments()
    assert find_tables_containing(participant.external_id) == {"Participant", "Submission"}
    assert (
        participant.external_id
        not in build_payment_sheet(platform.study, platform.owner).decode() + caplog.text
    )
    with pytest.raises(ConflictError, match="Close the study"):
        erase_platform_ids(platform.recruitment, platform.owner)
    close_and_reconcile(platform)
    with pytest.raises(ConflictError, match="not been approved or rejected"):
        erase_platform_ids(platform.recruitment, platform.owner)
    review_submission(platform.get_review_queue()[0], platform.owner, "approve")
    reconcile_recruitments()
    spending = platform.get_spending()
    erase_platform_ids(platform.recruitment, platform.owner)
    platform.fake.call_counts.clear()
    reconcile_recruitments()
    ids = (participant.external_id, participant.assignment_id, confused.external_id)
    assert not any(map(find_tables_containing, ids))
    assert (platform.get_spending(), spending.reserved, platform.fake.call_counts) == (spending, 0, {})
    with pytest.raises(ConflictError, match="has ended"):
        admit_participant(platform.study, participant.query)


def test_submission_after_close_is_paid(platform):
    platform.launch()
    participant = platform.complete_task()
    close_study(platform.study)
    reconcile_recruitments()
    platform.submit(participant)
    reconcile_recruitments()
    assert len(platform.get_transfers(participant)) == 2


def test_settled_recruitment_reactivates_for_late_finisher(prolific):
    prolific.launch()
    participant = prolific.accept_task()
    visit = prolific.start_visit(participant.query)
    force_expire(visit)
    prolific.fake.return_assignment(participant.assignment_id, "TIMED-OUT")
    reconcile_recruitments()
    close_and_reconcile(prolific)
    assert prolific.recruitment.settled_at
    force_finish(visit)
    prolific.submit(participant)
    reconcile_recruitments()
    assert len(prolific.get_transfers(participant)) == 2


def test_delete_recruitment_is_blocked_until_settled(mturk):
    assert get_deletion_blocker(mturk.study) == ""
    mturk.launch()
    with pytest.raises(ConflictError, match="may still submit"):
        delete_recruitment(mturk.study)
    close_and_reconcile(mturk)
    delete_recruitment(mturk.study)
    assert not Recruitment.objects.exists()


def test_deletion_is_blocked_by_ledger(open_link):
    open_link.launch()
    force_finish(open_link.start_visit({}))
    assert "ledger has to be kept" in get_deletion_blocker(open_link.study)
