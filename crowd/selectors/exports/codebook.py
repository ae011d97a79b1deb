"""The columns of every exported table. The files and the codebook are both built from these definitions."""

import json
from collections.abc import Iterator
from typing import Any

from crowd.models import Study
from crowd.schemas import DISPLAY_DIMENSIONS, Flag
from wixlib.studies.skill import SKILL_DESCRIPTION
lazy from wixlib.comparison.predictions import describe_prediction_columns

type Columns = dict[str, tuple[str, str]]  # the type and the description, by column name
type Row = dict[str, Any]  # a missing key is an empty cell

_ORIGIN: Columns = {
    "participant": ("integer", "The worker's number. The dry run's participant S3 is -3."),
    "condition": ("text", "The assigned condition. Empty in a study without conditions."),
    "source": ("text", "person, rehearsal, dry_run, or in boxes also researcher or imported."),
    "simulated": ("boolean", "Whether Wixlib's simulated drawer produced the row."),
    "excluded": ("boolean", "Whether the researcher or an exclusion rule excludes the row."),
}
_DRAWING: Columns = {
    "task": ("integer", "The plot's position in the participant's visit, from 1."),
    "model": ("text", "The drawing's ID in the dashboard and in reports. Empty if no model was stored."),
    "x_column": ("text", "The column on the horizontal axis."),
    "y_column": ("text", "The column on the vertical axis."),
    "plot_filter": ("text", "The rows that a nested plot was limited to."),
    "used": ("boolean", "Whether the drawing passed the hidden test."),
}


def _describe_side(axis: str) -> Columns:
    unit = "in the column's units, or in days since 1970. Empty if unbounded or categorical."
    return {
        f"{axis}_low": ("number", f"The inclusive lower bound, {unit}"),
        f"{axis}_high": ("number", f"The inclusive upper bound, {unit}"),
        f"{axis}_categories": ("text", "The categories, as a JSON list."),
        f"{axis}_inverted": ("boolean", f"Whether the box covers all categories except {axis}_categories."),
        f"{axis}_missing": ("boolean", "Whether the box covers missing values."),
        f"{axis}_rule": ("text", "The box's extent on this axis, in words. Empty if it covers every row."),
        f"plot_{axis}_low": ("number", "The lower side, in plot coordinates from 0 to 1."),
        f"plot_{axis}_high": ("number", "The upper side, in plot coordinates from 0 to 1."),
    }


TABLES: dict[str, Columns] = {
    "participants": _ORIGIN
    | {
        "state": ("text", "working, expired (dropped out) or finished."),
        "started_at": ("time", "When the participant consented, in UTC."),
        "finished_at": ("time", "When the last plot was closed, in UTC."),
        "elapsed_seconds": ("number", "From started_at to finished_at."),
        "active_seconds": ("number", "The sum of active_seconds over the participant's tasks."),
        "submitted_count": ("integer", "Plots submitted, without attention plots."),
        "abandoned_count": ("integer", "Plots swapped or skipped, without attention plots."),
        "skill": ("number", SKILL_DESCRIPTION),
        "attention_count": ("integer", "Attention plots closed."),
        "attention_passed_count": ("integer", "Attention plots passed."),
        **{f"flag_{flag}": ("boolean", f"{flag.label}. Empty if no plot was checked.") for flag in Flag},
        "excluded_by_rule": ("boolean", "Whether an exclusion rule matches one of the flags."),
        "exclusion_reason": ("text", "The researcher's reason for excluding the participant."),
        "input_device": ("text", "mouse, touch, pen, keyboard, other or untrusted: what made most edits."),
        **dict.fromkeys(DISPLAY_DIMENSIONS, ("integer", "In CSS pixels, as last reported by the browser.")),
    },
    "tasks": _ORIGIN
    | _DRAWING
    | {
        "kind": ("text", "data, or attention for a plot with a planted answer."),
        "state": ("text", "open, submitted, swapped or skipped."),
        "pair": ("integer", "The plot's ID. Tasks that share it show the same columns and filter."),
        "round": ("integer", "The adaptive round that chose the plot, or 0 for the initial pool."),
        "opened_at": ("time", "When the server assigned the plot, in UTC."),
        "closed_at": ("time", "When the server accepted or skipped the plot, in UTC."),
        "elapsed_seconds": ("number", "From opened_at to closed_at, by the server's clock."),
        "active_seconds": ("number", "With the page visible and in use, as reported by the browser."),
        "edit_count": ("integer", "Saved edits."),
        "score_count": ("integer", "Score requests that the server counted. A lower bound."),
        "box_count": ("integer", "Boxes in the last saved drawing."),
        "bar_accuracy": ("number", "Accuracy on the validation rows, as shown at submission."),
        "test_accuracy": ("number", "Accuracy on the covered test rows."),
        "test_coverage": ("number", "The fraction of test rows covered."),
        "net_score": ("number", "Coverage times accuracy above chance, on the test rows. At most 1."),
        "machine_score": ("number", "The machine drawer's net_score on the same plot."),
        "attention_passed": ("boolean", "Whether an attention plot's drawing matched the planted answer."),
        "input_device": ("text", "What made most edits on this plot."),
    },
    "boxes": _ORIGIN
    | _DRAWING
    | {
        "box": ("integer", "The box's position in its drawing, from 1."),
        "label": ("text", "The class that the box predicts."),
        "area": ("number", "The fraction of the plot covered. Where boxes overlap, the smallest decides."),
    }
    | _describe_side("x")
    | _describe_side("y"),
    "answers": _ORIGIN
    | {
        "stage": ("text", "before or after drawing."),
        "question": ("text", "The question's name."),
        "type": ("text", "choice, scale, number or text."),
        "answer": ("text", "The answer as text, with platform IDs and codes replaced by an ellipsis."),
        "value": ("number", "The answer to a scale or number question."),
    },
    "flow": {
        "stage": ("text", "The stage of the participant flow."),
        "condition": ("text", "Empty before assignment, and in a study without conditions."),
        "simulated": ("boolean", "Whether simulated participants are counted, as no person has arrived."),
        "count": ("integer", "The number of participants."),
    },
    "codebook": {
        "table": ("text", "The file's name, without its suffix."),
        "column": ("text", "The column's name. question=NAME describes a question."),
        "type": ("text", "integer, number, boolean, time or text. For a question, its type."),
        "description": ("text", "The meaning."),
    },
}


def get_columns(study: Study, table: str) -> Columns:
    return describe_prediction_columns(study.problem.classes) if table == "predictions" else TABLES[table]


def generate_codebook_rows(study: Study) -> Iterator[Row]:
    for table in (*TABLES, "predictions"):
        for column, (column_type, description) in get_columns(study, table).items():
            yield {"table": table, "column": column, "type": column_type, "description": description}
    for question in study.questions:
        details = {key: question[key] for key in ("options", "minimum", "maximum") if key in question}
        description = question["text"] + f" {json.dumps(details, ensure_ascii=False)}" * bool(details)
        column = f"question={question['name']}"
        yield {"table": "answers", "column": column, "type": question["type"], "description": description}
