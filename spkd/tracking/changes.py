"""Where did the present turn begin? Bayesian change-point detection, for many streams at once.

A stream entertains a few starts. Each has a weight and the evidence since then, with its running
sum for every speaker. A piece strengthens the starts whose speech it resembles, and brings a new
one, which is the likelier the longer the pause before it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from spkd.dsp import FRAME_S, Floats, Indices
from spkd.tracking.cutter import Piece
from spkd.tracking.evidence import BLOCKS
from spkd.tracking.recogniser import Answer, Recogniser

STARTS = 3
# A start's row: its log weight; a bit for each of the last pieces, lowest the latest, that is set
# if a turn began there; the evidence; and the posterior over speakers that this gives.
WEIGHT, CUTS, EVIDENCE = range(3)
_CUT_BITS = 16
_IMPOSSIBLE = -1e4
_PLAUSIBLE = np.log(0.25)
_PAUSES_S = (0, 0.2, 0.5, 1, 2, 20)
_CHANGE_AFTER_PAUSE = (0.1, 0.25, 0.5, 0.75, 0.85, 0.99)
# Likeness to the turn so far, and agreement on who it is, tell partly the same thing.
_LIKENESS, _AGREEMENT = 0.8, 1.0
# By a turn's age in blocks. An early mistake is put right at once, and a later one lasts.
_LENIENCY = (6, 20, 35), (6, 1, 0.55)
_MOST_DOUBT = (6, 15), (0.25, 0.5)  # Leniency must not turn a first syllable into a guess.
_DOUBT_AT_A_BREATH = 0.1  # A glimpse tells too little to take a name away lightly.
_MEMORY_BLOCKS = 100  # older speech fades, so that a missed change is outgrown


def no_starts(recogniser: Recogniser) -> Floats:
    starts = np.zeros((STARTS, EVIDENCE + recogniser.width + len(recogniser.prior)), np.float32)
    starts[:, WEIGHT] = _IMPOSSIBLE
    starts[:, EVIDENCE + recogniser.width :] = recogniser.prior
    return starts


def parts(recogniser: Recogniser, starts: Floats) -> tuple[Floats, Floats]:
    """Views of the evidence and of the posterior."""
    end = EVIDENCE + recogniser.width
    return starts[..., EVIDENCE:end], starts[..., end:]


def _likeliest(starts: Floats) -> tuple[Indices, Indices]:
    return np.arange(len(starts)), starts[..., WEIGHT].argmax(axis=1)


def answers(
    recogniser: Recogniser,
    starts: Floats,
    held: Sequence[Answer],
    glimpsed: Sequence[bool] = (False,),
) -> list[Answer]:
    """Who speaks on each stream, wherever the turn began."""
    weights, (evidence, posterior) = np.exp(starts[..., WEIGHT]), parts(recogniser, starts)
    turns = evidence[_likeliest(starts)]
    # A geometric mean, so that a name which leans on the last turn gets little of the leniency.
    leniency = np.prod(np.interp(evidence[..., BLOCKS], *_LENIENCY) ** weights, axis=1)
    most = np.interp(turns[:, BLOCKS], *_MOST_DOUBT)
    doubts = np.minimum(recogniser.doubts(turns, leniency), most)
    is_breath = np.logical_and(glimpsed, [answer.state == "known" for answer in held])
    doubts = np.maximum(doubts, _DOUBT_AT_A_BREATH * is_breath)
    return recogniser.answers((weights[:, None] @ posterior)[:, 0], doubts, held)


def likeliest(recogniser: Recogniser, starts: Floats) -> Floats:
    """The evidence in one stream's present turn."""
    return parts(recogniser, starts[starts[:, WEIGHT].argmax()])[0]


def likeliest_rows(starts: Floats) -> Floats:
    return np.asarray(starts[_likeliest(starts)])


def likeliest_cuts(starts: Floats) -> list[int]:
    return list(map(int, starts[..., CUTS][_likeliest(starts)].tolist()))


def plausible_cuts(starts: Floats) -> int:
    """When speech ends no more hindsight comes, and a short reply must not pass for a last word."""
    cuts = 0
    for weight, own in starts[:, :EVIDENCE].tolist():
        cuts |= int(own) if weight > _PLAUSIBLE else 0
    return cuts


def carried(
    former: Recogniser, recogniser: Recogniser, starts: Floats, carry: Callable[[Floats], Floats]
) -> Floats:
    """One stream's starts, for another roster."""
    evidence = carry(parts(former, starts)[0])
    return np.concatenate([starts[:, :EVIDENCE], evidence, recogniser.posterior(evidence)], axis=1)


def revise(recogniser: Recogniser, starts: Floats, streams: list[int], evidence: Floats) -> None:
    """Replace, in place, what is known of the present turn of those streams."""
    likeliest = starts[streams, :, WEIGHT].argmax(axis=1)
    starts[streams, likeliest, EVIDENCE:] = np.hstack([evidence, recogniser.posterior(evidence)])


def advance(recogniser: Recogniser, starts: Floats, pieces: Sequence[Piece]) -> None:
    """Update (streams, STARTS, row), in place, with one piece for each stream."""
    weights, cuts, (evidence, posterior) = (
        starts[..., WEIGHT],
        starts[..., CUTS],
        parts(recogniser, starts),
    )
    heard, streams = np.array([piece.evidence for piece in pieces])[:, None], np.arange(len(pieces))
    change = np.interp([piece.pause * FRAME_S for piece in pieces], _PAUSES_S, _CHANGE_AFTER_PAUSE)
    fresh_cuts = cuts[_likeliest(starts)] * 2 + 1
    weights += np.log1p(-change)[:, None]
    if recogniser.calibration:
        scale = recogniser.calibration.continuity
        weights += _LIKENESS * recogniser.likeness(scale, evidence, heard)
    fresh = streams, weights.argmin(axis=1)

    evidence *= (_MEMORY_BLOCKS / np.maximum(evidence[..., BLOCKS], _MEMORY_BLOCKS))[..., None]
    evidence[fresh] = 0
    evidence += heard
    after = recogniser.posterior(evidence.reshape(-1, recogniser.width)).reshape(posterior.shape)
    agreement = np.vecdot(posterior, (after[fresh] / recogniser.prior)[:, None])
    posterior[:] = after

    weights += _AGREEMENT * np.log(agreement + 1e-20)
    weights[fresh] = np.log(change)
    weights -= np.logaddexp.reduce(weights, axis=1, keepdims=True)
    cuts *= 2
    cuts[fresh] = fresh_cuts
    cuts %= 2**_CUT_BITS
