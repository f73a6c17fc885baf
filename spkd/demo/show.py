"""The demo's plot: two voices enroll, and talk with a third who has not."""

import itertools
import os
import sys
import time
import wave
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from spkd.demo import VOICES, enrolment, sentences
from spkd.demo.stage import Stage, temporary_stage
from spkd.dsp import RATE
from spkd_client.audiofile import read_audio
from spkd_client.cli.lines import plain_lines
from spkd_client.cli.live_view import live_view
from spkd_client.cli.program import say
from spkd_client.conversation import Conversation
from spkd_client.pcm import encode_pcm
from spkd_client.subscriber import Subscriber
from spkd_client.turns import clock
from spkd_client.wire import Fields

_ENROLLED, _STRANGER = VOICES[:2], VOICES[2]
_PAUSE = np.zeros(RATE * 4 // 10, np.float32)  # between speakers


class _Line(NamedTuple):
    voice: str
    start: float
    end: float


def show_terminal() -> None:
    with temporary_stage() as stage, Subscriber(home=stage.home) as subscriber:
        _start_daemon(stage, subscriber)
        script = _start_conversation(stage, rounds=2)
        turns = [event for event in _watch(stage, subscriber) if event["type"] == "turn"]
    say("")
    say("  at  who spoke  spkd said")
    for line in script:
        say(f"{clock(line.start)}  {line.voice:9}  {_label(line, turns)}")
    say("")
    say("Now your own voice: `spkd enroll NAME --mic`, `spkd serve --mic`, `spkd listen`.")


def show_dashboard() -> None:
    with temporary_stage() as stage:
        with Subscriber(home=stage.home) as subscriber:
            _start_daemon(stage, subscriber)
        script = _start_conversation(stage, rounds=40)
        # Without a desktop, the browser would be one that takes over the terminal.
        opens = sys.stdout.isatty() and any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
        stage.start("dashboard", "--port", "0", *["--open"] * opens, shown=True)
        for _ in range(round(script[-1].end)):
            time.sleep(1)
            stage.check()


def _start_daemon(stage: Stage, subscriber: Subscriber) -> None:
    say(f"Enrolling {' and '.join(_ENROLLED)}, but not {_STRANGER}. The voices are synthetic.")
    for voice in _ENROLLED:
        stage.run("enroll", voice, enrolment(voice))
    say("Starting the daemon.")
    stage.start("serve")
    while not subscriber.receive(0.1):
        stage.check()


def _start_conversation(stage: Stage, rounds: int) -> list[_Line]:
    """Have a node send a conversation, and return who really speaks when."""
    say(f"A node sends it their conversation, inaudibly: {', '.join(VOICES)}, and round again.")
    say("")
    clips = {voice: itertools.cycle(_decoded(sentences(voice)[:rounds])) for voice in VOICES}
    path = stage.home.data / "garden.wav"
    script = []
    with wave.open(str(path), "wb") as recording:
        recording.setparams((1, 2, RATE, 0, "NONE", ""))
        for voice in VOICES * rounds:
            start = recording.tell()
            recording.writeframes(next(clips[voice]))
            script.append(_Line(voice, start / RATE, recording.tell() / RATE))
    stage.start("push", path)
    return script


def _decoded(clips: list[Path]) -> list[bytes]:
    return [encode_pcm(np.concatenate([read_audio(clip, RATE), _PAUSE])) for clip in clips]


def _watch(stage: Stage, subscriber: Subscriber) -> list[Fields]:
    """Show the events as `spkd listen` would, and return them once the stream has ended."""
    conversation = Conversation()
    viewed = sys.stdout.isatty()
    with live_view(conversation) if viewed else nullcontext(lambda: None) as refresh:

        def tick() -> None:
            stage.check()
            refresh()

        events = conversation.follow(subscriber, tick)
        live, kept = itertools.tee(itertools.takewhile(lambda e: e.get("state") != "ended", events))
        for line in plain_lines(live):
            if not viewed:
                click.echo(line)
    return list(kept)


def _label(line: _Line, turns: list[Fields]) -> str:
    """The name on most of a line."""
    seconds: dict[str, float] = defaultdict(float)
    for turn in turns:
        overlap = min(turn["end"], line.end) - max(turn["start"], line.start)
        if overlap > 0:
            seconds[turn["speaker"] or "unknown"] += overlap
    return max(seconds, key=seconds.__getitem__, default="nothing")
