"""A page object for the task page, and the accessibility check that all browser tests share."""

from contextlib import suppress

import pytest
from playwright.sync_api import Error as PlaywrightError

from tests.support.paths import PROJECT_ROOT
from tests.support.site import wait_until

AXE_PATH = PROJECT_ROOT / "node_modules" / "axe-core" / "axe.min.js"
GET_PLOT_BOUNDS = "() => document.querySelector('.plot-background')?.getBoundingClientRect().toJSON()"
GET_CLICK_POSITION = """selector => {
    const element = document.querySelector(`${selector}:not([aria-disabled=true])`);
    element?.scrollIntoView({block: "nearest"});
    const {x, y, width, height} = element?.getBoundingClientRect() ?? {};
    return width ? [x + width / 2, y + height / 2] : null;
}"""
TIMEOUT_SECONDS = 60


def only_in(browser_name):
    """Restrict a test that uses `any_page` to one browser."""
    return pytest.mark.parametrize(
        "any_page", [pytest.param(browser_name, marks=pytest.mark.browser)], indirect=True
    )


def wait_for_value(page, expression, argument=None):
    """Return the first truthy value of a JavaScript expression."""

    def evaluate():
        with suppress(PlaywrightError):  # raised during a navigation
            return page.evaluate(expression, argument)

    return wait_until(evaluate, TIMEOUT_SECONDS, f"{expression}: {argument}")


def click_element(page, selector):
    page.mouse.click(*wait_for_value(page, GET_CLICK_POSITION, selector))


def find_accessibility_violations(page):
    if not AXE_PATH.exists():
        pytest.skip("axe-core is missing: npm ci")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_PATH.read_text())
    page.evaluate("document.getAnimations().forEach(animation => animation.finish())")
    # Preloading copies a shadow root's stylesheets into <style> elements, which the CSP blocks.
    options = {"preload": False, "resultTypes": ["violations"], "rules": {"target-size": {"enabled": True}}}
    rules = page.evaluate("async options => (await axe.run(options)).violations", options)
    overflows = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return [(rule["id"], rule["nodes"][0]["html"]) for rule in rules] + ["horizontal overflow"] * overflows


def approx_box(label, x, y):
    """Match a box within the tolerance of snapping to cell edges."""
    x, y = ([None if bound is None else pytest.approx(bound, abs=0.04) for bound in span] for span in (x, y))
    return {"label": label, "x": x, "y": y}


class TaskPage:
    """Drives the task page. Positions are in plot coordinates.

    `boxes`, `get_part`, `get_button` and `swipe` need Chromium. The rest also works with a FirefoxPage.
    """

    def __init__(self, page, url=None):
        self.page = page
        if url:
            page.goto(url)
        wait_for_value(page, GET_PLOT_BOUNDS)

    @property
    def boxes(self):
        return self.page.locator(".plot-box")

    def get_part(self, name):
        return self.page.locator(f"[data-part={name}]")

    def get_button(self, name):
        return self.page.get_by_role("button", name=name).first

    def to_pixels(self, x, y):
        # Query and measure in one script, because a resize replaces the element.
        bounds = wait_for_value(self.page, GET_PLOT_BOUNDS)
        return bounds["x"] + x * bounds["width"], bounds["y"] + (1 - y) * bounds["height"]

    def click(self, x, y):
        self.page.mouse.click(*self.to_pixels(x, y))

    def drag(self, start, end, release=True):
        self.page.mouse.move(*self.to_pixels(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.to_pixels(*end), steps=2)
        if release:
            self.page.mouse.up()

    def tap(self, x, y):
        self.page.touchscreen.tap(*self.to_pixels(x, y))

    def swipe(self, start, end):
        session = self.page.context.new_cdp_session(self.page)
        for event_type, positions in [("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])]:
            points = [dict(zip("xy", self.to_pixels(*position), strict=True)) for position in positions]
            session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click_part(self, name):
        """Wait until the button is enabled, and click it."""
        click_element(self.page, f"[data-part={name}]")

    def get_text(self, name):
        return self.page.evaluate("name => document.querySelector(`[data-part=${name}]`).textContent", name)

    def is_enabled(self, name):
        script = "name => document.querySelector(`[data-part=${name}]`).ariaDisabled !== 'true'"
        return self.page.evaluate(script, name)

    def wait_for_text(self, name, text):
        script = "([name, text]) => document.querySelector(`[data-part=${name}]`)?.textContent.includes(text)"
        wait_for_value(self.page, script, [name, text])

    def wait_for_box_count(self, count):
        wait_for_value(self.page, "count => document.querySelectorAll('.plot-box').length === count", count)

    def wait_until_saved(self):
        self.wait_for_text("save-status", "Saved")
