"""Enrollment of someone who is talking now, with a level meter and progress in usable speech."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext

import msgspec
import numpy as np

from spkd.api import Enrolment, Pipeline, Voices
from spkd.voices.records import ENOUGH_SPEECH_S, LONGEST_WAIT_S
from spkd.voices.voiceprints import recogniser_of
from spkd_client.cli.program import remark
from spkd_client.control import Control
from spkd_client.errors import SpkdError
from spkd_client.microphone import Microphone

Meter = Callable[[float | None, float], None]  # level in dB, or None without audio; speech in s

_METER_RANGE_DB = 70
_LINE_EVERY_S = 5  # of speech, where there is no terminal to redraw
_HINT_AFTER_S = 8  # without speech, so that nobody talks to a muted microphone for two minutes


def enroll_from_microphone(voices: Voices, name: str, channel: int | None) -> Enrolment:
    def give_up(trouble: str | None) -> None:
        raise SpkdError(f"nothing was stored: {trouble}")

    pipeline = Pipeline(recogniser_of([], voices.settings))  # counts speech as the daemon does
    recorded = []
    with closing(Microphone(voices.settings.mic, channel, give_up).blocks()) as blocks:
        first = next(blocks)  # Ask for speech only once the device is delivering.
        stream = pipeline.open("mic", rate=first.rate)
        with _meter(name) as show:
            for block in blocks:
                recorded.append(block.samples)
                stream.feed(block.samples)
                pipeline.step()
                show(stream.level_db, stream.speech_s)
                if stream.speech_s >= ENOUGH_SPEECH_S or stream.t >= LONGEST_WAIT_S:
                    break
    return voices.enroll_samples(name, np.concatenate(recorded), first.rate, "microphone")


def enroll_from_stream(voices: Voices, name: str, stream: str) -> Enrolment:
    control = Control(voices.home)
    control.status()  # Without a daemon, fail before asking anyone to talk.
    with _meter(name) as show:
        result = control.enroll_stream(name, stream, lambda p: show(p["level_db"], p["speech_s"]))
    return msgspec.convert(result, Enrolment)


def enroll_guest(voices: Voices, name: str, stream: str, guest: str) -> Enrolment:
    return msgspec.convert(Control(voices.home).name_guest(stream, guest, name), Enrolment)


@contextmanager
def _meter(name: str) -> Iterator[Meter]:
    remark(
        f"{name}, talk as you usually do, from where you usually are, for about "
        f"{ENOUGH_SPEECH_S:.0f} s. Reading aloud is fine. Ctrl-C stores nothing."
    )
    hint_at = time.monotonic() + _HINT_AFTER_S
    with _meter_in_bars() if sys.stderr.isatty() else nullcontext(_meter_in_lines()) as draw:

        def show(level_db: float | None, speech_s: float) -> None:
            nonlocal hint_at
            draw(level_db, speech_s)
            if level_db is not None and not speech_s and time.monotonic() > hint_at:
                hint_at = math.inf
                remark("No speech is heard yet. Is this the right microphone, and is it unmuted?")

        yield show


@contextmanager
def _meter_in_bars() -> Iterator[Meter]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[value]}")
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        level = bars.add_task("level", total=_METER_RANGE_DB, value="")
        speech = bars.add_task("speech", total=ENOUGH_SPEECH_S, value="")

        def show(level_db: float | None, speech_s: float) -> None:
            height = 0 if level_db is None else max(0, _METER_RANGE_DB + level_db)
            bars.update(level, completed=height, value=_level_text(level_db))
            bars.update(speech, completed=speech_s, value=_speech_text(speech_s))

        yield show


def _meter_in_lines() -> Meter:
    last_step = None

    def show(level_db: float | None, speech_s: float) -> None:
        nonlocal last_step
        if (step := (level_db is None, speech_s // _LINE_EVERY_S)) != last_step:
            last_step = step
            remark(f"speech {_speech_text(speech_s)}, level {_level_text(level_db)}")

    return show


def _level_text(level_db: float | None) -> str:
    return "none: waiting for the stream" if level_db is None else f"{level_db:.0f} dB"


def _speech_text(speech_s: float) -> str:
    return f"{speech_s:.0f} of {ENOUGH_SPEECH_S:.0f} s"
