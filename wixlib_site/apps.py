from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "wixlib_site"

    def ready(self) -> None:
        # Imported here, not in the package's __init__, so that commands without Celery start quickly.
        from wixlib_site import celery  # noqa: F401, PLC0415
