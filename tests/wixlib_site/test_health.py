"""/healthz in the default configuration. test_compose_stack.py covers PostgreSQL, Redis and S3 outages."""

from datetime import timedelta

import pytest
from django.utils import timezone

from models_app.jobs.leases import record_heartbeat
from models_app.models import Heartbeat, Queue
from wixlib_site.views import health


@pytest.fixture(autouse=True)
def live_workers(db, monkeypatch):
    monkeypatch.setattr(health, "_cache", {})
    for queue in Queue.values:
        record_heartbeat(queue)


def test_healthz_skips_host_validation_and_https_redirect(client, settings):
    settings.SECURE_SSL_REDIRECT = True
    response = client.get("/healthz?strict", headers={"Host": "192.0.2.9:8000"})
    assert (response.status_code, response.json()["status"]) == (200, "ok")


def test_healthz_names_inactive_queue(client):
    Heartbeat.objects.filter(queue="training").update(seen_at=timezone.now() - timedelta(seconds=61))
    response = client.get("/healthz")
    assert (response.status_code, client.get("/healthz?strict").status_code) == (200, 503)
    expected = {"status": "degraded", "workers": False, "silent_queues": ["training"]}
    assert expected.items() <= response.json().items()


def test_unwritable_home_fails_storage_and_broker_checks(client, settings, tmp_path):
    (tmp_path / "file").touch()
    settings.WIXLIB_HOME = tmp_path / "file"
    storage = settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path / "file" / "storage"}}
    settings.STORAGES = settings.STORAGES | {"default": storage}
    expected = {"status": "degraded", "database": True, "storage": False, "broker": False}
    assert expected.items() <= client.get("/healthz").json().items()
