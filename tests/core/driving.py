"""The core, driven directly."""

import numpy as np

from spkd.dsp import RATE
from spkd.dsp.augment import levelled
from spkd.dsp.survey import survey
from spkd.model_files.loading import find_calibration
from spkd.tracking import Pipeline, Recogniser, Voice
from tests import clips


class Bench:
    """An engine, and the voices that have been made for it."""

    def __init__(self, engine):
        self.engine = engine
        self.calibration = find_calibration(engine)
        self._voices = {}

    def voice(self, name, recordings=None):
        if name not in self._voices:
            audio = recordings or [clips.enrolment(name)]
            speech_s = sum(survey(recording).speech_s for recording in audio)
            self._voices[name] = Voice(name, self.engine.voiceprint(audio), speech_s)
        return self._voices[name]

    def knowing(self, *voices):
        """Each is a Voice, or the name of a bundled one."""
        voices = [self.voice(voice) if isinstance(voice, str) else voice for voice in voices]
        return Recogniser(self.engine, self.calibration, voices)


def events(recogniser, samples, rate=RATE, cuts=()):
    pipeline = Pipeline(recogniser)
    stream, found = pipeline.open("room", rate=rate), []
    for part in np.split(samples, cuts):
        stream.feed(part)
        found += pipeline.step()
    return found + pipeline.close(stream)[0]


def of_type(kind, found):
    return [event for event in found if event["type"] == kind]


def names(found, after=0.0, before=np.inf):
    """Each name that was given in that time."""
    decisions = of_type("decision", found)
    return {event["speaker"] for event in decisions if after < event["t"] <= before} - {None}


def held(found, t):
    """The decision that a subscriber holds at that time."""
    return [event for event in of_type("decision", found) if event["t"] <= t][-1]


def quiet(seconds):
    return np.random.default_rng(0).normal(0, 1e-4, int(seconds * RATE)).astype(np.float32)


def trimmed(samples):
    """From the first sound to the last."""
    loud = np.flatnonzero(abs(samples) > abs(samples).max() / 10)
    return samples[loud[0] : loud[-1]]


def in_turn(parts, pause_s):
    """One after another, all as loud."""
    return np.concatenate([x for part in parts for x in (levelled(part), quiet(pause_s))])


def over_television(command, programme):
    """The programme is 10 dB down, and runs from 1.5 s before the command to 1.5 s after."""
    alone = np.pad(levelled(command), RATE * 3 // 2)
    return alone + levelled(np.resize(programme, len(alone))) * np.float32(10**-0.5)
