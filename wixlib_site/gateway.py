"""The application that Granian serves: an event loop talks to clients, and a thread pool runs Django.

A thread gets a request only when its body has arrived, and never waits for the client to read the response,
so slow connections delay nobody. Under Granian's WSGI interface each one occupies a thread, and Django's ASGI
handler starts a thread and a database connection per request.
"""

import asyncio
import gc
import io
import logging
import sys
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

# Granian prepends the working directory, whose files would shadow modules.
while sys.path[0] in ("", str(Path.cwd())):
    sys.path.pop(0)

from django.conf import settings
from django.core.handlers.wsgi import WSGIRequest
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponseBase
from django.urls import get_resolver
from granian.rsgi import RSGIProtocolClosed, RSGIProtocolError, RSGIReadError, Scope

from wixlib_site.startup import setup_django
lazy from crowd.api.responses import RepeatableResponse
lazy from models_app.uploads import MAX_FORM_BYTES, MAX_UPLOAD_BYTES
lazy from wixlib_site import fast_path
lazy from wixlib_site.middleware import create_outage_response

# Threads never exit and each keeps one database connection, so this is the connection pool's size too.
THREAD_COUNT = 4
IDLE_TIMEOUT_SECONDS = 60
LINGER_SECONDS = 5
BUFFER_BYTES = 2**16  # a larger body goes to a temporary file, which has no name and so outlives no crash
CLIENT_ERRORS = (TimeoutError, RSGIProtocolClosed, RSGIProtocolError, RSGIReadError)

type Environ = dict[str, Any]

logging.captureWarnings(True)  # so that warnings are JSON lines too

setup_django()
django_application = get_wsgi_application()
get_resolver().url_patterns  # noqa: B018 - imports every view before the first request
gc.freeze()  # excludes imported modules from full collections, which block requests
gc.set_threshold(50_000)  # requests create few cycles, and each collection scans the cached tasks
sys.setswitchinterval(0.001)  # a thread that holds SQLite's write lock needs the GIL after each statement
executor = ThreadPoolExecutor(THREAD_COUNT)
write_queue = fast_path.WriteQueue(executor)
read_deadlines: dict[asyncio.Task[Any], float] = {}


class BodyRequired(BaseException):
    """Django began to read a body that has not arrived. Not an Exception, so that no handler catches it."""


class PendingBody(io.RawIOBase):
    def readinto(self, buffer: Any) -> int:
        raise BodyRequired


class RequestBody:
    def __init__(self, protocol: Any, file: IO[bytes], content: bytes | None) -> None:
        """`content` is the whole body, if it has been read already."""
        self.file, self.size, self.is_complete = file, file.write(content or b""), content is not None
        self.reader: Any = None if self.is_complete else protocol.reader()

    async def receive(self, max_size: int) -> None:
        """Append to `file` until the body ends or exceeds `max_size`."""
        while not self.is_complete and self.size <= max_size:
            async with asyncio.timeout(IDLE_TIMEOUT_SECONDS):
                data, self.is_complete = await self.reader.read()
            self.size += self.file.write(data)

    async def discard_remainder(self) -> None:
        """Closing a socket with unread data resets it, and the client may then miss the response."""
        if not self.is_complete:
            async with asyncio.timeout(LINGER_SECONDS):
                while not self.is_complete:
                    _, self.is_complete = await self.reader.read()


async def application(scope: Scope, protocol: Any) -> None:
    try:
        content, key = await read_small_body(scope, protocol), fast_path.get_route_key(scope)
        if content is None or not await serve_repeated_request(key, content, protocol):
            await serve_with_django(scope, key, content, protocol)
    except TimeoutError:
        protocol.write(408, [])
    except CLIENT_ERRORS:
        protocol.write(400, [])


def configure_loop() -> None:
    loop = asyncio.get_event_loop()
    loop.set_task_factory(asyncio.eager_task_factory)  # saves each request an iteration of the loop
    cancel_overdue_reads(loop)


application.__rsgi_init__ = configure_loop  # type: ignore[attr-defined]


async def read_small_body(scope: Scope, protocol: Any) -> bytes | None:
    """Return a body whose declared size is at most BUFFER_BYTES. One read costs half as much as chunks do."""
    size = scope.headers.get("content-length")
    if size is None or int(size) > BUFFER_BYTES or "transfer-encoding" in scope.headers:
        return None
    task = asyncio.current_task()
    assert task
    read_deadlines[task] = time.monotonic() + IDLE_TIMEOUT_SECONDS
    try:
        return await protocol.read()
    except asyncio.CancelledError:
        if read_deadlines[task] > time.monotonic():
            raise
        raise TimeoutError from None
    finally:
        del read_deadlines[task]


def cancel_overdue_reads(loop: asyncio.AbstractEventLoop) -> None:
    """One timer serves all small bodies, because one for each adds 5% to a score request's CPU time."""
    for task, deadline in read_deadlines.items():
        if deadline <= time.monotonic():
            task.cancel()
    loop.call_later(1, cancel_overdue_reads, loop)


async def serve_repeated_request(key: Hashable, body: bytes, protocol: Any) -> bool:
    """Return whether the fast path has responded."""
    if not (route := fast_path.routes.get(key)):
        return False
    if route.handler.needs_database():
        content = await write_queue.submit(route, body)
    else:
        content = route.render_response(body)
    if content is not None:
        protocol.write_bytes(200, route.headers, content)
    return content is not None


async def serve_with_django(scope: Scope, key: Hashable, content: bytes | None, protocol: Any) -> None:
    environ = build_environ(scope)
    with SpooledTemporaryFile(BUFFER_BYTES) as file:
        body = RequestBody(protocol, file, content)
        try:
            response = await get_response(environ, body)
        except CLIENT_ERRORS:  # TimeoutError is an OSError too
            raise
        except OSError as error:  # TMPDIR is full
            response = create_outage_response(WSGIRequest(environ), error)
        if isinstance(response, RepeatableResponse):
            fast_path.routes[key] = fast_path.Route.from_response(response)
        with suppress(*CLIENT_ERRORS):
            await send_response(response, protocol)
            await body.discard_remainder()


def build_environ(scope: Scope) -> Environ:
    host, _, port = scope.server.rpartition(":")
    environ: Environ = {
        "REQUEST_METHOD": scope.method,
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string.encode().decode("latin-1"),
        "SERVER_NAME": host,
        "SERVER_PORT": port,
        "SERVER_PROTOCOL": f"HTTP/{scope.http_version}",
        "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
        "wsgi.url_scheme": scope.scheme,
        "wsgi.input": PendingBody(),
    }
    for name, value in scope.headers.items():
        if "_" not in name:  # X_Forwarded_For would otherwise pass for X-Forwarded-For
            key = name.upper().replace("-", "_")
            key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
            separator = "; " if name == "cookie" else ","
            environ[key] = environ[key] + separator + value if key in environ else value
    if scope.authority:  # HTTP/2 has no Host header
        environ["HTTP_HOST"] = scope.authority
    return environ


async def get_response(environ: Environ, body: RequestBody) -> HttpResponseBase:
    """Receive the body, whether or not it is chunked, and run Django on it."""
    declared_size = int(environ.get("CONTENT_LENGTH") or 0)
    if declared_size <= MAX_FORM_BYTES:
        await body.receive(MAX_FORM_BYTES)
    if not body.is_complete:
        # Django checks the credentials and the size before it reads, so a refused body never fills the disk.
        # A view that does read is run again, so it must store nothing before it reads.
        with suppress(BodyRequired):
            return await run_in_thread(call_django, environ | {"CONTENT_LENGTH": declared_size or body.size})
        is_upload = environ.get("CONTENT_TYPE", "").lower().startswith("multipart/form-data")
        await body.receive(MAX_UPLOAD_BYTES if is_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
    body.file.seek(0)
    return await run_in_thread(call_django, environ | {"CONTENT_LENGTH": body.size, "wsgi.input": body.file})


def call_django(environ: Environ) -> HttpResponseBase:
    """Any thread may produce a streaming response's next chunk, so its iterator must not hold a cursor."""
    response: Any = django_application(environ, lambda *args: io.BytesIO().write)
    if not response.streaming:
        response.close()
    return response


async def send_response(response: Any, protocol: Any) -> None:
    cookies = [("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()]
    headers = [*response.items(), *cookies]
    if not response.streaming:
        protocol.write_bytes(response.status_code, headers, response.content)
        return
    writer, read_chunk = protocol.writer(response.status_code, headers), partial(next, iter(response), None)
    try:
        while (chunk := await run_in_thread(read_chunk)) is not None:
            async with asyncio.timeout(IDLE_TIMEOUT_SECONDS):
                await writer.write_bytes(chunk)
    except BaseException:
        writer.abort()  # so that the client does not take a truncated file for a whole one
        raise
    finally:
        await run_in_thread(response.close)


def run_in_thread[T](function: Callable[..., T], *args: Any) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(executor, function, *args)
