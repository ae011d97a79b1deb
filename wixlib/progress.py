"""The progress callback. It is outside `wixlib.experiments` because `wixlib.tables` uses it too."""

from collections.abc import Callable

ProgressCallback = Callable[[float, str], None]
"""Called with the completed fraction of the work, in [0, 1], and a status message."""


def ignore_progress(fraction: float, status_message: str) -> None:
    """The default progress callback."""
