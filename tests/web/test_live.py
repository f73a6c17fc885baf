"""Streams over a WebSocket, and server-sent events."""

import itertools

import numpy as np
import pytest
import soxr
from websockets import ConnectionClosed, InvalidStatus

from harness.running import eventually
from spkd.dsp import RATE
from spkd_client import limits
from spkd_client.pcm import encode_pcm
from tests import clips
from tests.daemon.peers import QUIET, heard, messages, story
from tests.web.calls import audio_file, close_code, refusal, until


def test_a_stream_has_the_events_of_a_zeromq_one_and_the_answer_of_a_file(served, api):
    sent = messages("same", samples := clips.talk("John", 2))
    with api.socket("/v1/streams/same") as socket:
        for message in sent:
            socket.send(message["pcm"])
        socket.send("end")
        *events, result = until(socket, type="result")
    assert story(events, "same") == story(heard(served, "same", sent), "same")
    pcm = np.frombuffer(encode_pcm(samples), "<i2")
    answer = api.post("/v1/identify", content=audio_file(pcm)).json()
    assert result["speaker"] == answer["speaker"] == "John"
    assert result["confidence"] == pytest.approx(answer["confidence"], abs=1e-3)


def test_one_socket_carries_run_after_run_in_the_format_that_it_names(api):
    with api.socket("/v1/streams/K%C3%BCche?rate=24000&channels=2&format=f32le") as socket:
        for voice in ("Linda", "John"):
            stereo = soxr.resample(clips.talk(voice, 2), RATE, 24000).repeat(2).tobytes()
            socket.send(stereo[:800])
            socket.send([stereo[800:1001], stereo[1001:]])  # one message in two frames
            socket.send("end")
        socket.send("end")
        results = [until(socket, type="result")[-1] for _ in range(3)]
    assert [result["speaker"] for result in results] == ["Linda", "John", None]
    assert {(each["stream"], each["dropped_s"]) for each in results} == {("Küche", 0)}


@pytest.mark.parametrize("rest", ["a?rate=10", "a?rate=x", "a?rte=8000", "a?format=mp3", "a" * 65])
def test_a_bad_address_is_refused_at_the_handshake(api, rest):
    with pytest.raises(InvalidStatus) as refused:
        api.socket(f"/v1/streams/{rest}").__enter__()
    assert refusal(refused.value.response)[0] == 400


@pytest.mark.parametrize(("message", "code"), [(b"odd", "bad_audio"), ("stop", "bad_message")])
def test_a_bad_message_ends_the_socket_with_the_reason(api, message, code):
    with api.socket(f"/v1/streams/{code}") as socket:
        socket.send(QUIET)
        until(socket, state="started")
        socket.send(message)
        assert until(socket, type="error")[-1]["code"] == code
        assert close_code(socket) == 1008


def test_a_message_past_the_limit_ends_the_socket(api):
    with api.socket("/v1/streams/large") as socket, pytest.raises(ConnectionClosed):
        socket.send(bytes(limits.MAX_MESSAGE_BYTES + 2))
        until(socket, type="stream")


def test_a_name_has_one_sender_and_is_free_once_that_has_left(served, api):
    with api.socket("/v1/streams/one") as first, api.socket("/v1/streams/one") as second:
        first.send(QUIET)
        until(first, state="started")
        second.send(QUIET)
        assert [message["code"] for message in until(second, type="error")] == ["taken"]
    eventually(lambda: not served.stream("one"))


def test_each_pause_is_told_and_the_socket_outlasts_it(manager):
    with manager.socket("/v1/streams/paused") as socket:
        for _ in range(2):
            manager.post("/v1/resume").raise_for_status()
            socket.send(QUIET)
            until(socket, state="started")
            manager.post("/v1/pause").raise_for_status()
            socket.send(QUIET)
            assert until(socket, type="error")[-1]["code"] == "paused"


def test_events_begin_with_the_present_and_can_be_chosen(served, api):
    with served.sender("hall") as hall, served.sender("den") as den:
        hall.send(clips.talk("Linda", 1)[: 2 * RATE])
        eventually(lambda: (served.stream("hall") or {}).get("speaker"))
        with api.events() as events, api.events(type="turn", stream="den") as turns:
            status, *snapshots = itertools.islice(events, 2)
            assert "hall" in status["streams"]
            assert [(each["speaker"], each["snapshot"]) for each in snapshots] == [("Linda", True)]
            hall.end()
            den.send(clips.talk("John", 2))
            den.end()
            assert {"type": "turn", "stream": "den"}.items() <= next(turns).items()
    assert refusal(api.get("/v1/events?type=gossip")) == (400, "bad_message")
