"""No message crashes the daemon, stalls it, floods its log or changes another stream's events."""

import random
import socket
import tracemalloc

import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.running import SPKD, Daemon, events_until
from spkd.daemon.message_reader import read_message
from spkd_client import limits, wire
from tests import clips
from tests.daemon.peers import TENTH, Peer, audio, end, heard, messages, named, story

NAN = np.full(TENTH, np.nan, "<f4").tobytes()
DEEP = b"\x91" * 100_000 + b"\0"
BAD = {
    "bad_message": [
        b"",
        b"\xc1",
        b"hello",
        DEEP,
        msgpack.packb(audio("bad"))[:-9],
        msgpack.packb(audio("bad")) + b"\0",
        msgpack.packb(audio("bad")).replace(b"bad", b"\xff\xfe\xfd"),
        b"\xdd\xff\xff\xff\xff",  # an array that claims four billion items
        [1, 2],
        {},
        {"v": 2, "type": "ping"},
        {"v": 1, "type": "reload"},
        end("bad", run="1"),
        *(audio("bad", **{key: None}) for key in audio("bad")),
        audio("bad", -1),
        audio("bad", 2**63),
        audio("bad", 0.5),
        audio("bad", pcm="text"),
        audio("bad", pcm=msgpack.ExtType(1, b"ab")),
        audio("bad", rate=limits.MIN_RATE - 1),
        audio("bad", rate=limits.MAX_RATE + 1),
        audio("bad", rate=float("nan")),
        audio("bad", channels=0),
        audio("bad", channels=limits.MAX_CHANNELS + 1),
        audio("bad", format="mp3"),
        audio("bad", sent=float("nan")),
    ],
    "bad_name": [
        *(audio(name) for name in ["", "a/b", "a+", "#", "a\nb", "\x1b[2J", "x" * 65, "x" * 10**6]),
        end("a/b"),
    ],
    "bad_audio": [
        audio("bad", pcm=b"odd"),
        audio("bad", channels=3),
        audio("bad", pcm=NAN, format="f32le"),
        audio("bad", pcm=np.full(8, np.inf, "<f4").tobytes(), format="f32le"),
    ],
    "too_large": [audio("bad", pcm=bytes(limits.MAX_MESSAGE_BYTES))],
}

anything = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text()
    | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)  # fmt: skip
plausible = st.fixed_dictionaries(
    {
        "v": st.just(1),
        "type": st.sampled_from(["audio", "audio", "audio", "end"]),
        "stream": st.sampled_from(["a", "b"]),
        "run": st.sampled_from([1, 1, -(2**63), 2**64 - 1]),
        "offset": st.integers(0, 4000) | st.integers(0, limits.MAX_OFFSET),
        "rate": st.sampled_from([8000, 16000, 16001, 191999]),
        "channels": st.sampled_from([1, 2]),
        "format": st.sampled_from(list(wire.SAMPLE_BYTES)),
        "pcm": st.builds(bytes.__mul__, st.binary(min_size=8, max_size=8), st.integers(0, 4000)),
    }
)
spoilt = st.builds(
    dict.__or__, plausible, st.dictionaries(st.sampled_from([*audio("a"), "sent"]), anything)
)


@pytest.fixture(scope="module")
def peer(shared):
    with Peer(shared.home.audio) as connected:
        yield connected


@pytest.mark.parametrize("code", BAD)
def test_a_bad_message_gets_its_code_and_a_short_reason(shared, peer, code):
    for message in BAD[code]:
        answer = peer.ask(message)
        assert (answer["type"], answer["code"]) == ("error", code)
        assert 10 < len(answer["reason"]) < 300 and answer["reason"].isprintable()
    assert shared.stream("bad") is None


@pytest.mark.parametrize("change", [{"rate": 8000}, {"channels": 2}, {"format": "mulaw"}])
def test_a_format_cannot_change_in_mid_run(peer, change):
    sent = audio("fixed"), audio("fixed", TENTH, **change), audio("fixed", TENTH)
    assert peer.refusals(*sent) == ["format_changed"]
    assert peer.ask(end("fixed"))["dropped_s"] == 0


def test_many_frames_do_not_get_round_the_limit(peer):
    peer.socket.send_multipart([msgpack.packb(audio("frames")), *[bytes(1000)] * 30_000])
    assert peer.refusals() == ["bad_message"]


def test_a_huge_message_loses_its_connection_unread(shared):
    with (
        Peer(shared.home.audio) as peer,
        peer.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as m,
    ):
        peer.send(bytes(2 * limits.MAX_MESSAGE_BYTES + 1))
        assert m.poll(60_000)
        peer.socket.disable_monitor()
    assert named(shared, "John") == "John"


@given(st.binary() | st.builds(msgpack.packb, anything | spoilt))
@settings(max_examples=300)
def test_the_reader_gives_a_sound_message_or_a_refusal(data):
    try:
        message = read_message(data)
    except wire.Refusal as refusal:
        assert refusal.code == "bad_message"
    else:
        assert read_message(wire.encode(message)) == message


def test_a_message_unpacks_to_little_more_than_its_size():
    data = msgpack.packb(audio("a", extra=[[]] * 10**6))
    tracemalloc.start()
    read_message(data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(data)


@given(st.lists(plausible | spoilt, max_size=12))
@settings(max_examples=100)
def test_any_series_of_messages_leaves_the_daemon_answering(peer, series):
    assert set(peer.refusals(*series)) <= {*BAD, "format_changed", "stale", "busy", "no_result"}
    assert peer.refusals(audio("sound"), end("sound")) == []


def test_bad_neighbours_change_nothing_and_fill_no_log(shared):
    good = messages("good", clips.taking_turns("Linda", "John", rounds=1))
    alone = story(heard(shared, "good", good), "good")
    dice = random.Random(5)
    small = [m for code in BAD for m in BAD[code] if len(repr(m)) < 50_000]
    loudest = np.full(TENTH, 3e38, "<f4").tobytes()
    with (
        shared.subscriber(streams=["good"]) as events,
        Peer(shared.home.audio) as sender,
        Peer(shared.home.audio) as neighbour,
    ):
        for count, message in enumerate(good):
            assert sender.refusals(message) == []
            mutant = bytearray(msgpack.packb(audio("mutant", count * TENTH)))
            mutant[dice.randrange(40)] = dice.randrange(256)
            neighbour.refusals(
                *dice.sample(small, 20),
                bytes(mutant),
                audio("good", count * TENTH, run=2),
                audio("loud", count * TENTH, loudest, format="f32le"),
                audio("leaps", count * 2**40, dice.randbytes(2 * TENTH)),
                audio(f"brief {count}", run=count),
                end(f"brief {count}", count),
            )
        sender.send(end("good"))
        assert story(events_until(events, state="ended"), "good") == alone
    assert sum(shared.control.status()["refused"].values()) > 1000
    assert len(shared.logs()) < 200
    assert max(map(len, shared.output().splitlines())) < 600  # so no audio is in it


def test_rubbish_on_the_other_sockets_harms_nobody(shared):
    dice = random.Random(7)
    for path in shared.home.runtime.iterdir():
        for rubbish in [dice.randbytes(100), b"\xff" + bytes(8) + b"\x7f\x03" + dice.randbytes(99)]:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(str(path))
                connection.sendall(rubbish)
    with Peer(shared.home.events, zmq.XSUB, sndhwm=0) as subscriber:
        for _ in range(2000):
            subscriber.send(dice.choice([b"", b"\0", b"\1", b"\2"]) + dice.randbytes(3))
        subscriber.send(b"\1status/")
        assert subscriber.receive()["type"] == "status"
    assert named(shared, "Linda") == "Linda"


@pytest.mark.parametrize(
    ("request_", "code"),
    [
        (b"\xc1", "bad_message"),
        (DEEP[:5000] + b"\0", "bad_message"),
        (wire.pack("explode"), "bad_message"),
        (wire.pack("rename", name=1), "bad_message"),
        (wire.pack("enroll", name="A", recordings=[{"source": "", "pcm": b"1"}]), "bad_message"),
        (wire.pack("enroll", name="A", recordings=[]), "refused"),
        (wire.pack("addition", name="John", index=2**63), "refused"),
        (wire.pack("forget", name="\0"), "refused"),
        (None, "too_large"),
    ],
    ids=range(9),
)
def test_a_bad_control_request_gets_a_reason(shared, request_, code):
    request = request_ or b"\xc6\xff\xff\xff\xff".ljust(limits.MAX_REQUEST_BYTES + 1)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(shared.home.control))
        connection.sendall(request)
        assert msgpack.unpackb(connection.recv(4096))["code"] == code


def test_the_limits_hold_under_a_cap_on_memory(enrolled):
    capped = ("prlimit", f"--data={2**30}", *SPKD)
    with Daemon(enrolled, command=capped) as daemon, Peer(daemon.home.audio) as peer:
        # Nine minutes of audio in each, and more in all than the cap.
        longest = bytes(limits.MAX_MESSAGE_BYTES - 200)
        for count in range(300):
            at = count * len(longest)
            assert (
                peer.refusals(audio(f"{count % 10}", at, longest, rate=8000, format="alaw")) == []
            )
        assert daemon.control.status()["shed_s"] > 0
        assert named(daemon, "John") == "John"
