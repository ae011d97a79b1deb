"""Django settings, one module per concern."""

from wixlib_site.settings.api import *  # noqa: F403
from wixlib_site.settings.base import *  # noqa: F403
from wixlib_site.settings.jobs import *  # noqa: F403
from wixlib_site.settings.recruiters import *  # noqa: F403
from wixlib_site.settings.security import *  # noqa: F403
