"""What the benchmarks share: conversations, enrolled homes, and cores."""

import os
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

import spkd
from harness.running import SPKD, Daemon
from spkd.dsp import RATE
from spkd.lab.corpus import read_people
from spkd.voices.records import Addition, Profile, Recording
from spkd.voices.store import open_store

ENGINES = ("gmm", "neural")
MEASURED_CORE, OTHER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
PINNED = ("taskset", "--cpu-list", str(MEASURED_CORE), *SPKD)


def conversation(people, seconds, rng):
    """Turns of 2 to 8 s, up to 1 s apart. Also (name, first sample, end) for each."""
    parts, turns, length = [], [], 0
    while length < seconds * RATE:
        person = people[rng.integers(len(people))]
        said = person.tests[rng.integers(len(person.tests))][: int(rng.uniform(2, 8) * RATE)]
        gap = np.zeros(int(rng.uniform(0, 1) * RATE), np.float32)
        parts += [gap, said * 0.05 / said.std()]
        turns.append((person.name, length + len(gap), length := length + len(gap) + len(said)))
    samples = np.concatenate(parts)[: int(seconds * RATE)]
    return (samples + rng.normal(0, 2e-4, len(samples))).clip(-1, 1).astype(np.float32), turns


@dataclass
class Workload:
    data: Path  # holds speech/ and models/
    work: Path  # keeps the enrolled homes, for the next run

    @property
    def model(self):
        return self.data / "models/campplus-zh-en.onnx"

    @cached_property
    def people(self):
        return read_people(self.data / "speech/dev")

    @cached_property
    def members(self):
        return [person for person in self.people if person.enrolment]

    def talk(self, seconds, seed=0):
        return conversation(self.people, seconds, np.random.default_rng(seed))[0]

    def settings(self, engine):
        return {"engine": engine, "model": self.model}

    def env(self, engine, speakers=59):
        return {
            "SPKD_HOME": str(self.home(engine, speakers)),
            "SPKD_ENGINE": engine,
            "SPKD_MODEL": str(self.model),
        }

    def daemon(self, engine, speakers=59, *arguments, command=PINNED, env=None):
        env = self.env(engine, speakers) | (env or {})
        return Daemon(env["SPKD_HOME"], *arguments, env=env, command=command)

    def recogniser(self, engine, speakers=59, only=None):
        voices = spkd.Voices(self.home(engine, speakers), **self.settings(engine))
        return voices.recogniser(only=only)

    def home(self, engine, speakers):
        """Past the corpus's speakers, voiceprints are scrambled copies: they cost the same."""
        everyone = spkd.Voices(self.work / "everyone", **self.settings(engine))
        if len(everyone.speakers()) < len(self.members):
            list(everyone.enroll_folder(self.data / "speech/dev/enroll"))
        identity = everyone.recogniser().engine.identity
        folder = self.work / f"{identity}-{speakers}"
        if not folder.exists():
            folder.mkdir(0o700)
            shutil.copy(everyone.home.data / "voices.db", folder)
            with open_store(spkd.Voices(folder).home, write=True) as store:
                resize(store, identity, speakers)
        return folder


def resize(store, identity, count):
    real, voiceprints = store.speakers(), list(store.voiceprints(identity).values())
    for speaker in real[count:]:
        store.remove_speaker(speaker.name)
    rng = np.random.default_rng(0)
    for number in range(len(real), count):
        name, original = f"copy {number}", voiceprints[number % len(real)]
        store.add(Profile(name), Addition(0, [Recording.of(rng.normal(0, 0.1, 160), name)]), 30)
        signs = np.where(abs(original) < 0.15, rng.choice([-1, 1], len(original)), 1)
        store.keep_voiceprint(store.speaker(name), identity, original * signs)
