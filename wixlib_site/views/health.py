"""/healthz: writes to the database, broker and storage, at most once per CACHE_SECONDS in each process."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, JsonResponse
lazy from redis import Redis, RedisError

from models_app.jobs.leases import get_inactive_queues, record_heartbeat
from models_app.models import Queue
from models_app.storage import delete_files, save_file

CACHE_SECONDS = 3

_check_lock = threading.Lock()
_cache: dict[str, Any] = {}


def get_health(request: HttpRequest) -> JsonResponse:
    """Respond 503 if the database is down, or with ?strict if any check fails."""
    report = get_cached_report()
    is_failing = report["status"] != "ok" if "strict" in request.GET else report["status"] == "down"
    response = JsonResponse(report, status=503 if is_failing else 200, headers={"Cache-Control": "no-store"})
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response


def get_cached_report() -> dict[str, Any]:
    # While one thread is blocked on a stalled service, the others return the cached report.
    if _check_lock.acquire(blocking=not _cache):
        try:
            if not _cache or time.monotonic() > _cache["expires_at"]:
                _cache.update(report=run_checks(), expires_at=time.monotonic() + CACHE_SECONDS)
        finally:
            _check_lock.release()
    return _cache["report"]


def run_checks() -> dict[str, Any]:
    inactive_queues = list(Queue.values)

    def check_database() -> None:
        record_heartbeat("web")  # a write, because a full or read-only database still serves reads
        inactive_queues[:] = get_inactive_queues()

    results = {
        "database": is_passing(check_database),
        "broker": is_passing(check_broker),
        "storage": is_passing(lambda: delete_files(save_file("health", b"ok"))),
        "workers": not inactive_queues,
    }
    status = "ok" if all(results.values()) else "degraded" if results["database"] else "down"
    return {"status": status, **results, "silent_queues": inactive_queues}


def is_passing(check: Callable[[], None]) -> bool:
    try:
        check()
    except Error, RedisError, OSError:
        return False
    return True


def check_broker() -> None:
    if settings.WIXLIB_REDIS_URL:
        with Redis.from_url(settings.WIXLIB_REDIS_URL, socket_timeout=2, socket_connect_timeout=1) as redis:
            redis.set("wixlib-health", "ok", ex=60)
    else:
        directory = Path(settings.WIXLIB_HOME, "broker")
        directory.mkdir(exist_ok=True)
        with TemporaryFile(dir=directory) as message:
            message.write(b"ok")
