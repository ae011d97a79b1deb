import numpy as np
import pandas as pd
import pytest

from tests.support.drawing_fixtures import seed_tasks, session  # noqa: F401
from tests.support.factories import make_dataset
from tests.support.firefox import FirefoxPage, launch_firefox
from tests.support.task_page import TaskPage


@pytest.fixture
def dataset(researcher):
    """Every plot is uniformly filled, with “yes” at the lower left and “no” at the upper right."""
    frame = pd.DataFrame(np.random.default_rng(0).random((1600, 3)), columns=["age", "income", "rating"])
    return make_dataset(researcher, frame.assign(churn=np.where(frame.sum(axis=1) < 1.5, "yes", "no")))


@pytest.fixture(scope="package")
def firefox():
    with launch_firefox() as driver:
        yield driver


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.browser) for name in ("chromium", "firefox")])
def any_page(request, live_server, transactional_db):
    """A desktop tab in each browser. A JavaScript error fails the test."""
    if request.param == "chromium":
        page = request.getfixturevalue("page")
        yield page
        for tab in page.context.pages:
            tab.goto("about:blank")  # sends the final save before the database is flushed
        return
    driver = request.getfixturevalue("firefox")
    first_handle, errors = driver.current_window_handle, []
    handler_id = driver.script.add_javascript_error_handler(lambda error: errors.append(error.text))
    page = FirefoxPage(driver)
    yield page
    driver.script.remove_javascript_error_handler(handler_id)
    for handle in set(driver.window_handles) - {first_handle}:
        driver.switch_to.window(handle)
        driver.close()
    driver.switch_to.window(first_handle)
    page.context.set_offline(False)
    assert errors == []


@pytest.fixture
def task_page(live_server, any_page, session):  # noqa: F811
    """The first plot."""
    return TaskPage(any_page, live_server.url + session.path)
