"""Audio in and events out, over the real sockets."""

import itertools
import json
import time
from collections import defaultdict

import msgpack
import numpy as np
import pytest
import soxr
import zmq

from harness.running import events_until
from spkd.daemon.pcm_decoder import decode_pcm
from spkd.dsp import RATE
from spkd.waveform import read_audio
from spkd_client import Refusal
from spkd_client.pcm import encode_pcm
from tests import clips
from tests.daemon.peers import TENTH, Peer, audio, end, heard, messages, story, talking

FIELDS = {
    "decision": {"stream", "run", "t", "state", "speaker", "guest", "confidence", "candidates"},
    "turn": {"stream", "run", "start", "end", "state", "speaker", "guest", "confidence"},
    "stream": {"stream", "run", "state", "t", "dropped_s", "epoch"},
    "status": {"engine", "speakers", "generation", "streams", "paused", "last_reload", "started"},
}


@pytest.fixture
def peer(shared):
    with Peer(shared.home.audio) as connected:
        yield connected


@pytest.fixture(scope="module")
def conversation():
    return clips.taking_turns("Linda", "John", rounds=1)


def test_plain_sockets_get_the_documented_topics_fields_and_numbers(shared, peer, conversation):
    with Peer(shared.home.events, zmq.SUB, subscribe=b"") as subscriber:
        assert subscriber.receive()["type"] == "status"
        assert peer.refusals(*messages("Küche 1", conversation), end("Küche 1")) == []
        by_topic = defaultdict(list)
        while len(by_topic["stream/Küche 1/"]) < 2:
            topic, body = subscriber.socket.recv_multipart()
            by_topic[topic.decode()].append(event := msgpack.unpackb(body))
            assert event.keys() >= FIELDS[event["type"]] | {"v", "time", "seq"}
            json.dumps(event, allow_nan=False)

    decisions, turns, ends = (by_topic[f"{kind}/Küche 1/"] for kind in list(FIELDS)[:3])
    for events in decisions, turns, ends:
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [turn["speaker"] for turn in turns if turn["speaker"]] == ["Linda", "John"]
    assert decisions[-1]["state"] == "silence"
    assert ends[1]["t"] == pytest.approx(len(conversation) / RATE, abs=0.1)
    assert ends[0]["epoch"] == ends[1]["epoch"] == pytest.approx(time.time(), abs=60)


def test_label_prints_what_the_daemon_publishes_however_it_is_cut(shared, conversation, tmp_path):
    samples = decode_pcm(encode_pcm(conversation))
    path = clips.write(tmp_path / "cut.wav", samples, subtype="FLOAT")
    printed = map(json.loads, shared.spkd("label", "--json", path, check=True).stdout.splitlines())
    expected = story(printed, "cut")
    for size in (320, 1111, len(samples)):
        assert story(heard(shared, "cut", messages("cut", samples, size)), "cut") == expected


def test_nodes_that_interleave_and_reconnect_fare_as_they_do_alone(shared):
    sent = {voice: messages(voice, clips.talk(voice, 2)) for voice in ("Linda", "John")}
    alone = {voice: story(heard(shared, voice, sent[voice]), voice) for voice in sent}
    half = len(sent["John"]) // 2
    with (
        shared.subscriber() as events,
        Peer(shared.home.audio) as steady,
        Peer(shared.home.audio) as before,
        Peer(shared.home.audio) as after,
    ):
        for count, (hers, his) in enumerate(itertools.zip_longest(*sent.values())):
            assert not hers or steady.refusals(hers) == []
            assert not his or (before if count < half else after).refusals(his) == []
        assert steady.ask(end("Linda"))["speaker"] == "Linda"
        assert after.ask(end("John"))["speaker"] == "John"
        together = events_until(events, stream="John", state="ended")
    assert {voice: story(together, voice) for voice in sent} == alone


def g711(samples, format):
    """Each sample's nearest code."""
    levels = decode_pcm(bytes(range(256)), format)
    order = np.argsort(levels)
    middles = (levels[order][1:] + levels[order][:-1]) / 2
    return order[np.searchsorted(middles, samples)].astype(np.uint8).tobytes()


@pytest.mark.parametrize(
    ("rate", "channels", "format"),
    [(48000, 2, "s16le"), (44100, 6, "f32le"), (192000, 1, "s16le"), (8000, 1, "mulaw"),
     (8000, 1, "alaw")],
)  # fmt: skip
def test_every_format_gives_the_same_name(shared, rate, channels, format):
    mono = soxr.resample(clips.talk("John", 2), RATE, rate)
    frames = np.pad(mono[:, None], [(0, 0), (channels - 1, 0)])  # speech on the last channel only
    with shared.sender("formats", rate, channels, format) as sender:
        sender.send(g711(mono, format) if format.endswith("law") else frames)
        result = sender.end()
    assert (result["state"], result["speaker"], result["dropped_s"]) == ("known", "John", 0)
    json.dumps(result, allow_nan=False)


def test_a_stranger_is_unknown(peer):
    assert peer.refusals(*messages("stranger", clips.talk("Cori"))) == []
    result = peer.ask(end("stranger"))
    assert (result["state"], result["speaker"]) == ("unknown", None)
    assert {each["speaker"] for each in result["candidates"]} == {"Linda", "John"}


def test_a_stream_that_stops_in_mid_speech_ends_by_itself_with_its_last_turn(shared, peer):
    with shared.subscriber(streams=["cut off"]) as events:
        peer.refusals(*messages("cut off", clips.enrolment("Linda")[: 3 * RATE]))
        told = story(events_until(events, state="ended"), "cut off")
    assert [event["speaker"] for event in told if event["type"] == "turn"] == ["Linda"]
    assert [event["state"] for event in told if event["type"] == "decision"][-1] == "silence"
    assert peer.ask(end("cut off"))["speaker"] == "Linda"  # a late `end` still has its answer


def test_a_late_subscriber_gets_the_present_decision_and_no_turn(shared):
    with shared.subscriber() as early, talking(shared.sender("hall"), "John"):
        events_until(early, stream="hall", speaker="John")
        with shared.subscriber(["decision", "turn"], ["hall"]) as late:
            snapshot = events_until(late, snapshot=True)[-1]
        with shared.subscriber(["decision", "status"], ["hal"]) as other:
            types = {other.receive()["type"] for _ in range(2)}
    assert (snapshot["type"], snapshot["stream"]) == ("decision", "hall")
    assert types == {"status"}


def test_repeats_are_ignored(shared, conversation):
    once = messages("twice", conversation)
    overlapping = [
        audio("twice", at, encode_pcm(conversation[at : at + 2 * TENTH]))
        for at in range(0, len(conversation), TENTH)
    ]
    again = [*itertools.chain(*zip(overlapping, once, strict=True)), *once]
    assert story(heard(shared, "twice", again), "twice") == story(
        heard(shared, "twice", once), "twice"
    )


@pytest.mark.parametrize("gap", [RATE // 2, 10**6 * RATE, 2**52])
def test_a_gap_of_any_size_is_counted_and_the_clock_goes_on(shared, gap):
    linda, john, first = clips.talk("Linda", 1), clips.talk("John", 1), 7 * RATE
    resumed = first + len(linda) + gap
    sent = messages("gap", linda, first=first) + messages("gap", john, first=resumed)
    events = heard(shared, "gap", sent)
    assert events[0]["t"] == 7
    assert events[-1]["dropped_s"] == pytest.approx(gap / RATE, abs=0.01, rel=0)
    assert events[-1]["t"] == pytest.approx((resumed + len(john)) / RATE, abs=0.1, rel=0)
    names = [event["speaker"] for event in events if event["type"] == "turn"]
    assert list(filter(None, names)) == ["Linda", "John"]


def test_a_new_run_ends_the_former(shared, peer):
    with shared.subscriber(["stream"], ["again"]) as events:
        peer.refusals(audio("again", run=1), audio("again", run=2, rate=8000), end("again", 2))
        told = [(e["run"], e["state"]) for e in events_until(events, run=2, state="ended")]
    assert told == [(1, "started"), (1, "ended"), (2, "started"), (2, "ended")]


def test_a_name_belongs_to_its_live_sender(shared, peer):
    with Peer(shared.home.audio) as second:
        assert peer.refusals(audio("mine")) == []
        intrusions = audio("mine", run=2), audio("mine"), end("mine", 2)
        assert second.refusals(*intrusions) == ["taken"] * 3
        assert peer.ask(end("mine"))["type"] == "result"
        assert second.refusals(audio("mine", run=2)) == []


def test_an_end_with_no_result_is_refused_and_not_called_silence(shared, peer):
    assert peer.refusals(audio("gone", pcm=b"odd"), end("gone")) == ["bad_audio", "no_result"]
    assert peer.refusals(*messages("gone", clips.talk("John", 1))) == []
    assert peer.ask(end("gone"))["state"] != "silence"
    shared.control.reload()
    assert {"code": "no_result", "run": 1}.items() <= peer.ask(end("gone")).items()


def test_a_run_that_held_no_audio_is_silence(shared):
    with shared.sender("empty") as sender:
        assert sender.end()["state"] == "silence"


def test_a_second_sender_of_a_name_learns_that_it_is_refused(shared):
    with shared.sender("one") as first, shared.sender("one") as second:
        assert first.send(bytes(3200))
        assert not second.send(clips.talk("John", 1))
        first.end()
        with pytest.raises(Refusal, match="another sender is live"):
            second.end()
        assert second.send(clips.talk("John", 2))
        assert second.end()["speaker"] == "John"


def test_a_result_counts_the_audio_that_was_lost_at_either_end_of_its_run(shared):
    with shared.sender("ends") as sender:
        sender.skip(RATE)
        sender.send(bytes(3200))
        sender.skip(2 * RATE)
        assert sender.end()["dropped_s"] == pytest.approx(3)


def test_a_borrowed_routing_id_takes_nothing_from_its_owner(shared):
    with Peer(shared.home.audio, routing_id=b"same") as owner:
        assert owner.refusals(audio("routed")) == []
        with Peer(shared.home.audio, routing_id=b"same") as second:
            second.send(audio("routed", TENTH, bytes(2 * RATE)))
            assert not second.socket.poll(200)
        assert owner.refusals(audio("routed", TENTH)) == []
        assert shared.stream("routed")["t"] < 1


def test_audio_that_was_long_on_its_way_is_refused(peer):
    sent = [audio("late", i * TENTH, sent=when) for i, when in enumerate([1000, 900, 1100])]
    assert peer.refusals(*sent) == ["stale"]
    assert peer.ask(end("late"))["dropped_s"] == pytest.approx(0.1)


def test_real_people_are_named_on_streams_at_once(daemon, speech):
    people = sorted(path.name for path in (speech / "enroll").iterdir())[:4]
    for person in people:
        daemon.spkd("enroll", person, speech / "enroll" / person, check=True)
    sent = []
    for person in people:
        paths = sorted((speech / "test" / person).iterdir())[:3]
        sent.append(messages(person, np.concatenate([read_audio(path, RATE) for path in paths])))
    with Peer(daemon.home.audio) as peer:
        assert peer.refusals(*filter(None, itertools.chain(*itertools.zip_longest(*sent)))) == []
        results = [peer.ask(end(person)) for person in people]
    assert [result["candidates"][0]["speaker"] for result in results] == people
    assert all(result["speaker"] in (result["stream"], None) for result in results)
    assert sum(result["state"] == "known" for result in results) >= 3
