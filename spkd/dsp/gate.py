"""Finds voiced frames by energy and zero crossings, against each stream's own noise floor."""

from dataclasses import dataclass

import numpy as np

from spkd.dsp import BLOCK_FRAMES, HOP, Flags, Floats
from spkd.dsp.frames import BIN_HZ, CONTEXT, EMPHASIS_GAIN, FFT_SIZE, POVEY, power_spectra, windows
from spkd.dsp.mel import transform

BAND_EDGES_HZ = (80, 250, 600, 1200, 2200, 3600, 4400, 7600)
SPEECH_BANDS = slice(1, 5)  # what every line carries, and above most rumble
BANDS = len(BAND_EDGES_HZ) - 1
HISTORY_BLOCKS = 24  # speech dips to the floor at least this often
SETTLING_BLOCKS = 4  # a stream may open in mid-word, so its first floor is not trusted
ABOVE_FLOOR = 3.5  # mean ratio over the bands; steady noise stays under it
BELOW_PEAK = 1e-3  # 30 dB under recent speech is breath and echo
HISS_CROSSINGS = 0.42  # per sample; white noise has 0.5
INAUDIBLE = 1e-12  # under the step of 16-bit audio


def _band_weights() -> Floats:
    """(bins, BANDS) from a spectrum to mean square, with the pre-emphasis undone."""
    member = np.digitize(BIN_HZ, BAND_EDGES_HZ)[:, None] == np.arange(1, BANDS + 1)
    return np.asarray(member / EMPHASIS_GAIN[:, None] * 2 / FFT_SIZE / (POVEY @ POVEY))


_BAND_WEIGHTS = _band_weights()
_HALVES = np.repeat(np.eye(2, dtype=np.float32), BLOCK_FRAMES // 2, axis=1) / (BLOCK_FRAMES // 2)


@dataclass(frozen=True, slots=True)
class Blocks:
    """A batch of blocks, from any streams, with all that is measured before an engine sees it."""

    samples: Floats  # (blocks, SPAN)
    power: Floats  # (blocks, frames, bins)
    bands: Floats  # (blocks, frames, BANDS) mean squares
    floor: Floats  # (blocks, BANDS) mean squares of the noise
    peak: Floats  # (blocks,) the loudest frame of late, in the speech bands
    rise: Floats  # (blocks,) of that peak, as a ratio to the one before this block
    audible: Flags  # (blocks, frames) may be speech, consonants included
    voiced: Flags  # (blocks, frames) stands out from the floor, and is no hiss
    speech: Flags  # (blocks,) has a voiced frame; `vad.detect` also asks the network

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, which: Flags | slice) -> Blocks:
        return Blocks(*(getattr(self, field)[which] for field in self.__slots__))


def new_history() -> Floats:
    """One stream's (HISTORY_BLOCKS - 1, BANDS + 1): each band's low, then the negated peak."""
    return np.full((HISTORY_BLOCKS - 1, BANDS + 1), np.inf, np.float32)


def _crossing_rate(blocks: Floats) -> Floats:
    hops = blocks[:, CONTEXT:].reshape(len(blocks), BLOCK_FRAMES, HOP)
    above = hops > (np.einsum("bfs->bf", hops) / HOP)[..., None]
    crossings = (above[..., 1:] != above[..., :-1]).view(np.uint8)
    return np.asarray(np.einsum("bfs->bf", crossings) / np.float32(HOP), np.float32)


def gate(samples: Floats, history: Floats) -> tuple[Blocks, Floats]:
    """Analyse (streams, blocks, SPAN), given each stream's history; also return the next one."""
    streams, count, span = samples.shape
    flat = samples.reshape(-1, span)
    power = power_spectra(flat)
    bands = transform(power, _BAND_WEIGHTS) + INAUDIBLE
    speech = bands[..., SPEECH_BANDS]
    energy = np.einsum("bfk->bf", speech)

    halves = _HALVES @ bands
    extremes = np.column_stack([np.minimum(halves[:, 0], halves[:, 1]), -energy.max(axis=1)])
    history = np.concatenate([history, extremes.reshape(streams, count, BANDS + 1)], axis=1)
    by_age = windows(history.transpose(0, 2, 1), count, 1).transpose(2, 0, 3, 1)
    lows = np.ascontiguousarray(by_age).min(axis=0).reshape(len(flat), BANDS + 1)
    floor, peak = lows[:, :-1], -lows[:, -1:]
    settling = np.isinf(by_age[-1 - SETTLING_BLOCKS, ..., 0]).reshape(-1, 1)

    # A band that is all but empty would turn the faintest sound in it into a large ratio.
    reference = np.maximum(floor[:, SPEECH_BANDS], peak * BELOW_PEAK / 100)
    ratio = np.einsum("bfk,bk->bf", speech, 1 / reference) / speech.shape[-1]
    near_peak = energy > np.maximum(peak * BELOW_PEAK, 100 * INAUDIBLE)
    loud = near_peak & (ratio > ABOVE_FLOOR)
    voiced = loud & (_crossing_rate(flat) < HISS_CROSSINGS)
    audible = loud | (near_peak & settling)
    rise = peak[:, 0] / np.maximum(-by_age[:-1, ..., -1].min(axis=0).ravel(), INAUDIBLE)
    is_voiced = voiced.any(axis=1)
    blocks = Blocks(flat, power, bands, floor, peak[:, 0], rise, audible, voiced, is_voiced)
    return blocks, history[:, count:]
