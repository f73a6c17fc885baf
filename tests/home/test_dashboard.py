"""The page in headless Chromium, against a real daemon."""

import asyncio
import http.client
import os
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import aiohttp
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from harness.home_assistant import spkd
from harness.needs import need
from harness.running import PATIENCE_S, Daemon, eventually
from spkd.web.history import History
from tests.clips import talk, whole_turn
from tests.command import finish, start
from tests.daemon.peers import all_of, talking

AWKWARD = "=Zoë <b>O'Neil"
expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.fixture(scope="module")
def browser():
    need(program := shutil.which("chromium") or shutil.which("chromium-browser"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def dashboard(home):
    with spkd("dashboard", "--port", 0) as running:
        running.url = running.says(r"(http://\S+)\n")[1]
        yield running


@pytest.fixture
def page(browser, dashboard):
    """It fails the test on a script's error, a blocked resource or a request to elsewhere."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "WebSocket" in m.text or faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(dashboard.url) or faults.append(r.url))
        page.goto(dashboard.url)
        yield page
    assert not faults


def speaking(daemon, stream, samples, speed=3):
    return talking(daemon.sender(stream), samples, speed)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def names(daemon):
    return {speaker["name"] for speaker in daemon.control.speakers()}


def test_the_browser_gets_the_token_but_not_on_its_command_line(browser, home, monkeypatch):
    (home / "xdg-open").write_text(
        f'#!/bin/sh\necho "$1" > {home}/draft; mv {home}/draft {home}/told'
    )
    (home / "xdg-open").chmod(0o700)
    monkeypatch.setenv("PATH", f"{home}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(home))
    with spkd("dashboard", "--port", 0, "--open") as running, browser.new_context() as context:
        url = running.says(r"(http://\S+)\n")[1]
        assert eventually((home / "told").exists)
        told = (home / "told").read_text().strip()
        assert url.split("/")[-2] not in told
        [folder] = home.glob("spkd-dashboard-*")
        assert folder.stat().st_mode & 0o077 == 0
        (page := context.new_page()).goto(f"file://{told}")
        page.wait_for_url(url)
    assert not folder.exists()


def test_it_shows_who_speaks_and_recovers_from_a_restart(daemon, dashboard, page):
    expect(page.get_by_text("Nothing is being heard")).to_be_visible()
    expect(page.locator("#health")).to_contain_text("gmm")
    hall, other = page.locator(".stream").nth(1), page.locator(".stream").nth(0)
    with speaking(daemon, "hall", talk("Linda")), speaking(daemon, "<i>den", talk("John")):
        expect(other.get_by_role("heading")).to_have_text("<i>den")
        expect(other.locator(".who")).to_have_text("John")
        expect(hall.locator(".who")).to_have_text("Linda")
        expect(hall.get_by_role("meter")).to_have_attribute(
            "aria-valuenow", re.compile(r"-[1-3]\d")
        )
    expect(hall.locator(".who")).to_have_text("Not live")
    expect(page.locator("#talk li", has_text="Linda")).to_contain_text(re.compile(r"0:(?!00)"))
    bar = hall.locator(".lanes li", has_text="Linda").locator("i").first
    before = bar.bounding_box()["x"]
    eventually(lambda: bar.bounding_box()["x"] < before - 1)

    press(page, "Pause")
    expect(page.locator("#condition")).to_have_text("Paused")
    assert daemon.control.status()["paused"]
    press(page, "Resume")
    expect(page.locator("#condition")).to_have_text("Live")

    daemon.stop(signal.SIGKILL)
    expect(page.locator("#problem")).to_contain_text("spkd serve")
    expect(page.get_by_role("button", name="Enrol a voice")).to_be_disabled()
    daemon.start()
    with speaking(daemon, "hall", talk("John")):
        expect(hall.locator(".who")).to_have_text("John")
    expect(page.locator("#problem")).to_be_empty()
    expect(page.locator("#talk")).to_contain_text("Linda")
    press(page, "Reset talk time")
    expect(page.locator("#talk")).not_to_contain_text("Linda")

    assert dashboard.stop() == 0
    expect(page.locator("#problem")).to_contain_text("spkd dashboard")


def test_renaming_and_forgetting_by_keyboard_reach_the_whole_page(daemon, page):
    with speaking(daemon, "hall", talk("Linda")):
        expect(page.locator("#talk")).to_contain_text("Linda")
        page.get_by_role("button", name="Rename Linda").focus()
        page.wait_for_timeout(400)  # The focus must outlast some redrawing.
        page.keyboard.press("Enter")
        page.keyboard.type("john\n")
        expect(page.locator("#refusal")).to_contain_text("John")
        page.keyboard.press("Control+a")
        page.keyboard.type(f"{AWKWARD}\n")
        expect(page.locator(".who")).to_have_text(AWKWARD)
    assert names(daemon) == {AWKWARD, "John"}
    expect(page.locator("main")).not_to_contain_text("Linda")
    expect(page.locator("#talk")).to_contain_text(AWKWARD)
    assert page.locator("b").count() == 0

    press(page, f"Forget {AWKWARD}")
    page.keyboard.press("Enter")  # The safe button has the focus.
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert AWKWARD in names(daemon)
    press(page, f"Forget {AWKWARD}")
    press(page, "Forget")
    expect(page.locator("main")).not_to_contain_text("Zoë")
    assert names(daemon) == {"John"}


def test_enrolling_from_a_stream_shows_progress_and_can_be_called_off(daemon, page):
    def begin(name):
        press(page, "Enrol a voice")
        expect(page.get_by_label("Stream", exact=True)).to_have_value("hall")
        page.get_by_label("Name", exact=True).fill(name)
        press(page, "Start")
        expect(page.locator("#recording")).to_contain_text(re.compile(r"[1-9] of \d+ s"))

    with speaking(daemon, "hall", all_of("Cori"), speed=5):
        expect(page.locator(".stream")).to_be_visible()
        begin("Called off")
        page.keyboard.press("Escape")
        begin("Page closed")
        page.reload()
        expect(page.locator(".stream")).to_be_visible()
        begin("Cori")
        expect(page.locator("body")).to_contain_text("Cori is enrolled")
        expect(page.locator(".who")).to_have_text("Cori")
    assert names(daemon) == {"Cori", "John", "Linda"}


def test_a_guest_can_be_named(home, model, page):
    with (
        Daemon(home, env={"SPKD_MODEL": str(model)}) as daemon,
        speaking(daemon, "hall", whole_turn("Cori"), speed=2),
    ):
        guest = page.locator("#talk li", has_text="guest-1")
        expect(guest).to_contain_text(re.compile(r"0:[1-5]\d"))
        press(page, "Name guest-1")
        page.keyboard.type("Cori\n")
        expect(page.locator(".who")).to_have_text("Cori")
        expect(page.locator("#talk li").first).to_contain_text(re.compile(r"Cori0:[1-5]\d"))
        assert names(daemon) == {"Cori"}


def test_a_reset_in_mid_turn_counts_only_the_rest_of_it():
    def add(kind, at, **fields):
        who = {"stream": "hall", "run": 1, "speaker": "Ada", "confidence": 1}
        history.add({"type": kind, "time": began + at, **who, **fields})

    history, began = History(), time.time() - 100
    add("decision", 0, state="known", t=0)
    add("decision", 99, state="known", t=99)
    history.reset_talk()
    assert history.talk() == []
    add("turn", 160, start=0, end=160)
    assert [each["seconds"] for each in history.talk()] == [pytest.approx(60, abs=20)]


def test_the_demo_shows_the_page_with_names_on_it(browser):
    with spkd("demo", "--dashboard") as demo, browser.new_context() as context:
        page = context.new_page()
        page.goto(demo.says(r"(http://\S+)\n")[1])
        expect(page.locator("#talk")).to_contain_text(re.compile("Linda|John"))
        assert demo.stop() == 0
        expect(page.locator("#condition")).to_have_text("Offline")


# The least contrast (WCAG 2) between any visible text and what is behind it.
LEAST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (pen.fillStyle of colours) pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data]
      .map((v) => ((v / 255 + .055) / 1.055) ** 2.4);
    return .2126 * r + .7152 * g + .0722 * b + .05;
  };
  const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  const hasText = (e) => [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
  return Math.min(...[...document.querySelectorAll("body *")]
    .filter((e) => e.checkVisibility() && hasText(e))
    .map((e) => luminance([getComputedStyle(e).color]) / luminance(behind(e)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


def test_it_is_legible_on_a_phone_by_day_and_by_night(daemon, page):
    daemon.control.rename("Linda", "W" * 64)
    page.set_viewport_size({"width": 320, "height": 640})
    backgrounds = set()
    with speaking(daemon, "M" * 64, talk("Linda")):
        expect(page.locator(".lanes")).to_contain_text("WWW")
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            assert page.evaluate("document.documentElement.scrollWidth") == 320
            assert 4.5 <= page.evaluate(LEAST_CONTRAST) < 21
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert not re.search(
        r"- (button|meter|img|heading)(:|$)", page.locator("body").aria_snapshot(), re.M
    )


def test_it_answers_only_on_loopback_with_its_token_host_and_origin(dashboard):
    url = urlsplit(dashboard.url)
    sockets = psutil.Process(dashboard.process.pid).net_connections("inet")
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}

    def status(path, **headers):
        connection = http.client.HTTPConnection(url.netloc)
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    assert (
        status(url.path) == status(url.path, Host="localhost:9", Origin="http://localhost:9") == 200
    )
    (connection := http.client.HTTPConnection(url.netloc)).request("GET", url.path)
    headers = connection.getresponse().headers
    assert headers["Referrer-Policy"] == "no-referrer"  # The address holds the token.
    for rule in ("default-src 'self'", "frame-ancestors 'none'"):
        assert rule in headers["Content-Security-Policy"]
    assert status(url.path.rstrip("/")) == 302
    assert status(f"{url.path}../server.py") == status(f"{url.path}..%2fserver.py") == 404
    for leaf in ("", "live", "main.js"):
        for folder in ("/", "/wrong/", f"{url.path[:-2]}/", "/%C3%A9/"):
            assert status(folder + leaf) == 403
        for host in ("example.com", f"localhost.example.com:{url.port}", ""):
            assert status(url.path + leaf, Host=host) == 403
        for origin in ("http://example.com", "null", "http://127.0.0.1:1"):
            assert status(url.path + leaf, Origin=origin) == 403
    assert "another --port" in finish(start("dashboard", "--port", url.port)).refusal


def test_a_page_cannot_ask_for_audio_or_keys(daemon, dashboard):
    async def answers(*requests):
        async with aiohttp.ClientSession() as web, web.ws_connect(f"{dashboard.url}live") as socket:
            for request in requests:
                await socket.send_str(request)
                while (answer := await socket.receive_json())["type"] == "state":
                    pass
                yield answer["type"]

    async def check():
        refused = [
            '{"type": "addition", "fields": {"name": "Linda"}}',
            '{"type": "add_node", "fields": {"name": "x"}}',
            '{"type": "forget", "fields": {"type": "nodes"}}',
            '{"type": "forget", "fields": {"name": "\\ud800"}}',
            '{"type": "forget"}',
            "[" * 5000,
        ]
        kinds = [kind async for kind in answers(*refused, '{"type": "resume"}')]
        assert kinds == ["error"] * len(refused) + ["result"]

    # A thread, since Playwright keeps an event loop in this one.
    with ThreadPoolExecutor() as thread:
        thread.submit(asyncio.run, check()).result()
