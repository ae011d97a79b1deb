"""Site settings with a temporary WIXLIB_HOME. WIXLIB_DATABASE_URL runs the database tests on PostgreSQL."""

import atexit
import os
import shutil
import tempfile

# No test may reach a real platform or bucket through a developer's environment variables.
for name in [name for name in os.environ if name.startswith("WIXLIB_")]:
    if name not in ("WIXLIB_TEST_DATA", "WIXLIB_DATABASE_URL"):
        del os.environ[name]
os.environ["WIXLIB_HOME"] = tempfile.mkdtemp(prefix="wixlib-tests-")
atexit.register(shutil.rmtree, os.environ["WIXLIB_HOME"], ignore_errors=True)
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy")

from wixlib_site.settings import *  # noqa: E402, F403
from wixlib_site.settings import DATABASES, WIXLIB_HOME  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, because threads and locks behave differently on an in-memory database.
    DATABASES["default"]["TEST"] = {"NAME": WIXLIB_HOME / "test.sqlite3"}
DATABASES["default"]["CONN_MAX_AGE"] = 0
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
