"""The plumbing under every command, in a program whose commands do nothing else."""

import os
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spkd_client.terminal import printable

PROGRAM = """
import click, time
from spkd_client.cli.program import Program
from spkd_client.errors import SpkdError
from spkd_client.extras import needs_extra

@click.command()
@click.argument("code")
def do(code):
    exec(code)

Program("spkd", {"do": "__main__"}, help="").run()
"""


def start(*arguments, **env):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", PROGRAM, *arguments]
    return subprocess.Popen(command, env=os.environ | env, **pipes)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["do", r"raise SpkdError('bad\nname\x1b[2J')"], 1, r"bad\nname\x1b[2J"),
        (["do", "open('/no/such/file')"], 1, "/no/such/file: No such file"),
        (["do", "--quick"], 2, "(see `spkd do --help`)"),
        (["dp"], 2, "No such command"),
        (["do", "with needs_extra('mqtt'): import absent"], 1, "pip install '.[mqtt]'"),
    ],
)
def test_a_failure_is_one_line(arguments, status, cause):
    out, err = (process := start(*arguments)).communicate()
    assert (process.returncode, out, err.count("\n")) == (status, "", 1)
    assert err.startswith("spkd: ")
    assert cause in err


def test_ctrl_c_ends_quietly():
    process = start("do", "click.echo('ready'); time.sleep(60)")
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("", 130)


@pytest.mark.parametrize("code", ["while True: print('line')", "print('line')"])
def test_a_closed_pipe_ends_quietly(code):
    with start("do", code) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_a_name_that_the_locale_lacks_is_escaped():
    out, _ = start("do", "print('\\u674e')", PYTHONIOENCODING="latin-1").communicate()
    assert out == "\\u674e\n"


@given(st.text(st.characters(exclude_categories=())))
def test_printable_text_is_one_line_without_controls(text):
    shown = printable(text)
    assert len(shown.splitlines()) <= 1
    assert min(shown.encode(), default=32) >= 32
    assert not set(shown) & set("\x7f\x9b\u202e\u2066")


def test_names_in_any_script_are_left_alone():
    names = ["Zoë O'Neil", "李\u3000明", "می\u200cنو", "👩\u200d🔬"]
    assert [printable(name) for name in names] == names
