"""Saving, editing and deleting the researcher's drawings."""

from typing import Any

from models_app.errors import ConflictError
from models_app.models import ExpertDrawing, Problem
from models_app.selectors.expert_drawings import (
    count_nested_drawings,
    get_own_drawings,
    get_plot,
    get_workspace,
)
from models_app.services.phis import update_model_counts
from wixlib.boxes.task import Boxes
from wixlib.tables.messages import pluralize

MAX_OWN_DRAWINGS = 100  # the scorecard is refitted in the request


def save_drawing(problem: Problem, boxes: Boxes, **plot_options: Any) -> ExpertDrawing:
    """Create a drawing or, given `drawing`, replace its boxes. `plot_options` are passed to `get_plot`."""
    with update_model_counts(problem):
        plot, drawings = get_plot(problem, **plot_options), get_own_drawings(problem)
        if row := plot.drawing:
            row.revision += 1
        elif drawings.count() < MAX_OWN_DRAWINGS:
            row = ExpertDrawing(problem=problem, parent=plot.parent)
        else:
            raise ConflictError(f"A study holds {MAX_OWN_DRAWINGS} of your drawings. Remove one first.")
        # Each drawing responds to the earlier ones, so the verdict treats it as a round of its own.
        round_number = drawings.filter(pk__lt=row.pk).count() if row.pk else drawings.count()
        row.model = get_workspace(problem).finish_drawing(plot.task, boxes, round_number).to_json()
        row.boxes = [box.to_json() for box in plot.task.snap_boxes(boxes)]
        row.save()
    return row


def delete_drawing(drawing: ExpertDrawing, *, nested: bool = False) -> int:
    """Delete `drawing` and return the count. `nested` confirms deleting the drawings inside it."""
    with update_model_counts(drawing.problem):
        if (nested_count := count_nested_drawings(drawing)) and not nested:
            raise ConflictError(
                f"Drawing {drawing.label} has {pluralize(nested_count, 'nested drawing')}. Remove those "
                "first, or pass nested=true to remove them with it."
            )
        drawing.delete()
    return nested_count + 1
