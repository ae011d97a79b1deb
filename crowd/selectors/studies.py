"""Study lookups, and the rules for when a study may be changed or deleted."""

from enum import StrEnum
from typing import Any

from django.shortcuts import get_object_or_404

from crowd.models import Recruitment, Study, Visit
from crowd.models.studies import DESIGN_FIELDS, StudyQuerySet
from crowd.selectors.recruitments import get_deletion_blocker as get_recruitment_blocker
from models_app.permissions import is_owner
from models_app.services.problems import PROBLEM_FIELDS

# What participants read or see. The first visit locks it, so the study records it for everyone.
PRESENTATION_FIELDS = [
    name for name in ("consent", "hide_names", *DESIGN_FIELDS) if name != "excluded_studies"
]


class LockReason(StrEnum):
    HAS_VISITS = "Workers have been given these plots. To change them, create a new study."
    LAUNCHED = "Workers are being recruited for these plots. To change them, create a new study."
    PRESENTED = "Workers have seen it. To change it, create a new study."
    CLOSED = "The study is closed."
    HAS_SIMULATED_MODELS = "Simulated models were drawn on these plots. Clear them first."
    HAS_EXPERT_DRAWINGS = "Your own or imported drawings depend on these rows. Remove them first."
    OPEN = "Workers may arrive at any moment. Pause the study first."
    BUDGET = "The budget covers these places. Add more on the Recruiting and pay tab."
    REWARD = "The reward was set for this number of plots."


def get_studies(user: Any) -> StudyQuerySet:
    return Study.objects.visible_to(user).with_problem().order_by("-pk")


def get_study_or_404(user: Any, pk: int) -> Study:
    return get_object_or_404(get_studies(user), pk=pk)


def get_locked_settings(study: Study) -> dict[str, LockReason]:
    """Map each setting that cannot change now to the reason."""
    launched = Recruitment.objects.get_launched(study) is not None
    reason = _get_plot_lock_reason(study, launched)
    locked = dict.fromkeys(PROBLEM_FIELDS, reason) if reason else {}
    if reason is LockReason.HAS_VISITS:
        locked |= dict.fromkeys(PRESENTATION_FIELDS, LockReason.PRESENTED)
    if launched:
        locked |= {"places": LockReason.BUDGET, "plots_per_visit": LockReason.REWARD}
        locked.setdefault("attention_plots", LockReason.REWARD)
    return locked


def _get_plot_lock_reason(study: Study, launched: bool) -> LockReason | None:
    if study.visits.filter(preview=False).exists() or study.problem.participant_model_count:
        return LockReason.HAS_VISITS
    if launched:
        return LockReason.LAUNCHED
    if study.state == Study.State.CLOSED:
        return LockReason.CLOSED
    if study.problem.expert_drawings.exists():
        return LockReason.HAS_EXPERT_DRAWINGS
    if study.problem.simulated_model_count:
        return LockReason.HAS_SIMULATED_MODELS
    return LockReason.OPEN if study.state == Study.State.OPEN else None


def can_delete_study(study: Study, user: Any) -> bool:
    return user.pk == study.owner_id or is_owner(user, study.problem.dataset)


def get_deletion_blocker(study: Study) -> str:
    """Return why the study cannot be deleted now, or an empty string if it can."""
    if reason := get_recruitment_blocker(study):
        return reason
    if study.state == Study.State.OPEN:
        return "The study is open. Pause or close it first."
    if study.visits.filter(preview=False, state=Visit.State.WORKING).exists():
        return "Workers are still drawing. Wait until their visits finish or expire."
    if study.problem.experiments.exists():
        return "Comparisons were made from this study. Delete them first."
    return ""
