"""Hours of audio, sped up, through a real daemon, to see that its memory and descriptors stay flat.

Streams of every length and several formats come and go, as do subscribers, while voices are
enrolled, renamed and forgotten. The exit status is 1 if anything grew, any audio was dropped, or
a ten-minute monologue got any name but its speaker's.
"""

import functools
import itertools
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter

import click
import numpy as np
import psutil

from harness.running import Daemon
from spkd import Voices, demo
from spkd.waveform import read_audio
from spkd_client import Control, Sender, Subscriber
from spkd_client.pcm import encode_pcm

STREAMS = 16
ROUND_S = 4  # of each stream's audio is sent, and then the daemon catches up
RELOAD_ROUNDS = 5
MONOLOGUE_S = 600
ALLOWED_GROWTH_MB = 4  # Without a leak it is about 1.
ALLOWED_DESCRIPTORS = 4  # connections that are just closing


@functools.cache
def pcm_blocks(voice, rate):
    """The voice in messages of 100 ms."""
    pcm = encode_pcm(read_audio(demo.enrolment(voice), rate))
    return [row.tobytes() for row in np.resize(np.frombuffer(pcm, "<i2"), (200, rate // 10))]


def conversation(rng, rate):
    while True:
        speech = pcm_blocks(rng.choice(demo.VOICES), rate)
        start = rng.randrange(100)
        yield from speech[start : start + rng.randrange(10, 100)]
        yield from [bytes(len(speech[0]))] * rng.choice([0, 3, 10, 50])


class SimulatedNode:
    """A connection that carries one run, under a name that is never used again."""

    def __init__(self, home, number, rng):
        rate = rng.choice([16000, 16000, 16000, 8000, 44100, 48000]) if number else 16000
        self.sender = Sender(f"node {number}", rate, home=home)
        self.sender.wait(60)
        if number == 0:
            audio, length_s = itertools.cycle(pcm_blocks("John", rate)), MONOLOGUE_S
        else:
            audio, length_s = conversation(rng, rate), rng.choice([2, 10, 30, 60, 300])
        self._audio = itertools.islice(audio, length_s * 10)
        self._vanishes = rng.random() < 0.2

    def send_round(self):
        """Say whether the run goes on."""
        if sum(map(self.sender.send, itertools.islice(self._audio, ROUND_S * 10))):
            return True
        if self._vanishes:
            self.sender.offset = 0  # so that closing sends no `end`, and the stream must time out
        else:
            self.sender.end(60)
        self.sender.close()
        return False


def catch_up(control, nodes):
    sent_s = {node.sender.stream: node.sender.offset / node.sender.rate for node in nodes}
    while True:
        status = control.status()
        if all(s["t"] > sent_s.get(s["stream"], 0) - 0.05 for s in status["streams"]):
            return status
        time.sleep(0.02)


def release_memory(control, nodes):
    """Have the daemon let go of its last batches, whose size depends on the machine's load."""
    for node in nodes:
        if node.sender.stream != "node 0":  # An unfinished segment keeps its batch in memory.
            node.sender.send(bytes(node.sender.rate))  # half a second of silence
    catch_up(control, nodes)
    control.reload()  # which gives freed memory back


def soak(voices, daemon, hours, seed):
    rng, numbers, control = random.Random(seed), itertools.count(), Control(voices.home)
    changes = itertools.cycle(
        [
            lambda: daemon.send_signal(signal.SIGHUP),
            lambda: voices.enroll("Cori", demo.enrolment("Cori")),
            lambda: control.rename("Cori", "Zoë"),
            lambda: daemon.send_signal(signal.SIGHUP),
            lambda: control.forget("Zoë"),
        ]
    )
    nodes, readings, monologue = [], [], Counter()
    with Subscriber(["decision"], ["node 0"], home=voices.home) as steady:
        steady.wait(60)
        for count in itertools.count(1):
            nodes += [
                SimulatedNode(voices.home, next(numbers), rng) for _ in range(STREAMS - len(nodes))
            ]
            with Subscriber(home=voices.home):  # one that reads nothing, and leaves
                nodes = [node for node in nodes if node.send_round()]
                status = catch_up(control, nodes)
            monologue.update(e["speaker"] for e in iter(lambda: steady.receive(0), None))
            if count % RELOAD_ROUNDS == 0:
                next(changes)()
                release_memory(control, nodes)
                readings.append((daemon.memory_info().rss / 1e6, daemon.num_fds() - len(nodes)))
            if status["audio_s"] >= hours * 3600:
                break
    for node in nodes:
        node.sender.close()

    quarters = np.array_split(np.array(readings), 4)
    # Each quarter's minimum is compared, since load raises single readings but only a leak all.
    memory, descriptors = np.array([each.min(axis=0) for each in quarters]).T.tolist()
    return {
        "engine": status["engine"],
        "audio_hours": round(status["audio_s"] / 3600, 2),
        "runs": next(numbers),
        "reloads": status["generation"] - 1,
        "dropped_s": status["dropped_s"],
        "monologue_names": {name: n for name, n in monologue.items() if name},
        "memory_mb": [round(each, 1) for each in memory],
        "descriptors": [int(each) for each in descriptors],
    }


@click.command(help=__doc__)
@click.option("--hours", type=click.FloatRange(1), default=24.0, help="Over all streams: 24.")
@click.option("--seed", default=0)
def main(hours, seed):
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="spkd-") as folder:
        voices = Voices(folder)
        for name in ("Linda", "John"):
            voices.enroll(name, demo.enrolment(name))
        with Daemon(folder, env={"SPKD_LOG_LEVEL": "error"}) as daemon:
            report = soak(voices, psutil.Process(daemon.process.pid), hours, seed)
    # The first quarter warms up.
    memory, descriptors = report["memory_mb"], report["descriptors"]
    report["flat"] = (
        memory[3] - memory[1] < ALLOWED_GROWTH_MB
        and descriptors[3] - descriptors[1] <= ALLOWED_DESCRIPTORS
    )
    print(json.dumps(report | {"took_s": round(time.monotonic() - began)}))
    names = list(report["monologue_names"])
    sys.exit(not report["flat"] or report["dropped_s"] > 0 or names != ["John"])


if __name__ == "__main__":
    main()
