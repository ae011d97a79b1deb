"""The values that no later release may change, read through the API.

`python -m tests.stored.snapshot RELEASE` upgrades the installation in WIXLIB_HOME and prints them.
"""

import csv
import hashlib
import json
import sys
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd
import pytest

from wixlib_site import startup

RELEASES = Path(__file__).with_name("releases")
PUBLIC_KEY = "this-key-is-public-and-signs-only-the-stored-test-fixtures"
DESIGN_FIELDS = (
    *("classes", "protocol", "imputer", "conditions", "questions", "instructions", "column_descriptions"),
    *("debrief", "attention_plots", "exclusion_rules"),
)


def assert_matches(actual, expected, path="site"):
    """Allow extra keys, which a later release may add, and rounding differences between processors."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_matches(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        for index, (item, value) in enumerate(zip(actual, expected, strict=True)):
            assert_matches(item, value, f"{path}[{index}]")
    else:
        assert actual == (pytest.approx(expected, abs=1e-5) if isinstance(expected, float) else expected), (
            path
        )


def select_fields(rows, *names):
    return [{name: row[name] for name in names} for row in sorted(rows, key=lambda row: row["id"])]


def list_models(researcher, study):
    models = list_rows(researcher, f"studies/{study}/models/")
    return select_fields(models, "x", "y", "boxes", "accuracy", "status", "simulated")


def get_experiment_values(researcher, experiment_id, new_rows):
    experiment = researcher.get_json(f"experiments/{experiment_id}/")
    values = {"seed": experiment["seed"], "report": experiment["report"], "files": {}}
    for name, url in experiment["downloads"].items():
        content = researcher.request("GET", url).content
        if name.endswith((".parquet", ".zip", ".svg", ".png")):  # the rest are regenerated on download
            values["files"][name] = hashlib.sha256(content).hexdigest()
    if "predictor.zip" in values["files"]:
        response = researcher.request(
            "POST", f"experiments/{experiment_id}/predict/", json={"rows": new_rows}
        )
        values["predictions"] = response.json()["predictions"]
    return experiment["kind"], values


def list_rows(researcher, path, **filters):
    """Return a list endpoint's rows, oldest first."""
    rows = researcher.get_json(f"{path}?{urlencode(filters | {'page_size': 500})}")["results"]
    return sorted(rows, key=lambda row: row["id"])


def get_study_values(researcher, study, directory):
    new_rows = json.loads(pd.read_csv(directory / "new.csv").to_json(orient="records"))
    table = researcher.request("GET", f"datasets/{study['dataset']}/download/?form=parquet").content
    payments = list_rows(researcher, "payments/", study=study["id"])
    return {
        "table": hashlib.sha256(table).hexdigest(),
        "link": study["link"],
        "models": list_models(researcher, study["id"]),
        "payments": select_fields(payments, "kind", "amount", "state"),
        "experiments": dict(
            get_experiment_values(researcher, experiment["id"], new_rows)
            for experiment in list_rows(researcher, "experiments/", dataset=study["dataset"])
        ),
    }


def get_archived_values(researcher, study_id):
    """Return the design, rounds, participants and expert drawings, which an archive also keeps."""
    path = f"studies/{study_id}/"
    study, answers = researcher.get_json(path), researcher.request("GET", path + "export/answers.csv").text
    pairs, visits = (list_rows(researcher, path + name) for name in ("pairs/", "workers/"))
    expert_drawings = list_rows(researcher, path + "expert-drawings/")
    curves = researcher.get_json(path + "progress/")["learning_curves"]
    return {
        "design": {name: study[name] for name in DESIGN_FIELDS},
        "pairs": select_fields(pairs, "x", "y", "round", "conditions"),
        "rounds": {curve["sequence"]: curve["rounds"] for curve in curves},
        "participants": select_fields(visits, "number", "condition", "skill", "flags", "excluded_by_rules"),
        "answers": list(csv.DictReader(answers.splitlines())),
        "conditions": researcher.get_json(path + "conditions/")["groups"],
        "expert_drawings": select_fields(
            expert_drawings, "source", "x", "y", "boxes", "conditions", "accuracy"
        ),
    }


def take_snapshot(researcher, directory):
    study, *later_studies = (
        researcher.get_json(f"studies/{row['id']}/") for row in list_rows(researcher, "studies/")
    )
    headers = {"Authorization": "Bearer " + (directory / "visit-token.txt").read_text()}
    task = researcher.request("GET", "draw/", headers=headers).json()["task"]
    snapshot = get_study_values(researcher, study, directory) | {"unfinished_drawing": task["boxes"]}
    if later_studies:  # 0.1.0 has none
        [study] = later_studies
        [prediction] = list_rows(researcher, "predictions/")
        snapshot["adaptive"] = get_study_values(researcher, study, directory / "adaptive") | {
            "archived": get_archived_values(researcher, study["id"]),
            "plan": researcher.get_json(f"studies/{study['id']}/plan/"),
            "prediction_file": researcher.request("GET", prediction["download_url"]).text,
        }
    return snapshot


def main(release):
    startup.setup_django()
    startup.apply_migrations()
    from django.contrib.auth.models import User

    from tests.support.researcher_client import make_in_process_client

    with make_in_process_client(User.objects.get()) as researcher:
        print(json.dumps(take_snapshot(researcher, RELEASES / release)))


if __name__ == "__main__":
    main(sys.argv[1])
