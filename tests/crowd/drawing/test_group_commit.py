import errno
import os
from functools import partial
from pathlib import Path

import pytest
from django.contrib.auth.models import Group
from django.db import connection

from crowd.services.drawing_tasks import submit_task
from models_app.group_commit import group_commits
from tests.support.drawing import DrawingSession
from tests.support.studies import save_drawing, start_visit

FULL, NORMAL = 2, 1

pytestmark = pytest.mark.django_db(transaction=True)


def read_pragma(name):
    with connection.cursor() as cursor:
        return cursor.execute(f"PRAGMA {name}").fetchone()[0]


@pytest.fixture
def synced_inodes(monkeypatch):
    if connection.vendor != "sqlite" or read_pragma("journal_mode") != "wal":
        pytest.skip("the database has no write-ahead log")
    inodes = []
    monkeypatch.setattr(os, "fsync", lambda file: inodes.append(os.fstat(file.fileno()).st_ino))
    return inodes


def get_log_inode():
    return Path(f"{connection.settings_dict['NAME']}-wal").stat().st_ino


def test_log_is_synced_once_after_the_commits(synced_inodes):
    with group_commits():
        Group.objects.create(name="first")
        Group.objects.create(name="second")
        assert (read_pragma("synchronous"), synced_inodes) == (NORMAL, [])
    assert (read_pragma("synchronous"), synced_inodes) == (FULL, [get_log_inode()])


def test_error_restores_synchronous_commits(synced_inodes):
    with pytest.raises(ValueError, match="in the block"), group_commits():
        raise ValueError("in the block")
    assert read_pragma("synchronous") == FULL


def test_submit_syncs_the_log_before_it_returns(study, synced_inodes):
    visit = start_visit(study)
    submit_task(visit.key, *save_drawing(visit), 1)
    assert synced_inodes == [get_log_inode()]


def test_resent_save_is_not_acknowledged_until_the_log_is_synced(study, synced_inodes, monkeypatch):
    def fail_to_sync(file):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    save = partial(DrawingSession.start(study).save, [], base=0)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_to_sync)
        assert [save().status_code, save().status_code] == [503, 503]
    assert (save().json(), synced_inodes) == ({"revision": 1}, [get_log_inode()])
