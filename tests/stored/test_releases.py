"""What each release stored and exported still opens, with the same values."""

import io
import json
import re
import subprocess
import sys
from contextlib import nullcontext
from importlib.metadata import version
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from tests.stored.adaptive_study import DESIGN
from tests.stored.generator import DRAFT_BOXES, compute_features
from tests.stored.snapshot import PUBLIC_KEY, RELEASES, assert_matches, get_archived_values, list_models
from tests.support.paths import PROJECT_ROOT
from tests.support.researcher_client import make_in_process_client
from tests.support.servers import Postgres
from tests.support.site import Site
from wixlib_site.cli import main


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda directory: directory.name)
def release(request):
    return request.param


with_adaptive_study = pytest.mark.parametrize(
    "release",
    sorted(path.parent for path in RELEASES.glob("*/adaptive")),
    ids=lambda directory: directory.name,
)


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


def read_snapshot(site, release):
    command = [sys.executable, "-m", "tests.stored.snapshot", release.name]
    result = subprocess.run(command, cwd=PROJECT_ROOT, env=site.environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_current_release_has_a_fixture():
    assert (RELEASES / version("wixlib")).is_dir(), "run: python -m tests.stored.write"


@pytest.mark.slow
def test_database_and_files_open(release, expected, tmp_path):
    with ZipFile(release / "home.zip") as home:
        home.extractall(tmp_path)
    actual = read_snapshot(Site(tmp_path, WIXLIB_SECRET_KEY=PUBLIC_KEY), release)
    assert_matches(actual, expected["site"])
    assert [(payment["amount"], payment["state"]) for payment in actual["payments"]] == [
        ("1.50", "paid"),
        ("1.50", "due"),
    ]
    assert actual["unfinished_drawing"] == DRAFT_BOXES


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def test_backup_restores(release, expected, tmp_path, database):
    with Postgres() if database == "postgres" else nullcontext() as postgres:
        site = Site(tmp_path, WIXLIB_DATABASE_URL=postgres.url if postgres else "")
        site.run_command("restore", release / "backup.zip")
        payments = expected["site"]["payments"] + expected["site"].get("adaptive", {}).get("payments", [])
        assert "due" in [payment["state"] for payment in payments]
        for payment in payments:
            payment["state"] = "doubt" if payment["state"] == "due" else payment["state"]
        assert_matches(read_snapshot(site, release), expected["site"])


@pytest.mark.slow
def test_study_archive_imports(release, expected, transactional_db, researcher):
    with make_in_process_client(researcher) as api:
        job = api.run_job("studies/import/", files={"file": (release / "archive.zip").read_bytes()})
        study = api.get_json(job["status_url"])["result"]["study_id"]
        assert_matches(list_models(api, study), expected["site"]["models"])


@pytest.mark.parametrize(
    ("kind", "column", "target"), [("comparison", "prediction", "churn"), ("multilabel", "young", "young")]
)
def test_predictor_gives_same_predictions(release, expected, tmp_path, kind, column, target):
    files = [release / f"{kind}-predictor.zip", release / "new.csv", "--out", tmp_path / "predictions.csv"]
    assert main(["predict", *map(str, files)]) == 0
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert_matches(predictions.to_dict("records"), expected["site"]["experiments"][kind]["predictions"])
    assert (predictions[column] == pd.read_csv(release / "new.csv")[target]).mean() >= 0.75


def test_drawings_give_same_features(release, expected):
    features = compute_features(release)
    assert_matches(features, expected["features"])
    assert np.min(features) < 0 < np.max(features)


@pytest.mark.parametrize("kind", ["comparison", "imputation", "multilabel"])
def test_exported_report_matches_site(release, expected, kind):
    exported = json.loads((release / f"{kind}-report.json").read_text())
    assert_matches(exported, expected["site"]["experiments"][kind]["report"])


@with_adaptive_study
def test_adaptive_study_covers_its_stored_features(release, expected):
    study = expected["site"]["adaptive"]
    archived, summary = study["archived"], study["experiments"]["comparison"]["report"]["summary"]
    assert archived["design"] | DESIGN == archived["design"]
    assert any(pair["round"] and pair["conditions"] for pair in archived["pairs"])
    assert {"shown", "hidden", "dry-run:shown", "dry-run:hidden"} == archived["rounds"].keys()
    assert [row["excluded_by_rules"] for row in archived["participants"]] == [[]] * 7 + [["speed"]]
    assert len(archived["answers"]) == 8 * len(DESIGN["questions"])
    drawings = [(row["source"], len(row["conditions"])) for row in archived["expert_drawings"]]
    assert drawings == [("researcher", 0), ("researcher", 1), ("imported", 0)]
    assert {payment["kind"] for payment in study["payments"]} == {"reward", "bonus"}
    assert (len(summary["classes"]), summary["verdict"]["drawn_by"]) == (3, "simulated")
    assert_matches(json.loads((release / "adaptive/report.json").read_text())["summary"], summary)


@pytest.mark.slow
@with_adaptive_study
def test_adaptive_archive_imports(release, expected, transactional_db, researcher):
    with make_in_process_client(researcher) as api:
        job = api.run_job("studies/import/", files={"file": (release / "adaptive/archive.zip").read_bytes()})
        study = api.get_json(job["status_url"])["result"]["study_id"]
        assert_matches(list_models(api, study), expected["site"]["adaptive"]["models"])
        assert_matches(get_archived_values(api, study), expected["site"]["adaptive"]["archived"])
        assert [row["state"] for row in api.get_json("experiments/")["results"]] == ["done"]


@with_adaptive_study
def test_adaptive_predictors_and_drawings_give_same_values(release, expected, tmp_path):
    directory, output_path = release / "adaptive", tmp_path / "predictions.csv"
    predictions = {
        "predictor.zip": expected["site"]["adaptive"]["experiments"]["comparison"]["predictions"],
        "scorecard.zip": expected["scorecard_predictions"],
    }
    for name, expected_rows in predictions.items():
        assert (
            main(["predict", *map(str, [directory / name, directory / "new.csv", "--out", output_path])]) == 0
        )
        actual = pd.read_csv(output_path)
        assert_matches(actual.to_dict("records"), expected_rows)
        assert (actual.prediction == pd.read_csv(directory / "new.csv").species).mean() >= 0.7
    document = json.loads((directory / "drawings.json").read_text())
    assert (document["format"], any(model.get("conditions") for model in document["models"])) == (2, True)
    assert_matches(compute_features(directory), expected["adaptive_features"])


def unpack_recursively(content):
    if not content.startswith(b"PK\x03\x04"):
        return content
    with ZipFile(io.BytesIO(content)) as archive:
        return b"\n".join(unpack_recursively(archive.read(name)) for name in archive.namelist())


def test_fixture_contains_no_path_or_password(release):
    content = b"\n".join(unpack_recursively(file.read_bytes()) for file in release.rglob("*.*"))
    assert re.findall(rb"/(?:tmp|home|root|Users)/|site-packages|pbkdf2_", content) == []
