"""Personal API tokens."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

from django.utils import timezone

from models_app.models import ApiToken


def issue_token(owner: Any, name: str) -> tuple[ApiToken, str]:
    """Return the new token and its secret. Only the secret's digest is stored."""
    secret = "wix_" + secrets.token_urlsafe(32)
    token = ApiToken.objects.create(owner=owner, name=name, prefix=secret[:10], digest=_hash_secret(secret))
    return token, secret


def authenticate_token(secret: str) -> ApiToken | None:
    token = ApiToken.objects.select_related("owner").filter(digest=_hash_secret(secret)).first()
    now = timezone.now()
    # At most one write per minute, so that a polling client does not contend for SQLite's write lock.
    if token and (token.last_used_at is None or now - token.last_used_at > timedelta(minutes=1)):
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


def _hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
