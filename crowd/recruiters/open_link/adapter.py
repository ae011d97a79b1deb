from collections.abc import Mapping
from urllib.parse import quote

from crowd.models import Participant, Recruitment
from crowd.models.participants import MAX_ID_LENGTH
from crowd.recruiters.base import Ending, Identity, PlatformRules
from models_app.errors import ConflictError


class OpenLinkAdapter:
    rules = PlatformRules()

    def parse_identity(self, recruitment: Recruitment, query: Mapping[str, str]) -> Identity | None:
        if not recruitment.id_parameter:
            return None
        external_id = query.get(recruitment.id_parameter, "").strip()
        if not (0 < len(external_id) <= MAX_ID_LENGTH and external_id.isprintable()):
            raise ConflictError(
                "This link lacks your participant ID. Please use the whole link that you were sent."
            )
        return Identity(external_id)

    def get_ending(self, participant: Participant, is_finished: bool) -> Ending:
        if not is_finished:
            return Ending()
        url = participant.recruitment.redirect_url
        values = {"{code}": participant.visit.code or "", "{id}": participant.external_id}
        for placeholder, value in values.items():
            url = url.replace(placeholder, quote(value, safe=""))
        return Ending("Keep this code. It shows the researcher that you finished.", url)
