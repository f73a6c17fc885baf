"""`spkd evaluate`"""

import base64
import json
import re
import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from spkd.dsp import RATE
from tests import clips
from tests.command import run

QUICK = "--engine", "lpcc-mahalanobis", "--length", 2, "--tests", 3
MARKUP = "<img src=x onerror=f()> $x^$ & 声"


@pytest.fixture
def folders(tmp_path, home):
    """Linda and John enrol, and Cori is a stranger."""
    for name in ("Linda", "John"):
        clips.write(tmp_path / "enroll" / name / "a.wav", clips.enrolment(name))
    for name in ("Linda", "John", "Cori"):
        clips.write(tmp_path / "test" / name / "b.wav", clips.talk(name, 6))
    return tmp_path


def evaluate(*words):
    setup, *rest = run("evaluate", "--json", *words).objects
    return setup, rest


def test_every_engine_length_and_condition_gets_a_row(folders):
    options = "--engine", "gmm", "--length", 1, "--snr", -5, "--echo", 0.3, "--phone"
    outcome = run("evaluate", folders, *QUICK, *options, "--output", folders / "out.json")
    setup, *results = json.loads((folders / "out.json").read_text())
    assert (setup["enrolled"], setup["strangers"]) == (["John", "Linda"], ["Cori"])
    assert len({(r["engine"], r["length_s"], r["condition"]) for r in results}) == 2 * 2 * 4
    assert len(outcome.out.splitlines()) == 3 + len(results)
    clean, noisy = results[:2]
    accuracy = clean["accuracy"]
    assert accuracy["trials"] == 6
    assert 0.4 < accuracy["low"] < 0.8 < accuracy["value"] <= accuracy["high"] <= 1
    assert clean["strangers_named"]["trials"] == 9
    assert noisy["snr_db"] == -5
    assert noisy["equal_error"]["value"] > clean["equal_error"]["value"]


def test_a_seed_repeats_a_figure_whatever_else_is_asked_for(folders):
    words = folders / "enroll", "--test", folders / "test", *QUICK, "--tests", 5, "--snr", 3
    alone = evaluate(*words)[1][-1]
    assert evaluate(*words, "--snr", 20)[1][-1] == alone
    assert evaluate(*words, "--seed", 1)[1][-1] != alone


def test_the_enrolled_voices_are_tested_and_left_alone(enrolled):
    def files():
        return {path: path.read_bytes() for path in enrolled.rglob("*") if path.is_file()}

    before = files()
    setup, results = evaluate(*QUICK)
    assert setup["enrolled"] == ["John", "Linda"]
    assert [r["condition"] for r in results] == [
        "clean",
        "white 20 dB",
        "white 10 dB",
        "white 0 dB",
    ]
    assert results[0]["accuracy"]["value"] == 1
    assert files() == before


def test_enrolment_audio_is_never_a_test(folders):
    same = folders / "enroll"
    assert "apart from their enrolment" in run("evaluate", same, "--test", same, *QUICK).refusal
    shutil.copy(same / "John/a.wav", folders / "test/John/b.wav")
    setup, results = evaluate(folders, *QUICK, "--phone")
    assert setup["notes"] == ["John has too little speech to test."]
    assert results[0]["accuracy"]["trials"] == 3


def test_folders_are_matched_as_names_are_and_nobody_is_dropped(folders):
    shutil.move(folders / "test/John", folders / "test/JOHN")
    shutil.rmtree(folders / "test/Linda")
    setup, _ = evaluate(folders, *QUICK, "--phone")
    assert (setup["enrolled"], setup["strangers"]) == (["John", "Linda"], ["Cori"])


def test_what_is_left_out_is_said(folders):
    (folders / "enroll/John/b.m4a").write_text("cut off")
    clips.write(folders / "enroll/John/c.wav", clips.talk("John"))
    clips.write(folders / "enroll/Cori/a.wav", clips.talk("Cori", 1))
    (folders / "enroll/Max").mkdir()
    notes = " ".join(evaluate(folders / "enroll", *QUICK, "--phone")[0]["notes"])
    assert "b.m4a is not audio" in notes and "Max: no audio" in notes
    assert "Cori has too little audio to split" in notes


def test_figures_can_be_written_through_a_link(folders):
    (folders / "latest.json").symlink_to("out.json")
    run("evaluate", folders, *QUICK, "--phone", "--output", folders / "latest.json")
    assert json.loads((folders / "out.json").read_text())


def test_a_reference_is_read_as_people_write_it_and_its_strangers_are_named(folders):
    for part in ("enroll", "test"):
        shutil.move(folders / part / "John", folders / part / "John Smith")
    lines = [f"SPEAKER a 1 0 2 <NA> <NA> {name} <NA> <NA>\r\n" for name in ("John Smith", "spk1")]
    (folders / "ref.rttm").write_text("".join(lines), "utf-16")
    words = "--recording", folders / "test/Cori/b.wav", "--reference", folders / "ref.rttm"
    setup, _ = evaluate(folders, *QUICK, "--phone", *words)
    assert setup["notes"] == ["In the reference but not enrolled, so unknown: spk1."]


def test_the_report_stands_alone_and_names_stay_text(folders):
    # John's tests are filed under another name, which then gets confused with his.
    shutil.move(folders / "enroll/Linda", folders / "enroll" / MARKUP)
    shutil.move(folders / "test/John", folders / "test" / MARKUP)
    noise = clips.write(folders / f"{MARKUP}.wav", np.random.default_rng(0).normal(0, 0.1, RATE))
    words = folders / "enroll", "--test", folders / "test", *QUICK, "--noise", noise
    assert run("evaluate", *words, "--report", folders / "report.html").status == 0
    page = (folders / "report.html").read_text()
    assert "<td>&lt;img src=x onerror=f()&gt; $x^$ &amp; 声</td><td>John</td>" in page
    assert "<img src=x" not in page and "http" not in re.sub('src="data:[^"]*"', "", page)
    charts = [base64.b64decode(each) for each in re.findall('src="data:[^,]*,([^"]*)"', page)]
    words = ["".join(ElementTree.fromstring(chart).itertext()) for chart in charts]
    for text, expected in zip(words, (MARKUP, "EER", "EER", "probability"), strict=True):
        assert expected in text


def test_live_labelling_is_scored_against_a_reference(folders):
    talks = {name: clips.talk(name, 2) for name in ("Linda", "Cori", "John")}
    recording = clips.write(folders / "meeting.wav", np.concatenate(list(talks.values())))
    edges = np.cumsum([0, *map(len, talks.values())]) / RATE

    def scored(*names):
        (folders / "ref.rttm").write_text(
            "SPEAKER other 1 0 9 <NA> <NA> John <NA> <NA>\n"
            + "".join(
                f"SPEAKER meeting 1 {start} {length} <NA> <NA> {name} <NA> <NA>\n"
                for name, start, length in zip(names, edges, np.diff(edges), strict=False)
            )
        )
        words = "--recording", recording, "--reference", folders / "ref.rttm"
        return evaluate(folders, "--length", 2, "--tests", 1, "--phone", *words)[1][-2:]

    live, turns = scored("linda", "Cori", "John")
    assert (live["labels"], turns["labels"]) == ("live", "turns")
    assert turns["confused"] < 0.1 and turns["error"] < 0.3
    assert live["missed"] > turns["missed"]
    assert scored("John", "Linda", "Cori")[1]["confused"] > 0.7


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "two or more speakers"),
        ("--test test", "needs a FOLDER"),
        ("test/John", "no subfolders"),
        (". --engine lpc-cosine", "lpcc-svd"),
        (". --length 59", "shorter --length"),
        (". --snr nan", "not a number"),
        (". --noise absent.wav", "absent.wav"),
        (". --room silent.wav", "is silent"),
        (". --report absent/report.html", "no folder absent"),
        (". --recording silent.wav", "together"),
        (". --recording silent.wav --reference bad.rttm", "line 1 of bad.rttm"),
        (". --recording silent.wav --reference silent.wav", "no SPEAKER lines"),
        (". --recording enroll/John/a.wav --reference good.rttm", "is enrolment audio"),
    ],
)
def test_refusals(folders, monkeypatch, words, cause):
    monkeypatch.chdir(folders)
    clips.write(folders / "silent.wav", np.zeros(RATE))
    (folders / "bad.rttm").write_text("SPEAKER a 1 soon 2 <NA> <NA> John")
    (folders / "good.rttm").write_text("SPEAKER a 1 0 2 <NA> <NA> John")
    assert cause in run("evaluate", *words.split()).refusal


def test_without_plotting_only_the_report_is_refused(folders, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for module in ("report", "charts"):
        monkeypatch.delitem(sys.modules, f"spkd.lab.evaluation.{module}", raising=False)
        monkeypatch.delattr(f"spkd.lab.evaluation.{module}", raising=False)
    assert "[report]" in run("evaluate", folders, "--report", folders / "report.html").refusal
    assert run("evaluate", folders, *QUICK, "--phone").status == 0
