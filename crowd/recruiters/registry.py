"""The adapter, account and client of each platform."""

from django.conf import settings

from crowd.models import Recruitment
from crowd.recruiters.base import Outcome, ParticipantAdapter, PlatformClient, PlatformError, PlatformRules
from crowd.recruiters.mturk.adapter import MTurkAdapter
from crowd.recruiters.open_link.adapter import OpenLinkAdapter
from crowd.recruiters.prolific.adapter import ProlificAdapter
lazy from crowd.recruiters.mturk.client import MTurkClient  # loads boto3
lazy from crowd.recruiters.prolific.client import ProlificClient  # loads httpx

Platform = Recruitment.Platform

ADAPTERS: dict[str, ParticipantAdapter] = {
    Platform.MTURK: MTurkAdapter(),
    Platform.OPEN_LINK: OpenLinkAdapter(),
    Platform.PROLIFIC: ProlificAdapter(),
}


def get_adapter(recruitment: Recruitment) -> ParticipantAdapter:
    return ADAPTERS[recruitment.platform]


def get_rules(recruitment: Recruitment) -> PlatformRules:
    return get_adapter(recruitment).rules


def get_account(platform: str) -> dict[str, str]:
    return settings.WIXLIB_RECRUITERS[platform]


def get_missing_settings(platform: str) -> list[str]:
    account = get_account(platform)
    return [f"WIXLIB_{platform}_{name}".upper() for name, value in account.items() if not value]


def require_account(recruitment: Recruitment) -> dict[str, str]:
    """Return the credentials only if the modes match, so a rehearsal or sandbox study spends nothing."""
    name, account = recruitment.get_platform_display(), get_account(recruitment.platform)
    if account["mode"] != recruitment.mode:
        raise PlatformError(
            f"This study was set up in {recruitment.mode} mode, but {name} is now in {account['mode']} mode, "
            "so no request is sent. Restore the setting, or configure recruiting again.",
            Outcome.NOT_SENT,
        )
    if missing_settings := get_missing_settings(recruitment.platform):
        raise PlatformError(
            f"{name} is not configured. Set {' and '.join(missing_settings)} for the web server and the "
            "Celery workers.",
            Outcome.NOT_SENT,
        )
    return account


def create_client(recruitment: Recruitment, timeout: float = 20) -> PlatformClient:
    """Return a client that waits `timeout` seconds for each response. The caller closes it."""
    account = require_account(recruitment)
    match recruitment.platform:
        case Platform.MTURK:
            return MTurkClient(account, timeout)
        case Platform.PROLIFIC:
            return ProlificClient(account, timeout)
    raise ValueError(f"Platform {recruitment.platform!r} has no API client.")
