"""Who is named, and who is not, in the cases where other products have gone wrong."""

import json
from itertools import groupby, pairwise

import numpy as np
import pytest

from spkd.dsp import RATE
from spkd.dsp.augment import band_limit
from spkd.lab.corpus import read_noises
from spkd.tracking import Pipeline, has_two_voices
from tests import clips
from tests.core.driving import events, held, names, of_type, quiet, trimmed


def said(voice, index=0):
    return trimmed(clips.sentences(voice)[index])


def seconds(*parts):
    return sum(map(len, parts)) / RATE


@pytest.mark.parametrize("roster", [("Linda", "John"), ("Linda",), ("John",), ()])
def test_a_stranger_is_unknown_however_few_are_enrolled(bench, roster):
    recogniser = bench.knowing(*roster)
    assert recogniser.identify([clips.talk("Cori")])[0].state == "unknown"
    assert not names(events(recogniser, clips.talk("Cori", 6)))


def test_a_long_enrolment_has_no_pull_over_a_short_one(bench, people):
    """Strangers lean to either about as often, and the short one's speech is never the other's."""
    leaning = []
    for long, short in zip(people[:8], people[8:16], strict=True):
        recogniser = bench.knowing(
            bench.voice("long " + long.name, long.enrolment + long.tests),
            bench.voice("short " + short.name, [np.concatenate(short.enrolment)[: 10 * RATE]]),
        )
        given = {answer.speaker for answer in recogniser.identify(short.tests[:3])}
        assert given <= {None, "short " + short.name}
        strangers = recogniser.identify([person.tests[0][: 2 * RATE] for person in people[16:28]])
        leaning += [answer.candidates[0]["speaker"].startswith("long") for answer in strangers]
    assert np.mean(leaning) < 0.65


@pytest.mark.parametrize("length_s", [0.1, 0.3, 0.6])
@pytest.mark.parametrize("voice", ["John", "Cori"])
def test_a_short_reply_is_not_given_to_whoever_spoke_before(bench, voice, length_s):
    before = [said("Linda"), quiet(0.6)]
    reply = said(voice)[: int(length_s * RATE)]
    found = events(bench.knowing("Linda", "John"), np.concatenate([*before, reply, quiet(2)]))
    json.dumps(found, allow_nan=False)
    assert names(found, before=seconds(*before)) == {"Linda"}
    assert names(found, after=seconds(*before)) <= {voice}
    assert all(
        t["end"] < seconds(*before) for t in of_type("turn", found) if t["speaker"] == "Linda"
    )


def test_a_pause_for_breath_keeps_the_name_and_the_turn(bench):
    first = said("John")
    found = events(
        bench.knowing("Linda", "John"), np.concatenate([first, quiet(0.3), said("John", 1)])
    )
    assert {held(found, seconds(first) + t)["speaker"] for t in np.arange(0, 1, 0.1)} == {"John"}
    assert [turn["speaker"] for turn in of_type("turn", found)] == ["John"]


@pytest.mark.parametrize("following", ["John", "Cori"])
def test_a_name_does_not_linger_though_no_pause_parts_the_turns(bench, following):
    first = said("Linda")
    found = events(bench.knowing("Linda", "John"), np.concatenate([first, said(following)]))
    assert "Linda" not in names(found, after=seconds(first) + 1)
    turns = of_type("turn", found)
    hers = [turn for turn in turns if turn["speaker"] == "Linda"]
    assert hers[-1]["end"] == pytest.approx(seconds(first), abs=0.5)
    assert turns[-1]["speaker"] == {"John": "John"}.get(following)


def test_silence_and_music_get_no_name_and_the_speech_after_them_does(bench, speech):
    music = max(read_noises(speech / "not-speech"), key=len)[: 30 * RATE]
    before = [np.zeros(30 * RATE, np.float32), music, quiet(0.5)]
    found = events(bench.knowing("Linda", "John"), np.concatenate([*before, clips.talk("John")]))
    assert not names(found, before=seconds(*before))
    assert names(found) == {"John"}


def test_a_shared_telephone_line_is_not_a_shared_voice(bench):
    def phoned(samples):
        return band_limit(samples, 300, 3400)

    recogniser = bench.knowing(bench.voice("Linda by phone", [phoned(clips.enrolment("Linda"))]))
    linda, cori = recogniser.identify([phoned(clips.talk(voice)) for voice in ("Linda", "Cori")])
    assert (linda.speaker, cori.speaker) == ("Linda by phone", None)


def test_real_strangers_on_the_members_telephone_line_are_not_named(bench, people):
    def phoned(recordings):
        return [band_limit(samples, 300, 3400) for samples in recordings]

    voices = [bench.voice(f"{p.name} by phone", phoned(p.enrolment)) for p in people[:3]]
    calls = phoned(test[: 3 * RATE] for person in people[3:43] for test in person.tests[:1])
    assert sum(bool(answer.speaker) for answer in bench.knowing(*voices).identify(calls)) <= 1


def test_a_stream_that_ends_in_mid_speech_gives_its_last_turn(bench):
    [turn] = of_type("turn", events(bench.knowing("John"), said("John")[: 2 * RATE]))
    assert (turn["speaker"], turn["end"]) == ("John", pytest.approx(2, abs=0.3))


def test_strangers_keep_their_guest_labels(neural):
    turns = [said(voice, i) for i in range(3) for voice in ("Cori", "John", "Linda")]
    pipeline = Pipeline(neural.knowing("Linda"))
    stream = pipeline.open("room")
    stream.feed(np.concatenate([part for turn in turns for part in (turn, quiet(1.2))]))
    labels = [turn["speaker"] or turn["guest"] for turn in of_type("turn", pipeline.step())]
    assert [label for label, _ in groupby(labels)] == ["guest-1", "guest-2", "Linda"] * 3
    [answer] = neural.knowing("Cori", "John").identify([stream.guest_audio("guest-2")])
    assert answer.speaker == "John"


def test_two_voices_in_an_enrolment_are_noticed(bench):
    assert has_two_voices(bench.knowing(), [clips.taking_turns("Linda", "John")])
    assert not has_two_voices(bench.knowing(), [clips.enrolment("Linda"), clips.talk("Linda")])


def test_real_pairs_are_mostly_noticed_and_real_people_never_refused(gmm, people):
    alone = [np.concatenate(person.enrolment)[: 20 * RATE] for person in people[:30]]
    pairs = [
        np.concatenate([x[first * RATE :][: 4 * RATE] for first in (0, 4, 8) for x in pair])
        for pair in pairwise(alone)
    ]
    assert not any(has_two_voices(gmm.knowing(), [samples]) for samples in alone)
    assert np.mean([has_two_voices(gmm.knowing(), [samples]) for samples in pairs]) > 0.7


def test_one_voice_that_repeats_itself_is_not_taken_for_two(bench):
    rng = np.random.default_rng(0)
    for _ in range({"gmm": 20, "neural": 2}[bench.engine.name]):
        again = np.resize(clips.enrolment("Cori"), rng.integers(22, 40) * RATE)
        assert not has_two_voices(bench.knowing(), [again[rng.integers(RATE) :]])


def test_real_people_are_named_and_real_strangers_are_not(bench, people):
    members, strangers = people[:6], people[6:24]
    recogniser = bench.knowing(*(bench.voice(p.name, p.enrolment) for p in members))
    given = [
        (person.name, answer.speaker)
        for person in members + strangers
        for answer in recogniser.identify([test[: 4 * RATE] for test in person.tests[:4]])
    ]
    named = sum(truth == name for truth, name in given) / (4 * len(members))
    assert named > {"gmm": 0.4, "neural": 0.8}[bench.engine.name]
    assert sum(name not in (None, truth) for truth, name in given) <= 3
