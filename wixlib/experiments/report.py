"""The results of an experiment, as the terminal, the dashboard and the API present them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

lazy from matplotlib.figure import Figure

Cell = str | int | float | None
type DrawFunction = Callable[[Figure], None]


@dataclass(frozen=True)
class ReportTable:
    key: str  # a slug, used in URLs and file names
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""
    marked: list[int] = field(default_factory=list)  # indices of highlighted rows
    decimals: int = 3

    def format_rows(self) -> list[list[str]]:
        return [[self._format_cell(cell) for cell in row] for row in self.rows]

    def _format_cell(self, cell: Cell) -> str:
        if isinstance(cell, float):
            precision = 10**-self.decimals  # a positive value, such as a p-value, never prints as 0.000
            if 0 < cell < precision / 2:
                return f"<{precision:.{self.decimals}f}"
            return f"{cell:z.{self.decimals}f}"
        return "" if cell is None else str(cell)


def get_numeric_column_mask(table: ReportTable) -> list[bool]:
    indices = range(len(table.columns))
    return [any(isinstance(row[index], int | float) for row in table.rows) for index in indices]


@dataclass(frozen=True)
class ReportFigure:
    key: str
    title: str
    draw: DrawFunction  # called only when the figure is rendered


@dataclass(frozen=True)
class Report:
    summary: dict[str, Any]  # strict JSON (no NaN), printed by `--json` and returned by the API
    findings: list[str] = field(default_factory=list)  # sentences, in order of importance
    tables: list[ReportTable] = field(default_factory=list)  # the first is the main table
    figures: list[ReportFigure] = field(default_factory=list)
    files: dict[str, Callable[[], bytes]] = field(default_factory=dict)  # by file name; built on demand
