"""Reverse proxy handling. Addresses and host names are only header values: all requests are in-process."""

import runpy

import pytest
from django.test import Client

from crowd.api import authentication
from models_app.addresses import get_client_ip
from tests.support.drawing import LEFT_BOX, DrawingSession, update_study
from tests.support.site import PASSWORD
from wixlib_site.settings import base

SITE_URL = "https://wixlib.example.org"
SHARED_ADDRESS = "203.0.113.5"


@pytest.fixture
def https_settings(settings, monkeypatch):
    monkeypatch.setattr(base, "WIXLIB_URL", SITE_URL)
    for name, value in runpy.run_path(base.__file__.replace("base.py", "security.py")).items():
        if name.isupper():
            setattr(settings, name, value)


def make_client(forwarded_for=SHARED_ADDRESS, scheme="https"):
    headers = {"Host": "wixlib.example.org", "X-Forwarded-Proto": scheme, "X-Forwarded-For": forwarded_for}
    return Client(enforce_csrf_checks=True, headers={**headers, "Origin": SITE_URL})


def log_in(client, username, password=PASSWORD):
    csrf = client.get("/admin/login/").cookies["csrftoken"].value
    fields = {"username": username, "password": password, "csrfmiddlewaretoken": csrf}
    return client.post("/admin/login/", fields)


@pytest.mark.parametrize(
    ("proxy_count", "forwarded_for", "address"),
    [
        (0, "198.51.100.1", "127.0.0.1"),
        (1, SHARED_ADDRESS, SHARED_ADDRESS),
        (1, f"198.51.100.1, {SHARED_ADDRESS}", SHARED_ADDRESS),
        (2, f"198.51.100.1, {SHARED_ADDRESS}, 192.0.2.9", SHARED_ADDRESS),
        (1, f"{SHARED_ADDRESS}:51234", SHARED_ADDRESS),
        (1, "[2001:db8::1]:51234", "2001:db8::1"),
        (1, "2001:DB8:0::1", "2001:db8::1"),
        (1, "unknown", "127.0.0.1"),
        (1, "", "127.0.0.1"),
    ],
)
def test_client_address_comes_from_trusted_proxy(rf, settings, proxy_count, forwarded_for, address):
    settings.WIXLIB_PROXIES = proxy_count
    assert get_client_ip(rf.get("/", headers={"X-Forwarded-For": forwarded_for})) == address


def test_login_over_https_sets_security_headers(https_settings, researcher):
    assert make_client(scheme="http").get("/admin/")["Location"] == f"{SITE_URL}/admin/"
    assert make_client().get("/admin/login/", headers={"Host": "other.example.org"}).status_code == 400

    response = log_in(make_client(), "researcher")
    assert (response.status_code, response.cookies["sessionid"]["secure"]) == (302, True)
    assert response["Strict-Transport-Security"].startswith("max-age=31536000")
    assert "default-src 'self'" in response["Content-Security-Policy"]
    assert "unsafe" not in response["Content-Security-Policy"]


def test_lockout_applies_to_username_and_client_address(https_settings, researcher, outsider):
    for number in range(8):
        log_in(make_client(f"198.51.100.{number}, {SHARED_ADDRESS}"), "researcher", "wrong")

    assert log_in(make_client(), "researcher").status_code == 429
    assert log_in(make_client(), "outsider").status_code == 302
    assert log_in(make_client("192.0.2.7"), "researcher").status_code == 302


def test_throttle_applies_per_participant_not_per_address(study, monkeypatch):
    monkeypatch.setattr(authentication, "monotonic", lambda: 0)  # frozen clock
    update_study(study, places=31)
    throttled, *others = [DrawingSession.start(study) for _ in range(31)]

    assert 429 in {throttled.score([LEFT_BOX]).status_code for _ in range(160)}
    assert {participant.score([LEFT_BOX]).status_code for participant in others for _ in range(6)} == {200}
