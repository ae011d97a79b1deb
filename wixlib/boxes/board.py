"""The JSON that the editor reads, on the site and in a notebook. It holds no validation or test row."""

from string import ascii_uppercase
from typing import Any

from wixlib.boxes.geometry import MAX_BOXES
from wixlib.boxes.task import Boxes, Task


def build_board(task: Task, target: str, hide_names: bool = False) -> dict[str, Any]:
    """Return the plot, the class names and the goal."""
    # A bare number on a button would be mistaken for a count or a keyboard shortcut.
    classes = [f"Class {name}" if name.lstrip("-").isdecimal() else name for name in task.plot.classes]
    if hide_names:
        target, classes = "", [f"Group {letter}" for letter in ascii_uppercase[: len(classes)]]
    return {
        "plot": task.get_view(hide_names),
        "target": target,
        "classes": classes,
        "min_accuracy": task.goal.min_accuracy,
        "min_coverage": task.goal.min_coverage,
        "max_boxes": MAX_BOXES,
    }


def score_boxes(task: Task, boxes: Boxes) -> dict[str, Any]:
    """Return the live score, on the validation rows."""
    score = task.bar(boxes)
    shortfall = task.goal.describe_shortfall(score)
    return {
        "accuracy": score.accuracy,
        "coverage": score.coverage,
        "passes": not shortfall,
        "missing": shortfall,
    }
