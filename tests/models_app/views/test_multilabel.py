"""The multi-label experiment's split options, through the form and the API."""

import pandas as pd
import pytest

from models_app.models import Dataset, Experiment
from models_app.services.experiments import rerun_experiment
from models_app.services.reports import build_plan
from tests.crowd.studies.test_split_settings import make_inconclusive_batches
from tests.support import factories
from tests.support.factories import make_upload
from tests.support.http import get_page_text, make_api_client
from tests.wixlib.multilabel.factories import make_dataset

OPTIONS = {"labels": ["news", "sport"], "learners": ["mlknn"], "group_column": "batch", "include": ["flag"]}


@pytest.fixture
def dataset(signed_in, run_jobs):
    X, Y = make_dataset(160)
    frame = pd.DataFrame(X).add_prefix("x").assign(news=Y[:, 0], sport=Y[:, 1], tag=Y[:, 0], flag=Y[:, 1])
    frame["batch"], frame["sport"] = frame.index // 4, frame.sport.mask(frame.index % 5 == 0)
    signed_in.post("/admin/datasets/new/", {"file": make_upload(frame.to_csv(index=False))})
    run_jobs()
    return Dataset.objects.get()


@pytest.mark.parametrize("interface", ["form", "api"])
def test_multilabel_experiment_applies_split_options(signed_in, researcher, dataset, run_jobs, interface):
    api = make_api_client(researcher)
    if interface == "api":
        api.post("/api/v1/experiments/multilabel/", {"dataset": dataset.pk, **OPTIONS})
    else:
        fields = {"scope": "auto", "optimize": "hamming", "seed": 0, **OPTIONS}
        signed_in.post(f"/admin/datasets/{dataset.pk}/multilabel/", fields)
    run_jobs()
    experiment = Experiment.objects.get()
    summary = experiment.report["summary"]
    assert (summary["group_column"], list(summary["leaks"])) == ("batch", ["tag"])
    assert summary["train_rows"] + summary["test_rows"] == 160
    assert "Average precision" in get_page_text(signed_in.get(f"/admin/experiments/{experiment.pk}/"))
    row = {f"x{index}": 2 for index in range(5)} | {"flag": 1}
    response = api.post(f"/api/v1/experiments/{experiment.pk}/predict/", {"rows": [row]})
    (prediction,) = response.json()["predictions"]
    assert list(prediction) == ["news", "sport", "probability_news", "probability_sport"]
    assert prediction["news"] == round(prediction["probability_news"]) != prediction["probability_news"]


def test_multilabel_api_rejects_unknown_group_column(researcher, dataset):
    fields = {"dataset": dataset.pk, **OPTIONS, "group_column": "batches"}
    response = make_api_client(researcher).post("/api/v1/experiments/multilabel/", fields)
    assert response.status_code == 400 and "Did you mean “batch”" in response.json()["error"]["message"]


def test_multilabel_job_from_0_1_0_keeps_its_rows_until_rerun(researcher, dataset):
    make_api_client(researcher).post("/api/v1/experiments/multilabel/", {"dataset": dataset.pk, **OPTIONS})
    experiment = Experiment.objects.get()
    del experiment.inputs["plan_version"]
    assert build_plan(experiment).design.data.table_row_count == 128
    assert build_plan(rerun_experiment(experiment, researcher)).design.data.table_row_count == 160


def test_multilabel_form_asks_about_ambiguous_groups(signed_in, researcher, run_jobs):
    frame = make_inconclusive_batches()
    dataset = factories.make_dataset(researcher, frame.assign(z=1 - frame["y"]))
    fields = {"labels": ["y", "z"], "learners": ["mlknn"], "scope": "auto", "optimize": "f1", "seed": 3}
    url = signed_in.post(f"/admin/datasets/{dataset.pk}/multilabel/", fields).url
    run_jobs()
    page = signed_in.get(url)
    assert "“batch” may identify a subject" in get_page_text(page)
    assert list(page.context["form"].fields) == ["group_column"]
    for invalid in ("", "batches"):
        assert signed_in.post(url, {"group_column": invalid}).context["form"].errors
    response = signed_in.post(url, {"group_column": "batch"})
    run_jobs()
    experiment = Experiment.objects.get()
    assert response.url == f"/admin/experiments/{experiment.pk}/"
    summary = experiment.report["summary"]
    assert (summary["group_column"], summary["optimize"], summary["seed"]) == ("batch", "f1", 3)
