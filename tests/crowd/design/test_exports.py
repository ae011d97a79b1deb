"""Tidy tables, the participant flow and the methods paragraph."""

import io

import pandas as pd
import pytest
from django.utils import timezone

from crowd.downloads import EXPORT_FILENAMES, TABLE_DESCRIPTIONS
from crowd.models import Participant, Recruitment, Visit
from crowd.selectors.redaction import Redactor
from crowd.services.exclusions import exclude_participant
from crowd.services.redaction import redact_free_text
from crowd.services.visits import create_visit, decline_consent, expire_visit
from crowd.testing.rehearsal import simulate_visit
from models_app.models import ExpertDrawing, Phi
from models_app.services.phis import start_simulation
from tests.support.drawing import DrawingSession, update_study
from tests.support.factories import make_study, run_comparison
from tests.support.http import get_body, get_page_text
from tests.support.quality import submit_boxes
from tests.support.studies import QUESTIONS, start_visit

CONDITIONS = [{"name": "=shown"}, {"name": "hidden", "hide_names": True}]


def download(api, study, filename, **query):
    response = api.get(f"/api/v1/studies/{study.pk}/export/{filename}", query)
    assert response.status_code == 200, response.content
    return get_body(response)


def read_table(api, study, table, **query):
    return pd.read_parquet(io.BytesIO(download(api, study, f"{table}.parquet", **query)))


@pytest.fixture
def filled_study(dataset):
    """Its visits: careful, too fast, excluded by the researcher, dropped out, and declined."""
    options = {"plots_per_visit": 1, "attention_plots": 1, "exclusion_rules": ["speed"]}
    study = make_study(dataset, conditions=CONDITIONS, **options)
    for seconds in (60, 0, 90):
        session = DrawingSession.start(study)
        for _ in range(2):
            submit_boxes(session, seconds=seconds, telemetry={"keyboard": 9, "screen_width": 390})
    exclude_participant(session.visit, f"Shared the code {session.visit.code}")
    expire_visit(start_visit(study))
    decline_consent(create_visit(study))
    create_visit(study, preview=True)
    update_study(study, questions=QUESTIONS)
    return study


def test_tables_match_records(api, filled_study):
    visits = list(filled_study.visits.exclude(started_at=None).order_by("pk"))
    participants, tasks, boxes = (
        read_table(api, filled_study, t) for t in ("participants", "tasks", "boxes")
    )
    conditions = {visit.number: visit.condition for visit in visits}
    for table in (participants, tasks, boxes):
        assert table["participant"].map(conditions).tolist() == table["condition"].tolist()
    assert participants["participant"].tolist() == list(conditions)
    assert participants["flag_speed"].tolist() == [False, True, False, None]
    assert participants["excluded"].tolist() == [False, True, True, False]
    assert participants.loc[0, ["input_device", "screen_width"]].tolist() == ["keyboard", 390]
    assert participants.loc[2, "exclusion_reason"] == "Shared the code …"
    assert tasks["kind"].tolist() == ["data", "attention"] * 3 + ["data"]
    assert tasks.loc[0, "elapsed_seconds"] >= 60
    expected_boxes = [box for phi in Phi.objects.order_by("pk") for box in phi.boxes]
    assert boxes["plot_x_high"].tolist() == [min(box["x"][1] or 1, 1) for box in expected_boxes]
    assert boxes["x_low"].dtype == float and not boxes["simulated"].any()
    workers = api.get(f"/api/v1/studies/{filled_study.pk}/workers/", {"state": "finished"}).json()["results"]
    assert [worker["skill"] for worker in workers[::-1]] == participants["skill"].tolist()[:3]


def test_formats_and_interfaces_agree_with_codebook(api, signed_in, filled_study):
    codebook = read_table(api, filled_study, "codebook").query("~column.str.startswith('question=')")
    for name in TABLE_DESCRIPTIONS:
        table, content = read_table(api, filled_study, name), download(api, filled_study, f"{name}.csv")
        from_csv = pd.read_csv(io.BytesIO(content))
        assert list(table) == list(from_csv) == codebook.loc[codebook["table"] == name, "column"].tolist()
        assert len(table) == len(from_csv) and b",=shown" not in content
        for column in table.select_dtypes("number"):
            assert from_csv[column].tolist() == pytest.approx(table[column].tolist(), nan_ok=True)
        assert get_body(signed_in.get(f"/admin/studies/{filled_study.pk}/export/{name}.csv")) == content


def test_flow_and_methods_report_what_happened(api, signed_in, filled_study):
    totals = read_table(api, filled_study, "flow").groupby("stage")["count"].sum()
    assert totals[totals > 0].to_dict() == {
        **{"arrived": 5, "declined": 1, "consented": 4, "finished": 3, "expired": 1},
        **{"excluded_by_rule": 1, "excluded_by_researcher": 1, "no_data": 1, "retained": 1},
    }
    methods = api.get(f"/api/v1/studies/{filled_study.pk}/export/").json()["methods"]
    for expected in (
        "Of 4 who consented, 3 finished and 1 dropped out.",
        "“hidden” (n = 2; column names hidden)",
        "(implausible speed) excluded 1 participant.",
        "This left data from 1 participant.",
        "Of 3 drawings",
    ):
        assert expected in methods
    assert methods in get_page_text(signed_in.get(f"/admin/studies/{filled_study.pk}/export/"))


def test_exports_omit_pasted_ids_and_codes(api, filled_study):
    recruitment = Recruitment.objects.create(
        study=filled_study, platform="open_link", places=9, reward=1, budget=9, launched_at=timezone.now()
    )
    visit, prolific_id = filled_study.visits.earliest("pk"), "5f1a2b3c4d5e6f7a8b9c0d1e"
    Participant.objects.create(recruitment=recruitment, visit=visit, external_id="77123456")
    typed_code = visit.code.lower().replace("-", " ")
    comment = f"=1+1 id77123456, {typed_code}, {prolific_id}@email, A2XK9Q7LMN3PZ1 absolutely"
    answers = {"before": {"device": "Phone", "age": 77123456.0}, "after": {"effort": 4, "comment": comment}}
    Visit.objects.filter(pk=visit.pk).update(answers=answers, draft_answers={"comment": "I am 77123456"})
    table = read_table(api, filled_study, "answers")
    assert table["answer"].tolist() == ["Phone", "4", "=1+1 id…, …, …@email, … absolutely"]
    assert table["value"].dropna().tolist() == [4]
    assert b"'=1+1" in download(api, filled_study, "answers.csv")
    redact_free_text(filled_study)
    assert Visit.objects.get(pk=visit.pk).draft_answers == {"comment": "I am …"}
    Participant.objects.update(external_id="")
    assert read_table(api, filled_study, "answers").equals(table)
    assert Redactor(filled_study).redact_text("I am 41, a teacher.") == "I am 41, a teacher."


def test_exports_mark_simulated_and_researcher_rows(api, signed_in, dataset, run_jobs):
    study = make_study(dataset, conditions=CONDITIONS, plots_per_visit=2)
    start_simulation(study.problem, study.owner, 3)
    run_jobs()
    participants, tasks = read_table(api, study, "participants"), read_table(api, study, "tasks")
    assert len(tasks) == Phi.objects.count() and tasks["simulated"].all()
    assert len(tasks.merge(participants, on=["participant", "condition"])) == len(tasks)
    assert download(api, study, "methods.txt").startswith(b"No person took part")
    assert "S1 simulated" in get_page_text(signed_in.get(f"/admin/studies/{study.pk}/workers/"))
    phi = Phi.objects.first()
    ExpertDrawing.objects.create(problem=study.problem, model=phi.model | {"simulated": False})
    simulate_visit(create_visit(study), minutes=4)
    for query, dry_run_sources in [({}, {}), ({"dry_run": "true"}, {"dry_run": True})]:
        boxes = read_table(api, study, "boxes", **query)
        expected = {"rehearsal": True, "researcher": False} | dry_run_sources
        assert dict(zip(boxes["source"], boxes["simulated"], strict=True)) == expected


def test_empty_study_exports_every_file(api, study):
    assert all(download(api, study, filename) for filename in EXPORT_FILENAMES)
    for path, status in [
        ("codes.csv", 404),
        ("tasks.csv?dry_run=x", 400),
        ("predictions.csv?experiment=9", 400),
    ]:
        assert api.get(f"/api/v1/studies/{study.pk}/export/{path}").status_code == status


@pytest.mark.slow
def test_predictions_reproduce_reported_accuracy(api, study):
    experiment = run_comparison(study)
    predictions = pd.read_csv(io.BytesIO(download(api, study, "predictions.csv")))
    arms = experiment.report["summary"]["arms"]
    assert len(predictions) == len(arms) * study.problem.heldout_count
    assert set(predictions["drawn_by"]) == {"simulated"}
    recalls = predictions.groupby(["arm", "actual"])["correct"].mean()
    assert recalls.groupby("arm").mean().to_dict() == pytest.approx(
        {k: v["accuracy"] for k, v in arms.items()}
    )
    table = pd.read_csv(
        io.BytesIO(get_body(api.get(f"/api/v1/experiments/{experiment.pk}/files/table-arms.csv/")))
    )
    expected_bounds = sorted(arm["ci95"] for arm in arms.values())  # PostgreSQL reorders JSON keys
    assert sorted(table[["95% low", "95% high"]].to_numpy().tolist()) == list(
        map(pytest.approx, expected_bounds)
    )
