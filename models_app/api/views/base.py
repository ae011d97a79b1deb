"""Base classes and helpers for the researcher API's views."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django_filters import NumberFilter
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema_field
from rest_framework import routers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from models_app.api.serializers.base import build_status_url
from models_app.models import Job

ID_PATTERN = "[0-9]{1,18}"
FILE_RESPONSES = {
    (200, "application/json"): OpenApiResponse(OpenApiTypes.OBJECT, "The file."),
    (200, "*/*"): OpenApiResponse(OpenApiTypes.BINARY, "The file."),
}


class VisibleViewSet(viewsets.GenericViewSet):
    """Restricts `queryset` to `visible_to(user)`."""

    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Any]:
        queryset: Any = super().get_queryset()
        return queryset.visible_to(self.request.user)


@extend_schema_field(OpenApiTypes.INT)
class IdFilter(NumberFilter):
    """Filters by a related row's id, without revealing whether that row exists."""

    field_class = forms.IntegerField

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, min_value=0, max_value=2**63 - 1, **kwargs)


class Router(routers.SimpleRouter):
    """Prefixes route names with "api-", so that they do not collide with the dashboard's."""

    def register(self, prefix: str, viewset: Any, basename: str | None = None, base_name: Any = None) -> None:
        super().register(prefix, viewset, f"api-{basename}")


def create_accepted_response(request: Request, data: Any, job: Job | int | None) -> Response:
    """Return 202, with the job's status URL as the Location."""
    status_url = build_status_url(request, job.pk if isinstance(job, Job) else job)
    return Response(data, status=202, headers={"Location": status_url})
