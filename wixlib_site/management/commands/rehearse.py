import os
import tempfile
import time
import webbrowser
from typing import Any

from django.conf import settings
lazy from django.urls import reverse

from crowd.testing.server import run_fake_server
from wixlib_site import startup
from wixlib_site.management.base import LocalSiteCommand
from wixlib_site.processes import PYTHON
lazy from crowd.testing.rehearsal import ScriptedParticipants, mount_fake_platforms
lazy from wixlib_site.examples import TUMOURS, ensure_study
lazy from wixlib_site.views.demo_login import ensure_demo_user, get_login_path

ARRIVAL_INTERVAL_SECONDS = 3


class Command(LocalSiteCommand):
    help = "Run a paid study against fake recruiting platforms, in a temporary installation."
    default_port = 8001

    def handle(self, *, port: int, no_browser: bool, **options: Any) -> None:
        if settings.configured:  # `wixlib manage` has loaded the real database and keys, so start again
            arguments = ["-m", "wixlib_site", "rehearse", f"--port={port}", *["--no-browser"] * no_browser]
            os.execv(PYTHON[0], [*PYTHON, *arguments])
        with (
            tempfile.TemporaryDirectory(prefix="wixlib-rehearsal-") as home,
            run_fake_server() as fake_server,
        ):
            isolate_environment(home, fake_server.server_port)
            with self.run_site(port) as supervisor:
                startup.setup_django()
                accounts = settings.WIXLIB_RECRUITERS
                participants = ScriptedParticipants(*mount_fake_platforms(fake_server, accounts))
                user, password = ensure_demo_user()
                study = ensure_study(TUMOURS, user, name="Rehearsal", places=12, plots_per_visit=2)
                self.wait_for_server(supervisor)
                login_url = self.base_url + get_login_path(user)
                self.print_message(
                    "Rehearsal: no real platform is contacted, and Ctrl-C deletes all of its data.\n"
                    f"  Sign in:          {login_url}  (or as {user} with {password})\n"
                    f"  Launch the study: {self.base_url}{reverse('study-recruiting', args=[study.pk])}\n"
                    f"  Take part:        {accounts['prolific']['worker_site']}/"
                    f" or {accounts['mturk']['worker_site']}/\n"
                    "Scripted participants fill every slot but the last. Their drawings are simulated."
                )
                if not no_browser:
                    webbrowser.open(login_url)
                while supervisor.is_running():
                    participants.run_step()
                    time.sleep(ARRIVAL_INTERVAL_SECONDS)


def isolate_environment(home: str, fake_server_port: int) -> None:
    """Unset the real database, broker, storage and credentials for this process and its children."""
    for name in [name for name in os.environ if name.startswith(("WIXLIB_", "AWS_"))]:
        del os.environ[name]
    os.environ.update(
        WIXLIB_HOME=home, WIXLIB_REHEARSAL_PORT=str(fake_server_port), AWS_EC2_METADATA_DISABLED="true"
    )
