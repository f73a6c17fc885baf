"""What holds for every command."""

import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

from harness.running import SPKD
from spkd import demo
from spkd.cli import program
from tests.command import finish, run, start


def commands(group=program, words=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*words, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))


def test_every_help_has_examples():
    assert not [words for words in commands() if "Examples:" not in run(*words, "--help").out]


def test_no_summary_of_a_command_is_cut_short():
    for words in [(), *commands()]:
        summaries = run(*words, "--help").out.partition("Commands:")[2].partition("Examples:")[0]
        assert "..." not in summaries


@pytest.mark.parametrize(("words", "needed"), [("--help", set()), ("speakers list", {"numpy"})])
def test_a_quick_command_loads_nothing_heavy(enrolled, words, needed):
    command = [sys.executable, "-X", "importtime", "-m", "spkd", *words.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in loaded
    heavy = {"numpy", "scipy", "sklearn", "onnxruntime", "av", "rich", "huggingface_hub"}
    assert loaded & heavy <= needed


def test_a_misspelt_command_gets_a_suggestion():
    assert "'enroll'" in run("enrol", "Ada").refusal


def test_a_full_disk_is_one_line(enrolled):
    with Path("/dev/full").open("w") as full:
        done = finish(start("speakers", "list", stdout=full))
    assert (done.status, done.err) == (1, "spkd: No space left on device\n")


def test_closed_standard_streams_are_no_failure(enrolled):
    command = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *SPKD, "identify", demo.enrolment("John")]
    assert subprocess.run(command).returncode == 0


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("spkd ide", "identify"),
        ("spkd label --format v", "vtt"),
        ("spkd speakers forget l", "Linda"),
        ("spkd identify --engine ne", "neural"),
        ("spkd model use m", "mine"),
        ("spkd service install m", "mqtt"),
    ],
)
def test_the_shell_completes_commands_choices_and_names(enrolled, typed, offered):
    (enrolled / "models").mkdir()
    (enrolled / "models/mine.onnx").touch()
    asking = {"_SPKD_COMPLETE": "bash_complete", "COMP_WORDS": typed}
    asking["COMP_CWORD"] = str(typed.count(" "))
    assert finish(start(env=os.environ | asking)).out == f"plain,{offered}\n"


def test_a_misspelt_engine_is_refused_with_the_choices(home):
    assert "gmm" in run("identify", "--engine", "gnm", "a.wav").refusal


def test_a_missing_extra_names_its_install_command(home, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyaudio", None)
    refusal = run("enroll", "Ada", "--mic").refusal
    assert "pip install" in refusal and "[mic]" in refusal
