"""The researcher's plots, scorecard and drawings on a problem. Only its training file is read."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from django.db.models import Count, QuerySet

from models_app.errors import ConflictError
from models_app.models import ExpertDrawing, Problem
from models_app.selectors.problems import read_training_split, require_prepared
from wixlib.boxes import Condition, DrawnModel, Task, parse_conditions
from wixlib.boxes.conditions import MAX_CONDITIONS
from wixlib.errors import InputError
from wixlib.expert import ExpertScorecard, ExpertWorkspace


@dataclass(frozen=True)
class ExpertPlot:
    """A plot for a new drawing, inside a box of `parent` if that is set, or for an edit of `drawing`."""

    task: Task
    x: str
    y: str
    parent: ExpertDrawing | None = None
    drawing: ExpertDrawing | None = None


def get_own_drawings(problem: Problem) -> QuerySet[ExpertDrawing]:
    return problem.expert_drawings.filter(source=ExpertDrawing.Source.RESEARCHER)


def get_imported_drawings(problem: Problem) -> QuerySet[ExpertDrawing]:
    return problem.expert_drawings.filter(source=ExpertDrawing.Source.IMPORTED)


def count_expert_drawings(problem: Problem) -> dict[str, int]:
    """Return the number of drawings for each source that has any."""
    return dict(problem.expert_drawings.values_list("source").annotate(Count("pk")).order_by("-source"))


def count_nested_drawings(drawing: ExpertDrawing) -> int:
    return sum(1 + count_nested_drawings(child) for child in drawing.children.only("parent"))


def get_workspace(problem: Problem) -> ExpertWorkspace:
    require_prepared(problem)
    return _create_workspace(problem.training_file)


@lru_cache(maxsize=8)
def _create_workspace(training_file: str) -> ExpertWorkspace:
    return ExpertWorkspace(read_training_split(training_file))


def get_scorecard(problem: Problem) -> ExpertScorecard:
    """Return the scorecard of the researcher's drawings. Imported ones may have seen its validation rows."""
    require_prepared(problem)
    models = tuple(DrawnModel.from_json(drawing.document) for drawing in get_own_drawings(problem))
    return _fit_scorecard(problem.training_file, models)


@lru_cache(maxsize=16)
def _fit_scorecard(training_file: str, models: tuple[DrawnModel, ...]) -> ExpertScorecard:
    return _create_workspace(training_file).fit_scorecard(models)


def get_plot(
    problem: Problem,
    *,
    x: str | None = None,
    y: str | None = None,
    parent: int | None = None,
    box: int | None = None,
    drawing: int | None = None,
    revision: int | None = None,
) -> ExpertPlot:
    """Return the plot of `drawing`, or of `x` and `y` in box number `box` of `parent`.

    The columns default to those of `parent`, or else to the first suggestion. `revision` is that of
    `drawing` or `parent` as the caller saw it.
    """
    workspace = get_workspace(problem)
    if drawing is not None:
        if (x, y, parent, box) != (None,) * 4:
            raise InputError("A drawing keeps its plot. Omit x, y, parent and box.", field="drawing")
        row = _get_drawing(problem, drawing, revision, "drawing")
        x, y, conditions = row.model["x"], row.model["y"], parse_conditions(row.model.get("conditions", []))
        return ExpertPlot(_create_task(problem.training_file, x, y, conditions), x, y, drawing=row)
    if (x is None) != (y is None):
        raise InputError("Give both x and y, or neither.", field="x" if x is None else "y")
    if (parent is None) != (box is None):
        raise InputError("Give both parent and box, or neither.", field="box" if box is None else "parent")
    parent_row, conditions = None, ()
    if parent is not None and box is not None:
        parent_row = _get_drawing(problem, parent, revision, "parent")
        conditions = _get_box_conditions(DrawnModel.from_json(parent_row.model), box)
    if x is None or y is None:
        x, y = (
            (parent_row.model["x"], parent_row.model["y"])
            if parent_row
            else workspace.suggest_pairs(get_scorecard(problem))[0]
        )
    for field, name in (("x", x), ("y", y)):
        if name not in workspace.split.kinds:
            raise InputError(f"The study has no usable column “{name[:200]}”.", field=field)
    return ExpertPlot(_create_task(problem.training_file, x, y, conditions), x, y, parent_row)


def describe_plot(problem: Problem, plot: ExpertPlot, errors_only: bool) -> dict[str, Any]:
    workspace, scorecard, conditions = (
        get_workspace(problem),
        get_scorecard(problem),
        plot.task.plot.conditions,
    )
    return {
        "x": plot.x,
        "y": plot.y,
        "conditions": [condition.to_json() for condition in conditions],
        "board": workspace.build_board(plot.task, scorecard, errors_only),
        "suggested_pairs": workspace.suggest_pairs(scorecard, conditions),
    }


def _get_drawing(problem: Problem, pk: int, revision: int | None, field: str) -> ExpertDrawing:
    if not (drawing := get_own_drawings(problem).filter(pk=pk).first()):
        raise InputError(f"The researcher has no drawing {pk} in this study.", field=field)
    if revision not in (None, drawing.revision):
        raise ConflictError(f"Drawing {drawing.label} has been edited since it was opened. Open it again.")
    return drawing


def _get_box_conditions(model: DrawnModel, box_number: int) -> tuple[Condition, ...]:
    if not 1 <= box_number <= len(model.boxes):
        raise InputError(f"box must be from 1 to {len(model.boxes)}, got {box_number}.", field="box")
    if len(model.conditions) == MAX_CONDITIONS:
        raise InputError(f"Plots nest at most {MAX_CONDITIONS} levels deep.", field="parent")
    region = model.boxes[box_number - 1]
    return *model.conditions, Condition(model.x, model.y, region.x, region.y)


@lru_cache(maxsize=256)
def _create_task(training_file: str, x: str, y: str, conditions: tuple[Condition, ...]) -> Task:
    return _create_workspace(training_file).create_task(x, y, conditions)


def render_model(
    problem: Problem, document: dict[str, Any], box_number: int | None = None
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the view and the plot boxes of a model in the columns' units, or only of one of its boxes."""
    model = DrawnModel.from_json(document)
    if box_number:
        model = replace(model, boxes=model.boxes[box_number - 1 : box_number])
    view, boxes = get_workspace(problem).render_model(model)
    return view, [box.to_json() for box in boxes if box]
