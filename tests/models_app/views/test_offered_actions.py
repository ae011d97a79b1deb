"""A page offers an action only if the action would succeed."""

from django.urls import reverse

from models_app.services.datasets import reimport_dataset, upload_dataset
from tests.support.factories import make_reported_experiment, make_upload


def test_delete_is_offered_only_to_those_who_may_delete(signed_in, dataset, outsider):
    experiment = make_reported_experiment(dataset)
    page_url, delete_url = (
        reverse(name, args=[experiment.pk]) for name in ("experiment-detail", "experiment-delete")
    )
    assert delete_url in signed_in.get(page_url).text
    dataset.shared_with.add(outsider)
    signed_in.force_login(outsider)
    assert delete_url not in signed_in.get(page_url).text
    assert signed_in.post(delete_url).status_code == 403


def test_retry_is_not_offered_for_a_superseded_import(signed_in, researcher, run_jobs):
    dataset = upload_dataset(researcher, {"file": make_upload("a,a\n1,2\n")})
    job = dataset.job
    run_jobs()
    assert job.can_retry
    reimport_dataset(dataset, researcher, {"header": False}, {})
    page = signed_in.get(reverse("job-detail", args=[job.pk]))
    assert "Duplicate column names" in page.text
    assert reverse("job-retry", args=[job.pk]) not in page.text
