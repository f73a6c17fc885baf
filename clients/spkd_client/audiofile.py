"""Decode whatever audio file a person has into mono float32, in constant memory."""

import errno
import io
import itertools
import math
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import av
import av.container
import numpy as np
import soxr
from numpy.typing import NDArray

from spkd_client.channels import to_mono
from spkd_client.errors import SpkdError
from spkd_client.limits import MAX_RATE, MIN_RATE

Samples = NDArray[np.float32]

STDIN = Path("-")

# Self-contained formats only: a playlist would make FFmpeg open other files and URLs.
_CONTAINERS = "aac,aiff,amr,asf,au,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv"
_OPEN_OPTIONS = {
    "format_whitelist": _CONTAINERS,
    # The first packet tells all that is needed. By default FFmpeg decodes seconds of audio twice.
    "probesize": "32",
    "analyzeduration": "1",
}


class NotAudioError(SpkdError):
    """The file is something else, such as a note or a picture."""


def read_chunks(path: Path, channel: int | None = None) -> Iterator[tuple[int, Samples]]:
    """Yield `(rate, samples)` a second at a time, finite and within [-1, 1], all at one rate.

    Channels are mixed unless `channel`, counted from 1, picks one. `path` may be a pipe, or `-`.
    """
    full_scale = 1.0
    with _opened(path) as container:
        for frame in _float_frames(_decoded(container, path), path):
            frames = np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1)
            samples = to_mono(frames, channel or _uncancelled_channel(frames))
            if not np.abs(samples).max() <= full_scale:  # True for NaN as well
                # Float files have no ceiling. Turn them down, by a measure that ignores clicks.
                samples = np.nan_to_num(samples, posinf=0, neginf=0)
                full_scale = max(full_scale, float(np.quantile(np.abs(samples), 0.99)))
                samples = samples.clip(-full_scale, full_scale)
            yield frame.sample_rate, samples / np.float32(full_scale)


def read_audio(
    path: Path, rate: int, channel: int | None = None, limit_s: float | None = None
) -> Samples:
    """The whole file at `rate`, or its first `limit_s` seconds."""
    chunks = read_chunks(path, channel)
    file_rate, first = next(chunks)
    rest = itertools.islice(chunks, None if limit_s is None else math.ceil(limit_s))
    seconds = itertools.chain([first], (samples for _, samples in rest))
    if file_rate == rate:
        parts = list(seconds)
    else:
        resampler = soxr.ResampleStream(file_rate, rate, 1)
        parts = [*map(resampler.resample_chunk, seconds), resampler.resample_chunk(first[:0], True)]
    whole: Samples = np.concatenate(parts).clip(-1, 1)
    return whole if limit_s is None else whole[: round(limit_s * rate)]


def duration_s(path: Path) -> float | None:
    """The length that the file claims, for showing progress. A pipe is left unread."""
    if not path.is_file():
        return None
    with _opened(path) as container:
        return container.duration / av.time_base if container.duration else None


def _uncancelled_channel(frames: Samples) -> int | None:
    """The first of two that mirror each other, as a balanced microphone in a stereo jack gives."""
    if frames.shape[1] != 2:
        return None
    left, right = frames.T
    with np.errstate(all="ignore"):  # Float files may hold anything.
        return 1 if np.square(left + right).sum() < np.square(left - right).sum() / 100 else None


@contextmanager
def _opened(path: Path) -> Iterator[av.container.InputContainer]:
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == STDIN else stack.enter_context(_nameless(path))
        except OSError as error:
            remedy = "name the files in it" if error.errno == errno.EISDIR else "check the path"
            raise SpkdError(f"cannot read {path}: {error.strerror}; {remedy}") from error
        try:
            container = av.open(file, "r", container_options=_OPEN_OPTIONS)
        except (av.FFmpegError, OSError) as error:
            if path.is_file() and not path.stat().st_size:
                raise NotAudioError(f"{path} is empty; record or copy it again") from error
            raise NotAudioError(
                f"{path} is not audio that spkd reads, or is damaged; "
                "use WAV, FLAC, MP3, Ogg, m4a or webm"
            ) from error
        yield stack.enter_context(container)


def _nameless(path: Path) -> io.FileIO:
    """PyAV passes a file's name on to FFmpeg, which would trust a wrong extension."""
    file = io.FileIO(path)
    file.name = ""
    return file


def _decoded(container: av.container.InputContainer, path: Path) -> Iterator[av.AudioFrame]:
    """Every frame that can be had: like a player, skip damaged packets and a cut-off end."""
    stream = next(iter(container.streams.audio), None)
    if stream is None or stream.codec_context is None:
        raise NotAudioError(f"{path} has no sound that can be decoded; convert it to WAV or FLAC")
    stream.codec_context.thread_count = 1  # Starting threads costs more than a short file does.
    with suppress(av.FFmpegError):
        for packet in container.demux(stream):
            with suppress(av.FFmpegError):
                yield from packet.decode()


def _float_frames(frames: Iterator[av.AudioFrame], path: Path) -> Iterator[av.AudioFrame]:
    """Interleaved float frames at the first frame's rate, though joined files change format."""
    rate = 0
    for (own_rate, _, _), alike in itertools.groupby(frames, _format_of):
        if not MIN_RATE <= own_rate <= MAX_RATE:
            raise SpkdError(
                f"{path} is sampled at {own_rate} Hz; convert it to {MIN_RATE} to {MAX_RATE} Hz"
            )
        rate = rate or own_rate
        converter = av.AudioResampler("flt", rate=rate, frame_size=rate)
        for frame in itertools.chain(alike, [None]):
            yield from converter.resample(frame)
    if not rate and not path.is_file():
        raise SpkdError(f"no audio came through {path}; give an m4a or mp4 as a file, not a pipe")
    if not rate:
        raise SpkdError(f"{path} holds no audio; record it again")


def _format_of(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.format.name, frame.layout.name
