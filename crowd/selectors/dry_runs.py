"""The design that a study's simulations follow, and its latest power plan."""

from crowd.job_kinds import PLAN_POWER
from crowd.models import Study
from crowd.selectors.visits import get_plot_count
from models_app.models import Job
from wixlib.studies.simulation import Design


def get_design(study: Study) -> Design:
    point_counts = {name: study.get_setting("shown_points", name) for name in study.condition_names or [""]}
    return Design(point_counts, get_plot_count(study))


def get_dry_run_design(study: Study) -> Design | None:
    """Return None if nothing distinguishes the study's dry run from the crowd of `wixlib compare`."""
    return get_design(study) if study.conditions or study.shown_points else None


def get_planning_job(study: Study) -> Job | None:
    jobs = Job.objects.filter(dataset=study.problem.dataset_id, kind=PLAN_POWER.name)
    return jobs.filter(arguments__study_id=study.pk).order_by("pk").last()
