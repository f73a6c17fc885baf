"""The demo: two voices are enrolled, and talk with a third that is not."""

import itertools
import os
import sys
import time
import wave
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from spkd.demo import VOICES, enrolment, sentences
from spkd.demo.sandbox import Sandbox, temporary_sandbox
from spkd.dsp import RATE
from spkd.waveform import read_audio
from spkd_client.cli.lines import plain_lines
from spkd_client.cli.live_view import follow_live
from spkd_client.cli.program import say
from spkd_client.conversation import Conversation
from spkd_client.labels import speaker_label
from spkd_client.messages import Fields
from spkd_client.pcm import encode_pcm
from spkd_client.subscriber import Subscriber
from spkd_client.talk_time import format_duration

_ENROLLED, _STRANGER = VOICES[:2], VOICES[2]
_PAUSE = np.zeros(RATE * 4 // 10, np.float32)  # between speakers


class _Sentence(NamedTuple):
    voice: str
    start: float
    end: float


def show_terminal() -> None:
    with temporary_sandbox() as sandbox, Subscriber(home=sandbox.home) as subscriber:
        _start_daemon(sandbox, subscriber)
        script = _start_conversation(sandbox, rounds=2)
        turns = [event for event in _watch(sandbox, subscriber) if event["type"] == "turn"]
    say("")
    say("  at  who spoke  spkd said")
    for sentence in script:
        at = format_duration(sentence.start)
        say(f"{at}  {sentence.voice:9}  {_main_label(sentence, turns)}")
    say("")
    say("Now your own voice: `spkd enroll NAME --mic`, `spkd serve --mic`, `spkd listen`.")


def show_dashboard() -> None:
    with temporary_sandbox() as sandbox:
        with Subscriber(home=sandbox.home) as subscriber:
            _start_daemon(sandbox, subscriber)
        script = _start_conversation(sandbox, rounds=40)
        # Without a desktop, the browser would be one that takes over the terminal.
        opens = sys.stdout.isatty() and any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
        sandbox.start("dashboard", "--port", "0", *["--open"] * opens, shown=True)
        for _ in range(round(script[-1].end)):
            time.sleep(1)
            sandbox.check()


def _start_daemon(sandbox: Sandbox, subscriber: Subscriber) -> None:
    say(f"Enrolling {' and '.join(_ENROLLED)}, but not {_STRANGER}. The voices are synthetic.")
    for voice in _ENROLLED:
        sandbox.run("enroll", voice, enrolment(voice))
    say("Starting the daemon.")
    sandbox.start("serve")
    while not subscriber.receive(0.1):
        sandbox.check()


def _start_conversation(sandbox: Sandbox, rounds: int) -> list[_Sentence]:
    """Have a node send a conversation, and return who really speaks when."""
    say(f"A node sends it their conversation, inaudibly: {', '.join(VOICES)}, and round again.")
    say("")
    clips = {voice: itertools.cycle(_decoded(sentences(voice)[:rounds])) for voice in VOICES}
    path = sandbox.home.data / "garden.wav"
    script = []
    with wave.open(str(path), "wb") as recording:
        recording.setparams((1, 2, RATE, 0, "NONE", ""))
        for voice in VOICES * rounds:
            start = recording.tell()
            recording.writeframes(next(clips[voice]))
            script.append(_Sentence(voice, start / RATE, recording.tell() / RATE))
    sandbox.start("push", path)
    return script


def _decoded(clips: list[Path]) -> list[bytes]:
    return [encode_pcm(np.concatenate([read_audio(clip, RATE), _PAUSE])) for clip in clips]


def _watch(sandbox: Sandbox, subscriber: Subscriber) -> list[Fields]:
    """Show the events as `spkd listen` would, and return them once the stream has ended."""
    conversation = Conversation()
    shows_view = sys.stdout.isatty()
    follow = follow_live if shows_view else Conversation.follow
    with closing(follow(conversation, subscriber, sandbox.check)) as events:
        live, kept = itertools.tee(itertools.takewhile(lambda e: e.get("state") != "ended", events))
        for line in plain_lines(live):
            if not shows_view:
                click.echo(line)
    return list(kept)


def _main_label(sentence: _Sentence, turns: list[Fields]) -> str:
    """The label that covers most of a sentence."""
    seconds: dict[str, float] = defaultdict(float)
    for turn in turns:
        overlap = min(turn["end"], sentence.end) - max(turn["start"], sentence.start)
        if overlap > 0:
            seconds[speaker_label(turn | {"guest": None})] += overlap
    return max(seconds, key=seconds.__getitem__, default="nothing")
