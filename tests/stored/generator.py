"""Generates a release fixture: a small installation with synthetic data, and all its exports."""

import json
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection

from crowd.drawing import tokens
from crowd.drawing.edits import Edit
from crowd.models import Study
from crowd.services.admission import admit_participant
from crowd.services.drawing_tasks import assign_first_task, save_edits
from crowd.services.visits import accept_consent
from crowd.testing.rehearsal import simulate_visit
from models_app.models import ApiToken
from tests.stored.adaptive_study import write_adaptive_study
from tests.stored.snapshot import take_snapshot
from tests.support.researcher_client import make_customer_frame, make_in_process_client
from wixlib import read_table
from wixlib.boosting import Predictor
from wixlib.boxes import BoxFeatures
from wixlib_site.backup.writer import write_backup

DRAFT_BOXES = [{"label": 1, "x": [None, 0.5], "y": [0.25, 0.75]}]


def write_release(directory):
    make_customer_frame(20, seed=1).to_csv(directory / "new.csv", index=False)
    with make_in_process_client(User.objects.create_user("researcher", is_staff=True)) as researcher:
        dataset = researcher.upload_dataset()
        study = researcher.launch_paid_study(dataset)["id"]
        (directory / "visit-token.txt").write_text(create_visits(researcher, Study.objects.get()))
        for experiment in run_experiments(researcher, dataset, study):
            for name in {"report.json", "predictor.zip"} & experiment["downloads"].keys():
                content = researcher.request("GET", experiment["downloads"][name]).content
                (directory / f"{experiment['kind']}-{name}").write_bytes(content)
        researcher.run_job(f"studies/{study}/archive/")
        for name, path in {"archive.zip": "archive", "drawings.json": "drawings"}.items():
            (directory / name).write_bytes(researcher.request("GET", f"studies/{study}/{path}/").content)
        write_adaptive_study(researcher, directory / "adaptive")
        expected = {
            "site": take_snapshot(researcher, directory),
            "features": compute_features(directory),
            "adaptive_features": compute_features(directory / "adaptive"),
            "scorecard_predictions": Predictor.load(directory / "adaptive/scorecard.zip")
            .predict(read_table(directory / "adaptive/new.csv"))
            .to_dict("records"),
        }
    (directory / "expected.json").write_text(json.dumps(expected, ensure_ascii=False))
    ApiToken.objects.all().delete()
    write_backup(directory / "backup.zip")
    write_home(directory / "home.zip")


def create_visits(researcher, study):
    """Create a paid, an unpaid and an unfinished visit. Return the unfinished visit's token."""
    paid, owed, drawing = (admit_participant(study, {"pid": f"simulated-{number}"}) for number in range(3))
    for visit in (paid, owed):
        simulate_visit(visit, minutes=5)
    paid.refresh_from_db()
    researcher.request("POST", f"studies/{study.pk}/codes/", json={"codes": paid.code, "mark_paid": True})
    drawing.simulated = True
    drawing.save(update_fields=["simulated"])
    accept_consent(drawing)
    assign_first_task(drawing)
    edits, telemetry = [Edit(seconds=1, boxes=DRAFT_BOXES)], {"touch": 1, "screen_width": 360}
    save_edits(drawing.key, drawing.tasks.get().pk, "script", 0, edits, 1, telemetry)
    return tokens.sign_visit_token(drawing)


def run_experiments(researcher, dataset, study):
    multilabel_options = {"labels": ["young", "regular"], "learners": ["mlknn"], "tune": False}
    return [
        researcher.run_comparison(study),
        researcher.run_experiment(
            "experiments/imputation/", dataset=dataset, methods=["mixed"], no_target=True, imputations=2
        ),
        researcher.run_experiment("experiments/multilabel/", dataset=dataset, **multilabel_options),
    ]


def compute_features(directory):
    rows = pd.read_csv(directory / "new.csv")
    features = BoxFeatures(directory / "drawings.json", encoding="signed").fit_transform(rows)
    return pd.DataFrame(features).to_numpy().tolist()


def write_home(path):
    home = settings.WIXLIB_HOME
    with connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(home / "copy")])  # omits the pages of deleted rows
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.write(home / "copy", "wixlib.sqlite3")
        for file in sorted(home.glob("files/*/*")):
            archive.write(file, file.relative_to(home))
