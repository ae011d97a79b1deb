import webbrowser
from typing import Any

lazy from django.conf import settings
lazy from django.urls import reverse

from wixlib_site import startup
from wixlib_site.management.base import LocalSiteCommand
from wixlib_site.processes import call_in_subprocess
lazy from wixlib_site.examples import CLUSTERS, TUMOURS, ensure_comparison, ensure_study
lazy from wixlib_site.views.demo_login import ensure_demo_user, get_login_path


class Command(LocalSiteCommand):
    help = "Start the site on loopback with example studies."

    def handle(self, *, port: int, no_browser: bool, **options: Any) -> None:
        with self.run_site(port) as supervisor:
            login_url, message = call_in_subprocess(self.create_examples)
            self.wait_for_server(supervisor)
            self.print_message(message)
            if not no_browser:
                webbrowser.open(login_url)

    def create_examples(self) -> tuple[str, str]:
        """Return the login URL, and the message with all links."""
        startup.setup_django()
        user, password = ensure_demo_user()
        examples = (TUMOURS, CLUSTERS)
        studies = [ensure_study(example, user, places=1000, plots_per_visit=3) for example in examples]
        easy_comparison, _ = map(ensure_comparison, examples, studies, strict=True)
        easy_report = reverse("experiment-detail", args=[easy_comparison.pk])
        easy_path, hard_path = (reverse("study-entry", args=[study.key]) for study in studies)
        login_url = self.base_url + get_login_path(user)
        return login_url, (
            "Wixlib is running. Ctrl-C stops it.\n\n"
            f"  Draw:          {self.base_url}{easy_path}\n"
            f"  A harder one:  {self.base_url}{hard_path}\n\n"
            f"  Dashboard:     {login_url}\n"
            f"                 (works once; or {self.base_url}/admin/ as user {user}"
            f" with {f'password {password}' if password else 'your password'})\n"
            "\nAfter signing in, see what simulated drawers did:\n\n"
            f"  Rounds:        {self.base_url}{reverse('study-detail', args=[studies[1].pk])}"
            " (the harder study's learning curve)\n"
            f"  A scorecard:   {self.base_url}{easy_report}#scorecard\n"
            f"  A comparison:  {self.base_url}{easy_report}\n\n"
            f"Your data is kept in {settings.WIXLIB_HOME}"
        )
