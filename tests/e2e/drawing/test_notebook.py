"""The notebook widget in JupyterLab, imported from an installed wheel."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.paths import PROJECT_ROOT
from tests.support.site import wait_until

pytestmark = pytest.mark.slow

UV = Path(sys.executable).with_name("uv")
README_EXAMPLE = re.search(
    r"```python\n([^`]*DrawingWidget[^`]*)```", (PROJECT_ROOT / "README.md").read_text()
)[1]
DRAWING_CODE, FITTING_CODE = re.split(r"(?m)^(?=model = )", README_EXAMPLE)
CELLS = [
    f"""import sys
sys.modules["django"] = None  # importing it now raises
from sklearn.datasets import load_iris
frame = load_iris(as_frame=True).frame.rename(columns=dict(target="species"))
{DRAWING_CODE}""",
    f"""import wixlib
{FITTING_CODE}
print(model.score(frame, frame["species"]), len(model.get_rules()), wixlib.__file__)""",
]


@pytest.fixture
def notebook_url(tmp_path):
    """The wheel shadows the checkout. Its dependencies come from the test environment."""
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path, PROJECT_ROOT], check=True)
    options = ["--quiet", "--no-deps", "--python", sys.executable, "--target", tmp_path / "installed"]
    subprocess.run([UV, "pip", "install", *options, *tmp_path.glob("*.whl")], check=True)
    cells = [
        {
            "id": str(index),
            "cell_type": "code",
            "source": source,
            "metadata": {},
            "outputs": [],
            "execution_count": None,
        }
        for index, source in enumerate(CELLS)
    ]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells}
    (tmp_path / "draw.ipynb").write_text(json.dumps(notebook))
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path / "installed"),
        **{f"JUPYTER_{name}_DIR": str(tmp_path / name.lower()) for name in ("CONFIG", "DATA", "RUNTIME")},
        "IPYTHONDIR": str(tmp_path / "ipython"),
    }
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            wait_until(lambda: list(tmp_path.glob("runtime/jpserver-*.html")), 120, "JupyterLab")
            info = json.loads(next(tmp_path.glob("runtime/jpserver-*.json")).read_text())
            yield f"{info['url']}lab/tree/draw.ipynb?token={info['token']}"
        finally:
            server.terminate()


def test_mouse_drawing_in_jupyterlab_fits_scorecard(browser, notebook_url, tmp_path):
    page = browser.new_page(viewport={"width": 1400, "height": 1150})
    page.set_default_timeout(120_000)

    def run_cell(index):
        page.locator(".jp-Cell .cm-content").nth(index).click()
        page.keyboard.press("Control+Enter")

    page.goto(notebook_url)
    page.get_by_text(re.compile(r"\| Idle")).wait_for()
    run_cell(0)
    for index, (name, column) in enumerate([("Across", "petal length (cm)"), ("Up", "sepal width (cm)")]):
        page.get_by_role("combobox", name=name).select_option(column)
        expect(page.locator(".plot-title").nth(index)).to_have_text(column)
    plot = page.locator("[data-part=plot]")
    plot.hover()  # waits until the layout is stable
    bounds = plot.evaluate("plot => plot.querySelector('.plot-background').getBoundingClientRect().toJSON()")
    for left, right in [(0, 0.31), (0.35, 0.64), (0.68, 1)]:
        page.mouse.move(bounds["x"] + left * bounds["width"], bounds["y"] + 1)
        page.mouse.down()
        page.mouse.move(bounds["x"] + right * bounds["width"], bounds["y"] + bounds["height"], steps=2)
        page.mouse.up()
    page.keyboard.press("1")  # JupyterLab's own shortcut would turn the cell into a heading
    expect(page.locator("[data-part=announcement]")).to_contain_text("Box 3, for Class 0")
    page.keyboard.press("Control+z")
    expect(page.locator("[data-part=score-message]")).to_contain_text("Goal reached")
    page.get_by_role("button", name="Keep this drawing").click()
    expect(page.get_by_text("Drawings kept: 1")).to_be_visible()
    run_cell(1)
    output = page.locator(".jp-OutputArea-output pre").last.text_content()
    accuracy, rule_count, path = output.split()
    assert float(accuracy) > 0.85
    assert rule_count == "3"
    assert Path(path).is_relative_to(tmp_path / "installed")
