"""Check an installation part by part, changing nothing, and say what to do about each fault."""

import itertools
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spkd.api import Voices
from spkd.daemon.endpoints import try_endpoints
from spkd.daemon.keys import Keyring
from spkd.daemon.listeners import check_path
from spkd.settings import load_settings
from spkd.voices.checks import SHORT_VOICE_S
from spkd.voices.database import verify
from spkd.voices.store import open_store, store_path
from spkd.voices.voiceprints import recogniser_of
from spkd_client.control import Control
from spkd_client.errors import SpkdError
from spkd_client.microphone import Microphone
from spkd_client.portaudio import BLOCKS_PER_SECOND, find_device, list_devices
from spkd_client.sender import Sender
from spkd_client.subscriber import Subscriber

Severity = Literal["ok", "advice", "fault"]
Verdict = tuple[Severity, str]


@dataclass(frozen=True)
class Finding:
    part: str
    state: Severity
    message: str


def diagnose(mic: str | None = None) -> Iterator[Finding]:
    """`mic` names a microphone to try, in place of the configured one."""
    try:
        voices = Voices(mic=mic)
        _ = voices.settings
    except SpkdError as error:
        yield Finding("config", "fault", str(error))
        return  # Everything else depends on the settings.
    checks: dict[str, Callable[[Voices], Verdict]] = {
        "config": _config,
        "store": _store,
        "model": _model,
        "microphone": lambda voices: _microphone(voices, asked=bool(mic)),
        "sockets": _sockets,
    }
    for part, check in checks.items():
        try:
            yield Finding(part, *check(voices))
        except (SpkdError, OSError) as error:
            yield Finding(part, "fault", str(error))


def _config(voices: Voices) -> Verdict:
    if voices.is_remote:
        if os.access(voices.home.config, os.R_OK):
            load_settings(voices.home)
        return "ok", "`sudo -u spkd spkd doctor` checks the system daemon's keys and addresses too"
    try_endpoints(voices.settings)
    if voices.settings.listen:
        Keyring(voices.home).nodes()  # reads the key file, without making one
    path = voices.home.config
    return "ok", str(path) if path.exists() else f"the defaults, since there is no {path}"


def _store(voices: Voices) -> Verdict:
    speakers, path = voices.speakers(), store_path(voices.home)
    if not voices.is_remote and path.exists():
        verify(path)
        for speaker in speakers:
            with open_store(voices.home) as store:
                store.audio(speaker.name)  # Reading verifies the checksums.
        if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            return "fault", f"others have access to the voices; run `chmod 600 {path}`"
    if not speakers:
        return "advice", "nobody is enrolled; run `spkd enroll NAME --mic`"
    if short := [speaker.name for speaker in speakers if speaker.speech_s < SHORT_VOICE_S]:
        return "advice", f"little speech is stored for {', '.join(short)}; enroll more"
    return "ok", f"{len(speakers)} enrolled in {path}"


def _model(voices: Voices) -> Verdict:
    settings = voices.settings
    if voices.is_remote:
        return "ok", f"the system's daemon runs {Control(voices.home).status()['engine']}"
    recogniser = recogniser_of([], settings)
    if not recogniser.calibration:
        return "fault", "it has no calibration, so names nobody; run `spkd model calibrate FOLDER`"
    if not settings.model:
        return "advice", f"{settings.engine}; `spkd model pull` gets a far more accurate engine"
    if warning := recogniser.engine.warning:
        return "advice", warning
    precision = recogniser.engine.precision
    return "ok", settings.engine + (f" ({precision}), {settings.model}" if precision else "")


def _microphone(voices: Voices, asked: bool) -> Verdict:
    """The microphone is opened only where the user has named one."""
    device = voices.settings.mic
    if (
        not asked
        and voices.home.is_served()
        and (held := Control(voices.home).status()["microphone"])
    ):
        return _daemons_microphone(held["device"], held["state"], held["reason"])
    if device is None:
        try:
            name = find_device(list_devices(), None).name
        except SpkdError as error:
            return "advice", f"only remote nodes and files can be used: {error}"
        return "ok", f'"{name}" is there; `spkd doctor --mic` listens to it for a second'
    with closing(Microphone(device).blocks()) as blocks:
        second = np.concatenate([b.samples for b in itertools.islice(blocks, BLOCKS_PER_SECOND)])
    if not np.ptp(second):
        return "fault", f'"{device}" delivers pure silence; unmute it, or see `spkd devices`'
    return "ok", f'"{device}" hears {20 * np.log10(second.std()):.0f} dB'


def _daemons_microphone(device: str, state: str, reason: str | None) -> Verdict:
    if state == "lost":
        return "fault", f'the daemon cannot hear "{device}": {reason}'
    return "ok", f'the daemon has "{device}" {state}'


def _sockets(voices: Voices) -> Verdict:
    home = voices.home
    if not home.is_served():
        for name in ("control", "audio", "events"):
            check_path(home.runtime / name)
        return "advice", "no daemon is running; start `spkd serve`, or `spkd service install`"
    status = Control(home).status()
    with Sender("doctor", home=home) as sender, Subscriber(["status"], home=home) as subscriber:
        sender.wait()
        subscriber.wait()
    if (reload := status["last_reload"]) and not reload["ok"]:
        return "fault", f"the daemon's last reload failed ({reload['reason']}); run `spkd reload`"
    if status["paused"]:
        return "advice", "the daemon is paused; run `spkd resume`"
    return "ok", f"the daemon (process {status['pid']}) answers in {home.runtime}"
