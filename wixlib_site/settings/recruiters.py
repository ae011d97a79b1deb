"""Credentials and URLs of the recruiting platforms."""

from urllib.parse import urlsplit

from wixlib_site.settings.environment import get_integer, get_string, get_url, reject_setting

_MTURK_SANDBOX_ENDPOINT = "https://mturk-requester-sandbox.us-east-1.amazonaws.com"
_MTURK_LIVE_ENDPOINT = "https://mturk-requester.us-east-1.amazonaws.com"


def _get_secure_url(name: str, default: str) -> str:
    url = get_url(name, ("http", "https"), "https://example.org")
    if url.startswith("http:") and urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"):
        reject_setting(name, "must use https, except for a loopback host")
    return url or default


def _get_mturk_account() -> dict[str, str]:
    mode = get_string("WIXLIB_MTURK_MODE", "sandbox")
    if mode not in ("sandbox", "live"):
        reject_setting("WIXLIB_MTURK_MODE", "must be sandbox or live")
    default_endpoint = _MTURK_SANDBOX_ENDPOINT if mode == "sandbox" else _MTURK_LIVE_ENDPOINT
    endpoint = _get_secure_url("WIXLIB_MTURK_ENDPOINT", default_endpoint)
    is_sandbox = endpoint == _MTURK_SANDBOX_ENDPOINT  # any other endpoint may spend real money
    default_worker_site = "https://workersandbox.mturk.com" if is_sandbox else "https://www.mturk.com"
    return {
        "mode": "sandbox" if is_sandbox else "live",
        "endpoint": endpoint,
        "worker_site": _get_secure_url("WIXLIB_MTURK_WORKER_SITE", default_worker_site),
        # Not the AWS_* variables: credentials configured for file storage must not spend money.
        "key_id": get_string("WIXLIB_MTURK_KEY_ID"),
        "secret_key": get_string("WIXLIB_MTURK_SECRET_KEY"),
    }


def _get_prolific_account() -> dict[str, str]:
    return {
        "mode": "live",
        "endpoint": _get_secure_url("WIXLIB_PROLIFIC_ENDPOINT", "https://api.prolific.com/api/v1"),
        "worker_site": _get_secure_url("WIXLIB_PROLIFIC_WORKER_SITE", "https://app.prolific.com"),
        "token": get_string("WIXLIB_PROLIFIC_TOKEN"),
        "project": get_string("WIXLIB_PROLIFIC_PROJECT"),
    }


def get_rehearsal_accounts(port: int) -> dict[str, dict[str, str]]:
    """Return accounts on the fake server at `port`. No real URL or credential is read."""
    mturk_url, prolific_url = f"http://127.0.0.1:{port}/mturk", f"http://127.0.0.1:{port}/prolific"
    accounts = {
        "mturk": {"endpoint": f"{mturk_url}/api", "worker_site": mturk_url, "key_id": "fake-key"}
        | {"secret_key": "fake-secret"},
        "prolific": {"endpoint": f"{prolific_url}/api/v1", "worker_site": prolific_url, "token": "fake-token"}
        | {"project": "rehearsal"},
        "open_link": {},
    }
    return {platform: account | {"mode": "rehearsal"} for platform, account in accounts.items()}


if _rehearsal_port := get_integer("WIXLIB_REHEARSAL_PORT", 0):
    WIXLIB_RECRUITERS = get_rehearsal_accounts(_rehearsal_port)
else:
    WIXLIB_RECRUITERS = {"mturk": _get_mturk_account(), "prolific": _get_prolific_account()}
    WIXLIB_RECRUITERS["open_link"] = {"mode": "live"}

# The maximum time in flight: after it, a request has either reached the platform or never will.
WIXLIB_DOUBT_SECONDS = 120
