"""Find an input device by name and open it in a format that it accepts."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from spkd_client.errors import SpkdError
from spkd_client.extras import needs_extra

BLOCKS_PER_SECOND = 10
DEFAULT_DEVICE = "default"
NO_MICROPHONE = "no microphone found; plug one in, or close the program that holds it"

_PATIENCE_S = 1.0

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


def find_device(devices: list[Device], name: str | None) -> Device:
    """The default, the device of that name, or the only one whose name contains it."""
    name = name or DEFAULT_DEVICE
    if name == DEFAULT_DEVICE:
        matches = [device for device in devices if device.default]
    else:
        matches = [device for device in devices if name == device.name][:1] or [
            device for device in devices if name.casefold() in device.name.casefold()
        ]
    if len(matches) == 1:
        return matches[0]
    if not devices:
        raise SpkdError(NO_MICROPHONE)
    choices = ", ".join(f'"{device.name}"' for device in matches or devices)
    if name == DEFAULT_DEVICE:
        raise SpkdError(f"there is no default microphone; name one of {choices}")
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
        closing.join(_PATIENCE_S)


def _formats(device: Device, channel: int | None) -> Iterator[tuple[int, int]]:
    """The formats to offer, cheapest first: many devices refuse 16 kHz, or mono."""
    if channel is not None and channel > device.channels:
        raise SpkdError(f'"{device.name}" has no channel {channel}; choose 1 to {device.channels}')
    # Asked for mono, a sound server would mix the other channels into the one that was picked.
    fewest = 1 if channel is None else min(max(channel, 2), device.channels)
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
    default = None
    with suppress(OSError):
        default = audio.get_default_input_device_info()["index"]
    found = map(audio.get_device_info_by_index, range(audio.get_device_count()))
    return {
        Device(
            info["name"],
            info["maxInputChannels"],
            round(info["defaultSampleRate"]),
            default=info["index"] == default,
        ): info["index"]
        for info in found
        if info["maxInputChannels"]
    }


@contextmanager
def _setting_up() -> Iterator[None]:
    if not _setup_lock.acquire(timeout=5 * _PATIENCE_S):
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
