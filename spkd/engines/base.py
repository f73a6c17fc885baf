"""What an engine is: audio to a voiceprint, and segments of speech to statistics that add up."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from spkd.dsp import Flags, Floats
from spkd.dsp.gate import Blocks

MODELS = Path(__file__).parents[1] / "models"  # what spkd ships

Tuning = Mapping[str, Floats]


@dataclass(frozen=True, slots=True)
class SegmentBatch:
    """Segments of speech of one length, from any streams."""

    features: Floats  # (segments, frames, features)
    audible: Flags  # (segments, frames)


class Gallery(ABC):
    """A set of voiceprints, ready to be compared with speech.

    A segment gives a vector, whose direction tells one voice from another whoever is enrolled,
    and a running sum for each speaker. Both add up over the segments of a turn.
    """

    dimensions: int  # of a vector
    keeps_sums: bool  # if not, the vector says it all, and `sums` has no columns
    directions: Floats  # (speakers, dimensions) unit vectors of the voices, or zeros if unknown

    @abstractmethod
    def embed(self, batches: Sequence[SegmentBatch]) -> tuple[Floats, Floats]:
        """The (segments, dimensions) vectors and (segments, speakers) sums of all, in order."""

    @abstractmethod
    def compare(self, vectors: Floats, sums: Floats, frames: Floats) -> Floats:
        """(turns, speakers) scores from each turn's totals. Higher is more alike."""


class Engine(ABC):
    name: str
    identity: str  # fit for a file name; changes whenever voiceprints or scores would
    precision: str | None = None  # of the network that runs, if there is one: "int8" or "float32"
    warning: str | None = None  # for the user, if the engine could not be loaded at its best
    cohort_size = 64  # for score normalisation; every segment is compared with all of it
    # One sitting of each person flatters an engine that follows the room, so a fit cannot tell.
    may_tell_guests = False

    @abstractmethod
    def features(self, blocks: Blocks) -> Floats:
        """(blocks, frames, features). Each block is seen once, and by itself."""

    @abstractmethod
    def voiceprint(self, recordings: Sequence[Floats]) -> Floats:
        """A flat array. The same recordings give the same result, in bounded time."""

    def tune(self, recordings: Sequence[Floats]) -> Tuning:
        """Learn from a few seconds each of many people. The calibration keeps the result."""
        return {}

    @abstractmethod
    def gallery(self, voiceprints: Sequence[Floats], tuning: Tuning) -> Gallery:
        """`tuning` is empty if the engine is not calibrated."""
