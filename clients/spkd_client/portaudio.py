"""Find an input device by name and open it in a format that it accepts."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spkd_client.errors import SpkdError
from spkd_client.extras import needs_extra
from spkd_client.home import user_runtime_dir

BLOCKS_PER_SECOND = 10
DEFAULT_DEVICE = "default"
JOIN_AUDIO_GROUP = 'sudo usermod --append --groups audio "$USER"'

_CLOSE_TIMEOUT_S = 1.0
_LOCK_TIMEOUT_S = 5.0
_SOUND_SERVERS = ("pipewire", "pulse")  # as ALSA names them
_SOUND_SERVER_SOCKETS = ("pipewire-0", "pulse/native")
_DEVICE_FILES = Path("/dev/snd")

_seen: set[str] = set()  # the name of every input that this process has found
_setup_lock = threading.Lock()  # Starting, opening and closing are not thread-safe.
_stderr_lock = threading.Lock()


@dataclass(frozen=True)
class Device:
    name: str
    channels: int
    rate: int
    default: bool


def import_pyaudio() -> Any:
    with needs_extra("mic"):
        import pyaudio
    return pyaudio


def list_devices() -> list[Device]:
    """The inputs present now. One that another program holds exclusively is not among them."""
    with _setting_up(), ExitStack() as cleanup:
        return list(_inputs(_start(cleanup)))


def no_microphone() -> SpkdError:
    if any(not os.access(file, os.R_OK | os.W_OK) for file in _DEVICE_FILES.glob("pcm*c")):
        return SpkdError(
            "no microphone found, since this user may not open the sound cards; "
            f"run `{JOIN_AUDIO_GROUP}` and reboot"
        )
    return SpkdError("no microphone found; plug one in, or close the program that holds it")


def find_device(devices: list[Device], name: str | None) -> Device:
    """The default, the device of that name, or the only one whose name contains it."""
    name = name or DEFAULT_DEVICE
    if name == DEFAULT_DEVICE:
        matches = [device for device in devices if device.default][:1]
    else:
        matches = [device for device in devices if name == device.name][:1] or [
            device for device in devices if name.casefold() in device.name.casefold()
        ]
    if len(matches) == 1:
        return matches[0]
    if not devices:
        raise no_microphone()
    choices = ", ".join(f'"{device.name}"' for device in matches or devices)
    if name == DEFAULT_DEVICE:
        raise SpkdError(
            f"there is no default microphone; start the sound server, or name one of {choices}"
        )
    cause = "several microphones match" if matches else "no microphone matches"
    raise SpkdError(f'{cause} "{name}"; name one of {choices}')


@contextmanager
def open_input(
    name: str | None, channel: int | None, receive: Callable[[bytes, int, int, bool], None]
) -> Iterator[None]:
    """Meanwhile PortAudio's thread calls `receive(s16 pcm, rate, channels, overflowed)`.

    `receive` must not raise: PyAudio would throw the exception into the main thread.
    """
    pyaudio = import_pyaudio()

    def callback(pcm: bytes, frames: int, times: object, status: int) -> tuple[None, int]:
        receive(pcm, rate, channels, bool(status & pyaudio.paInputOverflow))
        return None, pyaudio.paContinue

    cleanup = ExitStack()
    try:
        with _setting_up():
            # A new instance each time, since the device list is frozen for as long as one lives.
            audio = _start(cleanup)
            indices = _inputs(audio)
            device = find_device(list(indices), name)
            for rate, channels in _formats(device, channel):
                try:
                    audio.open(
                        input=True,
                        input_device_index=indices[device],
                        format=pyaudio.paInt16,
                        rate=rate,
                        channels=channels,
                        frames_per_buffer=rate // BLOCKS_PER_SECOND,
                        stream_callback=callback,
                    )
                    break
                except OSError as error:
                    refusal = error.strerror
            else:
                raise SpkdError(
                    f'cannot open microphone "{device.name}" ({refusal}); '
                    "close the program that holds it, or choose another"
                )
        yield
    finally:
        _close(cleanup)


def _close(cleanup: ExitStack) -> None:
    """Closing blocks for as long as the sound server is frozen, so it gets a thread."""

    def close() -> None:
        with _setup_lock, suppress(OSError):  # A device that has vanished may fail to close.
            cleanup.close()

    closing = threading.Thread(target=close, name="portaudio-close", daemon=True)
    with _quiet():
        closing.start()
        closing.join(_CLOSE_TIMEOUT_S)


def _formats(device: Device, channel: int | None) -> Iterator[tuple[int, int]]:
    """The formats to offer, cheapest first: many devices refuse 16 kHz, or stereo."""
    if channel is not None and channel > device.channels:
        raise SpkdError(f'"{device.name}" has no channel {channel}; choose 1 to {device.channels}')
    # Asked for mono, a sound server would mix the channels itself, and opposed ones would cancel.
    fewest = min(max(channel or 1, 2), device.channels)
    rates = dict.fromkeys([16000, device.rate, 48000, 44100])
    for channels, rate in itertools.product(range(fewest, device.channels + 1), rates):
        yield rate, channels


def _start(cleanup: ExitStack) -> Any:
    try:
        audio = import_pyaudio().PyAudio()
    except OSError as error:
        raise SpkdError(f"PortAudio cannot start ({error}); check the sound server") from error
    cleanup.callback(audio.terminate)
    return audio


def _inputs(audio: Any) -> dict[Device, int]:
    """Each input with its index, which holds only for this instance."""
    found = map(audio.get_device_info_by_index, range(audio.get_device_count()))
    inputs = [info for info in found if info["maxInputChannels"]]
    suggested = None
    with suppress(OSError):
        suggested = audio.get_default_input_device_info()["name"]
    default = _default_name([info["name"] for info in inputs], suggested)
    return {
        Device(
            info["name"],
            info["maxInputChannels"],
            round(info["defaultSampleRate"]),
            default=info["name"] == default,
        ): info["index"]
        for info in inputs
    }


def _default_name(names: list[str], suggested: str | None) -> str | None:
    """PortAudio's suggestion, unless that would bypass the sound server and the user's mute.

    While a server is down, PortAudio suggests the first card, and ALSA's `default` may be one too.
    """
    _seen.update(names)
    servers = [name for name in _SOUND_SERVERS if name in names]
    if servers:
        return DEFAULT_DEVICE if DEFAULT_DEVICE in names else servers[0]
    expects_server = (
        _seen.intersection(_SOUND_SERVERS)
        or os.environ.get("PULSE_SERVER")
        or any(os.access(user_runtime_dir() / name, os.F_OK) for name in _SOUND_SERVER_SOCKETS)
    )
    lost_default = DEFAULT_DEVICE in _seen and DEFAULT_DEVICE not in names
    return None if expects_server or lost_default else suggested


@contextmanager
def _setting_up() -> Iterator[None]:
    if not _setup_lock.acquire(timeout=_LOCK_TIMEOUT_S):
        raise SpkdError("the sound server does not answer; restart it")
    try:
        with _quiet():
            yield
    finally:
        _setup_lock.release()


@contextmanager
def _quiet() -> Iterator[None]:
    """Discard what ALSA, JACK and PortAudio print on fd 2: some 80 lines at every start."""
    with _stderr_lock:
        stderr, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
        try:
            os.dup2(null, 2)
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            os.close(null)
