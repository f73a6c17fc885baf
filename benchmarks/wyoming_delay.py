"""How long the Wyoming bridge holds a transcript back.

    python -m benchmarks.wyoming_delay [--model FILE]

The bundled sentences are sent in real time, and the time from audio-stop to the transcript is
taken with and without the bridge. The speech-to-text server answers after `--think` seconds; 0 is
the worst case, since the daemon then has no head start. The bridge publishes to a real Mosquitto.
"""

import asyncio
import os
import signal
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from wyoming.audio import AudioStop
from wyoming.client import AsyncTcpClient

from harness.home_assistant import Mosquitto, speak, speech_to_text, spkd, transcript
from harness.running import Daemon
from spkd import demo
from spkd.dsp import RATE
from spkd.waveform import read_audio

VOICES = ("Linda", "John")


async def timed(port, samples, pause_s):
    async with AsyncTcpClient("127.0.0.1", port) as client:
        await speak(client, samples, "text", pause_s)
        stopped = time.perf_counter()
        await client.write_event(AudioStop().event())
        text = await transcript(client)
        return 1000 * (time.perf_counter() - stopped), text


def measure(case, stt, port, rounds):
    added, named = [], 0
    for voice in VOICES * rounds:
        for path in demo.sentences(voice):
            samples = read_audio(path, RATE)
            direct, _ = asyncio.run(timed(stt.port, samples[:1024], 0.01))
            bridged, text = asyncio.run(timed(port, samples, 1024 / RATE))
            added.append(bridged - direct)
            named += text == f"[{voice}] text"
    figures = f"median {np.median(added):.1f} ms, most {max(added):.1f} ms"
    return f"{case}: added {figures}; {named} of {len(added)} named"


@click.command()
@click.option("--model", type=click.Path(exists=True), help="Use the neural engine.")
@click.option("--think", "thinks", type=float, multiple=True, default=(0, 0.3))
@click.option("--rounds", default=1, help="Of 12 sentences.")
def main(model, thinks, rounds):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SPKD_HOME"] = folder
        os.environ |= {"SPKD_MODEL": model} if model else {"SPKD_ENGINE": "gmm"}
        with Daemon(folder) as daemon, Mosquitto(Path(folder)) as broker, speech_to_text() as stt:
            for voice in VOICES:
                daemon.spkd("enroll", voice, demo.enrolment(voice), check=True)
            options = "--stt", stt.uri, "--port", 0, "--prefix", "--broker", broker.url
            with spkd("bridge", "wyoming", *options) as bridge:
                port = int(bridge.says(r"listening on \S+ port (\d+)")[1])
                bridge.says("connected to the broker")
                for stt.think_s in thinks:
                    print(measure(f"server takes {stt.think_s} s", stt, port, rounds), flush=True)
                stt.think_s = 0
                daemon.process.send_signal(signal.SIGSTOP)
                print(measure("daemon frozen", stt, port, rounds), flush=True)
                daemon.stop(signal.SIGKILL)
                print(measure("daemon down", stt, port, rounds), flush=True)


if __name__ == "__main__":
    main()
