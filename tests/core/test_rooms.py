"""Real rooms: other sounds, alike voices, a television, short replies and many guests."""

import numpy as np
import pytest

from spkd.dsp import RATE, augment
from spkd.lab.corpus import read_noises, read_people, read_rooms
from spkd.tracking import Pipeline, has_two_voices
from spkd.waveform import read_audio
from tests import clips
from tests.core.driving import events, in_turn, of_type, over_television, quiet, trimmed


def seconds_in(turns):
    return sum(turn["end"] - turn["start"] for turn in turns)


def meeting(speech, name):
    [path] = (p for p in (speech / "meetings").glob(f"{name}.*") if p.suffix != ".rttm")
    return read_audio(path, RATE)


@pytest.fixture(scope="module")
def call(speech):
    """Two real callers, whose turns of 2 s overlap a little."""
    callers = [p for p in read_people(speech / "groups" / "calls", 8) if p.enrolment][:2]
    talk = [augment.levelled(np.concatenate(caller.enrolment)) for caller in callers]
    samples = np.zeros(24 * RATE, np.float32)
    for turn in range(12):
        said = talk[turn % 2][turn // 2 * 2 * RATE :][: 2 * RATE]
        samples[turn * RATE * 19 // 10 :][: len(said)] += said
    return samples


def test_strangers_in_the_only_members_room_get_no_name(bench, speech, people):
    named_s = total_s = 0
    for room, member in zip(read_rooms(speech / "rooms")[:2], people, strict=False):
        enrolment = [augment.convolve(x, room) for x in member.enrolment]
        recogniser = bench.knowing(bench.voice(f"{member.name} at home", enrolment))
        talk = in_turn([p.tests[0][: 4 * RATE] for p in people[10:22]], pause_s=0.4)
        turns = of_type("turn", events(recogniser, augment.convolve(talk, room)))
        named_s += seconds_in(turn for turn in turns if turn["speaker"])
        total_s += seconds_in(turns)
    assert total_s > 60
    assert named_s / total_s < 0.05


@pytest.mark.parametrize("group", ["calls", "children", "emotion", "studio"])
def test_strangers_who_are_like_the_members_get_no_name(bench, speech, group):
    people = read_people(speech / "groups" / group)
    members = [person for person in people if person.enrolment][:4]
    recogniser = bench.knowing(*(bench.voice(f"{group} {p.name}", p.enrolment) for p in members))
    strangers = [p for p in people if all(p is not member for member in members)]
    answers = recogniser.identify([x[: 3 * RATE] for p in strangers for x in p.tests[:2]])
    assert np.mean([bool(answer.speaker) for answer in answers]) < 0.08


def test_music_and_everyday_sounds_make_hardly_a_turn(bench, speech):
    sounds = read_noises(speech / "not-speech")
    turns = [turn for x in sounds for turn in of_type("turn", events(bench.knowing("John"), x))]
    assert seconds_in(turns) < 0.03 * sum(map(len, sounds)) / RATE
    assert not any(turn["speaker"] for turn in turns)


def test_breath_and_paper_are_one_short_turn_at_most(neural, speech):
    turns = of_type("turn", events(neural.knowing(), meeting(speech, "trn02")))
    assert len(turns) <= 1
    assert seconds_in(turns) < 2
    assert not any(turn["guest"] for turn in turns)


def test_two_strangers_on_a_real_call_are_two_guests(neural, call):
    turns = of_type("turn", events(neural.knowing(), call))
    assert {turn["guest"] for turn in turns} - {None} == {"guest-1", "guest-2"}


def test_a_real_call_cannot_be_enrolled(bench, call):
    assert has_two_voices(bench.knowing(), [call])


def test_nobody_alone_is_taken_for_two(bench, people):
    [joined] = (np.concatenate(person.tests) for person in people if person.name == "s1988")
    alone = people if bench.engine.name == "gmm" else people[:6]
    assert not has_two_voices(bench.knowing(), [joined])
    assert not any(has_two_voices(bench.knowing(), person.enrolment) for person in alone)


def test_a_command_is_named_over_a_television(neural, people):
    members = people[:4]
    recogniser = neural.knowing(*(neural.voice(p.name, p.enrolment) for p in members))
    commands = [
        (person.name, over_television(trimmed(x)[: 2 * RATE], people[10 + i].enrolment[0]))
        for person in members
        for i, x in enumerate(person.tests[:4])
    ]
    answers = recogniser.identify([samples for _, samples in commands])
    given = [(name, answer) for (name, _), answer in zip(commands, answers, strict=True)]
    assert all(answer.speaker in (name, None) for name, answer in given)
    assert np.mean([answer.speaker == name for name, answer in given]) >= 0.75
    assert np.median([answer.voices for answer in answers]) == 2


def test_a_word_in_front_is_not_credited_to_a_member_behind(neural, people):
    for member, stranger in zip(people[:4], people[10:], strict=False):
        behind = augment.levelled(trimmed(member.tests[0])[: 2 * RATE]) / 4
        word = augment.levelled(trimmed(stranger.tests[0])[: RATE * 7 // 10])
        recogniser = neural.knowing(neural.voice(member.name, member.enrolment))
        [answer] = recogniser.identify([np.concatenate([behind, quiet(0.3), word, quiet(0.5)])])
        assert (answer.speaker, answer.voices) == (None, 2)


def test_strangers_do_not_borrow_the_names_of_members_who_have_spoken(neural, speech):
    people = read_people(speech / "groups" / "studio")
    members = [person for person in people if person.enrolment][8:12]
    recogniser = neural.knowing(*(neural.voice(f"studio {p.name}", p.enrolment) for p in members))
    first = in_turn([np.concatenate(p.tests)[: 5 * RATE] for p in members], pause_s=1.2)
    others = [p for p in people if all(p is not member for member in members)]
    words = [trimmed(x)[: RATE * 6 // 5] for p in others for x in p.tests[:2]]
    turns = of_type("turn", events(recogniser, np.r_[first, in_turn(words, pause_s=1.2)]))
    assert np.mean([bool(t["speaker"]) for t in turns if t["start"] > len(first) / RATE]) < 0.04


def test_a_second_voice_late_in_a_long_enrolment_is_noticed(gmm):
    parts = [np.resize(clips.enrolment(voice), 62 * RATE) for voice in ("Linda", "John", "Linda")]
    assert has_two_voices(gmm.knowing(), [np.concatenate(parts)])


def test_a_reply_between_someones_sentences_is_not_theirs(neural, people):
    members, misnamed = people[:4], 0
    recogniser = neural.knowing(*(neural.voice(p.name, p.enrolment) for p in members))
    for a, b in ((a, b) for a in members for b in members if a is not b):
        first, last = (trimmed(trimmed(x)[: 3 * RATE]) for x in a.tests[:2])
        talk = in_turn([first, trimmed(b.tests[0])[: RATE // 2], last], pause_s=0.25)
        middle = len(first) / RATE + 0.5
        turns = of_type("turn", events(recogniser, talk))
        misnamed += any(t["start"] < middle < t["end"] and t["speaker"] == a.name for t in turns)
    assert misnamed <= 2


@pytest.mark.parametrize("enrolled", [0, 4])
def test_twenty_strangers_get_about_twenty_labels(neural, people, enrolled):
    recogniser = neural.knowing(*(neural.voice(p.name, p.enrolment) for p in people[:enrolled]))
    guests = [np.concatenate(person.enrolment) for person in people[10:30]]
    talk = in_turn([x[at * RATE :][: 3 * RATE] for at in (0, 10) for x in guests], pause_s=0.5)
    labels = {turn["guest"] for turn in of_type("turn", events(recogniser, talk))} - {None}
    assert 18 <= len(labels) <= 22


def test_a_label_is_not_used_again_when_a_run_resumes_or_the_engine_changes(neural, gmm):
    pipeline, labels = Pipeline(neural.knowing()), []
    for voice in ("Cori", "John"):
        stream = pipeline.open("room", run=7)
        stream.feed(clips.whole_turn(voice))
        labels += [turn["guest"] for turn in of_type("turn", pipeline.step())]
        pipeline.swap(gmm.knowing())
        pipeline.swap(neural.knowing())
        stream.feed(clips.whole_turn("Linda"))
        labels += [turn["guest"] for turn in of_type("turn", pipeline.close(stream)[0])]
    assert len(set(labels)) == 4
    assert labels == sorted(labels)


def test_identify_and_a_stream_give_one_answer(bench):
    recogniser = bench.knowing("Linda", "John")
    samples = over_television(trimmed(clips.talk("John", 1)), clips.enrolment("Cori"))
    pipeline = Pipeline(recogniser)
    stream = pipeline.open("room")
    for part in np.array_split(samples, 50):
        stream.feed(part)
        pipeline.step()
    live, [whole] = pipeline.close(stream)[1], recogniser.identify([samples])
    assert (live.speaker, live.voices) == (whole.speaker, whole.voices)
    assert live.candidates[0]["speaker"] == whole.candidates[0]["speaker"] == "John"
    assert live.confidence == pytest.approx(whole.confidence, abs=1e-3)


def test_a_turns_level_follows_the_gain(gmm):
    samples = np.concatenate([clips.talk("John", 1), quiet(0.1)])
    loud, soft = (of_type("turn", events(gmm.knowing(), samples * g))[0] for g in (1, 0.1))
    assert loud["level_db"] - soft["level_db"] == pytest.approx(20, abs=0.5)
    assert loud["level_db"] == pytest.approx(20 * np.log10(trimmed(samples).std()), abs=2)
