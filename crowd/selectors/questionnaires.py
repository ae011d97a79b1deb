"""The pages that a participant reads or answers before and after drawing."""

from typing import Any

from crowd.models import Visit


def get_questions(visit: Visit, page: str) -> list[dict[str, Any]]:
    return [question for question in visit.study.questions if question["stage"] == page]


def get_briefing(visit: Visit) -> dict[str, Any]:
    """Return the researcher's non-empty texts. Descriptions would reveal hidden names."""
    briefing = {"instructions": visit.get_setting("instructions")}
    if not visit.get_setting("hide_names"):
        study = visit.study
        briefing |= {
            "description": study.data_description,
            "columns": list(study.column_descriptions.items()),
        }
    return {key: value for key, value in briefing.items() if value}


def get_pending_page(visit: Visit) -> str:
    """Return "before", "after" or "debrief" if the visit has to complete that page now, and otherwise ""."""
    if visit.simulated or not visit.started_at:
        return ""
    pages: dict[str, object]
    if visit.state == Visit.State.FINISHED:
        pages = {"after": get_questions(visit, "after"), "debrief": visit.study.debrief}
    else:
        pages = {"before": get_questions(visit, "before") or get_briefing(visit)}
    return next((page for page, content in pages.items() if content and page not in visit.answers), "")


def is_questionnaire_due(visit: Visit) -> bool:
    """Return whether a pending page blocks the drawing API. A briefing without questions does not."""
    page = get_pending_page(visit)
    return bool(get_questions(visit, page) if page == "before" else page)
