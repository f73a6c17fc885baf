"""Naming, with the shipped calibration: python -m benchmarks.accuracy DATA ENGINE

DATA holds speech/ and models/. No speaker of speech/dev took part in training or calibration. The
tables come out as Markdown.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.workload import Workload, conversation
from spkd.dsp import RATE, augment
from spkd.dsp.survey import survey
from spkd.lab.corpus import read_noises, read_people, read_rooms
from spkd.model_files.loading import find_calibration, load_engine
from spkd.tracking import Pipeline, Recogniser, Voice
from spkd.tracking.scorer import STRANGER_PRIOR

CONFIDENCES = (0.8, 0.9, 0.95, 0.99)


class Experiment:
    def __init__(self, engine, workload):
        self.engine, self.calibration = engine, find_calibration(engine)
        self.workload, self.dev = workload, workload.data / "speech/dev"
        self.rooms, self.noises = read_rooms(self.dev / "rooms"), read_noises(self.dev / "noise")
        self.rng = np.random.default_rng(0)
        self.shares, self.stated, self.notes = defaultdict(list), defaultdict(list), []

    def recogniser(self, people):
        voices = [
            Voice(
                person.name,
                self.engine.voiceprint(person.enrolment),
                sum(survey(x).speech_s for x in person.enrolment),
            )
            for person in people
        ]
        return Recogniser(self.engine, self.calibration, voices)

    def in_room(self, samples, room=None, snr_db=15):
        room = self.rooms[self.rng.integers(len(self.rooms)) if room is None else room]
        noise = self.noises[self.rng.integers(len(self.noises))]
        noise = augment.excerpt(noise, len(samples), self.rng)
        return augment.add_noise(augment.convolve(samples, room), noise, snr_db)

    def count(self, case, truth, said, roster, weight=1):
        if truth in roster:
            self.shares[case, "named"].append((said == truth, weight))
        kind = "misnamed" if truth in roster else "strangers named"
        self.shares[case, kind].append((said not in (None, truth), weight))

    def clips(self, case, recogniser, tests):
        members = np.mean([name in recogniser.names for name, _ in tests])
        answers = recogniser.identify([clip for _, clip in tests])
        for (name, _), answer in zip(tests, answers, strict=True):
            self.count(case, name, answer.speaker, recogniser.names)
            if answer.state in ("known", "unknown"):
                truth = name if name in recogniser.names else None
                weight = (1 - STRANGER_PRIOR) / members if truth else STRANGER_PRIOR / (1 - members)
                band = answer.state, np.digitize(answer.confidence, CONFIDENCES)
                self.stated[band].append((answer.confidence, answer.speaker == truth, weight))

    def live(self, case, recogniser, samples, turns):
        held = np.full(len(samples) // 160, None)
        for decision in events_in(recogniser, samples, "decision"):
            held[round(decision["t"] * 100) :] = decision["speaker"]
        for name, first, end in turns:
            for said, frames in Counter(held[first // 160 : end // 160]).items():
                self.count(case, name, said, recogniser.names, frames)

    def trials(self, people, roster, seconds, strangers=40):
        """Every member's clips, and a draw of the others'."""
        names = {person.name for person in roster}
        clips = [(p.name, from_speech(x)[: seconds * RATE]) for p in people for x in p.tests[:6]]
        others = [clip for clip in clips if clip[0] not in names]
        drawn = [others[i] for i in self.rng.permutation(len(others))[:strangers]]
        return [clip for clip in clips if clip[0] in names] + drawn

    def read_speech(self):
        people, members = self.workload.people, self.workload.members
        conditions = {
            "clean": lambda x: x,
            "room": self.in_room,
            "phone": lambda x: augment.band_limit(x, 300, 3400),
        }
        for first in range(0, len(members) - 9, 10):
            recogniser = self.recogniser(roster := members[first : first + 10])
            tests = self.trials(people, roster, 2, strangers=80)
            for case, degrade in conditions.items():
                self.clips(f"Read, 2 s, {case}", recogniser, [(n, degrade(x)) for n, x in tests])
            others = [person for person in people if person.name not in recogniser.names]
            for case in ("clean", "room") * 3:
                visitors = [others[i] for i in self.rng.choice(len(others), 8, replace=False)]
                samples, turns = conversation(roster + visitors, 60, self.rng)
                self.live(f"Read, live, {case}", recogniser, conditions[case](samples), turns)

    def alike_voices(self):
        for folder in sorted((self.dev / "groups").iterdir()):
            people = read_people(folder)
            members = [person for person in people if person.enrolment]
            for size, count in ((1, 4), (4, 4)):
                for _ in range(count):
                    roster = [members[i] for i in self.rng.choice(len(members), size, False)]
                    tests = self.trials(people, roster, 3)
                    self.clips(f"{folder.name.title()}, 3 s", self.recogniser(roster), tests)

    def one_room(self):
        """One person has enrolled in an echoing room, where strangers talk too."""
        for index, person in enumerate(self.workload.members[:12]):
            room = index % len(self.rooms)
            there = replace(person, enrolment=[self.in_room(x, room, 40) for x in person.enrolment])
            tests = self.trials(self.workload.people, [person], 3, strangers=30)
            tests = [(name, self.in_room(x, room, 40)) for name, x in tests]
            self.clips("One enrolled, a shared room, 3 s", self.recogniser([there]), tests)

    def guests(self):
        people = self.workload.members
        for enrolled in (0, 4):
            strangers = people[4:24]
            samples, turns = conversation(people[:24], 600, self.rng)
            spoke = {name for name, _, _ in turns} & {person.name for person in strangers}
            overlap = Counter()
            for turn in events_in(self.recogniser(people[:enrolled]), samples, "turn"):
                for name, first, end in (each for each in turns if each[0] in spoke):
                    shared_s = min(end / RATE, turn["end"]) - max(first / RATE, turn["start"])
                    overlap[name, turn["guest"]] += max(0, shared_s)
            owners = {}
            for (name, label), _ in overlap.most_common():
                if label and label not in owners and name not in owners.values():
                    owners[label] = name
            right = sum(overlap[name, label] for label, name in owners.items()) / overlap.total()
            labels = {label for (_, label), seconds in overlap.items() if label and seconds > 0.5}
            self.notes.append(
                f"With {enrolled} enrolled, {len(spoke)} guests got {len(labels)} labels, and "
                f"{right:.0%} of their turns' time the right one."
            )

    def other_sounds(self):
        sounds, recogniser = read_noises(self.dev / "not-speech"), self.recogniser([])
        turns = [turn for x in sounds for turn in events_in(recogniser, x, "turn")]
        share = sum(t["end"] - t["start"] for t in turns) / sum(map(len, sounds)) * RATE
        self.notes.append(f"{share:.1%} of music and everyday sounds lies in turns.")

    def report(self):
        kinds = ("named", "misnamed", "strangers named")
        print("| |", *(f"{kind} |" for kind in kinds))
        for case in dict.fromkeys(case for case, kind in self.shares if kind == "named"):
            columns = (np.array(self.shares[case, kind]).T for kind in kinds)
            print(f"| {case} |", *(f"{100 * np.average(x, weights=w):.1f} |" for x, w in columns))
        print("\n| state | answers | mean confidence | right |")
        for (state, _), answers in sorted(self.stated.items()):
            *columns, weights = np.array(answers).T
            stated, right = 100 * np.average(columns, axis=1, weights=weights)
            print(f"| `{state}` | {len(answers)} | {stated:.1f} | {right:.1f} |")
        print("", *self.notes, sep="\n")

    def run(self):
        self.read_speech()
        self.one_room()
        self.alike_voices()
        self.other_sounds()
        if self.calibration.tells_guests:
            self.guests()
        self.report()


def from_speech(samples):
    return samples[max(0, (abs(samples) > abs(samples).max() / 10).argmax() - RATE // 10) :]


def events_in(recogniser, samples, kind):
    pipeline = Pipeline(recogniser)
    (stream := pipeline.open("talk")).feed(samples)
    return [event for event in pipeline.close(stream)[0] if event["type"] == kind]


if __name__ == "__main__":
    workload = Workload(Path(sys.argv[1]), Path())
    Experiment(load_engine(sys.argv[2], workload.model), workload).run()
