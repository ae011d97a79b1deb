"""The edit log of a drawing task, stored as deltas.

Format: {"format": 1, "steps": [[seconds, start, removed_count, box, …], …]}. A step replaces `removed_count`
boxes at index `start` with its own boxes. A box is [label, x low, x high, y low, y high].
"""

from collections.abc import Sequence
from typing import Any, TypedDict

from crowd.models import DrawingTask

FORMAT_VERSION = 1
MAX_LOG_ITEMS = 3000  # numbers and boxes in all steps: about 750 typical edits

Boxes = list[dict[str, Any]]


class Edit(TypedDict):
    seconds: float
    boxes: Boxes  # the whole drawing after the edit


def append_edits(log: dict[str, Any], boxes: Boxes, edits: Sequence[Edit]) -> dict[str, Any]:
    """Return a copy of `log`, whose last drawing is `boxes`, with `edits` appended up to MAX_LOG_ITEMS."""
    steps = list(log.get("steps", ()))
    item_count = sum(map(len, steps))
    for edit in edits:
        if item_count >= MAX_LOG_ITEMS:
            break
        seconds = max(round(edit["seconds"], 1), steps[-1][0] if steps else 0)
        steps.append([seconds, *_encode_delta(boxes, edit["boxes"])])
        item_count += len(steps[-1])
        boxes = edit["boxes"]
    return {"format": FORMAT_VERSION, "steps": steps}


def replay(task: DrawingTask) -> list[Edit]:
    """Return the drawing after each edit. If the log was truncated, the final drawing is appended."""
    edits: list[Edit] = []
    boxes: Boxes = []
    for seconds, start, removed_count, *encoded_boxes in task.edits.get("steps", ()):
        inserted = [{"label": box[0], "x": box[1:3], "y": box[3:5]} for box in encoded_boxes]
        boxes = [*boxes[:start], *inserted, *boxes[start + removed_count :]]
        edits.append({"seconds": seconds, "boxes": boxes})
    if boxes != task.boxes:
        edits.append({"seconds": task.seconds, "boxes": task.boxes})
    return edits


def _encode_delta(before: Boxes, after: Boxes) -> list[Any]:
    start = _count_common_prefix(before, after)
    suffix_length = _count_common_prefix(before[start:][::-1], after[start:][::-1])
    inserted = [[box["label"], *box["x"], *box["y"]] for box in after[start : len(after) - suffix_length]]
    return [start, len(before) - start - suffix_length, *inserted]


def _count_common_prefix(first: Boxes, second: Boxes) -> int:
    mismatches = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(mismatches, min(len(first), len(second)))
