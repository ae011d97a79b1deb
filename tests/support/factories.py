import hashlib

import numpy as np
import pandas as pd
from celery import current_app
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile

from crowd.services.studies import create_study
from crowd.services.study_states import open_study
from models_app.jobs.runner import run_job
from models_app.models import Dataset, Job, JobStep
from models_app.services.experiments import start_comparison, start_imputation
from models_app.services.phis import start_simulation
from models_app.services.reports import save_report
from models_app.storage import save_file
from tests.support.site import PASSWORD
from wixlib.experiments import Report, ReportFigure, ReportTable
from wixlib.tables import Table

QUICK_GRID = {"learning_rate": [0.3], "max_depth": [2], "n_estimators": [20]}


def make_churn_frame(row_count=1200, seed=0):
    """Return numeric, nominal and missing values, in which every column is informative about the class."""
    rng = np.random.default_rng(seed)
    churn = rng.random(row_count) < 0.45
    frame = pd.DataFrame(
        {
            "age": np.round(rng.normal(48 - 16 * churn, 8)).astype(int),
            "income": np.round(rng.lognormal(8.2 - 0.7 * churn, 0.4), 2),
            "visits": rng.poisson(7 - 4 * churn),
            "rating": np.round(rng.normal(4 - 1.2 * churn, 0.7), 2),
            "city": np.where(
                rng.random(row_count) < 0.2 + 0.6 * churn, "Lyon", rng.choice(["Oslo", "Rome"], row_count)
            ),
            "churn": np.where(churn, "yes", "no"),
        }
    )
    frame.loc[rng.random(row_count) < 0.08, "income"] = np.nan
    return frame


def make_upload(content, name="table.csv"):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)


def make_churn_upload(row_count=300, **extra_columns):
    return make_upload(make_churn_frame(row_count).assign(**extra_columns).to_csv(index=False), "churn.csv")


def make_researcher(name):
    return User.objects.create_user(name, password=PASSWORD, is_staff=True)


def make_dataset(owner, frame=None, name="Churn"):
    table = Table.from_frame(make_churn_frame() if frame is None else frame)
    parquet = table.to_parquet()
    return Dataset.objects.create(
        name=name,
        owner=owner,
        table_file=save_file("datasets", parquet),
        data_hash=hashlib.sha256(parquet).hexdigest(),
        row_count=len(table.frame),
        columns=table.describe(),
    )


def run_pending_jobs():
    """Run every runnable job step in this process."""
    current_app.autodiscover_tasks(["models_app", "crowd"], force=True)  # registers the job handlers
    while step := JobStep.objects.runnable().first():
        run_job(step.job_id)


def make_study(dataset, target="churn", protocol="guided", **fields):
    """Return an open study. The default protocol has a fixed gate and pair order, which tests can rely on."""
    study = create_study(dataset, dataset.owner, target=target, protocol=protocol, **fields)
    run_pending_jobs()
    study.problem.job.refresh_from_db()
    assert study.problem.job.error == ""
    open_study(study)
    return study


def make_reported_experiment(dataset, text="plain", score=0.25, with_figure=False, **parameters):
    """Return a finished experiment with a canned report, which has `text` in every user-supplied position."""
    experiment = start_imputation(dataset, dataset.owner, name=text, **parameters)
    table = ReportTable("scores", text, ["Method", text], [[text, score], ["mean", -1.5]], text, marked=[0])
    figures = [ReportFigure("chart", text, lambda figure: figure.suptitle(text))] if with_figure else []
    save_report(experiment.job, Report({"method": "gaussian"}, [text], [table], figures))
    Job.objects.filter(pk=experiment.job_id).update(state=Job.State.DONE)
    experiment.refresh_from_db()
    return experiment


def run_comparison(study, arms=("raw_all", "soft")):
    """Run a real comparison on a few simulated drawings."""
    study.problem.refresh_from_db()
    start_simulation(study.problem, study.owner, 6)
    run_pending_jobs()
    experiment = start_comparison(study.problem, study.owner, arms=list(arms), grid=QUICK_GRID)
    run_pending_jobs()
    experiment.refresh_from_db()
    assert experiment.job.error == ""
    return experiment
