"""The task page in Chromium: its transfer size, and its frame rate during a drag."""

import random
import shutil
from collections.abc import Iterator

from playwright.sync_api import Route, sync_playwright

from benchmarks.measure import Measurement

POINT_COUNT = 1000
TRANSFER_SIZE_SCRIPT = """() => ["navigation", "resource"]
    .flatMap((type) => performance.getEntriesByType(type))
    .reduce((sum, entry) => sum + entry.transferSize, 0)"""
# One move a frame, as a mouse gives. Driving the mouse from outside would time the driver.
DRAG_SCRIPT = """async ([x, y, frames]) => {
    const plot = document.querySelector(".plot");
    const nextFrame = () => new Promise(requestAnimationFrame);
    const start = await nextFrame();
    let now = start;
    for (let frame = 0; frame < frames; frame++) {
        const reach = 250 + 150 * Math.sin(frame / 15);
        const move = {pointerId: 1, clientX: x + reach, clientY: y + reach};
        plot.dispatchEvent(new PointerEvent("pointermove", move));
        now = await nextFrame();
    }
    return frames * 1000 / (now - start);
}"""


def add_points(route: Route) -> None:
    screen, generator = route.fetch().json(), random.Random(0)
    points = [[generator.random(), generator.random(), index % 2] for index in range(POINT_COUNT)]
    screen["board"]["plot"]["points"] = points
    route.fulfill(json=screen)


def measure_page(url: str, frame_count: int = 300) -> Iterator[Measurement]:
    """`url` is a participant's page with an open task."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-headless-shell"),
            args=["--disable-background-networking"],
        )
        page = browser.new_page(viewport={"width": 1280, "height": 860})
        page.goto(url, wait_until="networkidle")
        kilobytes = page.evaluate(TRANSFER_SIZE_SCRIPT) / 1000

        page.route("**/api/v1/draw/", add_points)
        page.reload()
        page.locator(".plot-background").wait_for()
        while page.locator(".plot-box").count() < 5:
            page.get_by_role("button", name="Add box").click()
        ground = page.locator(".plot-background").bounding_box()
        assert ground
        corner = [ground["x"] + 20, ground["y"] + 20]
        page.mouse.move(corner[0], corner[1])
        page.keyboard.down("Shift")  # draws, even on top of a box
        page.mouse.down()
        rate = page.evaluate(DRAG_SCRIPT, [*corner, frame_count])
        assert page.locator(".plot-box").count() == 6, "the drag drew nothing"
        browser.close()
    yield Measurement("task page, with its plot", kilobytes, "KB", target="< 100 KB", met=kilobytes < 100)
    yield Measurement(
        f"dragging over {POINT_COUNT} points", rate, "frames/s", target="60", met=round(rate) >= 60
    )
