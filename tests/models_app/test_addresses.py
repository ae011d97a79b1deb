import pytest

from models_app.addresses import get_client_ip


@pytest.mark.parametrize(
    ("proxy_count", "forwarded_for", "expected"),
    [
        (1, "8.8.8.8, 10.0.0.5", "10.0.0.5"),
        (1, "not an address, 10.0.0.5", "10.0.0.5"),
        (2, "8.8.8.8, 10.0.0.5, 10.0.0.1", "10.0.0.5"),
        (2, "8.8.8.8", "127.0.0.1"),
    ],
)
def test_client_ip_ignores_client_supplied_values(rf, settings, proxy_count, forwarded_for, expected):
    settings.WIXLIB_PROXIES = proxy_count
    request = rf.get("/", headers={"X-Forwarded-For": forwarded_for, "X-Real-IP": "8.8.4.4"})
    assert get_client_ip(request) == expected
