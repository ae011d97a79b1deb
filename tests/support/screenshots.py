"""`python -m tests.support.screenshots` regenerates docs/images from a fresh demo."""

import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.browser import get_control
from tests.support.demo import run_demo
from tests.support.paths import PROJECT_ROOT, WIXLIB_EXECUTABLE, find_program
from tests.support.task_page import TaskPage


def save_screenshot(page, name, clip=None):
    page.screenshot(path=PROJECT_ROOT / "docs/images" / name, animations="disabled", clip=clip)


def main():
    with (
        tempfile.TemporaryDirectory() as home,
        run_demo(Path(WIXLIB_EXECUTABLE).parent, Path(home)) as urls,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=find_program("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(300_000)
        page.goto(urls["Draw"])
        page.get_by_role("button", name="I agree").click()
        get_control(page, "Skip the practice").click()
        task_page = TaskPage(page)
        task_page.wait_for_text("progress", "Plot 1")
        task_page.drag((0.01, 0.01), (0.48, 0.72))
        task_page.drag((0.99, 0.99), (0.54, 0.3))
        task_page.wait_until_saved()
        save_screenshot(page, "drawing.png")

        page.goto(urls["Dashboard"])
        page.goto(urls["Rounds"])
        save_screenshot(page, "dashboard.png")
        page.goto(urls["A scorecard"])
        page.locator("#scorecard .plot-box").first.wait_for()
        page.locator("#scorecard").evaluate("card => scrollTo(0, card.offsetTop - 20)")
        save_screenshot(page, "scorecard.png", {"x": 244, "y": 8, "width": 1016, "height": 635})


if __name__ == "__main__":
    main()
