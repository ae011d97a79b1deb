"""Responses of the drawing API. The web server repeats some without Django: see `wixlib_site.fast_path`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response


class DrawingRenderer(JSONRenderer):
    """The payloads hold only JSON types, so they do not need DRF's slower encoder."""

    def render(self, data: Any, *args: Any, **kwargs: Any) -> bytes:
        return orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY)


@dataclass(frozen=True, slots=True)
class BodyHandler:
    """All that a view does after routing, authentication and throttling. It must be safe to retry."""

    visit_key: str
    process_body: Callable[[Any], dict[str, Any]]
    needs_database: Callable[[], bool] = lambda: True  # for the next call


class RepeatableResponse(Response):
    def __init__(self, request: Request, handler: BodyHandler) -> None:
        super().__init__(handler.process_body(request.data))
        self.api_request, self.handler = request, handler
