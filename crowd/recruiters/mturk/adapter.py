import re
from collections.abc import Mapping

from crowd.models import Participant, Recruitment
from crowd.recruiters.base import Ending, Identity, PlatformRules
from models_app.errors import ConflictError

PREVIEW_ASSIGNMENT_ID = "ASSIGNMENT_ID_NOT_AVAILABLE"
ID_PATTERN = re.compile(r"[A-Z0-9]{1,64}")


class MTurkAdapter:
    # A HIT with ten or more assignments costs an additional 20% fee.
    rules = PlatformRules(max_listing_size=9, requires_completion_code=True, has_idempotent_bonus=True)

    def parse_identity(self, recruitment: Recruitment, query: Mapping[str, str]) -> Identity:
        external_id, assignment_id = query.get("workerId", ""), query.get("assignmentId", "")
        if assignment_id == PREVIEW_ASSIGNMENT_ID:
            raise ConflictError(
                "You are previewing this HIT. Accept it on Mechanical Turk, then open its link again."
            )
        if not (ID_PATTERN.fullmatch(external_id) and ID_PATTERN.fullmatch(assignment_id)):
            raise ConflictError(
                "Please open this study with the link inside the HIT, so that we can pay you."
            )
        return Identity(external_id, assignment_id)

    def get_ending(self, participant: Participant, is_finished: bool) -> Ending:
        if not is_finished:
            return Ending("Please return the HIT on Mechanical Turk. That does not count as a rejection.")
        return Ending(
            "Paste this code into the HIT on Mechanical Turk and submit it to be paid. "
            "If your HIT has run out of time, accept another HIT of this study and paste the code there."
        )
