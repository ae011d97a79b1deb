"""A participant on Django's test client, and other helpers for tests of the drawing task."""

import re
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pandas as pd
from django.db import connection
from django.test.client import Client, ClientHandler

from crowd.drawing.tokens import verify_visit_token
from crowd.models import Study, Visit
from tests.support.participant_client import make_grid_boxes

LEFT_BOX = {"label": 0, "x": [None, 0.5], "y": [None, None]}
RIGHT_BOX = {"label": 1, "x": [0.5, None], "y": [0.25, 0.75]}
FULL_BOX = {"label": 0, "x": [None, None], "y": [None, None]}  # accuracy is exactly 50%, so it never passes

HANDLER = ClientHandler(enforce_csrf_checks=True)  # shared, because each new handler scans the static files


def make_cookieless_client():
    client = Client()
    client.handler = HANDLER
    return client


def update_study(study, **fields):
    Study.objects.filter(pk=study.pk).update(**fields)
    study.refresh_from_db()


def get_entry_path(study):
    return f"/s/{study.key}/"


def get_ticket(study):
    page = make_cookieless_client().get(get_entry_path(study)).text
    return re.search(r'name="ticket" value="([^"]+)"', page)[1]


def post_consent(study, ticket, client=None):
    client = client or make_cookieless_client()
    return client.post(get_entry_path(study), {"ticket": ticket, "answer": "agree"})


def run_concurrently(functions):
    barrier = Barrier(len(functions))

    def run(function):
        barrier.wait()
        try:
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(functions)) as pool:
        return list(pool.map(run, functions))


class DrawingSession:
    """A participant with cookies blocked."""

    def __init__(self, path):
        self.path, self.token = path, path.partition("visit=")[2]
        self.response_bodies = []

    @classmethod
    def start(cls, study):
        """Consent and open the first task."""
        session = cls(post_consent(study, get_ticket(study))["Location"])
        assert session.request("post", "begin/").status_code == 200
        return session

    @property
    def visit(self):
        return Visit.objects.get(key=verify_visit_token(self.token))

    @property
    def screen(self):
        return self.request("get", "").json()

    @property
    def task(self):
        return self.visit.tasks.get(state="open")

    def request(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}"}
        send = getattr(make_cookieless_client(), method)
        response = send(f"/api/v1/draw/{path}", body, content_type="application/json", headers=headers)
        self.response_bodies.append(response.text)
        return response

    def score(self, boxes):
        return self.request("post", f"tasks/{self.task.pk}/score/", {"boxes": boxes})

    def save(self, *drawings, editor="tab", base=None, seconds=0):
        task = self.task
        edits = [{"seconds": seconds, "boxes": boxes} for boxes in drawings]
        body = {"editor": editor, "base": task.revision if base is None else base, "seconds": seconds}
        return self.request("put", f"tasks/{task.pk}/drawing/", body | {"edits": edits})

    def submit(self, task=None):
        task = task or self.task
        return self.request("post", f"tasks/{task.pk}/submit/", {"revision": task.revision})

    def give_up(self):
        return self.request("post", f"tasks/{self.task.pk}/give-up/", {})

    def save_passing_drawing(self):
        assert self.save(make_grid_boxes(self.screen["board"]["plot"], 4)).status_code == 200

    def complete_task(self):
        self.save_passing_drawing()
        response = self.submit()
        assert response.status_code == 200, response.text
        return response.json()

    def complete_visit(self):
        while (screen := self.complete_task())["task"]:
            pass
        return screen["ending"]["code"]


def make_multiclass_frame(class_count):
    """The class is the vertical stripe of `x`. The target is `kind`, with the values kind0, kind1, …"""
    frame = pd.DataFrame(np.random.default_rng(0).random((250 * class_count, 2)), columns=["x", "y"])
    stripes = (frame["x"] * class_count).astype(int)
    stripes[::8] = np.random.default_rng(1).permutation(stripes[::8])  # without noise, `x` would be a leak
    return frame.assign(kind=[f"kind{stripe}" for stripe in stripes])
