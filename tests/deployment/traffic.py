"""Background participant traffic for an open-link study."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support.participant_client import ParticipantClient
from tests.support.site import wait_until


def make_participant(link):
    return ParticipantClient(f"{link}?pid={secrets.token_hex(12)}")


@contextmanager
def generate_traffic(link):
    """Yield a growing list of completion codes. Any error response fails the test."""
    codes, stop_event = [], threading.Event()

    def complete_visits():
        while not stop_event.wait(0.2):
            codes.append(make_participant(link).complete_visit())

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(complete_visits)
        try:
            wait_until(lambda: len(codes) >= 3 or future.done(), description="three completion codes")
            yield codes
        finally:
            stop_event.set()
        future.result()
