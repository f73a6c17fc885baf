"""Everything but the load test: commands, files, reloads and idling. Each yields (what, figure)."""

import os
import shutil
import subprocess
import threading
import time
from contextlib import suppress

import numpy as np
import psutil
import soundfile
import soxr

from benchmarks.workload import MEASURED_CORE, OTHER_CORE, resize
from harness.running import SPKD
from harness.virtual_mic import VirtualMic
from spkd.dsp import RATE
from spkd.voices.store import open_store
from spkd_client import Control

BOTH = f"{MEASURED_CORE},{OTHER_CORE}"


def timed(env, *words, cores=BOTH):
    """A command's wall time in seconds, and its peak memory in MB."""
    began, peak = time.monotonic(), 0
    command = ["taskset", "--cpu-list", str(cores), *SPKD, *map(str, words)]
    process = psutil.Popen(command, env=os.environ | env, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    assert process.returncode == 0, words
    return time.monotonic() - began, peak / 1e6


def _usual(env, *words):
    return f"{np.median([timed(env, *words)[0] for _ in range(5)]):.2f} s"


def talk_file(workload, seconds, rate=RATE, seed=0):
    path = workload.work / f"talk-{seconds}-{rate}-{seed}.wav"
    if not path.exists():
        with soundfile.SoundFile(path, "w", rate, 1) as file:
            for first in range(0, seconds, 600):
                talk = workload.talk(min(600, seconds - first) + 1, seed + first)[RATE:]
                file.write(soxr.resample(talk, RATE, rate))
    return path


def daemon(workload, engine):
    env, running = workload.env(engine), workload.daemon(engine)
    began = time.monotonic()
    with running:
        yield "start to ready", f"{time.monotonic() - began:.2f} s"
        yield (
            "memory at rest",
            f"{psutil.Process(running.process.pid).memory_info().rss / 1e6:.0f} MB",
        )
        yield "`spkd --help`", _usual(env, "--help")
        yield "`spkd status`", _usual(env, "status")
        yield "`spkd speakers list`", _usual(env, "speakers", "list")
        began = time.monotonic()
        listen = [*SPKD, "listen", "--json"]
        with running.sender("any") as sender:
            sender.send(np.zeros(160, "<i2").tobytes())
            with subprocess.Popen(listen, env=running.env, stdout=subprocess.PIPE) as process:
                process.stdout.readline()
                yield "`spkd listen`, to its first line", f"{time.monotonic() - began:.2f} s"
                process.terminate()


def silent_microphone(workload, engine):
    with (
        VirtualMic() as microphone,
        workload.daemon(engine, 59, "--mic", env=microphone.env) as running,
    ):
        process = psutil.Process(running.process.pid)
        time.sleep(3)
        yield "one silent microphone", f"{process.cpu_percent(20):.1f}% of a core"


def reload(workload, engine):
    """Time a reload that finds one new speaker in the store, while a stream is live."""
    home = workload.work / "reloading"
    shutil.rmtree(home, ignore_errors=True)
    shutil.copytree(workload.home(engine, 1000), home, ignore=shutil.ignore_patterns("run"))
    pcm, took_s, lags = (workload.talk(8) * 32767).astype("<i2").reshape(-1, RATE // 10), [], []
    with workload.daemon(engine, env={"SPKD_HOME": str(home)}) as running:
        with open_store(running.home, write=True) as store:
            resize(store, workload.recogniser(engine).engine.identity, 1001)

        def reload_once():
            began = time.monotonic()
            Control(running.home).reload()
            took_s.append(time.monotonic() - began)

        threading.Timer(2, reload_once).start()
        with running.sender("talk") as sender, running.subscriber(["decision"]) as subscriber:
            sent_at = []
            for message in pcm:
                sent_at.append(time.monotonic())
                sender.send(message.tobytes())
                while event := subscriber.receive(max(0, sent_at[-1] + 0.1 - time.monotonic())):
                    lags.append(time.monotonic() - sent_at[round(event["t"] * 10) - 1])
    yield "reload of 1,001 speakers", f"{took_s[0]:.2f} s, longest lag {max(lags) * 1000:.0f} ms"


def enrolment(workload, engine):
    home, times = workload.work / "enrolling", []
    for speaker in sorted((workload.data / "speech/dev/enroll").iterdir())[:5]:
        shutil.rmtree(home, ignore_errors=True)
        times.append(
            timed(workload.env(engine) | {"SPKD_HOME": str(home)}, "enroll", "one", speaker)[0]
        )
    yield "`spkd enroll`, 30 s", f"{np.median(times):.2f} s"


def files(workload, engine):
    for speakers in (1, 1000):
        figure = _usual(workload.env(engine, speakers), "identify", talk_file(workload, 1))
        yield f"`spkd identify`, 1 s, {speakers:,} enrolled", figure
    env = workload.env(engine)
    for seconds, rate in ((600, 8000), (600, 48000), (3 * 3600, RATE)):
        took_s, peak_mb = timed(env, "label", "--json", talk_file(workload, seconds, rate))
        what = f"`spkd label`, {seconds // 60} min at {rate // 1000} kHz"
        yield what, f"{took_s:.1f} s, {peak_mb:.0f} MB"
    many = [talk_file(workload, 60, seed=seed) for seed in range(40)]
    one, two = (timed(env, "label", "--json", *many, cores=c)[0] for c in (MEASURED_CORE, BOTH))
    yield "`spkd label`, 40 files of 1 min, one core and two", f"{one:.1f} s, {two:.1f} s"
    recogniser, clip = workload.recogniser(engine), workload.talk(4)[RATE:]
    began = time.monotonic()
    for _ in range(20):
        recogniser.identify([clip])
    yield "`Recogniser.identify`, 3 s", f"{(time.monotonic() - began) * 50:.1f} ms"
