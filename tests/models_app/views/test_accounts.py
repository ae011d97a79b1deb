import re

from django.contrib.auth.models import Permission, User
from django.test import Client

from models_app.models import ApiToken
from tests.support.http import get_page_text
from tests.support.site import PASSWORD


def sign_in(client, username, password=PASSWORD, **kwargs):
    return client.post("/admin/login/", {"username": username, "password": password}, follow=True, **kwargs)


def test_login_lockout_applies_to_one_account_and_address(client, researcher, outsider):
    assert "do not match" in get_page_text(sign_in(client, "researcher", "wrong"))
    for _ in range(7):
        sign_in(client, "researcher", "wrong")

    locked = sign_in(client, "researcher")
    assert locked.status_code == 429
    assert "paused for 15 minutes" in get_page_text(locked)
    assert "Welcome to Wixlib" in get_page_text(sign_in(Client(), "outsider"))
    assert "Welcome to Wixlib" in get_page_text(sign_in(Client(), "researcher", REMOTE_ADDR="192.0.2.7"))


def test_administrator_adds_and_disables_user(admin_client):
    permission = Permission.objects.get(codename="spend_money")
    assert permission.name in get_page_text(admin_client.get("/admin/auth/user/add/"))
    fields = {
        "username": "ada",
        "password1": PASSWORD,
        "password2": PASSWORD,
        "user_permissions": permission.pk,
    }
    admin_client.post("/admin/auth/user/add/", fields)
    ada, ada_client = User.objects.get(username="ada"), Client()

    assert "Welcome to Wixlib" in get_page_text(sign_in(ada_client, "ada"))
    assert ada.has_perm("crowd.spend_money")
    assert ada_client.get("/admin/auth/user/").status_code == 403

    admin_client.post(
        f"/admin/auth/user/{ada.pk}/password/", {"password1": "a-newer-one", "password2": "a-newer-one"}
    )
    assert "Welcome to Wixlib" in get_page_text(sign_in(ada_client, "ada", "a-newer-one"))
    admin_client.post(f"/admin/auth/user/{ada.pk}/change/", {"username": "ada"})
    assert ada_client.get("/admin/").status_code == 302


def test_administrator_cannot_lock_self_out(admin_client, admin_user):
    admin_client.post(f"/admin/auth/user/{admin_user.pk}/change/", {"username": "renamed"})
    admin_user.refresh_from_db()
    assert (admin_user.username, admin_user.is_active, admin_user.is_superuser) == ("renamed", True, True)


def test_token_is_shown_once_stored_as_digest_and_revoked(signed_in):
    secret = re.search(r'id="secret">(.+?)<', signed_in.post("/admin/tokens/", {"name": "laptop"}).text)[1]
    token_client = Client(headers={"Authorization": f"Bearer {secret}"})

    assert secret not in signed_in.get("/admin/tokens/").text + str(ApiToken.objects.values().get())
    assert token_client.get("/api/v1/tokens/").json()["results"][0]["name"] == "laptop"
    signed_in.post(f"/admin/tokens/{ApiToken.objects.get(last_used_at__isnull=False).pk}/revoke/")
    assert token_client.get("/api/v1/tokens/").status_code == 401


def test_post_without_csrf_token_is_rejected(researcher):
    client = Client(enforce_csrf_checks=True)
    client.force_login(researcher)
    assert "The form has expired" in get_page_text(client.post("/admin/tokens/", {"name": "planted"}))
    assert client.post("/api/v1/datasets/").json()["error"]["code"] == "forbidden"
    assert not ApiToken.objects.exists()
