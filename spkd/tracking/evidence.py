"""Evidence: one float32 row for a stretch of speech. The rows of pieces add up to a turn's.

A row holds the tallies below, then the gallery's vector, then its running sum for each speaker.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from spkd.dsp import BLOCK_FRAMES, FRAME_S, Floats
from spkd.dsp.voicing import SPEECH_BANDS, Blocks
from spkd.engines import Engine, Gallery, Pieces

# PATH is the summed lengths of the pieces' vectors. The last four are sums over blocks.
FRAMES, PIECES, PATH, BLOCKS, SNR, TREBLE, BASS, FLUTTER = range(8)
TALLIES = 8
_PER_BLOCK = TALLIES - SNR
_TINY = np.float32(1e-6)


def block_rows(engine: Engine, blocks: Blocks) -> Floats:
    """All that is kept of each block until its piece is cut, flat so that it is one object."""
    energy = np.einsum("bfk->bf", blocks.bands[..., SPEECH_BANDS])
    speech, bands = np.einsum("bf->b", energy), np.einsum("bfk->bk", blocks.bands)
    floor = BLOCK_FRAMES * np.einsum("bk->b", blocks.floor[:, SPEECH_BANDS])
    ratios = np.log10(np.stack([speech / floor, bands[:, -1] / speech, bands[:, 0] / speech], 1))
    level = np.log10(energy)  # Reverberation and noise fill the dips between sounds.
    flutter = np.einsum("bf->b", abs(level[:, 2:] - level[:, :-2]))[:, None]
    features = engine.features(blocks).reshape(len(blocks), -1)
    return np.concatenate([ratios.clip(-5, 3), flutter, blocks.audible, features], axis=1)


def hear(gallery: Gallery, pieces: Sequence[Sequence[Floats]], live: bool) -> Floats:
    """The evidence in each piece, given the rows of its blocks."""
    order = sorted(range(len(pieces)), key=lambda i: len(pieces[i]))
    tallies = np.ones((len(pieces), TALLIES), np.float32)
    batches, done = [], 0
    for blocks, alike in itertools.groupby((pieces[i] for i in order), len):
        rows = np.array([row for piece in alike for row in piece])
        count, frames = len(rows) // blocks, blocks * BLOCK_FRAMES
        audible = rows[:, _PER_BLOCK : _PER_BLOCK + BLOCK_FRAMES].reshape(count, frames) > 0
        features = rows[:, _PER_BLOCK + BLOCK_FRAMES :].reshape(count, frames, -1)
        batches.append(Pieces(features, audible, live))
        own, done = tallies[done : done + count], done + count
        own[:, FRAMES], own[:, BLOCKS] = audible.sum(axis=1), blocks
        own[:, SNR:] = rows[:, :_PER_BLOCK].reshape(count, blocks, -1).sum(axis=1)
    vectors, sums = gallery.hear(batches)
    tallies[:, PATH] = lengths(vectors)
    return np.concatenate([tallies, vectors, sums], axis=1)[np.argsort(order)]


def lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(vectors, vectors)) + _TINY)


def seconds(evidence: Floats) -> Floats:
    """Of audible speech."""
    return evidence[..., FRAMES] * np.float32(FRAME_S)


def qualities(evidence: Floats, length: Floats) -> Floats:
    """(..., qualities): what a score's worth depends on, given the length of the vector."""
    tallies = evidence[..., :TALLIES] + _TINY
    found = tallies / tallies[..., BLOCKS, None]  # FRAMES becomes the audible share
    found[..., PIECES] = np.sqrt(found[..., PIECES])
    found[..., PATH] = length / tallies[..., PATH]  # how well the pieces agree
    found[..., BLOCKS] = (tallies[..., BLOCKS] + 1) ** -0.5
    return found
