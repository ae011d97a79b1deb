"""An HTTP client that completes a study as the task page does, for load and fault tests.

    code = ParticipantClient("http://127.0.0.1:8000/s/KEY/").complete_visit()

The site flags its speed, but stores its drawings as a person's, so use it only on test studies.
It uses http.client, which takes less CPU from a server on the same machine than httpx.
"""

import http.client
import json
import re
import secrets
import time
from itertools import pairwise, product
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

Boxes = list[dict[str, Any]]


class ResponseError(Exception):
    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"{status}: {body.decode()[:2000]}")
        self.status = status


class ParticipantClient:
    """Retries connection errors, 429 and 5xx responses for up to `retry_timeout` seconds per request."""

    def __init__(self, link: str, retry_timeout: float = 0) -> None:
        url = urlsplit(link)
        self.entry_path = f"{url.path}?{url.query}"
        self.connection = http.client.HTTPConnection(url.netloc, timeout=30)
        self.retry_timeout = retry_timeout
        self.editor = secrets.token_hex(8)
        self.token = ""
        self.screen: dict[str, Any] = {}

    @property
    def task(self) -> dict[str, Any]:
        return self.screen["task"]

    def join(self) -> None:
        """Open the study's link and accept the consent form."""
        location, page = self.request("GET", self.entry_path)
        form = {"answer": "agree"}
        if not location:
            if not (ticket := re.search(r'name="ticket" value="([^"]+)"', page.decode())):
                raise ResponseError(409, page.partition(b"<h1>")[2])
            form["ticket"] = ticket[1]
        location, _ = self.request(
            "POST", location or self.entry_path, urlencode(form), "application/x-www-form-urlencoded"
        )
        self.token = parse_qs(urlsplit(location).query)["visit"][0]

    def refresh_screen(self) -> None:
        self.screen = self.call_api("GET", "")

    def begin(self) -> None:
        self.screen = self.call_api("POST", "begin/")

    def score(self, boxes: Boxes) -> dict[str, Any]:
        return self.call_api("POST", f"tasks/{self.task['id']}/score/", {"boxes": boxes})

    def save(self, boxes: Boxes, seconds: float = 0) -> None:
        edits = [{"seconds": seconds, "boxes": boxes}]
        body = {"editor": self.editor, "base": self.task["revision"], "edits": edits, "seconds": seconds}
        self.task.update(self.call_api("PUT", f"tasks/{self.task['id']}/drawing/", body), boxes=boxes)

    def submit(self) -> None:
        body = {"revision": self.task["revision"]}
        self.screen = self.call_api("POST", f"tasks/{self.task['id']}/submit/", body)

    def give_up(self) -> None:
        self.screen = self.call_api("POST", f"tasks/{self.task['id']}/give-up/", {})

    def complete_task(self) -> None:
        """Submit the coarsest grid of boxes that passes, or give up after the minimum effort."""
        for grid_size in (2, 3, 4, 5):
            self.save(boxes := make_grid_boxes(self.screen["board"]["plot"], grid_size))
            if self.score(boxes)["passes"]:
                self.submit()
                return
        while self.task["revision"] < self.task["effort_edits"]:
            self.save(boxes)
        time.sleep(self.task["wait_seconds"])
        self.give_up()

    def complete_visit(self) -> str | None:
        """Return the completion code, or None if the study shows none."""
        try:
            self.join()
            self.begin()
            while self.task:
                self.complete_task()
            return self.screen["ending"]["code"]
        finally:
            self.close()

    def close(self) -> None:
        self.connection.close()

    def call_api(self, method: str, path: str, body: Any = None) -> Any:
        _, content = self.request(method, f"/api/v1/draw/{path}", "" if body is None else json.dumps(body))
        return json.loads(content)

    def request(
        self, method: str, path: str, body: str = "", content_type: str = "application/json"
    ) -> tuple[str, bytes]:
        """Return the response's Location header, or "", and its body."""
        headers = {"Content-Type": content_type, "Authorization": f"Bearer {self.token}"}
        deadline = time.monotonic() + self.retry_timeout
        while True:
            is_reused = self.connection.sock is not None
            try:
                self.connection.request(method, path, body.encode(), headers)
                response = self.connection.getresponse()
                content = response.read()
            except (OSError, http.client.HTTPException) as error:
                self.close()
                if is_reused and isinstance(error, ConnectionError):
                    continue  # the server closed an idle connection; browsers also retry immediately
                if time.monotonic() >= deadline:
                    raise
            else:
                if response.status < 400:
                    return response.getheader("Location", ""), content
                if (response.status < 500 and response.status != 429) or time.monotonic() >= deadline:
                    raise ResponseError(response.status, content)
            time.sleep(0.5)


def make_grid_boxes(plot: dict[str, Any], grid_size: int) -> Boxes:
    """Tile the plot with up to `grid_size`² boxes, each labelled with the majority class of its points."""
    grid_lines = [
        sorted({min(edges, key=lambda edge: abs(edge - line / grid_size)) for line in range(grid_size + 1)})
        for edges in (plot["x"]["edges"], plot["y"]["edges"])
    ]
    boxes = []
    for (left, right), (bottom, top) in product(*map(pairwise, grid_lines)):
        if labels := [label for x, y, label in plot["points"] if left <= x <= right and bottom <= y <= top]:
            boxes.append(
                {"label": max(sorted(set(labels)), key=labels.count), "x": [left, right], "y": [bottom, top]}
            )
    return boxes
