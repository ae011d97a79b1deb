import io

import numpy as np
import pandas as pd
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from models_app.models import Dataset, Experiment, Job
from tests.support.http import get_body, get_page_text, make_api_client
from wixlib_site.cli import main


def make_clinic_csv():
    rng, lines = np.random.default_rng(0), ["code;seen;fee;dose;level;gene;ill"]
    for row in range(80):
        dose = rng.integers(10, 90)
        level = "<0,5" if row == 7 else f"{dose / 9 + rng.random():.2f}".replace(".", ",")
        cells = [
            f"{row:03}",
            f"{row % 28 + 1}/02/2024",
            f"{dose * 31:,} €".replace(",", "."),
            f"{dose}%",
            level,
        ]
        cells += ["null" if dose > 50 else "wild", str(row % 2)]
        if row % 5 == 0:
            cells[2 + row % 4] = ""
        lines.append(";".join(cells))
    return "".join(f"{line}\r\n" for line in lines).encode()


@pytest.fixture
def clinic(signed_in, run_jobs):
    upload = SimpleUploadedFile("clinic.csv", make_clinic_csv())
    signed_in.post("/admin/datasets/new/", {"file": upload, "not_missing": "null\n"})
    run_jobs()
    return Dataset.objects.get()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "flags", "filename"),
    [
        ({"target": "ill"}, "--target ill", "filled.csv"),
        ({}, "", "filled.csv"),
        ({"no_target": "on", "imputations": 2}, "--no-target --imputations 2", "imputations.csv"),
    ],
)
def test_site_and_command_write_same_file(clinic, signed_in, run_jobs, tmp_path, fields, flags, filename):
    signed_in.post(
        f"/admin/datasets/{clinic.pk}/imputation/", {"method": "mixed", "hide": 10, "seed": 0, **fields}
    )
    run_jobs()
    content = get_body(signed_in.get(f"/admin/experiments/{Experiment.objects.get().pk}/files/{filename}"))
    (source := tmp_path / "in.csv").write_bytes(make_clinic_csv())
    assert (
        main(
            [
                "impute",
                str(source),
                "--not-missing",
                "null",
                "--out",
                str(tmp_path / "out.csv"),
                *flags.split(),
            ]
        )
        == 0
    )
    assert content == (tmp_path / "out.csv").read_bytes()
    for before, after in zip(make_clinic_csv().splitlines(), content.splitlines(), strict=False):
        for old, new in zip(before.split(b";"), after.split(b";")[-7:], strict=True):
            assert new == old if old else new


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": "dose", "column": "dose"}, "no curve to draw"),
        ({"ignore": ["fee", "dose", "level"]}, "two numeric columns"),
        ({"target": "seen"}, "must be numeric"),
        ({"target": "ill", "no_target": True}, "not both"),
        ({"imputations": 5}, "could be a class label"),
    ],
)
def test_impossible_imputation_is_refused_without_job(clinic, signed_in, researcher, fields, message):
    job_count, fields = Job.objects.count(), {"hide": 10, "seed": 0, **fields}
    response = signed_in.post(f"/admin/datasets/{clinic.pk}/imputation/", {"method": "mixed", **fields})
    assert message in get_page_text(response)
    request = {**fields, "hide": 0.1, "dataset": clinic.pk}
    response = make_api_client(researcher).post("/api/v1/experiments/imputation/", request, format="json")
    assert (response.status_code, Job.objects.count()) == (400, job_count)
    assert message in response.text


@pytest.mark.slow
def test_filled_parquet_and_saved_copy_keep_censored_cell(clinic, signed_in, run_jobs):
    signed_in.post(f"/admin/datasets/{clinic.pk}/imputation/", {"method": "mixed", "hide": 10, "seed": 0})
    run_jobs()
    url = f"/admin/experiments/{Experiment.objects.get().pk}"
    frame = pd.read_parquet(io.BytesIO(get_body(signed_in.get(f"{url}/files/filled.parquet"))))
    assert frame["level"][7] == "<0,5"
    signed_in.post(f"{url}/save-filled/")
    run_jobs()
    level = Dataset.objects.get(source=clinic).columns[4]
    assert (level["kind"], level["missing"]) == ("continuous", 1)
