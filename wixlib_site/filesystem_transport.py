"""The Kombu transport for installations without Redis: one file per message.

Kombu's own filesystem transport exposes partly written messages, which crash the worker that reads them.
This one publishes with an atomic rename, and delivers to the one worker whose unlink succeeds.
"""

import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils import json

POLL_INTERVAL_SECONDS = 0.2


class Channel(virtual.Channel):
    connection: Any

    def _get_directory(self, queue: str) -> Path:
        directory = Path(self.connection.client.transport_options["directory"]) / queue
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    def _list_messages(self, queue: str) -> list[Path]:
        return sorted(self._get_directory(queue).glob("*.json"))

    def _put(self, queue: str, message: Any, **options: Any) -> None:
        temp_path = self._get_directory(queue) / f"{time.time_ns()}-{uuid.uuid4().hex}"
        try:
            temp_path.write_text(json.dumps(message))
            temp_path.rename(temp_path.with_suffix(".json"))
        finally:
            temp_path.unlink(missing_ok=True)

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for path in self._list_messages(queue):
            try:
                text = path.read_text()
                path.unlink()
                return json.loads(text)
            except FileNotFoundError, ValueError:  # consumed by another worker, or truncated by power loss
                continue
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._list_messages(queue))


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "directory"
    default_connection_params: dict[str, Any] = {}  # suppresses Kombu's missing-hostname warning
    # Without the event loop, pool processes share a lock, and killing an idle one deadlocks the pool.
    implements = virtual.Transport.implements.extend(asynchronous=True)

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        loop.call_repeatedly(POLL_INTERVAL_SECONDS, self._deliver_pending, connection)

    def _deliver_pending(self, connection: Any) -> None:
        with suppress(TimeoutError):
            while True:
                self.drain_events(connection, timeout=0)
