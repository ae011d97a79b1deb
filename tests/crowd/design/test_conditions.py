"""Conditions: validation, assignment, overrides and locking."""

import json
import random
from collections import Counter

import pytest

from crowd.models import Study, Visit
from crowd.services.studies import create_study, update_study
from crowd.services.visits import accept_consent, create_visit
from models_app.errors import ConflictError
from tests.support.drawing import DrawingSession, get_ticket, post_consent, run_concurrently
from tests.support.factories import make_dataset, make_study
from tests.support.http import get_page_text
from tests.support.recruiting import RecruitmentScenario, force_expire, force_finish
from tests.support.studies import get_plots

CONDITIONS = [{"name": "shown"}, {"name": "hidden", "hide_names": True, "shown_points": 20}]
THREE_CONDITIONS = [{"name": name} for name in "abc"]


def start_visit(study):
    visit = create_visit(study)
    accept_consent(visit)
    return visit


def get_design_data(conditions=(), questions=(), **fields):
    for prefix, items in (("conditions", conditions), ("questions", questions)):
        fields |= {f"{prefix}-TOTAL_FORMS": len(items), f"{prefix}-INITIAL_FORMS": 0}
        fields |= {
            f"{prefix}-{index}-{key}": value
            for index, item in enumerate(items)
            for key, value in item.items()
        }
    return fields


def test_api_and_dashboard_store_the_same_design(api, signed_in, study):
    question = {"name": "effort", "stage": "after", "type": "scale", "text": "How hard was it?"}
    design = {"conditions": CONDITIONS, "questions": [question], "instructions": "Be quick."}
    body = {"dataset": study.problem.dataset_id, "target": "churn", **design}
    assert api.post("/api/v1/studies/", body, format="json").status_code == 202
    assert signed_in.post(f"/admin/studies/{study.pk}/design/", get_design_data(**design)).status_code == 302
    first, second = Study.objects.values_list(*design)
    assert first == second
    assert first[:2] == (CONDITIONS, [question | {"required": False, "minimum": 1, "maximum": 5}])


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ([{"name": "a"}, {"name": "A"}], "is used 2 times"),
        ([{"name": str(index)} for index in range(9)], "8"),
        ([{"name": "a", "shown_points": 2}], "16"),
    ],
)
def test_api_and_dashboard_reject_invalid_conditions(api, signed_in, study, conditions, message):
    response = api.patch(f"/api/v1/studies/{study.pk}/", {"conditions": conditions}, format="json")
    assert (response.status_code, message in response.text) == (400, True)
    page = signed_in.post(f"/admin/studies/{study.pk}/design/", get_design_data(conditions))
    assert (page.status_code, message in get_page_text(page)) == (200, True)
    assert Study.objects.get().conditions == []


def test_api_rejects_misspelt_override(api, study):
    conditions = [{"name": "hidden", "hide_name": True}]
    response = api.patch(f"/api/v1/studies/{study.pk}/", {"conditions": conditions}, format="json")
    assert (response.status_code, "hide_name" in response.text) == (400, True)


def test_assignment_fills_blocks_in_random_order(dataset):
    study = make_study(dataset, conditions=THREE_CONDITIONS, places=100)
    blocks = [tuple(start_visit(study).condition for _ in range(3)) for _ in range(20)]
    assert {frozenset(block) for block in blocks} == {frozenset("abc")}
    assert len(set(blocks)) > 1


def test_assignment_stays_balanced_when_one_condition_drops_out(dataset):
    study, rng = make_study(dataset, conditions=THREE_CONDITIONS, places=100), random.Random(0)
    for _ in range(60):
        visit = start_visit(study)
        if visit.condition == "a" and rng.random() < 0.6:
            force_expire(visit)
    sizes = Counter(Visit.objects.filter(state="working").values_list("condition", flat=True)).values()
    assert max(sizes) - min(sizes) <= 1


@pytest.mark.django_db(transaction=True)
def test_assignment_is_balanced_for_simultaneous_arrivals(dataset):
    study = make_study(dataset, conditions=THREE_CONDITIONS)
    tickets = [get_ticket(study) for _ in range(12)]
    run_concurrently([lambda ticket=ticket: post_consent(study, ticket) for ticket in tickets])
    assert Counter(Visit.objects.values_list("condition", flat=True)) == {"a": 4, "b": 4, "c": 4}


def test_condition_decides_names_and_points_on_page_and_in_gallery(dataset, signed_in):
    study = make_study(dataset, conditions=CONDITIONS, plots_per_visit=1)
    sessions = {session.visit.condition: session for session in (DrawingSession.start(study) for _ in "12")}
    shown, hidden = (sessions[name].screen["board"] for name in ("shown", "hidden"))
    assert shown["target"] == "churn"
    assert not any(json.dumps(name) in json.dumps(hidden) for name in dataset.column_names)
    assert len(shown["plot"]["points"]) > len(hidden["plot"]["points"]) == 20
    assert Counter(point[2] for point in hidden["plot"]["points"]) == {0: 10, 1: 10}

    sessions["hidden"].complete_task()
    [plot] = get_plots(signed_in.get(f"/admin/studies/{study.pk}/drawings/"))
    assert plot["view"]["points"] == hidden["plot"]["points"]


def test_preview_shows_requested_condition(dataset, api):
    study = make_study(dataset, conditions=CONDITIONS)
    url = f"/api/v1/studies/{study.pk}/preview/"
    assert api.post(url, {"condition": "other"}, format="json").status_code == 400
    assert api.post(url, {"condition": "hidden"}, format="json").status_code == 200
    visit = Visit.objects.get()
    accept_consent(visit)
    assert Visit.objects.get().condition == "hidden"


@pytest.mark.parametrize(
    "change", [{"consent": "New"}, {"hide_names": True}, {"conditions": CONDITIONS}, {"debrief": "New"}]
)
def test_what_participants_see_is_locked_by_first_visit(study, change):
    start_visit(study)
    with pytest.raises(ConflictError, match="cannot change"):
        update_study(study, study.owner, **change)


def test_participant_of_excluded_study_is_refused(dataset):
    earlier = RecruitmentScenario(make_study(dataset))
    earlier.launch(id_parameter="pid")
    force_finish(earlier.start_visit({"pid": "p1"}))
    later = RecruitmentScenario(make_study(dataset, excluded_studies=[earlier.study.pk]))
    later.launch(id_parameter="pid")
    with pytest.raises(ConflictError, match="related study"):
        later.start_visit({"pid": "p1"})
    assert later.start_visit({"pid": "p2"}).state == "working"


def test_excluded_study_must_be_visible(api, study, outsider):
    foreign = make_study(make_dataset(outsider))
    response = api.patch(f"/api/v1/studies/{study.pk}/", {"excluded_studies": [foreign.pk]}, format="json")
    assert (response.status_code, "excluded_studies" in response.text) == (400, True)


def test_design_page_keeps_empty_instructions_override(signed_in, dataset):
    conditions = [{"name": "none", "instructions": ""}, {"name": "inherited"}]
    study = make_study(dataset, instructions="Read this.", conditions=conditions)
    path = f"/admin/studies/{study.pk}/design/"
    items = [
        {field.name: field.value() for field in form if field.value()}
        for form in signed_in.get(path).context["form"].conditions
    ]
    assert signed_in.post(path, get_design_data(items) | {"conditions-INITIAL_FORMS": 2}).status_code == 302
    assert Study.objects.get().conditions == conditions


def test_locked_design_page_changes_only_excluded_studies(signed_in, dataset, outsider):
    study, earlier = make_study(dataset, conditions=CONDITIONS, debrief="Thanks."), make_study(dataset)
    unlisted = create_study(make_dataset(outsider), outsider, target="churn")
    Study.objects.filter(pk=study.pk).update(excluded_studies=[unlisted.pk])
    start_visit(study)
    path, button = f"/admin/studies/{study.pk}/design/", {"save_excluded_studies": ""}
    enabled_part = signed_in.get(path).text.rpartition('name="exclusion_rules"')[2].split("</fieldset>", 2)[2]
    assert 'name="excluded_studies"' in enabled_part and 'name="save_excluded_studies"' in enabled_part
    assert "valid choice" in get_page_text(signed_in.post(path, button | {"excluded_studies": unlisted.pk}))
    assert signed_in.post(path, button | {"excluded_studies": earlier.pk}).status_code == 302
    study.refresh_from_db()
    assert study.excluded_studies == [earlier.pk, unlisted.pk]
    assert (study.conditions, study.debrief) == (CONDITIONS, "Thanks.")
