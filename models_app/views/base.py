"""Decorators and helpers shared by the dashboard's views."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ValidationError
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from models_app.permissions import is_researcher
from models_app.views.errors import render_error
from wixlib.errors import InputError

type View = Callable[..., HttpResponseBase]


def researcher_page(view: View) -> View:
    """Require a signed-in researcher and GET, HEAD or POST, and display any InputError."""
    return _protect_view(view, ["GET", "HEAD", "POST"])


def researcher_action(view: View) -> View:
    """Like `researcher_page`, but for POST only."""
    return _protect_view(view, ["POST"])


def _protect_view(view: View, methods: list[str]) -> View:
    restricted_view = require_http_methods(methods)(view)

    @wraps(view)
    @never_cache
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if not is_researcher(request.user):
            return redirect_to_login(request.get_full_path() if "GET" in methods else _get_referrer(request))
        try:
            return restricted_view(request, **kwargs)
        except InputError as error:
            if request.method != "POST":
                return render_error(request, 400, str(error))
            messages.error(request, str(error))
            return redirect_back(request)

    return wrapper


def redirect_back(request: HttpRequest) -> HttpResponseRedirect:
    return HttpResponseRedirect(_get_referrer(request))


def _get_referrer(request: HttpRequest) -> str:
    referrer = request.headers.get("Referer", "")
    return referrer if url_has_allowed_host_and_scheme(referrer, {request.get_host()}) else "/admin/"


@contextmanager
def add_errors_to(form: BaseForm) -> Iterator[None]:
    """Convert a service's error to form errors, so that the form is shown again with its input."""
    try:
        yield
    except InputError as error:
        form.add_error(error.field if error.field in form.fields else None, str(error))
    except ValidationError as error:
        for name, field_errors in error.update_error_dict({}).items():
            form.add_error(name if name in form.fields else None, field_errors)


def paginate(request: HttpRequest, items: QuerySet[Any] | list[Any], page_size: int = 25) -> Page[Any]:
    return Paginator(items, page_size).get_page(request.GET.get("page"))


def get_search_query(request: HttpRequest) -> str:
    return request.GET.get("q", "").replace("\0", "").strip()[:200]
