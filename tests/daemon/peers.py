"""Peers written from docs/protocol.md with pyzmq and msgpack alone, and what tests ask of them."""

import itertools
import threading
import time
from contextlib import contextmanager

import msgpack
import numpy as np
import zmq

from harness.running import PATIENCE_S, events_until
from spkd.dsp import RATE
from spkd_client.pcm import encode_pcm
from tests import clips

TENTH = RATE // 10
QUIET = bytes(2 * TENTH)


class Peer:
    """A plain socket. Keywords are its options."""

    def __init__(self, endpoint, kind=zmq.DEALER, **options):
        self.socket = zmq.Context.instance().socket(kind)
        for option, value in {"linger": 0, "rcvtimeo": PATIENCE_S * 1000, **options}.items():
            setattr(self.socket, option, value)
        self.socket.connect(endpoint)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, message):
        self.socket.send(message if isinstance(message, bytes) else msgpack.packb(message))

    def receive(self):
        return msgpack.unpackb(self.socket.recv_multipart()[-1])

    def ask(self, message):
        self.send(message)
        return self.receive()

    def refusals(self, *messages):
        """Send these, and return the codes of the errors up to here."""
        for message in [*messages, {"v": 1, "type": "ping"}]:
            self.send(message)
        answers = itertools.takewhile(lambda a: a["type"] != "pong", iter(self.receive, None))
        return [answer["code"] for answer in answers if answer["type"] == "error"]


def audio(stream, offset=0, pcm=QUIET, /, **fields):
    message = {"v": 1, "type": "audio", "stream": stream, "run": 1, "offset": offset, "pcm": pcm}
    return message | {"rate": RATE, "channels": 1, "format": "s16le"} | fields


def end(stream, run=1):
    return {"v": 1, "type": "end", "stream": stream, "run": run}


def messages(stream, samples, size=TENTH, first=0, **fields):
    return [
        audio(stream, first + at, encode_pcm(samples[at : at + size]), **fields)
        for at in range(0, len(samples), size)
    ]


def story(events, stream):
    """What a stream's events say, without what depends on the hour or on rounding."""
    keys = ("type", "t", "start", "end", "state", "speaker", "guest", "dropped_s")
    own = [e for e in events if e.get("stream") == stream and not e.get("snapshot")]
    return [{key: event[key] for key in keys if key in event} for event in own]


def heard(daemon, stream, sent):
    """The events for some messages and the end of their run."""
    with daemon.subscriber(["decision", "turn", "stream"], [stream]) as events:
        with Peer(daemon.home.audio) as peer:
            assert peer.refusals(*sent, end(stream)) == []
        return events_until(events, type="stream", state="ended")


def named(daemon, samples, rate=RATE):
    """Who the daemon says is speaking in an array, or in one of the bundled voices."""
    with daemon.sender("who", rate) as sender:
        sender.send(clips.talk(samples, 2) if isinstance(samples, str) else samples)
        return sender.end(PATIENCE_S)["speaker"]


def all_of(voice):
    """Enough for a live enrolment, with nothing said twice."""
    return np.concatenate([clips.enrolment(voice), *clips.sentences(voice)])


@contextmanager
def repeating(action, period_s):
    """Call `action(count)` at a steady pace, on a thread, for the length of the block."""
    stop, failures = threading.Event(), []

    def repeat():
        began = time.monotonic()
        try:
            for count in itertools.count():
                if stop.wait(max(0, began + count * period_s - time.monotonic())):
                    return
                action(count)
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not failures


@contextmanager
def talking(sender, voice, speed=1):
    """An array, or one of the bundled voices, goes on and on for the length of the block."""
    speech = clips.enrolment(voice) if isinstance(voice, str) else voice
    tenths = np.resize(speech, (len(speech) // TENTH, TENTH))
    with sender, repeating(lambda count: sender.send(tenths[count % len(tenths)]), 0.1 / speed):
        yield sender
