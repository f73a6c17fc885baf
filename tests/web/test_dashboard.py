"""The page in headless Chromium, against a real daemon."""

import http.client
import json
import os
import re
import signal
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from harness.home_assistant import spkd
from harness.running import Daemon, eventually
from spkd import Voices
from spkd.dsp import RATE
from spkd.web.limits import MAX_PAGES
from tests.clips import talk, whole_turn, write
from tests.command import finish, start
from tests.daemon.peers import all_of, talking
from tests.web.pages import CANCELLED, begin_enrolling, names, opened, press

AWKWARD = "=Zoë <b>O'Neil"


@pytest.fixture
def dashboard(home):
    with spkd("dashboard", "--port", 0) as running:
        running.url = running.says(r"(http://\S+)\n")[1]
        yield running


@pytest.fixture
def page(browser, dashboard):
    with opened(browser, dashboard.url) as page:
        yield page


def speaking(daemon, stream, samples, speed=3):
    return talking(daemon.sender(stream), samples, speed)


def enroll_from_the_live_stream(page, name):
    """Until the page has heard of the stream, it offers only its own microphone."""
    expect(page.locator(".stream")).to_be_visible()
    begin_enrolling(page, name)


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
    hall, other = (page.locator(".stream", has_text=name) for name in ("hall", "<i>den"))
    with speaking(daemon, "hall", talk("Linda")), speaking(daemon, "<i>den", talk("John")):
        expect(other.get_by_role("heading")).to_have_text("<i>den")
        expect(other.locator(".who")).to_have_text("John")
        expect(hall.locator(".who")).to_have_text("Linda")
        expect(hall.get_by_role("meter")).to_have_attribute(
            "aria-valuenow", re.compile(r"-[1-3]\d")
        )
        # A name that is given live may be withdrawn from a turn that is cut short.
        talk_time = page.locator("#talk li", has_text="Linda")
        expect(talk_time).to_contain_text(re.compile(r"0:(?!0[0-5])"))
    expect(hall.locator(".who")).to_have_text("Not live")
    expect(talk_time).to_contain_text(re.compile(r"0:(?!00)"))
    bar = hall.locator(".lanes li", has_text="Linda").locator("i").first
    before = bar.bounding_box()["x"]
    eventually(lambda: bar.bounding_box()["x"] < before - 1)

    press(page, "Pause")
    expect(page.locator("#condition")).to_have_text("Paused")
    expect(hall.locator(".now")).to_contain_text("spkd is not listening")
    assert daemon.control.status()["paused"]
    press(page, "Resume")
    expect(page.locator("#condition")).to_have_text("Live")

    daemon.stop(signal.SIGKILL)
    expect(page.locator("#problem")).to_contain_text("spkd serve")
    expect(page.get_by_role("button", name="Enroll a voice")).to_be_disabled()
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
        page.keyboard.type("\u3164\n")
        expect(page.locator("#refusal")).to_contain_text("invisible")
        page.keyboard.press("Control+a")
        page.keyboard.type(f"{AWKWARD}\n")
        expect(page.locator(".who")).to_have_text(AWKWARD)
        expect(page.get_by_role("button", name=f"Rename {AWKWARD}")).to_be_focused()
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


def test_enrolling_from_a_stream_shows_progress_and_can_be_cancelled(daemon, page):
    def begin(name):
        enroll_from_the_live_stream(page, name)
        expect(page.get_by_role("combobox")).to_have_value("hall")
        expect(page.locator("#recording")).to_contain_text(re.compile(r"[1-9] of \d+ s"))

    with speaking(daemon, "hall", all_of("Cori"), speed=5):
        begin("Cancelled")
        page.keyboard.press("Escape")
        expect(page.locator("#notice")).to_have_text(CANCELLED)
        begin("Page closed")
        page.reload()
        begin("Cori")
        expect(page.locator("body")).to_contain_text("Cori is enrolled")
        expect(page.locator(".who")).to_have_text("Cori")
    assert names(daemon) == {"Cori", "John", "Linda"}


def test_a_cancel_that_comes_after_the_voice_is_stored_takes_it_back(daemon, dashboard, page):
    with speaking(daemon, "hall", all_of("Cori"), speed=8):
        # The result is lost on its way to the page, as if it had crossed the user's Cancel.
        def lose_result(socket):
            server = socket.connect_to_server()
            server.on_message(lambda text: '"added_s"' in text or socket.send(text))

        page.route_web_socket("**/v1/dashboard", lose_result)
        page.reload()
        enroll_from_the_live_stream(page, "Cori")
        expect(page.locator("#voices")).to_contain_text("Cori")
        press(page, "Cancel")
        expect(page.locator("#notice")).to_have_text(CANCELLED)
    assert names(daemon) == {"John", "Linda"}


def test_a_silent_stream_gets_a_hint_and_advice_names_no_command(daemon, page):
    with speaking(daemon, "hall", np.zeros(RATE, np.float32), speed=1):
        enroll_from_the_live_stream(page, "Twin")
        expect(page.locator("#hint")).to_contain_text("No speech is heard")
    with speaking(daemon, "hall", all_of("Linda"), speed=8):
        expect(page.locator("#advice")).to_contain_text("Sounds like Linda")
    expect(page.locator("#advice")).not_to_contain_text(re.compile("`|spkd|\\("))
    press(page, "Undo")
    expect(page.locator("#notice")).to_have_text("Twin is no longer enrolled.")
    assert names(daemon) == {"John", "Linda"}


def test_a_stale_dialog_changes_nothing(daemon, page, tmp_path):
    def refused(button, reason):
        press(page, button)
        expect(page.locator("#refusal")).to_contain_text(reason)
        press(page, "Cancel")

    voices = Voices()
    voices.enroll("John", write(tmp_path / "more.wav", talk("John")))
    press(page, "Undo the last addition to John")
    daemon.control.undo("John")
    refused("Undo", "nothing was undone")
    expect(page.locator("section", has_text="Voices")).to_be_focused()  # Its button has gone.

    press(page, "Forget John")
    daemon.control.rename("John", "Jack")
    daemon.control.rename("Linda", "John")
    refused("Forget", "no longer the same speaker")

    press(page, "Forget Jack")
    daemon.control.rename("Jack", "Zed")
    refused("Forget", 'Nobody is enrolled as "Jack"')
    assert names(daemon) == {"John", "Zed"}


def test_naming_a_guest(enrolled, model, page):
    def name_guest(name):
        press(page, "Name guest-2")
        page.keyboard.type(f"{name}\n")

    def row(name):
        return page.locator("#talk li", has_text=name)

    with (
        Daemon(enrolled, env={"SPKD_MODEL": str(model)}) as daemon,
        speaking(daemon, "hall", whole_turn("Cori"), speed=2),
    ):
        # After a pause the stream's first guest may be someone else.
        press(page, "Name guest-1")
        expect(row("guest-1")).to_be_visible()
        daemon.control.pause()
        daemon.control.resume()
        expect(row("guest-2 (run 2)")).to_contain_text(re.compile(r"0:(0[89]|[1-5]\d)"))
        page.keyboard.type("Cori\n")
        expect(page.locator("#refusal")).to_contain_text("has restarted")
        press(page, "Cancel")

        name_guest("john")
        expect(page.get_by_role("dialog")).to_contain_text("John is already enrolled")
        assert daemon.control.call("speaker", name="John")["additions"] == 1
        press(page, "Add to John")
        expect(row("guest-2 (run 2)")).to_be_hidden()
        expect(row("John")).to_contain_text(re.compile(r"0:(0[89]|[1-5]\d)"))
        daemon.control.undo("John")
        expect(row("guest-2 (run 2)")).to_contain_text(re.compile(r"0:(0[89]|[1-5]\d)"))


def test_a_stall_is_shown_and_a_pause_that_meets_it_says_so(daemon, dashboard, page):
    with speaking(daemon, "hall", talk("Linda"), speed=1):
        for stalled in (dashboard, daemon):
            expect(page.locator(".who")).to_have_text("Linda")
            stalled.process.send_signal(signal.SIGSTOP)
            try:
                press(page, "Pause")
                expect(page.locator("#notice")).to_contain_text("Pause failed")
                expect(page.locator("#condition")).to_have_text("Offline")
                expect(page.locator(".who")).to_have_text("Not connected")
                expect(page.locator("#voices")).to_contain_text("John")
            finally:
                stalled.process.send_signal(signal.SIGCONT)
            expect(page.locator("#condition")).not_to_have_text("Offline")
            daemon.control.resume()


def test_without_a_daemon_it_claims_nothing_about_the_voices(page):
    expect(page.locator("#problem")).to_contain_text("spkd serve")
    expect(page.locator("section", has_text="Voices")).to_contain_text("Not connected")
    assert "Nobody is enrolled" not in page.locator("main").inner_text()


def test_a_page_past_the_limit_is_told_so_and_gets_in_later(daemon, dashboard, page):
    expect(page.locator("#condition")).to_have_text("Live")
    fill = """async (count) => {
      const { openSocket } = await import("./http.js");
      for (window.held = []; held.length < count; ) {
        held.push(openSocket(["dashboard"]));
        await new Promise((resolve) => (held.at(-1).onopen = resolve));
      }
    }"""
    page.evaluate(fill, MAX_PAGES - 1)
    (late := page.context.new_page()).goto(dashboard.url)
    expect(late.locator("#problem")).to_contain_text(f"{MAX_PAGES} other tabs")
    page.close()
    expect(late.locator("#condition")).to_have_text("Live")


def test_a_reason_loses_only_the_commands_that_the_page_replaces(page):
    reasons = {
        "the daemon is paused: run `spkd resume`": "The daemon is paused.",
        "no such guest; `spkd status` lists them": "No such guest.",
        "if so, undo it (`spkd speakers undo`) and retry": "If so, undo it and retry.",
        "no daemon runs: start `spkd serve`": "No daemon runs: start `spkd serve`.",
    }
    reword = """async (reasons) => reasons.map((await import("./text.js")).sentence)"""
    assert page.evaluate(reword, list(reasons)) == list(reasons.values())


def test_live_streams_come_first_and_numbers_count_in_their_order(daemon, page):
    silence = np.zeros(RATE, np.float32)
    with daemon.sender("attic") as ended:
        ended.send(silence)
        expect(page.locator(".stream")).to_be_visible()
    with speaking(daemon, "room10", silence, 1), speaking(daemon, "room2", silence, 1):
        expect(page.locator(".stream h3")).to_have_text(["room2", "room10", "attic"])
        press(page, "Enroll a voice")
        expect(page.get_by_role("option")).to_contain_text(["room2", "room10", "attic"])


def test_brief_states_and_reordered_guests_move_nothing(page):
    """The states are given, since no audio could place them so exactly."""
    draw = """async (lives) => {
      const { drawStreams } = await import("./streams.js");
      return lives.map((live) => {
        const streams = [{ name: "hall", live, spans: [] }];
        drawStreams({ streams, hidden_streams: [], window_s: 120 }, "Live");
        const card = document.querySelector(".stream");
        return [".who", ".guests"].map((part) => card.querySelector(part).textContent)
          .concat(card.offsetHeight);
      });
    }"""
    guests = ["guest-10", "guest-2"]
    ada = {"state": "known", "label": "Ada", "speaker": "Ada", "confidence": 1, "guests": guests}
    brief = [ada | {"state": state, "label": state} for state in ("silence", "listening")]
    lives = [ada, *brief, ada | {"guests": guests[::-1]}, ada | {"label": "W " * 32}]
    *steady, long = page.evaluate(draw, lives)
    assert steady == [["Ada", "Name guest-2Name guest-10", long[2]]] * 4


def test_the_demo_shows_the_page_with_names_on_it(browser):
    with spkd("demo", "--dashboard") as running, browser.new_context() as context:
        page = context.new_page()
        page.goto(running.says(r"(http://\S+)\n")[1])
        expect(page.locator("#talk")).to_contain_text(re.compile("Linda|John"))
        assert running.stop() == 0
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
    daemon.control.rename("John", "Featherstonehaugh")
    page.set_viewport_size({"width": 320, "height": 640})
    backgrounds = set()
    with speaking(daemon, "M" * 64, talk("Linda")):
        expect(page.locator(".stream .lanes")).to_contain_text("WWW")
        assert page.locator(".lanes .name").first.evaluate("e => e.scrollWidth <= e.clientWidth")
        assert page.get_by_text("Featherstonehaugh").evaluate("e => e.getClientRects().length") == 1
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            assert page.evaluate("document.documentElement.scrollWidth") == 320
            assert 4.5 <= page.evaluate(LEAST_CONTRAST) < 21
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert not re.search(
        r"- (button|meter|img|heading)(:|$)", page.locator("body").aria_snapshot(), re.M
    )


def test_a_wrong_address_is_explained_legibly_on_a_phone(browser, dashboard):
    with browser.new_context(viewport={"width": 320, "height": 640}, is_mobile=True) as phone:
        (page := phone.new_page()).goto(f"{dashboard.url[:-2]}/")
        expect(page.locator("code")).to_have_text("spkd dashboard")
        assert page.evaluate("innerWidth") == 320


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
    for leaf in ("", "main.js"):
        for folder in ("/", "/wrong/", f"{url.path[:-2]}/", "/%C3%A9/"):
            assert status(folder + leaf) == 403
        for host in ("example.com", f"localhost.example.com:{url.port}", ""):
            assert status(url.path + leaf, Host=host) == 403
        for origin in ("http://example.com", "null", "http://127.0.0.1:1"):
            assert status(url.path + leaf, Origin=origin) == 403
    assert status("/v1/speakers") == 401
    assert "another --port" in finish(start("dashboard", "--port", url.port)).refusal


def test_a_page_cannot_ask_for_audio_or_keys(daemon, dashboard):
    def answer(request):
        socket.send(request)
        return next(kind for text in socket if (kind := json.loads(text)["type"]) != "state")

    refused = [
        '{"type": "addition", "fields": {"name": "Linda"}}',
        '{"type": "add_node", "fields": {"name": "x"}}',
        '{"type": "name_guest", "fields": {"type": "nodes"}}',
        '{"type": "name_guest", "fields": {"name": "\\ud800"}}',
        '{"type": "name_guest"}',
        "[" * 5000,
    ]
    url = urlsplit(dashboard.url)
    offers = ["spkd", f"bearer.{url.path.strip('/')}"]
    with connect(f"ws://{url.netloc}/v1/dashboard", subprotocols=offers, proxy=None) as socket:
        assert {*map(answer, refused)} == {"error"}
        assert answer('{"type": "reset_talk"}') == "result"
