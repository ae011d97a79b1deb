"""A running site whose processes can be started, killed and inspected individually."""

import sqlite3
from contextlib import closing, suppress

import httpx
import psutil
import psycopg

from tests.support.researcher_client import CREATE_TOKEN_SCRIPT
from tests.support.servers import is_alive
from tests.support.site import Site, wait_until


class Deployment(Site):
    """Starts only the web server. Without `postgres` and `redis` it uses SQLite and the filesystem broker."""

    token_script = CREATE_TOKEN_SCRIPT

    def __init__(self, home, postgres=None, redis=None, **variables):
        if postgres:
            variables |= {"WIXLIB_DATABASE_URL": postgres.url, "WIXLIB_REDIS_URL": redis.url}
        super().__init__(home, start_worker=False, **variables)
        self.postgres, self.redis, self.token = postgres, redis, ""

    @property
    def web_process(self):
        return next(process for process in self.processes if process.args[1] == "serve")

    @property
    def worker_processes(self):
        return [process for process in self.processes if process.args[1] == "worker"]

    def kill_process(self, process):
        """Send SIGKILL to one `wixlib` process, and require that all its descendants exit."""
        descendants = psutil.Process(process.pid).children(recursive=True)
        self.processes.remove(process)
        process.kill()
        process.wait()
        try:
            wait_until(lambda: not any(map(is_alive, descendants)), description="the descendants to exit")
        finally:
            for descendant in descendants:
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()

    def restart_process(self, process):
        self.start_command(*process.args[1:])
        self.wait_for_server()

    def get_queue_workers(self, queue):
        """Return the Celery workers that consume `queue`."""
        supervisor_pids = [supervisor.pid for supervisor in self.worker_processes]
        return [
            process
            for process in psutil.process_iter(["name", "ppid"])
            if process.info["name"] == f"wixlib-{queue}" and process.info["ppid"] in supervisor_pids
        ]

    def get_pool_processes(self, queue):
        """Return the live Celery pool processes of `queue`."""
        workers = self.get_queue_workers(queue)
        return [process for worker in workers for process in filter(is_alive, worker.children())]

    def query_rows(self, sql):
        """Query the database directly, so that API responses can be checked against it."""
        if self.postgres:
            connection = psycopg.connect(self.postgres.url)
        else:
            connection = sqlite3.connect(self.home / "wixlib.sqlite3", timeout=60)
        with closing(connection):
            return connection.execute(sql).fetchall()

    def query_value(self, sql):
        [[value]] = self.query_rows(sql)
        return value

    def call_api(self, method, path, **kwargs):
        self.token = self.token or self.run_python(self.token_script)
        headers = {"Authorization": f"Bearer {self.token}"}
        response = httpx.request(method, f"{self.url}/api/v1/{path}", headers=headers, timeout=120, **kwargs)
        assert response.is_success, response.text
        return response.json()

    def wait_for_job(self, job_id, timeout=240):
        """Return the job's final (state, error)."""
        sql = f"SELECT state, error FROM models_app_job WHERE id = {job_id} AND ended_at IS NOT NULL"
        return wait_until(lambda: self.query_rows(sql), timeout, f"job {job_id} to end")[0]

    def run_job(self, path, **kwargs):
        body = self.call_api("POST", path, **kwargs)
        assert self.wait_for_job(get_job_id(body)) == ("done", "")
        return body

    def upload_dataset(self, frame):
        return self.run_job("datasets/", files={"file": ("table.csv", frame.to_csv(index=False))})

    def open_study(self, dataset, target, **study_fields):
        """Open a study with no minimum effort, so that scripts can give up a task immediately."""
        fields = {"dataset": dataset["id"], "target": target, "effort_seconds": 0, "effort_edits": 0}
        fields["protocol"] = "guided"  # the scripts' fixed boxes would miss an adaptive goal
        study = self.run_job("studies/", json=fields | study_fields)
        return self.call_api("POST", f"studies/{study['id']}/open/")

    def wait_for_report(self, experiment):
        assert self.wait_for_job(get_job_id(experiment)) == ("done", "")
        return self.call_api("GET", f"experiments/{experiment['id']}/")["report"]


def get_job_id(response_body):
    return int(response_body["status_url"].split("/")[-2])
