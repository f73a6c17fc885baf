"""What goes into the store and comes out of it. All of it crosses the control socket as it is."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from spkd.dsp import RATE
from spkd_client.errors import SpkdError
from spkd_client.terminal import printable

ENOUGH_SPEECH_S = 20.0  # Live enrollment stops after this much speech,
LONGEST_WAIT_S = 120.0  # or after this much audio, whatever it held.
MAX_ADDITION_S = 600  # 19 MB, and twenty times what a good voiceprint takes.
MAX_VOICE_S = 3600  # One person's audio is in memory while their voiceprint is made.
MAX_RECORDINGS = 1000  # In one addition.
MAX_SOURCE_CHARACTERS = 255
ID_BYTES = 6

# Of a speaker or an addition. It survives renames, exports and imports.
Id = Annotated[str, msgspec.Meta(pattern=rf"^[0-9a-f]{{{2 * ID_BYTES}}}\Z")]


class Recording(msgspec.Struct, frozen=True):
    """Mono audio at RATE, scaled to fill 16 bits so that a quiet original loses nothing."""

    source: Annotated[str, msgspec.Meta(max_length=MAX_SOURCE_CHARACTERS)]  # a file or stream
    pcm: bytes  # s16le
    peak: Annotated[float, msgspec.Meta(ge=0, le=1)] = 1.0  # what full scale was in the original

    def __post_init__(self) -> None:
        if len(self.pcm) % 2:
            raise ValueError("pcm ends in half a sample")

    @classmethod
    def of(cls, samples: NDArray[np.float32], source: str) -> Self:
        source = printable(source)[:MAX_SOURCE_CHARACTERS]
        if not np.isfinite(samples).all():
            raise SpkdError(f"{source} has samples that are not finite; record it again")
        centred = samples - samples.mean(dtype=np.float64) if len(samples) else samples
        peak = float(np.abs(centred).max(initial=0))
        pcm = np.rint(centred / (peak or 1) * (2**15 - 1)).astype("<i2").tobytes()
        return cls(source, pcm, min(peak, 1.0))

    @property
    def duration_s(self) -> float:
        return len(self.pcm) / 2 / RATE

    def digest(self) -> bytes:
        return hashlib.sha256(self.pcm).digest()

    def samples(self) -> NDArray[np.float32]:
        """The audio at its original level."""
        return np.asarray(np.frombuffer(self.pcm, "<i2") * np.float32(self.peak / 2**15))


class Addition(msgspec.Struct, frozen=True):
    """What one enrollment added, and one undo takes away."""

    time: Annotated[int, msgspec.Meta(ge=0, lt=2**37)]  # Unix seconds, of a year with four digits
    recordings: Annotated[list[Recording], msgspec.Meta(min_length=1, max_length=MAX_RECORDINGS)]
    id: Id | None = None  # None until it is stored


class Profile(msgspec.Struct, frozen=True):
    """What is kept about a speaker apart from their audio."""

    name: str
    id: Id | None = None  # None until it is stored
    ignored: bool = False
    revision: Annotated[int, msgspec.Meta(ge=0, lt=2**53)] = 0  # counts changes to the profile


class Speaker(msgspec.Struct, frozen=True):
    name: str
    speech_s: float
    additions: int
    updated: int  # Unix seconds of the last addition
    id: str
    last_addition: str | None  # its id; None once the only one has been undone
    ignored: bool
    revision: int

    def profile(self) -> Profile:
        return Profile(self.name, self.id, self.ignored, self.revision)


class Enrolment(msgspec.Struct, frozen=True):
    """The outcome of an enrollment that was not refused."""

    name: str
    added_s: float  # of speech; 0 if all of the audio was stored already
    speech_s: float  # in all
    advice: list[str]
    id: str  # the speaker's
    addition: str | None  # the id of the new addition, if there is one


class RecordingKey(msgspec.Struct, frozen=True):
    time: int  # of its addition
    digest: bytes  # SHA-256 of its pcm


class Inventory(msgspec.Struct, frozen=True):
    """A speaker and which audio they have, without the audio itself."""

    profile: Profile
    recordings: list[RecordingKey]  # oldest first


class ImportPlan(msgspec.Struct, frozen=True):
    profiles: list[Profile]  # under which each speaker of the archive is stored, in order
    notes: list[str]  # on audio that is left out


def total_s(recordings: Iterable[Recording]) -> float:
    return sum(recording.duration_s for recording in recordings)
