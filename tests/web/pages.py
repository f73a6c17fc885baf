"""Open the dashboard in Chromium, and use it."""

import re
from contextlib import contextmanager
from urllib.parse import urljoin

from playwright.sync_api import expect

from harness.running import PATIENCE_S

CANCELLED = "Cancelled. Nothing was stored."
_REFUSED = re.compile("WebSocket|Failed to load resource")  # The page itself reports these.
expect.set_options(timeout=PATIENCE_S * 1000)


def address(api):
    """Of the page that the daemon serves."""
    return f"{api.url}/dashboard/#{api.token}"


@contextmanager
def opened(browser, url, permissions=("microphone",), **options):
    """It fails the test on a script's error, a blocked resource or a request to elsewhere."""
    faults, own = [], (urljoin(url, "/"), "blob:")
    with browser.new_context(permissions=permissions, **options) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: _REFUSED.match(m.text) or faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
        page.goto(url)
        yield page
    assert not faults


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def begin_enrolling(page, name, stream=None):
    press(page, "Enroll a voice")
    if stream:
        page.get_by_role("combobox").select_option(label=stream)
    page.get_by_label("Name", exact=True).fill(name)
    press(page, "Start")


def names(daemon):
    return {speaker["name"] for speaker in daemon.control.speakers()}
