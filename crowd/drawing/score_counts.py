"""Score requests per task, buffered in each web process so that scoring does not write the database."""

import threading
from collections import OrderedDict

BATCH_SIZE = 50
MAX_BUFFERED_TASKS = 10_000

type TaskKey = tuple[str, int]  # the visit's key and the task's ID in the drawing API

_counts: OrderedDict[TaskKey, int] = OrderedDict()  # least recently used first
_lock = threading.Lock()


def buffer_score_count(key: TaskKey, count: int = 1) -> None:
    with _lock:
        _counts[key] = _counts.pop(key, 0) + count
        if len(_counts) > MAX_BUFFERED_TASKS:
            _counts.popitem(last=False)


def is_last_in_batch(key: TaskKey) -> bool:
    """Return whether the next request fills the task's batch."""
    return _counts.get(key, 0) + 1 >= BATCH_SIZE


def pop_score_count(key: TaskKey) -> int:
    with _lock:
        return _counts.pop(key, 0)
