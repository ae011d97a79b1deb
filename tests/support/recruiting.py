"""Fixtures and helpers for a study that recruits on a fake platform."""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.contrib.auth.models import Permission
from django.db.models import F

from crowd.models import DrawingTask, Listing, Participant, Payment, Recruitment, Visit
from crowd.recruiters import base
from crowd.selectors.payments import get_spending
from crowd.selectors.recruitments import calculate_extended_budget
from crowd.services.admission import admit_participant
from crowd.services.drafts import save_draft
from crowd.services.reconciliation import reconcile_recruitments
from crowd.services.recruitments import extend_recruitment, launch_recruitment
from crowd.services.visits import (
    accept_consent,
    create_visit,
    expire_visit,
    finish_visit,
    lock_visit,
    record_activity,
)
from crowd.testing.rehearsal import mount_fake_platforms
from crowd.testing.server import run_fake_server
from tests.support.factories import make_study
from wixlib_site.settings.recruiters import get_rehearsal_accounts

FEEDBACK = (
    "You entered a completion code without drawing on any of the plots, so there is no work here to pay for."
)


@pytest.fixture(autouse=True)
def fake_platforms(settings, monkeypatch):
    """Point every account at the fake server."""
    monkeypatch.setattr(base, "THROTTLE_DELAYS", (0, 0))
    with run_fake_server() as server:
        settings.WIXLIB_RECRUITERS = get_rehearsal_accounts(server.server_port)
        yield mount_fake_platforms(server, settings.WIXLIB_RECRUITERS)


@pytest.fixture
def study(dataset):
    dataset.owner.user_permissions.add(Permission.objects.get(codename="spend_money"))
    return make_study(dataset, plots_per_visit=2)


@pytest.fixture
def mturk(study, fake_platforms):
    return MTurkScenario(study, fake_platforms[0])


@pytest.fixture
def prolific(study, fake_platforms):
    return ProlificScenario(study, fake_platforms[1])


def force_finish(visit, accuracies=(0.9, 0.6)):
    """Finish `visit` with one submitted task per accuracy, without drawing."""
    pairs = visit.study.problem.pairs.exclude(tasks__visit=visit)
    with lock_visit(visit):
        record_activity(visit)
        DrawingTask.objects.bulk_create(
            DrawingTask(
                visit=visit,
                pair=pair,
                seed=1,
                state="submitted",
                bar_accuracy=accuracy,
                earned_bonus=(accuracy or 0) >= 0.7,
            )
            for pair, accuracy in zip(pairs, accuracies, strict=False)
        )
        finish_visit(visit)
    return visit


def force_expire(visit):
    with lock_visit(visit):
        expire_visit(visit)


def advance_hours(hours):
    """Simulate elapsed time by moving the stored timestamps back."""
    delta = timedelta(hours=hours)
    Payment.objects.update(created_at=F("created_at") - delta, attempted_at=F("attempted_at") - delta)
    Listing.objects.update(changed_at=F("changed_at") - delta, read_at=F("read_at") - delta)
    Recruitment.objects.update(bonus_leased_at=F("bonus_leased_at") - delta)
    Participant.objects.update(funds_reserved_until=F("funds_reserved_until") - delta)


@dataclass
class FakeParticipant:
    external_id: str
    assignment_id: str
    query: dict
    visit: Visit | None = None


class RecruitmentScenario:
    """A study on an open link, with the actions of its researcher and participants."""

    platform = "open_link"

    def __init__(self, study):
        self.study, self.owner = study, study.owner

    @property
    def recruitment(self):
        return Recruitment.objects.get(study=self.study)

    def save_draft(self, **fields):
        defaults = {"places": 3, "minutes": 5, "reward": Decimal("1.50"), "bonus": Decimal("0.30")}
        return save_draft(self.study, self.owner, self.platform, **defaults | fields)

    def launch(self, reconcile=True, **fields):
        draft = self.save_draft(**fields)
        link = f"http://127.0.0.1/s/{self.study.key}/"
        launch_recruitment(draft, self.owner, confirm_budget=draft.budget, link=link)
        self.study.refresh_from_db()
        if reconcile:
            reconcile_recruitments()

    def extend(self, places=0, extra_budget=0):
        changes = {"places": places, "extra_budget": Decimal(extra_budget)}
        budget = calculate_extended_budget(self.recruitment, **changes)
        extend_recruitment(self.recruitment, self.owner, confirm_budget=budget, **changes)

    def start_visit(self, query):
        self.study.refresh_from_db()
        visit = admit_participant(self.study, query) or create_visit(self.study)
        accept_consent(visit)
        return visit

    def get_ledger(self):
        return list(self.recruitment.payments.order_by("pk").values_list("kind", "state"))

    def get_spending(self):
        return get_spending(self.recruitment)


class PlatformScenario(RecruitmentScenario):
    """Subclasses name the fake's operations in CREATE, APPROVE, BONUS and LIST."""

    def __init__(self, study, fake):
        super().__init__(study)
        self.fake = fake

    def accept_task(self, external_id=None):
        with self.fake.lock:
            external_id = external_id or self.fake.generate_participant_id()
            assignment_id = self.fake.accept_assignment(external_id)
            return FakeParticipant(external_id, assignment_id, self.build_query(external_id, assignment_id))

    def complete_task(self, accuracies=(0.9, 0.6)):
        """Accept on the platform and finish the visit, without submitting on the platform."""
        participant = self.accept_task()
        participant.visit = force_finish(self.start_visit(participant.query), accuracies)
        return participant

    def submit(self, participant, answer=None):
        with self.fake.lock:
            answer = self.get_answer(participant) if answer is None else answer
            self.fake.submit_assignment(participant.assignment_id, answer)
        return participant

    def get_transfers(self, participant=None):
        """Return (kind, amount) for each transfer that the platform made."""
        return [
            (transfer.kind, f"{transfer.amount:.2f}")
            for transfer in self.fake.transfers
            if not participant or transfer.external_id == participant.external_id
        ]

    def get_review_queue(self):
        return list(self.recruitment.submissions.in_review().order_by("pk"))

    def count_free_slots(self):
        return sum(map(self.fake.count_free_slots, self.get_listings()))


class MTurkScenario(PlatformScenario):
    platform = "mturk"
    CREATE, APPROVE, BONUS, LIST = "CreateHIT", "ApproveAssignment", "SendBonus", "ListAssignmentsForHIT"

    def build_query(self, external_id, assignment_id):
        return {"workerId": external_id, "assignmentId": assignment_id}

    def get_answer(self, participant):
        return participant.visit.code

    def get_listings(self):
        return list(self.fake.hits.values())


class ProlificScenario(PlatformScenario):
    platform = "prolific"
    CREATE, APPROVE, BONUS, LIST = "create_study", "transition_submission", "pay_bonus", "list_submissions"

    def build_query(self, external_id, assignment_id):
        if assignment_id in self.fake.submissions:
            query = dict(parse_qsl(urlsplit(self.fake.get_study_url(assignment_id)).query))
            return query | {"PROLIFIC_PID": external_id}
        return {"PROLIFIC_PID": external_id, "SESSION_ID": assignment_id}

    def get_answer(self, participant):
        return self.get_listings()[0]["completion_codes"][0]["code"]

    def get_listings(self):
        return list(self.fake.studies.values())
