"""Receiving uploads. The size and the user are checked before the request body is read."""

from tempfile import TemporaryFile
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import RequestDataTooBig
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler

from models_app.permissions import is_researcher
from wixlib.tables.limits import MAX_BYTES

MAX_FORM_BYTES = 2**20  # allowance for the non-file fields
MAX_UPLOAD_BYTES = MAX_BYTES + MAX_FORM_BYTES
TOO_LARGE_MESSAGE = (
    f"An upload may have {MAX_BYTES / 2**30:g} GB at most. Compress the file, or send fewer rows."
)


class UploadTooLargeError(RequestDataTooBig):
    """Unlike its base class, has a message that is shown to the user."""


class UploadHandler(FileUploadHandler):
    """Writes to a temporary file without a name, which a killed process cannot leave behind."""

    received_bytes = 0

    def handle_raw_input(self, input_data: Any, META: Any, content_length: int, *args: Any) -> None:
        if content_length > MAX_UPLOAD_BYTES:
            raise UploadTooLargeError(TOO_LARGE_MESSAGE)
        # The CSRF middleware reads the body before any view authenticates the user.
        if content_length > MAX_FORM_BYTES and not is_researcher(
            getattr(self.request, "user", AnonymousUser())
        ):
            raise UploadTooLargeError("Sign in before you upload a file.")

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self.file = TemporaryFile()  # noqa: SIM115 - Django closes it with the request

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.received_bytes += len(raw_data)
        if self.received_bytes > MAX_BYTES:
            self.file.close()
            raise UploadTooLargeError(TOO_LARGE_MESSAGE)
        self.file.write(raw_data)

    def file_complete(self, file_size: int) -> UploadedFile:
        self.file.seek(0)
        return UploadedFile(self.file, self.file_name, self.content_type, file_size, self.charset)
