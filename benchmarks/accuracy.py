"""Naming, on speakers that the calibration has not heard: python -m benchmarks.accuracy DATA ENGINE

DATA holds speech/ and models/. The speakers are split in two, and each half is tested with a
calibration that was fitted to the other. The tables come out as Markdown.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.workload import Workload, conversation
from spkd.dsp import RATE, augment
from spkd.dsp.survey import survey
from spkd.lab import calibrate, shipped, trials
from spkd.lab.corpus import read_noises
from spkd.model_files.loading import load_engine
from spkd.tracking import Pipeline, Recogniser, Voice

ROSTER = 10
STRANGERS = 0.25  # the share that spkd expects, and so their weight where confidence is judged
CONFIDENCES = (0.5, 0.8, 0.9, 0.95, 0.99, 1.01)
rng = np.random.default_rng(0)
tally = defaultdict(list)


def halves(engine, people, speech):
    """Each half of the households, with a calibration from the other."""
    population, noises = shipped.background(speech)
    heard = trials.simulate(
        engine, engine.tune(population, noises), people, noises, lambda *_: None
    )
    half_of = {u.person: u.home % 2 for u in heard.utterances if u.home != trials.NOBODY}
    for half in (0, 1):
        kept = [i for i, person in enumerate(heard.person) if half_of.get(person) != half]
        voices, person, home = (
            [of[i] for i in kept] for of in (heard.voices, heard.person, heard.home)
        )
        recogniser = Recogniser(engine, None, voices, tuning=heard.recogniser.tuning)
        carry = recogniser.carrier(heard.recogniser)
        utterances = [
            replace(
                u,
                pieces=carry(u.pieces),
                glimpses=[(before, carry(row)) for before, row in u.glimpses],
                whole=list(map(carry, u.whole)),
            )
            for u in heard.utterances
            if half_of.get(u.person) != half
        ]
        calibration = calibrate.fit(trials.Trials(recogniser, voices, person, home, utterances))
        yield [people[i] for i in sorted(half_of) if half_of[i] == half], calibration


def conditions(speech):
    rooms, noises = (read_noises(speech / "dev" / folder) for folder in ("rooms", "noise"))

    def room(x):
        x = augment.convolve(x, (r := rooms[rng.integers(len(rooms))]) / np.linalg.norm(r))
        return augment.add_noise(
            x, augment.excerpt(noises[rng.integers(len(noises))], len(x), rng), 15
        )

    return {"clean": lambda x: x, "room": room, "phone": lambda x: augment.band_limit(x, 300, 3400)}


def voice(engine, name, audio):
    return Voice(name, engine.voiceprint(audio), sum(survey(x).speech_s for x in audio))


def count(case, truth, said, roster, weight=1):
    if truth in roster:
        tally[case, "named"].append((said == truth, weight))
    kind = "misnamed" if truth in roster else "strangers named"
    tally[case, kind].append((said not in (None, truth), weight))


def clips(case, recogniser, tests):
    answers = recogniser.identify([clip for _, clip in tests])
    members = np.mean([name in recogniser.names for name, _ in tests])
    for (name, _), answer in zip(tests, answers, strict=True):
        count(case, name, answer.speaker, recogniser.names)
        if answer.state in ("known", "unknown"):
            truth = name if name in recogniser.names else None
            band = np.digitize(answer.confidence, CONFIDENCES)
            weight = (1 - STRANGERS) / members if truth else STRANGERS / (1 - members)
            tally[answer.state, band].append((answer.confidence, answer.speaker == truth, weight))


def events_in(recogniser, samples, kind):
    pipeline = Pipeline(recogniser)
    (stream := pipeline.open("talk")).feed(samples)
    return [event for event in pipeline.close(stream)[0] if event["type"] == kind]


def live(case, recogniser, samples, turns):
    held = np.full(len(samples) // 160, None)
    for decision in events_in(recogniser, samples, "decision"):
        held[round(decision["t"] * 100) :] = decision["speaker"]
    for name, first, end in turns:
        for said, frames in Counter(held[first // 160 : end // 160]).items():
            count(case, name, said, recogniser.names, frames)


def guests(recogniser, members, strangers):
    samples, turns = conversation(members + strangers, 600, rng)
    overlap, names = Counter(), {person.name for person in strangers}
    for turn in events_in(recogniser, samples, "turn"):
        for name, first, end in (each for each in turns if each[0] in names):
            shared_s = min(end / RATE, turn["end"]) - max(first / RATE, turn["start"])
            overlap[name, turn["guest"]] += max(0, shared_s)
    owners = {}
    for (name, label), _ in overlap.most_common():
        if label and label not in owners and name not in owners.values():
            owners[label] = name
    right = sum(overlap[name, label] for label, name in owners.items()) / overlap.total()
    return right, len({label for _, label in overlap} - {None}) - len(strangers)


def main(workload, name):
    engine, speech = load_engine(name, workload.model), workload.data / "speech"
    degraded, labelled = conditions(speech), []
    for people, calibration in halves(engine, workload.people, speech):
        members = [person for person in people if person.enrolment]
        # The same room and microphone: the last 10 s of the enrolment are the tests.
        whole = {person.name: np.concatenate(person.enrolment) for person in members}
        held_back = [(n, x) for n, own in whole.items() for x in np.split(own[-10 * RATE :], 5)]
        short = [(p.name, x[: 2 * RATE]) for p in people for x in p.tests[:6]]
        tests = {case: [(n, harm(x)) for n, x in short] for case, harm in degraded.items()}
        for first in range(0, len(members) - ROSTER + 1, ROSTER):
            roster = members[first : first + ROSTER]
            others = [person for person in people if all(person is not each for each in roster)]
            voices = [voice(engine, p.name, [whole[p.name][: -10 * RATE]]) for p in roster]
            at_home = Recogniser(engine, calibration, voices)
            clips("2 s, where they enrolled", at_home, held_back)
            present = [replace(p, tests=[whole[p.name][-10 * RATE :]]) for p in members]
            live("live, where they enrolled", at_home, *conversation(present, 300, rng))
            recogniser = Recogniser(
                engine, calibration, [voice(engine, p.name, p.enrolment) for p in roster]
            )
            for case in degraded:
                clips(f"2 s, {case}", recogniser, tests[case])
            for case in ("clean", "room") * 4:
                visitors = [others[i] for i in rng.choice(len(others), 4, replace=False)]
                samples, turns = conversation(roster + visitors, 60, rng)
                live(f"live, {case}", recogniser, degraded[case](samples), turns)
            if calibration.tells_guests:
                labelled.append(guests(recogniser, roster[:2], others[-3:]))
    report(labelled)


def report(labelled):
    kinds = ("named", "misnamed", "strangers named")
    print("| |", *(f"{kind} |" for kind in kinds))
    for case in dict.fromkeys(case for case, kind in tally if kind == "named"):
        shares = (
            np.average(flags, weights=w) for flags, w in (np.array(tally[case, k]).T for k in kinds)
        )
        print(f"| {case} |", *(f"{100 * share:.1f} |" for share in shares))
    print("\n| state | answers | mean confidence | right |")
    for state, band in sorted(key for key in tally if key[0] in ("known", "unknown")):
        *columns, weights = np.array(tally[state, band]).T
        stated, right = 100 * np.average(columns, axis=1, weights=weights)
        print(f"| `{state}` | {len(tally[state, band])} | {stated:.1f} | {right:.1f} |")
    for right, extra in labelled:
        print(f"guests: {100 * right:.0f}% under the right label, {extra:+} labels")


if __name__ == "__main__":
    main(Workload(Path(sys.argv[1]), Path()), sys.argv[2])
