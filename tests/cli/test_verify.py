"""Is it this person?"""

import shutil
from dataclasses import asdict

import numpy as np

from spkd import Voices
from spkd.dsp import RATE
from tests import clips
from tests.command import run


def test_only_the_claimed_person_matches(enrolled, tmp_path):
    voices = ("John", "Linda", "Cori")
    files = [clips.write(tmp_path / f"{voice}.wav", clips.talk(voice)) for voice in voices]
    files.append(clips.write(tmp_path / "silence.wav", np.zeros(RATE)))
    john, linda, cori, silence = answers = run("verify", "JOHN", *files, "--json").objects
    assert [answer["match"] for answer in answers] == [True, False, False, False]
    assert john["name"] == "John" and john["confidence"] > 0.9
    assert john["score"] > 0 > max(linda["score"], cori["score"])
    assert (silence["state"], silence["score"]) == ("silence", None)
    assert {"file": str(files[0]), **asdict(*Voices().verify("John", files[0]))} == john
    verdicts = [line.split("\t")[2] for line in run("verify", "John", *files).out.splitlines()]
    assert verdicts == ["match", "no match", "no match", "no match: no speech"]


def test_the_answer_does_not_depend_on_who_else_is_enrolled(enrolled, tmp_path):
    file = clips.write(tmp_path / "John.wav", clips.talk("John", 1))
    shutil.copy(enrolled / "voices.db", tmp_path)
    (alone := Voices(tmp_path)).forget("Linda")
    assert Voices().verify("John", file) == alone.verify("John", file)


def test_a_claim_to_be_nobody_is_refused_and_the_help_warns(enrolled, tmp_path):
    file = clips.write(tmp_path / "John.wav", clips.talk("John", 1))
    assert 'did you mean "John"' in run("verify", "Jon", file).refusal
    assert "nobody is enrolled" in run("verify", "", file).refusal
    assert "no lock" in run("verify", "--help").out
