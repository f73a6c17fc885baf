"""The bundled synthetic voices as arrays and files."""

import functools

import numpy as np
import soundfile

from spkd import demo
from spkd.dsp import RATE
from spkd.waveform import read_audio


@functools.cache
def enrolment(voice):
    return read_audio(demo.enrolment(voice), RATE)


@functools.cache
def sentences(voice):
    return [read_audio(path, RATE) for path in demo.sentences(voice)]


def talk(voice, count=3):
    """Some seconds that share no sentence with the enrolment."""
    return np.concatenate(sentences(voice)[:count])


def whole_turn(voice):
    """Talk, and a pause that ends the turn."""
    return np.pad(talk(voice, 2), (0, 2 * RATE))


def taking_turns(*voices, rounds=3):
    return np.concatenate([sentences(voice)[i] for i in range(rounds) for voice in voices])


def write(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path
