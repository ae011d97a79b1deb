"""Scripted participants that act in rounds and record what the site acknowledged."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from http.client import HTTPException

from tests.support.participant_client import ParticipantClient, ResponseError, make_grid_boxes
from tests.support.site import wait_until

PLOTS_PER_VISIT = 2


class RetryingParticipant(ParticipantClient):
    def __init__(self, link, load):
        super().__init__(link)
        self.load = load
        self.submitted = {}  # task ID -> (revision, box count)

    def request(self, *args):
        """Retry as the drawing page does, and record each error."""
        while True:
            try:
                return super().request(*args)
            except ResponseError as error:
                if error.status != 503:
                    raise
                self.load.errors.append("503")
            except OSError, HTTPException:
                self.load.errors.append("connection error")
            if self.load.abort_event.wait(1):
                raise TimeoutError("The test was aborted during a retry")

    def submit(self):
        task = self.task
        super().submit()
        self.submitted[task["id"]] = (task["revision"], len(task["boxes"]))

    def start_visit(self):
        self.join()
        self.begin()

    def finish_plot(self):
        done = self.screen["done"]
        while self.screen["done"] == done:
            self.complete_task()

    def send_idle_request(self):
        """Save the current task, or reload the current page."""
        if not self.screen:
            self.request("GET", self.entry_path)
        elif self.task:
            self.save(make_grid_boxes(self.screen["board"]["plot"], 1))
        else:
            previous_screen = self.screen
            self.refresh_screen()
            assert self.screen == previous_screen


class Load:
    """Every participant acts in every round, and their visits are spread over the rounds."""

    def __init__(self, link, participant_count, round_count):
        self.participants = [RetryingParticipant(link, self) for _ in range(participant_count)]
        self.errors, self.abort_event = [], threading.Event()
        self.rounds = [{participant: [] for participant in self.participants} for _ in range(round_count)]
        rng = random.Random(0)
        for participant in self.participants:
            actions = [participant.start_visit, *[participant.finish_plot] * PLOTS_PER_VISIT]
            for action, round_index in zip(
                actions, sorted(rng.choices(range(round_count), k=len(actions))), strict=True
            ):
                self.rounds[round_index][participant].append(action)

    @contextmanager
    def run_next_round(self):
        """Start two thirds of the participants, and yield a function that starts the rest."""
        self.errors.clear()
        action_lists = [
            actions or [participant.send_idle_request] for participant, actions in self.rounds.pop(0).items()
        ]
        late_count = len(action_lists) // 3
        with ThreadPoolExecutor(len(action_lists)) as pool:

            def submit_actions(action_lists):
                futures.extend(
                    pool.submit(lambda actions: [action() for action in actions], actions)
                    for actions in action_lists
                )

            futures = []
            try:
                submit_actions(action_lists[late_count:])
                wait_until(
                    lambda: sum(future.done() for future in futures) > late_count / 2,
                    description="the first responses",
                )
                yield lambda: submit_actions(action_lists[:late_count])
                assert len(futures) == len(action_lists)
                assert not wait(futures, timeout=120).not_done, Counter(self.errors)
                for future in futures:
                    future.result()
            except BaseException:
                self.abort_event.set()
                raise

    def close(self):
        for participant in self.participants:
            participant.close()
