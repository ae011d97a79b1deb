"""Shared fixtures. Imports are local so that library tests start quickly."""

import pytest

from tests.support.paths import find_program


@pytest.fixture
def researcher(db):
    from tests.support.factories import make_researcher

    return make_researcher("researcher")


@pytest.fixture
def outsider(db):
    from tests.support.factories import make_researcher

    return make_researcher("outsider")


@pytest.fixture
def dataset(researcher, outsider):
    from tests.support.factories import make_dataset

    return make_dataset(researcher)


@pytest.fixture
def study(dataset):
    from tests.support.factories import make_study

    return make_study(dataset)


@pytest.fixture
def run_jobs(db):
    from tests.support.factories import run_pending_jobs

    return run_pending_jobs


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    program = find_program("chromium")
    if program is None:
        pytest.skip("Chromium is missing: apt-get install chromium-headless-shell")
    expect.set_options(timeout=60_000)  # other tests may be saturating the CPU
    flags = [
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=flags)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """Fails the test on a JavaScript error or a Content Security Policy violation."""
    context = browser.new_context(viewport={"width": 1280, "height": 860})
    page = context.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on(
        "console", lambda message: "Content Security Policy" in message.text and errors.append(message.text)
    )
    yield page
    context.close()
    assert errors == []
