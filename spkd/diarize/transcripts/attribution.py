"""Decide who said a cue or a word, from the turns at its time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spkd_client.labels import speaker_label
from spkd_client.messages import Fields

_SLACK_S = 0.5  # A transcriber's times may miss the speech by this much.
# How much better another speaker must cover the words for a segment to be split: within a
# sentence, where it is more often the times that are wrong, and after one.
_SPLIT_COST_S, _SENTENCE_SPLIT_COST_S = 0.4, 0.05
_SENTENCE_ENDS = tuple(".?!\N{HORIZONTAL ELLIPSIS}\u3002\uff1f\uff01\u061f\u0964")


def name_of(turn: Fields | None) -> str | None:
    """A name or a guest's label, or None if nobody was heard or it is unsure who."""
    return speaker_label(turn) if turn and (turn["speaker"] or turn["guest"]) else None


class Timeline:
    """One recording's turns."""

    def __init__(self, turns: Sequence[Fields]) -> None:
        self._turns = turns
        self._starts, self._ends = (np.array([t[key] for t in turns]) for key in ("start", "end"))
        self._labels = np.array([speaker_label(turn) for turn in turns], object)
        # What stands for the turn of a cue at whose time nobody was heard.
        self.silence: Fields = {
            "type": "turn",
            "stream": turns[0]["stream"] if turns else "",
            "state": "silence",
            "speaker": None,
            "guest": None,
            "confidence": 0.0,
        }

    def speaker_of(self, start: float, end: float) -> Fields | None:
        """A turn of whoever talks most in that time, or else nearest to it."""
        return self.speakers_of([(start, end, "")])[0]

    def speakers_of(self, words: Sequence[tuple[float, float, str]]) -> list[Fields | None]:
        """The same for each (start, end, text) of a segment, with as few changes as fit."""
        starts, ends = (np.array([[word[i]] for word in words]) for i in (0, 1))
        [near] = np.nonzero(
            (self._starts < ends.max() + _SLACK_S) & (self._ends > starts.min() - _SLACK_S)
        )
        if not len(near):
            return [None] * len(words)
        # (words, turns) seconds in common, or if negative, the distance between them
        shared = np.minimum(ends, self._ends[near]) - np.maximum(starts, self._starts[near])
        speakers = [self._labels[near] == label for label in dict.fromkeys(self._labels[near])]
        # Distance only decides between speakers who do not talk during a word.
        fits = [shared[:, s].clip(0).sum(1) + 0.01 * shared[:, s].max(1) for s in speakers]
        costs = [
            _SENTENCE_SPLIT_COST_S if text.rstrip().endswith(_SENTENCE_ENDS) else _SPLIT_COST_S
            for *_, text in words
        ]
        return [
            self._turns[near[np.where(speakers[speaker], shared[word], -np.inf).argmax()]]
            for word, speaker in enumerate(_viterbi(np.transpose(fits), costs))
        ]


def _viterbi(fits: NDArray[np.float64], costs: Sequence[float]) -> list[int]:
    """The best path through (words, speakers), where a change after each word has its cost."""
    totals = fits.copy()
    for word, cost in enumerate(costs[:-1]):
        totals[word + 1] += np.maximum(totals[word], totals[word].max() - cost)
    path = [int(totals[-1].argmax())]
    for total, cost in zip(totals[-2::-1], costs[-2::-1], strict=True):
        path.append(path[-1] if total[path[-1]] >= total.max() - cost else int(total.argmax()))
    return path[::-1]
