"""How alike two voices are.

Clustering does not use the calibrated likelihood ratio. That is fitted to single turns, and
confuses more speakers who share a room than this does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spkd.diarize.scoring import Statistics
from spkd.dsp import Floats
from spkd.engines import Engine
from spkd.engines.prototypes import unit

# A lower value takes alike people for one, and so risks wrong names. A higher one splits people.
ONE_PERSON_ABOVE = 0.6
# These hold for the neural engine. The others' vectors are noisier.
_SEGMENT_COSINE = 0.33
_NOISE_BLOCKS = 10  # With this much speech, half of a vector's power is the voice.
_OTHER_ENGINES_NOISE = 2.2
_LEAST_BLOCKS = 3  # bounds the correction


@dataclass(frozen=True)
class Similarity:
    """The cosine, corrected for its attenuation by the noise in short speech."""

    noise: float

    @classmethod
    def of(cls, engine: Engine) -> Self:
        return cls(1 if engine.name == "neural" else _OTHER_ENGINES_NOISE)

    @property
    def segment_cosine(self) -> float:
        """What two segments of one person can be counted on to reach."""
        return _SEGMENT_COSINE / self.noise

    def __call__(self, one: Statistics, other: Statistics) -> Floats:
        """The shapes broadcast."""
        first, second = (unit(x.vector) / self.reliability(x)[..., None] for x in (one, other))
        # Where vectors are noisy, different voices also have more in common.
        return np.asarray(np.vecdot(first, second) / self.noise**0.5)

    def reliability(self, speech: Statistics) -> Floats:
        """The expected cosine between its vector and the true voice."""
        blocks = np.maximum(speech.blocks, _LEAST_BLOCKS)
        return np.asarray(np.sqrt(blocks / (blocks + _NOISE_BLOCKS * self.noise**2)))
