"""The API's error format, and the conversion of exceptions to it."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.exceptions import ValidationError as ModelValidationError
from django.http import Http404, JsonResponse
from rest_framework import exceptions, serializers
from rest_framework.response import Response
lazy from rest_framework.views import exception_handler  # it loads api.defaults, which imports this module

from models_app.errors import ConflictError
from wixlib.errors import InputError

ERROR_CODES = {
    400: "invalid",
    401: "not_authenticated",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    406: "not_acceptable",
    409: "refused",
    413: "too_large",
    415: "unsupported_media_type",
    429: "throttled",
    500: "server_error",
    503: "unavailable",
}
NOT_FOUND_MESSAGE = "This resource does not exist, or has not been shared with you."


class ApiError(exceptions.APIException):
    """An error response with any status in ERROR_CODES."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status_code = status


def create_error_response(status: int, message: str) -> JsonResponse:
    return JsonResponse(_build_body(status, message, {}), status=status)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, InputError):
        error = ApiError(409 if isinstance(error, ConflictError) else 400, str(error))
    elif isinstance(error, ModelValidationError):
        error = exceptions.ValidationError(serializers.as_serializer_error(error))
    elif isinstance(error, Http404):
        error = exceptions.NotFound(NOT_FOUND_MESSAGE)
    elif isinstance(error, PermissionDenied):
        error = exceptions.PermissionDenied(*error.args)
    if not isinstance(error, exceptions.APIException) or not (response := exception_handler(error, context)):
        return None
    fields: dict[str, list[str]] = {}
    messages = []
    for field, message in _flatten_detail(error.detail):
        messages.append(f"{field}: {message}" if field else message)
        if field:
            fields.setdefault(field, []).append(message)
    response.data = _build_body(response.status_code, " ".join(messages[:10]), fields)
    return response


def _build_body(status: int, message: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {"error": {"code": ERROR_CODES.get(status, "error"), "message": message, "fields": fields}}


def _flatten_detail(detail: Any, field: str = "") -> Iterator[tuple[str, str]]:
    """Yield (dotted field path, message) pairs."""
    if isinstance(detail, dict):
        for key, item in detail.items():
            name = "" if key == "non_field_errors" else str(key)
            yield from _flatten_detail(item, ".".join(filter(None, [field, name])))
    elif isinstance(detail, list):
        for item in detail:
            yield from _flatten_detail(item, field)
    else:
        yield field, str(detail)
