"""Joining a platform's demographics on its participant IDs, and erasing those IDs."""

from contextlib import closing
from typing import Any

from django.utils import timezone

from crowd.models import Recruitment, Visit
from crowd.permissions import require_manager
from crowd.recruiters.base import Identity
from crowd.recruiters.registry import create_client
from crowd.selectors.recruitments import (
    get_erasure_blocker,
)
from crowd.services.budget import lock_recruitment
from crowd.services.redaction import redact_free_text
from models_app.errors import ConflictError
lazy from wixlib.tables import to_csv_bytes  # loads pandas


def export_demographics(recruitment: Recruitment, user: Any) -> bytes:
    """Return a CSV file with a row per participant who consented, keyed by number. Nothing is stored."""
    require_manager(user, recruitment)
    if recruitment.erased_at:
        raise ConflictError("The platform IDs are erased, so demographics cannot be joined to participants.")
    if not (listing := recruitment.listings.exclude(remote_id="").first()):
        raise ConflictError("Demographics are available only for a study that is published on Prolific.")
    with closing(create_client(recruitment)) as client:
        names, values = client.export_demographics(listing)
    consenting = recruitment.participants.exclude(
        visit__state__in=(Visit.State.ARRIVED, Visit.State.DECLINED)
    )
    rows = [
        [participant.visit.number, *values[identity]]
        for participant in consenting.select_related("visit").order_by("visit")
        if (identity := Identity(participant.external_id, participant.assignment_id)) in values
    ]
    return to_csv_bytes(["participant", *names], rows)


def erase_platform_ids(recruitment: Recruitment, user: Any) -> None:
    """Erase the IDs, and keep the drawings and the ledger."""
    require_manager(user, recruitment)
    with lock_recruitment(recruitment):
        if blocker := get_erasure_blocker(recruitment):
            raise ConflictError(f"The IDs are still needed. {blocker}")
        redact_free_text(recruitment.study)  # later exports could no longer recognise the IDs
        recruitment.participants.update(external_id="", assignment_id="")
        # The free-text fields can contain IDs too.
        recruitment.submissions.update(external_id="", assignment_id="", answer="", feedback="", note="")
        recruitment.erased_at = recruitment.erased_at or timezone.now()
        recruitment.save(update_fields=["erased_at"])
