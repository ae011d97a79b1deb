"""Modules that must start quickly import slow libraries lazily."""

import subprocess
import sys

import pytest

from tests.support.site import Site


@pytest.mark.parametrize(
    ("module", "names", "forbidden"),
    [
        ("wixlib.tables", "", {"numba", "scipy", "sklearn"}),
        ("wixlib.boxes", "", {"numba", "scipy", "sklearn"}),
        ("wixlib.impute", "METHODS", {"numba", "sklearn"}),
        ("wixlib.multilabel", "IMPUTERS, LEARNERS, find_labels", {"numba", "scipy", "sklearn"}),
        ("wixlib.comparison.plan", "", {"matplotlib", "numba"}),
        (
            "wixlib_site.gateway",
            "",
            {"boto3", "matplotlib", "numba", "pandas", "pyarrow", "scipy", "sklearn", "xgboost"},
        ),
        ("wixlib_site.management.commands.demo", "", {"celery", "crowd.models", "numpy"}),
        ("wixlib_site.cli.compare", "", {"matplotlib", "numba", "sklearn", "xgboost"}),
    ],
)
def test_import_does_not_load_slow_libraries(module, names, forbidden):
    statement = f"from {module} import {names}" if names else f"import {module}"
    code = f"import sys; {statement}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert module in loaded
    assert loaded & forbidden == set()


@pytest.mark.slow
def test_periodic_tasks_load_no_large_library(tmp_path):
    code = """
import os, sys
import wixlib_site.workers
from wixlib_site.celery import app
os.environ["CELERY_SKIP_CHECKS"] = "1"  # as in `wixlib worker`
app.loader.import_default_modules()
for entry in app.conf.beat_schedule.values():
    app.tasks[entry["task"]]()
print(*sys.modules)
"""
    site = Site(tmp_path)
    site.run_command("manage", "migrate", "--skip-checks")
    loaded = set(site.run_python(code).split())
    assert "crowd.services.reconciliation" in loaded
    assert loaded & {"boto3", "numpy", "pandas", "pyarrow", "rest_framework.serializers"} == set()
