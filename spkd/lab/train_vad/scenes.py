"""Random mixtures of speech, music and other sounds, with a label for each block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator

from spkd.dsp import BLOCK, HOP, RATE, Flags, Floats, augment

SCENE = 12 * RATE
Labelled = tuple[Floats, Flags]  # samples, and whether each frame of them is speech


@dataclass(frozen=True)
class Sources:
    speech: Sequence[Labelled]
    sounds: Sequence[Sequence[Floats]]  # kinds, each of which is drawn as often as the others
    rooms: Sequence[Floats]

    def scene(self, rng: Generator) -> tuple[Floats, Floats]:
        """Samples, and the share of each block that is speech."""
        mixture, labels = np.zeros(SCENE, np.float32), np.zeros(SCENE // HOP, bool)
        has_speech = rng.random() < 0.7
        for _ in range(has_speech * (1 + (rng.random() < 0.15))):
            self._add_talk(mixture, labels, rng)
        if not has_speech or rng.random() < 0.7:
            sounds = self._sounds(rng)
            # Sounds may be louder than speech between its turns, but must not bury it.
            near = augment.convolve(np.repeat(labels, HOP).astype(np.float32), _FADE)
            mixture += sounds * (1 - near * np.float32(1 - _gain(rng, -25, -5)))
        return self._recorded(mixture, rng), labels.reshape(SCENE // BLOCK, -1).mean(1, np.float32)

    def _add_talk(self, mixture: Floats, labels: Flags, rng: Generator) -> None:
        at = int(rng.integers(300) * (rng.random() < 0.6))
        while at < len(labels):
            samples, own = _pick(self.speech, rng)
            speed = rng.uniform(0.85, 1.2) if rng.random() < 0.5 else 1.0
            first = int(rng.integers(len(own)) * (rng.random() < 0.8))
            frames = int(30 * 25 ** rng.random())
            part = _at_speed(samples[first * HOP :][: frames * HOP], speed)
            count = min(len(part) // HOP, len(labels) - at)
            mixture[at * HOP :][: count * HOP] += part[: count * HOP] * _gain(rng, -12, 4)
            labels[at:][:count] |= own.take(
                first + (np.arange(count) * speed).astype(int), mode="clip"
            )
            at += count + int(5 * 80 ** rng.random())

    def _sounds(self, rng: Generator) -> Floats:
        track, at = np.zeros(SCENE, np.float32), int(rng.integers(2 * RATE) * (rng.random() < 0.5))
        kind = int(rng.integers(len(self.sounds) + 2))
        while at < SCENE:
            if kind < len(self.sounds):
                sound = _pick(self.sounds[kind], rng)
                sound = sound[rng.integers(max(1, len(sound) - 3 * RATE)) :][:SCENE]
            else:
                sound = self._pauses(rng) if kind % 2 else _rustle(rng)
            sound = augment.levelled(_at_speed(sound, 1.4 ** rng.uniform(-1, 1)))[: SCENE - at]
            track[at:][: len(sound)] += sound * _gain(rng, -15, 3)
            at += len(sound) + int(rng.exponential(RATE / 2))
        return track

    def _pauses(self, rng: Generator) -> Floats:
        """What lies between a recording's words: real breaths, clicks and handling noise."""
        while True:
            samples, labels = _pick(self.speech, rng)
            is_far = np.convolve(labels, np.ones(15), "same") == 0
            if is_far.sum() > 30:
                return np.asarray(samples[: len(labels) * HOP][np.repeat(is_far, HOP)])

    def _recorded(self, mixture: Floats, rng: Generator) -> Floats:
        if rng.random() < 0.5:
            measured = rng.random() < 0.6
            room = _pick(self.rooms, rng)
            mixture = (
                augment.convolve(mixture, room) if measured else augment.random_room(mixture, rng)
            )
        if rng.random() < 0.9:
            noise = self._babble(rng) if rng.random() < 0.1 else augment.random_noise(SCENE, rng)
            mixture = augment.add_noise(mixture, noise, 55 * rng.random() ** 1.3 - 4)
        mixture = augment.equalise(mixture, rng, rng.uniform(0, 5), rng.normal(0, 1.5))
        return augment.random_line(mixture, rng) if rng.random() < 0.2 else mixture

    def _babble(self, rng: Generator) -> Floats:
        voices = [augment.excerpt(_pick(self.speech, rng)[0], SCENE, rng) for _ in range(16)]
        return np.asarray(np.sum(voices, axis=0))


_FADE = np.full(BLOCK // 4, 4 / BLOCK, np.float32)


def _rustle(rng: Generator) -> Floats:
    """Noise with resonances and an uneven envelope, as breath, paper and chairs make."""
    length = int(RATE * rng.uniform(0.1, 2))
    noise = augment.equalise(augment.white_noise(length, rng), rng, 9, rng.uniform(-9, 2))
    knots = np.pad(rng.random(int(2 * 40 ** rng.random())) ** rng.uniform(1, 6), 1)
    envelope = np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots)
    return noise * envelope.astype(np.float32)


def _at_speed(samples: Floats, speed: float) -> Floats:
    rate = round(speed * 40) * RATE // 40  # Simple ratios are resampled quickest.
    return samples if rate == RATE else np.asarray(soxr.resample(samples, rate, RATE, "MQ"))


def _gain(rng: Generator, low_db: float, high_db: float) -> float:
    return float(10 ** (rng.uniform(low_db, high_db) / 20))


def _pick[T](items: Sequence[T], rng: Generator) -> T:
    return items[int(rng.integers(len(items)))]
