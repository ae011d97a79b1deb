from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import mixins, viewsets

from models_app.api.authentication import TokenAuthentication
from models_app.api.serializers.tokens import TokenSerializer
from models_app.api.views.base import ID_PATTERN
from models_app.models import ApiToken


class TokenScheme(OpenApiAuthenticationExtension):
    """Describes token authentication in the OpenAPI schema. Defining the class registers it."""

    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "Create one at /admin/tokens/."}


class TokenViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, viewsets.GenericViewSet):
    """List or revoke your tokens. The API cannot create tokens, so a leaked token cannot issue more."""

    queryset = ApiToken.objects.order_by("-pk")
    serializer_class = TokenSerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> Any:
        return super().get_queryset().filter(owner=self.request.user.pk)
