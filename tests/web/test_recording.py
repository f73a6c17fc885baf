"""A recording that is dropped on the page."""

import base64

from playwright.sync_api import expect

from harness.running import eventually
from spkd.dsp import RATE
from tests import clips
from tests.daemon.peers import named
from tests.web.calls import audio_file
from tests.web.pages import address, opened, press

DROP = """([name, data]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
POSITION = """async () => (await import("./player.js")).position()"""


def test_each_voice_can_be_played_and_named(served, manager, browser):
    john, cori = clips.talk("John"), clips.talk("Cori", 4)
    recording = base64.b64encode(audio_file([*john, *cori])).decode()
    with opened(browser, address(manager), viewport={"width": 320, "height": 640}) as page:
        card = page.locator("#recording-card")
        lanes = card.locator(".name")
        expect(page.locator("#condition")).to_have_text("Live")
        page.evaluate(DROP, ["<b>monday.wav", recording])
        expect(lanes).to_have_text(["John", "guest-2"])
        expect(card.get_by_role("heading")).to_have_text("<b>monday.wav")
        assert page.evaluate("document.documentElement.scrollWidth") == 320

        press(page, "Play guest-2 of the recording")
        began = page.evaluate(POSITION)
        assert began > len(john) / RATE - 1
        eventually(lambda: page.evaluate(POSITION) > began + 0.1)
        press(page, "Stop guest-2 of the recording")

        press(page, "Name guest-2 of the recording")
        page.keyboard.type("Cori\n")
        expect(lanes).to_have_text(["John", "Cori"])
        page.keyboard.press("Escape")  # There may be advice.
        assert named(served, clips.sentences("Cori")[5]) == "Cori"
        served.control.undo("Cori")
        expect(lanes).to_have_text(["John", "guest-2"])

        notes = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"hello"}
        with page.expect_file_chooser() as chooser:
            press(page, "Open a file")
        chooser.value.set_files(notes)
        expect(card).to_contain_text("The file is not audio")
        expect(lanes).to_have_count(0)
