"""Paced conversations into the real daemon, each over a connection of its own."""

import math
import resource
import time
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import psutil
import soxr
import zmq

from harness.api import Api
from harness.running import free_port
from spkd.dsp import RATE
from spkd.tracking import Pipeline
from spkd_client import wire

MOST_LAG_S = 0.25
_TALKS = 64  # different conversations; more streams than that share them
_CHECKED = 4  # streams whose decisions are compared with an idle pipeline's


@dataclass
class LoadResult:
    streams: int
    p99_lag_s: float
    dropped_s: float
    same_names: bool
    cpu: float  # of one core
    memory_mb: float

    @property
    def is_held(self):
        return self.p99_lag_s <= MOST_LAG_S and not self.dropped_s and self.same_names


def load(
    workload,
    engine,
    streams,
    seconds=30,
    speakers=59,
    message_s=0.1,
    rate=RATE,
    web=False,
    diarizing=None,
):
    """With `web`, the streams are WebSockets, and the daemon may diarize a file meanwhile."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    talks = [
        soxr.resample(workload.talk(seconds, seed), RATE, rate)
        for seed in range(min(streams, _TALKS))
    ]
    talks = [(talk * 32767).astype("<i2") for talk in talks]
    options = ("--http", free_port()) if web else ()
    with workload.daemon(engine, speakers, *options) as daemon, ExitStack() as stack:
        context = zmq.Context()
        context.max_sockets = streams + 8
        stack.callback(context.destroy, 0)
        listener = context.socket(zmq.SUB)
        listener.rcvhwm = 0
        listener.connect(daemon.home.events)
        listener.subscribe(wire.topic("decision"))
        if web:
            api = stack.enter_context(Api(daemon))
            senders = [_web_sender(api, stack, str(n), rate) for n in range(streams)]
            if diarizing:
                body = diarizing.read_bytes()
                stack.enter_context(api.begin("/v1/diarize", len(body), body))
        else:
            senders = [_zeromq_sender(daemon, context, str(n), rate) for n in range(streams)]
        process = psutil.Process(daemon.process.pid)
        process.cpu_percent()
        sent_at, received = _play(senders, listener, talks, int(message_s * rate), rate)
        cpu, memory_mb = process.cpu_percent() / 100, process.memory_info().rss / 1e6
        received += _listen(listener, time.monotonic() + 1)
        live = daemon.control.status()["streams"]
        dropped_s = sum(s["dropped_s"] + max(0, seconds - 0.2 - s["t"]) for s in live)

    lags, said = [], [[] for _ in range(streams)]
    for at, payload in received:
        event = wire.unpack(payload)
        stream, message = int(event["stream"]), math.ceil(event["t"] / message_s - 1e-3) - 1
        lags.append(at - sent_at[message, stream])
        said[stream].append((event["t"], event["speaker"]))
    recogniser = workload.recogniser(engine, speakers)
    same = all(
        own == _idle(recogniser, x, rate) for own, x in zip(said[:_CHECKED], talks, strict=False)
    )
    return LoadResult(
        streams, np.percentile(lags, 99), dropped_s, same and len(live) == streams, cpu, memory_mb
    )


def most_held(workload, engine, report):
    """Every outcome on the way up to the first count that is not held, and one step back."""
    outcomes = [
        load(workload, engine, 1),
        load(workload, engine, {"gmm": 300, "neural": 20}[engine]),
    ]
    # Batches grow with the load, so this estimate is low.
    streams = outcomes[-1].streams / outcomes[-1].cpu * 0.8
    while outcomes[-1].is_held:
        outcomes.append(load(workload, engine, round(streams)))
        report(outcomes[-1])
        streams *= 1.12
    outcomes.append(load(workload, engine, (outcomes[-1].streams + outcomes[-2].streams) // 2))
    report(outcomes[-1])
    return sorted(outcomes, key=lambda outcome: outcome.streams)


def _zeromq_sender(daemon, context, stream, rate):
    socket = context.socket(zmq.DEALER)
    socket.connect(daemon.home.audio)
    socket.send(wire.pack("ping"))
    socket.recv()
    fields = {"stream": stream, "run": 1, "rate": rate, "channels": 1, "format": "s16le"}
    return lambda offset, pcm: socket.send(wire.pack("audio", **fields, offset=offset, pcm=pcm))


def _web_sender(api, stack, stream, rate):
    socket = stack.enter_context(api.socket(f"/v1/streams/{stream}?rate={rate}"))
    return lambda _, pcm: socket.send(pcm)


def _play(senders, listener, talks, size, rate):
    sent_at, received = np.empty((len(talks[0]) // size, len(senders))), []
    # People do not all begin to talk at once, so each stream has its own place in each period.
    began = time.monotonic()
    for message, stream in np.ndindex(sent_at.shape):
        received += _listen(listener, began + (message + stream / len(senders)) * size / rate)
        pcm = talks[stream % len(talks)][message * size :][:size].tobytes()
        sent_at[message, stream] = time.monotonic()
        senders[stream](message * size, pcm)
    return sent_at, received


def _listen(listener, until):
    received = []
    while (left_s := until - time.monotonic()) > 0:
        if listener.poll(int(left_s * 1000)):
            received.append((time.monotonic(), listener.recv_multipart()[1]))
    return received


def _idle(recogniser, pcm, rate):
    pipeline = Pipeline(recogniser)
    pipeline.open("idle", rate=rate).feed(pcm / np.float32(32768))
    return [(e["t"], e["speaker"]) for e in pipeline.step() if e["type"] == "decision"]
