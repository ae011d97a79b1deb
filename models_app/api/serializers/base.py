"""Fields and request validation shared by the researcher API."""

from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request


def build_status_url(request: Request, job_id: int | None) -> str:
    return request.build_absolute_uri(f"/api/v1/jobs/{job_id}/")


@extend_schema_field({"type": "string", "format": "uri", "nullable": True})
class StatusUrlField(serializers.ReadOnlyField):
    """The URL of the job whose id is at `source`."""

    def __init__(self, source: str = "job_id") -> None:
        super().__init__(source=source)

    def to_representation(self, value: int) -> str:
        return build_status_url(self.context["request"], value)


class VisibleIdField(serializers.PrimaryKeyRelatedField):
    """The id of a row that is visible to the user. Any other row is reported as nonexistent."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(pk_field=serializers.IntegerField(), **kwargs)

    def get_queryset(self) -> Any:
        queryset: Any = super().get_queryset()
        return queryset.visible_to(self.context["request"].user)


class ColumnNameField(serializers.CharField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(trim_whitespace=False, **kwargs)


@extend_schema_field(OpenApiTypes.BINARY)
class UploadField(serializers.FileField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(max_length=255, **kwargs)


def validate_request(serializer_class: type[serializers.Serializer], request: Request) -> dict[str, Any]:
    """Return the validated data. Unknown fields are rejected, so that a typo cannot select a default."""
    serializer = serializer_class(data=request.data, context={"request": request})
    serializer.is_valid(raise_exception=True)
    if unknown_names := [name for name in request.data if name not in serializer.fields]:
        message = f"Unknown field. Choose from {', '.join(serializer.fields)}."
        raise serializers.ValidationError({ascii(unknown_names[0])[1:-1][:100]: [message]})
    return serializer.validated_data
