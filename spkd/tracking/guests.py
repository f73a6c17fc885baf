"""Tells a stream's strangers apart. Their labels and their sound end with the stream."""

from dataclasses import dataclass, field

import numpy as np

from spkd.dsp import BLOCK, RATE, Floats
from spkd.tracking.evidence import seconds
from spkd.tracking.recogniser import Recogniser
from spkd_client.errors import SpkdError

_MOST_GUESTS = 16  # in a stream; the one who has been quiet longest makes room
SAME_ABOVE = 3.0  # log-likelihood ratios
_OTHER_BELOW = 0.0
_NEW_AFTER_S = 1.5
_KEPT_BLOCKS = 30 * RATE // BLOCK


@dataclass(eq=False, slots=True)
class Guest:
    label: str
    evidence: Floats  # without the sums for each speaker
    sound: list[Floats] = field(default_factory=list)
    is_new: bool = True  # so the evidence is from a turn that is still to be credited


class Guests:
    def __init__(self) -> None:
        self.all: list[Guest] = []  # the last heard last
        self._count = 0

    def recognise(self, recogniser: Recogniser, evidence: Floats) -> Guest | None:
        """Whose speech this is: an earlier guest's, a new one's, or nobody's yet."""
        if not (recogniser.calibration and recogniser.tells_guests):
            return None
        evidence = evidence[: recogniser.vector.stop]
        if self.all:
            known = np.array([guest.evidence for guest in self.all])
            ratios = recogniser.likeness(recogniser.calibration.reunion, known, evidence[None])
            if ratios.max() > SAME_ABOVE:
                return self.all[ratios.argmax()]
            if ratios.max() > _OTHER_BELOW:
                return None
        if seconds(evidence) < _NEW_AFTER_S:
            return None
        self._count += 1
        self.all = [*self.all[1 - _MOST_GUESTS :], Guest(f"guest-{self._count}", evidence.copy())]
        return self.all[-1]

    def credit(self, guest: Guest, evidence: Floats, sound: list[Floats]) -> None:
        """A finished turn was theirs."""
        earlier, guest.is_new = 0 if guest.is_new else guest.evidence, False
        guest.evidence = earlier + evidence[: len(guest.evidence)]
        guest.sound += sound[: _KEPT_BLOCKS - len(guest.sound)]
        self.all.sort(key=lambda each: each is guest)

    @staticmethod
    def ration(streams: "list[Guests]", most_blocks: int) -> None:
        """Keep the sound within bounds, at the cost of those who have been quiet longest."""
        guests = [(age, guest) for own in streams for age, guest in enumerate(own.all[::-1])]
        for _, guest in sorted(guests, key=lambda pair: pair[0]):
            del guest.sound[most_blocks:]
            most_blocks -= len(guest.sound)

    def find(self, label: str) -> Guest:
        for guest in self.all:
            if guest.label == label:
                return guest
        raise SpkdError(f'the stream has no guest "{label}"; `spkd status` lists its guests')

    def drop_enrolled(self, recogniser: Recogniser) -> None:
        sums = recogniser.width - recogniser.vector.stop
        self.all = [
            guest
            for guest in self.all
            if recogniser.answer(np.pad(guest.evidence, (0, sums))).state != "known"
        ]
