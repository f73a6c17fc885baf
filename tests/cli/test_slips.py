"""The slips that people make, and files as they save them: the right result, or the cause."""

import os
import subprocess

import av
import numpy as np
import pytest

from harness.running import Daemon, eventually
from spkd import demo
from spkd.dsp import RATE
from spkd.settings import load_settings
from tests import clips
from tests.command import finish, run, start
from tests.daemon.peers import talking


def saved_as(path, codec, samples):
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate = RATE
    with av.open(path, "w") as output:
        stream = output.add_stream(codec, RATE, layout="mono", bit_rate=96000)
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["enroll", "empty.wav", demo.enrolment("John")], "empty.wav is a file"),
        (["enroll", "--mic", "Ada"], "name first"),
        (["identify", "empty.wav"], "is empty"),
        (["identify", "."], "name the files in it"),
        (["push", "--mic", "--channels", "2"], "--channels describes raw PCM"),
        (["push", "--rate", "8000", "empty.wav"], "--rate describes raw PCM"),
        (["listen", "--format=vtt", "--stream=a", "--stream=b"], "one --stream"),
    ],
)
def test_a_slip_is_named(home, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.wav").touch()
    assert cause in run(*words).refusal


def test_channels_of_opposite_polarity_do_not_cancel(enrolled, tmp_path):
    samples = clips.talk("John")
    path = clips.write(tmp_path / "balanced.wav", np.stack([samples, -samples], 1))
    assert run("identify", path).out.endswith("John\n")


def test_an_m4a_in_a_pipe_is_told_from_an_empty_recording(enrolled, tmp_path):
    memo = saved_as(tmp_path / "memo.m4a", "aac", clips.enrolment("John"))
    with subprocess.Popen(["cat", memo], stdout=subprocess.PIPE) as cat:
        assert "not a pipe" in finish(start("identify", "-", stdin=cat.stdout)).refusal


def test_an_mp3_on_standard_input_is_not_sent_as_raw_pcm(daemon, tmp_path):
    with saved_as(tmp_path / "memo.mp3", "mp3", clips.talk("John", 1)).open() as stdin:
        assert finish(start("push", "--stream=a", "-", stdin=stdin)).out.startswith("a: John")


def test_turns_are_utf_8_whatever_the_locale(enrolled):
    run("speakers", "rename", "John", "Zoë 李")
    legacy = os.environ | {"PYTHONIOENCODING": "latin-1"}
    process = start("label", "--format=vtt", demo.sentences("John")[0], env=legacy, text=False)
    assert "<v Zoë 李>".encode() in finish(process).out


def test_listening_to_a_misspelt_stream_shows_the_live_ones(home):
    with Daemon(home) as daemon, talking(daemon.sender("kitchen"), clips.talk("John")):
        eventually(lambda: daemon.stream("kitchen"))
        listener = start("listen", "--json", "--stream", "Kitchen")
        listener.stdout.readline()
        listener.terminate()
        assert "Kitchen; live now: kitchen" in finish(listener).err


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("metrics = 9753", "in quotes"),
        ('log_level = "INFO"', "debug, info"),
        ('listen = "host:port"', "HOST:PORT"),
    ],
)
def test_the_doctor_gives_the_remedy_for_a_setting(home, line, remedy):
    (home / "config.toml").write_text(line)
    finding = run("doctor").out.splitlines()[0]
    assert finding.startswith("fault") and remedy in finding


def test_an_empty_setting_is_unset(home):
    (home / "config.toml").write_text('model = ""')
    assert load_settings().engine == "gmm"
