"""Start export and import jobs. The web process needs only this module, not the archive format."""

from typing import Any

from django.core.files import File
from django.db import transaction
from django.http import StreamingHttpResponse

from crowd.job_kinds import EXPORT_STUDY, IMPORT_STUDY
from crowd.models import Study
from crowd.services.study_states import lock_study
from models_app.downloads import create_download_response
from models_app.errors import ConflictError
from models_app.models import Job
from models_app.selectors.problems import require_prepared
from models_app.storage import open_file, save_upload


@transaction.atomic
def start_export(study: Study, user: Any, *, all_columns: bool = False) -> Job:
    lock_study(study)
    require_prepared(study.problem)
    job = EXPORT_STUDY.start(
        f"Archive {study}", user, study.problem.dataset, study_id=study.pk, all_columns=all_columns
    )
    study.archive_job = job
    study.save(update_fields=["archive_job"])
    return job


def download_archive(study: Study) -> StreamingHttpResponse:
    if not study.archive_job or study.archive_job.state != Job.State.DONE:
        raise ConflictError(
            "This study has no finished archive. Start an export and wait for its job to end."
        )
    return create_download_response(open_file(study.archive_file), "archive.zip", prefix=study.name)


def start_import(file: File, user: Any) -> Job:
    return IMPORT_STUDY.start(f"Import the study in {file.name}", user, None, upload=save_upload(file))
