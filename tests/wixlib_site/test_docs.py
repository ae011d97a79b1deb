"""Runs the documentation's examples verbatim, and checks its links."""

import os
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.factories import make_churn_frame
from tests.support.paths import PROJECT_ROOT
from wixlib_site.cli import main

PAGES = [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
# These need a running site, so the deployment and end-to-end tests cover them.
SITE_COMMANDS = {"demo", "serve", "worker", "rehearse", "backup", "restore", "manage"}
SITE_PAGES = {"api.md"}


def extract_examples(page):
    """Yield each Python block, and the arguments of each `wixlib` line, in the page's order."""
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "python":
            if "DrawingWidget" not in code:  # the JupyterLab test runs that example
                yield code
            continue
        for line in code.replace("\\\n", " ").splitlines():
            arguments = shlex.split(line, comments=True)
            if arguments[:1] in (["wixlib"], ["./run"]) and arguments[1] not in {
                *SITE_COMMANDS,
                "test",
                "bench",
            }:
                yield arguments[1:]


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    churn = make_churn_frame(700)[["age", "income", "city", "churn"]]
    churn[:500].to_csv("train.csv", index=False)
    churn[500:680].to_csv("test.csv", index=False)
    churn[680:].drop(columns="churn").to_csv("new.csv", index=False)
    features = np.random.default_rng(0).normal(size=(140, 4)).round(3)
    songs = pd.DataFrame(features, columns=["tempo", "pitch", "energy", "length"])
    songs[120:].to_csv("new-songs.csv", index=False)
    labels = {"happy": songs.tempo + songs.pitch > 0, "calm": songs.energy < 0, "loud": songs.energy > 0.5}
    songs.join(pd.DataFrame(labels).astype(int))[:120].to_csv("songs.csv", index=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in SITE_PAGES and any(extract_examples(page))],
    ids=os.path.basename,
)
def test_documented_examples_run(page, example_files, capsys):
    namespace = {}
    for example in extract_examples(page):
        if isinstance(example, list):
            assert main(example) == 0, f"wixlib {shlex.join(example)}\n{capsys.readouterr().err}"
        else:
            Path("example.py").write_text(example)
            namespace = runpy.run_path("example.py", namespace)


@pytest.mark.parametrize("page", PAGES, ids=os.path.basename)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
