"""The browser's microphone, on the page that the daemon serves."""

import re

from playwright.sync_api import expect

from harness.api import Api
from harness.home_assistant import spkd
from harness.running import eventually
from spkd import demo
from tests.daemon.peers import QUIET, named
from tests.web.pages import CANCELLED, address, begin_enrolling, names, opened, press

OWN = "This device's microphone"
PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True}


def live(daemon):
    return [stream["stream"] for stream in daemon.control.status()["streams"]]


def test_it_enrolls_and_is_open_only_meanwhile(served, manager, launch):
    # To save time the file plays fast, and the page is told of a rate that makes up for it.
    slow_down = """() => {
      const { sampleRate } = new AudioContext();
      Object.defineProperty(BaseAudioContext.prototype, "sampleRate", { value: sampleRate / 3 });
    }"""
    with launch(speed=3) as browser, opened(browser, address(manager)) as page:
        page.evaluate(slow_down)
        begin_enrolling(page, "Cancelled", OWN)
        expect(page.get_by_role("progressbar")).to_be_visible()
        press(page, "Cancel")
        expect(page.locator("#notice")).to_have_text(CANCELLED)
        eventually(lambda: not live(served))

        begin_enrolling(page, "Cori", OWN)
        expect(page.locator("body")).to_contain_text("Cori is enrolled")
        eventually(lambda: not live(served))
    assert names(served) == {"Cori", "John", "Linda"}
    assert named(served, "Cori") == "Cori"


def test_a_phone_with_a_limited_token_is_a_node_until_that_is_revoked(served, manager, browser):
    manager.post("/v1/speakers/Cori", content=demo.enrolment("Cori").read_bytes())
    with Api(served, ["send"], ["phone-*"]) as api, opened(browser, address(api), **PHONE) as page:
        expect(page.get_by_label("Send as")).to_have_value("phone-browser")
        expect(page.get_by_role("heading", name="Voices")).to_be_hidden()
        page.get_by_label("Send as").fill("phone-1")
        with api.socket("/v1/streams/phone-1") as rival:
            rival.send(QUIET)
            press(page, "Start sending")
            while "Another sender" not in page.locator("#heard").inner_text():
                rival.send(QUIET)
        press(page, "Start sending")
        expect(page.locator("#heard")).to_contain_text("It is Cori")
        assert live(served) == ["phone-1"]
        assert page.evaluate("document.documentElement.scrollWidth") == 320

        served.control.call("revoke_token", name=api.name)
        expect(page.locator("#heard")).to_contain_text("revoked")
        expect(page.get_by_role("button", name="Start sending")).to_be_visible()
        page.reload()
        expect(page.locator("#problem")).to_contain_text("needs a token")


def test_it_is_a_stream_through_spkd_dashboard_too_and_reconnects(served, api, browser):
    def link(socket):
        """The second is refused, as by a daemon that has not noticed the loss of the first."""

        def refuse(_):
            socket.send('{"type": "error", "code": "taken", "reason": "another sender is live"}')
            socket.close(code=1008)

        links.append(socket.on_message(refuse) if len(links) == 1 else socket.connect_to_server())

    links = []
    with (
        spkd("dashboard", "--port", 0) as dashboard,
        opened(browser, dashboard.says(r"(http://\S+)\n")[1]) as page,
    ):
        page.route_web_socket(re.compile("/streams/"), link)
        page.reload()
        press(page, "Start sending")
        expect(page.locator("#heard")).to_contain_text(re.compile("Someone|stranger"))
        expect(page.locator(".stream h3")).to_have_text("browser")
        first = served.stream("browser")["run"]
        links[0].close(code=4000)
        expect(page.locator("#heard")).to_contain_text("trying again")
        expect(page.locator("#heard")).to_contain_text(re.compile("Someone|stranger"))
        assert served.stream("browser")["run"] != first
        press(page, "Stop sending")
        expect(page.locator(".stream .who")).to_have_text("Not live")


def test_a_refused_microphone_is_explained(manager, browser):
    with opened(browser, address(manager), permissions=[]) as page:
        begin_enrolling(page, "Nobody", OWN)
        expect(page.locator("#refusal")).to_contain_text("may not use the microphone")
