"""Files of every ordinary kind, from the command line to the answer."""

import csv
import io
import itertools
import re
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soxr

from spkd import Voices, demo
from spkd.dsp import RATE
from spkd.offline.batch import FileBatch, stream_names
from tests import clips, recordings
from tests.command import finish, run, start


def encode(path, samples, container, codec):
    path.write_bytes(recordings.encode(container, codec, [(0, samples)]))


def resampled(path, samples, rate, **options):
    clips.write(path, soxr.resample(samples, RATE, rate), rate, **options)


def on_one_channel(samples, channel, channels):
    return np.eye(channels)[channel] * samples[:, None]


ORDINARY = {
    "float.wav": lambda path, x: clips.write(path, x, subtype="FLOAT"),
    "24-bit.wav": lambda path, x: resampled(path, x, 44100, subtype="PCM_24"),
    "mu-law.wav": lambda path, x: resampled(path, x, 8000, subtype="ULAW"),
    "studio.flac": lambda path, x: resampled(path, x, 192000),
    "song.mp3": lambda path, x: resampled(path, x, 44100),
    "vorbis.ogg": clips.write,
    "memo.m4a": lambda path, x: encode(path, x, "ipod", "aac"),
    "browser.webm": lambda path, x: encode(path, x, "webm", "libopus"),
    "UPPER.WAV": clips.write,
    "really-flac.mp3": lambda path, x: clips.write(path, x, format="FLAC"),
    "no extension": lambda path, x: clips.write(path, x, format="WAV"),
    "http:name.wav": clips.write,
    "right-only.wav": lambda path, x: clips.write(path, on_one_channel(x, 1, 2)),
    "one-of-eight.wav": lambda path, x: clips.write(path, on_one_channel(x, 3, 8)),
    "opposed.wav": lambda path, x: clips.write(path, np.stack([x, -x], 1)),
    "offset.wav": lambda path, x: clips.write(path, x / 4 + 0.5),
    "very-quiet.wav": lambda path, x: clips.write(path, x / 300),
}


@pytest.fixture
def meeting(tmp_path):
    return clips.write(tmp_path / "meeting.wav", clips.taking_turns("Linda", "John", rounds=2))


def heard(*files):
    return [answer["speaker"] for answer in run("identify", "--json", *files).objects]


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_gives_the_name_that_a_clean_one_does(enrolled, tmp_path, name):
    ORDINARY[name](tmp_path / name, clips.talk("John", 2) * np.float32(0.9))
    assert heard(tmp_path / name) == ["John"]


@pytest.mark.parametrize(
    "name", ["mu-law.wav", "memo.m4a", "right-only.wav", "offset.wav", "very-quiet.wav"]
)
def test_an_ordinary_file_enrols_as_a_clean_one_does(enrolled, tmp_path, name):
    ORDINARY[name](tmp_path / name, clips.enrolment("Cori") * np.float32(0.9))
    assert run("enroll", "Cori", tmp_path / name).status == 0
    assert heard(clips.write(tmp_path / "clean.wav", clips.talk("Cori"))) == ["Cori"]


def test_a_voice_enrolled_at_48_khz_is_known_at_8(enrolled, tmp_path):
    resampled(tmp_path / "studio.wav", clips.enrolment("Cori") * 0.9, 48000)
    resampled(tmp_path / "phone.wav", clips.talk("Cori") * 0.9, 8000)
    run("enroll", "Cori", tmp_path / "studio.wav")
    assert heard(tmp_path / "phone.wav") == ["Cori"]


def test_a_piped_wav_of_unknown_length_is_heard(enrolled, tmp_path):
    data = bytearray(clips.write(tmp_path / "a.wav", clips.talk("John", 2)).read_bytes())
    data[4:8] = data[40:44] = b"\xff" * 4
    process = start("identify", "-", stdin=subprocess.PIPE, text=False)
    assert process.communicate(data)[0].endswith(b"\tJohn\n")


def test_a_channel_can_be_picked(enrolled, tmp_path):
    both = np.stack([clips.enrolment(voice)[: 6 * RATE] for voice in ("John", "Linda")], axis=1)
    assert heard("--channel", 2, clips.write(tmp_path / "call.wav", both)) == ["Linda"]


def test_answers_come_in_order_whatever_the_lengths(enrolled):
    files = [demo.enrolment("John"), *[demo.sentences("Linda")[0]] * 34, demo.enrolment("Cori")]
    answers = run("identify", "--json", *files).objects
    assert [answer["file"] for answer in answers] == list(map(str, files))
    assert [answer["speaker"] for answer in answers] == ["John", *["Linda"] * 34, None]
    assert {"file", "state", "speaker", "confidence", "candidates"} <= answers[0].keys()


def test_a_bad_file_is_reported_and_the_others_are_answered(enrolled, tmp_path):
    done = run("identify", demo.enrolment("John"), tmp_path / "gone.wav", demo.enrolment("Linda"))
    assert "gone.wav" in done.refusal
    assert [line.split("\t")[-1] for line in done.out.splitlines()] == ["John", "Linda"]


@pytest.mark.parametrize("kind", recordings.TWO_SPEAKERS)
def test_both_speakers_of_an_awkward_file_are_labelled_at_a_players_times(enrolled, tmp_path, kind):
    linda, john = (clips.enrolment(voice)[: 8 * RATE] for voice in ("Linda", "John"))
    data, *starts_s = recordings.TWO_SPEAKERS[kind](linda, john)
    (tmp_path / "talk").write_bytes(data)
    turns = [e for e in run("label", "--json", tmp_path / "talk").objects if e["type"] == "turn"]
    firsts = [next(t["start"] for t in turns if t["speaker"] == name) for name in ("Linda", "John")]
    assert firsts == pytest.approx(starts_s, abs=2)


@pytest.mark.parametrize(
    ("command", "result"),
    [(["identify"], "John"), (["label"], "John"), (["enroll", "Cori"], "Cori")],
)
def test_a_damaged_file_is_used_and_the_command_fails_saying_how_much_was_lost(
    enrolled, tmp_path, command, result
):
    data = recordings.encode("flac", "flac", [(0, clips.enrolment(result)[: 20 * RATE])], rate=RATE)
    (tmp_path / "memo.flac").write_bytes(recordings.zeroed(data, 0.4, 0.5))
    done = run(*command, tmp_path / "memo.flac")
    assert (done.status, result in done.out) == (1, True)
    assert re.search(r"memo\.flac is damaged.* [12]\.\d s could not be decoded", done.err)


def test_an_extra_track_of_unknown_codec_is_mentioned_but_is_no_failure(enrolled, tmp_path):
    data = recordings.encode("mp4", "alac", *[[(0, clips.talk("John"))]] * 2, rate=RATE)
    (tmp_path / "video.mp4").write_bytes(b"zzzz".join(data.rsplit(b"alac", 2)))
    done = run("identify", tmp_path / "video.mp4")
    assert (done.status, "John" in done.out, "track 2" in done.err) == (0, True, True)


def test_with_nobody_enrolled_everyone_is_unknown(home):
    done = run("identify", "--json", demo.enrolment("John"))
    assert done.objects[0]["state"] == "unknown" and "Nobody is enrolled" in done.err


def test_label_prints_the_events_that_a_daemon_would(enrolled, meeting):
    events = run("label", "--json", meeting).objects
    assert all(e["v"] == 1 and e["stream"] == "meeting" and e["time"] > 0 for e in events)
    first, last = (e for e in events if e["type"] == "stream")
    assert (first["state"], last["state"], "epoch" in first) == ("started", "ended", True)
    decisions = [e for e in events if e["type"] == "decision"]
    assert [e["seq"] for e in decisions] == list(range(1, len(decisions) + 1))
    turns = (e["speaker"] for e in events if e["type"] == "turn" and e["speaker"])
    assert [name for name, _ in itertools.groupby(turns)] == ["Linda", "John"] * 2


def test_a_file_is_labelled_the_same_alone_and_among_others(enrolled, meeting):
    def decisions(*files):
        events = (e for e in Voices().label(*files) if e["stream"] == "meeting")
        return [(e["t"], e["state"], e["speaker"]) for e in events if e["type"] == "decision"]

    assert decisions(meeting) == decisions(
        *demo.sentences("Cori"), meeting, *demo.sentences("John")
    )


def test_turns_and_talk_time_come_in_every_format(enrolled, meeting):
    rows = csv.DictReader(io.StringIO(run("label", "--format", "csv", meeting).out))
    assert {row["speaker"] for row in rows if row["state"] == "known"} == {"Linda", "John"}
    assert run("label", "--format", "rttm", meeting).out.startswith("SPEAKER meeting 1 ")
    assert "<v Linda>" in run("label", "--format", "vtt", meeting).out
    assert "John" in run("label", "--format", "summary", meeting).out
    assert "\tLinda\n" in run("label", meeting).out
    assert "one file" in run("label", "--format", "vtt", meeting, meeting).refusal


def test_stream_names_are_valid_and_unique():
    files = ["a/x.wav", "b/x.wav", "x-2.wav", "x.mp3", "c++ #1.wav", *["y" * 99] * 2]
    names = ["x", "x-3", "x-2", "x-4", "c__ _1", "y" * 64, "y" * 62 + "-2"]
    assert stream_names([Path(file) for file in files]) == names


def test_a_long_file_takes_no_more_memory_and_shows_progress(enrolled, tmp_path, monkeypatch):
    monkeypatch.setattr("spkd.offline.batch._STEP_S", 8)
    recogniser, peaks = Voices().recogniser(), []
    for seconds in (20, 100):
        path = clips.write(tmp_path / "talk.wav", np.resize(clips.talk("John"), seconds * RATE))
        shares = []
        batch = FileBatch([path], progress=lambda done, _, shares=shares: shares.append(done))
        tracemalloc.start()
        assert sum(1 for _ in batch.label(recogniser)) > seconds
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
    assert shares == sorted(set(shares)) and len(shares) > 10 and shares[-1] == 1


def test_a_file_past_the_limit_is_refused_after_its_first_step(enrolled, monkeypatch):
    monkeypatch.setattr("spkd.offline.batch._STEP_S", 2)
    monkeypatch.setattr("spkd.offline.batch.MAX_FILE_HOURS", 10 / 3600)
    done = run("label", demo.enrolment("John"))
    assert "is longer than" in done.refusal
    assert max(float(line.split("\t")[1]) for line in done.out.splitlines()) <= 2


def test_a_closed_pipe_ends_quietly(enrolled, meeting):
    process = start("label", "--json", meeting)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 141)


def test_ctrl_c_ends_quietly(enrolled, meeting):
    process = start("label", "--json", *[meeting] * 200)
    process.stdout.readline()
    process.send_signal(2)
    done = finish(process)
    assert (done.status, done.err) == (130, "")
