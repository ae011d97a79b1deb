"""File storage. Each file is written once under a random name, so the name is a valid cache key."""

import errno
import logging
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage
from django.db import transaction

from models_app.temp_directories import create_temp_directory

logger = logging.getLogger(__name__)

STORED_NAME_PATTERN = re.compile(r"\b[a-z_-]{1,30}/[0-9a-f]{32}")

type Content = bytes | IO[bytes]


class StorageUnavailableError(OSError):
    """The disk or the S3 bucket failed. A missing file raises FileNotFoundError instead."""


@contextmanager
def translate_storage_errors() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError, StorageUnavailableError:
        raise
    except OSError as error:
        raise StorageUnavailableError(error.errno, error.strerror or type(error).__name__) from error
    except Exception as error:
        # Checks the module name so that a site without S3 never imports boto3.
        if type(error).__module__.startswith(("boto", "s3transfer")):
            raise StorageUnavailableError(errno.EIO, f"S3: {type(error).__name__}") from error
        raise


def save_file(directory: str, content: Content) -> str:
    return save_file_as(f"{directory}/{uuid.uuid4().hex}", content)


def save_upload(file: File) -> str:
    if not isinstance(default_storage, FileSystemStorage):
        return save_file("uploads", file)
    # A process that is killed during the copy must not leave a partial file in the storage.
    name = f"uploads/{uuid.uuid4().hex}"
    path = Path(default_storage.path(name))
    with translate_storage_errors():
        path.parent.mkdir(parents=True, exist_ok=True)
        with create_temp_directory(path.parent) as directory:
            Path(default_storage.path(save_file_as(f"uploads/{directory.name}/file", file))).rename(path)
        sync_file(path)
    return name


@contextmanager
def save_atomically(directory: str) -> Iterator[Callable[[Content], str]]:
    """Yield a save function. If the block raises, delete its files, so that retries do not fill the disk."""
    names: list[str] = []

    def save(content: Content) -> str:
        names.append(save_file(directory, content))
        return names[-1]

    try:
        yield save
    except Exception:
        delete_files(*names)
        raise


def save_file_as(name: str, content: Content) -> str:
    file = ContentFile(content) if isinstance(content, bytes) else File(content)
    with translate_storage_errors():
        if not isinstance(default_storage, FileSystemStorage):
            return default_storage.save(name, file)
        try:
            sync_file(Path(default_storage.path(default_storage.save(name, file))))
        except OSError:
            delete_files(name)  # a partial file would keep the disk full
            raise
    return name


def sync_file(path: Path) -> None:
    """Fsync the file and its directory, so that a committed row never refers to a lost file."""
    for target in (path, path.parent):
        descriptor = os.open(target, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def open_file(name: str) -> IO[bytes]:
    with translate_storage_errors():
        return default_storage.open(name)


def read_file(name: str) -> bytes:
    with translate_storage_errors(), default_storage.open(name) as file:
        return file.read()


def delete_files(*names: str) -> None:
    """Log errors instead of raising them, since an orphaned file only wastes space."""
    try:
        with translate_storage_errors():
            for name in filter(None, names):
                default_storage.delete(name)
    except OSError:
        logger.exception("A stored file could not be deleted")


def delete_files_on_commit(*names: str) -> None:
    transaction.on_commit(partial(delete_files, *names), robust=True)
