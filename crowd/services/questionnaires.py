"""Storing a participant's questionnaire answers."""

from typing import Any

from crowd.models import Visit
from crowd.selectors.questionnaires import get_pending_page
from crowd.services.visits import lock_visit, record_activity


def save_answers(visit: Visit, page: str, answers: dict[str, Any], *, is_draft: bool = False) -> None:
    """Save the answers to `page`. A completed page is final, so a repeated request changes nothing."""
    with lock_visit(visit):
        visit.refresh_from_db(fields=["answers"])
        if page != get_pending_page(visit):
            return
        record_activity(visit)
        if is_draft:
            visit.draft_answers = answers
        else:
            visit.answers[page], visit.draft_answers = answers, {}
        visit.save(update_fields=["answers", "draft_answers"])
