"""A load generator for the drawing API. It shares the server's cores, so it speaks HTTP on bare streams."""

import asyncio
import gzip
import json
import random
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from tests.support.participant_client import ParticipantClient, ResponseError
from wixlib.boxes.drawer import MACHINE_DRAWER

SCORE_INTERVAL_SECONDS = 0.5
SCORES_PER_SAVE = 6
SCORES_PER_PLOT = 120
SAVES_PER_PLOT = SCORES_PER_PLOT // SCORES_PER_SAVE
CONCURRENCY = 8
DRAWER = replace(MACHINE_DRAWER, max_box_count=4)
CONTENT_LENGTH_PATTERN = re.compile(rb"content-length: (\d+)", re.IGNORECASE)

type Action = Callable[[Participant], Awaitable[object]]


class Participant:
    """One visit on one connection. It has consented, and has its first task."""

    def __init__(self, link: str) -> None:
        with closing(ParticipantClient(link)) as client:
            client.join()
            client.begin()
        self.url = urlsplit(link)
        self.headers = (
            f"Host: {self.url.netloc}\r\nAuthorization: Bearer {client.token}\r\n"
            "Content-Type: application/json\r\nAccept-Encoding: gzip\r\n"
        )
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self.screen, self.passes = client.screen, False

    async def start_task(self) -> None:
        """Draw on the current screen, without a request."""
        self.task = self.screen["task"]
        boxes = DRAWER.draw_boxes(self.screen["board"]["plot"], np.random.default_rng(0), bool)
        self.boxes = [box.to_json() for box in boxes]
        self.score_request = self.build_request("POST", "score", {"boxes": self.boxes})

    async def score(self) -> None:
        self.passes = (await self.send(self.score_request))["passes"]

    async def save(self) -> None:
        revision = self.task["revision"]
        self.boxes.append(self.boxes.pop(0))  # a changed drawing with the same score
        body = {
            "editor": "benchmark",
            "base": revision,
            "edits": [{"seconds": revision, "boxes": self.boxes}],
            "seconds": revision,
            "telemetry": {"mouse": revision, "scores": revision, "window_width": 1280, "window_height": 720},
        }
        self.task |= await self.send(self.build_request("PUT", "drawing", body))

    async def close_task(self) -> None:
        """Submit the drawing if it passes, or else give up."""
        endpoint = "submit" if self.passes else "give-up"
        self.screen = await self.send(
            self.build_request("POST", endpoint, {"revision": self.task["revision"]})
        )

    def build_request(self, method: str, endpoint: str, data: Any) -> bytes:
        body, path = json.dumps(data), f"/api/v1/draw/tasks/{self.task['id']}/{endpoint}/"
        return f"{method} {path} HTTP/1.1\r\n{self.headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if not self.streams or self.streams[0].at_eof():  # the server closes idle connections
            self.streams = await asyncio.open_connection(self.url.hostname, self.url.port)
        return self.streams

    async def send(self, request: bytes) -> Any:
        reader, writer = await self.connect()
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(CONTENT_LENGTH_PATTERN.findall(head)[0]))
        if not head.startswith(b"HTTP/1.1 200"):
            raise ResponseError(int(head.split()[1]), body)
        return json.loads(gzip.decompress(body) if b": gzip" in head else body)


async def run_for_all(participants: list[Participant], action: Action, round_count: int = 1) -> None:
    """Send requests as fast as the server responds, CONCURRENCY at a time."""

    async def run_group(group: list[Participant]) -> None:
        for participant in group * round_count:
            await action(participant)

    await asyncio.gather(*(run_group(participants[first::CONCURRENCY]) for first in range(CONCURRENCY)))


async def run_crowd(participants: list[Participant], seconds: float) -> tuple[dict[str, list[float]], int]:
    """Return the latencies by request and the error count, of participants who draw without a pause."""
    latencies: dict[str, list[float]] = defaultdict(list)
    error_count = 0

    async def time_request(name: str, request: Awaitable[object], start_time: float) -> None:
        await request
        latencies[name].append(time.perf_counter() - start_time)

    async def run_participant(participant: Participant, generator: random.Random) -> None:
        nonlocal error_count
        due_time = start_time + generator.random() * SCORE_INTERVAL_SECONDS
        first = generator.randrange(SCORES_PER_PLOT)
        for iteration in range(first, first + int(seconds / SCORE_INTERVAL_SECONDS)):
            await asyncio.sleep(due_time - time.perf_counter())
            try:
                # Measured from the scheduled time, to avoid coordinated omission.
                await time_request("score", participant.score(), due_time)
                if iteration % SCORES_PER_SAVE == 0:
                    await time_request("save", participant.save(), time.perf_counter())
                if iteration % SCORES_PER_PLOT == 0:
                    name = "submit" if participant.passes else "give-up"
                    await time_request(name, participant.close_task(), time.perf_counter())
                    await participant.start_task()
            except ResponseError, OSError, EOFError:
                error_count += 1
                participant.streams = None
            due_time += SCORE_INTERVAL_SECONDS

    start_time = time.perf_counter()
    await asyncio.gather(
        *(run_participant(item, random.Random(seed)) for seed, item in enumerate(participants))
    )
    return latencies, error_count
