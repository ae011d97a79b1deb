"""The participants that a study's report analyses."""

from typing import Any

from django.db.models import Count, Q

from crowd.models import DrawingTask, Study
from crowd.selectors.quality import get_flagged_visits, get_rule_excluded_visits
from crowd.selectors.skills import get_skills
from models_app.errors import ConflictError
lazy from wixlib.studies.report import Cohort, ParticipantRecord, analyse_conditions

ABANDONED_STATES = (DrawingTask.State.SWAPPED, DrawingTask.State.SKIPPED)


def get_cohort(study: Study, drawn_by: str | None = None) -> Cohort:
    """Return people if any has closed a plot, and otherwise, or on request, the simulated participants."""
    records = [] if drawn_by == "simulated" else _get_visit_records(study, simulated=False)
    is_simulated = not records and drawn_by != "people"
    if is_simulated:
        records = _get_visit_records(study, simulated=True) + _get_dry_run_records(study)
    return {
        "conditions": study.condition_names,
        "exclusion_rules": study.exclusion_rules,
        "simulated": is_simulated and bool(records),
        "participants": records,
    }


def get_condition_analysis(study: Study, drawn_by: str | None = None) -> dict[str, Any]:
    if len(study.conditions) < 2:
        raise ConflictError(f"The comparison needs 2 conditions, and the study has {len(study.conditions)}.")
    return analyse_conditions(get_cohort(study, drawn_by), study.problem.seed)


def get_rule_excluded_numbers(study: Study) -> set[int]:
    visits = get_flagged_visits(study, study.exclusion_rules).only("study", "stored_number")
    return {visit.number for visit in visits}


def _get_visit_records(study: Study, simulated: bool) -> list[ParticipantRecord]:
    """A drop-out counts with the plots that it closed. A participant excluded by hand never counts."""
    visits = study.visits.filter(preview=False, simulated=simulated, exclusion="")
    if not (skills := get_skills(visits)):
        return []
    excluded_ids = get_rule_excluded_visits(study)
    counted: Any = visits.only("stored_number", "condition", "study", "flags").annotate(
        closed_count=Count(
            "tasks", filter=Q(tasks__state__in=[DrawingTask.State.SUBMITTED, *ABANDONED_STATES])
        ),
        abandoned_count=Count("tasks", filter=Q(tasks__state__in=ABANDONED_STATES)),
    )
    return [
        {
            "participant": visit.number,
            "condition": visit.condition,
            "skill": skills[visit.pk],
            "plots": visit.closed_count,
            "given_up": visit.abandoned_count,
            "flagged": bool(visit.flags),
            "excluded": visit.pk in excluded_ids,
        }
        for visit in counted.order_by("pk")
        if visit.pk in skills
    ]


def _get_dry_run_records(study: Study) -> list[ParticipantRecord]:
    return [
        {
            "participant": row.label,
            "condition": row.condition,
            "skill": row.skill,
            "plots": row.plot_count,
            "given_up": row.abandoned_count,
            "flagged": False,
            "excluded": False,
        }
        for row in study.simulated_participants.all()
    ]
