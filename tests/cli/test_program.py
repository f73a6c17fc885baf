"""What holds for every command."""

import os
import subprocess
import sys

import click
import pytest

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


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "spkd", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in loaded
    assert not loaded & {
        "numpy",
        "scipy",
        "sklearn",
        "onnxruntime",
        "av",
        "rich",
        "huggingface_hub",
    }


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("spkd ide", "identify"),
        ("spkd label --format v", "vtt"),
        ("spkd speakers forget l", "Linda"),
    ],
)
def test_the_shell_completes_commands_choices_and_names(enrolled, typed, offered):
    asking = {"_SPKD_COMPLETE": "bash_complete", "COMP_WORDS": typed}
    asking["COMP_CWORD"] = str(typed.count(" "))
    assert finish(start(env=os.environ | asking)).out == f"plain,{offered}\n"


def test_a_misspelt_engine_is_refused_with_the_choices(home):
    assert "gmm" in run("identify", "--engine", "gnm", "a.wav").refusal


def test_a_missing_extra_names_its_install_command(home, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyaudio", None)
    refusal = run("enroll", "Ada", "--mic").refusal
    assert "pip install" in refusal and "[mic]" in refusal
