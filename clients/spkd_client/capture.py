"""Send a microphone, a camera, a file or a pipe to the daemon, in real time."""

import io
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import TypeAlias

import numpy as np

from spkd_client import systemd
from spkd_client.channels import check_channel
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields, Format
from spkd_client.microphone import Block
from spkd_client.portaudio import BLOCKS_PER_SECOND
from spkd_client.sender import Sender
from spkd_client.wire import SAMPLE_BYTES

# Makes the Sender for a rate, a channel count and a format.
Connect: TypeAlias = Callable[[int, int, Format], Sender]

# A pipe is paced in case it carries a recording, with a margin for a live sound card whose clock
# runs a little fast.
_PIPE_SPEED = 1.01


def send_live(connect: Connect, blocks: Iterable[Block]) -> None:
    """Send a microphone or a camera for ever, beginning a new run whenever it is reopened."""
    for (_, rate), run in itertools.groupby(blocks, attrgetter("run", "rate")):
        systemd.notify("READY=1")
        with connect(rate, 1, "s16le") as sender:
            for block in run:
                sender.skip(block.offset - sender.offset)
                sender.send(block.samples)


def send_file(connect: Connect, path: Path, channel: int | None) -> Fields:
    """Send an audio file, or a pipe that carries one, and return who spoke in it."""
    from spkd_client.audiofile import read_chunks  # A microphone node need not load FFmpeg.

    chunks = read_chunks(path, channel)
    rate, _ = first = next(chunks)
    size = rate // BLOCKS_PER_SECOND
    blocks = (
        # Floats, since a very quiet 24-bit recording would not survive in 16 bits.
        samples[start : start + size].astype("<f4").tobytes()
        for _, samples in itertools.chain([first], chunks)
        for start in range(0, len(samples), size)
    )
    with connect(rate, 1, "f32le") as sender:
        if path.is_file():
            sender.wait()
        return _send_paced(sender, blocks, speed=1 if path.is_file() else _PIPE_SPEED)


def send_raw(
    connect: Connect,
    pipe: io.BufferedIOBase,
    rate: int,
    channels: int,
    format: Format,
    channel: int | None,
) -> Fields:
    """Send headerless PCM until it ends, and return who spoke in it."""
    check_channel(channel or 1, channels)
    sample = np.dtype((np.void, SAMPLE_BYTES[format]))
    frame_bytes = channels * sample.itemsize

    def blocks() -> Iterator[bytes]:
        while (
            count := len(pcm := pipe.read(rate // BLOCKS_PER_SECOND * frame_bytes)) // frame_bytes
        ):
            frames = np.frombuffer(pcm, sample, count * channels).reshape(count, channels)
            yield (frames[:, channel - 1] if channel else frames).tobytes()

    with connect(rate, 1 if channel else channels, format) as sender:
        return _send_paced(sender, blocks(), _PIPE_SPEED)


def _send_paced(sender: Sender, blocks: Iterable[bytes], speed: float) -> Fields:
    started = None
    for pcm in blocks:
        started = started or time.monotonic()
        due = started + sender.offset / sender.rate / speed
        time.sleep(max(0, due - time.monotonic()))
        sender.send(pcm)
    if not sender.offset:
        raise SpkdError("standard input held no audio; check the program that feeds it")
    return sender.end()
