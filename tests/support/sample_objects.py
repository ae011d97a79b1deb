"""One researcher's data, with a row of every model that a URL can identify."""

from django.utils import timezone

from crowd.models import DrawingTask, Listing, Participant, Payment, Recruitment, Submission
from crowd.services.visits import create_visit
from models_app.models import Prediction
from models_app.services.expert_drawings import save_drawing
from models_app.services.phis import save_phi, score_phi
from models_app.services.tokens import issue_token
from models_app.storage import save_file
from tests.support.factories import make_churn_frame, make_dataset, make_reported_experiment, make_study
from wixlib.boxes import parse_boxes

PRIVATE_TEXT = "Confidential"
BOXES = parse_boxes([{"label": 1, "x": [None, 0.5], "y": [None, None]}])


def make_sample_objects(owner, row_count=400, **study_settings):
    """Return the rows, keyed by the path segment that precedes their id in a URL."""
    dataset = make_dataset(owner, make_churn_frame(row_count), PRIVATE_TEXT)
    study = make_study(dataset, name=PRIVATE_TEXT, **study_settings)
    experiment = make_reported_experiment(dataset, PRIVATE_TEXT)
    recruitment = Recruitment.objects.create(
        study=study,
        platform="prolific",
        mode="rehearsal",
        places=9,
        reward=2,
        budget=100,
        launched_at=timezone.now(),
    )
    Listing.objects.create(recruitment=recruitment, key=study.key, places=9, state="live")
    objects = {
        "datasets": dataset,
        "studies": study,
        "pairs": study.problem.pairs.first(),
        "experiments": experiment,
        "jobs": experiment.job,
        "tokens": issue_token(owner, PRIVATE_TEXT)[0],
    }
    return objects | add_related_objects(objects)


def add_related_objects(objects):
    """Add one row to every one-to-many relation of the dataset, the study and the experiment."""
    pair, visit = objects["pairs"], create_visit(objects["studies"])
    phi = save_phi(score_phi(pair, visit.pk, BOXES))
    DrawingTask.objects.create(
        visit=visit, pair=pair, seed=visit.pk, phi=phi, boxes=phi.boxes, state="submitted"
    )
    make_reported_experiment(objects["datasets"], PRIVATE_TEXT)
    prediction = Prediction.objects.create(
        experiment=objects["experiments"],
        name=PRIVATE_TEXT,
        result_file=save_file("predictions", PRIVATE_TEXT.encode()),
    )
    recruitment = objects["studies"].recruitment
    identity = {"recruitment": recruitment, "external_id": PRIVATE_TEXT, "assignment_id": visit.pk}
    Participant.objects.create(visit=visit, **identity)
    submission = Submission.objects.create(
        listing=recruitment.listings.get(), status="submitted", concern="wrong_code", **identity
    )
    payment = Payment.objects.create(
        key=visit.pk,
        recruitment=recruitment,
        visit=visit,
        submission=submission,
        kind="bonus",
        amount=1,
        fee=0,
        state="doubt",
    )
    return {
        "submissions": submission,
        "payments": payment,
        "models": phi,
        "expert-drawings": save_drawing(pair.problem, BOXES, x=pair.x, y=pair.y),
        "workers": visit,
        "predictions": prediction,
    }
