import pytest

from crowd.models import Payment, Recruitment
from crowd.services.reconciliation import reconcile_recruitments
from crowd.testing.rehearsal import ScriptedParticipants
from models_app.models import Phi
from tests.support.http import get_page_text, make_session_client

pytestmark = pytest.mark.recruiters


def test_scripted_participants_leave_one_slot_and_one_review(platform, fake_platforms):
    platform.launch(places=6)
    participants = ScriptedParticipants(*fake_platforms)
    for _ in range(8):
        participants.run_step()
    reconcile_recruitments()
    assert (
        platform.count_free_slots(),
        len(platform.get_review_queue()),
        platform.get_spending().paid_participant_count,
    ) == (1, 1, 4)
    assert set(Phi.objects.values_list("simulated", flat=True)) == {True}


def test_scripted_participants_join_only_rehearsals(open_link, fake_platforms):
    open_link.launch(id_parameter="pid")
    participants = ScriptedParticipants(*fake_platforms)
    participants.run_step()
    Recruitment.objects.update(mode="live")
    participants.run_step()
    assert open_link.study.visits.count() == 1


def test_methods_paragraph_takes_hourly_pay_from_people_only(open_link, fake_platforms):
    open_link.launch(id_parameter="pid", places=10)
    participants = ScriptedParticipants(*fake_platforms)
    for _ in range(3):
        participants.run_step()
    study = open_link.study
    person = study.visits.earliest("pk")
    study.visits.filter(pk=person.pk).update(simulated=False)
    Payment.objects.filter(visit=person).update(hourly_rate=99)
    methods = get_page_text(make_session_client(study.owner).get(f"/admin/studies/{study.pk}/export/"))
    assert "omit 2 simulated visits" in methods
    assert "99.00 an hour" in methods
