"""Studies with more than two classes, and the classes' colours."""

import re
from itertools import combinations

import numpy as np
import pytest

from crowd.drawing.practice import get_practice_task
from models_app.selectors.agreement import get_agreement
from tests.support.drawing import (
    LEFT_BOX,
    DrawingSession,
    get_ticket,
    make_multiclass_frame,
    post_consent,
)
from tests.support.factories import make_dataset, make_study
from tests.support.paths import PROJECT_ROOT
from wixlib.boxes import MAX_CLASSES

# Normal vision, then Machado's simulations of protanopia, deuteranopia and tritanopia, on linear RGB.
VISION_MATRICES = np.array(
    [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    ]
)
RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def test_visit_with_five_classes_hides_names_and_stores_every_class(researcher):
    dataset = make_dataset(researcher, make_multiclass_frame(5))
    study = make_study(dataset, "kind", hide_names=True, protocol="guided")
    session = DrawingSession(post_consent(study, get_ticket(study))["Location"])
    assert session.screen["board"]["classes"] == ["Circles", "Triangles", "Squares", "Diamonds", "Plus signs"]
    assert session.request("post", "practice/score/", {"boxes": [LEFT_BOX | {"label": 4}]}).status_code == 200
    board = session.request("post", "begin/").json()["board"]
    assert (board["classes"], board["min_accuracy"]) == ([f"Group {letter}" for letter in "ABCDE"], 0.2)
    assert session.save([LEFT_BOX | {"label": 5}]).status_code == 400

    task = session.task
    stripe_axis, other_axis = "xy" if task.pair.x == "x" else "yx"
    session.save([{"label": k, stripe_axis: [k / 5, (k + 1) / 5], other_axis: [0, 1]} for k in range(5)])
    assert session.submit().status_code == 200
    assert "kind0" not in " ".join(session.response_bodies)
    agreement = get_agreement(study.problem, [task.pair], simulated=False)[task.pair_id]
    assert np.diagonal(agreement["labels"])[4::8].tolist() == [0, 1, 2, 3, 4]
    assert np.unique(agreement["votes"]).tolist() == [1]


@pytest.mark.parametrize("class_count", range(2, MAX_CLASSES + 1))
def test_practice_goal_is_reached_with_three_boxes(class_count):
    task = get_practice_task(class_count)
    points = np.array(task.get_view()["points"])
    boxes = []
    for label in range(min(class_count, 3)):
        bounds = np.quantile(points[points[:, 2] == label, :2], [0.1, 0.9], axis=0).T
        x, y = (bounds + np.array([-0.03, 0.03])).clip(0, 1).tolist()
        boxes.append({"label": label, "x": x, "y": y})
    assert len(np.unique(points[:, 2])) == class_count
    assert task.goal.passes(task.bar(boxes))


@pytest.mark.parametrize(("theme_index", "background"), [(0, "ffffff"), (1, "12151d")], ids=["light", "dark"])
def test_class_colours_are_distinct_under_colour_blindness(theme_index, background):
    css = (PROJECT_ROOT / "frontend/static/drawing/plot.css").read_text()
    codes = re.findall(r"--class: #(\w{6})", css)[theme_index * MAX_CLASSES :][:MAX_CLASSES]
    srgb = np.array([list(bytes.fromhex(code)) for code in [*codes, background]]) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    luminances = linear @ RGB_TO_XYZ[1] + 0.05
    assert np.abs(np.log(luminances[:-1] / luminances[-1])).min() >= np.log(3)
    for matrix in VISION_MATRICES:
        xyz = (linear[:-1] @ matrix.T).clip(0, 1) @ RGB_TO_XYZ.T / RGB_TO_XYZ.sum(axis=1)
        x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
        lab = np.c_[116 * y, 500 * (x - y), 200 * (y - z)]
        assert min(np.linalg.norm(first - second) for first, second in combinations(lab, 2)) > 15
