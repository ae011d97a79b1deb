from datetime import timedelta
from urllib.parse import urlsplit

from django.utils.csp import CSP

from wixlib_site.settings import environment
from wixlib_site.settings.base import WIXLIB_HOME, WIXLIB_URL

SECRET_KEY = environment.ensure_secret_key(WIXLIB_HOME)

_site_url = urlsplit(WIXLIB_URL)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *([_site_url.hostname] if _site_url.hostname else [])]
CSRF_TRUSTED_ORIGINS = [WIXLIB_URL] if WIXLIB_URL else []

if _site_url.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# The number of trusted proxies that append to X-Forwarded-For. Earlier entries are client-controlled.
WIXLIB_PROXIES = environment.get_integer("WIXLIB_PROXIES", 1 if _site_url.scheme == "https" else 0)

SECURE_CSP = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "base-uri": [CSP.NONE],
    "object-src": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword", "UserAttributeSimilarity")
]

# Keyed on both, so that one user's failed logins do not lock out others behind the same IP address.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 8
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_ENABLE_ADMIN = False
AXES_DISABLE_ACCESS_LOG = True
AXES_CLIENT_IP_CALLABLE = "models_app.addresses.get_client_ip"
AXES_LOCKOUT_TEMPLATE = "registration/locked_out.html"

CSRF_FAILURE_VIEW = "models_app.views.errors.csrf_failure"
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000  # a form may have a checkbox for each of thousands of columns
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 2**20  # of a JSON body, or of a form without its files
FILE_UPLOAD_HANDLERS = ["models_app.uploads.UploadHandler"]
