"""Fixtures for tests of the dashboard and the API. Import them into a conftest.py or a test module."""

from unittest.mock import Mock

import pytest

from tests.support.sample_objects import make_sample_objects


@pytest.fixture
def signed_in(client, researcher):
    client.force_login(researcher)
    return client


@pytest.fixture
def stored_files(settings, tmp_path):
    """Isolate the file storage, and return a function that lists its files."""
    storage = {**settings.STORAGES["default"], "OPTIONS": {"location": tmp_path}}
    settings.STORAGES = {**settings.STORAGES, "default": storage}
    return lambda: {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}


@pytest.fixture
def sample_objects(researcher, monkeypatch):
    """Also fails the test on any network connection: no page may depend on a recruiting platform."""
    getaddrinfo = Mock(side_effect=ConnectionRefusedError)
    monkeypatch.setattr("socket.getaddrinfo", getaddrinfo)
    yield make_sample_objects(researcher)
    getaddrinfo.assert_not_called()
