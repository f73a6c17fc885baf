"""Read whatever audio file a person has as mono float32, in constant memory."""

import errno
import io
import sys
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer

from spkd_client.channels import Downmixer, Samples
from spkd_client.containers import ContainerSplitter, File, final_size, open_container
from spkd_client.decoder import Decoder
from spkd_client.errors import LostAudioWarning, SpkdError
from spkd_client.url import is_url

STDIN = Path("-")


class NotAudioError(SpkdError):
    """The file is something else, such as a note or a picture."""


def read_tracks(path: Path) -> Generator[tuple[int, list[Samples]], None, None]:
    """Yield `(rate, tracks)` up to a second at a time, each track shaped (frames, channels).

    Times are a player's: gaps are silence. A LostAudioWarning tells of what cannot be decoded.
    """
    rate, lost_s, unread_bytes = 0, 0.0, 0
    decoder = None
    try:
        with open_file(path) as whole:
            for file, options in (splitter := ContainerSplitter(whole)):
                try:
                    container = _open_audio(file, options, path)
                except NotAudioError:
                    if not decoder:
                        raise
                    unread_bytes += final_size(file)
                    continue
                lost_s += decoder.lost_s() if decoder else 0
                with container:
                    for tracks in (decoder := Decoder(container, file, path, rate)):
                        yield (rate := decoder.rate), tracks
    finally:  # A caller that stops early must also learn of damage in what it has read.
        lost_s += decoder.lost_s(unread_bytes + splitter.missing_bytes) if decoder else 0
        if rate and lost_s:
            message = f"{path} is damaged or cut off: about {lost_s:.1f} s could not be decoded"
            warnings.warn(message, LostAudioWarning, stacklevel=1)
    if not rate and not path.is_file():
        raise SpkdError(f"no audio came through {path}; give an m4a or mp4 as a file, not a pipe")
    if not rate:
        raise SpkdError(f"{path} holds no audio that can be decoded; repair or record it again")


def read_chunks(
    path: Path, channel: int | None = None
) -> Generator[tuple[int, Samples], None, None]:
    """Yield `(rate, samples)` up to a second at a time, finite and within [-1, 1], at one rate.

    Tracks and channels are mixed unless `channel`, counted from 1 through all the tracks, picks
    one. `path` may be a pipe, or `-`.
    """
    full_scale = 1.0
    downmixers: list[Downmixer] = []
    with closing(read_tracks(path)) as seconds:
        for rate, tracks in seconds:
            downmixers += [Downmixer(rate, channel) for _ in tracks[len(downmixers) :]]
            if len(tracks) == 1:
                samples = downmixers[0](tracks[0])
            elif channel is not None:
                samples = downmixers[0](np.hstack(tracks))
            else:
                samples = np.mean([downmixers[i](track) for i, track in enumerate(tracks)], axis=0)
            if not np.abs(samples).max() <= full_scale:  # True for NaN as well
                # Float files have no ceiling. Turn them down, by a measure that ignores clicks.
                samples = np.nan_to_num(samples, posinf=0, neginf=0)
                full_scale = max(full_scale, float(np.quantile(np.abs(samples), 0.99)))
                samples = samples.clip(-full_scale, full_scale)
            yield rate, samples / np.float32(full_scale)


@contextmanager
def open_file(path: Path) -> Iterator[io.BufferedIOBase]:
    """The file, or standard input, in a form that is safe to hand to PyAV."""
    try:
        if path == STDIN:
            yield cast(io.BufferedIOBase, sys.stdin.buffer)
            return
        with io.BufferedReader(raw := io.FileIO(path)) as file:
            raw.name = ""  # PyAV passes the name on to FFmpeg, which would trust its extension.
            if path.is_file() and not file.peek(1):
                raise NotAudioError(f"{path} is empty; record or copy it again")
            yield file
    except OSError as error:
        if is_url(str(path).replace("/", "//", 1)):  # Not quoted, since it may hold a password.
            raise SpkdError(
                "only `push` opens a URL; download the audio and give the file"
            ) from None
        remedy = "name the files in it" if error.errno == errno.EISDIR else "check the path"
        raise SpkdError(f"cannot read {path}: {error.strerror}; {remedy}") from error


def _open_audio(file: File, options: dict[str, str], path: Path) -> InputContainer:
    try:
        container = open_container(file, options)
    except (av.FFmpegError, OSError) as error:
        raise NotAudioError(
            f"{path} is not audio that spkd reads, or is damaged; "
            "use WAV, FLAC, MP3, Ogg, m4a or webm"
        ) from error
    if not any(stream.codec_context for stream in container.streams.audio):
        container.close()
        raise NotAudioError(f"{path} has no sound that can be decoded; convert it to WAV or FLAC")
    return container
