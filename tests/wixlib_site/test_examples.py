"""What a restart of the demo keeps."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from sklearn.linear_model import RidgeClassifier

from crowd.models import Study
from models_app.services.datasets import rename_dataset
from tests.support.demo import run_demo
from tests.support.paths import WIXLIB_EXECUTABLE
from wixlib_site.examples import TUMOURS, ensure_study, generate_clusters
from wixlib_site.views.demo_login import ensure_demo_user


def test_ensure_demo_user_keeps_the_password(db):
    user, password = ensure_demo_user()
    assert user.check_password(password)
    assert ensure_demo_user() == (user, password)
    user.set_password("chosen by the user")
    user.save()
    user, password = ensure_demo_user()
    assert (password, user.check_password("chosen by the user")) == (None, True)


def test_ensure_study_recognizes_a_renamed_example(researcher):
    study = ensure_study(TUMOURS, researcher)
    rename_dataset(study.problem.dataset, "Renamed")
    Study.objects.update(name="Renamed too")
    assert ensure_study(TUMOURS, researcher) == study


def test_generate_clusters_is_not_linearly_separable():
    frame = generate_clusters()
    labels = frame.pop("group")
    assert RidgeClassifier().fit(frame, labels).score(frame, labels) < 0.8


@pytest.mark.slow
def test_restarted_demo_keeps_password_and_renamed_examples(tmp_path):
    def execute(sql, *parameters):
        [path] = tmp_path.rglob("wixlib.sqlite3")
        with closing(sqlite3.connect(path, autocommit=True)) as connection:
            return connection.execute(sql, parameters).fetchall()

    bin_directory = Path(WIXLIB_EXECUTABLE).parent
    with run_demo(bin_directory, tmp_path) as links:
        assert httpx.get(urljoin(links["Draw"], "/healthz"), timeout=60).json()["status"] == "ok"
    password_hash = PBKDF2PasswordHasher().encode("chosen by the user", "salt", iterations=1)
    execute("UPDATE auth_user SET password = ?", password_hash)
    for table in ("models_app_dataset", "crowd_study"):
        execute(f"UPDATE {table} SET name = 'Renamed'")
    with run_demo(bin_directory, tmp_path) as new_links:
        for name in ("Draw", "A comparison"):
            assert httpx.URL(new_links[name]).path == httpx.URL(links[name]).path
        assert httpx.get(new_links["Draw"], follow_redirects=True, timeout=60).status_code == 200
        assert "with your password" in (tmp_path / "demo.log").read_text()
    assert execute("SELECT password FROM auth_user") == [(password_hash,)]
    assert execute("SELECT name FROM crowd_study") == [("Renamed",)] * 2
