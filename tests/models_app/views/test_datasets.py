import io

import boto3
import pandas as pd
import pytest
from moto import mock_aws

from models_app.models import Dataset, Job
from models_app.selectors.datasets import read_table
from models_app.services.imports import commit_import
from models_app.storage import StorageUnavailableError, save_file
from tests.support.factories import (
    make_churn_frame,
    make_churn_upload,
    make_dataset,
    make_reported_experiment,
    make_upload,
)
from tests.support.http import get_body, get_page_text

AMBIGUOUS_DATES = "day,code\n01/02/2024,7\n03/04/2024,8\n05/02/2024,7\n"


@pytest.fixture
def import_file(signed_in, run_jobs):
    def import_file(file, **fields):
        assert signed_in.post("/admin/datasets/new/", {"file": file, **fields}).status_code == 302
        run_jobs()
        return Dataset.objects.latest("pk")

    return import_file


@pytest.fixture
def post_action(signed_in, run_jobs):
    def post_action(dataset, action, **fields):
        response = signed_in.post(f"/admin/datasets/{dataset.pk}/{action}/", fields, follow=True)
        run_jobs()
        dataset.refresh_from_db()
        return get_page_text(response)

    return post_action


def get_detail_text(client, dataset):
    return get_page_text(client.get(f"/admin/datasets/{dataset.pk}/"))


def get_kinds(dataset):
    return {column["name"]: column["kind"] for column in dataset.columns}


def test_detail_page_describes_upload(import_file, signed_in):
    dataset = import_file(make_churn_upload(customer_id=[f"C{row}" for row in range(300)]))

    assert (dataset.name, dataset.row_count, dataset.state) == ("churn", 300, "ready")
    assert get_kinds(dataset)["income"] == "continuous"
    assert dataset.columns[1]["missing"] == make_churn_frame(300).income.isna().sum() > 0
    assert dataset.preview[0][0] == str(make_churn_frame(300).age[0])
    assert "Set aside 1 customer_id" in get_detail_text(signed_in, dataset)


def test_ambiguous_file_imports_nothing_until_reimported(stored_files, import_file, post_action, signed_in):
    dataset = import_file(make_upload(AMBIGUOUS_DATES))

    assert (dataset.state, dataset.row_count, dataset.columns) == ("failed", 0, [])
    assert stored_files() == {dataset.uploads["file"]["stored"]}
    assert "“day first” option" in get_detail_text(signed_in, dataset)
    form = signed_in.get(f"/admin/datasets/{dataset.pk}/").context["form"]
    assert [field.name for field in form if 'class="highlighted"' in str(field)] == ["day_first"]

    post_action(dataset, "reading", day_first="True")
    assert dataset.preview[0] == ["2024-02-01", "7"]
    post_action(dataset, "reading", day_first="False")
    assert dataset.preview[0] == ["2024-01-02", "7"]


def test_invalid_test_file_blocks_import_until_removed(import_file, post_action):
    dataset = import_file(make_churn_upload(), test_file=make_upload("age,city\n1,Oslo\n2\n", "held.csv"))
    assert not dataset.is_ready
    assert dataset.job.error.startswith("held.csv")

    post_action(dataset, "reading", remove="test_file")
    assert (dataset.row_count, dataset.test_row_count, list(dataset.uploads)) == (300, 0, ["file"])


def test_import_reads_separate_target_files(import_file):
    dataset = import_file(
        make_upload("1 5\n2 6\n3 8\n", "train.data"),
        target_file=make_upload("1\n-1\n1\n"),
        test_file=make_upload("4 7\n9 9\n"),
        test_target_file=make_upload("-1\n1\n"),
    )
    assert read_table(dataset.table_file).frame.target.tolist() == [1, -1, 1]
    assert read_table(dataset.test_file).frame.target.tolist() == [-1, 1]


def test_kind_correction_reimports_and_failure_keeps_table(import_file, post_action, signed_in):
    dataset = import_file(make_upload("code,city\n1.50,Oslo\n2.10,Rome\n1.50,Oslo\n"))
    post_action(dataset, "kinds", table=dataset.data_hash, **{"kind-0": "text"})
    assert dataset.preview[0] == ["1.50", "Oslo"]

    before = dataset.table_file
    post_action(dataset, "kinds", table=dataset.data_hash, **{"kind-1": "integer"})
    assert (dataset.table_file, dataset.state) == (before, "ready")
    assert "The table is as it was before" in get_detail_text(signed_in, dataset)

    post_action(dataset, "kinds", table=dataset.data_hash, **{"kind-1": "identifier"})
    assert get_kinds(dataset) == {"code": "text", "city": "identifier"}
    assert "read again since you opened" in post_action(
        dataset, "kinds", table="old", **{"kind-0": "nominal"}
    )


def test_superseded_import_has_no_effect(import_file, post_action):
    dataset = import_file(make_upload(AMBIGUOUS_DATES), day_first="True")
    superseded_job = dataset.job
    post_action(dataset, "reading", day_first="False")

    commit_import(superseded_job, {"table_file": "late", "test_file": "", "row_count": 99})
    dataset.refresh_from_db()
    assert (dataset.row_count, dataset.preview[0][0]) == (3, "2024-01-02")


def test_target_check_shows_balance_and_leaks(import_file, post_action, signed_in):
    churn = make_churn_frame(300).churn
    dataset = import_file(make_churn_upload(fee=(churn == "yes") * 30))
    post_action(dataset, "target", target="churn")

    response = signed_in.get(f"/admin/datasets/{dataset.pk}/")
    assert f"yes positive {(churn == 'yes').sum()} ·" in get_page_text(response)
    assert "Possible leaks fee" in get_page_text(response)
    assert f"?dataset={dataset.pk}&amp;target=churn" in response.text

    post_action(dataset, "target", target="city")
    assert dataset.target_job.result["class_count"] == 3
    assert (dataset.target_job.result["positive"], dataset.target_job.result["leaks"]) == (None, [])
    post_action(dataset, "target", target="income")
    assert "looks continuous" in dataset.target_job.result["obstacle"]
    post_action(dataset, "target", target="city", positive="Oslo")
    assert dataset.target_job.result["positive"] == "Oslo"


def test_csv_download_is_complete_and_escapes_formulas(signed_in, researcher, monkeypatch):
    monkeypatch.setattr("models_app.downloads.CELLS_PER_CHUNK", 6)
    dataset = make_dataset(researcher, pd.DataFrame({"=name": ["=1+1", "b"] * 5, "n": range(-5, 5)}))

    downloaded = pd.read_csv(io.BytesIO(get_body(signed_in.get(f"/admin/datasets/{dataset.pk}/table.csv"))))
    assert downloaded.to_dict("list") == {"'=name": ["'=1+1", "b"] * 5, "n": list(range(-5, 5))}


def test_collaborator_can_view_but_not_share_or_delete(dataset, post_action, outsider, signed_in):
    assert "no researcher called “nobody”" in post_action(dataset, "share", name="nobody")
    post_action(dataset, "share", name="outsider")

    signed_in.force_login(outsider)
    assert "1,200" in get_detail_text(signed_in, dataset)
    assert "Only the dataset's owner, researcher, can delete it" in post_action(dataset, "delete")
    assert "can share it" in post_action(dataset, "share", name="outsider", remove="")

    signed_in.force_login(dataset.owner)
    post_action(dataset, "share", name="outsider", remove="")
    signed_in.force_login(outsider)
    assert signed_in.get(f"/admin/datasets/{dataset.pk}/").status_code == 404


def test_delete_is_rejected_while_study_exists(study, dataset, post_action):
    assert "cannot be deleted while it has 1 study" in post_action(dataset, "delete")


@pytest.mark.django_db(transaction=True)
def test_files_are_deleted_when_unreferenced(stored_files, import_file, post_action, signed_in):
    dataset = import_file(make_churn_upload())
    experiment, first_table = make_reported_experiment(dataset), dataset.table_file
    post_action(dataset, "kinds", table=dataset.data_hash, **{"kind-2": "nominal"})
    post_action(dataset, "kinds", table=dataset.data_hash, **{"kind-2": "continuous"})
    dataset_files = {dataset.uploads["file"]["stored"], dataset.table_file}
    assert stored_files() == dataset_files | {first_table}

    signed_in.post(f"/admin/experiments/{experiment.pk}/delete/")
    assert stored_files() == dataset_files
    signed_in.post(f"/admin/datasets/{dataset.pk}/delete/")
    assert (stored_files(), Dataset.objects.count(), Job.objects.count()) == (set(), 0, 0)


def test_oversized_upload_is_rejected_unread(signed_in):
    response = signed_in.post(
        "/admin/datasets/new/", {"file": make_upload("a\n1\n")}, CONTENT_LENGTH=str(3 * 2**30)
    )
    assert response.status_code == 413
    assert "2 GB at most" in get_page_text(response)
    assert not Dataset.objects.exists()


def test_anonymous_upload_is_rejected(client, db):
    response = client.post("/admin/login/", {"file": make_upload(bytes(2**21))})
    assert response.status_code == 413
    assert "Sign in before you upload" in get_page_text(response)


def test_upload_on_full_disk_leaves_no_files(stored_files, signed_in, monkeypatch):
    def save_only_one(directory, file):
        if stored_files():
            raise StorageUnavailableError(28, "No space left on device")
        return save_file(directory, file)

    monkeypatch.setattr("models_app.storage.save_file", save_only_one)
    files = {"file": make_churn_upload(), "test_file": make_churn_upload()}
    assert signed_in.post("/admin/datasets/new/", files).status_code == 503
    assert (stored_files(), Dataset.objects.count()) == (set(), 0)


def test_dataset_on_s3_is_imported_and_downloaded(settings, import_file, signed_in):
    options = {"bucket_name": "tables", "region_name": "us-east-1"}
    with mock_aws():
        boto3.client("s3", "us-east-1").create_bucket(Bucket="tables")
        settings.STORAGES = {
            **settings.STORAGES,
            "default": {"BACKEND": "wixlib_site.bucket.BucketStorage", "OPTIONS": options},
        }
        dataset = import_file(
            make_upload("a;b\n1;2,5\n3;4,5\n5;6,5\n"), target_file=make_upload("yes\nno\nyes\n")
        )
        assert dataset.job.error == ""
        assert get_body(signed_in.get(f"/admin/datasets/{dataset.pk}/table.csv")).split() == [
            b"a,b,target",
            b"1,2.5,yes",
            b"3,4.5,no",
            b"5,6.5,yes",
        ]
