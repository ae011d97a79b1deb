import logging
import time
from collections.abc import Callable

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import resolve
from rest_framework.response import Response

from models_app.api.errors import create_error_response
from models_app.storage import StorageUnavailableError
from wixlib_site.views.health import get_health

logger = logging.getLogger(__name__)

DRAWING_API_PREFIX = "/api/v1/draw/"
OUTAGE_ERRORS = (OperationalError, InterfaceError, StorageUnavailableError)
OUTAGE_MESSAGE = (
    "The site cannot reach or write its data just now. Nothing saved is lost: try again in a moment."
)


class RequestLogMiddleware:
    """Serves /healthz, logs requests, and maps a database or storage outage to 503 with Retry-After."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path == "/healthz":  # skips host validation and the HTTPS redirect, for load balancers
            return get_health(request)
        start_time = time.perf_counter()
        response = self.get_response(request)
        log_request(request, response.status_code, start_time)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return create_outage_response(request, error) if isinstance(error, OUTAGE_ERRORS) else None


class DrawingApiMiddleware:
    """Calls drawing API views directly: the session and CSRF middleware cost more than scoring does."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith(DRAWING_API_PREFIX):
            return self.get_response(request)
        request.get_host()  # validates the Host header
        match = request.resolver_match = resolve(request.path_info)
        try:
            response: HttpResponse = match.func(request, **match.kwargs)
        except OUTAGE_ERRORS as error:
            return create_outage_response(request, error)
        return response.render() if isinstance(response, Response) else response


def log_request(request: HttpRequest, status_code: int, start_time: float) -> None:
    if logger.isEnabledFor(logging.INFO):
        milliseconds = round(1000 * (time.perf_counter() - start_time))
        extra = {"request": request, "status_code": status_code, "milliseconds": milliseconds}
        logger.info("Request completed", extra=extra)


def create_outage_response(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.error(
        "The database or storage failed", exc_info=error, extra={"request": request, "status_code": 503}
    )
    if request.path.startswith("/api/"):
        response: HttpResponse = create_error_response(503, OUTAGE_MESSAGE)
    else:
        page = render_to_string(
            "dashboard/error.html", {"title": "Back in a moment", "reason": OUTAGE_MESSAGE}
        )
        response = HttpResponse(page, status=503)
    response["Retry-After"], response["Cache-Control"] = "2", "no-store"
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response
