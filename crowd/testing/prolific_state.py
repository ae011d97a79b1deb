"""The fake Prolific's studies and submissions, and a minimal participant site."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from decimal import Decimal

from django.utils import timezone

from crowd.testing.server import FakePlatform, Record, Request, Response

COMPLETED_STATUSES = ("AWAITING REVIEW", "APPROVED")
OCCUPIED_STATUSES = ("ACTIVE", *COMPLETED_STATUSES)


class ProlificState(FakePlatform):
    name = "Prolific"
    fee_rate = Decimal(1) / 3
    # Prolific's documents give both: AWAITING REVIEW once every slot is submitted, or PAUSED once every
    # slot is taken. In either status, a freed slot is offered again only after START.
    full_status = "AWAITING REVIEW"
    delay_seconds = 0.0  # until an accepted publication, bulk approval or bonus takes effect

    def __init__(self, account: Mapping[str, str], seed: int = 0) -> None:
        super().__init__(account, seed)
        self.studies: dict[str, Record] = {}
        self.submissions: dict[str, Record] = {}
        self.rejections: dict[str, Record] = {}  # the request, by submission ID
        self.prepared_bonuses: dict[str, list[tuple[Record, Decimal]]] = {}
        self.unpayable_ids: set[str] = set()  # participants whom a bonus request must not name
        self.pending_bonus_count = self.concurrent_bonus_count = 0  # of requests
        self.deferred_jobs: deque[tuple[float, Callable[[], object]]] = deque()
        self.browser_submission_id = ""  # the latest one started from the participant site

    def generate_object_id(self) -> str:
        return self.generate_id("0123456789abcdef", 24)

    generate_participant_id = generate_object_id

    def defer_job(self, job: Callable[[], object]) -> None:
        self.deferred_jobs.append((time.monotonic(), job))

    def run_deferred_jobs(self) -> None:
        while self.deferred_jobs and self.deferred_jobs[0][0] + self.delay_seconds <= time.monotonic():
            self.deferred_jobs.popleft()[1]()

    def get_study_submissions(self, study_id: str) -> list[Record]:
        return [submission for submission in self.submissions.values() if submission["study_id"] == study_id]

    def count_submissions(self, study: Record, statuses: tuple[str, ...]) -> int:
        return sum(submission["status"] in statuses for submission in self.get_study_submissions(study["id"]))

    def count_free_slots(self, study: Record) -> int:
        free_count = study["total_available_places"] - self.count_submissions(study, OCCUPIED_STATUSES)
        return max(0, free_count) if study["status"] == "ACTIVE" else 0

    def stop_if_full(self, study: Record) -> None:
        statuses = OCCUPIED_STATUSES if self.full_status == "PAUSED" else COMPLETED_STATUSES
        is_full = self.count_submissions(study, statuses) >= study["total_available_places"]
        if is_full and study["status"] == "ACTIVE":
            study["status"] = self.full_status

    def accept_assignment(self, external_id: str, study: Record | None = None) -> str:
        study = study or next(filter(self.count_free_slots, self.studies.values()))
        submission_id = self.generate_object_id()
        self.submissions[submission_id] = {
            **{"id": submission_id, "participant": external_id, "study_id": study["id"], "status": "ACTIVE"},
            **{"started_at": timezone.now().isoformat(), "completed_at": None, "return_requested": None},
            **{"entered_code": None, "bonus_payments": []},
        }
        self.stop_if_full(study)
        return submission_id

    def get_study_url(self, submission_id: str) -> str:
        submission = self.submissions[submission_id]
        url = self.studies[submission["study_id"]]["external_study_url"]
        for name, key in {"PROLIFIC_PID": "participant", "STUDY_ID": "study_id", "SESSION_ID": "id"}.items():
            url = url.replace("{{%" + name + "%}}", submission[key])
        return url

    def return_assignment(self, submission_id: str, status: str = "RETURNED") -> None:
        self.submissions[submission_id]["status"] = status

    def submit_assignment(self, submission_id: str, code: str) -> None:
        submission, now = self.submissions[submission_id], timezone.now().isoformat()
        study = self.studies[submission["study_id"]]
        if submission["status"] in ("ACTIVE", "TIMED-OUT"):
            submission.update(status="AWAITING REVIEW", entered_code=code, completed_at=now)
            actions = {entry["code"]: entry["actions"] for entry in study["completion_codes"]}.get(code, [])
            if any(action["action"] == "REQUEST_RETURN" for action in actions):
                submission["return_requested"] = now
            self.stop_if_full(study)

    def approve_submission(self, submission: Record) -> bool:
        reward = Decimal(self.studies[submission["study_id"]]["reward"]) / 100
        if is_paid := self.transfer_money(submission["participant"], "reward", reward):
            submission["status"] = "APPROVED"
        return is_paid

    def pay_bonus(self, submission: Record, amount: Decimal) -> None:
        if self.transfer_money(submission["participant"], "bonus", amount):
            submission["bonus_payments"].append(int(amount * 100))

    def adjust_reward(self, study: Record, reward_cents: int) -> None:
        """Raise the reward, and pay the difference for approved submissions, as Prolific's site does."""
        difference, study["reward"] = Decimal(reward_cents - study["reward"]) / 100, reward_cents
        for submission in self.get_study_submissions(study["id"]):
            if submission["status"] == "APPROVED":
                self.transfer_money(submission["participant"], "reward", difference)

    def run_auto_approval(self) -> None:
        for submission in self.submissions.values():
            if submission["status"] == "AWAITING REVIEW":
                self.approve_submission(submission)

    def handle_page_request(self, request: Request) -> Response:
        self.run_deferred_jobs()
        study = self.studies.get(request.query.get("study", ""))
        if study and request.path == "/start" and self.count_free_slots(study):
            self.browser_submission_id = self.accept_assignment(self.generate_participant_id(), study)
            return Response(303, headers={"Location": self.get_study_url(self.browser_submission_id)})
        if request.path == "/submissions/complete" and self.browser_submission_id:
            self.submit_assignment(self.browser_submission_id, request.query.get("cc", ""))
            return self.render_page("submitted.html")
        listings = [
            (study["name"], study["reward"] / 100, slot_count, f"start?study={study_id}")
            for study_id, study in self.studies.items()
            if (slot_count := self.count_free_slots(study))
        ]
        return self.render_page("listings.html", listings=listings)
