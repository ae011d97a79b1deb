"""Who may spend money on a platform and see platform IDs."""

from typing import Any

from django.core.exceptions import PermissionDenied

from crowd.models import Recruitment, Study, Submission

PERMISSION_DENIED_MESSAGE = (
    "This uses the installation's own account on the platform. Ask an administrator for the permission "
    "“Can launch and pay on Mechanical Turk and Prolific”."
)


def can_manage_recruitment(user: Any, recruitment: Recruitment) -> bool:
    """An open link needs no permission, because the site transfers no money for it."""
    return not recruitment.on_platform or user.has_perm("crowd.spend_money")


def require_manager(user: Any, recruitment: Recruitment) -> None:
    if not can_manage_recruitment(user, recruitment):
        raise PermissionDenied(PERMISSION_DENIED_MESSAGE)


def can_change_study_state(user: Any, study: Study) -> bool:
    """On a platform, pausing, resuming and closing a study change its listing."""
    recruitment = Recruitment.objects.get_launched(study)
    return not recruitment or can_manage_recruitment(user, recruitment)


def get_visible_external_id(user: Any, submission: Submission | None) -> str:
    if submission and can_manage_recruitment(user, submission.recruitment):
        return submission.external_id
    return ""
