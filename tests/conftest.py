import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.paths import PROJECT_ROOT

pytest_plugins = ["tests.support.fixtures"]

# Playwright runs an event loop in the tests' thread, which Django treats as an async context.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_directory():
    directory = Path(os.environ.get("WIXLIB_TEST_DATA", PROJECT_ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("the real data is missing: set WIXLIB_TEST_DATA to its directory")
    return directory


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Modules imported during collection live until exit, so exclude them from garbage collection."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data_directory" in item.fixturenames:
            item.add_marker(pytest.mark.data)
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
        if {"db", "transactional_db"} & set(item.fixturenames) or item.get_closest_marker("django_db"):
            item.add_marker(pytest.mark.database)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI: {report.longrepr}"
    return report
