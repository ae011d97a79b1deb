"""Creating, changing and deleting datasets. The jobs that these functions start are in `imports`."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from django.contrib.auth.models import User
from django.core.files import File
from django.db import transaction
from django.dispatch import Signal

from models_app.errors import ConflictError
from models_app.jobs.kinds import CHECK_TARGET, IMPORT_DATASET, SAVE_FILLED
from models_app.jobs.states import end_job
from models_app.models import Dataset, Experiment, Job
from models_app.permissions import require_owner
from models_app.services.cleanup import delete_jobs, delete_unreferenced_files
from models_app.storage import delete_files_on_commit, save_atomically
from wixlib.errors import InputError
lazy from models_app.selectors.datasets import describe_dependents, get_source_dataset, require_columns

# Help texts, by field name, for the forms and the API.
READ_OPTION_HELP = {
    "header": "Whether the first row contains the column names.",
    "separator": "The field delimiter: one character, “tab” or “space”.",
    "decimal": "The decimal mark.",
    "day_first": "Whether 01/02/2024 is 1 February.",
    "encoding": "The text encoding, such as cp1252.",
    "sheet": "The sheet of a workbook, the member of a zip archive, or the data frame of an RData file.",
    "skip_rows": "The number of lines before the table.",
    "missing": "Additional strings that denote a missing value.",
    "not_missing": "Strings such as NA or null that are values here, not missing values.",
}
EXTRA_FILE_HELP = {
    "test_file": "A second table, used as the held-out rows. Without one, some rows are held out.",
    "target_file": "The target, one value per line, if it is not in the table.",
    "test_target_file": "The test file's target, if it is in a separate file.",
    "labels_file": "The XML file that names a Mulan table's label columns.",
}
MAX_SKIP_ROWS = 1_000_000

# Sent with `dataset` and `user`, inside the transaction that gives a dataset its new table.
table_replaced = Signal()


def select_read_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the read options that are set in validated input. The reader detects the rest."""
    return {name: values[name] for name in READ_OPTION_HELP if values.get(name) not in (None, "", [])}


def select_files(values: Mapping[str, Any]) -> dict[str, File]:
    return {role: values[role] for role in ("file", *EXTRA_FILE_HELP) if values.get(role)}


def upload_dataset(
    owner: Any, files: Mapping[str, File], *, name: str = "", options: Mapping[str, Any] | None = None
) -> Dataset:
    """`files` is keyed by role, with the table as "file". `options` are fields of `ReadOptions`."""
    uploads = _save_uploads(files)
    name = name or PurePath(re.sub(r"\.(gz|bz2|xz|zip)$", "", uploads["file"]["name"])).stem[:200] or "Table"
    with transaction.atomic():
        dataset = Dataset.objects.create(name=name, owner=owner, uploads=uploads)
        _start_import(dataset, owner, options or {})
    return dataset


def reimport_dataset(
    dataset: Dataset,
    user: Any,
    options: Mapping[str, Any],
    files: Mapping[str, File],
    removed_roles: Iterable[str] = (),
) -> None:
    """Read the uploads with other options or extra files. The current table stays until that succeeds."""
    require_mutable(dataset)
    if not dataset.uploads:
        raise ConflictError("This dataset was not uploaded, so it has no file to read again.")
    # These options can change the columns, to which the corrected kinds would then not apply.
    has_same_columns = all(
        options.get(key) == dataset.options.get(key) for key in ("header", "separator", "sheet", "skip_rows")
    )
    options = {"kinds": dataset.options.get("kinds", {}) if has_same_columns else {}, **options}
    new_uploads = _save_uploads(files)
    with transaction.atomic():
        uploads = Dataset.objects.select_for_update().get(pk=dataset.pk).uploads
        old_files = [uploads.pop(role)["stored"] for role in {*removed_roles, *new_uploads} & uploads.keys()]
        dataset.uploads = uploads | new_uploads
        dataset.save(update_fields=["uploads"])
        _start_import(dataset, user, options)
        delete_files_on_commit(*old_files)


@transaction.atomic
def set_column_kinds(dataset: Dataset, user: Any, kinds: Mapping[str, str]) -> None:
    """Import the file again, because a column that was parsed as numbers has lost its leading zeros."""
    require_mutable(dataset)
    require_columns(dataset, kinds)
    options = dataset.job.arguments["options"] if dataset.job and dataset.job.is_active else dataset.options
    _start_import(dataset, user, {**options, "kinds": {**options.get("kinds", {}), **kinds}})


def require_mutable(dataset: Dataset) -> None:
    if dataset.source_id:
        raise ConflictError("A filled copy cannot be changed. Change its source, and fill it again.")
    if dataset.filled_copies.exists():
        raise ConflictError("A filled copy was made from this table. Delete the copy first.")


@transaction.atomic
def start_target_check(dataset: Dataset, user: Any, target: str, positive: str = "") -> Job:
    require_columns(dataset, [target])
    title = f"Check “{target[:100]}” as the target"
    dataset.target_job = CHECK_TARGET.start(title, user, dataset, target=target, positive=positive)
    dataset.save(update_fields=["target_job"])
    return dataset.target_job


@transaction.atomic
def create_filled_copy(experiment: Experiment, user: Any) -> Dataset:
    """Save an imputation experiment's filled table as a dataset that refers to its source."""
    if experiment.kind != Experiment.Kind.IMPUTATION or not experiment.report:
        raise ConflictError("Only a finished missing-value experiment has a filled table.")
    source = get_source_dataset(experiment.dataset)
    if source.data_hash != experiment.data_hash or source.state != "ready":
        raise ConflictError("The dataset has been read again since this experiment. Start a new experiment.")
    method = experiment.report["summary"]["method"]
    # The copy holds the same rows, so it has the same owner and sharing.
    copy = Dataset.objects.create(
        name=f"{source.name[:160]}, filled ({method})",
        owner=experiment.dataset.owner,
        source=source,
        filled_by=method,
        labels=source.labels,
    )
    copy.shared_with.set(experiment.dataset.shared_with.all())
    copy.job = SAVE_FILLED.start(f"Save {copy.name}", user, copy, experiment_id=experiment.pk)
    copy.save(update_fields=["job"])
    return copy


def rename_dataset(dataset: Dataset, name: str) -> None:
    dataset.name = name
    dataset.save(update_fields=["name"])


def share_dataset(dataset: Dataset, user: Any, usernames: Iterable[str]) -> None:
    """Replace the set of researchers who can access the dataset, its studies and its experiments."""
    require_owner(user, dataset, "share it")
    requested_names = set(usernames) - {dataset.owner.get_username()}
    users = list(User.objects.filter(username__in=requested_names, is_staff=True))
    if unknown_names := requested_names - {user.username for user in users}:
        raise InputError(
            f"There is no researcher called “{min(unknown_names)}”. An administrator can add one."
        )
    dataset.shared_with.set(users)


@transaction.atomic
def delete_dataset(dataset: Dataset, user: Any) -> None:
    require_owner(user, dataset, "delete it")
    dataset = Dataset.objects.select_for_update().filter(pk=dataset.pk).first() or dataset
    if dependents := describe_dependents(dataset):
        raise ConflictError(f"“{dataset.name}” cannot be deleted while it has {dependents}.")
    upload_files = [upload["stored"] for upload in dataset.uploads.values()]
    delete_jobs(dataset.jobs.all())
    delete_unreferenced_files(dataset.pk, [dataset.table_file, dataset.test_file, *upload_files])
    dataset.delete()


def _start_import(dataset: Dataset, user: Any, options: Mapping[str, Any]) -> None:
    if dataset.job:
        end_job(dataset.job, Job.State.CANCELLED)
    dataset.job = IMPORT_DATASET.start(f"Read {dataset.name}", user, dataset, options=dict(options))
    dataset.save(update_fields=["job"])


def _save_uploads(files: Mapping[str, File]) -> dict[str, dict[str, str]]:
    with save_atomically("uploads") as save:
        return {
            role: {"name": PurePath(file.name or role).name, "stored": save(file)}
            for role, file in files.items()
        }
