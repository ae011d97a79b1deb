"""The default set-up, of this version or of 0.1.0, on loopback, with one study of generated data."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from joblib import cpu_count

from benchmarks.baseline import get_baseline_program
from benchmarks.production_site import make_frame
from tests.support.deployment import Deployment


class BaselineDeployment(Deployment):
    token_script = Deployment.token_script.replace("services.tokens", "tokens")

    @property
    def executable(self) -> Path:  # type: ignore[override]
        return Path(get_baseline_program("wixlib"))


@contextmanager
def serve_study(protocol: str, site_class: type[Deployment] = Deployment) -> Iterator[tuple[Deployment, str]]:
    """Yield the site and the study's link."""
    with (
        redirect_stdout(sys.stderr),  # the site's log
        tempfile.TemporaryDirectory() as home,
        site_class(home, process_count=cpu_count()) as site,
    ):
        site.start_command("worker")
        dataset = site.upload_dataset(make_frame())
        yield (
            site,
            site.open_study(dataset, "label", protocol=protocol, places=10_000, plots_per_visit=20)["link"],
        )
