"""Terminal output: progress on stderr, results on stdout."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from wixlib.experiments.report import Report, ReportTable
from wixlib.progress import ProgressCallback


def replace_control_characters(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def sanitize_text(text: str) -> Text:
    """Return `text` with control characters replaced and Rich markup disabled."""
    return Text(replace_control_characters(text))


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    console = Console(stderr=True)
    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=console, transient=console.is_terminal) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda fraction, message: bar.update(
            task, completed=fraction, description=sanitize_text(message).plain
        )


def print_table(table: ReportTable) -> None:
    console = Console()
    rich_table = Table(
        title=sanitize_text(table.title), title_justify="left", title_style="bold", box=box.SIMPLE_HEAD
    )
    for index, name in enumerate(table.columns):
        is_numeric = any(isinstance(row[index], int | float) for row in table.rows)
        rich_table.add_column(sanitize_text(name), justify="right" if is_numeric else "left", overflow="fold")
    for index, row in enumerate(table.format_rows()):
        rich_table.add_row(*map(sanitize_text, row), style="bold" if index in table.marked else None)
    console.print(rich_table)
    if table.note:
        console.print(sanitize_text(table.note), style="dim", end="\n\n")


def print_report(report: Report, *, as_json: bool, tables: int | None = None) -> None:
    if as_json:
        print(json.dumps(report.summary, allow_nan=False))
        return
    for table in report.tables[:tables]:
        print_table(table)
    for finding in report.findings:
        Console().print(sanitize_text(finding))
