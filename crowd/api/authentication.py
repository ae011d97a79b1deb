"""Authentication and rate limiting of participants. Neither uses the database or the client's IP address."""

import threading
from collections import OrderedDict
from time import monotonic
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from crowd.drawing.tokens import verify_visit_token

REQUESTS_PER_SECOND = 25  # the task page sends fewer than 10
BURST_SIZE = 150


class VisitTokenAuthentication(BaseAuthentication):
    """Sets `request.auth` to the visit's key."""

    def authenticate(self, request: Request) -> tuple[None, str]:
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer" or not (key := verify_visit_token(token)):
            raise AuthenticationFailed(
                "Missing or invalid token. Send the `visit` parameter as “Authorization: Bearer TOKEN”."
            )
        return None, key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class VisitTokenScheme(OpenApiAuthenticationExtension):
    target_class = VisitTokenAuthentication
    name = "worker"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "The `visit` parameter of the task page."}


class VisitThrottle(BaseThrottle):
    """A leaky bucket per visit and web process, stored as the time at which the bucket will be empty."""

    drain_times: OrderedDict[str, float] = OrderedDict()  # least recently used first
    _lock = threading.Lock()

    def allow_request(self, request: Request, view: Any) -> bool:
        return self.allow_visit(str(request.auth))

    @classmethod
    def allow_visit(cls, key: str) -> bool:
        now, drain_times = monotonic(), cls.drain_times
        with cls._lock:
            while drain_times and next(iter(drain_times.values())) < now:
                drain_times.popitem(last=False)
            drain_time = max(drain_times.pop(key, now), now)
            is_allowed = drain_time - now < BURST_SIZE / REQUESTS_PER_SECOND
            drain_times[key] = drain_time + is_allowed / REQUESTS_PER_SECOND
        return is_allowed

    def wait(self) -> float:
        return 1
