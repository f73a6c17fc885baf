"""The cohort for score normalisation: a few seconds each of many people."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spkd.dsp import RATE, Floats, augment
from spkd.engines import Engine, Tuning
from spkd.engines.enrolment import speech_in
from spkd.engines.prototypes import unit
from spkd.lab.corpus import Person
from spkd.lab.scenes import Surroundings

_EXCERPT = 4 * RATE
_TUNING_EXCERPTS = 1000
_MOST_EACH = 12  # excerpts of one person


@dataclass(frozen=True)
class Cohort:
    tuning: Tuning
    directions: Floats
    names: NDArray[np.str_]
    groups: NDArray[np.str_]

    @classmethod
    def gather(
        cls, engine: Engine, groups: Mapping[str, Sequence[Person]], surroundings: Surroundings
    ) -> Self:
        """Every other excerpt is moved to another place."""
        rng, size = np.random.default_rng(0), engine.cohort_size
        everyone = [(person, group) for group, people in groups.items() for person in people]
        count = min(max(size, _TUNING_EXCERPTS), _MOST_EACH * len(everyone))
        chosen = [everyone[i] for i in np.resize(rng.permutation(len(everyone)), count)]
        excerpts = []
        for index, (person, _) in enumerate(chosen):
            samples = np.concatenate(person.enrolment + person.tests)
            samples = augment.levelled(
                samples[rng.integers(max(1, len(samples) - _EXCERPT)) :][:_EXCERPT]
            )
            is_moved = (index % len(everyone) + index // len(everyone)) % 2
            excerpts.append(surroundings.move(samples, rng) if is_moved else samples)
        tuning = engine.tune(excerpts[:_TUNING_EXCERPTS])
        gallery = engine.gallery([], tuning)
        rows = [
            (gallery.embed([batch])[0][0], person.name, group)
            for samples, (person, group) in zip(excerpts[:size], chosen, strict=False)
            for batch in speech_in(engine.features, samples, len(samples))
        ]
        vectors, names, of_group = map(np.array, zip(*rows, strict=True))
        return cls(tuning, unit(vectors), names, of_group)

    def without(self, names: Collection[str], group: str | None = None) -> Floats:
        is_other = ~np.isin(self.names, list(names)) & (self.groups != group)
        return np.asarray(self.directions[is_other])
