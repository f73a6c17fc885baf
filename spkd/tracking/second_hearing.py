"""A network makes more of a second of speech than of its two halves.

So while a young turn's name is in doubt, the turn is heard again as one piece.
"""

from collections.abc import Sequence

from spkd.dsp import Floats
from spkd.tracking import changes
from spkd.tracking.cutter import LIVE, Piece
from spkd.tracking.evidence import BLOCKS, hear
from spkd.tracking.recogniser import Recogniser

_AT_BLOCKS = 10, 20
_KEPT_BLOCKS = _AT_BLOCKS[-1] + LIVE.first
_DOUBTFUL = 0.1, 0.995  # the chance of the likeliest member


def hear_again(
    recogniser: Recogniser, starts: Floats, pieces: Sequence[Piece], recent: Sequence[list[Floats]]
) -> None:
    """Update, in place, each stream's `starts` and the rows of its last blocks."""
    evidence, posterior = changes.parts(recogniser, changes.likeliest_rows(starts))
    chances = posterior[:, :-1].max(axis=1, initial=0).tolist()
    turns = {}
    for stream, (piece, rows) in enumerate(zip(pieces, recent, strict=True)):
        if not piece.is_glimpse:
            rows += [row.copy() for row in piece.rows]  # A view would keep its whole batch.
            del rows[:-_KEPT_BLOCKS]
            age = int(evidence[stream, BLOCKS])
            is_due = any(age - len(piece.rows) < blocks <= age for blocks in _AT_BLOCKS)
            if is_due and _DOUBTFUL[0] < chances[stream] < _DOUBTFUL[1]:
                turns[stream] = rows[-age:]
    if turns:
        whole = hear(recogniser.gallery, list(turns.values()), live=True)
        changes.revise(recogniser, starts, list(turns), whole)
