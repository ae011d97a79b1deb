"""Submitting drawings with a given duration and telemetry."""

from datetime import timedelta

from crowd.selectors.visits import get_visit_tasks
from tests.support.participant_client import make_grid_boxes


def submit_boxes(session, boxes=None, seconds=30, telemetry=None):
    """Submit the open task as if it had been opened `seconds` earlier, and return the next screen."""
    task = get_visit_tasks(session.visit).open_task
    task.opened_at -= timedelta(seconds=seconds)
    task.save(update_fields=["opened_at"])
    edits = [{"seconds": seconds, "boxes": boxes or make_grid_boxes(session.screen["board"]["plot"], 4)}]
    body = {"editor": "tab", "base": task.revision, "edits": edits, "telemetry": telemetry or {}}
    revision = session.request("put", f"tasks/{task.api_id}/drawing/", body).json()
    response = session.request("post", f"tasks/{task.api_id}/submit/", revision | {"seconds": seconds})
    assert response.status_code == 200, response.text
    return response.json()
