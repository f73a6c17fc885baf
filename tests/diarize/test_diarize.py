"""`spkd diarize` and `enroll --at`, as a user runs them."""

import itertools
import json
import os
import pty
import re
import shlex

import numpy as np
import pytest
import srt
from hypothesis import given, settings
from hypothesis import strategies as st

from spkd import Voices, demo
from spkd.diarize.sources import read_sources, split_channels
from spkd.dsp import FRAME_S, RATE
from tests.clips import sentences, talk, write
from tests.command import finish, run, start
from tests.recordings import encode

ORDER = ("Cori", "John", "Linda", "John", "Cori", "Linda")


def meeting(path, order=ORDER, first=0, gap_s=0.6, channels=None):
    """Write one sentence for each voice in `order`, and return (start, end, voice) for each."""
    audio, truth, at = np.zeros((60 * RATE, 2), np.float32), [], RATE // 2
    for index, voice in enumerate(order):
        said = sentences(voice)[first + order[:index].count(voice)]
        audio[at : at + len(said), channels[voice] if channels else 0] += said
        truth.append((at / RATE, (at + len(said)) / RATE, voice))
        at += len(said) + int(gap_s * RATE)
    write(path, audio[: at + 2 * RATE, : 2 if channels else 1])
    return truth


def label(turn):
    return turn["speaker"] or turn["guest"]


def heard(turns, truth):
    """For each true turn, the label that covers most of it."""

    def shared(turn, start, end):
        return min(end, turn["end"]) - max(start, turn["start"])

    return [label(max(turns, key=lambda turn: shared(turn, a, b))) for a, b, _ in truth]


def talking(turns, time):
    return {label(turn) for turn in turns if turn["start"] <= time < turn["end"]}


@pytest.fixture
def models(home, model, segmentation, monkeypatch):
    monkeypatch.setenv("SPKD_MODEL", str(model))
    monkeypatch.setenv("SPKD_SEGMENTATION", str(segmentation))


@pytest.fixture(params=["built in", "with models"])
def either(request, home):
    if request.param == "with models":
        request.getfixturevalue("models")


def test_a_voice_named_in_one_recording_labels_the_next_ones_transcript(either, tmp_path):
    truth = meeting(monday := tmp_path / "monday's.wav", ("Cori", "John") * 3)
    before = run("diarize", "--json", monday).objects
    assert heard(before, truth) == ["guest-1", "guest-2"] * 3

    summary = run("diarize", "--format", "summary", monday).out
    command = re.search("guest-1 talks at .* spkd (.*)", summary)[1].replace("NAME", "Cori")
    assert "Enrolled Cori" in run(*shlex.split(command)).out
    after = run("diarize", "--json", monday).objects
    assert [(t["start"], t["end"], label(t)) for t in after] == [
        (t["start"], t["end"], label(t).replace("guest-1", "Cori")) for t in before
    ]

    truth = meeting(tuesday := tmp_path / "tuesday.wav", ("Cori", "John", "Cori"), first=3)
    segments = [{"start": start, "end": end, "text": voice} for start, end, voice in truth]
    (transcript := tmp_path / "tuesday.json").write_text(json.dumps({"segments": segments}))
    subtitles = run("diarize", tuesday, "--transcript", transcript, "--format", "srt").out
    expected = ["Cori: Cori", "guest-2: John", "Cori: Cori"]
    assert [subtitle.content for subtitle in srt.parse(subtitles)] == expected


def test_people_on_separate_channels_are_both_named_while_they_overlap(enrolled, tmp_path):
    order, channels = ("Linda", "John") * 3, {"Linda": 0, "John": 1}
    truth = meeting(call := tmp_path / "call.wav", order, gap_s=-1, channels=channels)
    [result] = Voices().diarize(call)
    assert heard(result.turns, truth) == list(order)
    assert all(talking(result.turns, start + 0.4) == set(channels) for start, _, _ in truth[1:])
    assert "two people" in run("enroll", "Ada", call, "--at", truth[1][0] + 0.4).refusal
    [right] = Voices().diarize(call, channel=2)
    assert set(map(label, right.turns)) == {"John"}


def test_a_video_with_a_track_for_each_person_is_heard_a_track_at_a_time(enrolled, tmp_path):
    tracks = [(0, talk("Linda", 2))], [(2, talk("John", 2))]
    (video := tmp_path / "call.mkv").write_bytes(encode("matroska", "flac", *tracks, video_s=12))
    assert talking(run("diarize", "--json", video).objects, 3) == {"Linda", "John"}


def test_the_number_of_people_is_found(models, tmp_path):
    truth = meeting(path := tmp_path / "meeting.wav")
    [result] = Voices().diarize(path)
    assert heard(result.turns, truth) == [f"guest-{n}" for n in (1, 2, 3, 2, 1, 3)]
    assert len(result.guests()) == 3


def test_overlap_on_one_channel_is_marked_with_both_people(models, tmp_path):
    truth = meeting(path := tmp_path / "overlap.wav", ("Linda", "John") * 2, gap_s=-1.5)
    done = run("diarize", "--json", path)
    assert done.err == ""
    assert all(talking(done.objects, at + 0.7) == {"guest-1", "guest-2"} for at, _, _ in truth[1:])


def test_a_guest_keeps_one_label_over_the_files_of_a_command(models, tmp_path):
    meeting(first := tmp_path / "a.wav", ("Linda", "John") * 2)
    truth = meeting(second := tmp_path / "b.wav", ("Cori", "John") * 2, first=2)
    assert heard(Voices().diarize(first, second)[1].turns, truth) == ["guest-3", "guest-2"] * 2
    summary = run("diarize", "--format", "summary", first, second).out
    assert sorted(re.findall(r"%.* (guest.*)", summary)) == ["guest-1", "guest-2", "guest-3"]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_given_number_of_speakers_is_kept_to(home, tmp_path, count):
    meeting(path := tmp_path / "meeting.wav")
    turns = run("diarize", "--json", "--speakers", count, path).objects
    assert len(set(map(label, turns))) == count


def test_labels_hold_from_one_chunk_of_a_long_recording_to_the_next(home, tmp_path):
    cori, john = (np.concatenate(sentences(voice)[:3]) for voice in ("Cori", "John"))
    audio = np.zeros(160 * RATE, np.float32)
    for at, said in ((0, cori), (20, john), (116, cori), (140, john)):
        audio[at * RATE :][: len(said)] = said
    [result] = Voices().diarize(write(tmp_path / "long.wav", audio))
    found = [talking(result.turns, time) for time in (1, 21, 117, 121, 141)]
    assert found == [{f"guest-{n}"} for n in (1, 2, 1, 1, 2)]


@pytest.fixture(scope="module")
def diarizer(tmp_path_factory):
    voices = Voices(tmp_path_factory.mktemp("home"))
    voices.enroll("John", demo.sentences("John")[5])
    return voices.diarizer()


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(ORDER),
            st.integers(0, 4 * RATE),
            st.integers(1, 3 * RATE),
            st.booleans(),
        ),
        max_size=5,
    ),
    st.none() | st.integers(1, 4),
)
def test_turns_are_in_order_and_in_range_and_nobody_overlaps_themselves(diarizer, parts, count):
    audio = np.zeros((7 * RATE, 2), np.float32)
    for voice, at, length, channel in parts:
        said = sentences(voice)[0][:length]
        audio[at : at + len(said), int(channel)] += said
    result = diarizer.diarize(split_channels(audio), "mix", count)
    json.dumps(result.turns, allow_nan=False)
    assert all(0 <= turn["start"] < turn["end"] <= 7 for turn in result.turns)
    assert len(result.guests()) <= (count or np.inf)
    for one, later in itertools.combinations(result.turns, 2):
        assert one["start"] <= later["start"]
        assert not one["guest"] or one["guest"] != later["guest"] or one["end"] < later["start"]


def test_a_stranger_who_shares_a_members_cluster_does_not_get_the_name(models, tmp_path):
    Voices().enroll("John", demo.enrolment("John"))
    truth = meeting(path := tmp_path / "meeting.wav", ("John", "John", "Cori") * 2)
    [result] = Voices().diarize(path, speakers=1)
    assert heard(result.turns, truth) == ["John", "John", None] * 2

    Voices().forget("John")
    diarizer = Voices().diarizer()
    chunks = diarizer.chunks(read_sources(path), speakers=1)
    sure = diarizer.spans_at(chunks, diarizer.diarize_chunks(chunks, "", 1), truth[2][0] + 1)
    middles = [(span.start + span.end) / 2 * FRAME_S for span in sure]
    assert {who for a, b, who in truth for time in middles if a < time < b} == {"Cori"}


def test_enrolling_one_of_two_who_share_a_label_leaves_out_the_other(home, tmp_path):
    truth = meeting(path := tmp_path / "meeting.wav", ("Cori", "John") * 2)
    enrolment = Voices().enroll_at("John", path, truth[1][0] + 1, speakers=1)
    assert any("left out" in advice for advice in enrolment.advice)
    assert enrolment.added_s < sum(end - start for start, end, _ in truth[1::2])


def test_a_long_turn_is_not_named_for_the_half_that_is_a_members(diarizer):
    said = np.concatenate([sentences(v)[0][RATE // 4 : -RATE // 4] for v in ("John", "Linda")])
    [turn] = diarizer.diarize(split_channels(said[:, None]), "mix", 1).turns
    assert turn["speaker"] is None


def test_another_recordings_transcript_is_noticed(home, tmp_path):
    (path := tmp_path / "late.srt").write_text("1\n00:10:00,000 --> 00:10:02,000\nHello\n")
    done = run("diarize", demo.sentences("John")[0], "--transcript", path)
    assert "Nobody talks during 1 of the 1 cues" in done.err and "\nHello" in done.out


def test_a_stranger_gets_no_name_and_the_missing_models_are_mentioned_once(enrolled, tmp_path):
    truth = meeting(path := tmp_path / "meeting.wav", ("Cori", "John") * 3)
    done = run("diarize", "--json", path, path)
    assert heard(done.objects, truth) == ["guest-1", "John"] * 3
    assert {turn["speaker"] for turn in done.objects} == {None, "John"}
    assert done.err.count("spkd model pull") == 1


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(1),
        np.zeros(5 * RATE),
        np.full((RATE, 2), np.nan),
        sentences("John")[0][:5000] * 1e6,
    ],
    ids=["one sample", "silence", "not finite", "one loud syllable"],
)
def test_a_recording_with_next_to_nothing_in_it_is_no_failure(either, tmp_path, samples):
    done = run("diarize", "--json", write(tmp_path / "odd.wav", samples, subtype="FLOAT"))
    assert len(done.objects) <= 1 and (done.objects or "No speech" in done.err)


def test_progress_is_drawn_on_a_terminal_and_stays_out_of_the_results(home):
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as stderr:
        env = os.environ | {"TERM": "xterm"}
        done = finish(start("diarize", "--json", demo.sentences("John")[0], stderr=stderr, env=env))
        assert b"Listening" in shown.read(4096)
    assert set(map(label, done.objects)) == {"guest-1"}


def test_a_bad_file_does_not_stop_the_others(home, tmp_path):
    done = run("diarize", tmp_path / "missing.wav", demo.sentences("John")[0])
    assert done.status == 1 and "missing.wav" in done.err and done.out.endswith("\tguest-1\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("diarize CLIP CLIP --format srt", "one file"),
        ("diarize CLIP --transcript CLIP", "not a transcript|not UTF-8"),
        ("diarize CLIP --channel 2", "no channel 2"),
        ("enroll Ada CLIP --at 1:23", "nobody talks"),
        ("enroll Ada CLIP --at 1:75", "1:23"),
        ("enroll Ada CLIP CLIP --at 1", "one file"),
        ("enroll Ada - --at 1", "pipe"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(home, words, cause):
    clip = demo.sentences("John")[0]
    assert re.search(cause, run(*(clip if w == "CLIP" else w for w in words.split())).refusal)
    assert Voices().speakers() == []
