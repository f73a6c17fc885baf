"""Speaker verification: is this the person who is claimed?"""

from dataclasses import dataclass
from typing import Self

from spkd.tracking import Answer
from spkd_client.messages import State


@dataclass(frozen=True, slots=True)
class Verification:
    """It is no lock: a recording of a voice passes as that voice."""

    name: str  # the claimed person's, as it is enrolled
    match: bool
    confidence: float  # the probability that `match` is right; 0 if it could not tell
    score: float | None  # the natural log of the likelihood ratio; None without speech
    state: State  # tells someone else, `unknown`, from too little speech, `listening`
    voices: int  # how many people were heard; the rest is about the one in front

    @classmethod
    def of(cls, name: str, answer: Answer) -> Self:
        """From the answer of a recogniser whose roster is that one person."""
        score = answer.candidates[0]["score"] if answer.candidates else None
        is_match = answer.state == "known"
        return cls(name, is_match, answer.confidence, score, answer.state, answer.voices)
