"""`spkd train` and `spkd model calibrate` make a working engine from any folder of speakers."""

import shutil

from spkd.lab.calibrate import calibrate
from spkd.tracking import Recogniser
from tests import clips
from tests.command import run


def test_a_model_of_ones_own_names_people_once_it_is_calibrated(
    speech, enrolled, tmp_path, monkeypatch
):
    for speaker in sorted((speech / "enroll").iterdir())[:24]:
        shutil.copytree(speaker, tmp_path / "speakers" / speaker.name)
    assert run("train", tmp_path / "speakers", "--output", tmp_path / "own.npz").status == 0
    monkeypatch.setenv("SPKD_MODEL", str(tmp_path / "own.npz"))
    clip = clips.write(tmp_path / "clip.wav", clips.talk("John", 6))
    assert run("identify", "--json", clip).objects[0]["speaker"] is None
    for speaker in sorted((speech / "enroll").iterdir())[24:40]:
        shutil.copytree(speaker, tmp_path / "others" / speaker.name)
    assert run("model", "calibrate", tmp_path / "others").status == 0
    assert run("identify", "--json", clip).objects[0]["speaker"] == "John"


def test_too_few_speakers_are_refused(home, tmp_path):
    for voice in ("Linda", "John"):
        clips.write(tmp_path / "few" / voice / "talk.wav", clips.enrolment(voice))
    assert "at least 20" in run("train", tmp_path / "few", "--output", tmp_path / "m.npz").refusal
    assert "needs 12" in run("model", "calibrate", tmp_path / "few").refusal
    assert not (tmp_path / "m.npz").exists()


def test_a_users_own_calibration_of_the_network_keeps_strangers_out(speech, neural, tmp_path):
    for speaker in sorted((speech / "enroll").iterdir())[:13]:
        shutil.copytree(speaker, tmp_path / speaker.name)
    calibration = calibrate(neural.engine, tmp_path)
    recogniser = Recogniser(
        neural.engine, calibration, [neural.voice("Linda"), neural.voice("John")]
    )
    john, cori = recogniser.identify([clips.talk("John"), clips.talk("Cori")])
    assert (john.speaker, cori.state) == ("John", "unknown")
