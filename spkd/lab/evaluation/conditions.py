"""What is done to a test before an engine hears it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkd.dsp import RATE, Floats, augment
from spkd.dsp.echo import add_echo
from spkd.engines import enrolment
from spkd.voices.files import gather
from spkd_client.errors import SpkdError

WHITE = "white"
_SNRS_DB = (20.0, 10.0, 0.0)
_LONGEST_RESPONSE = 5 * RATE
_LEAD_IN = RATE // 500  # what is kept of a room response before its peak


@dataclass(frozen=True)
class Condition:
    name: str
    apply: enrolment.Degradation
    noise: str | None = None
    snr_db: float | None = None


CLEAN = Condition("clean", enrolment.as_recorded)
PHONE = Condition("phone band", lambda samples, _: augment.band_limit(samples, 300, 3400))


def gather_conditions(
    noises: Sequence[str],
    snrs_db: Sequence[float],
    echoes_ms: Sequence[float],
    rooms: Sequence[Path],
    phone: bool,
) -> list[Condition]:
    """Clean speech, and then each that is asked for. If none is, white noise."""
    if not noises and (snrs_db or not (echoes_ms or rooms or phone)):
        noises = [WHITE]
    levels = sorted(set(snrs_db or _SNRS_DB), reverse=True)
    return [
        CLEAN,
        *(each for noise in dict.fromkeys(noises) for each in _noisy(noise, levels)),
        *map(_echo, dict.fromkeys(echoes_ms)),
        *(_room(*sound) for room in dict.fromkeys(rooms) for sound in _sounds(room)),
        *[PHONE] * phone,
    ]


def _noisy(source: str, snrs_db: Sequence[float]) -> Iterator[Condition]:
    """A folder is one noise, and each test gets one of its files."""
    sounds = [] if source == WHITE else [samples for _, samples in _sounds(Path(source))]

    def mixer(snr_db: float) -> enrolment.Degradation:
        return lambda x, rng: augment.add_noise(
            x, augment.excerpt(sounds[rng.integers(len(sounds))], len(x), rng), snr_db
        )

    name = Path(source).absolute().name
    for snr_db in snrs_db:
        mix = mixer(snr_db) if sounds else enrolment.hiss(snr_db)
        yield Condition(f"{name} {snr_db:g} dB", mix, name, snr_db)


def _echo(delay_ms: float) -> Condition:
    return Condition(f"echo {delay_ms:g} ms", lambda x, _: add_echo(x, delay_ms / 1000))


def _room(name: str, response: Floats) -> Condition:
    response = response[max(0, int(abs(response).argmax()) - _LEAD_IN) :][:_LONGEST_RESPONSE]
    response = np.asarray(response / np.linalg.norm(response), np.float32)
    return Condition(f"room {name}", lambda x, _: augment.convolve(x, response))


def _sounds(path: Path) -> Iterator[tuple[str, Floats]]:
    for recording in gather([path])[0]:
        if not recording.peak:
            raise SpkdError(f"{recording.source} is silent; leave it out")
        yield recording.source, recording.samples()
