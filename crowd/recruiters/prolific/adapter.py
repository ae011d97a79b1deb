import re
from collections.abc import Mapping
from datetime import timedelta

from django.conf import settings

from crowd.models import Participant, Recruitment
from crowd.recruiters.base import Ending, Identity, PlatformRules
from models_app.errors import ConflictError

ID_PATTERN = re.compile(r"[A-Za-z0-9]{1,64}")


class ProlificAdapter:
    rules = PlatformRules(
        max_bonus_delay=timedelta(hours=1),  # Prolific documents only "in the following minutes"
        max_bonus_batch_size=200,
        max_approval_batch_size=1000,
        min_feedback_length=100,
        has_return_requests=True,
        has_rejection_categories=True,
        min_hourly_rates={"USD": 8, "GBP": 6},
    )

    def parse_identity(self, recruitment: Recruitment, query: Mapping[str, str]) -> Identity:
        external_id, session_id = query.get("PROLIFIC_PID", ""), query.get("SESSION_ID", "")
        if not (ID_PATTERN.fullmatch(external_id) and ID_PATTERN.fullmatch(session_id)):
            raise ConflictError("Please open this study from its page on Prolific, so that we can pay you.")
        return Identity(external_id, session_id)

    def get_ending(self, participant: Participant, is_finished: bool) -> Ending:
        recruitment, account = participant.recruitment, settings.WIXLIB_RECRUITERS["prolific"]
        code = recruitment.finished_code if is_finished else recruitment.declined_code
        purpose = "be paid" if is_finished else "return the study"
        url = f"{account['worker_site']}/submissions/complete?cc={code}"
        return Ending(
            f"Go back to Prolific to {purpose}. If it asks for a completion code, enter {code}.",
            url if account["mode"] == recruitment.mode else "",  # never from a rehearsal to the live site
            show_code=False,
        )
