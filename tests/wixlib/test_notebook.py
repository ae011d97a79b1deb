"""The Python side of the notebook widget. tests/e2e/drawing/test_notebook.py drives it in JupyterLab."""

import json
import subprocess

import pytest
from sklearn.datasets import load_iris

from tests.support.participant_client import make_grid_boxes
from tests.support.paths import WIXLIB_EXECUTABLE
from wixlib.boxes import BoxFeatures, BoxScorecard
from wixlib.errors import InputError
from wixlib.notebook import DrawingWidget

FRAME = load_iris(as_frame=True).frame


class RecordingWidget(DrawingWidget):
    def send(self, content, buffers=None):
        self.response = content

    def request(self, action, **fields):
        self._handle_request(
            self, {"id": 1, "revision": self.screen["revision"], "action": action, **fields}, []
        )
        return self.response

    def submit_grid(self, **fields):
        return self.request("submit", boxes=make_grid_boxes(self.screen["board"]["plot"], 3), **fields)


@pytest.fixture
def widget():
    return RecordingWidget(FRAME, "target")


def test_widget_drawings_fit_both_estimators(widget):
    assert widget.submit_grid() == {"id": 1, "result": None}
    assert BoxScorecard(widget.drawings).fit(FRAME, FRAME["target"]).score(FRAME, FRAME["target"]) > 0.8
    assert len(BoxFeatures(widget.drawings).fit_transform(FRAME)) == len(FRAME)
    widget.request("remove")
    assert (widget.drawings.models, widget.screen["drawing_count"]) == ((), 0)


def test_widget_rejects_repeated_and_invalid_requests(widget):
    widget.submit_grid()
    assert "has changed" in widget.submit_grid(revision=1)["error"]
    assert "Draw a box" in widget.request("submit", boxes=[])["error"]
    assert "unknown class" in widget.request("score", boxes=[{"label": 3, "x": [0, 1], "y": [0, 1]}])["error"]
    assert "no usable column" in widget.request("select", x="target", y="petal width (cm)")["error"]
    assert len(widget.drawings.models) == 1


def test_widget_rejects_invalid_data():
    with pytest.raises(InputError, match="must be a pandas DataFrame"):
        DrawingWidget(FRAME.to_numpy(), "target")
    with pytest.raises(InputError, match="species"):
        DrawingWidget(FRAME, "species")


@pytest.mark.slow
def test_compare_reads_saved_drawings(widget, tmp_path):
    widget.submit_grid()
    widget.save_drawings(tmp_path / "drawings.json")
    FRAME.to_csv(tmp_path / "iris.csv", index=False)
    options = ["--target", "target", "--drawings", "drawings.json", "--arms", "scorecard", "--json"]
    output = subprocess.check_output([WIXLIB_EXECUTABLE, "compare", "iris.csv", *options], cwd=tmp_path)
    assert json.loads(output)["arms"]["scorecard"]["accuracy"] > 0.75
