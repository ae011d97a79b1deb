import argparse
from typing import Any

from django.contrib.auth import get_user_model
from django.core.management import BaseCommand, CommandError

from models_app.permissions import is_researcher
from models_app.services.tokens import issue_token


class Command(BaseCommand):
    help = "Print a new API token for a researcher, and nothing else."

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, *, username: str, **options: Any) -> None:
        user = get_user_model().objects.filter(username=username).first()
        if not (user and is_researcher(user)):
            raise CommandError(f"No active researcher has the username {username!r}. See `createsuperuser`.")
        self.stdout.write(issue_token(user, "Command line")[1])
