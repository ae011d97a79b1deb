"""Platform settings, clients and their failures."""

import importlib
import socket

import pytest
from botocore.loaders import Loader
from django.core.exceptions import ImproperlyConfigured
from django.urls import reverse

from crowd.models import Recruitment
from crowd.recruiters.base import Outcome, PlatformError
from crowd.recruiters.mturk.client import get_session
from crowd.recruiters.registry import create_client
from crowd.services import drafts, submissions
from crowd.services.reconciliation import reconcile_recruitments
from crowd.services.reconciliation_runs import start_run
from crowd.testing.mturk import get_service_model, validate_input
from crowd.testing.server import FakeApiError, Response
from wixlib_site.settings import recruiters as recruiter_settings

pytestmark = pytest.mark.recruiters


@pytest.fixture
def load_accounts(monkeypatch):
    """Reload the settings module with environment variables. No connection is made."""

    def load(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"WIXLIB_{name}", value)
        return importlib.reload(recruiter_settings).WIXLIB_RECRUITERS

    return load


def update_account(scenario, settings, **changes):
    settings.WIXLIB_RECRUITERS[scenario.platform] = settings.WIXLIB_RECRUITERS[scenario.platform] | changes


def test_mturk_settings_default_to_sandbox_and_ignore_storage_keys(load_accounts):
    account = load_accounts()["mturk"]
    assert (account["mode"], account["key_id"]) == ("sandbox", "")
    assert "sandbox" in account["endpoint"] and "sandbox" in account["worker_site"]
    assert "sandbox" not in str(load_accounts(MTURK_MODE="live")["mturk"])
    assert load_accounts(MTURK_MODE="sandbox", MTURK_ENDPOINT="http://127.0.0.1:9")["mturk"]["mode"] == "live"


@pytest.mark.parametrize(
    "variables", [{"MTURK_MODE": "true"}, {"PROLIFIC_ENDPOINT": "http://api.example.org"}]
)
def test_settings_reject_invalid_value(load_accounts, variables):
    with pytest.raises(ImproperlyConfigured, match=next(iter(variables))):
        load_accounts(**variables)


def test_rehearsal_settings_ignore_real_urls_and_credentials(load_accounts):
    genuine = {"PROLIFIC_TOKEN": "genuine", "MTURK_SECRET_KEY": "genuine", "MTURK_MODE": "live"}
    accounts = load_accounts(REHEARSAL_PORT="9", PROLIFIC_ENDPOINT="https://genuine.example", **genuine)
    assert "genuine" not in str(accounts)
    assert str(accounts).count("http") == str(accounts).count("http://127.0.0.1:9/") == 4


def test_reconciliation_sends_nothing_when_account_mode_differs(platform, settings):
    platform.launch(reconcile=False)
    platform.fake.call_counts.clear()
    update_account(platform, settings, mode="live")
    reconcile_recruitments()
    assert "set up in rehearsal mode" in platform.recruitment.last_error
    assert not platform.fake.call_counts


def test_credential_errors_name_the_setting(platform, settings):
    secret, name = ("key_id", "WIXLIB_MTURK_KEY_ID") if platform.platform == "mturk" else ("token", "_TOKEN")
    for value in ("", "wrong-credential"):
        update_account(platform, settings, **{secret: value})
        with pytest.raises(PlatformError, match=name) as error_info:
            platform.save_draft()
        assert "wrong-credential" not in str(error_info.value)


def test_platform_error_redacts_secrets_and_ids():
    message = "fake-token refused A1B2C3D4E5F6G7 and 60bf9310e8dec401be6e9615 at 1.50"
    assert str(PlatformError(message, Outcome.REFUSED)) == "… refused … and … at 1.50"


@pytest.mark.parametrize("listening", [True, False], ids=["silent", "closed"])
def test_client_reports_unresponsive_platform_after_one_attempt(platform, settings, monkeypatch, listening):
    monkeypatch.setattr(drafts, "QUOTE_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if listening:
            listener.listen()
        update_account(platform, settings, endpoint=f"http://127.0.0.1:{listener.getsockname()[1]}")
        with pytest.raises(PlatformError, match="did not respond") as error_info:
            platform.save_draft()
        assert error_info.value.outcome is (Outcome.UNKNOWN if listening else Outcome.NOT_SENT)
        assert ("30 September 2026" in str(error_info.value)) == (platform.platform == "mturk")
        if listening:
            listener.setblocking(False)
            listener.accept()[0].close()
            with pytest.raises(BlockingIOError):
                listener.accept()


@pytest.mark.parametrize(
    "response", [Response(200, "<html>Gone</html>"), Response(503, "Busy"), Response(404)]
)
def test_quote_reports_malformed_response(platform, monkeypatch, response):
    monkeypatch.setattr(platform.fake, "handle_request", lambda request: response)
    with pytest.raises(PlatformError, match=r"Invalid quote response|failed|refused|denied access"):
        platform.save_draft()


def test_client_does_not_retry_payment_after_server_error(platform, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "10")
    platform.launch()
    platform.submit(platform.complete_task())
    handle_request = platform.fake.handle_request

    def pay_then_fail(request):
        response = handle_request(request)
        return Response(500, "{}") if platform.fake.get_operation(request) == platform.BONUS else response

    monkeypatch.setattr(platform.fake, "handle_request", pay_then_fail)
    reconcile_recruitments()
    assert (platform.fake.call_counts[platform.BONUS], platform.get_ledger()[1]) == (1, ("bonus", "doubt"))


def test_fake_mturk_validates_requests_against_service_model(mturk):
    client = create_client(mturk.save_draft())
    bonus = {"WorkerId": "A1", "AssignmentId": "B2", "Reason": "r", "BonusAmount": "0.305"}
    with pytest.raises(PlatformError, match="BonusAmount is not an allowed value"):
        client.request("send_bonus", **bonus)
    client.close()
    with pytest.raises(FakeApiError) as error_info:
        validate_input("SendBonus", {"UniqueRequestToken": "x" * 65, "Extra": 1})
    for message in ("Reason is missing", "UniqueRequestToken is out of range", "Extra is unknown"):
        assert message in error_info.value.response.body


def test_reconciliation_skips_leased_recruitment(mturk):
    mturk.launch(reconcile=False)
    with start_run(mturk.recruitment):
        reconcile_recruitments()
        assert mturk.get_listings() == []
    reconcile_recruitments()
    assert mturk.count_free_slots() == 3


def test_reconciliation_records_unexpected_error_and_releases_lease(mturk, monkeypatch):
    mturk.launch()
    monkeypatch.setattr(submissions, "import_listing_submissions", lambda run, listing: 1 / 0)
    reconcile_recruitments()
    assert Recruitment.objects.filter(last_error__contains="worker's log", leased_until=None).exists()


def test_other_platforms_work_without_mturk_service_model(mturk, prolific, client, monkeypatch, request):
    list_services = Loader.list_available_services
    monkeypatch.setattr(
        Loader,
        "list_available_services",
        lambda *args, **kwargs: sorted(set(list_services(*args, **kwargs)) - {"mturk"}),
    )
    for function in (get_session, get_service_model):
        function.cache_clear()
        request.addfinalizer(function.cache_clear)
    with pytest.raises(PlatformError, match="no longer has its service model"):
        mturk.save_draft()
    client.force_login(prolific.owner)
    page = client.get(reverse("study-recruiting", args=[prolific.study.pk])).text
    assert page.index("Use Prolific") < page.index("Use an open link") < page.index("Use Mechanical Turk")
    prolific.launch()
    prolific.submit(prolific.complete_task())
    reconcile_recruitments()
    assert len(prolific.get_transfers()) == 2
