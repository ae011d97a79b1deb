"""A single-use login URL for `demo` and `rehearse`, so that they need no fixed password."""

from django.contrib.auth import login
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.crypto import salted_hmac

DEMO_USERNAME = "demo"


class LoginTokenGenerator(PasswordResetTokenGenerator):
    """A token is invalidated when its user logs in or the password changes."""

    key_salt = "wixlib demo sign-in"


def ensure_demo_user() -> tuple[User, str | None]:
    """Create the demo user on the first run. Return it with its generated password, or None if changed."""
    # Derived from SECRET_KEY, so that a later run can print it without storing or replacing it.
    password = salted_hmac("wixlib demo password", DEMO_USERNAME, algorithm="sha256").hexdigest()[:20]
    defaults = {"is_staff": True, "is_superuser": True, "password": lambda: make_password(password)}
    user, is_new = User.objects.get_or_create(username=DEMO_USERNAME, defaults=defaults)
    return user, password if is_new or user.check_password(password) else None


def get_login_path(user: User) -> str:
    return reverse("demo-sign-in", args=[LoginTokenGenerator().make_token(user)])


def log_in_demo_user(request: HttpRequest, token: str) -> HttpResponse:
    user = User.objects.filter(username=DEMO_USERNAME, is_active=True).first()
    if user and LoginTokenGenerator().check_token(user, token):
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    return redirect("admin:index")
