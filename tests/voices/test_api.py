import re
from pathlib import Path

import numpy as np
import pytest
import soxr

import spkd
from spkd import SpkdError, Voices
from tests import clips


def test_the_manuals_examples_run(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"(?s)```python\n(.*?)```", page)), {})
    printed = capsys.readouterr().out
    assert "known John" in printed and printed.endswith("Linda\n")


def test_everything_that_is_exported_is_there():
    assert all(getattr(spkd, name).__name__ == name for name in spkd.__all__)


def test_samples_at_any_rate_can_be_enrolled(home):
    voices = Voices()
    voices.enroll_samples("John", soxr.resample(clips.enrolment("John"), 16000, 44100), 44100)
    assert voices.recogniser().identify([clips.talk("John")])[0].speaker == "John"


@pytest.mark.parametrize(
    ("samples", "rate", "says"),
    [
        (np.zeros((99, 2)), 16000, "mono"),
        (np.zeros(99, np.int16), 16000, "floats"),
        (np.full(99, np.nan), 16000, "finite"),
        (np.zeros(0), 16000, "too little speech"),
        (np.zeros(99), 16, "16 Hz"),
    ],
)
def test_samples_of_the_wrong_kind_are_refused(home, samples, rate, says):
    with pytest.raises(SpkdError, match=says):
        Voices().enroll_samples("Ada", samples, rate)
