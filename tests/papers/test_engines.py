"""The published methods as engines."""

import functools

import numpy as np
import pytest

from spkd import demo
from spkd.dsp import RATE
from spkd.model_files.loading import ENGINE_NAMES, load_engine
from spkd.settings import load_settings
from spkd.tracking.frontend import segments_of
from spkd.tracking.reembedding import reembed
from spkd.tracking.statistics import Statistics
from tests import clips
from tests.command import run
from tests.core.driving import Bench, events, names, of_type

PUBLISHED = [name for name in ENGINE_NAMES if name not in ("gmm", "neural")]
ONE_OF_EACH = ["pca-gmm", "ica-gmm", "lpc-mahalanobis", "lpcc-svd+compensated"]
SILENCE = np.zeros(3 * RATE, np.float32)
BEEPS = (np.sin(np.arange(3 * RATE) / 5) * (np.arange(3 * RATE) // 8000 % 2) / 4).astype(np.float32)


@functools.cache
def bench(name):
    return Bench(load_engine(name))


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_is_calibrated_and_ranks_the_speaker_first(name):
    recogniser = bench(name).knowing("Linda", "John")
    linda, john, cori = recogniser.identify([clips.talk(v) for v in ("Linda", "John", "Cori")])
    assert recogniser.calibration
    assert john.candidates[0]["speaker"] == "John"
    others = [c["score"] for x in (linda, cori) for c in x.candidates if c["speaker"] == "John"]
    assert max(others) < john.candidates[0]["score"]
    assert bench(name).knowing("John").identify([clips.talk("Cori")])[0].speaker is None


@pytest.mark.parametrize("name", ["pca-gmm", "ica-gmm", "lpcc-mahalanobis"])
def test_live_a_member_is_named_and_a_strangers_turns_are_not(name):
    recogniser = bench(name).knowing("Linda", "John")
    assert names(events(recogniser, clips.talk("John", 6))) == {"John"}
    turns = of_type("turn", events(recogniser, clips.talk("Cori")))
    assert {turn["speaker"] for turn in turns} == {None}


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.filterwarnings("error")
def test_silence_and_tones_give_finite_results(name):
    odd = [bench(name).voice("silent", [SILENCE]), bench(name).voice("beeping", [BEEPS])]
    assert all(np.isfinite(voice.voiceprint).all() for voice in odd)
    for roster in ([], odd[:1], odd):
        recogniser = bench(name).knowing(*roster)
        silence, beeps, speech = recogniser.identify([SILENCE, BEEPS, clips.talk("John", 1)])
        assert silence.state == "silence"
        assert speech.speaker is None
        assert np.isfinite([each["score"] for each in beeps.candidates + speech.candidates]).all()


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_scores_depend_neither_on_loudness_nor_much_on_the_cutting(name):
    recogniser = bench(name).knowing("Linda", "John")

    def scores(gain, whole):
        scorer = recogniser.scorer
        segments = segments_of(recogniser.engine, clips.talk("John", 1) * gain)
        parts = reembed(scorer.gallery, [segments] if whole else [[each] for each in segments])
        return scorer.raw_scores(Statistics(parts.rows.sum(axis=0)[None], parts.dimensions))

    np.testing.assert_allclose(scores(0.1, True), scores(1, True), atol=0.02)
    np.testing.assert_allclose(scores(1, False), scores(1, True), atol=0.3)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_the_same_audio_gives_the_same_voiceprint(name):
    again = load_engine(name).voiceprint([clips.enrolment("John")])
    np.testing.assert_array_equal(again, bench(name).voice("John").voiceprint)


def test_the_compensation_setting_reaches_only_the_lpc_engines(enrolled, monkeypatch):
    words = "identify", "--json", "--engine", "lpcc-svd", demo.sentences("John")[0]
    plain = run(*words).objects[0]["candidates"]
    monkeypatch.setenv("SPKD_NOISE_COMPENSATION", "true")
    compensated = run(*words).objects[0]["candidates"]
    assert compensated != plain
    assert compensated[0]["speaker"] == "John"
    assert load_settings(engine="pca-gmm").engine == "pca-gmm"
