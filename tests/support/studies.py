"""Helpers that fill a study with participants' drawings and read its pages."""

import html
import json
import re

from crowd.services.drawing_tasks import assign_first_task, save_edits, submit_task
from crowd.services.visits import accept_consent, create_visit
from models_app.selectors.problems import get_task
from wixlib.boxes import simulate_drawing


def start_visit(study):
    visit = create_visit(study)
    accept_consent(visit)
    assign_first_task(visit)
    return visit


def save_drawing(visit, seconds=0):
    """Save a passing drawing on the open task, with one edit per box. Return the task's ID and revision."""
    task = visit.tasks.get(state="open")
    sample = get_task(task.pair, task.seed)
    drawing = next(filter(None, (simulate_drawing(sample, seed) for seed in range(50))))
    boxes = [box.to_json() for box in drawing]
    edits = [{"seconds": 0, "boxes": boxes[: index + 1]} for index in range(len(boxes))]
    visit.tasks.filter(pk=task.pk).update(seconds=seconds)
    return task.pk, save_edits(visit.key, task.pk, "tab", 0, edits, seconds)


def submit_drawing(visit, seconds=0):
    """Submit the visit's open task, and return the model."""
    task_id, revision = save_drawing(visit, seconds)
    submit_task(visit.key, task_id, revision, seconds)
    visit.refresh_from_db()
    return visit.tasks.get(pk=task_id).phi


def complete_visit(study):
    visit = start_visit(study)
    while visit.tasks.filter(state="open").exists():
        submit_drawing(visit)
    visit.refresh_from_db()
    return visit


def get_form_data(response, **overrides):
    """Return what a browser would post from the page's form, with `overrides` applied."""
    data = {field.name: field.value() for field in response.context["form"] if not field.field.disabled}
    return {
        name: value for name, value in (data | overrides).items() if value is not None and value is not False
    }


def get_plots(response):
    return [json.loads(html.unescape(match)) for match in re.findall(r'data-plot="([^"]*)"', response.text)]


QUESTIONS = [
    {
        "name": "device",
        "stage": "before",
        "type": "choice",
        "text": "What are you using?",
        "required": True,
        "options": ["Phone", "Computer"],
    },
    {
        "name": "age",
        "stage": "before",
        "type": "number",
        "text": "How old are you?",
        "required": False,
        "minimum": 18,
    },
    {
        "name": "effort",
        "stage": "after",
        "type": "scale",
        "text": "How hard was it?",
        "required": True,
        "minimum": 1,
        "maximum": 5,
        "options": ["Easy", "Hard"],
    },
    {"name": "comment", "stage": "after", "type": "text", "text": "Anything else?", "required": False},
]
