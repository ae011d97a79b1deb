import logging
import os
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from celery import Celery, bootsteps, signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning, WorkerLostError

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "wixlib_site.settings")

_module_search_path = sys.path.copy()
app = Celery("wixlib")
sys.path[:] = _module_search_path  # Celery prepends the working directory, whose files would shadow modules
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()  # otherwise request threads get Celery's default app


@signals.setup_logging.connect
def preserve_django_logging(**kwargs: Any) -> None:
    """Celery does not configure logging if this signal has a receiver."""


@signals.celeryd_init.connect
def configure_warnings(**kwargs: Any) -> None:
    logging.captureWarnings(True)
    logging.getLogger("celery.worker.request").addFilter(downgrade_lost_task_error)
    # These recommend --uid, which `wixlib worker` lacks, and a setting that is already set.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)


def downgrade_lost_task_error(record: logging.LogRecord) -> bool:
    """A pool process exits on purpose to cancel a job. The pool itself logs an abnormal exit as an error."""
    if record.exc_info and record.exc_info[0] is WorkerLostError:
        record.msg, record.args = "A pool process exited during a task, as it does on Cancel", ()
        record.levelno, record.levelname, record.exc_info = logging.WARNING, "WARNING", None
    return True


def touch_heartbeat_file(**kwargs: Any) -> None:
    """A container's health check reads this file's modification time."""
    if path := os.environ.get("WIXLIB_ALIVE_FILE"):
        with suppress(OSError):
            Path(path).touch()


class HeartbeatStep(bootsteps.StartStopStep):
    """Runs only while the worker is connected to its broker."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    timer_entry: Any = None

    def start(self, parent: Any) -> None:
        touch_heartbeat_file()
        self.timer_entry = parent.timer.call_repeatedly(10, touch_heartbeat_file)

    def stop(self, parent: Any) -> None:
        if self.timer_entry:
            self.timer_entry.cancel()


class PoolMaintenanceStep(bootsteps.StartStopStep):
    """Until the pool notices that a process exited, its message counts towards the prefetch limit."""

    requires = ("celery.worker.components:Pool",)

    def register_with_event_loop(self, worker: Any, hub: Any) -> None:
        hub.call_repeatedly(0.5, worker.pool.maintain_pool)  # Celery's own interval is 5 s


@signals.beat_init.connect
def enable_scheduler_heartbeat(**kwargs: Any) -> None:
    signals.after_task_publish.connect(touch_heartbeat_file)


app.steps["consumer"].add(HeartbeatStep)
app.steps["worker"].add(PoolMaintenanceStep)
