"""Jobs that 0.1.0 queued finish after an upgrade.

broker_messages_0.1.0.json holds the messages that 0.1.0 published for jobs 6 and 8, keyed by queue.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.stored.snapshot import PUBLIC_KEY, RELEASES, assert_matches
from tests.support.deployment import Deployment

RELEASE = RELEASES / "0.1.0"
# In the 0.1.0 schema: queue the multi-label experiment again as job 6, and a simulation as job 8.
QUEUE_JOBS_SQL = """
UPDATE models_app_job
    SET state = 'queued', stage = 0, progress = 0, result = '{}',
        started_at = NULL, ended_at = NULL WHERE id = 6;
UPDATE models_app_experiment SET report = NULL WHERE job_id = 6;
DELETE FROM models_app_jobpiece WHERE job_id = 6;
INSERT INTO models_app_job
    (id, kind, queue, title, arguments, state, stage, progress, doing, error, result,
     created_at, dataset_id, owner_id)
    VALUES (8, 'simulate_drawers', 'imports', 'Simulate', '{"problem_id": 1, "count": 7}',
            'queued', 0, 0, '', '', '{}', '2027-01-05 18:30:00', 1, 1);
INSERT INTO models_app_jobpiece
    (job_id, key, label, stage, weight, state, worker, warned, lost_workers, outages, output)
    VALUES (6, '@start', 'Starting', 0, 0, 'waiting', '', 0, 0, 0, ''),
           (8, '@finish', 'Starting', 0, 0, 'waiting', '', 0, 0, 0, '');
"""


@pytest.mark.slow
def test_queued_jobs_finish_after_upgrade(tmp_path):
    with ZipFile(RELEASE / "home.zip") as home:
        home.extractall(tmp_path)
    with closing(sqlite3.connect(tmp_path / "wixlib.sqlite3")) as connection:
        connection.executescript(QUEUE_JOBS_SQL)
    for queue, message in json.loads(
        Path(__file__).with_name("broker_messages_0.1.0.json").read_text()
    ).items():
        (tmp_path / "broker" / queue).mkdir(parents=True)
        (tmp_path / "broker" / queue / "0.json").write_text(json.dumps(message))

    with Deployment(tmp_path, create_user=False, WIXLIB_SECRET_KEY=PUBLIC_KEY) as site:
        # No scheduler runs, so no sweep can replace a message that the workers fail to handle.
        site.start_command("worker", "--queue", "imports", "--queue", "training", "--concurrency", "1")
        assert [site.wait_for_job(job_id) for job_id in (6, 8)] == [("done", "")] * 2
        assert site.call_api("GET", "jobs/8/")["result"]["used"] == 7
        summary = site.call_api("GET", "experiments/3/")["report"]["summary"]
    expected = json.loads((RELEASE / "multilabel-report.json").read_text())["summary"]
    del expected["models"]["mlknn"]["seconds"], expected["findings"]  # wall-clock time, and prose
    assert_matches(summary, expected)
