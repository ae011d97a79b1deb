"""Running a paid study against the fake platforms, with scripted participants."""

import random
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from enum import Enum, auto

from django.utils import timezone

from crowd.drawing.edits import Edit
from crowd.models import AnyTask, Recruitment, Study, Visit
from crowd.selectors.screens import get_sample
from crowd.selectors.visits import get_visit_tasks
from crowd.services.admission import admit_participant
from crowd.services.drawing_tasks import assign_first_task, give_up_task, save_edits, submit_task
from crowd.services.reconciliation_runs import enqueue_reconciliation
from crowd.services.visits import accept_consent, create_visit
from crowd.testing.mturk import FakeMTurk
from crowd.testing.prolific import FakeProlific
from crowd.testing.server import FakeServer
from models_app.errors import ConflictError
from wixlib.boxes import simulate_drawing


class Behavior(Enum):
    COMPLETE = auto()
    MISFORMAT_CODE = auto()  # completes, then enters the code in lower case with spaces
    SKIP_WORK = auto()  # submits without visiting the study
    ABANDON = auto()


BEHAVIOR_CYCLE = (
    *(Behavior.COMPLETE, Behavior.MISFORMAT_CODE, Behavior.SKIP_WORK, Behavior.COMPLETE, Behavior.ABANDON),
    *[Behavior.COMPLETE] * 3,
)


def mount_fake_platforms(
    server: FakeServer, accounts: Mapping[str, Mapping[str, str]]
) -> tuple[FakeMTurk, FakeProlific]:
    mturk, prolific = FakeMTurk(accounts["mturk"], seed=1), FakeProlific(accounts["prolific"], seed=2)
    server.platforms.update(mturk=mturk, prolific=prolific)
    return mturk, prolific


def simulate_visit(visit: Visit, minutes: float) -> None:
    """Consent, draw and finish, backdated to a duration of `minutes`. The drawings are marked simulated."""
    visit.simulated = True
    visit.save(update_fields=["simulated"])
    accept_consent(visit)
    started_at = timezone.now() - timedelta(minutes=minutes)
    Visit.objects.filter(pk=visit.pk).update(arrived_at=started_at, started_at=started_at)
    assign_first_task(visit)
    while task := get_visit_tasks(visit).open_task:
        simulate_task(task, seconds=minutes * 60 / (visit.plot_count + visit.study.attention_plots))
    visit.refresh_from_db()


def simulate_task(task: AnyTask, seconds: float) -> None:
    study = task.visit.study
    task.opened_at -= timedelta(seconds=max(seconds, study.effort_seconds))
    task.save(update_fields=["opened_at"])
    boxes = [box.to_json() for box in simulate_drawing(get_sample(task), task.seed) or ()]
    edit_count = len(boxes) or study.effort_edits
    steps = range(1, edit_count + 1)
    edits = [Edit(seconds=seconds * step / edit_count, boxes=boxes[:step]) for step in steps]
    revision = save_edits(task.visit.key, task.api_id, "script", 0, edits, seconds)
    if boxes:
        submit_task(task.visit.key, task.api_id, revision, seconds)
    else:
        give_up_task(task.visit.key, task.api_id, seconds)


class ScriptedParticipants:
    """Fills all but one slot of each rehearsal. The `send_*` methods return False if no slot is left."""

    def __init__(self, mturk: FakeMTurk, prolific: FakeProlific) -> None:
        self.mturk, self.prolific = mturk, prolific
        self.rng = random.Random(0)
        self.arrival_counts: Counter[int] = Counter()

    def run_step(self) -> None:
        """Send one participant to each open rehearsal, and enqueue its reconciliation."""
        rehearsals = Recruitment.objects.launched().filter(mode=Recruitment.Mode.REHEARSAL, settled_at=None)
        for recruitment in rehearsals.select_related("study"):
            if recruitment.study.state == Study.State.OPEN:
                behavior = BEHAVIOR_CYCLE[self.arrival_counts[recruitment.pk] % len(BEHAVIOR_CYCLE)]
                send = self.send_to_platform if recruitment.on_platform else self.send_to_open_link
                with suppress(ConflictError):  # paused or filled concurrently
                    self.arrival_counts[recruitment.pk] += send(recruitment, behavior)
            if recruitment.on_platform:
                enqueue_reconciliation(recruitment.study)

    def complete_visit(self, recruitment: Recruitment, query: dict[str, str]) -> Visit:
        visit = admit_participant(recruitment.study, query) or create_visit(recruitment.study)
        simulate_visit(visit, recruitment.minutes * self.rng.uniform(0.7, 1.3))
        return visit

    def send_to_open_link(self, recruitment: Recruitment, behavior: Behavior) -> bool:
        if recruitment.study.reserved_slot_count + 1 >= recruitment.study.places:
            return False
        external_id = f"scripted-{self.arrival_counts[recruitment.pk] + 1}"
        self.complete_visit(recruitment, {recruitment.id_parameter: external_id})
        return True

    def send_to_platform(self, recruitment: Recruitment, behavior: Behavior) -> bool:
        is_mturk = recruitment.platform == Recruitment.Platform.MTURK
        fake, records = (self.mturk, self.mturk.hits) if is_mturk else (self.prolific, self.prolific.studies)
        with fake.lock:
            listings = [records[listing.remote_id] for listing in recruitment.listings.exclude(remote_id="")]
            if sum(map(fake.count_free_slots, listings)) < 2:
                return False
            external_id = fake.generate_participant_id()
            assignment_id = fake.accept_assignment(external_id, next(filter(fake.count_free_slots, listings)))
        id_names = ("workerId", "assignmentId") if is_mturk else ("PROLIFIC_PID", "SESSION_ID")
        query = dict(zip(id_names, (external_id, assignment_id), strict=True))
        code = "12345" if behavior is Behavior.SKIP_WORK else None
        try:
            if behavior in (Behavior.COMPLETE, Behavior.MISFORMAT_CODE):
                code = self.complete_visit(recruitment, query).code
        finally:
            with fake.lock:
                if code:
                    answer = f" {code.lower()} " if behavior is Behavior.MISFORMAT_CODE else code
                    fake.submit_assignment(assignment_id, answer if is_mturk else recruitment.finished_code)
                else:
                    fake.return_assignment(assignment_id)
        return True
