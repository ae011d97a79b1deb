"""The drawing editor as a notebook widget. It needs the `notebook` extra."""

import json
from collections.abc import Iterable
from dataclasses import replace
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import pandas as pd
import traitlets

from wixlib.boxes import Drawings, DrawnModel, Plot, choose_pairs
from wixlib.boxes.board import build_board, score_boxes
from wixlib.errors import InputError
from wixlib.tables import Table, split_table

PROTOCOL = "guided"
# The browser cannot fetch these from the kernel, so they are sent as widget state.
EDITOR_SOURCES = {
    file.name: file.read_text("utf-8") for file in files("frontend").joinpath("static/drawing").iterdir()
}


class DrawingWidget(anywidget.AnyWidget):
    """Draw boxes on pairs of columns, with a live score, and collect them as `drawings`.

    Parameters
    ----------
    frame : DataFrame
    target : str
        The column to predict, with two to eight classes unless `positive` is given.
    positive : str, optional
        The class that is compared with all the others.
    ignore : iterable of str, default=()
        Columns that are not offered.
    seed : int, default=0
    **split_options
        Passed to `wixlib.tables.split_table`, such as `train_rows` or `group_column`.

    Attributes
    ----------
    drawings : Drawings
        The kept drawings that passed the hidden test, marked as the researcher's.
    split : Split
        The widget reads only its training rows, so `split.heldout` can evaluate a model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> widget = DrawingWidget(load_iris(as_frame=True).frame, "target")
    >>> widget.drawings.classes
    ('0', '1', '2')
    """

    _esm = EDITOR_SOURCES["notebook.js"]
    sources = traitlets.Dict(EDITOR_SOURCES).tag(sync=True)
    screen = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        frame: pd.DataFrame,
        target: str,
        *,
        positive: str | None = None,
        ignore: Iterable[str] = (),
        seed: int = 0,
        **split_options: Any,
    ) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"frame must be a pandas DataFrame, got {type(frame).__name__}.")
        table = Table.from_frame(frame)
        self.split = split_table(table, target, positive=positive, ignore=ignore, seed=seed, **split_options)
        self._pairs = [(pair.x, pair.y) for pair in choose_pairs(self.split, PROTOCOL, seed=seed)]
        self._rng = np.random.default_rng(seed)
        self._models: list[DrawnModel] = []
        self._suggestion_index = -1
        super().__init__()
        self._suggest_pair(" ".join(self.split.notes))
        self.on_msg(self._handle_request)

    @property
    def drawings(self) -> Drawings:
        return Drawings.of(self.split, self._models)

    def save_drawings(self, path: str | PathLike[str]) -> None:
        """Write the file that `wixlib compare --drawings` reads."""
        Path(path).write_text(json.dumps(self.drawings.to_json(), allow_nan=False), "utf-8")

    def _handle_request(self, _widget: Any, request: dict[str, Any], _buffers: Any) -> None:
        try:
            response: dict[str, Any] = {"result": self._run_action(request)}
        except InputError as error:
            response = {"error": str(error)}
        self.send({"id": request["id"], **response})

    def _run_action(self, request: dict[str, Any]) -> dict[str, Any] | None:
        if request["revision"] != self.screen["revision"]:  # a double click, or another view of this widget
            raise InputError("The plot has changed since this request was sent.")
        match request:
            case {"action": "score", "boxes": boxes}:
                return score_boxes(self._task, boxes)
            case {"action": "submit", "boxes": boxes}:
                self._submit_drawing(boxes)
            case {"action": "select", "x": x, "y": y}:
                self._show_pair(x, y)
            case {"action": "skip"}:
                self._suggest_pair()
            case {"action": "remove"} if self._models:
                model = self._models.pop()
                self._show_pair(model.x, model.y, "Removed the last drawing.")
        return None

    def _submit_drawing(self, boxes: Any) -> None:
        if shortfall := score_boxes(self._task, boxes)["missing"]:
            raise InputError(shortfall)
        model = self._task.finish(boxes)
        if not model.used:
            raise InputError(
                "Not kept: on the hidden test rows, these boxes are not clearly better than chance."
            )
        self._models.append(replace(model, researcher=True))
        self._suggest_pair(f"Kept, with an accuracy of {model.accuracy:.0%} on the hidden test rows.")

    def _suggest_pair(self, message: str = "") -> None:
        self._suggestion_index = (self._suggestion_index + 1) % len(self._pairs)
        self._show_pair(*self._pairs[self._suggestion_index], message)

    def _show_pair(self, x: str, y: str, message: str = "") -> None:
        self._task = Plot.of(self.split, x, y, PROTOCOL).task(int(self._rng.integers(2**53)))
        self.screen = {
            "revision": self.screen.get("revision", 0) + 1,
            "columns": list(self.split.kinds),
            "x": x,
            "y": y,
            "board": build_board(self._task, self.split.target),
            "drawing_count": len(self._models),
            "message": message,
        }
