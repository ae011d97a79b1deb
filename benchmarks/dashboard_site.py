"""Bulk data for a temporary site. Copies of simulated drawings serve as paid participants' models."""

from itertools import cycle, islice

from django.db import connection
from django.utils import timezone

from crowd.models import DrawingTask, Participant, Payment, Study, Submission, Visit
from models_app.models import ExpertDrawing, Phi
from models_app.selectors.problems import load_pair
from models_app.services.phis import update_model_counts
from models_app.services.rounds import save_pairs
from tests.support.studies import QUESTIONS
from wixlib.boxes import get_batch_size

PLOTS_PER_VISIT = 4  # so that the first page of participants is full at every size
COPIED_FIELDS = ("task_seed", "boxes", "model", "accuracy", "coverage", "used")
CONDITIONS = ["shown", "hidden"]
STUDY_SETTINGS = {
    "protocol": "adaptive",
    "conditions": [{"name": name, "hide_names": name == "hidden"} for name in CONDITIONS],
    "questions": QUESTIONS,
    "exclusion_rules": ["speed"],
}
ANSWERS = {"before": {"device": "Phone", "age": 30}, "after": {"effort": 3, "comment": "Clear enough."}}
MODELS_PER_EXPERT_DRAWING = 20
MAX_EXPERT_DRAWINGS = 99  # one under the limit


def add_models(study: Study, model_count: int, drawings: list[Phi]) -> None:
    """Add rounds up to model_count, with a plot for each model. Exclude half of the first 100 models."""
    problem, sources, phis = study.problem, cycle(drawings), []
    with update_model_counts(problem):
        count = problem.phis.filter(simulated=False).count()
        while count < model_count:
            batch = list(islice(sources, min(get_batch_size(count), model_count - count)))
            number = problem.rounds.filter(sequence=CONDITIONS[0]).count()
            round_row = problem.rounds.create(
                sequence=CONDITIONS[0], number=number, drawing_count=count, loss=0.4, accuracy=0.8
            )
            pairs = save_pairs(problem, [load_pair(drawn.pair) for drawn in batch], round_row)
            for drawn, pair in zip(batch, pairs, strict=True):
                count += 1
                fields = {field: getattr(drawn, field) for field in COPIED_FIELDS}
                fields |= {"model": drawn.model | {"simulated": False}, "seconds": 20 + count % 61}
                fields |= {"exclusion": "" if count % 2 or count > 100 else "Careless", "simulated": False}
                phis.append(Phi(problem=problem, pair=pair, sequence=CONDITIONS[0], **fields))
        _add_participants(study, Phi.objects.bulk_create(phis))
    expert_count = min(model_count // MODELS_PER_EXPERT_DRAWING, MAX_EXPERT_DRAWINGS)
    ExpertDrawing.objects.bulk_create(
        ExpertDrawing(problem=problem, boxes=phi.boxes, model=phi.model | {"researcher": True, "used": True})
        for phi in phis[: expert_count - problem.expert_drawings.count()]
    )


def copy_models(source: Study, target: Study) -> None:
    """Copy onto one pair in SQL, which is ten times as fast."""
    columns = ", ".join([*COPIED_FIELDS, "sequence", "exclusion", "excluded_alone", "seconds", "created_at"])
    with update_model_counts(target.problem), connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO models_app_phi (problem_id, pair_id, simulated, {columns}) "
            f"SELECT %s, %s, false, {columns} FROM models_app_phi WHERE problem_id = %s",
            [target.problem_id, target.problem.pairs.all()[0].pk, source.problem_id],
        )


def _add_participants(study: Study, phis: list[Phi]) -> None:
    now = timezone.now()
    visits = Visit.objects.bulk_create(
        Visit(
            study=study,
            state="finished",
            plot_count=PLOTS_PER_VISIT,
            condition=CONDITIONS[index % 2],
            answers=ANSWERS,
            flags={} if index % 10 else {"speed": "Under 2 s a plot."},
            started_at=now,
            finished_at=now,
        )
        for index in range(len(phis[::PLOTS_PER_VISIT]))
    )
    DrawingTask.objects.bulk_create(
        DrawingTask(
            visit=visits[index // PLOTS_PER_VISIT],
            pair=phi.pair,
            seed=phi.task_seed,
            state="submitted",
            phi=phi,
            boxes=phi.boxes,
            net_score=phi.coverage / 2,
            machine_score=0.5,
            closed_at=now,
        )
        for index, phi in enumerate(phis)
    )
    recruitment = study.recruitment
    listing = recruitment.listings.get()
    identities = [
        {"recruitment": recruitment, "external_id": visit.key, "assignment_id": visit.key} for visit in visits
    ]
    Participant.objects.bulk_create(
        Participant(visit=visit, **ids) for visit, ids in zip(visits, identities, strict=True)
    )
    submissions = Submission.objects.bulk_create(
        Submission(listing=listing, status="approved", decision="approve", **ids) for ids in identities
    )
    payment_fields = {"recruitment": recruitment, "kind": "reward", "amount": 2, "fee": 0, "state": "paid"}
    Payment.objects.bulk_create(
        Payment(
            key=visit.key, visit=visit, submission=submission, hourly_rate=9 + visit.pk % 7, **payment_fields
        )
        for visit, submission in zip(visits, submissions, strict=True)
    )
