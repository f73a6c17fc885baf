"""Enrolment refuses only what would spoil a voice, and gives advice on anything else."""

import os
import shutil
import unicodedata

import numpy as np
import pytest

from spkd import Voices, demo
from spkd.dsp import RATE
from spkd.voices import checks
from spkd.voices.records import Recording
from spkd.voices.voiceprints import recogniser_of
from spkd.waveform import read_audio
from tests import clips
from tests.command import run


def enroll(name, samples, folder, **options):
    return run("enroll", name, clips.write(folder / "memo.wav", samples, **options))


def roster():
    return {s["name"]: s["additions"] for s in run("speakers", "list", "--json").objects}


def with_noise(samples, snr_db):
    noise = np.random.default_rng(0).standard_normal(len(samples))
    return (samples + noise * samples.std() * 10 ** (-snr_db / 20)) / 2


def test_good_audio_gets_no_advice(enrolled):
    done = run("enroll", "Cori", demo.enrolment("Cori"))
    assert done.status == 0 and "Enrolled Cori" in done.out and "advice" not in done.err


@pytest.mark.parametrize(
    "make",
    [
        lambda path: path.touch(),
        lambda path: path.write_text("not a recording"),
        lambda path: None,
        lambda path: clips.write(path, np.zeros(0)),
        lambda path: clips.write(path, clips.talk("John")[RATE : RATE + 160]),
        lambda path: clips.write(path, np.zeros(10 * RATE)),
        lambda path: clips.write(path, np.random.default_rng(0).normal(0, 0.1, 10 * RATE)),
        lambda path: clips.write(path, clips.talk("John")[:RATE]),
    ],
    ids=["empty", "text", "missing", "no samples", "10 ms", "zeros", "hiss", "one second"],
)
def test_too_little_speech_is_refused_naming_the_file(home, tmp_path, make):
    make(tmp_path / "memo.wav")
    assert "memo.wav" in run("enroll", "Ada", tmp_path / "memo.wav").refusal
    assert not list(home.iterdir())


def test_short_files_count_together(home, tmp_path):
    words = np.split(clips.enrolment("John")[: 8 * RATE], 8)
    files = [clips.write(tmp_path / f"{i}.wav", word) for i, word in enumerate(words)]
    silence = clips.write(tmp_path / "silence.wav", np.zeros(RATE))
    done = run("enroll", "John", *files, silence)
    assert done.status == 0 and "silence.wav: no speech" in done.err


@pytest.mark.parametrize("voices", [("Linda", "John"), ("John", "Cori")], ids="+".join)
def test_two_voices_are_refused(home, tmp_path, voices):
    assert (
        "memo.wav: there are two voices"
        in enroll("Ada", clips.taking_turns(*voices), tmp_path).refusal
    )
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda x: x / 300, "memo.wav: too quiet"),
        (lambda x: np.clip(x * 8, -1, 1), "memo.wav: clipped"),
        (lambda x: np.clip(x * 8, -1, 1) / 4, "memo.wav: clipped"),
        (lambda x: with_noise(x, 5), "memo.wav: too noisy"),
        (lambda x: x[: 5 * RATE], "too short"),
    ],
)
def test_a_poor_recording_is_enrolled_with_advice(home, tmp_path, spoil, says):
    done = enroll("John", spoil(clips.enrolment("John")), tmp_path, subtype="FLOAT")
    assert done.status == 0 and says in done.err and done.err.count("advice") == 1
    assert roster() == {"John": 1}


def test_an_enrolled_voice_under_another_name_is_pointed_out(enrolled, tmp_path):
    done = enroll("Jack", clips.talk("John", 5), tmp_path)
    assert done.status == 0 and "sounds like John" in done.err


def test_someone_elses_audio_is_pointed_out_and_can_be_undone(enrolled, tmp_path):
    clip = demo.sentences("Linda")[0]
    before = run("identify", "--json", clip).objects
    done = enroll("Linda", clips.talk("Cori", 5), tmp_path)
    assert done.status == 0 and "does not sound like the earlier audio of Linda" in done.err
    (advice,) = (line for line in done.err.splitlines() if "advice:" in line)
    assert "spkd" not in advice and "spkd speakers undo Linda" in done.err  # The page shows advice.
    assert run("identify", "--json", clip).objects != before
    assert run("speakers", "undo", "linda").status == 0
    assert run("identify", "--json", clip).objects == before


def test_undoing_the_only_addition_removes_the_speaker(enrolled):
    assert "no longer enrolled" in run("speakers", "undo", "John").out
    assert roster() == {"Linda": 1}


def test_audio_from_another_microphone_improves_a_voice(enrolled, tmp_path):
    def muffled(samples):
        return np.convolve(samples, np.hanning(15) / 7, "same")

    clip = clips.write(tmp_path / "heard.wav", muffled(clips.sentences("John")[5]))
    (before,) = Voices().identify(clip)
    assert "Added" in enroll("John", muffled(clips.talk("John", 5)), tmp_path).out
    (after,) = Voices().identify(clip)
    assert after.speaker == "John" and after.candidates[0]["score"] > before.candidates[0]["score"]


def test_the_same_audio_is_stored_once(enrolled):
    assert "already" in run("enroll", "John", demo.enrolment("John")).out
    assert roster()["John"] == 1


def test_one_recording_is_not_stored_under_two_names(enrolled):
    refusal = run("enroll", "Jack", demo.sentences("John")[0], demo.enrolment("John")).refusal
    assert f"{demo.enrolment('John').name}: this is enrolled as John" in refusal
    assert roster() == {"John": 1, "Linda": 1}


def test_case_and_unicode_form_make_no_second_person(home):
    first, second, *_ = demo.sentences("Linda")
    run("enroll", "Zoë", first)
    run("enroll", unicodedata.normalize("NFD", "ZOË"), second)
    assert roster() == {"Zoë": 2}


def test_a_long_file_gives_its_beginning(home, monkeypatch):
    monkeypatch.setattr("spkd.voices.files.MAX_ADDITION_S", 6)
    done = run("enroll", "John", demo.enrolment("John"))
    assert done.status == 0 and "only the first" in done.err
    assert Voices().speaker("John").speech_s <= 6


def test_stray_files_do_not_stop_a_folder(home, tmp_path):
    for name in ("John", "Linda"):
        (tmp_path / name / "monday").mkdir(parents=True)
        shutil.copy(demo.enrolment(name), tmp_path / name / "monday" / "MEMO.OPUS")
    for stray in (
        ".DS_Store",
        "README",
        "John/.DS_Store",
        "John/._a.wav",
        "John/notes.txt",
        "docs/a.md",
        ".git/x",
    ):
        (tmp_path / stray).parent.mkdir(exist_ok=True)
        (tmp_path / stray).write_text("not audio")
    os.mkfifo(tmp_path / "John" / "pipe")
    (tmp_path / "John" / "loop").symlink_to(tmp_path / "John")
    done = run("enroll", "--folder", tmp_path)
    assert done.status == 0 and "notes.txt" in done.err
    assert roster() == {"John": 1, "Linda": 1}


def test_one_refusal_in_a_folder_fails_the_command_but_not_the_others(home, tmp_path):
    clips.write(tmp_path / "Ada" / "memo.wav", np.zeros(RATE))
    clips.write(tmp_path / "Jack" / "memo.wav", clips.enrolment("John"))
    clips.write(tmp_path / "John" / "memo.wav", clips.talk("John", 5))
    done = run("enroll", "--folder", tmp_path)
    assert done.status == 1 and "Ada is not enrolled" in done.err and "sounds like Jack" in done.err
    assert roster() == {"Jack": 1, "John": 1}


@pytest.mark.parametrize(
    "words",
    [[], ["Ada"], ["Ada", "a.wav", "--mic"], ["Ada", "--folder", "."], ["--stream", "hall"]],
)
def test_exactly_one_source_is_needed(home, words):
    assert "Give NAME" in run("enroll", *words).refusal


def test_real_speakers_are_seldom_advised_and_never_refused(home, speech):
    judge = recogniser_of([], Voices().settings)
    files = sorted(speech.glob("enroll/*/*"))[::5]
    reviews = [
        checks.review([Recording.of(read_audio(f, RATE), f.name)], None, judge) for f in files
    ]
    assert sum(bool(review.advice) for review in reviews) <= 1


def test_a_long_enrolment_has_no_pull_over_a_short_one(home, speech):
    voices = Voices()
    long, short = (folder.name for folder in sorted((speech / "enroll").iterdir())[:2])
    voices.enroll(long, speech / "enroll" / long, speech / "test" / long)
    (file,) = (speech / "enroll" / short).iterdir()
    audio = read_audio(file, RATE)
    voices.enroll_samples(short, audio[: 10 * RATE], RATE)
    assert voices.speaker(long).speech_s > 6 * voices.speaker(short).speech_s
    answers = voices.recogniser().identify(np.array_split(audio[10 * RATE :], 4))
    assert [answer.speaker for answer in answers] == [short] * 4
