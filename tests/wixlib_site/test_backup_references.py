"""The backup's declaration of stored files, checked against the files that the site really writes."""

import json
from zipfile import ZipFile

import pytest
from django.apps import apps
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command

from models_app.models import Dataset
from tests.stored.snapshot import RELEASES
from tests.support.researcher_client import make_in_process_client
from tests.support.site import Site
from wixlib_site.backup.references import FILE_COLUMNS

RELEASE = RELEASES / "0.1.0"


def list_backed_up_files(path):
    with ZipFile(path) as archive:
        assert json.loads(archive.read("manifest.json"))["absent"] == []
        return {name.removeprefix("files/") for name in archive.namelist() if name.startswith("files/")}


def list_stored_files(directory):
    return {str(path.relative_to(directory)) for path in directory.glob("*/*")}


@pytest.fixture
def storage_directory(transactional_db, settings, tmp_path):
    storage = settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path / "files"}}
    settings.STORAGES = settings.STORAGES | {"default": storage}
    return tmp_path / "files"


def test_file_columns_include_every_file_field():
    for model in apps.get_models():
        columns = {field.name for field in model._meta.concrete_fields if field.name.endswith("_file")}
        assert columns <= set(FILE_COLUMNS.get(model._meta.label_lower, [])), model


@pytest.mark.slow
def test_backup_includes_every_stored_file_around_an_archive_import(storage_directory, researcher, tmp_path):
    def assert_backup_is_complete(name):
        call_command("backup", tmp_path / name)
        assert list_backed_up_files(tmp_path / name) == list_stored_files(storage_directory) != set()

    with make_in_process_client(researcher) as api:
        api.request("POST", "studies/import/", files={"file": (RELEASE / "archive.zip").read_bytes()})
        assert_backup_is_complete("import-queued.zip")
        api.run_pending_jobs()
        assert_backup_is_complete("import-done.zip")

        [experiment] = api.get_json("experiments/")["results"]
        rows = {"file": ("new.csv", (RELEASE / "new.csv").read_bytes())}
        api.request("POST", "predictions/", data={"experiment": experiment["id"]}, files=rows)
        assert_backup_is_complete("prediction-queued.zip")
        api.run_pending_jobs()
        assert_backup_is_complete("prediction-done.zip")


@pytest.mark.slow
def test_backup_of_unmigrated_release_includes_every_stored_file(tmp_path):
    with ZipFile(RELEASE / "home.zip") as home:
        home.extractall(tmp_path)
    Site(tmp_path).run_command("backup", tmp_path / "backup.zip")
    assert list_backed_up_files(tmp_path / "backup.zip") == list_stored_files(tmp_path / "files")


def test_backup_ignores_user_text_that_resembles_a_file_name(storage_directory, dataset, tmp_path):
    Dataset.objects.update(name="uploads/" + "0" * 32)
    call_command("backup", tmp_path / "backup.zip")
    assert list_backed_up_files(tmp_path / "backup.zip") == list_stored_files(storage_directory)


def test_backup_reports_a_missing_file(storage_directory, dataset, tmp_path):
    default_storage.delete(dataset.table_file)
    with pytest.raises(CommandError, match=dataset.table_file) as exc_info:
        call_command("backup", tmp_path / "backup.zip")
    assert exc_info.value.returncode == 1
    assert (tmp_path / "backup.zip").exists()
