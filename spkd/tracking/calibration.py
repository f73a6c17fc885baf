"""Every fitted parameter of the tracker, for one engine. `spkd.lab.calibrate` fits them."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from spkd.dsp import Floats
from spkd.engines import Tuning


@dataclass(frozen=True)
class ScoreMap:
    """From a score to a log-likelihood ratio, by a line that depends on the audio's qualities."""

    low: Floats
    high: Floats
    weights: Floats  # (terms, 2): what each term adds to the slope and to the offset

    def terms(self, qualities: Floats) -> Floats:
        """One, each quality, and each again in proportion to the first, which is brevity.

        It uses as many qualities as it has ranges for, and holds each to the calibrated range.
        """
        held = np.minimum(np.maximum(qualities[..., : len(self.low)], self.low), self.high)
        plain = (held - self.low) / (self.high - self.low) - np.float32(0.5)
        brevity = plain[..., :1]
        return np.concatenate([np.ones_like(brevity), plain, plain * brevity], axis=-1)

    def apply(self, scores: Floats, terms: Floats) -> Floats:
        line = terms @ self.weights
        return np.asarray(np.maximum(line[..., 0], 0) * scores + line[..., 1])

    @classmethod
    def constant(cls, slope: float, offset: float) -> Self:
        weights = np.array([(slope, offset), (0, 0), (0, 0)], np.float32)
        return cls(np.zeros(1, np.float32), np.ones(1, np.float32), weights)


def _zeros(*shape: int) -> Callable[[], Floats]:
    return lambda: np.zeros(shape, np.float32)


@dataclass(frozen=True)
class Calibration:
    """The defaults are for an engine that has none: they rank voices, and find one speaker."""

    tuning: Tuning = field(default_factory=dict)
    cohort: Floats = field(default_factory=_zeros(0, 0))  # unit vectors of other people's speech
    # The score that one impostor in four reaches, in three parts that add up.
    impostor_by_speech: Floats = field(default_factory=_zeros(3))
    impostor_by_voice: Floats = field(default_factory=_zeros(4))
    impostor_by_others: Floats = field(default_factory=_zeros(1))
    target: ScoreMap = field(default=ScoreMap.constant(0.1, 0))
    same_speaker: ScoreMap = field(default=ScoreMap.constant(0, 10))
    agreement: Floats = field(default_factory=_zeros(2))  # for `scorer.agreement_terms`
    transition: Floats = field(default_factory=lambda: np.eye(8, dtype=np.float32)[1])
    threshold: Floats = field(default_factory=_zeros(4, 2))  # for `policy.threshold_terms`
    largest_roster: int = 1  # that `threshold` was fitted on
    tells_guests: bool = False  # `same_speaker` is sure enough to label strangers

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {}
        for name, value in vars(self).items():
            if isinstance(value, ScoreMap | dict):
                parts = value if isinstance(value, dict) else vars(value)
                arrays |= {f"{name}.{key}": part for key, part in parts.items()}
            else:
                arrays[name] = value
        arrays["cohort"] = self.cohort.astype(np.float16)
        np.savez(archive := io.BytesIO(), allow_pickle=False, **arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, archive: bytes) -> Self:
        with np.load(io.BytesIO(archive)) as file:
            arrays = {key: array.astype(np.float32) for key, array in file.items()}

        def under(name: str) -> dict[str, Floats]:
            return {k.partition(".")[2]: v for k, v in arrays.items() if k.startswith(f"{name}.")}

        values: dict[str, Any] = {
            "tuning": under("tuning"),
            "target": ScoreMap(**under("target")),
            "same_speaker": ScoreMap(**under("same_speaker")),
            "largest_roster": int(arrays["largest_roster"]),
            "tells_guests": bool(arrays["tells_guests"]),
        }
        return cls(
            **values, **{f.name: arrays[f.name] for f in fields(cls) if f.name not in values}
        )
