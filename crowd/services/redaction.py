"""Erasure of platform IDs from a study's stored free text."""

from crowd.models import Study
from crowd.selectors.redaction import Redactor


def redact_free_text(study: Study) -> None:
    redactor = Redactor(study)
    for visit_id, answers in study.visits.exclude(answers={}).values_list("pk", "answers"):
        if (redacted_answers := redactor.redact_answers(answers)) != answers:
            study.visits.filter(pk=visit_id).update(answers=redacted_answers)
    for visit_id, draft in study.visits.exclude(draft_answers={}).values_list("pk", "draft_answers"):
        if (redacted_draft := {name: redactor.redact_text(text) for name, text in draft.items()}) != draft:
            study.visits.filter(pk=visit_id).update(draft_answers=redacted_draft)
    for rows in (study.visits, study.problem.phis):
        for reason in set(rows.exclude(exclusion="").values_list("exclusion", flat=True)):
            if (redacted_reason := redactor.redact_text(reason)) != reason:
                rows.filter(exclusion=reason).update(exclusion=redacted_reason)
