"""Serves static files under a content hash, so that browsers can cache them indefinitely.

The hash is a directory in the URL, not part of the file name, so it also covers relative ES module imports.
"""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.contrib.staticfiles.storage import StaticFilesStorage
from django.http import HttpRequest
from whitenoise.middleware import WhiteNoiseMiddleware

URL_PREFIX = "/assets/"


@cache
def get_fingerprint() -> str:
    paths = {
        name: storage.path(name)
        for finder in finders.get_finders()
        for name, storage in finder.list(["*.map"])
    }
    digest = hashlib.sha256()
    for name, path in sorted(paths.items()):
        digest.update(name.encode() + Path(path).read_bytes())
    return digest.hexdigest()[:12]


class FingerprintedStorage(StaticFilesStorage):
    def __init__(self) -> None:
        super().__init__(base_url=f"{URL_PREFIX}{get_fingerprint()}/")


class AssetMiddleware(WhiteNoiseMiddleware):
    def __call__(self, request: HttpRequest) -> Any:
        if request.path_info.startswith(URL_PREFIX):
            requested_fingerprint, _, name = request.path_info.removeprefix(URL_PREFIX).partition("/")
            if file := self.files.get(self.static_prefix + name):
                response = self.serve(file, request)
                # During an upgrade, one release's file must not be cached under another's hash.
                is_current = requested_fingerprint == get_fingerprint()
                response["Cache-Control"] = (
                    "public, max-age=31536000, immutable" if is_current else "no-store"
                )
                return response
        return super().__call__(request)
