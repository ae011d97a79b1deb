"""The markers of points that would hide each other."""

import pytest

from tests.support.drawing import DrawingSession
from tests.support.task_page import TaskPage

pytestmark = pytest.mark.slow

# Returns the markers' widths in paint order, on a plot of 400 × 400 pixels.
MEASURE_MARKERS = """async view => {
    const { Plot } = await import("/static/drawing/plot.js");
    const element = document.body.appendChild(document.createElement("div"));
    Object.assign(element.style, { width: "400px", height: "400px", flex: "none" });
    new Plot(element, view, { axes: false });
    return [...element.querySelectorAll(".plot-markers")].flatMap(path =>
        path.getAttribute("d").split(/(?=M)/).map(d => (path.setAttribute("d", d), path.getBBox().width)));
}"""


def make_axis(cell_count):
    return {"edges": [index / cell_count for index in range(cell_count + 1)], "ticks": [], "bands": []}


@pytest.fixture
def measure_areas(live_server, page, study):
    """Return a function that gives the markers' areas relative to the last one's."""
    TaskPage(page, live_server.url + DrawingSession.start(study).path)

    def measure(points, x_cell_count=200):
        view = {"x": make_axis(x_cell_count), "y": make_axis(200), "points": points}
        widths = page.evaluate(MEASURE_MARKERS, view)
        return [(width / widths[-1]) ** 2 for width in widths]

    return measure


def test_stacked_points_share_a_marker_with_their_total_area(measure_areas):
    points = [[0.506, 0.502, 0], *([0.501 + index / 2000, 0.502, 0] for index in range(4))]
    assert measure_areas(points) == pytest.approx([4, 1], rel=0.05)
    assert measure_areas(points, x_cell_count=2) == pytest.approx([1] * 5, rel=0.05)  # jitter separates them


def test_large_stacks_keep_their_ratio_and_order(measure_areas):
    points = [[0.5, 0.5, 0], *[[0.102, 0.102, 0]] * 20, *[[0.302, 0.102, 0]] * 60]
    assert measure_areas(points) == pytest.approx([9, 3, 1], rel=0.05)
