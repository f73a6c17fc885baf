"""Gathers a microphone's blocks while nothing stirs, since waking for each is most of their cost.

Every block is still heard, and the first that stands out is passed on at once.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from spkd_client.microphone import Block

_SETTLED_BLOCKS = 15  # by when the last turn has been reported
_MOST_HELD = 5
_STIR = 2  # times the least power of late


class Lull:
    def __init__(self, hear: Callable[[list[Block]], None]) -> None:
        self._hear = hear
        self._held: list[Block] = []
        self._powers: deque[tuple[float, float]] = deque(maxlen=_SETTLED_BLOCKS)

    def add(self, block: Block) -> None:
        samples = block.samples
        treble = samples[1:] - samples[:-1]  # Rumble would hide speech, as would hiss in this.
        self._powers.append((float(np.vdot(samples, samples)), float(np.vdot(treble, treble))))
        self._held = [*(held for held in self._held if held.run == block.run), block]
        if len(self._held) == _MOST_HELD or not self._is_steady():
            self._hear(self._held)
            self._held = []

    def _is_steady(self) -> bool:
        return len(self._powers) == _SETTLED_BLOCKS and all(
            max(powers) <= _STIR * min(powers) for powers in zip(*self._powers, strict=True)
        )
