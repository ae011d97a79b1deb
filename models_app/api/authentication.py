from typing import Any

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from models_app.permissions import is_researcher
from models_app.services.tokens import authenticate_token


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Any] | None:
        scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() not in ("bearer", "token"):
            return None
        token = authenticate_token(secret.strip())
        if token is None or not is_researcher(token.owner):
            raise AuthenticationFailed("This token is unknown or revoked. Create one at /admin/tokens/.")
        return token.owner, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class IsResearcher(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return is_researcher(request.user)
