"""What an engine's scores mean: they become log-likelihood ratios, given how speech was heard."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from spkd.atomic import replacing
from spkd.dsp import Floats
from spkd.engines import MODELS, Engine, Tuning
from spkd.tracking.evidence import BLOCKS
from spkd_client.errors import SpkdError


@dataclass(frozen=True)
class Scale:
    """A line, such as from a score to a log-likelihood ratio, that depends on qualities.

    Qualities are held to the range that was calibrated, so nothing is extrapolated.
    """

    low: Floats
    high: Floats
    weights: Floats  # (terms, 2)

    def terms(self, qualities: Floats) -> Floats:
        """One, each quality, and each again in proportion to the brevity of the speech."""
        held = np.minimum(np.maximum(qualities, self.low), self.high)
        plain = (held - self.low) / (self.high - self.low) - np.float32(0.5)
        brevity = plain[..., BLOCKS, None]
        return np.concatenate([np.ones_like(brevity), plain, plain * brevity], axis=-1)

    def line(self, qualities: Floats) -> tuple[Floats, Floats]:
        both = self.terms(qualities) @ self.weights
        return both[..., 0], both[..., 1]


def scarcity(enrolled_s: Floats) -> Floats:
    """Zero for a voice that has all the audio it needs, and towards one for a few words."""
    return np.clip(enrolled_s, 2, 30) ** np.float32(-0.5) * 2 - np.float32(2 / 30**0.5)


@dataclass(frozen=True)
class Calibration:
    identity: str  # the engine's
    tuning: Tuning
    naming: Scale  # this speech is that enrolled voice
    per_scarcity: Floats  # what `scarcity` adds to that slope and offset
    doubt: Scale  # from the log of a share of wrong names to the log odds that a name may have
    continuity: Scale  # this piece goes on from that speech
    reunion: Scale  # these two turns of one stream are one person's
    tells_guests: bool  # `reunion` is sure enough to label strangers

    def save(self, folder: Path) -> Path:
        arrays = {f"tuning.{key}": value.astype(np.float16) for key, value in self.tuning.items()}
        for name in _SCALES:
            arrays |= {f"{name}.{key}": value for key, value in vars(getattr(self, name)).items()}
        path = folder / f"{self.identity}.calibration.npz"
        with replacing(path) as file:
            np.savez(
                file,
                allow_pickle=False,
                per_scarcity=self.per_scarcity,
                tells_guests=self.tells_guests,
                **arrays,
            )
        return path

    @classmethod
    def load(cls, identity: str, path: Path) -> Self:
        with np.load(path) as arrays:

            def under(name: str) -> dict[str, Floats]:
                keys = (key for key in arrays if key.startswith(f"{name}."))
                return {key.partition(".")[2]: arrays[key].astype(np.float32) for key in keys}

            return cls(
                identity,
                under("tuning"),
                per_scarcity=arrays["per_scarcity"],
                tells_guests=bool(arrays["tells_guests"]),
                **{name: Scale(**under(name)) for name in _SCALES},
            )


_SCALES = ("naming", "doubt", "continuity", "reunion")


def find_calibration(engine: Engine, folder: Path | None = None) -> Calibration | None:
    """The user's own, or else the one that spkd ships."""
    for place in filter(None, [folder, MODELS]):
        if (path := place / f"{engine.identity}.calibration.npz").exists():
            try:
                return Calibration.load(engine.identity, path)
            except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
                raise SpkdError(f"cannot read {path} ({error}); delete it, or calibrate") from error
    return None
