"""The files in examples/, run as their comments say."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from harness.needs import need
from spkd import demo
from tests.web.pages import press

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_curl_enrolls_someone_whom_the_browser_then_names(manager, browser):
    need(shutil.which("curl"), "curl")
    command = [EXAMPLES / "curl.sh", "Cori%20B", demo.enrolment("Cori"), demo.sentences("Cori")[0]]
    env = os.environ | {"API": manager.url, "TOKEN": manager.token, "no_proxy": "*"}
    lines = subprocess.check_output(command, env=env).splitlines()
    enrolment, speakers, answer, verification = map(json.loads, lines)
    assert enrolment["name"] == speakers[0]["name"] == answer["speaker"] == "Cori B"
    assert verification["match"]

    with browser.new_context(permissions=["microphone"]) as context:
        (page := context.new_page()).goto((EXAMPLES / "browser.html").as_uri())
        page.get_by_label("API").fill(manager.url.replace("http", "ws"))
        page.get_by_label("Token").fill(manager.token)
        press(page, "Listen")
        expect(page.get_by_role("status")).to_have_text("Cori B")


def test_the_voice_agent_learns_who_spoke(served):
    files = [demo.sentences(voice)[0] for voice in ("John", "Cori")]
    command = [sys.executable, EXAMPLES / "voice_agent.py", *files]
    done = subprocess.run(command, env=served.env, capture_output=True, text=True, check=True)
    assert done.stdout == "The user is John.\nIt is not known who the user is.\n"
    assert "preferences of John" in done.stderr
