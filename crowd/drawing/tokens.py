"""Signed visit keys. They identify a participant without cookies."""

from functools import lru_cache

from django.core.signing import BadSignature, Signer
from django.urls import reverse

from crowd.models import Study, Visit
from crowd.models.visits import new_visit_key

TOKEN_PARAMETER = "visit"


def sign_visit_token(visit: Visit) -> str:
    return _get_signer("visit").sign(visit.key)


@lru_cache(maxsize=4096)  # the task page sends the same token several times a second
def verify_visit_token(token: str) -> str | None:
    """Return the visit's key, or None if the signature is invalid."""
    return _unsign_key("visit", token)


def get_visit_path(visit: Visit) -> str:
    # The token is in the query string because error logs record the request's path.
    return f"{reverse('visit')}?{TOKEN_PARAMETER}={sign_visit_token(visit)}"


def create_consent_ticket(study: Study, previous_visit: Visit | None = None) -> str:
    """Sign the key of a future visit, so that resubmitting one consent form creates only one visit."""
    return _get_signer(study.key).sign(f"{new_visit_key()}-{previous_visit.key if previous_visit else ''}")


def verify_consent_ticket(study: Study, ticket: str) -> tuple[str, str]:
    """Return the keys of the future visit and of `previous_visit`. Both are "" for an invalid signature."""
    key, _, previous_key = (_unsign_key(study.key, ticket) or "").partition("-")
    return key, previous_key


def _get_signer(scope: str) -> Signer:
    return Signer(salt=f"wixlib.drawing.{scope}", sep=".")


def _unsign_key(scope: str, signed_key: str) -> str | None:
    try:
        return _get_signer(scope).unsign(signed_key)
    except BadSignature:
        return None
