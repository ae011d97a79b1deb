"""Django's error handlers. Each responds with a page, or in the API's error format under /api/."""

from django.conf import settings
from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from models_app.api.errors import NOT_FOUND_MESSAGE, create_error_response
from models_app.uploads import UploadTooLargeError

TITLES = {
    400: "Invalid request",
    403: "Permission denied",
    404: "Page not found",
    413: "Request too large",
    500: "Server error",
}


def render_error(request: HttpRequest, status: int, reason: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return create_error_response(status, reason)
    # Rendered without the request, so that it works when the database or the session has failed.
    context = {"title": TITLES[status], "reason": reason, "in_dashboard": request.path.startswith("/admin/")}
    return HttpResponse(render_to_string("dashboard/error.html", context), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, UploadTooLargeError):
        return render_error(request, 413, str(exception))
    if isinstance(exception, RequestDataTooBig):
        limit = f"{settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20} MB"
        return render_error(
            request, 413, f"A JSON body or a form may have {limit} at most. Send rows as a file."
        )
    if isinstance(exception, TooManyFieldsSent):
        limit = f"{settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields"
        return render_error(request, 400, f"A form or a query may have {limit} at most.")
    if isinstance(exception, TooManyFilesSent):
        limit = f"{settings.DATA_UPLOAD_MAX_NUMBER_FILES} files"
        return render_error(request, 400, f"An upload may have {limit} at most.")
    if isinstance(exception, DisallowedHost):
        return render_error(
            request, 400, "This host name is not allowed. An administrator can set WIXLIB_URL."
        )
    return render_error(request, 400, "The request could not be read.")


def permission_denied(request: HttpRequest, exception: Exception) -> HttpResponse:
    return render_error(request, 403, str(exception) or "Only an administrator can do this.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return render_error(
        request, 403, "The form has expired, or cookies are off. Go back, reload and resubmit."
    )


def page_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return render_error(request, 404, NOT_FOUND_MESSAGE)


def server_error(request: HttpRequest) -> HttpResponse:
    return render_error(request, 500, "An internal error occurred and was logged. Try again in a moment.")
