"""Attention plots, flags and exclusion rules."""

from datetime import timedelta

import numpy as np
import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from crowd.drawing.practice import ATTENTION_MIN_ACCURACY, get_attention_task
from crowd.drawing.score_counts import BATCH_SIZE
from crowd.drawing.tokens import get_visit_path
from crowd.models import AttentionTask, DrawingTask, Payment, Recruitment, Study, Visit
from crowd.selectors.quality import get_rule_excluded_visits
from crowd.services.visits import create_visit
from crowd.testing.rehearsal import simulate_visit
from tests.support.drawing import LEFT_BOX, DrawingSession
from tests.support.factories import make_study, make_upload
from tests.support.http import get_body, get_page_text
from tests.support.participant_client import make_grid_boxes
from tests.support.quality import submit_boxes
from tests.support.studies import start_visit
from wixlib.boxes import simulate_drawing
from wixlib.boxes.simulation import draw_randomly


def get_flag_names(session):
    return list(session.visit.flags)


@pytest.mark.parametrize("class_count", [2, 3, 8])
def test_attention_task_passes_boxes_around_clusters(class_count):
    for seed in range(3):
        task = get_attention_task(class_count, seed)
        score = task.bar(make_grid_boxes(task.get_view(), 5))
        assert task.goal.passes(score) and score.accuracy >= ATTENTION_MIN_ACCURACY


def test_attention_task_separates_simulated_drawers_from_random_boxes():
    def get_pass_rate(draw):
        tasks = [get_attention_task(2, seed) for seed in range(40)]
        drawings = [(task, draw(task, seed)) for seed, task in enumerate(tasks)]
        return np.mean([bool(b) and task.bar(b).accuracy >= ATTENTION_MIN_ACCURACY for task, b in drawings])

    assert get_pass_rate(simulate_drawing) >= 0.9
    assert get_pass_rate(draw_randomly) <= 0.25


@pytest.mark.parametrize("is_attentive", [True, False])
def test_attention_plot_yields_no_model_and_flags_failure(dataset, is_attentive):
    study = make_study(dataset, plots_per_visit=1, attention_plots=1, exclusion_rules=["attention"])
    session = DrawingSession.start(study)
    screen = submit_boxes(session)
    assert (screen["done"], screen["plots"], screen["task"]["can_swap"]) == (1, 2, False)
    assert screen["board"]["classes"] == ["Group A", "Group B"]
    boxes = make_grid_boxes(screen["board"]["plot"], 2)
    if not is_attentive:
        boxes[0]["label"] = 1 - boxes[0]["label"]
    screen = submit_boxes(session, boxes)
    assert screen["done"] == 2 and screen["ending"]["code"]
    assert AttentionTask.objects.get().passed is is_attentive
    assert study.problem.phis.count() == 1
    assert get_rule_excluded_visits(study) == ({} if is_attentive else {session.visit.pk: ["attention"]})


def test_attention_task_rejects_other_visit(dataset):
    study = make_study(dataset, plots_per_visit=1, attention_plots=1)
    task_id = submit_boxes(DrawingSession.start(study))["task"]["id"]
    assert DrawingSession.start(study).request("post", f"tasks/{task_id}/give-up/", {}).status_code == 404


def test_simulated_visit_draws_attention_plots(dataset):
    visit = create_visit(make_study(dataset, plots_per_visit=2, attention_plots=3))
    simulate_visit(visit, minutes=5)
    visit.refresh_from_db()
    assert (visit.state, sum(task.is_completed for task in visit.attention_tasks.all())) == ("finished", 3)
    assert "speed" not in visit.flags


def test_speed_flag_uses_server_clock(study):
    script, slow = DrawingSession.start(study), DrawingSession.start(study)
    script.save([LEFT_BOX], seconds=600)
    submit_boxes(script, seconds=0)
    submit_boxes(slow, seconds=3600)
    assert "speed" in script.visit.flags and "speed" not in slow.visit.flags


def test_speed_flag_ignores_one_fast_plot(study):
    session = DrawingSession.start(study)
    for seconds in (30, 30, 0):
        submit_boxes(session, seconds=seconds)
    assert "speed" not in session.visit.flags


@pytest.mark.parametrize(
    ("seconds", "reported_count", "expected"), [(60, 0, ["probing"]), (60, 120, []), (3600, 0, ["probing"])]
)
def test_probing_flag_counts_requests_in_batches(study, seconds, reported_count, expected):
    session = DrawingSession.start(study)
    path = f"tasks/{session.task.pk}/score/"
    session.score([])
    with CaptureQueriesContext(connection) as queries:
        for _ in range(119):
            assert session.request("post", path, {"boxes": [LEFT_BOX]}).status_code == 200
        assert len(queries) <= 120 // BATCH_SIZE
    submit_boxes(session, seconds=seconds, telemetry={"mouse": 1, "scores": reported_count})
    assert DrawingTask.objects.earliest("pk").score_count == 120
    assert get_flag_names(session) == expected


def test_probing_flag_ignores_reported_count_above_page_rate(study):
    session = DrawingSession.start(study)
    DrawingTask.objects.update(score_count=5000)
    submit_boxes(session, seconds=20, telemetry={"scores": 5000})
    assert get_flag_names(session) == ["probing"]


@pytest.mark.parametrize(
    ("telemetry", "expected"),
    [({"untrusted": 3}, ["untrusted_input"]), ({"untrusted": 1, "keyboard": 9}, [])],
)
def test_untrusted_input_flag_needs_majority_of_edits(study, telemetry, expected):
    session = DrawingSession.start(study)
    submit_boxes(session, telemetry=telemetry)
    assert get_flag_names(session) == expected


def test_copied_flag_marks_only_later_exact_drawing(dataset):
    study = make_study(dataset, plots_per_visit=1, pair_count=1, ignore=["city", "visits", "age"])
    original, copy, independent, keyboard = sessions = [DrawingSession.start(study) for _ in range(4)]
    boxes = make_grid_boxes(original.screen["board"]["plot"], 4)
    submit_boxes(original, boxes)
    submit_boxes(copy, boxes[::-1])
    submit_boxes(independent, boxes[1:])
    submit_boxes(keyboard, boxes, telemetry={"keyboard": 40})
    assert list(map(get_flag_names, sessions)) == [[], ["copied"], [], []]
    assert f"worker {original.visit.number} " in copy.visit.flags["copied"]


def test_quality_settings_are_validated_and_locked(api, dataset):
    study = make_study(dataset)
    path = f"/api/v1/studies/{study.pk}/"
    for body in ({"exclusion_rules": ["slow"]}, {"exclusion_rules": ["speed"] * 2}, {"attention_plots": 4}):
        assert api.patch(path, body, format="json").status_code == 400
    assert api.patch(path, {"exclusion_rules": ["speed"]}, format="json").json()["exclusion_rules"] == [
        "speed"
    ]
    DrawingSession.start(study)
    for body in ({"exclusion_rules": []}, {"attention_plots": 1}):
        assert api.patch(path, body, format="json").status_code == 409


@pytest.mark.slow
def test_scripts_are_flagged_paid_and_left_out_of_medians(api, signed_in, dataset):
    study = make_study(dataset, plots_per_visit=4)
    Recruitment.objects.create(
        study=study, platform="open_link", places=9, reward=2, budget=99, launched_at=timezone.now()
    )
    for seconds in (*[0] * 6, 150):
        visit = start_visit(study)
        Visit.objects.filter(pk=visit.pk).update(started_at=F("started_at") - timedelta(seconds=4 * seconds))
        for _ in range(4):
            submit_boxes(DrawingSession(get_visit_path(visit)), seconds=seconds, telemetry={"keyboard": 1})
    progress = api.get(f"/api/v1/studies/{study.pk}/progress/").json()
    assert (progress["flags"]["included"], progress["flags"]["by_flag"]["speed"]) == (6, 6)
    assert (progress["median_seconds"], progress["hourly_pay"]) == (150, pytest.approx(12, rel=0.1))
    assert list(Payment.objects.values_list("amount", "state")) == [(2, Payment.State.DUE)] * 7
    for tab in ("", "workers/", "results/"):
        assert "6 workers are flagged" in get_page_text(signed_in.get(f"/admin/studies/{study.pk}/{tab}"))


@pytest.mark.parametrize("interface", ["api", "dashboard"])
def test_bulk_exclusion_selects_by_flag_or_id(api, signed_in, study, interface):
    sessions = [DrawingSession.start(study) for _ in range(3)]
    for session, seconds in zip(sessions, (0, 0, 60), strict=True):
        submit_boxes(session, seconds=seconds)
    first_id, _, last_id = (session.visit.pk for session in sessions)
    other_id = start_visit(make_study(study.problem.dataset)).pk

    def post(action, **body):
        if interface == "api":
            api.post(f"/api/v1/studies/{study.pk}/workers/{action}/", body, format="json")
        else:
            signed_in.post(f"/admin/studies/{study.pk}/workers/exclusion/", body | {action: ""})
        reasons = [session.visit.exclusion for session in sessions]
        assert list(study.problem.phis.order_by("pk").values_list("exclusion", flat=True)) == reasons
        return reasons

    assert post("exclude", reason="None selected") == ["", "", ""]
    assert post("exclude", workers=[first_id, other_id], reason="Other study") == ["", "", ""]
    assert post("exclude", workers=[first_id], reason="First") == ["First", "", ""]
    assert post("exclude", flag="speed", reason="Fast") == ["First", "Fast", ""]
    assert post("restore", workers=[first_id, last_id]) == ["", "Fast", ""]


@pytest.mark.slow
def test_archive_preserves_quality_records(api, dataset, run_jobs):
    study = make_study(dataset, plots_per_visit=1, attention_plots=1, exclusion_rules=["speed"])
    session = DrawingSession.start(study)
    for _ in range(2):
        submit_boxes(session, seconds=0, telemetry={"touch": 2, "screen_width": 390})
    api.post(f"/api/v1/studies/{study.pk}/archive/")
    run_jobs()
    upload = make_upload(get_body(api.get(f"/api/v1/studies/{study.pk}/archive/")), "study.zip")
    api.post("/api/v1/studies/import/", {"file": upload}, format="multipart")
    run_jobs()
    original, imported = (
        get_body(api.get(f"/api/v1/studies/{pk}/export/participants.csv"))
        for pk in Study.objects.values_list("pk", flat=True)
    )
    assert original == imported and b"touch,390" in imported
    assert AttentionTask.objects.count() == 2


def test_design_page_saves_quality_settings(signed_in, study):
    data = {f"{name}-{key}_FORMS": 0 for name in ("conditions", "questions") for key in ("TOTAL", "INITIAL")}
    data |= {"attention_plots": 2, "exclusion_rules": ["attention", "speed"]}
    signed_in.post(f"/admin/studies/{study.pk}/design/", data)
    study.refresh_from_db()
    assert (study.attention_plots, study.exclusion_rules) == (2, ["attention", "speed"])
