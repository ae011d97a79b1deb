"""Boxes on the unit square (x to the right, y up), and the rule that resolves their overlaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wixlib.errors import InputError

MAX_BOXES = 30
MAX_CLASSES = 8
NO_BOX = -1


@dataclass(frozen=True)
class Box:
    """A labelled rectangle in plot coordinates. A side at 0 or 1 is unbounded."""

    label: int
    x: tuple[float, float]
    y: tuple[float, float]

    def to_json(self) -> dict[str, Any]:
        x, y = ([None if low <= 0 else low, None if high >= 1 else high] for low, high in (self.x, self.y))
        return {"label": self.label, "x": x, "y": y}


def is_within(values: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    """Test low <= values <= high. NaN is in no interval."""
    return (values >= low) & (values <= high)


def get_paint_order(areas: Sequence[float] | np.ndarray) -> list[int]:
    """Return box indices by descending area, so the smallest (on ties, the earliest) is painted last."""
    return sorted(range(len(areas)), key=areas.__getitem__)[::-1]


def find_smallest_box(x_masks: np.ndarray, y_masks: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Return for each point the index of the smallest box that contains it, or NO_BOX.

    `x_masks[b]` and `y_masks[b]` mark the points between the sides of box b, and broadcast together.
    """
    masks = x_masks & y_masks
    box_indices = np.full(masks.shape[1:], NO_BOX)
    for index in get_paint_order(areas):
        np.putmask(box_indices, masks[index], index)
    return box_indices


def is_finite_number(value: object) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    try:
        return isinstance(value, (int, float)) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:  # JSON integers can exceed the range of a float
        return False


def parse_boxes(boxes: Any, class_count: int = MAX_CLASSES) -> tuple[Box, ...]:
    """Validate a list of at most MAX_BOXES boxes, each with a label below `class_count` and ordered sides."""
    if not isinstance(boxes, (list, tuple)):
        raise InputError("The boxes must be a list.")
    if len(boxes) > MAX_BOXES:
        raise InputError(f"A plot takes at most {MAX_BOXES} boxes, and this has {len(boxes)}. Delete some.")
    return tuple([_parse_box(box, number, class_count) for number, box in enumerate(boxes, 1)])


def _parse_box(box: Any, number: int, class_count: int) -> Box:
    if not isinstance(box, (Box, dict)):
        raise InputError(f"Box {number} must be an object with “label”, “x” and “y”.")
    label = box.label if isinstance(box, Box) else box.get("label")
    if type(label) is not int or not 0 <= label < class_count:
        expected = "0 or 1" if class_count == 2 else f"an integer from 0 to {class_count - 1}"
        raise InputError(f"Box {number} has an unknown class. Its “label” must be {expected}.")
    if isinstance(box, Box):
        return box
    return Box(label, _parse_bounds(box, "x", number), _parse_bounds(box, "y", number))


def _parse_bounds(box: dict[str, Any], axis: str, number: int) -> tuple[float, float]:
    bounds = box.get(axis)
    low, high = bounds if isinstance(bounds, (list, tuple)) and len(bounds) == 2 else (math.nan, math.nan)
    if not ((low is None or is_finite_number(low)) and (high is None or is_finite_number(high))):
        raise InputError(f"Box {number}: “{axis}” must be [low, high], each a finite number or null.")
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    if low > high:
        raise InputError(f"Box {number} is inverted: “{axis}” has low {low:g} > high {high:g}.")
    if low > 1 or high < 0:
        raise InputError(f"Box {number} is outside the plot: “{axis}” must overlap [0, 1].")
    return float(low) if low > 0 else 0.0, float(high) if high < 1 else 1.0
