"""An adaptive study on the real server, a Celery worker and PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tests.deployment.traffic import make_participant
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, Redis
from tests.support.site import wait_until
from tests.wixlib.boxes.factories import create_interaction_split

pytestmark = [pytest.mark.slow, pytest.mark.services]

ACTIVE_JOBS_SQL = "SELECT id FROM models_app_job WHERE ended_at IS NULL"


@pytest.fixture
def site(tmp_path):
    with Postgres(fsync="off") as postgres, Redis() as redis, Deployment(tmp_path, postgres, redis) as site:
        site.start_command("worker", "--queue", "imports", "--queue", "training", "--concurrency", "1")
        yield site


def test_concurrent_participants_draw_in_rounds(site):
    split = create_interaction_split()
    dataset = site.upload_dataset(split.train.assign(label=split.train_labels))
    study = site.open_study(dataset, "label", protocol="adaptive", plots_per_visit=3)
    path = f"studies/{study['id']}/"

    with closing(make_participant(study["link"])) as late_participant:
        late_participant.join()
        late_participant.begin()
        for _ in range(3):
            with ThreadPoolExecutor(3) as pool:
                assert all(pool.map(lambda _: make_participant(study["link"]).complete_visit(), range(3)))
            wait_until(lambda: not site.query_rows(ACTIVE_JOBS_SQL), 120, "the round to be planned")
        late_task_id = late_participant.task["id"]
        late_participant.complete_task()
    wait_until(lambda: not site.query_rows(ACTIVE_JOBS_SQL), 120, "the round to be planned")

    assert site.query_rows("SELECT DISTINCT state, error FROM models_app_job") == [("done", "")]
    assert site.query_value(f"SELECT state FROM crowd_drawingtask WHERE id = {late_task_id}") == "submitted"
    (curve,) = site.call_api("GET", f"{path}progress/")["learning_curves"]
    counts = [row["drawing_count"] for row in curve["rounds"]]
    assert len(counts) >= 3 and min(np.diff(counts)) >= 5
    assert site.query_value("SELECT count(*) FROM models_app_phi") < counts[-1] + 5  # no round is overdue
    assert curve["rounds"][-1]["accuracy"] > 0.7
    nested_sql = "SELECT count(*) FROM models_app_phi WHERE jsonb_array_length(model -> 'conditions') > 0"
    assert site.query_value(nested_sql) > 0

    comparison = site.call_api("POST", f"{path}compare/", json={"arms": ["scorecard"]})
    summary = site.wait_for_report(comparison)["summary"]
    assert summary["verdict"]["clear"] and summary["arms"]["scorecard"]["accuracy"] > 0.75
