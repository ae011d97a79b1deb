from ipaddress import ip_address, ip_network

import ipware
from django.conf import settings
from django.http import HttpRequest
from django.utils.crypto import salted_hmac


def get_client_ip(request: HttpRequest) -> str:
    """Return the address recorded by the outermost of the WIXLIB_PROXIES trusted proxies, else the peer's."""
    address = None
    if settings.WIXLIB_PROXIES:
        address, _ = ipware.get_client_ip(
            request,
            proxy_count=settings.WIXLIB_PROXIES - 1,  # the header does not list the innermost proxy
            request_header_order=["HTTP_X_FORWARDED_FOR"],
            strict=False,  # skip entries that the client supplied, instead of rejecting the header
        )
    return address or request.META.get("REMOTE_ADDR", "")


def hash_client_network(request: HttpRequest, salt: str) -> str:
    """Return a keyed hash of the client's IPv4 address or IPv6 /64, since one client may own a whole /64."""
    address = ip_address(get_client_ip(request))
    address = getattr(address, "ipv4_mapped", None) or address
    network = ip_network((address.packed, 64 if address.version == 6 else 32), strict=False)
    return salted_hmac(salt, str(network), algorithm="sha256").hexdigest()[:16]


def build_public_url(request: HttpRequest, path: str) -> str:
    """Prefer WIXLIB_URL to the request's host, which other machines may be unable to reach."""
    return settings.WIXLIB_URL + path if settings.WIXLIB_URL else request.build_absolute_uri(path)
