"""Entry, consent, slots, expiry and completion codes."""

import re
from datetime import timedelta
from functools import partial

import pytest
from django.test import Client
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from crowd.drawing import codes
from crowd.drawing.tokens import get_visit_path
from crowd.models import Visit
from crowd.services.visits import create_visit, expire_idle_visits
from models_app.errors import ConflictError
from models_app.models import Phi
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


def expire_session(session):
    Visit.objects.filter(pk=session.visit.pk).update(seen_at=timezone.now() - timedelta(minutes=31))
    assert expire_idle_visits() == 1


def test_entry_page_stores_nothing_on_view_or_decline(study, client):
    update_study(study, consent="<b>Be kind</b>")
    assert "&lt;b&gt;Be kind&lt;/b&gt;" in client.get(get_entry_path(study)).text
    assert client.head(get_entry_path(study)).status_code == 200
    response = client.post(get_entry_path(study), {"ticket": get_ticket(study), "answer": "decline"})
    assert "Nothing has been recorded" in response.text
    study.refresh_from_db()
    assert (Visit.objects.count(), study.reserved_slot_count) == (0, 0)


def test_consent_resubmitted_concurrently_reserves_one_slot(transactional_db, study):
    responses = run_concurrently([partial(post_consent, study, get_ticket(study))] * 8)
    study.refresh_from_db()
    assert {response["Location"] for response in responses} == {get_visit_path(Visit.objects.get())}
    assert study.reserved_slot_count == 1


def test_last_slot_goes_to_one_participant(transactional_db, study):
    update_study(study, places=1)
    responses = run_concurrently([partial(post_consent, study, get_ticket(study)) for _ in range(12)])
    study.refresh_from_db()
    assert sorted(response.status_code for response in responses) == [303] + [409] * 11
    assert sum("places in this study are taken" in response.text for response in responses) == 11
    assert (Visit.objects.count(), study.reserved_slot_count) == (1, 1)


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"state": "draft"}, "not opened yet"),
        ({"state": "paused"}, "paused for the moment"),
        ({"state": "closed"}, "has ended"),
        ({"reserved_slot_count": 40}, "are taken"),
    ],
)
def test_entry_page_explains_unavailable_study(study, client, fields, expected_message):
    ticket = get_ticket(study)
    update_study(study, **fields)
    assert expected_message in client.get(get_entry_path(study)).text
    assert expected_message in post_consent(study, ticket).text
    with pytest.raises(ConflictError, match=expected_message):
        create_visit(study)
    assert not Visit.objects.exists()


def test_entry_page_links_to_previous_visit_after_study_closes(study, client):
    visit_path = post_consent(study, get_ticket(study), client)["Location"]
    assert 'name="ticket"' in client.get(get_entry_path(study) + "?afresh").text
    update_study(study, state="closed")
    assert f'href="{visit_path}"' in client.get(get_entry_path(study)).text


def test_recruited_visit_reserves_slot_only_on_consent(study):
    accepting, declining = (DrawingSession(get_visit_path(create_visit(study))) for _ in range(2))
    assert accepting.request("post", "begin/").status_code == 409
    assert "Please go back" in Client().post(accepting.path).text
    for session, choices in [(accepting, ["agree", "decline"]), (declining, ["decline", "agree"])]:
        for choice in choices:
            assert Client(enforce_csrf_checks=True).post(session.path, {"answer": choice}).status_code == 303
    study.refresh_from_db()
    assert (accepting.screen["stage"], declining.screen["stage"]) == ("practice", "declined")
    assert study.reserved_slot_count == 1
    assert declining.request("post", "begin/").status_code == 409


def test_invalid_links_return_404_with_explanation(session, study, client):
    for response in [
        client.get("/s/nothing/"),
        client.get(session.path[:-3]),
        client.get("/draw/?visit=%00é"),
        post_consent(study, "unsigned"),
        post_consent(study, session.token),
    ]:
        assert (response.status_code, "copied the whole link" in response.text) == (404, True)


def test_participant_pages_disable_referrer_and_caching(session, study, client):
    for response in (client.get(get_entry_path(study)), client.get(session.path)):
        assert (response["Referrer-Policy"], response["Cache-Control"]) == ("no-referrer", "no-store")


def test_preview_of_draft_has_no_side_effects(study, client):
    update_study(study, state="draft", plots_per_visit=2)
    session = DrawingSession(get_visit_path(create_visit(study, preview=True)))
    assert "Preview" in client.get(session.path).text
    client.post(session.path, {"answer": "agree"})
    session.request("post", "begin/")
    assert session.complete_visit() is None
    study.refresh_from_db()
    assert "no model was stored" in session.screen["ending"]["instructions"]
    assert (session.visit.code, Phi.objects.count()) == (None, 0)
    assert (study.reserved_slot_count, study.problem.counter_stripes.count()) == (0, 0)


@pytest.mark.parametrize("state", ["paused", "closed"])
def test_started_visit_finishes_with_plot_count_at_consent(session, study, state):
    update_study(study, state=state, plots_per_visit=9)
    assert session.complete_visit()
    assert Phi.objects.count() == 2


def test_expiry_releases_slot_and_pair_once(session, study):
    active = DrawingSession.start(study)
    expire_session(session)
    study.refresh_from_db()
    assert (study.reserved_slot_count, session.visit.state, active.visit.state) == (1, "expired", "working")
    assert expire_idle_visits() == 0
    assert DrawingSession.start(study).task.pair == session.task.pair != DrawingSession.start(study).task.pair


def test_expired_visit_finishes_after_slot_is_reassigned(session, study):
    update_study(study, places=1)
    session.save([LEFT_BOX])
    expire_session(session)
    DrawingSession.start(study)
    update_study(study, state="closed")
    assert session.screen["task"]["boxes"] == [LEFT_BOX]
    assert session.complete_visit()
    study.refresh_from_db()
    assert study.reserved_slot_count == 2


def test_save_resumes_visit_and_prevents_expiry(session):
    expire_session(session)
    session.save()
    assert (session.visit.state, session.task.pooled) == ("working", False)
    Visit.objects.update(seen_at=timezone.now() - timedelta(minutes=31))
    session.save()
    assert expire_idle_visits() == 0


def test_expiry_deletes_only_old_previews(session, study):
    create_visit(study, preview=True)
    Visit.objects.update(seen_at=timezone.now() - timedelta(days=2))
    recent_preview = create_visit(study, preview=True)
    expire_idle_visits()
    assert set(Visit.objects.all()) == {session.visit, recent_preview}


def test_generate_code_is_unique_and_uses_whole_alphabet():
    generated = {codes.generate_code() for _ in range(500)}
    assert len(generated) == 500
    assert all(re.fullmatch(r"\w{4}-\w{4}-\w{4}", code) for code in generated)
    assert set("".join(generated)) == {*codes.ALPHABET, "-"}


@given(st.text(codes.ALPHABET, min_size=12, max_size=12), st.sampled_from(["", " ", "–", "\u200b", "\n"]))
def test_normalize_code_ignores_case_and_separators(characters, separator):
    groups = [characters[:4], characters[4:8], characters[8:]]
    assert codes.normalize_code(f" “{separator.join(groups).lower()}”. ") == "-".join(groups)


def test_visits_are_visible_only_with_dataset_access(session, researcher, outsider):
    assert list(Visit.objects.visible_to(researcher)) == [session.visit]
    assert not Visit.objects.visible_to(outsider).exists()


def test_consent_in_two_tabs_creates_one_visit(client, study):
    def open_consent_form(query=""):
        return client.get(get_entry_path(study) + query).context["ticket"]

    tickets = [open_consent_form(), open_consent_form()]
    first_paths = {post_consent(study, ticket, client)["Location"] for ticket in tickets}
    tickets = [open_consent_form("?afresh"), open_consent_form("?afresh")]  # "I am someone else"
    second_paths = {post_consent(study, ticket, client)["Location"] for ticket in tickets}
    study.refresh_from_db()
    assert (len(first_paths), len(second_paths), study.reserved_slot_count) == (1, 1, 2)
    assert first_paths != second_paths


def test_simultaneous_consents_in_two_tabs_create_one_visit(transactional_db, client, study):
    tickets = [client.get(get_entry_path(study)).context["ticket"] for _ in range(2)]
    tabs = [make_cookieless_client() for _ in tickets]
    for tab in tabs:  # neither request has the cookie that the other's response sets
        tab.cookies.update(client.cookies)
    consents = [partial(post_consent, study, *arguments) for arguments in zip(tickets, tabs, strict=True)]
    paths = {response["Location"] for response in run_concurrently(consents)}
    study.refresh_from_db()
    assert (len(paths), study.visits.count(), study.reserved_slot_count) == (1, 1, 1)
