"""The only thresholds: from a posterior to an answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from spkd.dsp import Floats
from spkd.tracking.calibration import Calibration
from spkd.tracking.statistics import brevity
from spkd_client.messages import Candidate, State

WRONG_NAMES = 0.015  # unless it is set: the share of strangers' utterances that may get a name
_LEAST_ODDS = 2  # for any name, and for `unknown` early in a turn
_HYSTERESIS = 3  # An answer that is held needs odds this many times lower, or it would flicker.
# A live mistake is put right as the turn goes on, so until then the tolerated share is larger, in
# inverse proportion to the speech.
_EARLY_BLOCKS = 20
_CANDIDATES = 3
_TINY = 1e-37


@dataclass(frozen=True, slots=True)
class Answer:
    state: State
    speaker: str | None = None
    confidence: float = 1.0
    candidates: list[Candidate] = field(default_factory=list)
    voices: int = 0  # how many people a whole recording holds


SILENCE = Answer("silence")
LISTENING = Answer("listening", confidence=0.0)


def threshold_terms(blocks: Floats, roster: int) -> Floats:
    terms = 1, brevity(blocks), np.log(max(roster, 1)), 1 / max(roster, 1)
    return np.stack(np.broadcast_arrays(*terms), axis=-1, dtype=np.float32)


@dataclass(frozen=True)
class Policy:
    names: Sequence[str]
    prior: Floats
    calibration: Calibration | None  # Without one, nobody is named.
    wrong_names: float

    def final(self, members: Floats, blocks: Floats) -> list[Answer]:
        """For finished turns, given (turns, voices + 1) probabilities and their lengths."""
        return self._answers(members, blocks, self.wrong_names, [SILENCE] * len(members))

    def live(self, members: Floats, blocks: Floats, held: Sequence[Answer]) -> list[Answer]:
        """For turns under way, where `held` is what was being said until now."""
        share = np.asarray(self.wrong_names * np.maximum(_EARLY_BLOCKS / blocks, 1), np.float32)
        return self._answers(members, blocks, share, held)

    def needed_odds(self, blocks: Floats, share: Floats | float) -> Floats:
        """Those that this share of strangers reach. A lower share never needs less."""
        if not (calibration := self.calibration):
            return np.full_like(blocks, np.inf)
        roster = min(len(self.names), calibration.largest_roster)
        slope, offset = (threshold_terms(blocks, roster) @ calibration.threshold).T
        return np.asarray(np.exp(offset) * share ** np.minimum(slope, 0))

    def _answers(
        self, members: Floats, blocks: Floats, share: Floats | float, held: Sequence[Answer]
    ) -> list[Answer]:
        left, rows = members[:, :-1].copy(), np.arange(len(members))
        best = np.empty((len(members), min(_CANDIDATES, len(self.names))), np.intp)
        for rank in range(best.shape[1]):
            best[:, rank] = left.argmax(axis=1)
            left[rows, best[:, rank]] = -1
        chances, stranger = members[rows[:, None], best].astype(float), members[:, -1:]
        ratios = (chances + _TINY) / (stranger + _TINY) * self.prior[-1] / self.prior[0]
        likeliest = chances.max(axis=1, initial=0)
        odds = self.needed_odds(blocks, share)
        columns = best, np.log(ratios).round(3), likeliest, stranger[:, 0], odds, blocks
        return list(map(self._answer, *(x.tolist() for x in columns), held, strict=True))

    def _answer(
        self,
        best: list[int],
        scores: list[float],
        chance: float,
        stranger: float,
        odds: float,
        blocks: float,
        held: Answer,
    ) -> Answer:
        ranked: list[Candidate] = [
            {"speaker": self.names[i], "score": score}
            for i, score in zip(best, scores, strict=True)
        ]
        if self.calibration:
            if ranked:
                name = ranked[0]["speaker"]
                odds /= _HYSTERESIS if name == held.speaker else 1
                if chance >= max(odds, _LEAST_ODDS) * (1 - chance):
                    return Answer("known", name, round(chance, 4), ranked)
            is_judged = held.state == "unknown" or blocks >= _EARLY_BLOCKS
            if stranger >= (1 if is_judged else _LEAST_ODDS) * (1 - stranger):
                return Answer("unknown", None, round(min(stranger, 1), 4), ranked)
        return Answer("listening", None, 0.0, ranked)
