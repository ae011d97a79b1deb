"""Axis labels on small screens and with large text."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from tests.support.drawing import DrawingSession
from tests.support.factories import make_dataset, make_study
from tests.support.task_page import TaskPage, wait_for_value

pytestmark = pytest.mark.slow

LONG_TITLE = "Marital status of the head of the household, as reported at the most recent census interview"
GET_LAYOUT = """async () => {
    for (let index = 0; index < 6; index++) await new Promise(requestAnimationFrame);
    const getTexts = (root, selector) => [...root.querySelectorAll(selector)].map(node => node.textContent);
    const getBounds = node => node.getBoundingClientRect().toJSON();
    return {
        labels: getTexts(document, ".plot-label"),
        bounds: [...document.querySelectorAll(".plot-label")].map(getBounds),
        titles: getTexts(document, ".plot-title, .axis-key strong").join(),
        keys: Object.fromEntries([...document.querySelectorAll(".axis-key p")].map(key =>
            [key.textContent.startsWith("Up") ? "y" : "x", getTexts(key, "span")])),
        frame: getBounds(document.querySelector(".plot-background")),
        pageWidth: document.documentElement.scrollWidth,
    };
}"""


def overlaps(first, second, tolerance=3):
    """A text's bounds include a few pixels of line spacing."""
    sides = [("left", "right"), ("top", "bottom")]
    return all(
        min(first[high], second[high]) - max(first[low], second[low]) > tolerance for low, high in sides
    )


def test_every_band_and_title_is_identifiable(live_server, any_page, researcher):
    rng = np.random.default_rng(0)
    statuses = [f"Married-{name}" for name in ("civ-spouse", "spouse-absent", "AF-spouse", "once", "twice")]
    frame = pd.DataFrame(
        {
            LONG_TITLE: rng.choice(statuses, 2400, p=[0.9, 0.04, 0.02, 0.02, 0.02]),
            "occupation": rng.choice([f"Machine-operator-grade-{grade}" for grade in range(30)], 2400),
            "churn": rng.choice(["no", "yes"], 2400),
        }
    )
    session = DrawingSession.start(make_study(make_dataset(researcher, frame), group_column="none"))
    plot = session.screen["board"]["plot"]
    TaskPage(any_page, live_server.url + session.path)
    for width, font_size in [(1280, "100%"), (360, "100%"), (360, "200%")]:
        any_page.set_viewport_size({"width": width, "height": 740})
        any_page.evaluate("size => { document.documentElement.style.fontSize = size; }", font_size)
        layout = wait_for_value(any_page, GET_LAYOUT)
        expected_labels = []
        for axis in "xy":
            names = [band["label"] for band in plot[axis]["bands"]]
            if entries := layout["keys"].get(axis):
                assert entries == [f"{number} {name}" for number, name in enumerate(names, 1)]
                names = [str(number) for number in range(1, len(names) + 1)]
            expected_labels += names
            assert plot[axis]["name"] in layout["titles"]
        assert layout["labels"] == expected_labels and len(expected_labels) == 35
        assert not any(overlaps(*pair) for pair in combinations(layout["bounds"], 2))
        assert all(bounds["left"] >= 0 and bounds["right"] <= width for bounds in layout["bounds"])
        assert layout["pageWidth"] <= width
        assert min(layout["frame"]["width"], layout["frame"]["height"]) >= 160
