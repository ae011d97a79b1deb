"""Creating, updating and deleting a study through the dashboard."""

import numpy as np
import pytest

from crowd.models import Study
from crowd.services.studies import create_study
from crowd.services.study_states import pause_study
from models_app.models import Phi, Problem
from models_app.selectors.problems import read_training_split
from models_app.services.experiments import start_comparison
from models_app.services.phis import simulate_models
from tests.support.factories import make_churn_frame, make_dataset, make_study
from tests.support.http import get_page_text
from tests.support.sample_objects import make_sample_objects
from tests.support.studies import complete_visit, get_form_data, get_plots, start_visit, submit_drawing


def submit_form(client, url, **overrides):
    return client.post(url, get_form_data(client.get(url), **overrides), follow=True)


def test_create_form_defaults_exclude_leaking_columns(signed_in, researcher, run_jobs):
    frame = make_churn_frame(400)
    frame.insert(0, "refund", np.where(frame.churn == "yes", "given", "none"))
    create_url = f"/admin/studies/new/?dataset={make_dataset(researcher, frame).pk}"
    assert "Choose plots for churn" in get_page_text(submit_form(signed_in, create_url))
    run_jobs()
    study = Study.objects.get()
    page = signed_in.get(f"/admin/studies/{study.pk}/")
    assert "1 column may leak the target, and is excluded refund" in get_page_text(page)
    plotted_columns = {plot["view"][axis]["name"] for plot in get_plots(page) for axis in "xy"}
    assert plotted_columns == {"age", "income", "visits", "rating", "city"}
    assert study.key not in page.text

    assert f"/s/{study.key}/" in get_page_text(
        signed_in.post(f"/admin/studies/{study.pk}/open/", follow=True)
    )
    assert "Churn (2)" in get_page_text(submit_form(signed_in, create_url))


def test_create_form_requires_positive_class_beyond_eight_values(signed_in, dataset, run_jobs):
    create_url = f"/admin/studies/new/?dataset={dataset.pk}"
    response = submit_form(signed_in, create_url, target="visits", name="Kept as typed")
    assert "at most 8 classes" in response.context["form"].errors["positive"][0]
    assert (response.context["form"]["name"].value(), Study.objects.count()) == ("Kept as typed", 0)
    classes = signed_in.get("/admin/studies/classes/", {"dataset": dataset.pk, "target": "city"}).json()
    assert {value for value, _ in classes["choices"]} == {"", "Lyon", "Oslo", "Rome"}

    submit_form(signed_in, create_url, target="city", positive="Oslo", imputer="correlation")
    run_jobs()
    problem = Problem.objects.get()
    assert problem.classes[1] == "Oslo"
    assert not read_training_split(problem.training_file).train.income.isna().any()


def test_failed_preparation_shows_error_and_recovers_with_new_settings(signed_in, researcher, run_jobs):
    dataset = make_dataset(researcher, make_churn_frame(300).assign(rare=["a"] * 298 + ["b"] * 2))
    create_url = f"/admin/studies/new/?dataset={dataset.pk}"
    assert "Every column is left out" in get_page_text(
        submit_form(signed_in, create_url, ignore=dataset.column_names)
    )
    submit_form(signed_in, create_url, target="rare")
    run_jobs()
    url, job = f"/admin/studies/{Study.objects.get().pk}/", Problem.objects.get().job
    assert job.error and job.error in get_page_text(signed_in.get(url))
    assert job.title in get_page_text(signed_in.get("/admin/"))
    assert signed_in.get(f"/admin/jobs/{job.pk}/").url == url
    assert "until its plots are ready" in get_page_text(signed_in.post(f"{url}open/", follow=True))
    for tab in ("plots", "drawings", "workers", "results"):
        assert signed_in.get(f"{url}{tab}/").status_code == 200

    submit_form(signed_in, f"{url}settings/", target="churn", ignore=["age", "rare"])
    run_jobs()
    assert job.title not in get_page_text(signed_in.get("/admin/"))
    assert len(get_plots(signed_in.get(url))) == 6


def test_simulated_models_lock_plot_settings_until_cleared(signed_in, study, run_jobs):
    url = f"/admin/studies/{study.pk}/"
    text = get_page_text(signed_in.get(f"{url}settings/"))
    assert "Pause the study first" in text and "Clear simulated models" not in text
    pause_study(study)
    assert "between 1 and" in get_page_text(signed_in.post(f"{url}simulate/", {"models": 0}, follow=True))
    for _ in range(2):
        signed_in.post(f"{url}simulate/", {"models": 4})
    run_jobs()
    text = get_page_text(signed_in.get(url))
    assert "and 4 are used" in text and "Models by people 0" in text
    assert "Clear them first. Clear simulated models" in get_page_text(signed_in.get(f"{url}settings/"))
    experiment = start_comparison(Problem.objects.get(), study.owner)
    signed_in.post(f"/admin/jobs/{experiment.job_id}/cancel/")

    signed_in.post(f"{url}clear-simulated/")
    submit_form(signed_in, f"{url}settings/", target="city", positive="Rome")
    run_jobs()
    assert (Problem.objects.get().classes[1], Phi.objects.count()) == ("Rome", 0)
    assert "Target churn Positive yes" in get_page_text(signed_in.get(f"/admin/experiments/{experiment.pk}/"))


def test_visit_locks_plot_settings_but_not_others(signed_in, study):
    pause_study(study)
    url = f"/admin/studies/{study.pk}/settings/"
    stale_data = get_form_data(signed_in.get(url), seed=5, name="Lost")
    signed_in.post(f"/admin/studies/{study.pk}/open/")
    submit_drawing(start_visit(Study.objects.get()))
    before = Problem.objects.values().get()

    assert "“Seed” cannot change. Workers have been given" in get_page_text(signed_in.post(url, stale_data))
    assert Study.objects.get().name == "Churn"
    assert "The settings are saved" in get_page_text(submit_form(signed_in, url, name="Renamed", places=7))
    assert Study.objects.values_list("name", "places", "reserved_slot_count").get() == ("Renamed", 7, 1)
    assert Problem.objects.values().get() == before


def create_paid_study(study):
    return make_sample_objects(study.owner)["studies"]


def add_active_visit(study):
    start_visit(study)
    pause_study(study)
    return study


def add_comparison(study):
    simulate_models(study.problem, 1)
    start_comparison(study.problem, study.owner)
    pause_study(study)
    return study


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        (lambda study: study, "The study is open"),
        (create_paid_study, "the ledger has to be kept"),
        (add_active_visit, "Workers are still drawing"),
        (add_comparison, "Comparisons were made"),
    ],
)
def test_delete_study_reports_blocker(signed_in, api, study, prepare, reason):
    study = prepare(study)
    assert reason in get_page_text(signed_in.get(f"/admin/studies/{study.pk}/settings/"))
    assert reason in get_page_text(signed_in.post(f"/admin/studies/{study.pk}/delete/", follow=True))
    assert reason in api.delete(f"/api/v1/studies/{study.pk}/").data["error"]["message"]
    assert Study.objects.filter(pk=study.pk).exists()


def test_delete_study_requires_owner_and_removes_files(
    stored_files, signed_in, dataset, outsider, run_jobs, django_capture_on_commit_callbacks
):
    before, study = stored_files(), make_study(dataset, plots_per_visit=1)
    complete_visit(study)
    for action in ("close", "archive"):
        signed_in.post(f"/admin/studies/{study.pk}/{action}/")
    run_jobs()
    dataset.shared_with.add(outsider)
    for user, expected_count in ((outsider, 1), (dataset.owner, 0)):
        signed_in.force_login(user)
        with django_capture_on_commit_callbacks(execute=True):
            signed_in.post(f"/admin/studies/{study.pk}/delete/")
        assert Study.objects.count() == Phi.objects.count() == expected_count
    assert stored_files() == before


def test_study_has_a_class_for_each_value_without_positive(signed_in, dataset, run_jobs):
    submit_form(signed_in, f"/admin/studies/new/?dataset={dataset.pk}", target="city")
    run_jobs()
    assert Problem.objects.get().classes == ["Lyon", "Oslo", "Rome"]


OUT_OF_RANGE = {
    "plots_per_visit": (0, 51),
    "places": (0, 10**20),
    "train_rows": (9, 9_999_999),
    "pair_count": (0, 2001),
    "seed": (-1, 2**31),
    "effort_seconds": (-1, 3601),
    "effort_edits": (-1, 101),
    "expiry_minutes": (0, 10_081),
}


@pytest.mark.parametrize("bound", [0, 1])
def test_forms_and_api_reject_the_same_values(api, signed_in, study, bound):
    pause_study(study)
    url, dataset_id = f"/api/v1/studies/{study.pk}/", study.problem.dataset_id
    before = api.get(url).data
    for name, values in OUT_OF_RANGE.items():
        for page in (f"new/?dataset={dataset_id}", f"{study.pk}/settings/"):
            response = submit_form(signed_in, f"/admin/studies/{page}", **{name: values[bound]})
            assert list(response.context["form"].errors) == [name]
        assert list(api.patch(url, {name: values[bound]}, format="json").data["error"]["fields"]) == [name]
    assert (Study.objects.count(), api.get(url).data) == (1, before)


def test_settings_form_accepts_an_unchanged_value_beyond_its_limit(signed_in, study):
    Study.objects.update(plots_per_visit=60)
    url = f"/admin/studies/{study.pk}/settings/"
    assert "max" not in signed_in.get(url).context["form"].fields["plots_per_visit"].widget.attrs
    submit_form(signed_in, url, name="Renamed")
    assert Study.objects.values_list("name", "plots_per_visit").get() == ("Renamed", 60)


def test_corrected_kind_reaches_drafts_and_locked_studies_say_that_it_did_not(
    api, signed_in, dataset, run_jobs
):
    draft, simulated = (create_study(dataset, dataset.owner, target="churn") for _ in range(2))
    opened = make_study(dataset)
    simulated.problem.refresh_from_db()
    simulate_models(simulated.problem, 1)

    def get_state(study):
        kinds = read_training_split(Problem.objects.get(study=study).training_file).kinds
        has_notice = "The dataset has changed" in get_page_text(signed_in.get(f"/admin/studies/{study.pk}/"))
        assert api.get(f"/api/v1/studies/{study.pk}/").data["outdated"] == has_notice
        return kinds["visits"], has_notice

    api.post(f"/api/v1/datasets/{dataset.pk}/kinds/", {"kinds": {"visits": "nominal"}}, format="json")
    run_jobs()
    assert list(map(get_state, (draft, simulated, opened))) == [
        ("nominal", False),
        ("integer", True),
        ("integer", True),
    ]
    signed_in.post(f"/admin/studies/{simulated.pk}/clear-simulated/")
    pause_study(opened)
    submit_form(signed_in, f"/admin/studies/{opened.pk}/settings/")
    run_jobs()
    assert get_state(simulated) == get_state(opened) == ("nominal", False)
