"""The round job of a study, which may also stop recruiting."""

from django.db import transaction
from django.utils import timezone

from crowd.models import Study
from crowd.services.study_states import lock_study, pause_study
from models_app.models import Job
from models_app.selectors.rounds import get_learning_curves
from models_app.services.rounds import run_round


def run_study_round(job: Job) -> dict[str, int]:
    problem = run_round(job)
    if problem and (study := Study.objects.filter(problem=problem, stop_at_plateau=True).first()):
        pause_at_plateau(study)
    return job.arguments


@transaction.atomic
def pause_at_plateau(study: Study) -> None:
    """Pause once every condition has plateaued. It happens once, so a reopened study stays open."""
    lock_study(study)
    if study.state != Study.State.OPEN or study.plateau_paused_at:
        return
    plateaued = {curve.sequence for curve in get_learning_curves(study.problem) if curve.has_plateaued}
    if plateaued.issuperset(study.condition_names or [""]):
        pause_study(study)
        study.plateau_paused_at = timezone.now()
        study.save(update_fields=["plateau_paused_at"])
