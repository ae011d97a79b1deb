"""The command, the dashboard, the API and the target check apply the same rules to the split."""

import json

import numpy as np
import pytest

from crowd.models import Study
from models_app.selectors.problems import read_training_split
from tests.support.factories import make_dataset
from tests.support.http import get_page_text
from tests.support.studies import get_form_data
from tests.wixlib.tables.generators import make_noise, make_patients, make_random_walks, split_frame
from wixlib_site.cli import main


def make_inconclusive_batches():
    frame = make_patients(name="batch", visit_count=6)
    return frame.assign(y=frame["y"] ^ (np.random.default_rng(1).random(len(frame)) < 0.08))


def make_leaking():
    return make_noise().assign(copy=lambda frame: frame["y"], refund=lambda frame: frame["y"] * frame["x0"])


CASES = {
    "subjects": (lambda: make_patients(visit_count=4), {}),
    "time": (lambda: make_random_walks(row_count=500), {}),
    "no time": (lambda: make_random_walks(row_count=500), {"time_column": "none"}),
    "named group": (make_inconclusive_batches, {"group_column": "batch"}),
    "included leak": (make_leaking, {"include": ["refund"]}),
}


def create_with_form(client, dataset, **settings):
    url = f"/admin/studies/new/?dataset={dataset.pk}"
    return client.post(url, get_form_data(client.get(url), target="y", **settings))


@pytest.mark.parametrize("case", CASES)
def test_dashboard_api_and_library_agree(api, signed_in, researcher, run_jobs, case):
    make_frame, settings = CASES[case]
    dataset, expected = make_dataset(researcher, make_frame()), split_frame(make_frame(), **settings)
    create_with_form(signed_in, dataset, **settings)
    data = api.post(
        "/api/v1/studies/", {"dataset": dataset.pk, "target": "y", **settings}, format="json"
    ).data
    assert {name: data[name] for name in settings} == settings
    job = api.post(f"/api/v1/datasets/{dataset.pk}/check-target/", {"target": "y"}, format="json").data
    run_jobs()
    assert Study.objects.count() == 2
    for study in Study.objects.all():
        assert read_training_split(study.problem.training_file).train.equals(expected.train)
        assert (study.problem.heldout_count, study.problem.notes) == (len(expected.heldout), expected.notes)
    if not settings:
        check = api.get(f"/api/v1/jobs/{job['id']}/").data["result"]
        assert (check["heldout_rows"], check["group_column"] or "", check["time_column"] or "") == (
            len(expected.heldout),
            expected.group_column,
            expected.time_column,
        )


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_command_and_library_agree(tmp_path, capsys, case):
    make_frame, settings = CASES[case]
    expected = split_frame(make_frame(), **settings)
    make_frame().to_csv(path := tmp_path / "table.csv", index=False)
    flags = [f"--{name.replace('_', '-')}={''.join(value)}" for name, value in settings.items()]
    arguments = [
        "--target=y",
        "--arms=raw_all",
        "--learner=linear",
        "--protocol=guided",
        "--models=1",
        "--json",
    ]
    assert main(["compare", str(path), *arguments, *flags]) == 0
    output = capsys.readouterr()
    summary = json.loads(output.out)
    assert (summary["train_rows"], summary["test_rows"]) == (len(expected.train), len(expected.heldout))
    assert all(note in output.err for note in expected.notes)


def test_ambiguous_evidence_is_asked_about_and_settled(api, signed_in, researcher, run_jobs):
    url = create_with_form(signed_in, make_dataset(researcher, make_inconclusive_batches())).url
    run_jobs()
    assert api.get(f"/api/v1/studies/{Study.objects.get().pk}/").data["error_field"] == "group_column"
    page = signed_in.get(url, follow=True)
    assert "“batch” may identify a subject" in get_page_text(page)
    assert page.text.count('name="group_column"') == 1
    signed_in.post(f"{url}settings/", get_form_data(page, group_column="batch"))
    run_jobs()
    assert "Rows with the same “batch” stay on one side" in get_page_text(signed_in.get(url))


@pytest.mark.parametrize(("settings", "kept"), [({}, set()), ({"keep_leaks": True}, {"copy", "refund"})])
def test_keep_leaks_keeps_every_leak(api, researcher, run_jobs, settings, kept):
    dataset = make_dataset(researcher, make_leaking())
    api.post("/api/v1/studies/", {"dataset": dataset.pk, "target": "y", **settings}, format="json")
    run_jobs()
    problem = Study.objects.get().problem
    assert set(read_training_split(problem.training_file).kinds) & {"copy", "refund"} == kept
    assert [leak["left_out"] for leak in problem.leaks] == [not kept] * 2


@pytest.mark.parametrize(
    "settings",
    [
        {"group_column": "y"},
        {"time_column": "absent"},
        {"include": ["x0"], "ignore": ["x0"]},
        {"include": ["z"]},
    ],
)
def test_invalid_split_settings_are_rejected_before_a_job_starts(api, signed_in, researcher, settings):
    dataset = make_dataset(researcher, make_noise())
    assert list(create_with_form(signed_in, dataset, **settings).context["form"].errors) == list(settings)[:1]
    response = api.post("/api/v1/studies/", {"dataset": dataset.pk, "target": "y", **settings}, format="json")
    assert (response.status_code, Study.objects.count()) == (400, 0)
