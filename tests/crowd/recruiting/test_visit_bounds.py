"""One client cannot fill the database or a study, and a classroom behind one address is admitted."""

from datetime import timedelta
from decimal import Decimal
from functools import partial

import pytest
from django.db.models import F
from django.utils import timezone

from crowd.models import Participant, Visit
from crowd.services.visits import accept_consent, create_visit, expire_idle_visits
from models_app.errors import ConflictError
from tests.support.drawing import (
    LEFT_BOX,
    DrawingSession,
    get_entry_path,
    get_ticket,
    make_cookieless_client,
    post_consent,
    run_concurrently,
    update_study,
)
from tests.support.recruiting import force_finish

CLASSROOM, OTHER = "192.0.2.1", "192.0.2.2"  # only request metadata: nothing connects to them


@pytest.fixture
def ticket_pool(study):
    update_study(study, places=6, state="open")
    return [get_ticket(study) for _ in range(20)]


def make_client(address):
    client = make_cookieless_client()
    client.defaults["REMOTE_ADDR"] = address
    return client


def join_from(study, ticket_pool, address):
    """Return the new participant's session, or None if the study refused."""
    response = post_consent(study, ticket_pool.pop(), make_client(address))
    return DrawingSession(response["Location"]) if response.status_code == 303 else None


def get_slot_count(study):
    study.refresh_from_db()
    assert study.reserved_slot_count == study.visits.filter(state="working").count()
    return study.reserved_slot_count


@pytest.mark.parametrize("addresses", [[CLASSROOM] * 7, [f"2001:db8::{number}" for number in range(7)]])
def test_unused_slots_of_one_network_yield_to_others(study, ticket_pool, addresses):
    *sessions, refused = (join_from(study, ticket_pool, address) for address in addresses)
    assert all(sessions)
    assert refused is None
    assert 'name="ticket"' not in make_client(addresses[0]).get(get_entry_path(study)).text
    assert 'name="ticket"' in make_client(OTHER).get(get_entry_path(study)).text

    assert [bool(join_from(study, ticket_pool, OTHER)) for _ in range(4)] == [True, True, True, False]
    assert get_slot_count(study) == 6
    assert sessions[0].visit.state == "expired"
    assert sessions[0].request("post", "begin/").status_code == 200  # an unpaid visit can always resume


def test_slots_with_drawings_are_never_reclaimed(study, ticket_pool):
    for _ in range(6):
        session = join_from(study, ticket_pool, CLASSROOM)
        session.request("post", "begin/")
        session.save([LEFT_BOX])
    Visit.objects.update(seen_at=F("seen_at") - timedelta(minutes=10))
    assert join_from(study, ticket_pool, OTHER) is None


@pytest.mark.parametrize(("idle_seconds", "is_admitted"), [(240, False), (301, True)])
def test_unused_slots_yield_to_same_network_after_five_minutes(study, ticket_pool, idle_seconds, is_admitted):
    assert all(join_from(study, ticket_pool, CLASSROOM) for _ in range(6))
    Visit.objects.update(seen_at=timezone.now() - timedelta(seconds=idle_seconds))
    assert bool(join_from(study, ticket_pool, CLASSROOM)) == is_admitted
    assert get_slot_count(study) == 6


def test_concurrent_reclaims_keep_the_slot_limit(transactional_db, study, ticket_pool):
    assert all(join_from(study, ticket_pool, CLASSROOM) for _ in range(6))
    joins = [partial(join_from, study, ticket_pool, f"192.0.2.{number}") for number in range(10, 14)]
    assert all(run_concurrently(joins))
    assert get_slot_count(study) == 6


def test_unused_funds_yield_to_other_network(open_link):
    open_link.launch(places=3)
    tickets = [get_ticket(open_link.study) for _ in range(4)]
    assert all(join_from(open_link.study, tickets, address) for address in [CLASSROOM] * 3 + [OTHER])
    assert Participant.objects.filter(funds_reserved=True).count() == 3


def test_displaced_visit_draws_only_if_the_budget_covers_it(open_link):
    open_link.launch(places=4, budget=Decimal("10.50"))  # five times the maximum pay
    tickets = [get_ticket(open_link.study) for _ in range(6)]
    sessions = []
    for address in [CLASSROOM] * 4 + [OTHER] * 2:
        sessions.append(session := join_from(open_link.study, tickets, address))
        session.request("post", "begin/")
    responses = [session.save([LEFT_BOX]) for session in sessions]
    assert [response.status_code for response in responses] == [200, 409, 200, 200, 200, 200]
    refused = sessions.pop(1)
    assert "no paid places left" in responses[1].text and refused.task.revision == 0
    for session in sessions:
        force_finish(session.visit, accuracies=(1, 1))
    spending = open_link.get_spending()
    assert (spending.owed, spending.unfunded) == (spending.budget, 0)


def test_arrivals_are_bounded_per_id_and_network(open_link, monkeypatch):
    monkeypatch.setattr("crowd.services.admission.MAX_WAITING_VISITS", 5)
    open_link.launch(id_parameter="pid", places=3)

    def arrive(address, external_id):
        return make_client(address).get(get_entry_path(open_link.study), {"pid": external_id})["Location"]

    def consent(path):
        return make_client(OTHER).post(path, {"answer": "agree"}).status_code

    other_path = arrive(OTHER, "same")
    paths = [arrive(CLASSROOM, "same") for _ in range(10)]
    assert (Visit.objects.count(), Participant.objects.count()) == (1 + 3, 1 + 3)
    assert [consent(path) for path in (paths[0], other_path, paths[-1])] == [404, 303, 409]

    paths = [arrive(CLASSROOM, f"id{number}") for number in range(20)]
    assert Visit.objects.count() == 1 + 3 + 5
    assert [consent(path) for path in paths[-9:-7]] == [404, 303]


def test_unused_visits_are_bounded_on_a_platform(platform, monkeypatch):
    monkeypatch.setattr("crowd.services.slots.MAX_WAITING_VISITS", 1)
    platform.launch(places=1)

    def consent(network_hash):
        visit = create_visit(platform.study, network_hash=network_hash)
        Participant.objects.create(recruitment=platform.recruitment, visit=visit, external_id=visit.key)
        accept_consent(visit)

    for network_hash in ("a", "a", "b"):
        consent(network_hash)
    with pytest.raises(ConflictError, match="2 people on your network"):
        consent("a")


def test_network_hash_is_erased_after_a_day(study, ticket_pool):
    old, recent = (join_from(study, ticket_pool, CLASSROOM) for _ in range(2))
    Visit.objects.filter(pk=old.visit.pk).update(arrived_at=timezone.now() - timedelta(hours=25))
    expire_idle_visits()
    assert (bool(old.visit.network_hash), bool(recent.visit.network_hash)) == (False, True)
