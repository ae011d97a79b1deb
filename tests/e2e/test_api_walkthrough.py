"""The code in docs/api.md, run against a real web server and a real Celery worker."""

import re

import pandas as pd
import pytest

from tests.support.factories import make_churn_frame
from tests.support.paths import PROJECT_ROOT
from tests.support.site import Site

ISSUE_TOKEN_SCRIPT = """
from django.contrib.auth.models import User
from models_app.services.tokens import issue_token
print(issue_token(User.objects.get(), "walk-through")[1])
"""


@pytest.mark.slow
def test_api_walkthrough_runs_from_upload_to_prediction(tmp_path, monkeypatch):
    table = make_churn_frame(700)[["age", "income", "city", "churn"]]
    table[:600].to_csv(tmp_path / "train.csv", index=False)
    table[600:].drop(columns="churn").to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.chdir(tmp_path)
    namespace = {}

    with Site(tmp_path / "home") as site:
        monkeypatch.setenv("WIXLIB_URL", site.url)
        monkeypatch.setenv("WIXLIB_TOKEN", site.run_python(ISSUE_TOKEN_SCRIPT))
        for block in re.findall(
            r"```python\n(.*?)```", (PROJECT_ROOT / "docs" / "api.md").read_text(), re.DOTALL
        ):
            exec(block, namespace)
        namespace["api"].close()

    assert namespace["experiment"]["drawn_by"] == "simulated"
    assert r"raw\_all" in (tmp_path / "accuracy.tex").read_text()
    assert [row["prediction"] for row in namespace["predictions"]] == ["yes", "no"]
    predicted = pd.read_csv(tmp_path / "predictions.csv").prediction
    assert (predicted == table.churn[600:].to_numpy()).mean() > 0.8
