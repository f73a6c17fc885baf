"""What an engine is: audio to a voiceprint, and pieces of speech to evidence that adds up."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from spkd.dsp import Flags, Floats
from spkd.dsp.voicing import Blocks

MODELS = Path(__file__).parents[1] / "models"  # what spkd ships

Tuning = Mapping[str, Floats]
Population = Sequence[Sequence[Floats]]  # the recordings of each of many people


@dataclass(frozen=True, slots=True)
class Pieces:
    """Stretches of speech of one length, from any streams."""

    features: Floats  # (pieces, frames, features)
    audible: Flags  # (pieces, frames)
    are_live: bool = False  # so they are short, and a little precision may be given for speed


class Gallery(ABC):
    """A set of voiceprints, ready to be compared with speech.

    Speech is summed up as a vector, whose direction tells one voice from another whoever is
    enrolled, and as a running sum for each speaker. Both add up over the pieces of a turn.
    """

    dimensions: int  # of a vector
    keeps_sums: bool  # if not, the vector says it all, and `sums` has no columns
    needs_context = False  # speech tells more when it is heard whole than in pieces

    @abstractmethod
    def hear(self, batches: Sequence[Pieces]) -> tuple[Floats, Floats]:
        """The (pieces, dimensions) vectors and (pieces, speakers) sums of all, in order."""

    @abstractmethod
    def compare(self, vectors: Floats, sums: Floats, frames: Floats) -> Floats:
        """(turns, speakers) scores from each turn's totals. Higher is more alike."""


class Engine(ABC):
    name: str
    identity: str  # fit for a file name; changes whenever voiceprints or scores would
    precision: str | None = None  # of the network that runs, if there is one: "int8" or "float32"
    warning: str | None = None  # for the user, if the engine could not be loaded at its best
    # Unless it is set, the share of strangers' speech that may get a name: up to 2 s, and from 3 s.
    wrong_names = 0.005, 0.005

    @abstractmethod
    def features(self, blocks: Blocks) -> Floats:
        """(blocks, frames, features). Each block is seen once, and by itself."""

    @abstractmethod
    def voiceprint(self, recordings: Sequence[Floats]) -> Floats:
        """A flat array. The same recordings give the same result, in bounded time."""

    def tune(self, population: Population, noises: Sequence[Floats]) -> Tuning:
        """Learn what people in general are like. The result is kept with the calibration."""
        return {}

    @abstractmethod
    def gallery(self, voiceprints: Sequence[Floats], tuning: Tuning) -> Gallery:
        """`tuning` is empty if the engine is not calibrated."""
