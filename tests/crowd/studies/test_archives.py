"""Export, import and validation of study archives."""

import io
import json
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from django.utils import timezone

from crowd.drawing.edits import replay
from crowd.models import DrawingTask, Participant, Recruitment, Study
from crowd.services.exclusions import exclude_participant
from crowd.services.studies import delete_simulated_models, update_study
from crowd.services.study_states import open_study, pause_study
from models_app.models import Dataset, Job, Phi, Problem
from models_app.selectors.experiments import get_rule_cards
from models_app.services.experiments import start_comparison
from models_app.services.phis import simulate_models
from models_app.storage import read_file
from tests.support.factories import (
    make_churn_frame,
    make_dataset,
    make_study,
    make_upload,
    run_comparison,
    run_pending_jobs,
)
from tests.support.http import get_body, get_page_text
from tests.support.paths import PROJECT_ROOT
from tests.support.studies import complete_visit, start_visit, submit_drawing
from tests.wixlib.tables.generators import make_patients
from wixlib.tables import Split, Table

PARTICIPANT_ID, ASSIGNMENT_ID = "A2EXAMPLEWORKER", "3EXAMPLEASSIGNMENT"


def export_archive(client, study, **options):
    client.post(f"/admin/studies/{study.pk}/archive/", options)
    run_pending_jobs()
    return get_body(client.get(f"/admin/studies/{study.pk}/archive.zip"))


def import_archive(client, content):
    job_url = client.post("/admin/studies/import/", {"file": make_upload(content, "study.zip")}).url
    run_pending_jobs()
    return client.get(job_url, follow=True)


def read_members(content):
    with ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(members):
    file = io.BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def get_drawings(study):
    fields = ("pair__x", "pair__y", "boxes", "model", "used", "simulated", "exclusion", "created_at")
    tasks = DrawingTask.objects.filter(visit__study=study).order_by("pk")
    return (
        list(study.problem.phis.order_by("pk").values_list(*fields)),
        [(task.visit.exclusion, task.phi and task.phi.boxes, replay(task)) for task in tasks],
    )


@pytest.mark.slow
def test_import_reproduces_study_without_original_files(
    stored_files, tmp_path, signed_in, researcher, outsider
):
    study = make_study(
        make_dataset(researcher, make_churn_frame(500)), imputer="correlation", plots_per_visit=2
    )
    complete_visit(study)
    exclude_participant(complete_visit(study), "Careless")
    submit_drawing(start_visit(study))
    original = run_comparison(study)
    content = export_archive(signed_in, study)
    for name in stored_files():
        (tmp_path / name).unlink()

    signed_in.force_login(outsider)
    assert "Churn paused" in get_page_text(import_archive(signed_in, content))
    copy = Study.objects.get(owner=outsider)
    assert get_drawings(copy) == get_drawings(study)
    assert (
        copy.problem.dataset.row_count,
        copy.problem.participant_model_count,
        copy.reserved_slot_count,
    ) == (500, 5, 2)
    assert copy.key != study.key
    rerun = copy.problem.experiments.get()
    assert (rerun.data_hash, rerun.inputs["study"]) == (original.data_hash, original.inputs["study"])
    recorded = json.loads(read_members(content)["reports/1.json"])
    for part in ("summary", "findings", "tables"):
        assert rerun.report[part] == original.report[part] == recorded[part]


def test_export_omits_platform_ids_codes_and_keys(signed_in, dataset):
    study = make_study(dataset, plots_per_visit=1)
    visit = complete_visit(study)
    recruitment = Recruitment.objects.create(
        study=study,
        platform="mturk",
        mode="rehearsal",
        places=1,
        reward=1,
        budget=9,
        launched_at=timezone.now(),
    )
    Participant.objects.create(
        recruitment=recruitment, visit=visit, external_id=PARTICIPANT_ID, assignment_id=ASSIGNMENT_ID
    )
    exclude_participant(
        visit, f"{PARTICIPANT_ID.lower()}'s code, {visit.code}, came twice (see hit_{ASSIGNMENT_ID})."
    )

    all_bytes = b"".join(read_members(export_archive(signed_in, study)).values()).lower()
    for secret in (PARTICIPANT_ID, ASSIGNMENT_ID, visit.code, visit.key, study.key, study.owner.username):
        assert secret.lower().encode() not in all_bytes, secret
    assert b"came twice" in all_bytes


def test_import_rejects_invalid_archive_and_stores_nothing(stored_files, signed_in, dataset, monkeypatch):
    monkeypatch.setattr("wixlib.tables.limits.RATIO_FREE_BYTES", 2**20)
    study = make_study(dataset, plots_per_visit=1)
    complete_visit(study)
    simulate_models(study.problem, 1)
    content = export_archive(signed_in, study)
    members = read_members(content)

    def edit_member(name, change):
        record = json.loads(members[name])
        change(record)
        return write_zip(members | {name: json.dumps(record)})

    def edit_record(change):
        return edit_member("study.json", change)

    def get_state():
        return stored_files(), Dataset.objects.count(), Study.objects.count(), Phi.objects.count()

    initial_state = get_state()
    for invalid_content, message in [
        (b"age,churn\n1,no\n", "not a study archive"),
        (content[: len(content) // 2], "damaged"),
        (content[:400] + bytes(50) + content[450:], "damaged"),
        (write_zip({name: members[name] for name in members if name != "heldout.parquet"}), "damaged"),
        (write_zip(members | {"training.parquet": b"PAR1"}), "damaged"),
        (write_zip(members | {"study.json": b"[" * 100_000}), "limit is 100 levels"),
        (write_zip(members | {"padding": bytes(2**26)}), "times its size"),
        (edit_member("manifest.json", lambda manifest: manifest.update(format=2)), "Upgrade"),
        (edit_record(lambda record: record["study"].update(places=-1)), "invalid values in: study"),
        (edit_record(lambda record: record["pairs"][0].update(x="height")), "damaged"),
        (edit_record(lambda record: record["models"][0].update(pair=99)), "damaged"),
        (edit_record(lambda record: record["models"][0].update(seconds=float("nan"))), "not finite"),
        (edit_record(lambda record: record["models"].append(record["models"][-1])), "twice"),
    ]:
        page = import_archive(signed_in, invalid_content)
        assert message in Job.objects.latest("pk").error
        assert "Upload another archive" in get_page_text(page)
        assert get_state() == initial_state


def get_key_paths(value, prefix=""):
    """Return the dotted path of every key, except inside values that have a format of their own."""
    if isinstance(value, list):
        return {path for item in value for path in get_key_paths(item, prefix)}
    if not isinstance(value, dict) or prefix.endswith(("model.", "boxes.", "edits.", "comparisons.models.")):
        return set()
    return {path for key in value for path in {prefix + key, *get_key_paths(value[key], f"{prefix}{key}.")}}


@pytest.mark.slow
def test_export_preserves_every_key_of_the_released_format(signed_in, researcher):
    released = (PROJECT_ROOT / "tests/stored/releases/0.1.0/archive.zip").read_bytes()
    import_archive(signed_in, released)
    exported = export_archive(signed_in, Study.objects.get())
    expected, actual = (json.loads(read_members(content)["study.json"]) for content in (released, exported))
    assert {"workers.plots", "workers.tasks.model", "comparisons.places"} <= get_key_paths(expected)
    assert get_key_paths(actual) >= get_key_paths(expected)
    new_fields = {"round": None, "conditions": [], "sample": None}
    assert actual["pairs"] == [pair | new_fields for pair in expected["pairs"]]
    assert actual["models"] == [model | {"sequence": ""} for model in expected["models"]]
    assert actual["comparisons"] == expected["comparisons"]
    new_settings = {"include": [], "group_column": "", "time_column": "", "picked_pairs": []}
    assert actual["problem"] == expected["problem"] | new_settings | {"heldout_look_count": 1}


@pytest.mark.parametrize("state", ["queued", "cancelled"])
def test_download_never_serves_superseded_archive(api, signed_in, study, state):
    export_archive(signed_in, study)
    job = api.post(f"/api/v1/studies/{study.pk}/archive/").data
    Job.objects.filter(pk=job["id"]).update(state=state)
    assert api.get(f"/api/v1/studies/{study.pk}/archive/").status_code == 409


def test_retry_of_refused_import_keeps_the_reason(api, signed_in):
    page = import_archive(signed_in, b"age,churn\n1,no\n")
    job = Job.objects.get()
    assert "not a study archive" in job.error
    assert f"/jobs/{job.pk}/retry/" not in page.text
    api.post(f"/api/v1/jobs/{job.pk}/retry/")
    run_pending_jobs()
    assert (Job.objects.get().state, Job.objects.get().error) == ("failed", job.error)


def test_settings_stored_beyond_their_limits_export_and_import(signed_in, study):
    Study.objects.update(plots_per_visit=60, places=0)
    Problem.objects.update(train_rows=9_999_999)
    page = import_archive(signed_in, export_archive(signed_in, study))
    copy = Study.objects.latest("pk")
    assert (copy != study, copy.plots_per_visit, copy.places, copy.problem.train_rows) == (
        True,
        60,
        0,
        9_999_999,
    )
    assert "plots_per_visit setting is outside the current limits" in get_page_text(page)


def test_export_omits_unused_columns_unless_requested(api, signed_in, researcher):
    frame = make_churn_frame(300).assign(name=[f"Person number {row}" for row in range(300)])
    study = make_study(make_dataset(researcher, frame), ignore=["city"])
    content = export_archive(signed_in, study)
    assert list(Table.from_parquet(read_members(content)["table.parquet"]).frame) == [
        "age",
        "income",
        "visits",
        "rating",
        "churn",
    ]
    assert "has changed" not in get_page_text(import_archive(signed_in, content))
    copy = Study.objects.latest("pk")
    assert update_study(copy, researcher, seed=1)
    run_pending_jobs()
    assert Problem.objects.get(study=copy).is_ready

    api.post(f"/api/v1/studies/{study.pk}/archive/", {"all_columns": True}, format="json")
    run_pending_jobs()
    from_api = get_body(api.get(f"/api/v1/studies/{study.pk}/archive/"))
    for content in (from_api, export_archive(signed_in, study, all_columns="on")):
        assert list(Table.from_parquet(read_members(content)["table.parquet"]).frame) == list(frame)


def test_import_keeps_participant_numbers(api, signed_in, dataset):
    study = make_study(dataset, plots_per_visit=1)
    start_visit(study)
    visit = complete_visit(study)
    numbers = list(study.visits.order_by("pk").values_list("pk", flat=True))
    import_archive(signed_in, export_archive(signed_in, study))
    import_archive(signed_in, export_archive(signed_in, Study.objects.latest("pk")))
    copy = Study.objects.latest("pk")
    assert [visit.number for visit in copy.visits.order_by("pk")] == numbers
    for tab in ("workers", "drawings", f"models/{copy.problem.phis.get().pk}"):
        path = f"/admin/studies/{tab}/" if "/" in tab else f"/admin/studies/{copy.pk}/{tab}/"
        assert f"Worker {visit.pk}" in get_page_text(signed_in.get(path))
    listed = api.get(f"/api/v1/studies/{copy.pk}/workers/").data["results"]
    assert sorted(item["number"] for item in listed) == numbers
    open_study(copy)
    newcomer = start_visit(copy)
    assert copy.visits.get(pk=newcomer.pk).number == newcomer.pk + max(numbers)


@pytest.mark.parametrize("class_count", [2, 3])
def test_import_keeps_groups_unused_rows_and_classes(signed_in, researcher, class_count):
    frame = make_patients().assign(y=lambda frame: frame["patient_id"] % class_count)
    study = make_study(make_dataset(researcher, frame), "y", train_rows=300, group_column="patient_id")
    import_archive(signed_in, export_archive(signed_in, study))
    original, copy = Problem.objects.order_by("pk")
    assert (copy.group_column, len(copy.classes)) == ("patient_id", class_count)
    assert Split.from_bytes(read_file(copy.split_file)).unused
    assert read_file(copy.split_file) == read_file(original.split_file)


@pytest.mark.slow
def test_import_reruns_comparison_made_before_the_plots_changed(signed_in, researcher):
    study = make_study(make_dataset(researcher, make_churn_frame(400)), imputer="correlation")
    original = run_comparison(study)
    pause_study(study)
    delete_simulated_models(study)
    update_study(study, researcher, seed=7, ignore=["age"], imputer="")
    run_pending_jobs()
    import_archive(signed_in, export_archive(signed_in, study))
    rerun = Study.objects.latest("pk").problem.experiments.get()
    assert rerun != original
    assert (rerun.inputs["study"], rerun.report["summary"]) == (
        original.inputs["study"],
        original.report["summary"],
    )


@pytest.mark.slow
def test_imported_scorecard_links_to_the_imported_models(signed_in, researcher):
    study = make_study(make_dataset(researcher, make_churn_frame(400)))
    simulate_models(study.problem, 3)
    start_comparison(study.problem, researcher, arms=["scorecard"])
    run_pending_jobs()
    import_archive(signed_in, export_archive(signed_in, study))
    problem = Problem.objects.latest("pk")
    rerun = problem.experiments.get()
    linked_ids = {card["model_id"] for card in get_rule_cards(rerun)}
    assert linked_ids and linked_ids <= set(problem.phis.values_list("pk", flat=True))
    assert rerun.report["summary"] == study.problem.experiments.get().report["summary"]
    assert f"/models/{min(linked_ids)}/" in signed_in.get(f"/admin/experiments/{rerun.pk}/").text


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("crowd.services.archives.exporter.MAX_MODELS", "at most 1 models"),
        ("crowd.services.archives.reader.MAX_JSON_BYTES", "exceeds the limit"),
        ("wixlib.tables.limits.MAX_BYTES", "over the limit"),
    ],
)
def test_export_refuses_archive_beyond_import_limit(signed_in, study, monkeypatch, limit, message):
    simulate_models(study.problem, 2)
    monkeypatch.setattr(limit, 1)
    signed_in.post(f"/admin/studies/{study.pk}/archive/")
    run_pending_jobs()
    study.refresh_from_db()
    assert (study.archive_job.state, study.archive_file) == (Job.State.FAILED, "")
    assert message in study.archive_job.error
