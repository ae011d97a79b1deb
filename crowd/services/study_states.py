"""The state machine of a study: draft -> open <-> paused -> closed."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction

from crowd.models import Recruitment, Study
from crowd.permissions import PERMISSION_DENIED_MESSAGE, can_change_study_state
from crowd.services.reconciliation_runs import enqueue_reconciliation
from models_app.errors import ConflictError


def lock_study(study: Study) -> None:
    """Lock the study's row and refresh `study` and its problem. Call inside a transaction."""
    try:
        Study.objects.lock(study.pk)
    except Study.DoesNotExist:
        raise ConflictError("The study has been deleted.") from None
    study.refresh_from_db()
    study.problem.refresh_from_db()


@transaction.atomic
def open_study(study: Study) -> None:
    lock_study(study)
    if study.state == Study.State.CLOSED:
        raise ConflictError("A closed study cannot be reopened. Create a new one to collect more drawings.")
    if not study.problem.is_ready:
        raise ConflictError("The study cannot open until its plots are ready.")
    _set_state(study, Study.State.OPEN)


@transaction.atomic
def pause_study(study: Study) -> None:
    lock_study(study)
    if study.state in (Study.State.DRAFT, Study.State.CLOSED):
        raise ConflictError(f"A {study.state} study cannot be paused.")
    _set_state(study, Study.State.PAUSED)


@transaction.atomic
def close_study(study: Study) -> None:
    """Close the study permanently. Participants who have started may still finish and are paid."""
    lock_study(study)
    if study.state == Study.State.DRAFT:
        raise ConflictError("A draft study cannot be closed. Delete it instead.")
    _set_state(study, Study.State.CLOSED)


STATE_ACTIONS = {"open": open_study, "pause": pause_study, "close": close_study}


def change_study_state(study: Study, user: Any, action: str) -> None:
    if not can_change_study_state(user, study):
        raise PermissionDenied(PERMISSION_DENIED_MESSAGE)
    STATE_ACTIONS[action](study)


def _set_state(study: Study, state: Study.State) -> None:
    study.state = state
    study.save(update_fields=["state"])
    if Recruitment.objects.get_launched(study):
        enqueue_reconciliation(study)
