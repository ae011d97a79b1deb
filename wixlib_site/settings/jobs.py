import re
import ssl
from urllib.parse import urlsplit

from wixlib_site.settings import environment
from wixlib_site.settings.base import WIXLIB_HOME

# A job step is reassigned if its worker has not renewed the lease for this long.
WIXLIB_LEASE_SECONDS = environment.get_integer("WIXLIB_LEASE_SECONDS", 60, minimum=2)
WIXLIB_SWEEP_SECONDS = WIXLIB_LEASE_SECONDS / 4

WIXLIB_REDIS_URL = environment.get_url("WIXLIB_REDIS_URL", ("redis", "rediss"), "redis://host:6379/0")
if not re.fullmatch(r"(/\d*)?", urlsplit(WIXLIB_REDIS_URL).path):
    environment.reject_setting(
        "WIXLIB_REDIS_URL", "must end with a database number, like redis://host:6379/0"
    )

if WIXLIB_REDIS_URL:
    CELERY_BROKER_URL = WIXLIB_REDIS_URL
    if WIXLIB_REDIS_URL.startswith("rediss:"):
        CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # Kombu's default is CERT_NONE
    # Publishing fails fast when the broker is down, and the sweep resends the message.
    CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, object] = {
        "socket_connect_timeout": 1,
        "socket_timeout": 5,
        "socket_keepalive": True,
        "max_retries": 0,
        # Disables the visibility timeout. With Kombu's default, a worker whose task ends while Redis is
        # down never consumes another message.
        "ack_emulation": False,
    }
    # Otherwise a busy worker prefetches a message while another is idle. Tasks are idempotent.
    CELERY_TASK_ACKS_LATE = True
    CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False
else:
    CELERY_BROKER_TRANSPORT = "wixlib_site.filesystem_transport:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"directory": str(WIXLIB_HOME / "broker")}

CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_PUBLISH_RETRY = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_DEFAULT_QUEUE = "payments"
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_LOST_WAIT = 0.1  # a pool process exits when its job is cancelled, and sends no result
CELERY_WORKER_PROC_ALIVE_TIMEOUT = 60
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"  # in memory: the default scheduler writes a pickle file
CELERY_BEAT_SCHEDULE = {
    name: {"task": task, "schedule": interval_seconds, "options": {"expires": 4 * interval_seconds}}
    for name, task, interval_seconds in [
        ("sweep jobs", "models_app.tasks.sweep_jobs", WIXLIB_SWEEP_SECONDS),
        ("expire visits", "crowd.tasks.expire_visits", 30),
        ("request scores", "crowd.tasks.request_scores", 30),
        ("reconcile payments", "crowd.tasks.reconcile_payments", 30),
    ]
}
