from typing import Any

from django import template

from crowd.models import Study
lazy from crowd.selectors.conditions import get_condition_analysis
lazy from wixlib.studies.report import build_condition_tables, describe_conditions

register = template.Library()


@register.inclusion_tag("studies/parts/conditions.html")
def condition_results(study: Study, drawn_by: str = "") -> dict[str, Any]:
    has_both = bool(study.problem.participant_model_count and study.problem.simulated_model_count)
    analysis = get_condition_analysis(study, "simulated" if has_both and drawn_by == "simulated" else None)
    return {
        "has_both": has_both,
        "simulated": analysis["simulated"],
        "sentences": describe_conditions(analysis),
        "tables": build_condition_tables(analysis),
    }
