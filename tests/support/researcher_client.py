"""An HTTP client for the researcher API, with the workflows that several tests share."""

import httpx

from tests.support.site import wait_until
lazy from tests.support.factories import make_churn_frame

CREATE_TOKEN_SCRIPT = """
from django.contrib.auth.models import User
from models_app.services.tokens import issue_token
print(issue_token(User.objects.get_or_create(username="researcher", is_staff=True)[0], "tests")[1])
"""


def make_customer_frame(row_count=500, seed=0):
    """Return the churn table with a non-ASCII column name and two more binary label columns."""
    frame = make_churn_frame(row_count, seed).rename(columns={"city": "città"})
    return frame.assign(young=(frame.age < 40).astype(int), regular=(frame.visits > 5).astype(int))


class ResearcherClient:
    """`run_pending_jobs` is called after a job is started, for sites with no Celery worker."""

    def __init__(self, url, token, run_pending_jobs=lambda: None, transport=None):
        headers = {"Authorization": f"Bearer {token}"}
        self.client = httpx.Client(base_url=url, headers=headers, timeout=120, transport=transport)
        self.run_pending_jobs = run_pending_jobs

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.client.close()

    def request(self, method, path, **kwargs):
        url = httpx.URL(path).raw_path.decode() if "://" in path else f"/api/v1/{path}"
        response = self.client.request(method, url, **kwargs)
        assert response.is_success, response.text
        return response

    def get_json(self, path):
        return self.request("GET", path).json()

    def run_job(self, path, **kwargs):
        """POST to `path`, wait for the job to succeed, and return the POST's response body."""
        body = self.request("POST", path, **kwargs).json()
        self.run_pending_jobs()
        wait_until(lambda: self.get_json(body["status_url"])["state"] not in ("queued", "running"), 250, path)
        job = self.get_json(body["status_url"])
        assert job["state"] == "done", job
        return body

    def upload_dataset(self):
        file = ("customers.csv", make_customer_frame().to_csv(index=False).encode())
        return self.run_job("datasets/", files={"file": file})["id"]

    def launch_paid_study(self, dataset_id):
        """Launch an open-link study that reads `?pid=` and pays 1.50 for one plot."""
        fields = {"dataset": dataset_id, "target": "churn", "ignore": ["young", "regular"], "seed": 0}
        fields["protocol"] = "guided"  # the scripts' fixed boxes would miss an adaptive goal
        study_id = self.run_job("studies/", json={"plots_per_visit": 1, "effort_seconds": 0, **fields})["id"]
        return self.launch_open_link(study_id, places=1000, reward="1.50")

    def launch_open_link(self, study_id, **terms):
        terms |= {"platform": "open_link", "id_parameter": "pid"}
        budget = self.request("PUT", f"studies/{study_id}/recruitment/", json=terms).json()["budget"]
        self.request("POST", f"studies/{study_id}/recruitment/launch/", json={"confirm_budget": budget})
        return self.get_json(f"studies/{study_id}/")

    def check_codes(self, study_id, codes):
        body = self.request("POST", f"studies/{study_id}/codes/", json={"codes": "\n".join(codes)}).json()
        return [result["verdict"] for result in body["results"]]

    def run_experiment(self, path, **parameters):
        return self.get_json(f"experiments/{self.run_job(path, json=parameters)['id']}/")

    def run_comparison(self, study_id):
        self.run_job(f"studies/{study_id}/simulate/", json={"models": 6})
        path = f"studies/{study_id}/compare/"
        return self.run_experiment(path, drawn_by="simulated", arms=["raw_all", "soft"])


def make_in_process_client(user):
    from django.core.wsgi import get_wsgi_application

    from models_app.services.tokens import issue_token
    from tests.support.factories import run_pending_jobs

    transport = httpx.WSGITransport(get_wsgi_application())
    return ResearcherClient("http://localhost", issue_token(user, "tests")[1], run_pending_jobs, transport)
