"""A loopback HTTP server for the fake platforms, with network fault injection. Imports no model."""

import json
import random
import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from django.template.loader import render_to_string

FAULT_NAMES = ("throttled", "lost_request", "lost_response")
Record = dict[str, Any]


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes


@dataclass(frozen=True)
class Response:
    status: int
    body: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: Any, status: int = 200) -> Self:
        return cls(status, json.dumps(data), {"Content-Type": "application/json"})

    @classmethod
    def from_html(cls, html: str) -> Self:
        return cls(200, html, {"Content-Type": "text/html; charset=utf-8"})


class FakeApiError(Exception):
    """Ends a request with an error response in the platform's format."""

    def __init__(self, status: int, data: Any) -> None:
        self.response = Response.from_json(data, status)


@dataclass(frozen=True)
class Transfer:
    external_id: str
    kind: str
    amount: Decimal
    fee: Decimal


@dataclass
class Faults:
    """The probability of each fault per API request, and the faults scheduled for each operation."""

    throttled: float = 0
    lost_request: float = 0
    lost_response: float = 0
    scheduled: dict[str, list[str]] = field(default_factory=dict)


class FakePlatform(ABC):
    """A platform's account and balance. Hold `lock` to act as a participant while the server runs."""

    name: str
    fee_rate: Decimal
    page_size = 100

    def __init__(self, account: Mapping[str, str], seed: int = 0) -> None:
        self.account = account
        self.lock = threading.RLock()
        self.rng = random.Random(seed)
        self.faults = Faults()
        self.balance = Decimal(10_000)
        self.transfers: list[Transfer] = []
        self.call_counts: Counter[str] = Counter()
        self.fault_counts: Counter[str] = Counter()

    @abstractmethod
    def get_operation(self, request: Request) -> str: ...

    @abstractmethod
    def get_throttled_response(self) -> Response: ...

    @abstractmethod
    def handle_api_request(self, request: Request) -> Any:
        """Return a Response, or JSON data for status 200."""

    @abstractmethod
    def handle_page_request(self, request: Request) -> Response: ...

    def generate_id(self, alphabet: str, length: int) -> str:
        return "".join(self.rng.choices(alphabet, k=length))

    def transfer_money(self, external_id: str, kind: str, amount: Decimal) -> bool:
        """Return False if the balance is insufficient."""
        fee = max(Decimal("0.01"), (amount * self.fee_rate).quantize(Decimal("0.01")))
        if self.balance < amount + fee:
            return False
        self.balance -= amount + fee
        self.transfers.append(Transfer(external_id, kind, amount, fee))
        return True

    def render_page(self, template: str, **context: Any) -> Response:
        html = render_to_string(f"recruiting/fake_platform/{template}", {"platform": self, **context})
        return Response.from_html(html)

    def handle_request(self, request: Request) -> Response | None:
        """Return None to drop the connection."""
        with self.lock:
            if not request.path.startswith("/api"):
                return self.handle_page_request(request)
            operation = self.get_operation(request)
            self.call_counts[operation] += 1
            fault = self.sample_fault(operation)
            if fault in ("throttled", "lost_request"):
                return self.get_throttled_response() if fault == "throttled" else None
            try:
                result = self.handle_api_request(request)
                response = result if isinstance(result, Response) else Response.from_json(result)
            except FakeApiError as error:
                response = error.response
            return None if fault == "lost_response" else response

    def sample_fault(self, operation: str) -> str:
        probabilities = [getattr(self.faults, name) for name in FAULT_NAMES]
        fault = self.rng.choices([*FAULT_NAMES, ""], [*probabilities, 1 - sum(probabilities)])[0]
        if scheduled := self.faults.scheduled.get(operation):
            fault = scheduled.pop(0)
        self.fault_counts[fault] += 1
        return fault


class FakeServer(ThreadingHTTPServer):
    """Serves each of `platforms` under its key as the path prefix."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.platforms: dict[str, FakePlatform] = {}


class RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FakeServer

    def dispatch_request(self) -> None:
        url = urlsplit(self.path)
        prefix, _, path = url.path.lstrip("/").partition("/")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, f"/{path}", dict(parse_qsl(url.query)), self.headers, body)
        platform = self.server.platforms.get(prefix)
        response = platform.handle_request(request) if platform else Response(404)
        if response is None:
            self.close_connection = True
            return
        content = response.body.encode()
        self.send_response(response.status)
        for header, value in {**response.headers, "Content-Length": str(len(content))}.items():
            self.send_header(header, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = dispatch_request

    def log_message(self, *args: Any, **kwargs: Any) -> None:
        pass


@contextmanager
def run_fake_server() -> Iterator[FakeServer]:
    with FakeServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
