"""Start a study's comparison, with its conditions and exclusion rules."""

from typing import Any

from django.db.models import Count

from crowd.models import Study
from crowd.selectors.conditions import get_cohort
from crowd.selectors.quality import get_flagged_visits
from crowd.services.admission import UNCONFIRMED_EXCLUSION
from models_app.models import Experiment
from models_app.services.experiments import start_comparison


def start_study_comparison(study: Study, user: Any, **options: Any) -> Experiment:
    """`options` are passed to `start_comparison`."""
    needs_cohort = len(study.conditions) > 1 or study.exclusion_rules or get_flagged_visits(study).exists()
    cohort = get_cohort(study, options.get("drawn_by")) if needs_cohort else None
    excluded_phis = study.problem.phis.filter(used=True).exclude(exclusion__in=["", UNCONFIRMED_EXCLUSION])
    counts = dict(excluded_phis.values_list("simulated").annotate(Count("pk")).order_by())
    return start_comparison(study.problem, user, cohort=cohort, manual_exclusion_counts=counts, **options)
