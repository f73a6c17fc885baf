"""Properties of the pipeline that hold whoever speaks."""

import json
from itertools import pairwise

import numpy as np
import pytest
import soxr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spkd.dsp import RATE
from spkd.tracking import Pipeline, Recogniser
from spkd_client.errors import SpkdError
from tests import clips
from tests.core.driving import events, held, names, of_type, quiet, trimmed

few = settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])


def gist(found):
    keys = ("type", "t", "start", "end", "state", "speaker", "guest")
    return [[event.get(key) for key in keys] for event in found]


def conversation(rate=RATE):
    return soxr.resample(clips.taking_turns("Linda", "Cori", "John", rounds=1), RATE, rate)


@few
@given(st.sampled_from([8000, 16000, 22050, 48000]), st.lists(st.floats(0, 1), max_size=200))
def test_how_audio_is_cut_into_messages_changes_nothing(bench, rate, shares):
    recogniser, samples = bench.knowing("Linda", "John"), conversation(rate)
    cuts = sorted(int(share * len(samples)) for share in shares)
    whole = events(recogniser, samples, rate)
    assert names(whole) == {"Linda", "John"} or rate == 8000
    assert gist(events(recogniser, samples, rate, cuts)) == gist(whole)


@few
@given(st.floats(0.1, 0.9))
def test_no_decision_depends_on_later_audio(gmm, share):
    recogniser, samples = gmm.knowing("Linda", "John"), conversation()
    end = int(share * len(samples))
    whole, cut = (
        [e for e in of_type("decision", events(recogniser, audio)) if e["t"] <= end / RATE]
        for audio in (samples, np.concatenate([samples[:end], quiet(1)]))
    )
    assert whole
    assert gist(cut) == gist(whole)


def test_streams_that_are_heard_together_fare_as_they_do_alone(bench):
    recogniser = bench.knowing("Linda", "John")
    audio = {voice: clips.talk(voice) for voice in ("Linda", "John", "Cori")}
    pipeline, found = Pipeline(recogniser), []
    streams = {voice: pipeline.open(voice) for voice in audio}
    for first in range(0, max(map(len, audio.values())), 2000):
        for voice, stream in streams.items():
            stream.feed(audio[voice][first : first + 2000])
        found += pipeline.step()
    for voice, stream in streams.items():
        own = [event for event in found if event["stream"] == voice] + pipeline.close(stream)[0]
        assert gist(own) == gist(events(recogniser, audio[voice]))


def test_each_block_is_analysed_once_and_heard_about_once(bench, monkeypatch):
    recogniser, samples = bench.knowing("Linda"), clips.enrolment("Linda")
    analysed, heard = [], []
    features, embed = bench.engine.features, recogniser.scorer.gallery.embed
    monkeypatch.setattr(bench.engine, "features", lambda b: analysed.append(len(b)) or features(b))
    monkeypatch.setattr(recogniser.scorer.gallery, "embed", lambda b: heard.extend(b) or embed(b))
    events(recogniser, samples, cuts=range(700, len(samples), 700))
    assert sum(analysed) == len(samples) // 1600
    assert sum(batch.audible.size for batch in heard) < 1.5 * len(samples) / 160


@few
@given(st.integers(0, 2**32 - 1), st.floats(-45, 38), st.integers(0, 3 * RATE))
def test_any_finite_audio_gives_valid_events(bench, seed, exponent, length):
    rng = np.random.default_rng(seed)
    bursts = rng.uniform(-1, 1, length).cumsum() % 1 * np.repeat(rng.random(60) > 0.5, 800)[:length]
    found = events(bench.knowing("Linda"), (bursts * 10**exponent).astype(np.float32))
    json.dumps(found, allow_nan=False)
    assert [event["state"] for event in of_type("stream", found)] == ["started", "ended"]


@pytest.mark.parametrize("samples", [np.array([0, np.nan]), np.array([np.inf]), np.zeros((9, 2))])
def test_audio_that_is_not_finite_or_mono_is_refused(gmm, samples):
    stream = Pipeline(gmm.knowing()).open("room")
    with pytest.raises(SpkdError):
        stream.feed(samples)
    assert stream.t == 0


def test_speech_gets_two_decisions_a_second(gmm):
    decisions = of_type("decision", events(gmm.knowing("John"), clips.enrolment("John")))
    for earlier, later in pairwise(decisions):
        assert earlier["state"] == "silence" or 0 <= later["t"] - earlier["t"] < 0.501


def test_without_a_calibration_candidates_are_ranked_but_nobody_is_named(gmm):
    recogniser = Recogniser(gmm.engine, None, [gmm.voice("Linda"), gmm.voice("John")])
    [answer] = recogniser.identify([clips.talk("John")])
    assert (answer.state, answer.candidates[0]["speaker"]) == ("listening", "John")
    assert not names(events(recogniser, clips.talk("John")))


def test_swapping_in_the_same_voices_changes_no_event(gmm):
    samples, pipeline = clips.enrolment("John"), Pipeline(gmm.knowing("John", "Linda"))
    stream, found, cuts = pipeline.open("room"), [], range(1600, len(samples), 1600)
    for part in np.split(samples, cuts):
        stream.feed(part)
        found += pipeline.step()
        pipeline.swap(gmm.knowing("John", "Linda"))
    found += pipeline.close(stream)[0]
    assert found == events(gmm.knowing("John", "Linda"), samples, cuts=cuts)


def test_a_roster_can_change_in_mid_speech(bench):
    samples, pipeline = clips.enrolment("John"), Pipeline(bench.knowing("Linda"))
    stream, found = pipeline.open("room"), []
    for third, roster in enumerate([("John", "Linda"), ("Linda",), ()]):
        stream.feed(samples[third * 5 * RATE :][: 5 * RATE])
        found += pipeline.step()
        pipeline.swap(bench.knowing(*roster))
        swapped = pipeline.step()
        assert "John" in roster or "John" not in json.dumps(swapped)
        found += swapped
    assert not names(found, before=4.4)
    assert names(found, after=5, before=10) == {"John"}
    assert not names(found, after=10)
    assert held(found, 15)["speaker"] is None


@pytest.mark.parametrize("heard_s", [0.2, 0.3, 0.4, 0.5])
def test_a_reload_early_in_a_turn_does_not_bring_the_last_name_back(gmm, heard_s):
    pipeline = Pipeline(gmm.knowing("Linda", "John"))
    stream = pipeline.open("room")
    reply = trimmed(clips.talk("John", 1))[: int(heard_s * RATE)]
    stream.feed(np.concatenate([clips.talk("Linda", 1), quiet(0.7), reply]))
    assert "Linda" in names(pipeline.step())
    pipeline.swap(gmm.knowing("John", "Linda"))
    assert "Linda" not in names(pipeline.step())


def test_lost_audio_moves_the_clock_and_parts_the_turns(gmm):
    pipeline = Pipeline(gmm.knowing("Linda", "John"))
    stream = pipeline.open("room")
    stream.feed(trimmed(clips.talk("Linda", 1))[: 3 * RATE])
    stream.skip(60 * RATE)
    stream.feed(trimmed(clips.talk("John", 1)))
    first, last = (t for t in of_type("turn", pipeline.close(stream)[0]) if t["speaker"])
    assert (first["speaker"], last["speaker"], stream.dropped_s) == ("Linda", "John", 60)
    assert first["end"] <= 3
    assert last["start"] >= 63
