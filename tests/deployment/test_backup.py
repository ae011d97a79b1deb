"""Backup of a SQLite site under participant traffic, and restores of that backup."""

import json
import os
from contextlib import closing
from types import SimpleNamespace
from zipfile import ZipFile

import pytest

from tests.deployment.traffic import generate_traffic, make_participant
from tests.support.participant_client import ParticipantClient, make_grid_boxes
from tests.support.researcher_client import ResearcherClient
from tests.support.servers import Postgres
from tests.support.site import Site, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

CREATE_STUDY_SCRIPT = """
from django.contrib.auth.models import User
from tests.support.researcher_client import make_in_process_client
researcher = make_in_process_client(User.objects.create_user("researcher", is_staff=True))
study = researcher.launch_paid_study(researcher.upload_dataset())
print(researcher.client.headers["Authorization"].split()[1], study["id"], study["link"].partition("/s/")[2])
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory, pytestconfig):
    directory = tmp_path_factory.mktemp("source")
    site = Site(
        directory / "home", start_worker=False, create_user=False, PYTHONPATH=str(pytestconfig.rootpath)
    )
    with site:
        token, study, key = site.run_python(CREATE_STUDY_SCRIPT).split()
        with closing(make_participant(f"{site.url}/s/{key}")) as active_participant:
            active_participant.join()
            active_participant.begin()
            active_participant.save(make_grid_boxes(active_participant.screen["board"]["plot"], 2))
            active_participant.refresh_screen()
        with generate_traffic(f"{site.url}/s/{key}") as codes:
            before = list(codes)
            site.run_command("backup", str(directory / "backup.zip"))
            assert len(codes) > len(before)
    backup = directory / "backup.zip"
    return SimpleNamespace(
        site=site,
        backup=backup,
        token=token,
        study=study,
        key=key,
        codes=before,
        active_participant=active_participant,
    )


def read_members(backup):
    with ZipFile(backup) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_rows(members, table):
    names, *rows = map(json.loads, members[f"tables/{table}"].splitlines())
    return [dict(zip(names, row, strict=True)) for row in rows]


def get_error_output(site, *arguments):
    return site.run_command(*arguments, expected_status=2)


def test_backup_is_consistent_and_private(source):
    members = read_members(source.backup)
    finished = {row["id"]: row["code"] for row in read_rows(members, "crowd.visit") if row["code"]}
    assert set(source.codes) <= set(finished.values())
    assert sorted(row["visit_id"] for row in read_rows(members, "crowd.payment")) == sorted(finished)
    submitted = [row["phi_id"] for row in read_rows(members, "crowd.drawingtask") if row["phi_id"]]
    assert sorted(submitted) == [row["id"] for row in read_rows(members, "models_app.phi")]
    assert source.backup.stat().st_mode & 0o077 == 0


@pytest.mark.services
def test_sqlite_backup_restores_to_postgres_and_site_continues(source, tmp_path):
    with Postgres() as postgres:
        target = Site(
            tmp_path / "home", start_worker=False, create_user=False, WIXLIB_DATABASE_URL=postgres.url
        )
        assert "payments are now “in doubt”" in target.run_command("restore", str(source.backup))
        target.run_command("backup", str(tmp_path / "again.zip"))
        original, restored = read_members(source.backup), read_members(tmp_path / "again.zip")
        assert original.keys() == restored.keys()
        tables = [name.removeprefix("tables/") for name in original if name.startswith("tables/")]
        assert [table for table in tables if read_rows(original, table) != read_rows(restored, table)] == [
            "crowd.payment"
        ]
        assert all(
            original[name] == restored[name] for name in original if name.startswith(("files/", "secret-key"))
        )

        with (
            target,
            ResearcherClient(target.url, source.token) as researcher,
            closing(ParticipantClient(target.url)) as returning,
        ):
            returning.token = source.active_participant.token
            returning.refresh_screen()
            assert returning.task["boxes"] == source.active_participant.task["boxes"]
            while returning.screen["task"]:
                returning.complete_task()
            new_codes = [
                returning.screen["ending"]["code"],
                make_participant(f"{target.url}/s/{source.key}").complete_visit(),
            ]
            verdicts = researcher.check_codes(source.study, [*new_codes, source.codes[0]])
            assert verdicts == ["valid", "valid", "doubt"]


def test_killed_backup_leaves_no_file(source, tmp_path):
    """A stored file is replaced by a pipe, so the command blocks after it has dumped the tables."""
    member = next(name for name in read_members(source.backup) if name.startswith("files/"))
    stored_path = source.site.home / member
    original_path = stored_path.rename(stored_path.with_name("original"))
    os.mkfifo(stored_path)
    process = source.site.start_command("backup", str(tmp_path / "backup.zip"))
    try:
        wait_until(lambda: list(tmp_path.glob("*/crowd.payment")), description="the table dumps")
    finally:
        process.kill()
        process.wait()
        original_path.replace(stored_path)
    wait_until(lambda: not list(tmp_path.iterdir()), 20, "the temporary directory to be removed")


def test_backup_and_restore_never_overwrite(source):
    content = source.backup.read_bytes()
    assert "already exists" in get_error_output(source.site, "backup", source.backup)
    assert "nothing was changed" in get_error_output(source.site, "restore", source.backup)
    assert source.backup.read_bytes() == content


def test_restore_rejects_invalid_backups_then_accepts_valid_one(source, tmp_path):
    site, members, invalid_path = (
        Site(tmp_path / "home"),
        read_members(source.backup),
        tmp_path / "invalid.zip",
    )

    def restore_modified_backup(changes):
        with ZipFile(invalid_path, "w") as archive:
            for name, content in (members | changes).items():
                archive.writestr(name, content)
        return get_error_output(site, "restore", invalid_path)

    invalid_path.write_bytes(source.backup.read_bytes()[:-100])
    assert "not a valid Wixlib backup" in get_error_output(site, "restore", invalid_path)
    newer = members["manifest.json"].replace(b"0001_initial", b"0099_later")
    assert "from a newer Wixlib" in restore_modified_backup({"manifest.json": newer})
    truncated = members["tables/crowd.payment"].splitlines(keepends=True)[:-1]
    assert (
        f"crowd.payment has {len(truncated) - 1} rows, expected {len(truncated)}"
        in restore_modified_backup({"tables/crowd.payment": b"".join(truncated)})
    )

    site.environment["WIXLIB_SECRET_KEY"] = "0123456789abcdef" * 4
    assert "--keep-key" in get_error_output(site, "restore", source.backup)
    assert site.run_command("restore", "--keep-key", str(source.backup)).startswith("Restored")
