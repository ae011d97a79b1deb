"""The parser, content negotiation and pagination classes that the REST_FRAMEWORK setting names."""

import json
from collections.abc import Mapping
from typing import IO, Any

from rest_framework import exceptions, negotiation, pagination, parsers
from rest_framework.utils.json import strict_constant

from wixlib.json_parsing import check_json_depth

_decoder = json.JSONDecoder(parse_constant=strict_constant)  # json.loads would build one for each call


def parse_body(body: bytes) -> Any:
    """JSON is UTF-8, whatever `charset` a request declares."""
    check_json_depth(body)
    try:
        return _decoder.decode(body.decode())
    except ValueError as error:
        raise exceptions.ParseError(f"JSON parse error - {error}") from error


class LimitedJSONParser(parsers.JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        """Django has already applied DATA_UPLOAD_MAX_MEMORY_SIZE."""
        return parse_body(stream.read())


class IgnoreAcceptNegotiation(negotiation.DefaultContentNegotiation):
    """A download's URL determines its type, so `Accept: text/csv` must not cause a 406."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class DefaultPagination(pagination.PageNumberPagination):
    page_size = 50
    page_size_query_param = "page_size"
    max_page_size = 500
