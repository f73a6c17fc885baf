"""Read a recording in chunks, with the channels apart if different people are on them."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from scipy.sparse.csgraph import connected_components

from spkd.dsp import HOP, RATE, Flags, Floats
from spkd_client.audiofile import read_tracks
from spkd_client.channels import Downmixer, check_channel

_CHUNK = 120 * RATE
_LEAST_CHUNK = 20 * RATE  # A shorter remainder joins the chunk before it.
_SILENT = 1e-10  # mean square, about that of the dither in 16-bit audio
_ENVELOPE_HOP = RATE // 20
_ENVELOPE_RANGE = 10**-3.5  # Crosstalk that is 35 dB down does not count.
_MOST_LAG = 10  # hops: the delay of an echo, or between two recorders
_SAME_SOUND_ABOVE = 0.4  # the correlation between two channels' changes of level


@dataclass(frozen=True)
class Source:
    """A chunk of one channel, or of the mix of channels that carry the same sound."""

    start: int  # in frames
    samples: Floats
    channels: int  # a bit for each


def read_sources(path: Path, channel: int | None = None) -> Iterator[Source]:
    """In order of time. `channel` picks one, counted from 1 through all the tracks."""
    position = 0
    with closing(read_tracks(path)) as seconds:
        frames = ((rate, _columns(tracks, channel)) for rate, tracks in seconds)
        # The number of channels changes where two recordings have been joined.
        for (rate, count), alike in itertools.groupby(frames, lambda f: (f[0], f[1].shape[1])):
            for chunk in _chunks(_resampled((each for _, each in alike), rate, count)):
                yield from split_channels(chunk, position // HOP)
                position += len(chunk)


def split_channels(chunk: Floats, start: int = 0) -> Iterator[Source]:
    """The sources in (samples, channels). Silent channels are left out."""
    hops = chunk[: len(chunk) - len(chunk) % _ENVELOPE_HOP].T
    # Differences leave out rumble and any constant offset.
    envelopes = np.array([np.diff(x.reshape(-1, _ENVELOPE_HOP)).var(axis=1) for x in hops])
    [heard] = np.nonzero(envelopes.max(axis=1, initial=0) > _SILENT)
    if not len(heard):
        return
    count, groups = connected_components(_carry_same_sound(envelopes[heard]), directed=False)
    for group in (heard[groups == number] for number in range(count)):
        samples = Downmixer(RATE)(np.ascontiguousarray(chunk[:, group]))
        if abs(samples).max() > 1:  # Float files have no ceiling. Ignore their clicks.
            peak = max(1.0, float(np.quantile(abs(samples), 0.999)))
            samples = samples.clip(-peak, peak) / np.float32(peak)
        yield Source(start, samples, sum(1 << bit for bit in set((group % 63).tolist())))


def _carry_same_sound(envelopes: Floats) -> Flags:
    """For each pair of channels, whether one's level follows the other's while that is active."""
    floor = np.quantile(envelopes, 0.99, axis=1, keepdims=True) * _ENVELOPE_RANGE + _SILENT
    changes = np.diff(np.log(np.maximum(envelopes, floor)))
    is_active = (envelopes > np.maximum(floor, 10 * np.quantile(envelopes, 0.1, 1)[:, None]))[:, 1:]
    own = changes * is_active
    scale = (own**2).sum(axis=1, keepdims=True)
    correlations = [
        own @ other.T / np.sqrt(scale * (is_active @ other.T**2) + 1)
        for other in (np.roll(changes, lag, axis=1) for lag in range(-_MOST_LAG, _MOST_LAG + 1))
    ]
    # Without any pause, as in loud noise, there is nothing to tell channels apart by.
    is_steady = ~is_active.any(axis=1)
    return np.asarray(
        (np.max(correlations, 0) > _SAME_SOUND_ABOVE) | np.outer(is_steady, is_steady)
    )


def _columns(tracks: list[Floats], channel: int | None) -> Floats:
    frames = np.hstack(tracks)
    if channel is not None:
        check_channel(channel, frames.shape[1])
        frames = frames[:, [channel - 1]]
    return np.nan_to_num(frames, posinf=0, neginf=0).clip(-1e9, 1e9)


def _resampled(seconds: Iterable[Floats], rate: int, channels: int) -> Iterator[Floats]:
    resampler = soxr.ResampleStream(rate, RATE, channels)
    yield from map(resampler.resample_chunk, seconds)
    yield resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True)


def _chunks(seconds: Iterable[Floats]) -> Iterator[Floats]:
    waiting: list[Floats] = []
    for second in seconds:
        waiting.append(second)
        if sum(map(len, waiting)) >= _CHUNK + _LEAST_CHUNK:
            chunk, *waiting = np.split(np.concatenate(waiting), [_CHUNK])
            yield chunk
    yield np.concatenate(waiting)
