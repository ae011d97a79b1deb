import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.deployment.chaos.probe import Probe
from tests.support.deployment import Deployment
from tests.support.factories import make_churn_frame
from tests.support.servers import Postgres, Redis
from tests.support.site import wait_until

# With 100 models on 2,000 rows, each fold of a drawn arm is a separate step.
MODEL_COUNT, ROW_COUNT = 100, 3000
GRID = {"learning_rate": [0.3], "max_depth": [2, 5], "n_estimators": [10, 20]}
COMPARISON = {"arms": ["raw_all", "soft"], "search": "grid", "grid": GRID}


@contextmanager
def mount_small_disk(directory):
    command = ["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", directory]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a tmpfs requires root on Linux")
    try:
        yield directory
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)


@pytest.fixture(scope="module", params=["default", "production"])
def site(request, tmp_path_factory):
    """A site with two training workers. `site.baseline` is an experiment that ran with no faults."""
    probe = Probe(tmp_path_factory.mktemp("probe"))
    probe.set_patterns()
    with ExitStack() as stack:
        home = stack.enter_context(mount_small_disk(tmp_path_factory.mktemp("home")))
        servers = [Postgres(), Redis()] if request.param == "production" else []
        site = Deployment(home, *map(stack.enter_context, servers), WIXLIB_LEASE_SECONDS="4")
        stack.enter_context(probe.attach(site))
        site.probe = probe
        site.start_command("worker", "--concurrency", "1")
        site.dataset = site.upload_dataset(make_churn_frame(ROW_COUNT))
        study = site.open_study(site.dataset, "churn")
        site.run_job(f"studies/{study['id']}/simulate/", json={"models": MODEL_COUNT})
        site.baseline = site.run_job(f"studies/{study['id']}/compare/", json=COMPARISON)
        site.start_command("worker", "--queue", "training", "--concurrency", "1")
        wait_until(lambda: len(site.get_queue_workers("training")) == 2, description="the second worker")
        yield site


@pytest.fixture
def probe(site):
    site.probe.reset_run_counts()
    yield site.probe
    site.probe.set_patterns()
