"""An engine, its calibration and a roster: from evidence to probabilities, and those to answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict

import numpy as np

from spkd.dsp import Floats
from spkd.engines import Engine, Tuning
from spkd.tracking.calibration import Calibration, Scale, scarcity
from spkd.tracking.cutter import WHOLE
from spkd.tracking.ear import evidence_in
from spkd.tracking.evidence import BLOCKS, FRAMES, TALLIES, lengths, qualities

State = Literal["silence", "listening", "unknown", "known"]

_CANDIDATES = 3
_MAX_LOG_RATIO = 60.0  # keeps odds within float32
# A new voice is a stranger's one time in four, and more often if few are enrolled.
_FEWEST_STRANGERS = 3
_MEMBERS_PER_STRANGER = 3
# A state that is held is dropped later than it was taken up, or it would flicker.
_HELD_DOUBT = 1.5
_MOST_DOUBT = 0.5  # No name is given at less than two to one.
_SHORT_AND_LONG_BLOCKS = 20, 30
_STRANGER_ABOVE, _STRANGER_HELD_ABOVE = 0.6, 0.4


class Candidate(TypedDict):
    speaker: str
    score: float  # the natural log of how much likelier they are than a stranger to sound so


@dataclass(frozen=True, slots=True)
class Answer:
    state: State
    speaker: str | None = None
    confidence: float = 1.0
    candidates: list[Candidate] = field(default_factory=list)


SILENCE = Answer("silence")
LISTENING = Answer("listening", confidence=0.0)


@dataclass(frozen=True)
class Voice:
    name: str
    voiceprint: Floats
    speech_s: float


class Recogniser:
    """Never changes, so threads may share it. Without a calibration it names nobody."""

    def __init__(
        self,
        engine: Engine,
        calibration: Calibration | None,
        voices: Sequence[Voice],
        wrong_names: float | None = None,
        tuning: Tuning | None = None,  # while the calibration is still being made
    ) -> None:
        self.engine = engine
        self.calibration = calibration
        self.tells_guests = bool(calibration and calibration.tells_guests)
        self.names = [voice.name for voice in voices]
        self.keys = [hash(voice.voiceprint.tobytes()) for voice in voices]  # outlast a renaming
        self.tuning = tuning = calibration.tuning if calibration else tuning or {}
        self.gallery = engine.gallery([voice.voiceprint for voice in voices], tuning)
        # Evidence gathered under one recogniser holds under another of the same space.
        self.space = engine.identity, [hash(array.tobytes()) for array in tuning.values()]
        self.vector = slice(TALLIES, TALLIES + self.gallery.dimensions)
        self.width = self.vector.stop + len(voices) * self.gallery.keeps_sums
        self._strangers = max(_FEWEST_STRANGERS, len(voices) / _MEMBERS_PER_STRANGER)
        odds = np.array([1] * len(voices) + [self._strangers], np.float32)
        self.prior = odds / odds.sum()
        self._wrong_names = (wrong_names, wrong_names) if wrong_names else engine.wrong_names
        if calibration:
            enrolled_s = np.array([voice.speech_s for voice in voices], np.float32)
            self._slopes, self._offsets = np.outer(calibration.per_scarcity, scarcity(enrolled_s))

    def identify(self, recordings: Sequence[Floats]) -> list[Answer]:
        """Who speaks in each whole recording, given as mono float32 at 16 kHz."""
        heard = (evidence_in(self.engine, self.gallery, each, WHOLE) for each in recordings)
        return [self.answer(sum(piece.evidence for piece in pieces)) for pieces in heard]

    def answer(self, evidence: Floats | Literal[0]) -> Answer:
        """`evidence` is a sum of rows, and so 0 if there were none."""
        if isinstance(evidence, int):
            return SILENCE
        rows = evidence[None]
        return self.answers(self.posterior(rows), self.doubts(rows), [SILENCE])[0]

    def carrier(self, former: "Recogniser") -> Callable[[Floats], Floats]:
        """Rewrites the other's evidence for this roster. A newcomer's sum starts from zero."""
        places = {key: former.vector.stop + i for i, key in enumerate(former.keys)}
        sums = [places.get(key, -1) for key in self.keys if self.gallery.keeps_sums]
        columns = np.array([*range(self.vector.stop), *sums])
        return lambda evidence: evidence.take(columns, axis=-1) * (columns >= 0)

    def scores(self, evidence: Floats) -> Floats:
        sums = evidence[:, self.vector.stop :]
        return self.gallery.compare(evidence[:, self.vector], sums, evidence[:, FRAMES] + 1e-3)

    def posterior(self, evidence: Floats) -> Floats:
        """(turns, speakers + 1) probabilities; the last is that of a stranger."""
        ratios = np.zeros((len(evidence), len(self.prior)), np.float32)
        if self.calibration:
            heard = qualities(evidence, lengths(evidence[:, self.vector]))
            slope, offset = self.calibration.naming.line(heard[:, None])
            slope = np.maximum(slope + self._slopes, 0)
            ratios[:, :-1] = self.scores(evidence) * slope + offset + self._offsets
        else:
            ratios[:, :-1] = np.arcsinh(self.scores(evidence))  # good for ranking only
        odds = np.exp(ratios.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO, out=ratios), out=ratios)
        odds *= self.prior
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def pair(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """The cosine between stretches of speech, and their qualities. Shapes broadcast."""
        one, other = first[..., self.vector], second[..., self.vector]
        length, other_length = lengths(one), lengths(other)
        cosine = np.vecdot(one, other) / length / other_length
        shared = (own := qualities(first, length)) + (its := qualities(second, other_length))
        imbalance = abs(own - its)[..., BLOCKS, None]
        return cosine, np.concatenate([shared, imbalance], axis=-1)

    def likeness(self, scale: Scale, first: Floats, second: Floats) -> Floats:
        """The log-likelihood ratio that the two are one person's."""
        cosine, heard = self.pair(first, second)
        slope, offset = scale.line(heard)
        return np.asarray(np.maximum(slope, 0) * cosine + offset)

    def doubts(self, evidence: Floats, leniency: Floats | float = 1) -> Floats:
        """For each turn, the odds that a name may have against it.

        `leniency` multiplies the tolerated share of wrong names.
        """
        share = leniency * np.interp(evidence[:, BLOCKS], _SHORT_AND_LONG_BLOCKS, self._wrong_names)
        if not self.calibration:
            return np.zeros_like(share)
        heard = qualities(evidence, lengths(evidence[:, self.vector]))
        slope, offset = self.calibration.doubt.line(heard)
        return np.asarray(share ** np.maximum(slope, 0.1) * np.exp(offset))

    def answers(self, posterior: Floats, doubts: Floats, held: Sequence[Answer]) -> list[Answer]:
        """One for each row, where `held` is what was being said until now."""
        members, rows = posterior[:, :-1].copy(), np.arange(len(posterior))
        best = np.empty((len(posterior), min(_CANDIDATES, len(self.names))), np.intp)
        for rank in range(best.shape[1]):
            best[:, rank] = members.argmax(axis=1)
            members[rows, best[:, rank]] = -1
        chances, stranger = posterior[rows[:, None], best].astype(float), posterior[:, -1:]
        scores = np.log((chances + 1e-37) / (stranger + 1e-37) * self._strangers).round(3)
        columns = (best, scores, chances.max(axis=1, initial=0), stranger[:, 0], doubts)
        return list(map(self._decide, *(column.tolist() for column in columns), held))

    def _decide(
        self,
        best: list[int],
        scores: list[float],
        chance: float,
        stranger: float,
        doubt: float,
        held: Answer,
    ) -> Answer:
        ranked: list[Candidate] = [
            {"speaker": self.names[i], "score": score}
            for i, score in zip(best, scores, strict=True)
        ]
        if not self.calibration:
            return Answer("listening", None, 0.0, ranked)
        if ranked:
            name = ranked[0]["speaker"]
            doubt *= _HELD_DOUBT if name == held.speaker else 1
            if 1 - chance <= chance * min(doubt, _MOST_DOUBT):
                return Answer("known", name, round(chance, 4), ranked)
        if stranger > (_STRANGER_HELD_ABOVE if held.state == "unknown" else _STRANGER_ABOVE):
            return Answer("unknown", None, round(stranger, 4), ranked)
        return Answer("listening", None, 0.0, ranked)
