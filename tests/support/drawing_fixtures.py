"""Fixtures shared by the API and browser tests of the drawing task."""

import random
from types import SimpleNamespace

import pytest

from crowd.services import drawing_tasks
from tests.support.drawing import DrawingSession, update_study


@pytest.fixture(autouse=True)
def seed_tasks(monkeypatch):
    monkeypatch.setattr(drawing_tasks, "secrets", SimpleNamespace(randbits=random.Random(0).getrandbits))


@pytest.fixture
def session(study):
    """A participant on the first of two plots."""
    update_study(study, plots_per_visit=2)
    return DrawingSession.start(study)
