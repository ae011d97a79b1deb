"""Debian's Firefox, behind the part of Playwright's Page interface that TaskPage uses.

Playwright drives only its own Firefox build, or a stock one newer than the ESR, so this uses Selenium.
"""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.keys import Keys

from tests.support.paths import find_program


class GeckodriverService(webdriver.FirefoxService):
    def send_remote_shutdown_command(self):
        """Do nothing: geckodriver answers 405, and Selenium leaves that response unclosed."""


@contextmanager
def launch_firefox():
    binary, geckodriver = find_program("firefox-esr"), find_program("geckodriver")
    if not (binary and geckodriver):
        pytest.skip("firefox-esr or geckodriver is missing: ./run test installs them")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = binary, True
    options.add_argument("--headless")
    with webdriver.Firefox(options, GeckodriverService(geckodriver)) as driver:
        yield driver


def get_key_code(key):
    """Convert a name such as "ArrowLeft" to WebDriver's code point."""
    return key if len(key) == 1 else getattr(Keys, key.replace("Arrow", "Arrow_").upper())


class FirefoxPage:
    """A new tab."""

    def __init__(self, driver):
        self.driver = driver
        driver.switch_to.new_window("tab")
        self.handle = driver.current_window_handle
        self.set_viewport_size({"width": 1280, "height": 860})
        self.mouse = SimpleNamespace(
            move=lambda x, y, steps=1: self._use_pointer(lambda mouse: mouse.move_to_location(x, y)),
            down=lambda: self._use_pointer(lambda mouse: mouse.pointer_down()),
            up=lambda: self._use_pointer(lambda mouse: mouse.pointer_up()),
            click=lambda x, y: self._use_pointer(lambda mouse: mouse.move_to_location(x, y).click()),
        )
        self.touchscreen = SimpleNamespace(
            tap=lambda x, y: self._use_pointer(lambda touch: touch.move_to_location(x, y).click(), "touch")
        )
        self.keyboard = SimpleNamespace(
            down=lambda key: self._use_keys([key], []),
            up=lambda key: self._use_keys([], [key]),
            press=lambda chord: self._use_keys(chord.split("+"), chord.split("+")[::-1]),
        )
        self.context = SimpleNamespace(new_page=lambda: FirefoxPage(driver), set_offline=self._set_offline)

    @property
    def url(self):
        return self.evaluate("location.href")

    def goto(self, url):
        self._activate().get(url)

    def reload(self):
        self._activate().refresh()

    def evaluate(self, expression, argument=None):
        script = (
            f"const value = ({expression}); return value instanceof Function ? value(arguments[0]) : value"
        )
        return self._activate().execute_script(script, argument)

    def set_viewport_size(self, size):
        self.driver.browsing_context.set_viewport(context=self.handle, viewport=size)

    def _activate(self):
        if self.driver.current_window_handle != self.handle:
            self.driver.switch_to.window(self.handle)
        return self.driver

    def _set_offline(self, is_offline):
        self.driver.emulation.set_network_conditions(offline=is_offline, user_contexts=["default"])

    def _use_pointer(self, add_actions, kind="mouse"):
        builder = ActionBuilder(self._activate(), mouse=PointerInput(kind, kind), duration=0)
        add_actions(builder.pointer_action)
        builder.perform()

    def _use_keys(self, pressed, released):
        builder = ActionBuilder(self._activate())
        for key in pressed:
            builder.key_action.key_down(get_key_code(key))
        for key in released:
            builder.key_action.key_up(get_key_code(key))
        builder.perform()
