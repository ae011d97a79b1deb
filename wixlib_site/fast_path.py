"""Serves repeated scores and saves without Django's request handling, which costs ten times a score.

Django serves a task's first score and first save. Its routing, host check, authentication and response
headers then hold for each request with the same method, path and KEY_HEADERS, so only the throttle and the
view's BodyHandler run again. A request that fails here goes to Django, which builds every error response.
"""

import asyncio
import time
from collections.abc import Hashable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from cachetools import TTLCache
from django.db import Error, close_old_connections
from django.http import HttpRequest
from granian.rsgi import Scope

from crowd.api.authentication import VisitThrottle
from crowd.api.responses import BodyHandler, DrawingRenderer, RepeatableResponse
from models_app.api.defaults import parse_body
from models_app.group_commit import group_commits
from wixlib_site.middleware import log_request

KEY_HEADERS = ("host", "authorization", "content-type", "x-forwarded-proto")
BODY_HEADERS = ("Content-Length", "Content-Encoding")
MAX_BATCH_SIZE = 50
MAX_ROUTES = 8192  # two per participant
ROUTE_TTL_SECONDS = 120  # a route keeps its task's rows in memory


@dataclass(frozen=True, slots=True)
class Route:
    handler: BodyHandler
    headers: list[tuple[str, str]]
    logged_request: HttpRequest

    @classmethod
    def from_response(cls, response: RepeatableResponse) -> Route:
        request, logged_request = response.api_request, HttpRequest()
        logged_request.method, logged_request.resolver_match = request.method, request.resolver_match
        headers = [header for header in response.items() if header[0] not in BODY_HEADERS]
        return cls(response.handler, headers, logged_request)

    def render_response(self, body: bytes) -> bytes | None:
        """Return the body of the 200 response, or None if Django must serve the request."""
        start_time = time.perf_counter()
        if not VisitThrottle.allow_visit(self.handler.visit_key):
            return None
        try:
            data = self.handler.process_body(parse_body(body))
        except Exception:
            return None
        log_request(self.logged_request, 200, start_time)
        return DrawingRenderer().render(data)


class WriteQueue:
    """Serves requests in batches on one thread. Several would compete for the GIL and for SQLite's lock."""

    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.pending: dict[asyncio.Future[bytes | None], tuple[Route, bytes]] = {}
        self.task: asyncio.Task[None] | None = None

    def submit(self, route: Route, body: bytes) -> asyncio.Future[bytes | None]:
        """Return the future result of `route.render_response(body)`."""
        self.pending[future := asyncio.get_running_loop().create_future()] = route, body
        if not self.task or self.task.done():
            self.task = asyncio.create_task(self._serve_pending())
        return future

    async def _serve_pending(self) -> None:
        while self.pending:
            futures = list(islice(self.pending, MAX_BATCH_SIZE))
            batch = [self.pending.pop(future) for future in futures]
            results = await asyncio.get_running_loop().run_in_executor(self.executor, render_batch, batch)
            for future, result in zip(futures, results, strict=True):
                if not future.cancelled():
                    future.set_result(result)


def render_batch(batch: Sequence[tuple[Route, bytes]]) -> list[bytes | None]:
    results: list[bytes | None]
    try:
        with group_commits():
            results = [route.render_response(body) for route, body in batch]
    except Error:
        results = [None] * len(batch)
    if None in results:
        with suppress(Error):
            close_old_connections()  # this thread's connection may be the cause
    return results


# Only the event loop's thread uses it.
routes: TTLCache[Hashable, Route] = TTLCache(MAX_ROUTES, ROUTE_TTL_SECONDS)


def get_route_key(scope: Scope) -> Hashable:
    return scope.method, scope.path, scope.scheme, scope.authority, *map(scope.headers.get, KEY_HEADERS)
