import errno

import pytest
from django.conf import settings

from models_app import storage
from models_app.models import Experiment, Job
from models_app.services.imports import save_tables
from models_app.services.problems import save_split
from models_app.services.reports import save_report
from tests.support.factories import make_churn_frame
from wixlib.experiments import Report
from wixlib.tables import Table, split_table

WRITERS = {
    "tables": lambda table: save_tables(table, table),
    "split": lambda table: save_split(split_table(table, "churn"), b""),
    "report": lambda table: save_report(
        Job(experiment=Experiment()), Report({}, files={"a": table.to_parquet, "b": table.to_parquet})
    ),
}


def list_stored_files():
    return set((settings.WIXLIB_HOME / "files").glob("*/*"))


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_partial_save_on_full_disk_leaves_no_files(write, monkeypatch):
    before = list_stored_files()

    def sync_file(path):
        if len(list_stored_files() - before) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(storage, "sync_file", sync_file)
    with pytest.raises(storage.StorageUnavailableError, match="No space"):
        write(Table.from_frame(make_churn_frame(200)))
    assert list_stored_files() == before
