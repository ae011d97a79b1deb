from wixlib_site.settings import environment

environment.reject_misspelled_names()

WIXLIB_HOME = environment.ensure_home_directory()
# The public origin, for participants and recruiting platforms. If unset, only loopback hosts are allowed.
WIXLIB_URL = environment.get_site_url()

INSTALLED_APPS = [
    "frontend",  # first, so that its templates override the admin's
    "models_app",
    "crowd",
    "wixlib_site",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "axes",
    "django_filters",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "wixlib_site.middleware.RequestLogMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.gzip.GZipMiddleware",
    "wixlib_site.middleware.DrawingApiMiddleware",
    "wixlib_site.assets.AssetMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "wixlib_site.urls"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

DATABASES = {"default": environment.get_database_config(WIXLIB_HOME)}

STORAGES = {
    "default": environment.get_storage_config(WIXLIB_HOME),
    "staticfiles": {"BACKEND": "wixlib_site.assets.FingerprintedStorage"},
}
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # serves from the installed packages, with no collectstatic step
WHITENOISE_MAX_AGE = 0  # templates link to the fingerprinted URLs, which are immutable

USE_I18N = False
TIME_ZONE = "UTC"
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"

_log_level = environment.get_string("WIXLIB_LOG_LEVEL", "warning").upper()
if _log_level not in ("WARNING", "INFO", "DEBUG"):
    environment.reject_setting("WIXLIB_LOG_LEVEL", "must be warning, info or debug")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {"()": "wixlib_site.logs.JsonFormatter", "show_private_text": _log_level == "DEBUG"}
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["console"], "level": "WARNING"},  # below WARNING, libraries log request bodies
    "loggers": {
        **{name: {"level": _log_level} for name in ("wixlib_site", "crowd", "models_app")},
        "django": {"level": "WARNING"},
        "django.request": {"level": "ERROR"},  # 4xx responses are routine, and INFO logs every request
    },
}
